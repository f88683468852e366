"""Knowledge distillation for linear-chain models: fit a student's weights to a teacher's marginals.

features: int32 (items, templates); bounds: int (sequences + 1,); weights: float32 (feature ids, labels);
transition: float32 (labels, labels), from row to column; start_scores: float32 (labels,).
"""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.crf import FeatureSequences

_MIN_GRADIENT = 1e-3  # items with a smaller gradient cause no update
_INITIAL_SQUARED_GRADIENT = 0.05


class Potentials(NamedTuple):
    """A chain's transition and start scores, divided by `temperature` and exponentiated."""

    transition: Array
    start: Array
    temperature: float


class Student(NamedTuple):
    weights: Array
    is_active: Array  # bool (feature ids,): the others keep a weight of 0
    squared_gradients: Array  # float32 (feature ids,): AdaGrad's accumulator


def build_potentials(transition: Array, start_scores: Array, temperature: float) -> Potentials:
    return Potentials(np.exp(transition / temperature), np.exp(start_scores / temperature), temperature)


@inline_kernel
def _run_forward_backward(
    features: Array, weights: Array, potentials: Potentials, emissions: Array, marginals: Array
) -> None:
    """Fill one sequence's `marginals`. It and the buffer `emissions` are float64 (items or more, labels)."""
    label_count = weights.shape[1]
    for item in range(len(features)):
        for label in range(label_count):
            emissions[item, label] = 0
        for feature in features[item]:
            for label in range(label_count):
                emissions[item, label] += weights[np.uint32(feature), label]
    for item in range(len(features)):
        total = 0.0
        for label in range(label_count):
            incoming = 0.0 if item else potentials.start[label]
            for previous in range(label_count if item else 0):
                incoming += marginals[item - 1, previous] * potentials.transition[previous, label]
            emissions[item, label] = np.exp(emissions[item, label] / potentials.temperature)
            marginals[item, label] = incoming * emissions[item, label]
            total += marginals[item, label]
        for label in range(label_count):
            marginals[item, label] /= total
            emissions[item, label] /= total
    # Backwards, each row of `emissions` is multiplied by its backward probabilities.
    for item in range(len(features) - 2, -1, -1):
        for label in range(label_count):
            backward = 0.0
            for following in range(label_count):
                backward += potentials.transition[label, following] * emissions[item + 1, following]
            marginals[item, label] *= backward
            emissions[item, label] *= backward


@kernel
def compute_marginals(sequences: FeatureSequences, weights: Array, potentials: Potentials) -> Array:
    """Return float64 (items, labels): each label's probability."""
    features, bounds = sequences
    marginals = np.empty((len(features), weights.shape[1]))
    emissions = np.empty((np.diff(bounds).max(), weights.shape[1]))
    for sequence in range(len(bounds) - 1):
        start, end = bounds[sequence], bounds[sequence + 1]
        _run_forward_backward(features[start:end], weights, potentials, emissions, marginals[start:end])
    return marginals


@kernel
def run_distillation_epoch(
    student: Student,
    sequences: FeatureSequences,
    targets: Array,
    potentials: Potentials,
    order: Array,
    learning_rate: float,
) -> None:
    """Take an AdaGrad step on the KL divergence from the teacher for each sequence index in `order`.

    targets: float64 (items, labels), from `compute_marginals` with the teacher's features and weights.
    """
    (features, bounds), label_count = sequences, student.weights.shape[1]
    emissions = np.empty((np.diff(bounds).max(), label_count))
    gradients = np.empty_like(emissions)
    for sequence in order:
        start, end = bounds[sequence], bounds[sequence + 1]
        _run_forward_backward(features[start:end], student.weights, potentials, emissions, gradients)
        for item in range(end - start):
            squared_norm = 0.0
            for label in range(label_count):
                gradients[item, label] -= targets[start + item, label]
                squared_norm += gradients[item, label] ** 2
            if squared_norm > _MIN_GRADIENT**2:
                for feature in features[start + item]:
                    if student.is_active[feature]:
                        student.squared_gradients[feature] += squared_norm
                        step = learning_rate / np.sqrt(
                            _INITIAL_SQUARED_GRADIENT + student.squared_gradients[feature]
                        )
                        for label in range(label_count):
                            student.weights[feature, label] -= step * gradients[item, label]
