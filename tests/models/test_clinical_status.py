"""The shipped status classifier, and the text that it is trained on."""

import gzip
import random
import re

import numpy as np
import pytest

from negscope_core.assertion.classifier import KIND_COUNT
from negscope_core.data.records import Annotation
from negscope_core.errors import InputError
from negscope_core.training.status_adaptation import iter_tagged_batches
from negscope_models.clinical.status import corpora
from negscope_models.clinical.status.grammar import generate_documents
from negscope_models.clinical.status.reference import REFERENCE_PATH, load_reference_documents
from negscope_models.clinical.status.scores import build_score_table
from negscope_models.clinical.status.weak_labels import find_candidates


@pytest.fixture(scope="module")
def marked_documents():
    return corpora.load_marked_documents()


def test_kernels_match_stored_outputs_of_float_network(clinical):
    documents = [document.to_gold() for document in load_reference_documents()]
    ((batch, _),) = iter_tagged_batches(clinical.system, documents)
    confidences = np.zeros((len(batch.mention_spans), KIND_COUNT), np.float32)

    probabilities = clinical.classifier.classify(batch, batch.mention_spans, confidences).probabilities

    differences = np.abs(probabilities - np.load(REFERENCE_PATH)).max(axis=1)
    assert len(differences) > 300
    assert differences.mean() < 0.005
    assert differences.max() < 0.15


def test_classifier_is_accurate_and_calibrated_on_development_text(clinical, marked_documents):
    table = build_score_table("", clinical, [item for item in marked_documents if item.is_development])
    ((mention_count, wrong_status, wrong_affirmed, calibration_error),) = [row.ours for row in table.rows]
    assert mention_count > 1500
    assert wrong_status < 5
    assert wrong_affirmed < 3
    assert calibration_error < 3


def test_marked_text_has_no_stray_markup_and_no_hard_case(marked_documents, hard_cases):
    assert not [item.id for item in marked_documents if re.search(r"\[\[|\|[A-Z]+\]\]", item.text)]
    texts = {tuple(item.text.lower().split()) for item in marked_documents}
    assert not [
        words for words in texts & {tuple(case.text.lower().split()) for case in hard_cases} if len(words) > 4
    ]


def test_generate_documents_expands_every_template_marker():
    documents = generate_documents(1500)
    assert not [item.text for item in documents if re.search(r"[{}$|¶→]|:[A-Z]+\]", item.text)]
    assert len({mention["status"] for item in documents for mention in item.mentions}) == 9
    assert generate_documents(20) == documents[: len(generate_documents(20))]


def test_find_candidates_negates_only_targets():
    text = "No fever today. Normal gait"
    negation = Annotation("negation", ((0, 2),), (0, 14), ((3, 8),))
    candidates = find_candidates(text, [negation], [(23, 27)], 1, random.Random(0))
    is_negated = {text[slice(*item.span)]: "N" in item.allowed_labels for item in candidates}
    assert is_negated["fever"]
    assert "gait" in is_negated
    assert all(value == ("fever" in name) for name, value in is_negated.items())


def test_stored_labels_of_outside_sources_hold_no_text():
    for source in corpora.PUBLIC_SOURCES:
        records = corpora.read_records(corpora.LABEL_DIRECTORY / f"{source}.jsonl.gz")
        assert {key for record in records for key in record} == {"id", "sampling", "crc32", "mentions"}


def test_load_documents_rejects_missing_text(tmp_path):
    (tmp_path / "unlabelled").mkdir()
    (tmp_path / "unlabelled" / "acibench.jsonl.gz").write_bytes(gzip.compress(b""))
    with pytest.raises(InputError, match=r"acibench document \S+ is missing"):
        corpora.load_documents(tmp_path)


def test_development_split_keeps_consultation_together():
    for number in range(10, 16):
        names = [f"primock-day1_consultation{number}", f"primock-day1_consultation0{number}-evaluator_2"]
        assert (
            len(
                {
                    corpora.StatusDocument(name, "primock57", "", is_scored=True).is_development
                    for name in names
                }
            )
            == 1
        )
