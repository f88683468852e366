from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from negscope_core.training.fast import fitting
from negscope_core.training.fast.calibration import (
    CalibrationSample,
    calibrate_system,
    collect_calibration_samples,
)
from tests.core.samples import parse_examples


def test_calibrate_system_recovers_slope_and_intercepts(fast_system):
    rng, intercepts = np.random.default_rng(0), {"negation": 1.0, "other_person": -1.0}
    samples = [
        CalibrationSample(kind, log_odds, rng.random() < expit(0.5 * log_odds + intercept))
        for kind, intercept in intercepts.items()
        for log_odds in rng.normal(0, 3, 3000)
    ]
    calibration = calibrate_system(fast_system, samples).calibration
    for kind, intercept in intercepts.items():
        assert calibration[fast_system.kinds.index(kind)] == pytest.approx([0.5, intercept], abs=0.12)


@pytest.mark.parametrize("samples", [[], [CalibrationSample("negation", 1.0, True)]])
def test_calibrate_system_needs_both_outcomes(fast_system, samples):
    assert calibrate_system(fast_system, samples) is fast_system


def test_collect_calibration_samples_requires_exact_scope(clinical):
    documents = parse_examples("> No fever.\nN {No} [fever]\n\n> No fever or rash.\nN {No} [fever]")
    samples = collect_calibration_samples(clinical.system, documents)
    assert [(sample.kind, sample.is_correct) for sample in samples] == [
        ("negation", True),
        ("negation", False),
    ]


def test_tag_scopes_applies_calibration(clinical):
    def get_log_odds(slope, intercept):
        calibration = np.tile(np.float32([slope, intercept]), (len(clinical.kinds), 1))
        system = replace(clinical.system, calibration=calibration)
        return collect_calibration_samples(system, parse_examples("> No fever."))[0].log_odds

    assert get_log_odds(0.5, -1) == pytest.approx(0.5 * get_log_odds(1, 0) - 1, abs=0.01)


def test_train_system_calibrates_only_with_enough_annotations(train_documents, monkeypatch):
    documents = [replace(document, id=f"note{index}") for index, document in enumerate(train_documents[::4])]
    assert (fitting.train_system(documents).calibration == [1, 0]).all()
    monkeypatch.setattr(fitting, "_MIN_ANNOTATIONS_TO_CALIBRATE", 10)
    assert (fitting.train_system(documents).calibration != [1, 0]).any()
