"""The accuracy gate. It uses development mentions: a gate on a test set would tune the model to it."""

from pathlib import Path
from statistics import fmean

from benchmarks.accuracy import is_correct, predict_flags
from negscope_core.corpora.gold import read_gold

DEVELOPMENT_MENTIONS = Path(__file__).parents[2] / "benchmarks" / "data" / "dev_mentions.jsonl"
MIN_ACCURACY = 0.94


def test_clinical_accuracy_on_development_mentions_meets_threshold(clinical):
    documents = read_gold(DEVELOPMENT_MENTIONS).documents
    assert fmean(map(is_correct, documents, predict_flags(clinical, documents), strict=True)) >= MIN_ACCURACY
