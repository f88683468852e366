"""Platt scaling, so that a confidence is the probability that cue and scope are both correct."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from negscope_core.data.records import Document
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.gold import predict_annotations


class CalibrationSample(NamedTuple):
    kind: str
    log_odds: float
    is_correct: bool


def collect_calibration_samples(system: FastSystem, held_out: Sequence[Document]) -> list[CalibrationSample]:
    """Return a sample for each prediction of an uncalibrated `system` on gold that it was not trained on."""
    samples = []
    for document, predicted in predict_annotations(system, held_out):
        expected = {(item.kind, item.cue, item.scope) for item in document.annotations or ()}
        for item in predicted:
            if item.source is None and item.confidence is not None:
                log_odds = np.log(item.confidence / (1 - item.confidence))
                samples.append(
                    CalibrationSample(item.kind, log_odds, (item.kind, item.cue, item.scope) in expected)
                )
    return samples


def calibrate_system(system: FastSystem, samples: Sequence[CalibrationSample]) -> FastSystem:
    """Fit one slope, and an intercept for each kind. Without both outcomes, return `system` unchanged."""
    labels = [sample.is_correct for sample in samples]
    if len(set(labels)) < 2:
        return system
    features = [[sample.log_odds, *(sample.kind == kind for kind in system.kinds)] for sample in samples]
    regression = LogisticRegression().fit(features, labels)
    slope, *offsets = regression.coef_[0]
    calibration = np.array([[slope, offset + regression.intercept_[0]] for offset in offsets])
    return replace(system, calibration=calibration.round(3).astype(np.float32))
