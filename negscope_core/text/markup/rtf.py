"""The visible text of an RTF document."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.text.hashing import build_word_table, hash_word, lookup_key
from negscope_core.text.markup.buffer import (
    BACKSLASH,
    CR,
    LF,
    SPACE,
    MappedText,
    get_char,
    is_space,
    scan_name,
    scan_number,
    write_char,
)
from negscope_core.text.markup.repairs import CP1252_CHARS

_WORDS_BY_CHAR = {
    "\n": "par line sect row nestrow",
    "\t": "tab cell nestcell",
    "\f": "page",
    " ": "enspace emspace qmspace",
    "'": "lquote rquote",
    '"': "ldblquote rdblquote",
    "-": "endash emdash",
    "•": "bullet",
}
_CHARS = np.array([*map(ord, _WORDS_BY_CHAR)])
_DESTINATION, _HIDDEN, _PLAIN, _UNICODE, _FALLBACK_COUNT, _BINARY = range(len(_CHARS), len(_CHARS) + 6)
_CONTROL_WORDS = build_word_table(
    *_WORDS_BY_CHAR.values(),
    "fonttbl colortbl stylesheet info pict object fldinst listtable listoverridetable revtbl filetbl "
    "header headerl headerr headerf footer footerl footerr footerf",
    "v deleted",
    "plain",
    "u",
    "uc",
    "bin",
)
_RTF_KEY = hash_word("rtf")
_NO_CHAR = -1
_VISIBLE = 1 << 40  # a group depth that is never reached


@inline_kernel
def is_rtf(chars: Array, start: int, stop: int) -> bool:
    while start < stop and (is_space(chars[start]) or chars[start] == 0xFEFF):
        start += 1
    opens_group = get_char(chars, start, stop) == ord("{") and get_char(chars, start + 1, stop) == BACKSLASH
    return opens_group and scan_name(chars, start + 2, stop)[1] == _RTF_KEY


@inline_kernel
def _scan_control_symbol(chars: Array, position: int, stop: int) -> tuple[int, int]:
    """Return the end and character of the backslash and non-letter at `position`."""
    symbol = get_char(chars, position + 1, stop)
    end = min(position + 2, stop)
    if symbol == ord("'"):
        end, byte = scan_number(chars, end, min(end + 2, stop), 16)
        return end, CP1252_CHARS[byte]
    if symbol in (BACKSLASH, ord("{"), ord("}")):
        return end, symbol
    if symbol in (CR, LF):
        return end, LF
    return end, SPACE if symbol == ord("~") else ord("-") if symbol == ord("_") else _NO_CHAR


@kernel
def decode_rtf(text: MappedText, start: int, stop: int) -> int:
    """Decode text[start:stop] in place, and return its new end."""
    chars, position, index = text.chars, start, start
    # Text is dropped from the group depth at which a destination, or hidden formatting, began.
    depth, destination_depth, hidden_depth = 0, _VISIBLE, _VISIBLE
    fallback_count, pending_fallback_count = 1, 0  # characters that follow \u for readers without Unicode
    while position < stop:
        char, end, is_unicode = get_char(chars, position, stop), position + 1, False
        if char == BACKSLASH:
            name_end, key = scan_name(chars, end, stop)
            if name_end == end:
                if get_char(chars, end, stop) == ord("*"):
                    destination_depth = min(destination_depth, depth)
                end, char = _scan_control_symbol(chars, position, stop)
            else:
                is_negative = get_char(chars, name_end, stop) == ord("-")
                number_end, parameter = scan_number(chars, name_end + is_negative, stop, 10)
                end = number_end + (get_char(chars, number_end, stop) == SPACE)
                word = lookup_key(_CONTROL_WORDS, key)
                char = _CHARS[word] if 0 <= word < len(_CHARS) else _NO_CHAR
                if word == _DESTINATION:
                    destination_depth = min(destination_depth, depth)
                elif word == _HIDDEN and (parameter or number_end == name_end):
                    hidden_depth = min(hidden_depth, depth)
                elif word in (_HIDDEN, _PLAIN):
                    hidden_depth = _VISIBLE
                elif word == _UNICODE:
                    char, is_unicode = (-parameter if is_negative else parameter) & 0xFFFF, True
                elif word == _FALLBACK_COUNT:
                    fallback_count = parameter
                elif word == _BINARY:
                    end = min(end + parameter, stop)
        elif char in (ord("{"), ord("}")):
            depth += 1 if char == ord("{") else -1
            destination_depth = destination_depth if destination_depth <= depth else _VISIBLE
            hidden_depth = hidden_depth if hidden_depth <= depth else _VISIBLE
            char, pending_fallback_count = _NO_CHAR, 0
        elif char in (CR, LF):
            char = _NO_CHAR
        if char != _NO_CHAR:
            if (is_unicode or not pending_fallback_count) and depth < min(destination_depth, hidden_depth):
                index = write_char(text, index, char, position, end)
            pending_fallback_count = fallback_count if is_unicode else max(pending_fallback_count - 1, 0)
        position = end
    return index
