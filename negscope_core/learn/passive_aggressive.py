"""Passive-aggressive updates: the smallest change to a linear-chain model that fits a few examples."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import kernel
from negscope_core.learn.crf import FeatureSequences, advance_viterbi, backtrack_viterbi
from negscope_core.learn.linear_chain import sum_weights

EPOCHS = 20


def fit_passive_aggressive(
    state: Array,
    transition: Array,
    start_scores: Array,
    learning_rates: Array,
    sequences: FeatureSequences,
    labels: Array,
    margin: float,
) -> None:
    """Apply passive-aggressive updates (Crammer et al., 2006) to state: float32 (feature ids, labels).

    A sequence whose gold path already wins by `margin` per item causes no update.
    start_scores: float32 (labels,), added to the first item; learning_rates: float32 (feature ids,).
    """
    rng, labels = np.random.default_rng(0), labels.astype(np.int64)
    bounds = sequences.bounds.tolist()
    for _ in range(EPOCHS):
        for sequence in rng.permutation(len(bounds) - 1).tolist():
            items = slice(bounds[sequence], bounds[sequence + 1])
            features, gold = sequences.features[items], labels[items]
            predicted_path, loss = _decode_loss_augmented(
                state, transition, start_scores, features, gold, margin
            )
            # A loss this large means that the model's structure rules the gold path out.
            if 0 < loss < 1000:
                error_indexes = np.flatnonzero(predicted_path != gold)
                ids = features[error_indexes]
                weight_indexes = np.concatenate(
                    [ids * len(start_scores) + path[error_indexes, None] for path in (gold, predicted_path)]
                )
                weight_indexes, inverse = np.unique(weight_indexes.ravel(), return_inverse=True)
                direction = np.bincount(inverse, np.repeat([1.0, -1.0], ids.size))
                step = direction * learning_rates[weight_indexes // len(start_scores)]
                if (squared_norm := step @ direction) > 0:
                    state.ravel()[weight_indexes] += step * min(loss / squared_norm, 1.0)


@kernel
def _decode_loss_augmented(
    state: Array, transition: Array, start_scores: Array, features: Array, gold: Array, margin: float
) -> tuple[Array, float]:
    """Return the best path, int64 (items,), when each wrong label gains `margin`, and its hinge loss.

    features: int32 (items, slots); gold: int64 (items,).
    """
    length, label_count = len(gold), len(start_scores)
    scores = np.empty((length, label_count), np.float32)
    for item in range(length):
        sum_weights(features[item], state, scores[item])
        for label in range(label_count):
            scores[item, label] += margin * (label != gold[item]) + (start_scores[label] if item == 0 else 0)
    path_scores, backpointers, path = (
        scores.copy(),
        np.empty(scores.shape, np.int64),
        np.empty(length, np.int64),
    )
    for item in range(1, length):
        advance_viterbi(path_scores, transition, backpointers, item, label_count)
    backtrack_viterbi(path_scores, backpointers, length, label_count, path)
    loss = 0.0
    for item in range(length):
        loss += scores[item, path[item]] - scores[item, gold[item]]
        if item:
            loss += transition[path[item - 1], path[item]] - transition[gold[item - 1], gold[item]]
    return path, loss
