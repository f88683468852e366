"""Nominal feature values as 64-bit hashes, so that whole columns of them are built with array arithmetic."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from negscope_core.data.batch import Array

NULL_SYMBOL = np.uint64(1)  # the value beyond a sentence's edge
_BASE = 0x9E3779B97F4A7C15  # odd, so it has an inverse modulo 2**64


def encode_symbol(value: str) -> bytes:
    return blake2b(value.encode("utf-8", "surrogatepass"), digest_size=8).digest()


def hash_symbols(values: Sequence[str]) -> Array:
    """Return uint64 (values,)."""
    hashed = {value: encode_symbol(value) for value in set(values)}
    return np.frombuffer(b"".join(map(hashed.__getitem__, values)), "<u8")


def combine_symbols(first: Array, *others: Array) -> Array:
    """Return one symbol for each tuple of values. The arrays hold any integers, and broadcast."""
    result = first.astype(np.uint64)
    for other in others:
        result = result * np.uint64(_BASE)
        result = (result ^ (result >> np.uint64(29))) + other.astype(np.uint64)
    return result


def hash_by_column(values: Array) -> Array:
    """Make a value of an (instances, features) table differ from the same value in another column."""
    return combine_symbols(values, np.arange(values.shape[1]), np.zeros(1, np.uint64))


class Sequences:
    """Concatenated items, such as the words of many sentences. `bounds` is int (sequences + 1,)."""

    def __init__(self, bounds: Array) -> None:
        self.bounds = bounds
        self.sequence_index = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        self.start, self.end = bounds[:-1][self.sequence_index], bounds[1:][self.sequence_index]
        self.index = np.arange(len(self.sequence_index))

    def shift_values(self, values: Array, offset: int) -> Array:
        """Return, for each item, the value at `offset` from it, or NULL_SYMBOL outside its sequence."""
        other = self.index + offset
        return np.where(
            (other >= self.start) & (other < self.end), values.take(other, mode="clip"), NULL_SYMBOL
        )


def hash_ranges(values: Array, starts: Array, ends: Array) -> Array:
    """Return one symbol for each range `values[start:end]`, in constant time each. An empty range is 0."""
    powers = np.full((2, len(values) + 1), [[_BASE], [pow(_BASE, -1, 1 << 64)]], np.uint64).cumprod(axis=1)
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values * powers[0, :-1], out=sums[1:])
    return (sums[np.maximum(starts, ends)] - sums[starts]) * powers[1, starts]


def find_indexes(sorted_values: Array, values: Array) -> Array:
    """Return int32, shaped like `values`: the index of each in `sorted_values`, or -1."""
    if not len(sorted_values):
        return np.full(values.shape, -1, np.int32)
    indexes = np.searchsorted(sorted_values, values).clip(max=len(sorted_values) - 1).astype(np.int32)
    return np.where(sorted_values[indexes] == values, indexes, np.int32(-1))
