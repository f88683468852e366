"""Tokens cut where digits meet letters, so that "5mg" reads like "5 mg" and a filler can be either part."""

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import inline_kernel, kernel
from negscope_core.text.characters import DIGIT, INVISIBLE
from negscope_core.text.tokens import HAS_DIGIT, JOINED, LETTERS, get_char_class, hash_char_range


@inline_kernel
def _is_mixed(shape: int) -> bool:
    return shape & HAS_DIGIT != 0 and shape & LETTERS != 0


@inline_kernel
def _scan_subtoken(chars: Array, position: int, end: int) -> tuple[int, int]:
    """The end and shape of the number or the run of letters at `position`."""
    shape = 0
    while position < end:
        kind = get_char_class(chars, position)
        if kind < INVISIBLE:
            if shape and (kind == DIGIT) != (shape == DIGIT):
                break
            shape |= kind
        position += 1
    return position, shape


@kernel
def split_subtokens(chars: Array, tokens: Tokens) -> tuple[Tokens, Array]:
    """Return the subtokens, and int32 (tokens + 1,): the index of each token's first subtoken."""
    capacity = len(tokens.start)
    for token in range(len(tokens.start)):
        capacity += (tokens.end[token] - tokens.start[token] - 1) * _is_mixed(tokens.shape[token])
    start, end, key = np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int64)
    shape, gap = np.empty(capacity, np.uint8), np.full(capacity, JOINED, np.uint8)
    first_subtoken = np.empty(len(tokens.start) + 1, np.int32)
    count = 0
    for token in range(len(tokens.start)):
        first_subtoken[token], gap[count] = count, tokens.gap[token]
        position, stop = tokens.start[token], tokens.end[token]
        while position < stop:
            start[count] = position
            if _is_mixed(tokens.shape[token]):
                position, shape[count] = _scan_subtoken(chars, position, stop)
                key[count] = hash_char_range(chars, start[count], position)
            else:
                position, shape[count], key[count] = stop, tokens.shape[token], tokens.key[token]
            end[count] = position
            count += 1
    first_subtoken[-1] = count
    first = first_subtoken[tokens.first]
    return Tokens(start[:count], end[:count], key[:count], shape[:count], gap[:count], first), first_subtoken
