"""Backslash escapes that an export left in the text, such as a literal \\n for a line break."""

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.text.markup.buffer import (
    BACKSLASH,
    CR,
    LF,
    TAB,
    MappedText,
    get_char,
    is_letter,
    is_lowercase,
    is_space,
    scan_number,
    write_char,
)


@inline_kernel
def _starts_path(chars: Array, start: int, position: int, stop: int) -> bool:
    """Whether the backslash at `position` is the first of C:\\notes or \\\\server."""
    if get_char(chars, position + 1, stop) == BACKSLASH:
        return position == start or is_space(chars[position - 1])
    has_drive = position - start >= 2 and chars[position - 1] == ord(":") and is_letter(chars[position - 2])
    # The S: and A: of a SOAP note look like drives, but a capital or a mark follows their escape.
    return (
        has_drive
        and (position - start == 2 or not is_letter(chars[position - 3]))
        and (
            is_lowercase(get_char(chars, position + 2, stop))
            or chars[position + 1] not in (ord("n"), ord("r"))
        )
    )


@inline_kernel
def has_escapes(chars: Array, start: int, stop: int) -> bool:
    """Whether chars[start:stop] has a \\n or \\r that is neither in a path nor a slash before a word."""
    in_path = has_line_break = has_escape = False
    for position in range(start, stop - 1):
        char = chars[position]
        has_line_break |= char == LF
        in_path &= not is_space(char)
        if char == BACKSLASH and not in_path:
            in_path = _starts_path(chars, start, position, stop)
            if not in_path and chars[position + 1] == LF:  # MySQL escapes the line break itself
                return True
            if not in_path and chars[position + 1] in (ord("n"), ord("r")):
                if not is_lowercase(get_char(chars, position + 2, stop)):
                    return True
                has_escape |= chars[position + 1] == ord("n")
    return has_escape and not has_line_break


@kernel
def decode_escapes(text: MappedText, start: int, stop: int) -> int:
    """Decode text[start:stop] in place, and return its new end."""
    chars, position, index = text.chars, start, start
    while position < stop:
        char, end = get_char(chars, position, stop), position + 1
        if char == BACKSLASH:
            escaped = get_char(chars, end, stop)
            digits_end, code_point = scan_number(chars, position + 2, min(position + 6, stop), 16)
            if escaped in (ord("n"), ord("r"), ord("t")):
                char, end = LF if escaped == ord("n") else CR if escaped == ord("r") else TAB, end + 1
            elif escaped in (BACKSLASH, LF, CR, TAB, ord('"'), ord("'")):
                char, end = escaped, end + 1
            elif escaped == ord("u") and digits_end == position + 6:
                char, end = code_point, digits_end
        index = write_char(text, index, char, position, end)
        position = end
    return index
