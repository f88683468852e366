"""A dense layer for kernels. Unlike BLAS, it gives a row the same result whatever the other rows are."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import kernel
from negscope_core.learn.simd import (
    LANES,
    apply_relu,
    broadcast_element,
    load_vector,
    multiply_add,
    store_vector,
)


def pack_layer(weights: Array, bias: Array) -> Array:
    """Pack weights (inputs, outputs) and bias (outputs,) as float32 (blocks, inputs + 1, LANES).

    The outputs are padded with zeros to `blocks * LANES`.
    """
    matrix = np.pad(np.vstack([weights, bias]), ((0, 0), (0, -len(bias) % LANES)))
    return np.ascontiguousarray(matrix.reshape(len(matrix), -1, LANES).swapaxes(0, 1), np.float32)


@kernel
def apply_layer(layer: Array, inputs: Array, has_relu: bool) -> Array:
    """Return float32 (rows, padded outputs). layer: from `pack_layer`; inputs: float32 (rows, inputs)."""
    row_count, stride, input_count = inputs.shape[0], inputs.shape[1], layer.shape[1] - 1
    width = len(layer) * LANES
    outputs = np.empty((row_count, width), np.float32)
    for tile in range(0, row_count, 16):  # rows that stay in the first-level cache
        for block in range(len(layer)):
            offset = block * (input_count + 1) * LANES
            # Four rows share each load of the weights. The last row fills an incomplete group.
            for row0 in range(tile, min(tile + 16, row_count), 4):
                row1, row2, row3 = (
                    min(row0 + 1, row_count - 1),
                    min(row0 + 2, row_count - 1),
                    min(row0 + 3, row_count - 1),
                )
                sum0 = sum1 = sum2 = sum3 = load_vector(layer, offset + input_count * LANES)
                for column in range(input_count):
                    weights = load_vector(layer, offset + column * LANES)
                    sum0 = multiply_add(broadcast_element(inputs, row0 * stride + column), weights, sum0)
                    sum1 = multiply_add(broadcast_element(inputs, row1 * stride + column), weights, sum1)
                    sum2 = multiply_add(broadcast_element(inputs, row2 * stride + column), weights, sum2)
                    sum3 = multiply_add(broadcast_element(inputs, row3 * stride + column), weights, sum3)
                for row, total in ((row0, sum0), (row1, sum1), (row2, sum2), (row3, sum3)):
                    store_vector(
                        outputs, row * width + block * LANES, apply_relu(total) if has_relu else total
                    )
    return outputs
