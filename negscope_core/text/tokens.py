"""Tokens with exact offsets: words, numbers, marks and de-identification masks."""

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, call_with_capacity, inline_kernel, kernel
from negscope_core.text.characters import (
    BLANK,
    CHARACTER_TABLE,
    CLASS_SHIFT,
    DIGIT,
    FOLD_MASK,
    INVISIBLE,
    LOWER,
    MARK,
    MAX_TABLE_CODE_POINT,
    NEWLINE,
    TAB,
    UPPER,
)
from negscope_core.text.hashing import HASH_SEED, hash_word, update_hash

# Shapes. A word's shape is the union of the first three, so that "Fever" is 3 and "B12" is 6.
HAS_LOWER, HAS_UPPER, HAS_DIGIT, PUNCTUATION, MASK = LOWER, UPPER, DIGIT, 8, 16
LETTERS = HAS_LOWER | HAS_UPPER

# Gaps: the white space before a token. `tokenize` labels every single line break LINE. `split_sentences`
# relabels a hard wrap as WRAP or MAYBE_WRAP, and the break before a list item or a field as ITEM.
JOINED, SPACE, WIDE, WRAP, MAYBE_WRAP, LINE, ITEM, PARAGRAPH = range(8)

MASK_KEY = hash_word("[**]")
_MAX_MASK_CHARS = 100


@inline_kernel
def get_char_class(chars: Array, position: int) -> int:
    return (
        as_int64(CHARACTER_TABLE[min(chars[as_uint64(position)], np.uint32(MAX_TABLE_CODE_POINT))])
        >> CLASS_SHIFT
    )


@inline_kernel
def get_normalized_char(chars: Array, position: int) -> int:
    return (
        as_int64(CHARACTER_TABLE[min(chars[as_uint64(position)], np.uint32(MAX_TABLE_CODE_POINT))])
        & FOLD_MASK
    )


@inline_kernel
def hash_char_range(chars: Array, start: int, end: int) -> int:
    """Return the key that chars[start:end] would have as a token."""
    key = HASH_SEED
    for position in range(start, end):
        key = update_hash(key, get_normalized_char(chars, position))
    return key


@inline_kernel
def find_upper_bound(values: Array, value: int) -> int:
    """Return the first index of the ascending values: int (n,) whose item exceeds `value`, or n."""
    low, size = 0, len(values)
    while size > 1:
        half = size >> 1
        low = low + half if values[as_uint64(low + half - 1)] <= value else low
        size -= half
    return low + 1 if size == 1 and values[low] <= value else low


@inline_kernel
def _find_mask_end(chars: Array, start: int, stop: int) -> int:
    """Return the end of the MIMIC mask, such as [**2151-7-16**], at `start`; `start` if there is none."""
    if chars[start + 1] == ord("*") and chars[start + 2] == ord("*"):
        for position in range(start + 5, min(start + _MAX_MASK_CHARS, stop)):
            if chars[position] == ord("]") and chars[position - 1] == ord("*"):
                return position + 1
    return start


@inline_kernel
def _scan_word(chars: Array, position: int) -> tuple[int, int, int]:
    """Return the end, key and shape of the word at `position`. The NUL after each text ends the scan."""
    key, shape = HASH_SEED, 0
    while True:
        char_class, normalized = get_char_class(chars, position), get_normalized_char(chars, position)
        if char_class < INVISIBLE:
            key = update_hash(key, normalized)
            shape |= char_class
        elif char_class > MARK:
            break
        elif normalized == ord(".") and shape == DIGIT and get_char_class(chars, position + 1) == DIGIT:
            key = update_hash(key, normalized)
        # An invisible character, or the apostrophe of n't, stays in the word and out of its key.
        elif char_class == MARK and not (
            normalized == ord("'")
            and get_normalized_char(chars, position - 1) == ord("n")
            and get_normalized_char(chars, position + 1) == ord("t")
        ):
            break
        position += 1
    return position, key, shape


@inline_kernel
def _scan_mark(chars: Array, start: int, stop: int) -> tuple[int, int, int]:
    """Return the end, key and shape of a mask or mark. A run such as ___ is one token, keyed as two marks."""
    normalized, end = get_normalized_char(chars, start), start + 1
    if normalized == ord("[") and _find_mask_end(chars, start, stop) > start:
        return _find_mask_end(chars, start, stop), MASK_KEY, MASK
    key = update_hash(
        HASH_SEED, as_int64(chars[start]) if chars[start] > MAX_TABLE_CODE_POINT else normalized
    )
    if chars[end] == chars[start] and normalized not in (ord("("), ord(")"), ord("["), ord("]")):
        while chars[end] == chars[start]:
            end += 1
        key = update_hash(key, normalized)
    elif normalized == ord("…"):
        key = update_hash(update_hash(HASH_SEED, ord(".")), ord("."))
    return end, key, PUNCTUATION


@inline_kernel
def _fill_tokens(chars: Array, bounds: Array, tokens: Tokens) -> int:
    """Write every token. Return the token count, or -1 if it exceeds the capacity of `tokens`."""
    count = 0
    for document in range(len(bounds) - 1):
        tokens.first[document] = count
        position, stop = as_int64(bounds[document]), as_int64(bounds[document + 1] - 1)
        blank_count, line_break_count = 0, 2
        while position < stop:
            char_class = get_char_class(chars, position)
            if char_class >= BLANK or char_class == INVISIBLE:
                if char_class == NEWLINE:
                    line_break_count += not (
                        chars[position] == ord("\r") and chars[position + 1] == ord("\n")
                    )
                blank_count += (char_class >= BLANK) + (char_class == TAB)
                position += 1
                continue
            if count == len(tokens.start):
                return -1
            end, key, shape = (
                _scan_mark(chars, position, stop) if char_class == MARK else _scan_word(chars, position)
            )
            index = as_uint64(count)
            tokens.start[index], tokens.end[index] = position, end
            tokens.key[index], tokens.shape[index] = key, shape
            tokens.gap[index] = (
                min(blank_count, WIDE)
                if line_break_count == 0
                else LINE
                if line_break_count == 1
                else PARAGRAPH
            )
            count += 1
            # One space follows most words, and stepping over it here saves a mispredicted branch.
            blank_count, line_break_count = as_int64(chars[as_uint64(end)] == ord(" ")), 0
            position = end + blank_count
    tokens.first[len(bounds) - 1] = count
    return count


@kernel
def _tokenize_chars(capacity: int, chars: Array, bounds: Array) -> Tokens | None:
    start, end, key = np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int64)
    shape, gap = np.empty(capacity, np.uint8), np.empty(capacity, np.uint8)
    first = np.empty(len(bounds), np.int32)
    count = _fill_tokens(chars, bounds, Tokens(start, end, key, shape, gap, first))
    if count < 0:
        return None
    return Tokens(start[:count], end[:count], key[:count], shape[:count], gap[:count], first)


def tokenize(chars: Array, bounds: Array) -> Tokens:
    """chars: uint32 (code points,) and bounds: int32 (documents + 1,), as in a `Batch`."""
    return call_with_capacity(_tokenize_chars, len(chars) // 3 + 16, chars, bounds)
