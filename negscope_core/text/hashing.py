"""Hashes of words and features, and a table keyed by them. Saved models depend on every constant here."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.intrinsics import prefetch_item
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel

_MULTIPLIER = as_uint64(0x2545F4914F6CDD1D)
HASH_SEED = 0x1B873593
NOT_FOUND = -1


@inline_kernel
def update_hash(key: int, value: int) -> int:
    """Return the 63-bit hash `key` extended by `value`. Only the high bits are well mixed."""
    # Unsigned, because LLVM assumes that signed arithmetic never overflows.
    return as_int64((as_uint64(key ^ (key >> 29)) + as_uint64(value)) * _MULTIPLIER >> as_uint64(1))


@inline_kernel
def get_bucket(key: int, bits: int) -> int:
    """Return the index of `key` among 2**bits buckets."""
    return (key >> (63 - bits)) & ((1 << bits) - 1)


def hash_word(word: str) -> int:
    """Return the token key of a lower-case ASCII word or a punctuation mark, for constants in kernels."""
    key = HASH_SEED
    with np.errstate(over="ignore"):
        for character in word:
            key = update_hash.py_func(key, ord(character))  # type: ignore[attr-defined]
    return int(key)


def create_hash_table(capacity: int) -> Array:
    """Return int64 (slots, 2): keys and values, open addressing, load factor under 0.5 at `capacity`."""
    return np.full((1 << (2 * capacity + 8).bit_length(), 2), NOT_FOUND, np.int64)


@inline_kernel
def find_slot(table: Array, key: int) -> int:
    """Return the slot of `key` in table: int64 (slots, 2), or the empty slot where it would go."""
    mask = len(table) - 1
    slot = (key >> 32) & mask
    while table[as_uint64(slot), 0] != key and table[as_uint64(slot), 0] != NOT_FOUND:
        slot = (slot + 1) & mask
    return slot


@inline_kernel
def prefetch_slot(table: Array, key: int) -> None:
    """Start loading the slot of table: int64 (slots, 2) at which `find_slot` starts."""
    prefetch_item(table, 2 * (key >> 32 & len(table) - 1))


@inline_kernel
def lookup_key(table: Array, key: int) -> int:
    """Return the value of `key` in table: int64 (slots, 2), or NOT_FOUND."""
    return table[as_uint64(find_slot(table, key)), 1]


@kernel
def index_keys(table: Array, keys: Array) -> None:
    """Map each of keys: int64 (n,) to its index."""
    for index in range(len(keys)):
        slot = find_slot(table, keys[index])
        table[slot, 0], table[slot, 1] = keys[index], index


def build_word_table(*groups: str) -> Array:
    """Map each word of the space-separated `groups` to its group's index, without compiling a kernel."""
    entries = {hash_word(word): index for index, group in enumerate(groups) for word in group.split()}
    table = create_hash_table(4 * len(entries))  # a low load factor, because most lookups miss
    for key, index in entries.items():
        table[find_slot.py_func(table, key)] = key, index  # type: ignore[attr-defined]
    return table
