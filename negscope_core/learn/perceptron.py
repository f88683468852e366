"""The averaged structured perceptron of Collins (2002), for long label sets where a CRF trains slowly."""

from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import kernel
from negscope_core.learn.linear_chain import allocate_viterbi_buffers, decode_sequence, decode_sequences

SCALE = 8  # weights are kept in eighths of one update, which compresses well and costs no accuracy


class Perceptron(NamedTuple):
    """Features are int32 (items, slots), each below `feature_count`; bounds are int (sequences + 1,)."""

    feature_rows: Array  # int32 (feature_count,): each feature's row of `state`; row 0 is all zeros
    state: Array  # int16 (rows, labels)
    transition: Array  # float32 (labels, labels)

    @classmethod
    def fit(cls, features: Array, bounds: Array, labels: Array, feature_count: int, epochs: int) -> Self:
        rng = np.random.default_rng(0)
        sequence_order = np.concatenate([rng.permutation(len(bounds) - 1) for _ in range(epochs)])
        state, transition = _train_perceptron(
            features, bounds, labels, sequence_order, feature_count, int(labels.max()) + 1
        )
        state = np.rint(state * SCALE).astype(np.int16)
        used = np.flatnonzero(state.any(axis=1))
        feature_rows = np.zeros(feature_count, np.int32)
        feature_rows[used] = np.arange(1, len(used) + 1)
        return cls(
            feature_rows, np.vstack([np.zeros_like(state[:1]), state[used]]), np.rint(transition * SCALE)
        )

    def predict(self, features: Array, bounds: Array) -> Array:
        return decode_sequences(self.feature_rows[features], bounds, self.state, self.transition)


@kernel
def _train_perceptron(
    features: Array, bounds: Array, labels: Array, sequence_order: Array, feature_count: int, label_count: int
) -> tuple[Array, Array]:
    """Return the state and transition weights, averaged over the steps in `sequence_order`."""
    state = np.zeros((feature_count, label_count), np.float32)
    transition = np.zeros((label_count, label_count), np.float32)
    mean_state, mean_transition = np.zeros_like(state), np.zeros_like(transition)
    scores, backpointers = allocate_viterbi_buffers(bounds, label_count)
    predicted = np.empty(len(scores), np.int32)
    for step, sequence in enumerate(sequence_order):
        start, end = bounds[sequence], bounds[sequence + 1]
        decode_sequence(features[start:end], state, transition, scores, backpointers, predicted)
        gold = labels[start:end]
        averaging_weight = 1 - step / len(sequence_order)  # the fraction of steps that remain
        for item in range(end - start):
            is_error = predicted[item] != gold[item]
            for path, sign in ((gold, 1), (predicted, -1)):
                if is_error:
                    for feature in features[start + item]:
                        state[feature, path[item]] += sign
                        mean_state[feature, path[item]] += sign * averaging_weight
                if item and (is_error or predicted[item - 1] != gold[item - 1]):
                    transition[path[item - 1], path[item]] += sign
                    mean_transition[path[item - 1], path[item]] += sign * averaging_weight
    return mean_state, mean_transition
