"""The text of an HTML document or fragment, laid out as plain text."""

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.text.markup.buffer import CR, LF, SPACE, TAB, MappedText, get_char, is_space, write_char
from negscope_core.text.markup.html_syntax import (
    CELL,
    HEADING,
    INLINE,
    INVISIBLE,
    LINE_BREAK,
    LIST_ITEM,
    NOT_A_TAG,
    PARAGRAPH,
    PREFORMATTED,
    ROW,
    scan_entity,
    scan_tag,
)


@inline_kernel
def _skip_comment(chars: Array, position: int, stop: int) -> int:
    """Return the end of the comment or declaration at `position`; `position` if there is none."""
    marker, first = get_char(chars, position + 1, stop), get_char(chars, position + 2, stop)
    is_comment = marker == ord("!") and first == ord("-") and get_char(chars, position + 3, stop) == ord("-")
    is_declaration = marker == ord("!") and (first | 0x20 == ord("d") or first == ord("["))
    if is_comment or is_declaration or (marker == ord("?") and first == ord("x")):
        for end in range(position + 4, stop):
            if chars[end] == ord(">") and (not is_comment or chars[end - 1] == chars[end - 2] == ord("-")):
                return end + 1
        return stop
    return position


@inline_kernel
def _skip_invisible_element(chars: Array, position: int, stop: int) -> int:
    """Return the end of the next end tag of an INVISIBLE element; `position` if there is none."""
    for start in range(position, stop):
        if chars[start] == ord("<"):
            end, element, is_end_tag = scan_tag(chars, start, stop)
            if element == INVISIBLE:
                return end if is_end_tag else position
    return position


@inline_kernel
def _scan_construct(chars: Array, position: int, stop: int) -> tuple[int, int, int, bool]:
    """Return the end, character, element class and end-tag flag of the character, reference or tag here."""
    char = get_char(chars, position, stop)
    if char == ord("&"):
        end, char = scan_entity(chars, position, stop)
        return end, char, NOT_A_TAG, False
    if char == ord("<"):
        end, element, is_end_tag = scan_tag(chars, position, stop)
        if element == INVISIBLE:
            return end if is_end_tag else _skip_invisible_element(chars, end, stop), SPACE, INLINE, False
        if element != NOT_A_TAG:
            return end, SPACE, element, is_end_tag
        end = _skip_comment(chars, position, stop)
        if end > position:
            return end, SPACE, INLINE, False
    return position + 1, char, NOT_A_TAG, False


@inline_kernel
def _inspect_paragraphs(chars: Array, start: int, stop: int) -> tuple[bool, bool]:
    """Return whether the document has an empty <p>, and otherwise whether it has a <br>."""
    position, is_empty, has_line_break = start, False, False
    while position < stop:
        position, char, element, is_end_tag = _scan_construct(chars, position, stop)
        if element == PARAGRAPH and is_end_tag and is_empty:
            return True, has_line_break
        is_empty = not is_end_tag if element == PARAGRAPH else is_empty and is_space(char)
        has_line_break |= element == LINE_BREAK
    return False, has_line_break


@inline_kernel
def _find_indentation_end(chars: Array, position: int, stop: int, is_after_tag: bool) -> int:
    """Return the end of the line end at `position` and its indentation, if they only lay out tags; else 0."""
    line_start = position + 1 + (chars[position] == CR and get_char(chars, position + 1, stop) == LF)
    end = line_start
    while get_char(chars, end, stop) in (SPACE, TAB):
        end += 1
    return end if end > line_start and (is_after_tag or get_char(chars, end, stop) == ord("<")) else 0


@inline_kernel
def _trim_spaces(chars: Array, start: int, index: int) -> int:
    while index > start and is_space(chars[index - 1]):
        index -= 1
    return index


@kernel
def decode_html(text: MappedText, start: int, stop: int) -> int:
    """Decode text[start:stop] in place, and return its new end.

    Unlike a browser, it keeps most line ends of the source: exports often wrap tags around text whose lines
    still matter.
    """
    chars, position, index = text.chars, start, start
    # Word writes a <p> for each line, and an empty one for a blank line.
    has_empty_paragraph, has_line_break = _inspect_paragraphs(chars, start, stop)
    is_preformatted = False
    # These describe the tags since the last visible character.
    break_count, is_after_tag, is_empty_block, is_after_heading = 0, False, False, False
    open_container = NOT_A_TAG  # a ROW, CELL or LIST_ITEM, at whose start a block adds no line break
    while position < stop:
        end, char, element, is_end_tag = _scan_construct(chars, position, stop)
        if element == NOT_A_TAG:
            is_dropped = False
            if not is_space(char):
                break_count, is_after_tag, is_empty_block, is_after_heading = 0, False, False, False
                open_container = NOT_A_TAG
            elif chars[position] in (CR, LF) and not is_preformatted:
                indentation_end = _find_indentation_end(chars, position, stop, is_after_tag)
                is_dropped = break_count > 0 or open_container != NOT_A_TAG
                if indentation_end:
                    char, end = SPACE, indentation_end
                    is_dropped |= index == start or chars[index - 1] == SPACE
            if not is_dropped:
                index = write_char(text, index, char, position, end)
        elif element == CELL:
            if not is_end_tag:
                if open_container != ROW:
                    index = index if open_container == CELL else _trim_spaces(chars, start, index)
                    index = write_char(text, index, TAB, position, end)
                open_container = CELL
            break_count, is_empty_block = 0, False
        elif element != INLINE and (open_container == NOT_A_TAG or element in (ROW, LIST_ITEM)):
            index = _trim_spaces(chars, start, index)
            ends_sentence = index > start and chars[index - 1] in (ord("."), ord("!"), ord("?"))
            is_paragraph_break = (
                (is_end_tag and is_empty_block)
                or (element == HEADING and not is_end_tag)
                or (element == PARAGRAPH and not has_empty_paragraph and (has_line_break or ends_sentence))
            )
            if element == LINE_BREAK:
                break_count = min(break_count + 1, 2)
            elif element in (ROW, LIST_ITEM):
                break_count = 1
            else:
                break_count = 2 if is_paragraph_break and not is_after_heading else max(break_count, 1)
            for _ in range(break_count if index > start else 0):
                index = write_char(text, index, LF, position, end)
            if element == LIST_ITEM and not is_end_tag:
                index = write_char(text, index, ord("•"), position, end)
                index = write_char(text, index, SPACE, position, end)
            is_empty_block = not is_end_tag and element != LINE_BREAK
            is_after_heading |= element == HEADING and is_end_tag
            open_container = element if element in (ROW, LIST_ITEM) and not is_end_tag else NOT_A_TAG
            is_preformatted = not is_end_tag if element == PREFORMATTED else is_preformatted
        is_after_tag |= element != NOT_A_TAG
        position = end
    return index
