"""The status classifier as a float32 network, with hand-written backpropagation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from negscope_core.assertion.classifier import SCOPE_FEATURE_COUNT
from negscope_core.assertion.labels import LABELS
from negscope_core.assertion.sequence import BOUNDARY_ROW
from negscope_core.data.batch import Array
from negscope_core.jit import kernel
from negscope_core.training.status_scan import scan_backward, scan_forward

UNIT_COUNT, SPAN_SIZE, HIDDEN_SIZE = 64, 32, 64
LEARNED_SCALE = 3  # a word's vector is updated rarely, so its steps are larger
VECTOR_DROPOUT_RATE, HEAD_DROPOUT_RATE = 0.15, 0.1
LEARNED_DROPOUT_RATE = 0.2  # of a word's whole learned vector


class Weights(NamedTuple):
    learned_vectors: Array  # (rows, vector size), added to the frozen ones
    projection: Array  # (vector size, 3 neighbours * 2 directions * 2 * units): gates, then values
    projection_bias: Array  # (2 directions * 2 * units,)
    span: Array  # (vector size, span size)
    hidden: Array  # (4 * units + 2 * span size + SCOPE_FEATURE_COUNT + 1, hidden units)
    hidden_bias: Array
    output: Array  # (hidden units, labels)
    output_bias: Array


class Minibatch(NamedTuple):
    rows: Array  # int64 (positions,): sequences between BOUNDARY_ROWs
    spans: Array  # int64 (mentions, 2): first and last position
    scope_inputs: Array  # float32 (mentions, SCOPE_FEATURE_COUNT + 1): the features and 1, or all 0


class _Activations(NamedTuple):
    scan_outputs: tuple[Array, Array, Array]
    inputs: Array
    input_mask: Array | int
    hidden: Array
    probabilities: Array


def _draw_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Array:
    """Return a dropout mask whose mean is 1."""
    return (rng.integers(1 << 16, size=shape, dtype=np.uint16) >= rate * (1 << 16)) * np.float32(
        1 / (1 - rate)
    )


def _locate_states(spans: Array) -> Array:
    """Return int64 (mentions, 4): the indexes of a mention's states, as 2 * position + direction."""
    return 2 * spans[:, [0, 1, 0, 1]] + [-2, 0, 1, 3]


