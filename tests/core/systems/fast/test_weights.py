import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.jit import kernel
from negscope_core.systems.fast.feature_hashing import FEATURE_COUNT
from negscope_core.systems.fast.weights import build_weight_table, sum_weights

IDS = st.integers(0, FEATURE_COUNT - 1)


@kernel
def call_sum_weights(table, ids, buffer):
    return sum_weights(table, ids, buffer)


@given(st.dictionaries(IDS, st.integers(-(1 << 15), (1 << 15) - 1), max_size=20), st.lists(IDS, max_size=20))
def test_sum_weights_counts_exactly_the_stored_features(weights, other_ids):
    same_slot_ids = [feature_id ^ FEATURE_COUNT >> 1 for feature_id in weights]
    ids = [*weights, *other_ids, *same_slot_ids]
    table = build_weight_table(np.int32([*weights]), np.int32([*weights.values()]), len(ids))
    total = call_sum_weights(table, np.int32(ids), np.empty(len(ids), np.int64))
    assert total == sum(weights.get(feature_id, 0) for feature_id in ids)


def test_build_weight_table_is_smallest_without_collisions():
    assert len(build_weight_table(np.int32([1, 2, 9]), np.int32([1, 1, 1]), 3).slots) == 16
    assert len(build_weight_table(np.int32([1, 2, 9]), np.int32([1, 1, 0]), 3).slots) == 2
