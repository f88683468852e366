"""The gated scans of the status classifier in float32, with their gradients."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.simd import MAX_GATE

GATE_SLOPE, GATE_OFFSET = np.float32(0.1), np.float32(0.8)  # a gate's input to its level, from 0 to 1
_ZERO, _ONE, _MAX_GATE = np.float32(0), np.float32(1), np.float32(MAX_GATE)
_MAX_GATE_DERIVATIVE = 4 * _MAX_GATE * GATE_SLOPE
_MIN_GRADIENT = np.float32(1e-15)  # smaller ones would decay into slow subnormal numbers


@inline_kernel
def _compute_gate(level: np.float32) -> np.float32:
    square = level * level
    return _MAX_GATE * square * square


@kernel
def scan_forward(parts: Array, words: Array, is_boundary: Array) -> tuple[Array, Array, Array]:
    """Return the states, gate levels and values, each float32 (positions, 2 directions, units).

    parts: float32 (distinct words, 3 neighbours, 2 directions, 2, units): terms of the gate and the value.
    words: int64 (positions,), indexes into `parts`.
    is_boundary: bool (positions,), where the state is 0; true at both ends.
    """
    unit_count = parts.shape[4]
    shape = len(words), 2, unit_count
    states, levels, values = (
        np.empty(shape, np.float32),
        np.empty(shape, np.float32),
        np.empty(shape, np.float32),
    )
    for direction in range(2):
        step = 1 - 2 * direction
        for index in range(len(words)):
            position = len(words) - 1 - index if direction else index
            state, level, value = (
                states[position, direction],
                levels[position, direction],
                values[position, direction],
            )
            if is_boundary[position]:
                state[:] = 0
                continue
            left, middle = parts[words[position - 1], 0, direction], parts[words[position], 1, direction]
            right, previous = parts[words[position + 1], 2, direction], states[position - step, direction]
            for unit in range(unit_count):
                level[unit] = left[0, unit] + middle[0, unit] + right[0, unit]
            for unit in range(unit_count):
                value[unit] = left[1, unit] + middle[1, unit] + right[1, unit]
            for unit in range(unit_count):
                level[unit] = min(max(level[unit] * GATE_SLOPE + GATE_OFFSET, _ZERO), _ONE)
            for unit in range(unit_count):
                state[unit] = previous[unit] + _compute_gate(level[unit]) * (value[unit] - previous[unit])
    return states, levels, values


@kernel
def scan_backward(
    words: Array,
    is_boundary: Array,
    outputs: tuple[Array, Array, Array],
    state_gradients: Array,
    word_count: int,
) -> Array:
    """Return the gradient for `parts`, given the `outputs` of `scan_forward` and its states' gradient."""
    states, levels, values = outputs
    unit_count = states.shape[2]
    gradients = np.zeros((word_count, 3, 2, 2 * unit_count), np.float32)
    carried, local = np.zeros(unit_count, np.float32), np.empty(2 * unit_count, np.float32)
    gate_gradient, value_gradient = local[:unit_count], local[unit_count:]
    for direction in range(2):
        step = 1 - 2 * direction
        for index in range(len(words)):
            position = index if direction else len(words) - 1 - index
            if is_boundary[position]:
                carried[:] = 0
                continue
            level, value = levels[position, direction], values[position, direction]
            previous, incoming = states[position - step, direction], state_gradients[position, direction]
            for unit in range(unit_count):
                total = carried[unit] + incoming[unit]
                total = total if abs(total) > _MIN_GRADIENT else _ZERO
                value_gradient[unit] = total * _compute_gate(level[unit])
                carried[unit] = total
            for unit in range(unit_count):
                cube = level[unit] * level[unit] * level[unit]
                slope = _MAX_GATE_DERIVATIVE * cube if cube < _ONE else _ZERO
                gate_gradient[unit] = carried[unit] * (value[unit] - previous[unit]) * slope
                carried[unit] *= _ONE - _compute_gate(level[unit])
            for neighbour in range(3):
                target = gradients[words[position + neighbour - 1], neighbour, direction]
                for column in range(2 * unit_count):
                    target[column] += local[column]
    return gradients
