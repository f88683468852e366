"""Decide whether a line of a delimited table belongs to a new row or continues a note.

A writer that does not quote leaves line breaks and delimiters in the text cell, so a line of a note can have
as many cells as a row. Only the other columns tell the two apart: their values follow a pattern.

Throughout, `columns` is int64 (width, COLUMN_PROPERTY_COUNT). `data` and `cells` are as in cell_parser.py.
"""

from typing import NamedTuple

from negscope_core.data.batch import Array
from negscope_core.jit import as_int64, inline_kernel
from negscope_core.readers.cell_parser import (
    CODE,
    COMMA,
    EMPTY_VALUE,
    END,
    INTEGER,
    NINE,
    NONE,
    NULL_VALUE,
    NUMERIC,
    PHRASE,
    QUOTED,
    SPACE,
    START,
    STYLE,
    TAB,
    VALID,
    WORD,
    WRONG_WIDTH,
    ZERO,
    Dialect,
    describe_cell,
    ends_with_quote,
    is_indented,
    starts_with_lowercase,
)

# Columns of `columns`.
PATTERN = 0  # the expected pattern, or 0 for any
TYPICAL_LENGTH = 1  # of a value with that pattern
MIN_RANDOM_LENGTH = 2  # from this length a value with a digit matches whatever its pattern, as a UUID does
MIN_SIMILAR_LENGTH, MAX_SIMILAR_LENGTH = 3, 4  # of a code with another pattern, unless notes are multi-line
REQUIRES_ONE_WORD = 5
ALLOWS_INDENT = 6
RANDOM_ALPHABET = 7  # four columns of 32 bits: the ASCII characters that a random id can have
COLUMN_PROPERTY_COUNT = 11
# Line types.
ROW, CONTINUATION, UNKNOWN = range(3)
# How a cell matches its column. Notes contain short numbers and dates too, so those are weak matches.
UNCONSTRAINED, EMPTY, NULL_MATCH, LONG_MATCH, STRONG_MATCH, WEAK_MATCH = range(6)
SIMILAR_CODE, OTHER_CODE, OTHER_NUMBER, OTHER_WORD, OTHER_PHRASE = range(6, 11)
MIN_STRONG_DIGITS = 5
MAX_DATE_LENGTH = 10
MIN_HEXADECIMAL_LETTERS = 8  # "effaced" has seven
MIN_LONG_MATCH_LENGTH = 7  # longer than a procedure code or a postal code


class ScanState(NamedTuple):
    """What the lines before an offset imply for the lines after it."""

    is_multiline: bool = False  # an unquoted note has continued on another line
    last_key: int = NONE  # the last row's key, if it is an integer
    is_skipping: bool = False  # in a row that has already been rejected
    is_in_quotes: bool = False  # that row has had an odd number of quotes
    follows_quote_error: bool = False  # that row has a misplaced quote, so its end is unknown
    is_in_long_line: bool = False  # in a line longer than max_row_bytes
    follows_header: bool = True


