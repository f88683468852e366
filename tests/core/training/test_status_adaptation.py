import numpy as np
import pytest
from scipy.special import softmax

from negscope_core.assertion.labels import LABELS
from negscope_core.corpora.status_marked import parse_status_marked
from negscope_core.errors import ModelError
from negscope_core.model import Model
from negscope_core.training.status_adaptation import (
    adapt_classifier,
    compute_logits,
    extract_inputs,
    get_allowed_labels,
)
from negscope_core.training.status_calibration import calibrate_head

FINDINGS = [
    "fever",
    "cough",
    "rash",
    "edema",
    "nausea",
    "chest pain",
    "wheezing",
    "headache",
    "gout",
    "anemia",
]


def get_status(model, template):
    start = template.index("{}")
    return model.annotate(template.format("vertigo"), [(start, start + 7)]).mentions[0]["status"]


def test_get_allowed_labels_reads_status_and_partial_flags():
    def list_labels(**mention):
        return [
            label for label, is_allowed in zip(LABELS, get_allowed_labels(mention), strict=True) if is_allowed
        ]

    assert list_labels(status="negated") == ["N", "NH"]
    assert list_labels(negated=True, historical=True) == ["NH", "RH"]
    assert list_labels(status="present", negated=True) == []


def test_adapt_classifier_learns_site_notation_and_keeps_other_statuses(clinical):
    lines = [f"Score sheet: [[{name}|N]] code 9. Sheet: [[{name}|P]] code 1." for name in FINDINGS * 3]
    documents = list(parse_status_marked("\n=====\n".join(lines), "site"))
    hidden = clinical.classifier.head.hidden.copy()

    adapted = Model(clinical.system, classifier=adapt_classifier(clinical, documents))

    assert get_status(clinical, "Score sheet: {} code 9.") != "negated"
    expected = {
        "Score sheet: {} code 9.": "negated",
        "Sheet: {} code 1.": "present",
        "She reports {}.": "present",
        "Her mother had {}.": "other_person",
        "Return if {} develops.": "hypothetical",
    }
    assert {template: get_status(adapted, template) for template in expected} == expected
    np.testing.assert_array_equal(clinical.classifier.head.hidden, hidden)


def test_adapt_classifier_returns_base_without_labels(clinical):
    assert adapt_classifier(clinical, []) is clinical.classifier


def test_extract_inputs_requires_classifier(clinical):
    with pytest.raises(ModelError, match="no status classifier"):
        extract_inputs(Model(clinical.system), [])


def test_calibrate_head_undoes_overconfidence(clinical):
    classifier = clinical.classifier
    head = classifier.head._replace(scope=np.zeros_like(classifier.head.scope))
    inputs = classifier.rehearsal_inputs[:1500] * classifier.rehearsal_scales
    expected = softmax(compute_logits(head, inputs)[1] / 2, axis=1)
    labels = (expected.cumsum(axis=1) > np.random.default_rng(0).random((len(inputs), 1))).argmax(axis=1)

    calibrated = calibrate_head(head, inputs, np.eye(len(LABELS), dtype=bool)[labels], np.ones(len(labels)))

    confidence = softmax(compute_logits(calibrated, inputs)[1], axis=1).max(axis=1)
    assert confidence.mean() == pytest.approx(expected.max(axis=1).mean(), abs=0.03)
