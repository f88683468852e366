"""The buffer that each decoding pass compacts in place, and the character tests that the passes share."""

from typing import NamedTuple

from negscope_core.data.batch import Array
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.text.hashing import HASH_SEED, update_hash

CR, LF, TAB, SPACE, FORM_FEED, BACKSLASH = map(ord, "\r\n\t \f\\")
MAX_CODE_POINT = 0x10FFFF


class MappedText(NamedTuple):
    """Characters, each with the range of stored characters that it was decoded from.

    A pass reads at or after the index where it writes, so no construct may decode to more than its length.
    """

    chars: Array  # uint32 (code points,)
    starts: Array  # int32 (code points,)
    ends: Array  # int32 (code points,)


@inline_kernel
def write_char(text: MappedText, index: int, char: int, start: int, end: int) -> int:
    """Write `char` at `index` as the decoding of text.chars[start:end]. Return the next index."""
    text.chars[as_uint64(index)] = char
    text.starts[as_uint64(index)] = text.starts[as_uint64(start)]
    text.ends[as_uint64(index)] = text.ends[as_uint64(end - 1)]
    return index + 1


@inline_kernel
def get_char(chars: Array, position: int, stop: int) -> int:
    """Return chars[position], or 0 from `stop` on."""
    return as_int64(chars[as_uint64(position)]) if position < stop else 0


@inline_kernel
def is_letter(char: int) -> bool:
    return ord("a") <= char | 0x20 <= ord("z")


@inline_kernel
def is_lowercase(char: int) -> bool:
    return ord("a") <= char <= ord("z")


@inline_kernel
def is_space(char: int) -> bool:
    return char == SPACE or TAB <= char <= CR


@inline_kernel
def scan_name(chars: Array, position: int, stop: int) -> tuple[int, int]:
    """Return the end of the ASCII letters at `position`, and their key as `hash_word` gives it."""
    key = HASH_SEED
    while is_letter(get_char(chars, position, stop)):
        key = update_hash(key, get_char(chars, position, stop) | 0x20)
        position += 1
    return position, key


@inline_kernel
def scan_number(chars: Array, position: int, stop: int, base: int) -> tuple[int, int]:
    """Return the end and value of the digits at `position` in `base` 10 or 16. The value saturates."""
    value = 0
    while True:
        char = get_char(chars, position, stop)
        if ord("0") <= char <= ord("9"):
            digit = char - ord("0")
        elif base == 16 and ord("a") <= char | 0x20 <= ord("f"):
            digit = (char | 0x20) - ord("a") + 10
        else:
            return position, value
        position, value = position + 1, min(value * base + digit, 1 << 40)