@dataclass(slots=True)
class StatusNetwork:
    frozen_vectors: Array  # float32 (rows, vector size)
    weights: Weights

    @classmethod
    def initialize(cls, frozen_vectors: Array, rng: np.random.Generator) -> Self:
        def draw_matrix(input_count: int, output_count: int, fan_in: int) -> Array:
            return rng.uniform(-1, 1, (input_count, output_count)) / np.sqrt(fan_in)

        size, feature_count = frozen_vectors.shape[1], 4 * UNIT_COUNT + 2 * SPAN_SIZE
        # Gates start spread out, so that some units remember a heading for hundreds of tokens.
        bias = np.tile(np.r_[np.linspace(-6, 1, UNIT_COUNT), np.zeros(UNIT_COUNT)], 2)
        weights = (
            np.zeros(frozen_vectors.shape),
            draw_matrix(size, 3 * len(bias), 3 * size),
            bias,
            draw_matrix(size, SPAN_SIZE, 4 * size),
            np.pad(
                draw_matrix(feature_count, HIDDEN_SIZE, feature_count), ((0, SCOPE_FEATURE_COUNT + 1), (0, 0))
            ),
            np.zeros(HIDDEN_SIZE),
            draw_matrix(HIDDEN_SIZE, len(LABELS), HIDDEN_SIZE),
            np.zeros(len(LABELS)),
        )
        return cls(frozen_vectors, Weights._make(array.astype(np.float32) for array in weights))

    def predict(self, batch: Minibatch) -> Array:
        """Return float32 (mentions, labels): probabilities."""
        rows, words = np.unique(batch.rows, return_inverse=True)
        vectors = self.frozen_vectors[rows] + LEARNED_SCALE * self.weights.learned_vectors[rows]
        return self._run_forward(batch, vectors, words, None).probabilities

    def compute_gradients(
        self,
        batch: Minibatch,
        targets: Array,
        mention_weights: Array,
        perturbation: float,
        rng: np.random.Generator,
    ) -> Weights:
        """Return the gradient of the loss on `batch`, plus that on word vectors moved against the model.

        A row of `targets` is a distribution, or has 1 for each of several allowed labels. The adversarial
        step (Miyato et al. 2017) has a norm of at most `perturbation` for each word.
        """
        rows, words = np.unique(batch.rows, return_inverse=True)
        learned_scale = (rng.random((len(rows), 1)) > LEARNED_DROPOUT_RATE) * np.float32(LEARNED_SCALE)
        vectors = self.frozen_vectors[rows] + learned_scale * self.weights.learned_vectors[rows]
        mask = _draw_mask(vectors.shape, VECTOR_DROPOUT_RATE, rng)
        vectors *= mask
        clean = self._run_backward(batch, vectors, words, targets, mention_weights, rng)
        norms = np.linalg.norm(clean.learned_vectors, axis=1, keepdims=True)
        vectors += perturbation * clean.learned_vectors / (norms + norms.mean() + 1e-12)
        adversarial = self._run_backward(batch, vectors, words, targets, mention_weights, rng)
        gradients = Weights._make(map(np.add, clean, adversarial, strict=True))
        learned = np.zeros_like(self.frozen_vectors)
        learned[rows] = gradients.learned_vectors * mask * learned_scale
        return gradients._replace(learned_vectors=learned)

    def _run_forward(
        self, batch: Minibatch, vectors: Array, words: Array, rng: np.random.Generator | None
    ) -> _Activations:
        """`words` indexes `vectors`, those of the batch's distinct rows. With `rng`, apply dropout."""
        weights, mention_count = self.weights, len(batch.spans)
        parts = (vectors @ weights.projection).reshape(len(vectors), 3, -1)
        parts[:, 1] += weights.projection_bias
        scan_outputs = scan_forward(
            parts.reshape(len(vectors), 3, 2, 2, -1), words, batch.rows == BOUNDARY_ROW
        )
        states = scan_outputs[0].reshape(2 * len(words), -1)[_locate_states(batch.spans)]
        span_vectors = vectors[words[batch.spans[:, ::-1].ravel()]] @ weights.span
        features = np.hstack([states.reshape(mention_count, -1), span_vectors.reshape(mention_count, -1)])
        input_mask = _draw_mask(features.shape, HEAD_DROPOUT_RATE, rng) if rng else 1
        inputs = np.hstack([features * input_mask, batch.scope_inputs])
        hidden = np.maximum(inputs @ weights.hidden + weights.hidden_bias, 0)
        if rng:
            hidden *= _draw_mask(hidden.shape, HEAD_DROPOUT_RATE, rng)
        probabilities = softmax(hidden @ weights.output + weights.output_bias, axis=1)
        return _Activations(scan_outputs, inputs, input_mask, hidden, probabilities)

    def _run_backward(
        self,
        batch: Minibatch,
        vectors: Array,
        words: Array,
        targets: Array,
        mention_weights: Array,
        rng: np.random.Generator,
    ) -> Weights:
        """Return the gradients, with that of `vectors` as `learned_vectors`."""
        weights = self.weights
        scan_outputs, inputs, input_mask, hidden, probabilities = self._run_forward(
            batch, vectors, words, rng
        )
        is_set = targets.sum(axis=1, keepdims=True) > 1.5
        targets = np.where(is_set, targets * (probabilities + 1e-12), targets)
        errors = (probabilities - targets / targets.sum(axis=1, keepdims=True)) * mention_weights[:, None]
        errors[np.abs(errors) < 1e-12] = 0  # subnormal numbers are slow
        hidden_errors = errors @ weights.output.T * (hidden > 0) / (1 - HEAD_DROPOUT_RATE)
        feature_errors = hidden_errors @ weights.hidden[: -SCOPE_FEATURE_COUNT - 1].T * input_mask
        unit_count = scan_outputs[0].shape[2]
        state_errors = np.zeros_like(scan_outputs[0])
        _add_rows(
            state_errors.reshape(-1, unit_count),
            _locate_states(batch.spans).ravel(),
            feature_errors[:, : 4 * unit_count].reshape(-1, unit_count),
        )
        part_errors = scan_backward(
            words, batch.rows == BOUNDARY_ROW, scan_outputs, state_errors, len(vectors)
        )
        bias_errors = part_errors[:, 1].sum(axis=0).ravel()
        part_errors = part_errors.reshape(len(vectors), -1)
        span_words = words[batch.spans[:, ::-1].ravel()]
        span_errors = feature_errors[:, 4 * unit_count :].reshape(len(span_words), -1)
        vector_errors = part_errors @ weights.projection.T
        _add_rows(vector_errors, span_words, span_errors @ weights.span.T)
        return Weights(
            vector_errors,
            vectors.T @ part_errors,
            bias_errors,
            vectors[span_words].T @ span_errors,
            inputs.T @ hidden_errors,
            hidden_errors.sum(axis=0),
            hidden.T @ errors,
            errors.sum(axis=0),
        )


@kernel
def _add_rows(matrix: Array, indexes: Array, rows: Array) -> None:
    """Add rows: float32 (n, columns) to `matrix` at indexes: int64 (n,), which may repeat."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            matrix[indexes[row], column] += rows[row, column]
