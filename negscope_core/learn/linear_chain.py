"""Decoding of whole batches of sequences under a linear-chain model, whether a CRF or a perceptron.

features: int32 (items, slots), where a negative id is an empty slot; bounds: int (sequences + 1,);
state: (feature ids, labels); transition: float32 (labels, labels), from row to column.
"""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.crf import advance_viterbi, backtrack_viterbi


@kernel
def decode_sequences(features: Array, bounds: Array, state: Array, transition: Array) -> Array:
    """Return int32 (items,): the Viterbi labels."""
    labels = np.empty(len(features), np.int32)
    scores, backpointers = allocate_viterbi_buffers(bounds, len(transition))
    for sequence in range(len(bounds) - 1):
        start, end = bounds[sequence], bounds[sequence + 1]
        decode_sequence(features[start:end], state, transition, scores, backpointers, labels[start:end])
    return labels


@kernel
def compute_path_probabilities(
    features: Array, bounds: Array, state: Array, transition: Array, labels: Array
) -> Array:
    """float32 (sequences,): a CRF's probability of each sequence's `labels`, by the forward algorithm."""
    label_count = len(transition)
    probabilities = np.empty(len(bounds) - 1, np.float32)
    scores = np.empty((2, label_count))
    for sequence in range(len(probabilities)):
        path_score = 0.0
        for item in range(bounds[sequence], bounds[sequence + 1]):
            current_scores, previous_scores = scores[item % 2], scores[1 - item % 2]
            sum_weights(features[item], state, current_scores)
            path_score += current_scores[labels[item]]
            if item > bounds[sequence]:
                path_score += transition[labels[item - 1], labels[item]]
                for label in range(label_count):
                    total = -np.inf
                    for previous in range(label_count):
                        total = np.logaddexp(total, previous_scores[previous] + transition[previous, label])
                    current_scores[label] += total
        total = -np.inf
        for score in scores[(bounds[sequence + 1] - 1) % 2]:
            total = np.logaddexp(total, score)
        probabilities[sequence] = np.exp(path_score - total)
    return probabilities


@kernel
def allocate_viterbi_buffers(bounds: Array, label_count: int) -> tuple[Array, Array]:
    """Allocate the `scores` and `backpointers` that `decode_sequence` needs for the longest sequence."""
    max_length = 0
    for sequence in range(len(bounds) - 1):
        max_length = max(max_length, bounds[sequence + 1] - bounds[sequence])
    return np.empty((max_length, label_count), np.float32), np.empty((max_length, label_count), np.int32)


@inline_kernel
def decode_sequence(
    features: Array, state: Array, transition: Array, scores: Array, backpointers: Array, path: Array
) -> None:
    """Write one sequence's best labels into `path`."""
    for item in range(len(features)):
        sum_weights(features[item], state, scores[item])
        if item:
            advance_viterbi(scores, transition, backpointers, item, len(transition))
    if len(features):
        backtrack_viterbi(scores, backpointers, len(features), len(transition), path)


@inline_kernel
def sum_weights(features: Array, state: Array, scores: Array) -> None:
    for label in range(len(scores)):
        scores[label] = 0
    for feature in features:
        if feature >= 0:
            for label in range(len(scores)):
                scores[label] += state[feature, label]
