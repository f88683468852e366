"""Error rates and calibration of a model's statuses, by source."""

from collections.abc import Sequence

import numpy as np

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUS_OF_LABEL, STATUSES
from negscope_core.data.batch import Array
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model
from negscope_models.clinical.status.corpora import PUBLIC_SOURCES, StatusDocument

_BIN_COUNT = 10


def compute_calibration_error(confidence: Array, is_correct: Array) -> float:
    """Return the expected calibration error over bins of equal width."""
    bins = np.minimum(confidence * _BIN_COUNT, _BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(bins))


def build_score_table(title: str, model: Model, documents: Sequence[StatusDocument]) -> Table:
    """Score the mentions of `documents`, except those of a text that `model` rejects for its language."""
    results = list(
        model.annotate_many((item.text for item in documents), (list(item.labels) for item in documents))
    )
    documents = [item for item, result in zip(documents, results, strict=True) if not result.reject_reason]
    mentions = [mention for result in results for mention in result.mentions]
    sources = np.array([document.source for document in documents for _ in document.labels])
    gold = np.array(
        [STATUSES.index(STATUS_OF_LABEL[label]) for item in documents for label in item.labels.values()]
    )
    predicted = np.array([STATUSES.index(mention["status"]) for mention in mentions])
    confidence = np.array([mention["confidence"] or 1.0 for mention in mentions])
    is_correct = gold == predicted
    has_correct_affirmed = (gold < AFFIRMED_STATUS_COUNT) == (predicted < AFFIRMED_STATUS_COUNT)
    groups = {"public text": np.isin(sources, PUBLIC_SOURCES)}
    groups |= {source: sources == source for source in dict.fromkeys(sources.tolist())}
    rows = [
        Row(
            name,
            [
                int(selected.sum()),
                100 * float(1 - is_correct[selected].mean()),
                100 * float(1 - has_correct_affirmed[selected].mean()),
                100 * compute_calibration_error(confidence[selected], is_correct[selected]),
            ],
        )
        for name, selected in groups.items()
        if selected.any()
    ]
    return Table(title, ["Mentions", "Wrong status, %", "Wrong affirmed, %", "Calibration error, %"], rows)
