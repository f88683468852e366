import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.learn.symbols import (
    NULL_SYMBOL,
    Sequences,
    find_indexes,
    hash_by_column,
    hash_ranges,
    hash_symbols,
)


@given(st.lists(st.sampled_from("abc"), max_size=9))
def test_hash_ranges_is_equal_only_for_equal_ranges(letters):
    runs = [(start, end) for end in range(len(letters) + 1) for start in range(end + 1)]
    actual = hash_ranges(hash_symbols(letters), *np.array(runs).T).tolist()
    spelt = ["".join(letters[start:end]) for start, end in runs]
    assert len(set(actual)) == len(set(spelt)) == len(set(zip(actual, spelt, strict=True)))


def test_shift_values_stays_within_sequence():
    values, layout = np.array([10, 11, 12], np.uint64), Sequences(np.array([0, 2, 2, 3]))
    assert layout.shift_values(values, 1).tolist() == [11, NULL_SYMBOL, NULL_SYMBOL]
    assert layout.shift_values(values, -1).tolist() == [NULL_SYMBOL, 10, NULL_SYMBOL]


def test_hash_by_column_distinguishes_columns():
    assert len(np.unique(hash_by_column(np.repeat(np.arange(400)[:, None], 50, axis=1)))) == 400 * 50


def test_find_indexes_returns_minus_one_for_unknown_value():
    assert find_indexes(np.array([3, 8]), np.array([8, 1, 9, 3])).tolist() == [1, -1, -1, 0]
    assert find_indexes(np.array([]), np.array([8])).tolist() == [-1]
