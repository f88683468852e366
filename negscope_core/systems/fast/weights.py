"""Looking up and summing a linear model's weights.

Look-ups miss the CPU's cache. Decoders therefore interleave LANE_COUNT independent sequences: each lane
prefetches the weights of its next decision, and sums them after the other lanes have had their turn.
"""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.intrinsics import prefetch_item
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.systems.fast.feature_hashing import FEATURE_BITS

WEIGHT_SCALE = 256  # weights are stored as integers: log-odds times this
LANE_COUNT = 4


class WeightTable(NamedTuple):
    """A direct-mapped table. A feature id's low bits select a slot, and its high bits are the check."""

    slots: Array  # int (2 ** (FEATURE_BITS - check_bits),): the weight, shifted left, and the check
    check_bits: int
    template_count: int  # the model's features are the first this many of a row of ids


def build_weight_table(ids: Array, weights: Array, template_count: int) -> WeightTable:
    """Return the smallest table of weights: int (features,) in which no two `ids` share a slot.

    In practice only a compressed model fits a table with fewer than 2 ** FEATURE_BITS slots.
    """
    ids, weights = ids[weights != 0], weights[weights != 0]
    for slot_bits in range(min((len(ids) - 1).bit_length(), FEATURE_BITS), FEATURE_BITS + 1):
        indexes, check_bits = ids & (1 << slot_bits) - 1, FEATURE_BITS - slot_bits
        is_used = np.zeros(1 << slot_bits, np.bool_)
        is_used[indexes] = True
        if np.count_nonzero(is_used) == len(ids) and np.array_equal(
            weights << check_bits >> check_bits, weights
        ):
            break
    slots = np.zeros(1 << slot_bits, weights.dtype)
    slots[indexes] = weights << check_bits | ids >> slot_bits
    return WeightTable(slots, check_bits, template_count)


@inline_kernel
def prefetch_weights(table: WeightTable, ids: Array) -> None:
    """ids: int32 (templates,)."""
    for column in range(table.template_count):
        prefetch_item(table.slots, ids[column] & len(table.slots) - 1)


@inline_kernel
def sum_weights(table: WeightTable, ids: Array, buffer: Array) -> int:
    """Return the sum of the weights of ids: int32 (templates,). buffer: int64 (templates,)."""
    for column in range(table.template_count):
        buffer[column] = table.slots[as_uint64(ids[column] & len(table.slots) - 1)]
    # A separate loop, so that it vectorizes without a gather instruction.
    total, check_bits = 0, table.check_bits
    for column in range(table.template_count):
        is_match = (
            buffer[column] & (1 << check_bits) - 1 == as_int64(ids[column]) >> FEATURE_BITS - check_bits
        )
        total += buffer[column] >> check_bits if is_match else 0
    return total