@inline_kernel
def _has_random_alphabet(data: Array, columns: Array, cells: Array, column: int) -> bool:
    for offset in range(cells[column, START], cells[column, END]):
        byte = as_int64(data[offset])
        if byte > SPACE and (
            byte > 127 or not columns[column, RANDOM_ALPHABET + byte // 32] >> byte % 32 & 1
        ):
            return False
    return True


@inline_kernel
def _ends_with_hexadecimal(data: Array, cells: Array, column: int) -> bool:
    """A random id can consist of the letters a to f by chance."""
    letter_count, end = 0, cells[column, END]
    while end - letter_count > cells[column, START] and 0x61 <= (data[end - letter_count - 1] | 0x20) <= 0x66:
        letter_count += 1
    return letter_count >= MIN_HEXADECIMAL_LETTERS


@inline_kernel
def match_cell(data: Array, columns: Array, cells: Array, column: int) -> tuple[int, int]:
    """Return how a cell matches its column, and its value if it is an integer (otherwise NONE)."""
    if columns[column, PATTERN] == 0 and not columns[column, REQUIRES_ONE_WORD]:
        return UNCONSTRAINED, NONE
    value_type, pattern, length, number = describe_cell(data, cells, column)
    if value_type in (EMPTY_VALUE, NULL_VALUE):
        return (EMPTY if value_type == EMPTY_VALUE else NULL_MATCH), NONE
    if value_type == PHRASE and pattern != columns[column, PATTERN]:
        return OTHER_PHRASE, NONE
    if columns[column, PATTERN] == 0:
        return UNCONSTRAINED, NONE
    if pattern != columns[column, PATTERN]:
        is_random = length >= columns[column, MIN_RANDOM_LENGTH] and _has_random_alphabet(
            data, columns, cells, column
        )
        if value_type == WORD:
            return (
                LONG_MATCH if is_random and _ends_with_hexadecimal(data, cells, column) else OTHER_WORD
            ), NONE
        if is_random and (value_type != NUMERIC or length > MAX_DATE_LENGTH):
            return LONG_MATCH, NONE
        is_similar = columns[column, MIN_SIMILAR_LENGTH] <= length <= columns[column, MAX_SIMILAR_LENGTH]
        if is_similar and value_type != NUMERIC:
            return SIMILAR_CODE, NONE
        if value_type == CODE:
            return OTHER_CODE, NONE
        is_number = value_type == INTEGER or length >= MIN_LONG_MATCH_LENGTH  # unlike 120/80
        return (OTHER_NUMBER if is_number else OTHER_WORD), NONE
    strong_match = LONG_MATCH if length >= MIN_LONG_MATCH_LENGTH else STRONG_MATCH
    if value_type != INTEGER:
        return (strong_match if value_type == CODE else WEAK_MATCH), NONE
    typical_length = columns[column, TYPICAL_LENGTH]
    is_strong = min(length, typical_length) >= MIN_STRONG_DIGITS and abs(length - typical_length) <= 1
    return (strong_match if is_strong else WEAK_MATCH), number


@inline_kernel
def has_misplaced_cell(data: Array, dialect: Dialect, columns: Array, cells: Array, is_rebuilt: bool) -> bool:
    """Return whether a cell outside the text column appears to hold words of the note.

    `is_rebuilt` is true if the text cell was extended over delimiters or line breaks.
    """
    for column in range(dialect.width):
        if column == dialect.text_column or (column == dialect.key_column and not is_rebuilt):
            continue
        has_indent = is_indented(data, cells, column) and not columns[column, ALLOWS_INDENT]
        requires_one_word = columns[column, REQUIRES_ONE_WORD] != 0
        if not (is_rebuilt or has_indent or requires_one_word):
            continue
        match, _ = match_cell(data, columns, cells, column)
        if match == OTHER_PHRASE or (
            is_rebuilt and (has_indent or (match in (OTHER_NUMBER, OTHER_WORD) and requires_one_word))
        ):
            return True
    return False


@inline_kernel
def _is_thousands_group(data: Array, dialect: Dialect, cells: Array) -> bool:
    """Return whether the delimiter between the key and the text separates thousands, as in `10,000 units`."""
    column = max(dialect.key_column, dialect.text_column)
    start, digit_count = cells[column, START], 0
    while start + digit_count < cells[column, END] and ZERO <= data[start + digit_count] <= NINE:
        digit_count += 1
    return digit_count == 3 and start > 1 and data[start - 1] == COMMA and ZERO <= data[start - 2] <= NINE


@inline_kernel
def classify_line(
    data: Array,
    dialect: Dialect,
    columns: Array,
    cells: Array,
    status: int,
    cell_count: int,
    state: ScanState,
) -> tuple[int, int]:
    """Return the line type of the parsed `cells`, and the key if it is an integer (otherwise NONE).

    If the key column follows the text column, ROW means that the line ends a row, and the trailing cells
    must have been split from the right. Otherwise it means that the line starts one.
    """
    text_column, key_column = dialect.text_column, dialect.key_column
    has_trailing_key = key_column > text_column
    has_text = has_trailing_key or cell_count > text_column
    has_quoted_text = cell_count > text_column and cells[text_column, STYLE] >= QUOTED
    is_strict = state.is_multiline or state.is_in_quotes or state.follows_quote_error

    if status == VALID and key_column != NONE and not is_strict:  # the common case needs no other column
        match, key = match_cell(data, columns, cells, key_column)
        is_next_key = key != NONE and key == state.last_key + 1
        is_quoted_row = match == WEAK_MATCH and dialect.is_quoted and has_quoted_text
        if match in (LONG_MATCH, STRONG_MATCH) or is_next_key or is_quoted_row:
            return ROW, key

    first_column = text_column + 1 if has_trailing_key else 0
    last_column = dialect.width if has_trailing_key or status == VALID else min(cell_count, text_column + 1)
    key_match, key = UNCONSTRAINED, NONE
    strong_count = weak_count = mismatch_count = 0
    has_indent = has_phrase = False
    for column in range(first_column, last_column):
        if column > text_column and is_strict and not has_trailing_key:
            break  # the trailing cells of a multi-line row are on its last line
        has_indent |= column > 0 and is_indented(data, cells, column) and not columns[column, ALLOWS_INDENT]
        match, number = match_cell(data, columns, cells, column)
        has_phrase |= match == OTHER_PHRASE and columns[column, REQUIRES_ONE_WORD] != 0
        if column == key_column:
            key_match, key = match, number
        elif column < text_column or has_trailing_key or match <= WEAK_MATCH:
            strong_count += match in (LONG_MATCH, STRONG_MATCH)
            weak_count += match == WEAK_MATCH
            mismatch_count += match > SIMILAR_CODE or (match == SIMILAR_CODE and is_strict)

    if dialect.is_quoted and status == VALID and not is_strict:
        # A writer that quotes leaves no line break in an unquoted cell, so the key needs less evidence.
        if has_quoted_text and not (has_indent and key_match == OTHER_PHRASE):
            return ROW, key
        is_prose = has_phrase or key_match >= OTHER_WORD or (has_indent and key_match > WEAK_MATCH)
        if not (state.is_skipping or is_prose or ends_with_quote(data, cells, text_column)):
            return ROW, key

    if key_column == NONE:
        if state.is_in_quotes:
            is_row = status == VALID and not has_indent and (has_quoted_text or dialect.width > 3)
            return (ROW if is_row else CONTINUATION), NONE
        if dialect.is_quoted and not state.is_multiline:
            is_row = has_quoted_text or (status == VALID and not ends_with_quote(data, cells, text_column))
            is_row &= not has_indent and not has_phrase
            return (ROW if is_row else CONTINUATION), NONE
        is_prose = has_phrase or (has_indent and dialect.delimiter != TAB and not has_quoted_text)
        return (UNKNOWN if is_prose or state.is_multiline or status == WRONG_WIDTH else ROW), NONE

    step = key - state.last_key if key != NONE and state.last_key != NONE else NONE
    is_in_sequence = 0 < step <= max(dialect.max_key_step, state.last_key // 100)
    is_strong_key = key_match in (LONG_MATCH, STRONG_MATCH)
    is_corroborated = mismatch_count == 0 and (strong_count > 0 or weak_count > 1)
    has_row_width = cell_count == dialect.width and not has_indent
    # Until some note has had a second line, a line as wide as a row could be a row with an unusual key.
    mismatch_type = UNKNOWN if has_row_width and not is_strict else CONTINUATION
    if not has_text:
        if not is_strong_key and step != 1:
            return CONTINUATION, NONE
        if cell_count > 1 and (not is_strict or (mismatch_count == 0 and strong_count + weak_count > 0)):
            return ROW, key
        return (CONTINUATION if is_strict or dialect.is_quoted else UNKNOWN), NONE
    if (
        # In a table whose rows have one line each, ids may change their form, as in 1, 2, A17.
        WEAK_MATCH <= key_match <= OTHER_NUMBER
        and has_row_width
        and not is_strict
        and mismatch_count == 0
        and (dialect.has_lowercase_texts or not starts_with_lowercase(data, cells, text_column))
        and not _is_thousands_group(data, dialect, cells)
    ):
        return ROW, key
    if key_match in (UNCONSTRAINED, OTHER_NUMBER, OTHER_WORD, OTHER_PHRASE):
        return mismatch_type, NONE
    if key_match in (SIMILAR_CODE, OTHER_CODE):
        if mismatch_count > 0 or has_indent or _is_thousands_group(data, dialect, cells):
            return mismatch_type, NONE
        is_row = not is_strict and (is_corroborated or key_match == SIMILAR_CODE)
        return (ROW if is_row else UNKNOWN), NONE
    if mismatch_count > 0:
        if step == 1 or is_strong_key:
            return (UNKNOWN if is_strict else ROW), key
        return mismatch_type, NONE
    if key_match == EMPTY:
        # A line of a note that starts with a tab, or ends with a comma, has an empty cell too.
        could_be_text = is_strict or has_indent or has_trailing_key or dialect.delimiter == TAB
        is_row = strong_count + weak_count > 0 or not could_be_text
        return (ROW if is_row else mismatch_type), NONE
    if has_indent and is_strict and strong_count == 0 and key_match != LONG_MATCH and step != 1:
        return (UNKNOWN if is_strong_key or is_in_sequence else CONTINUATION), NONE
    if is_strong_key or key_match == NULL_MATCH or is_corroborated or (dialect.is_quoted and has_quoted_text):
        return ROW, key
    if step == 1 or state.last_key == NONE:
        return ROW, key

    # Only its position in the sequence distinguishes a short integer key from a number in a note.
    if not is_strict:
        if (
            dialect.is_sequential
            and not is_in_sequence
            and (has_indent or _is_thousands_group(data, dialect, cells))
        ):
            return UNKNOWN, NONE
        return (UNKNOWN if dialect.has_long_keys and key < 1000 <= state.last_key else ROW), key
    if _is_thousands_group(data, dialect, cells):
        return (UNKNOWN if is_in_sequence else CONTINUATION), NONE
    return (ROW if is_in_sequence or (step == 0 and weak_count > 0) else UNKNOWN), key
