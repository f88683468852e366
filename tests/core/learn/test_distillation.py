from itertools import product

import numpy as np
import pytest

from negscope_core.learn.crf import FeatureSequences
from negscope_core.learn.distillation import (
    Student,
    build_potentials,
    compute_marginals,
    run_distillation_epoch,
)

RNG = np.random.default_rng(0)
WEIGHTS, TRANSITION, START = (RNG.normal(size=shape).astype(np.float32) for shape in ((6, 3), (3, 3), 3))
SEQUENCES = FeatureSequences(RNG.integers(6, size=(400, 2), dtype=np.int32), np.arange(0, 401, 4))
POTENTIALS = build_potentials(TRANSITION, START, 2.0)


def test_compute_marginals_matches_enumeration_of_paths():
    emissions, expected = WEIGHTS[SEQUENCES.features[4:8]].sum(axis=1), np.zeros((4, 3))
    for path in product(range(3), repeat=4):
        score = START[path[0]] + emissions[range(4), path].sum() + TRANSITION[path[:-1], path[1:]].sum()
        expected[range(4), path] += np.exp(score / 2)
    marginals = compute_marginals(SEQUENCES, WEIGHTS, POTENTIALS)
    assert marginals[4:8] == pytest.approx(expected / expected[0].sum(), abs=1e-5)


def test_run_distillation_epoch_recovers_teacher_with_active_features_only():
    is_active = np.arange(6) > 0
    targets = compute_marginals(SEQUENCES, WEIGHTS * is_active[:, None], POTENTIALS)
    student = Student(np.zeros_like(WEIGHTS), is_active, np.zeros(6, np.float32))
    for _ in range(20):
        run_distillation_epoch(student, SEQUENCES, targets, POTENTIALS, np.arange(100), 0.5)
    assert compute_marginals(SEQUENCES, student.weights, POTENTIALS) == pytest.approx(targets, abs=0.01)
    assert not student.weights[0].any()
