"""Section 5.2: three classifiers label each word FIRST, LAST or NONE, and a CRF learns from their labels."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.learn.crf import CrfWeights, FeatureSequences, export_crf, fit_crf
from negscope_core.learn.ib1 import IB1
from negscope_core.learn.linear_chain import compute_path_probabilities, decode_sequences
from negscope_core.learn.svm import LinearSvm
from negscope_core.learn.symbols import find_indexes, hash_by_column
from negscope_core.systems.morante2009.instances import Instances
from negscope_core.systems.morante2009.postprocessing import FIRST, LAST, NONE, resolve_scope

CLASSIFIER_NAMES = ("IB1", "SVM", "CRF")
LABEL_COUNT = 3
NEIGHBOR_COUNT = 7
INNER_FOLD_COUNT = 5
# CRF++ with -c 1 adds half the squared weights to the loss, and pairs each feature with every label.
CRF_OPTIONS = {"c1": 0, "c2": 0.5, "all_possible_states": True, "max_iterations": 100}


class Scopes(NamedTuple):
    """One item for each signal. Words are counted as in `TaggedSentences`."""

    first: Array
    last: Array
    confidence: Array | float = 1.0


class Classifiers(NamedTuple):
    feature_values: Array  # uint64, sorted: the feature values seen in training; a value's index is its id
    ib1: IB1
    svm: LinearSvm
    crf: CrfWeights

    @classmethod
    def fit(cls, features: Array, bounds: Array, labels: Array) -> Self:
        feature_values, ids = _index_features(features)
        # SVMlight's default cost is one over the mean squared length of an instance.
        svm = LinearSvm.fit(ids, labels, len(feature_values), LABEL_COUNT, cost=1 / ids.shape[1])
        return cls(
            feature_values, IB1.fit(ids, labels), svm, _train_crf(ids, bounds, labels, len(feature_values))
        )

    def predict(self, features: Array, bounds: Array) -> Array:
        """int (3, instances), in the order of CLASSIFIER_NAMES."""
        ids = find_indexes(self.feature_values, hash_by_column(features))
        by_crf = decode_sequences(ids, bounds, self.crf.state, self.crf.transition)
        return np.stack([self.ib1.predict(ids, NEIGHBOR_COUNT), self.svm.predict(ids), by_crf])


class Metalearner(NamedTuple):
    """Finds the scopes of one kind."""

    classifiers: Classifiers
    feature_values: Array
    crf: CrfWeights

    @classmethod
    def fit(cls, instances: Instances, gold: Scopes, notes: Array) -> Self:
        """`notes` is int (signals,): signals with the same number stay in the same inner fold."""
        labels, bounds = encode_gold_labels(instances, gold), instances.layout.bounds
        features = instances.extract_classifier_features()
        classifiers = Classifiers.fit(features, bounds, labels)
        folds = _assign_inner_folds(instances, notes)
        if folds.any():
            predictions = _predict_out_of_fold(features, bounds, labels, folds)
        else:  # a single sentence leaves nothing to hold out
            predictions = classifiers.predict(features, bounds)
        feature_values, ids = _index_features(instances.extract_metalearner_features(predictions))
        return cls(classifiers, feature_values, _train_crf(ids, bounds, labels, len(feature_values)))

    def find(self, instances: Instances) -> Scopes:
        bounds = instances.layout.bounds
        predictions = self.classifiers.predict(instances.extract_classifier_features(), bounds)
        ids = find_indexes(
            self.feature_values, hash_by_column(instances.extract_metalearner_features(predictions))
        )
        model = (ids, bounds, self.crf.state, self.crf.transition)
        labels = decode_sequences(*model)
        return _postprocess_labels(instances, labels)._replace(
            confidence=compute_path_probabilities(*model, labels)
        )


class SingleClassifier(NamedTuple):
    """One of the three classifiers without the metalearner, as in Table 8."""

    classifiers: Classifiers
    name: str

    def find(self, instances: Instances) -> Scopes:
        predictions = self.classifiers.predict(
            instances.extract_classifier_features(), instances.layout.bounds
        )
        return _postprocess_labels(instances, predictions[CLASSIFIER_NAMES.index(self.name)])


def encode_gold_labels(instances: Instances, gold: Scopes) -> Array:
    """A scope is cut to its signal's sentence. A scope of one word has only a FIRST, as rule 2 expects."""
    layout = instances.layout
    starts, ends = layout.bounds[:-1], layout.bounds[1:]
    labels = np.full(len(layout.index), NONE)
    for label, words in ((LAST, gold.last), (FIRST, gold.first)):
        labels[np.clip(starts + words - instances.sentence_start, starts, ends - 1)] = label
    return labels


def _assign_inner_folds(instances: Instances, notes: Array) -> Array:
    """int (signals,): by note or, where one note is all there is, by sentence."""
    groups = notes if np.ptp(notes) else instances.sentence_start
    return np.unique(groups, return_inverse=True)[1] % INNER_FOLD_COUNT


def _predict_out_of_fold(features: Array, bounds: Array, labels: Array, folds: Array) -> Array:
    lengths = np.diff(bounds)

    def select_signals(signals: Array) -> tuple[Array, Array]:
        return np.repeat(signals, lengths), np.concatenate([[0], np.cumsum(lengths[signals])])

    predictions = np.empty((len(CLASSIFIER_NAMES), len(labels)), np.intp)
    for fold in np.unique(folds):
        (train_mask, train_bounds), (test_mask, test_bounds) = (
            select_signals(folds != fold),
            select_signals(folds == fold),
        )
        classifiers = Classifiers.fit(features[train_mask], train_bounds, labels[train_mask])
        predictions[:, test_mask] = classifiers.predict(features[test_mask], test_bounds)
    return predictions


def _index_features(features: Array) -> tuple[Array, Array]:
    feature_values, ids = np.unique(hash_by_column(features).ravel(), return_inverse=True)
    return feature_values, ids.reshape(features.shape).astype(np.int32)


def _train_crf(ids: Array, bounds: Array, labels: Array, feature_count: int) -> CrfWeights:
    return export_crf(
        fit_crf(FeatureSequences(ids, bounds), labels, **CRF_OPTIONS), feature_count, LABEL_COUNT
    )


def _postprocess_labels(instances: Instances, labels: Array) -> Scopes:
    origin = instances.sentence_start
    sequences = (labels[start:end].tolist() for start, end in pairwise(instances.layout.bounds.tolist()))
    firsts, lasts = (instances.first - origin).tolist(), (instances.last - origin).tolist()
    scopes = map(resolve_scope, sequences, firsts, lasts, strict=True)
    first, last = np.array(list(scopes)).T + origin
    return Scopes(first, last)
