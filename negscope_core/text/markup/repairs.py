"""Damage from conversions: doubled carriage returns, page breaks, Excel's _x000D_, mojibake, apostrophes."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import as_int64, inline_kernel, kernel
from negscope_core.text.hashing import NOT_FOUND, build_word_table, hash_word, lookup_key
from negscope_core.text.markup.buffer import (
    CR,
    FORM_FEED,
    LF,
    MappedText,
    get_char,
    is_letter,
    is_lowercase,
    is_space,
    scan_name,
    scan_number,
    write_char,
)

# int64 (256,): the code point of each Windows-1252 byte. Unassigned bytes keep their value, as in Latin-1.
CP1252_CHARS = np.array([ord(bytes([byte]).decode("cp1252", "ignore") or chr(byte)) for byte in range(256)])
REPLACEMENT_CHAR, SUBSTITUTE_CHAR = 0xFFFD, 0x1A
_CONTRACTION_SUFFIXES = build_word_table("s d m re ve ll")
_NOT_SUFFIX = hash_word("t")


@inline_kernel
def _get_continuation_bits(char: int) -> int:
    """Return the 6 payload bits of the UTF-8 continuation byte that was decoded as `char`, or -1."""
    if 0x80 <= char < 0xC0:
        return char & 0x3F
    for byte in range(0x80, 0xA0):
        if CP1252_CHARS[byte] == char:
            return byte & 0x3F
    return -1


@inline_kernel
def _scan_mojibake(chars: Array, position: int, stop: int) -> tuple[int, int]:
    """Scan UTF-8 that was decoded as Windows-1252, such as â€™."""
    lead = get_char(chars, position, stop)
    second = _get_continuation_bits(get_char(chars, position + 1, stop))
    if second >= 0 and lead != 0xE2:
        return position + 2, (lead & 0x1F) << 6 | second
    third = _get_continuation_bits(get_char(chars, position + 2, stop))
    if second >= 0 and third >= 0:
        return position + 3, (lead & 0x0F) << 12 | second << 6 | third
    return position + 1, lead


@inline_kernel
def _scan_apostrophe(chars: Array, position: int, stop: int, previous: int) -> tuple[int, int]:
    """Scan the one to three substitute characters in doesn?t or patient?s."""
    char, end = get_char(chars, position, stop), position + 1
    while end < position + 3 and get_char(chars, end, stop) == char:
        end += 1
    if is_letter(previous):
        suffix_end, suffix = scan_name(chars, end, min(end + 3, stop))
        is_not = suffix == _NOT_SUFFIX and previous | 0x20 == ord("n")
        is_suffix = is_not or lookup_key(_CONTRACTION_SUFFIXES, suffix) != NOT_FOUND
        if is_suffix and get_char(chars, suffix_end, stop) != ord("/"):  # not the query in "fall?s/p"
            return end, ord("'")
    return position + 1, char


@inline_kernel
def scan_damage(chars: Array, position: int, stop: int, previous: int) -> tuple[int, int]:
    """Return the end of the damaged sequence at `position` and its character, or else the character as it is.

    `previous` is the character before `position`.
    """
    char = get_char(chars, position, stop)
    if char == CR and get_char(chars, position + 1, stop) == CR:
        if get_char(chars, position + 2, stop) == LF:
            return position + 3, LF
    elif char == ord("_") and get_char(chars, position + 1, stop) == ord("x"):
        end, code_point = scan_number(chars, position + 2, min(position + 6, stop), 16)
        if end == position + 6 and get_char(chars, end, stop) == ord("_") and code_point < 0x20:
            is_redundant = code_point == CR and get_char(chars, end + 1, stop) == CR
            return end + 1 + is_redundant, code_point
    elif char in (ord("?"), ord("¿"), REPLACEMENT_CHAR, SUBSTITUTE_CHAR):
        return _scan_apostrophe(chars, position, stop, previous)
    elif char in (0xC2, 0xC3, 0xE2):
        return _scan_mojibake(chars, position, stop)
    return position + 1, char


@inline_kernel
def _replace_page_break(
    text: MappedText, start: int, index: int, position: int, stop: int
) -> tuple[int, int]:
    """Replace the white space around the form feed at `position`. Return the next index and position.

    It is a paragraph break only if it has a blank line of its own and does not interrupt a sentence.
    """
    chars, end, breaks_before, breaks_after = text.chars, position, 0, 0
    while index > start and is_space(chars[index - 1]):
        index -= 1
        breaks_before += chars[index] == LF
    while is_space(get_char(chars, end, stop)):
        breaks_after += chars[end] == LF
        end += 1
    is_paragraph = max(breaks_before, breaks_after) > 1 and not is_lowercase(get_char(chars, end, stop))
    for _ in range(1 + is_paragraph):
        index = write_char(text, index, LF, position, end)
    return index, end


@kernel
def repair_text(text: MappedText, start: int, stop: int) -> int:
    """Repair text[start:stop] in place, and return its new end."""
    chars, position, index = text.chars, start, start
    while position < stop:
        if chars[position] == FORM_FEED:
            index, position = _replace_page_break(text, start, index, position, stop)
        else:
            end, char = scan_damage(chars, position, stop, as_int64(chars[index - 1]) if index > start else 0)
            index = write_char(text, index, char, position, end)
            position = end
    return index
