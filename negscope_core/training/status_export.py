"""Convert a trained network's float weights to the integer tables of a `StatusClassifier`."""

import numpy as np

from negscope_core.assertion.classifier import SCOPE_FEATURE_COUNT, Head, StatusClassifier
from negscope_core.data.batch import Array
from negscope_core.learn.simd import MAX_GATE_LEVEL, STATE_SCALE
from negscope_core.training.status_network import LEARNED_SCALE, StatusNetwork
from negscope_core.training.status_scan import GATE_OFFSET, GATE_SLOPE

_VALUE_HEADROOM = 1.6  # the sum of three values saturates at this multiple of the largest
_MEAN_LOW_BYTE = 0.35  # what an open gate's level adds to its value, on average


def _compute_scales(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Return the divisors that fit all the values along `axis` into an int8."""
    return np.maximum(np.abs(values).max(axis=axis), 1e-6) / 127


def quantize_columns(values: Array) -> tuple[Array, Array]:
    """Return int8 values, and a float32 scale for each column."""
    scales = _compute_scales(values, 0)
    return np.round(values / scales).astype(np.int8, order="C"), scales.astype(np.float32)


def export_classifier(network: StatusNetwork, word_keys: Array, word_rows: Array) -> StatusClassifier:
    """Build an uncalibrated classifier without rehearsal inputs. `word_rows` is the row of each key."""
    weights = network.weights
    vectors = network.frozen_vectors + LEARNED_SCALE * weights.learned_vectors
    parts = (vectors @ weights.projection).reshape(len(vectors), 3, 2, -1).transpose(2, 0, 1, 3)
    # Only the sum over the three neighbours matters: centring each on a third of it narrows the range.
    centres = (parts.max(axis=1, keepdims=True) + parts.min(axis=1, keepdims=True)) / 2
    offsets = (centres.sum(axis=2, keepdims=True) + weights.projection_bias.reshape(2, 1, 1, -1)) / 3
    gates, values = np.split(parts - centres + offsets, 2, axis=3)
    levels = np.round(MAX_GATE_LEVEL * (GATE_SLOPE * gates + GATE_OFFSET / 3)).clip(-128, 127)
    value_scales = _VALUE_HEADROOM * _compute_scales(values, (1, 2))
    values = np.round(values / value_scales[:, None, None] - _MEAN_LOW_BYTE / 3)
    tables = np.ascontiguousarray(values.astype(np.int16) << 8 | levels.astype(np.int16) & 0xFF)
    span_vectors, span_scales = quantize_columns(vectors @ weights.span)
    state_scales = value_scales[[0, 0, 1, 1]] / STATE_SCALE
    input_scales = np.concatenate([*state_scales, span_scales, span_scales, np.ones(SCOPE_FEATURE_COUNT)])
    head = (
        weights.hidden[:-1] * input_scales[:, None],
        weights.hidden_bias + weights.hidden[-1],  # the last input says that the scope features are given
        weights.output,
        np.zeros((SCOPE_FEATURE_COUNT, len(weights.output_bias))),
        weights.output_bias,
    )
    input_count = len(input_scales)
    return StatusClassifier(
        word_keys,
        word_rows.astype(np.uint16),
        tables,
        span_vectors,
        Head._make(np.ascontiguousarray(array, np.float32) for array in head),
        rehearsal_inputs=np.empty((0, input_count), np.int8),
        rehearsal_scales=np.ones(input_count, np.float32),
    )
