"""Recognition of HTML tags and character references. Anything else, such as "<5 mm", is text."""

from html.entities import html5, name2codepoint

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel
from negscope_core.text.hashing import NOT_FOUND, build_word_table, lookup_key
from negscope_core.text.markup.buffer import (
    MAX_CODE_POINT,
    SPACE,
    get_char,
    is_letter,
    is_space,
    scan_name,
    scan_number,
)
from negscope_core.text.markup.repairs import CP1252_CHARS

INLINE, BLOCK, PARAGRAPH, HEADING, LINE_BREAK, LIST_ITEM, ROW, CELL, PREFORMATTED, INVISIBLE = range(10)
NOT_A_TAG = NOT_FOUND
_ELEMENTS = build_word_table(
    "a abbr b big code content del em font i img input ins label link meta "
    "small span strike strong sub sup u",
    "article blockquote body caption center col colgroup dd div dl dt footer form header hr html ol "
    "section table tbody tfoot thead ul",
    "p",
    "h",  # h1 to h6: a name's digits are not part of its key
    "br",
    "li",
    "tr",
    "td th",
    "pre",
    "script style title xml",
)
# Names are matched in any letter case, so only the lower-case ones are listed.
_ENTITY_NAMES = [name for name in (*name2codepoint, "apos") if name.islower() and name.isalpha()]
_ENTITIES = build_word_table(*_ENTITY_NAMES)
_ENTITY_CHARS = np.array([ord(html5[f"{name};"]) for name in _ENTITY_NAMES])
_NO_BREAK_SPACE = 0xA0


@inline_kernel
def scan_tag(chars: Array, position: int, stop: int) -> tuple[int, int, bool]:
    """Return the end of the tag at `position`, its element class or NOT_A_TAG, and whether it is an end tag.

    An unknown name is a tag only if the rest proves it, so that <NAME> and "a <b and c> d" stay text.
    """
    is_end_tag = get_char(chars, position + 1, stop) == ord("/")
    name_start = position + 1 + is_end_tag
    end, key = scan_name(chars, name_start, stop)
    if end == name_start:
        return position, NOT_A_TAG, False
    element = lookup_key(_ELEMENTS, key)
    has_prefix = get_char(chars, end, stop) == ord(":") and is_letter(get_char(chars, end + 1, stop))
    end = scan_name(chars, end + 1, stop)[0] if has_prefix else end  # Word's <o:p>
    name_end = scan_number(chars, end, stop, 10)[0]
    if has_prefix or (name_end > end) != (element == HEADING):
        element = NOT_FOUND
    end, quote, has_value, has_attribute = name_end, 0, False, False
    # A tag never holds "<", which bounds the scan and keeps the time linear.
    while end < stop and chars[end] != ord("<") and (quote or chars[end] != ord(">")):
        char = get_char(chars, end, stop)
        if char == quote or (not quote and char in (ord('"'), ord("'")) and chars[end - 1] == ord("=")):
            quote = 0 if quote else char
        has_value |= char == ord("=") and is_letter(chars[end - 1])
        has_attribute |= not is_space(char) and char != ord("/")
        end += 1
    is_separated = not has_attribute or is_space(chars[name_end])
    is_proven = has_value or (not has_attribute and (element != NOT_FOUND or has_prefix or is_end_tag))
    if get_char(chars, end, stop) != ord(">") or not (is_separated and is_proven):
        return position, NOT_A_TAG, False
    return end + 1, max(element, INLINE), is_end_tag


@inline_kernel
def scan_entity(chars: Array, position: int, stop: int) -> tuple[int, int]:
    """Return the end and character of the reference at the ampersand at `position`, or else the ampersand."""
    if get_char(chars, position + 1, stop) == ord("#"):
        is_hex = get_char(chars, position + 2, stop) | 0x20 == ord("x")
        end, char = scan_number(chars, position + 2 + is_hex, stop, 16 if is_hex else 10)
        char = CP1252_CHARS[char] if char < len(CP1252_CHARS) else char
    else:
        end, key = scan_name(chars, position + 1, stop)
        entity = lookup_key(_ENTITIES, key)
        char = 0 if entity == NOT_FOUND else _ENTITY_CHARS[entity]
    if get_char(chars, end, stop) != ord(";") or not 0 < char <= MAX_CODE_POINT:
        return position + 1, ord("&")
    return end + 1, SPACE if char == _NO_BREAK_SPACE else char
