"""Train a `StatusNetwork` with AdamW on augmented windows of `StatusExamples`."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import islice

import numpy as np
from threadpoolctl import threadpool_limits

from negscope_core.assertion.sequence import BOUNDARY_ROW, PARAGRAPH_ROW
from negscope_core.data.batch import Array
from negscope_core.jit import kernel
from negscope_core.training.status_examples import (
    Layout,
    Phrases,
    StatusExamples,
    Window,
    augment_examples,
    expand_ranges,
    iter_windows,
    sample_documents,
)
from negscope_core.training.status_network import Minibatch, StatusNetwork, Weights

LEARNING_RATE, WEIGHT_DECAY, WARM_UP_STEPS = 0.01, 0.15, 100
DECAY_SHARE = 0.6  # of the steps, at the end, in which the learning rate falls to 0
PERTURBATION = 1.2
BATCH_LENGTH, WINDOW_LENGTH, CONTEXT = 12_288, 640, (256, 56)  # in positions
THREAD_COUNT = 2  # each has a batch in every step
# How often a word takes its cluster's row, and the row of an unknown word.
CLUSTER_RATE, OOV_RATE = 0.04, 0.01
SCOPE_DROPOUT_RATE = 0.5
# How often a window follows the previous one as a paragraph, so that it has a foreign context.
JOIN_RATE = 0.15
_BETA1, _BETA2, _EPSILON = np.float32(0.9), np.float32(0.98), np.float32(1e-8)


def group_windows(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Group windows, in order, into about BATCH_LENGTH positions."""
    group: list[Window] = []
    length = 0
    for window in windows:
        group.append(window)
        length += window.stop - window.start + 1
        if length >= BATCH_LENGTH:
            yield group
            group, length = [], 0
    if group:
        yield group


def pack_windows(examples: StatusExamples, windows: list[Window]) -> tuple[Minibatch, Array]:
    """Return a batch whose `rows` are still word ids, and the indexes of its mentions."""
    starts, stops, first_mentions, stop_mentions = np.array(windows).T
    lengths, mention_counts = stops - starts, stop_mentions - first_mentions
    offsets = np.cumsum(lengths + 1) - lengths
    words = np.full(offsets[-1] + lengths[-1] + 1, BOUNDARY_ROW)
    words[expand_ranges(offsets, lengths)] = examples.words[expand_ranges(starts, lengths)]
    mentions = expand_ranges(first_mentions, mention_counts)
    spans = examples.spans[mentions] + np.repeat(offsets - starts, mention_counts)[:, None]
    scope_inputs = np.pad(examples.scope_features[mentions], ((0, 0), (0, 1)), constant_values=1)
    scope_inputs[np.isnan(scope_inputs[:, 0])] = 0
    return Minibatch(words, spans, scope_inputs), mentions


def fit_network(
    examples: StatusExamples,
    layout: Layout,
    findings: Phrases,
    word_rows: Array,
    frozen_vectors: Array,
    step_count: int,
    seed: int = 0,
) -> StatusNetwork:
    """word_rows: int64 (word ids, 3): each word's own row, its cluster's, and its out-of-vocabulary row."""
    rng = np.random.default_rng(seed)
    network = StatusNetwork.initialize(frozen_vectors, rng)
    moments = [np.zeros((2, array.size), np.float32) for array in network.weights]
    batches = _iter_batches(examples, layout, findings, word_rows, rng)
    generators = rng.spawn(THREAD_COUNT)

    def compute_gradients(item: tuple[Minibatch, Array, Array], generator: np.random.Generator) -> Weights:
        batch, targets, weights = item
        shares = weights / (THREAD_COUNT * weights.sum())
        return network.compute_gradients(batch, targets, shares, PERTURBATION, generator)

    with threadpool_limits(1), ThreadPoolExecutor(THREAD_COUNT) as pool:
        for step in range(1, step_count + 1):
            parts = pool.map(compute_gradients, islice(batches, THREAD_COUNT), generators)
            gradients = [reduce(np.add, arrays) for arrays in zip(*parts, strict=True)]
            _update_weights(network.weights, gradients, moments, step, step_count)
    return network


def _update_weights(
    weights: Weights, gradients: list[Array], moments: list[Array], step: int, step_count: int
) -> None:
    clipping = 1 / max(1, np.sqrt(sum(float(np.vdot(array, array)) for array in gradients)))
    rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1, (1 - step / step_count) / DECAY_SHARE)
    correction = np.sqrt(1 - _BETA2**step) / (1 - _BETA1**step)
    for array, gradient, moment in zip(weights, gradients, moments, strict=True):
        decay = rate * WEIGHT_DECAY if array.ndim > 1 else 0
        factors = np.float32(clipping), np.float32(rate * correction), np.float32(1 - decay)
        _apply_adamw(array.ravel(), gradient.ravel(), moment[0], moment[1], *factors)


def _iter_batches(
    examples: StatusExamples, layout: Layout, findings: Phrases, word_rows: Array, rng: np.random.Generator
) -> Iterator[tuple[Minibatch, Array, Array]]:
    """Yield batches with their targets and mention weights, without end."""
    while True:
        epoch = augment_examples(examples, layout, findings, rng)
        windows = list(iter_windows(epoch, sample_documents(epoch, rng), WINDOW_LENGTH, CONTEXT))
        for group in group_windows(windows[index] for index in rng.permutation(len(windows))):
            batch, mentions = pack_windows(epoch, group)
            noise = rng.random(len(batch.rows))
            rows = word_rows[batch.rows, (noise < CLUSTER_RATE).astype(int) + (noise < OOV_RATE)]
            rows[1:-1][((rows == BOUNDARY_ROW) & (noise < JOIN_RATE))[1:-1]] = PARAGRAPH_ROW
            batch.scope_inputs[rng.random(len(mentions)) < SCOPE_DROPOUT_RATE] = 0
            yield batch._replace(rows=rows), epoch.targets[mentions], epoch.weights[mentions]


@kernel
def _apply_adamw(
    weights: Array,
    gradients: Array,
    means: Array,
    squares: Array,
    clipping: np.float32,
    rate: np.float32,
    retention: np.float32,
) -> None:
    """Update `weights` and both moments, each float32 (n,), in place."""
    one, tiny = np.float32(1), np.float32(1e-15)  # `tiny` keeps the moments of unseen words normal numbers
    for index in range(len(weights)):
        gradient = gradients[index] * clipping + tiny
        means[index] = _BETA1 * means[index] + (one - _BETA1) * gradient
        squares[index] = _BETA2 * squares[index] + (one - _BETA2) * gradient * gradient
        weights[index] = retention * weights[index] - rate * means[index] / (
            np.sqrt(squares[index]) + _EPSILON
        )
