"""Quinlan's gain ratio, which weights the features of IB1 and orders those of IGTree."""

import numpy as np

from negscope_core.data.batch import Array


def compute_gain_ratios(instances: Array, labels: Array) -> Array:
    """Return float64 (features,) for nominal `instances`: int (instances, features)."""
    label_count = int(labels.max()) + 1
    label_entropy = _compute_entropy(np.bincount(labels))
    ratios = np.zeros(instances.shape[1])
    for feature, column in enumerate(instances.T):
        values = np.unique(column, return_inverse=True)[1]
        split = _compute_entropy(np.bincount(values))
        if split > 0:
            gain = label_entropy + split - _compute_entropy(np.bincount(values * label_count + labels))
            ratios[feature] = max(gain, 0) / split
    # Rounded, so that features which split the data alike tie exactly.
    return ratios.round(12)


def rank_labels(labels: Array) -> Array:
    """Return the labels in tie-breaking order: by descending frequency, then by first occurrence."""
    present, first_seen, counts = np.unique(labels, return_index=True, return_counts=True)
    return present[np.lexsort((first_seen, -counts))]


def _compute_entropy(counts: Array) -> float:
    probabilities = counts[counts > 0] / counts.sum()
    return float(-(probabilities * np.log2(probabilities)).sum())
