"""The exported CRF and SVM answer as the libraries that trained them do."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from negscope_core.learn.crf import FeatureSequences, export_crf, fit_crf, to_crfsuite_items
from negscope_core.learn.linear_chain import compute_path_probabilities, decode_sequences
from negscope_core.learn.perceptron import Perceptron
from negscope_core.learn.svm import LinearSvm

random = np.random.default_rng(0)
FEATURES = (random.integers(0, 5, (300, 3)) + np.array([0, 5, 10])).astype(np.int32)
LABELS = np.where(random.random(300) < 0.2, 0, FEATURES[:, 0] % 3)
BOUNDS = np.array([0, 1, *range(6, 301, 6)])


def test_decode_sequences_matches_crfsuite():
    crf = fit_crf(FeatureSequences(FEATURES, BOUNDS), LABELS, c2=0.5)
    weights = export_crf(crf, 15, 3)
    model = (FEATURES, BOUNDS, weights.state, weights.transition)
    labels = decode_sequences(*model)
    sequences = zip(to_crfsuite_items(FeatureSequences(FEATURES, BOUNDS)), pairwise(BOUNDS), strict=True)
    for probability, (items, (start, end)) in zip(
        compute_path_probabilities(*model, labels), sequences, strict=True
    ):
        theirs = crf.tagger_.tag(items)
        assert list(map(int, theirs)) == labels[start:end].tolist()
        assert probability == pytest.approx(crf.tagger_.probability(theirs), rel=1e-3)


def test_svm_matches_liblinear():
    one_hot = np.eye(15)[FEATURES].sum(axis=1)
    theirs = LinearSVC(C=0.3, loss="hinge", max_iter=100_000).fit(one_hot, LABELS).predict(one_hot)
    assert LinearSvm.fit(FEATURES, LABELS, 15, 3, cost=0.3).predict(FEATURES).tolist() == theirs.tolist()


def test_svm_trained_on_one_label_predicts_it():
    machine = LinearSvm.fit(FEATURES, np.full(300, 2), 15, 3, cost=1)
    assert machine.predict(np.array([[-1, 5, -1]])).tolist() == [2]


def test_perceptron_learns_transition_weights():
    features = np.array([[0], [1], [1], [1], [1]] * 20, np.int32)
    labels, bounds = np.array([0, 1, 2, 1, 2] * 20, np.int32), np.arange(0, 101, 5)
    assert (
        Perceptron.fit(features, bounds, labels, 2, 5).predict(features, bounds).tolist() == labels.tolist()
    )
