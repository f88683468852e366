"""A linear SVM over nominal features: trained by LIBLINEAR, one label against the rest, kept as arrays."""

import warnings
from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array


class LinearSvm(NamedTuple):
    """Instances are int32 (instances, slots) of binary feature ids; at prediction, -1 is an empty slot."""

    weights: Array  # float32 (feature ids + 1, labels); the last row is zeros, for the empty slot
    bias: Array  # float32 (labels,)

    @classmethod
    def fit(cls, instances: Array, labels: Array, feature_count: int, label_count: int, cost: float) -> Self:
        from scipy.sparse import csr_matrix
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        row_starts = np.arange(len(instances) + 1) * instances.shape[1]
        shape = (len(instances), feature_count)
        matrix = csr_matrix((np.ones(instances.size), np.sort(instances).ravel(), row_starts), shape)
        weights = np.zeros((feature_count + 1, label_count), np.float32)
        bias = np.zeros(label_count, np.float32)
        for label in range(label_count):
            positive = labels == label
            if positive.all() or not positive.any():
                bias[label] = np.inf if positive.all() else -np.inf
                continue
            # The tolerance is LIBLINEAR's own default for this solver.
            classifier = LinearSVC(C=cost, loss="hinge", dual=True, tol=0.1, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                classifier.fit(matrix, positive)
            weights[:-1, label], bias[label] = classifier.coef_[0], classifier.intercept_[0]
        return cls(weights, bias)

    def predict(self, instances: Array) -> Array:
        return (self.weights[instances].sum(axis=1) + self.bias).argmax(axis=1)
