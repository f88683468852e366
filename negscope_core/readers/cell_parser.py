"""Split one physical row of a delimited table into cells, and describe the pattern of a cell's value.

Throughout, `data` is uint8 (byte_count,) and `cells` is int64 (width, 3): start, end and style of each cell.
"""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel

# Row statuses.
VALID, WRONG_WIDTH, STRAY_QUOTE, UNCLOSED_QUOTE, TOO_LONG, AMBIGUOUS, HEADER, BLANK, INCOMPLETE = range(9)
# Columns of `cells`.
START, END, STYLE = range(3)
# Cell styles. Those below QUOTED are unquoted; JOINED spans several lines.
UNQUOTED, NULL, JOINED, QUOTED, DOUBLED_QUOTES, BACKSLASH_QUOTES = range(6)
# Value types. CODE: letters and digits. NUMERIC: digits and punctuation. PHRASE: spaces or prose punctuation.
EMPTY_VALUE, NULL_VALUE, INTEGER, CODE, NUMERIC, WORD, PHRASE = range(7)
NONE = -1
TAB, LF, CR, SPACE, QUOTE, BACKSLASH, COMMA, ZERO, NINE = b'\t\n\r "\\,09'
UPPER_N, UPPER_U, UPPER_L = b"NUL"
PROSE_PUNCTUATION = tuple(b',;()"')
MAX_PATTERN_BYTES = 128
_BLOCK_BYTES = 32


class Dialect(NamedTuple):
    """How a table is written. table_dialect.py infers it."""

    delimiter: int  # NONE if there is one column
    width: int  # cells in a row, excluding empty trailing cells
    text_column: int
    max_row_bytes: int
    has_space_after_delimiter: bool
    has_backslash_quotes: bool = False  # `\"` in quoted cells (Spark)
    has_backslash_escapes: bool = False  # `\n` or a backslash before LF in unquoted cells (MySQL, PostgreSQL)
    is_quoted: bool = False  # the writer quotes cells that need it
    joins_lines: bool = False  # an unquoted text cell may contain line breaks
    joins_cells: bool = False  # an unquoted text cell may contain delimiters
    key_column: int = NONE  # the column whose pattern distinguishes a row from a line of a note
    max_key_step: int = 1  # between the short integer keys of consecutive rows
    is_sequential: bool = False  # the integer keys ascend
    has_long_keys: bool = False  # an integer key of up to three digits is an outlier
    has_lowercase_texts: bool = False  # most notes start with a lower-case letter


@inline_kernel
def _find_any(data: Array, offset: int, limit: int, first: int, second: int, third: int) -> int:
    """Return the offset of the first byte that equals `first`, `second` or `third`, or else `limit`."""
    first_byte, second_byte, third_byte = np.uint8(first), np.uint8(second), np.uint8(third)
    while offset + _BLOCK_BYTES <= limit:  # LLVM vectorizes the inner loop
        has_match = False
        for index in range(_BLOCK_BYTES):
            byte = data[as_uint64(offset + index)]
            has_match |= (byte == first_byte) | (byte == second_byte) | (byte == third_byte)
        if has_match:
            break
        offset += _BLOCK_BYTES
    while offset < limit:
        byte = data[as_uint64(offset)]
        if (byte == first_byte) | (byte == second_byte) | (byte == third_byte):
            break
        offset += 1
    return offset


@inline_kernel
def find_line_end(data: Array, offset: int, limit: int) -> int:
    return _find_any(data, offset, limit, LF, CR, CR)


@inline_kernel
def count_quotes(data: Array, start: int, end: int) -> int:
    quote_count = 0
    for offset in range(start, end):
        quote_count += data[as_uint64(offset)] == QUOTE
    return quote_count


@inline_kernel
def _get_unquoted_style(data: Array, start: int, end: int) -> int:
    """Return NULL for `NULL` or `\\N`, with any trailing padding, and otherwise UNQUOTED."""
    if end - start < 2 or (data[start] != UPPER_N and data[start] != BACKSLASH):
        return UNQUOTED
    while data[end - 1] == SPACE:
        end -= 1
    if data[start] == BACKSLASH:
        return NULL if end - start == 2 and data[start + 1] == UPPER_N else UNQUOTED
    is_null = (
        end - start == 4 and data[start + 1] == UPPER_U and data[start + 2] == data[start + 3] == UPPER_L
    )
    return NULL if is_null else UNQUOTED


@inline_kernel
def _find_closing_quote(data: Array, offset: int, limit: int, escape_style: int) -> tuple[int, int]:
    """Return the closing quote's offset (at least `limit` if there is none) and the cell's style."""
    style = QUOTED
    escape_byte = BACKSLASH if escape_style == BACKSLASH_QUOTES else QUOTE
    while True:
        offset = _find_any(data, offset, limit, QUOTE, escape_byte, QUOTE)
        if offset >= limit or data[offset] != escape_byte:
            return offset, style
        if escape_byte == QUOTE and (offset + 1 >= limit or data[offset + 1] != QUOTE):
            return offset, style
        offset, style = offset + 2, escape_style


@inline_kernel
def _find_cell_end(data: Array, offset: int, limit: int, dialect: Dialect) -> int:
    delimiter = dialect.delimiter
    if not dialect.has_backslash_escapes:
        return _find_any(data, offset, limit, LF, CR, LF if delimiter == NONE else delimiter)
    # MySQL does not escape CR, so here it ends a row only before LF.
    while offset < limit:
        byte = data[as_uint64(offset)]
        if byte in (delimiter, LF) or (byte == CR and offset + 1 < limit and data[offset + 1] == LF):
            return offset
        offset += 2 if byte == BACKSLASH else 1
    return limit


@inline_kernel
def parse_row(
    data: Array, offset: int, is_final: bool, dialect: Dialect, escape_style: int, cells: Array
) -> tuple[int, int, int]:
    """Fill `cells` from the row at `offset`. Return its status, its end offset and its cell count.

    `escape_style` is DOUBLED_QUOTES, BACKSLASH_QUOTES, or UNQUOTED to read quotes as text.
    `is_final` is true if no data follows `data`. After an error, the last counted cell is empty.
    """
    limit = min(len(data), offset + dialect.max_row_bytes)
    limit_status = TOO_LONG if limit == offset + dialect.max_row_bytes else VALID if is_final else INCOMPLETE
    cell_count = filled_count = 0
    while True:
        if dialect.has_space_after_delimiter and cell_count > 0 and offset < limit and data[offset] == SPACE:
            offset += 1
        start, status = offset, VALID
        while offset < limit and data[offset] == SPACE:
            offset += 1
        if escape_style != UNQUOTED and offset < limit and data[offset] == QUOTE:
            start = offset + 1
            end, style = _find_closing_quote(data, start, limit, escape_style)
            offset = min(end + 1, limit)
            while offset < limit and data[offset] == SPACE:
                offset += 1
            if end >= limit:
                status = UNCLOSED_QUOTE
            elif offset < limit and data[offset] != dialect.delimiter and data[offset] not in (LF, CR):
                status = STRAY_QUOTE
            is_filled = end > start or dialect.width == 1
        else:
            end = _find_cell_end(data, offset, limit, dialect)
            is_filled, offset = end > offset, end
            style = _get_unquoted_style(data, start, end)
        if offset >= limit and limit_status != VALID:
            status = limit_status
        if cell_count < dialect.width:
            cells[cell_count, START], cells[cell_count, STYLE] = start, style
            cells[cell_count, END] = end if status == VALID else start
        cell_count += 1
        if status != VALID:
            return status, offset, cell_count
        if is_filled:
            filled_count = cell_count
        if offset >= limit or data[offset] != dialect.delimiter:
            if filled_count == 0:
                return BLANK, offset, cell_count
            return (VALID if filled_count <= dialect.width <= cell_count else WRONG_WIDTH), offset, cell_count
        offset += 1


@inline_kernel
def split_trailing_cells(data: Array, start: int, end: int, dialect: Dialect, cells: Array) -> bool:
    """Fill the cells after the text column from the right of `data[start:end]`, and end the text before them.

    Return false if there are too few delimiters.
    """
    for column in range(dialect.width - 1, dialect.text_column, -1):
        cell_start = end
        while cell_start > start and data[cell_start - 1] != dialect.delimiter:
            cell_start -= 1
        if cell_start <= start:
            return False
        cells[column, START], cells[column, END] = cell_start, end
        cells[column, STYLE] = _get_unquoted_style(data, cell_start, end)
        end = cell_start - 1
    cells[dialect.text_column, END] = end
    return True


@inline_kernel
def describe_cell(data: Array, cells: Array, column: int) -> tuple[int, int, int, int]:
    """Return a cell's value type, pattern, length without padding, and value if it is an INTEGER.

    The pattern is a hash of the value with each run of digits collapsed: `P7` and `P123` have the same one.
    """
    start, end = cells[column, START], cells[column, END]
    while start < end and data[start] == SPACE:
        start += 1
    while start < end and data[end - 1] == SPACE:
        end -= 1
    if start == end or cells[column, STYLE] == NULL:
        return (EMPTY_VALUE if start == end else NULL_VALUE), 0, 0, 0
    pattern = number = digit_count = 0
    has_letter = is_phrase = was_digit = False
    for offset in range(start, min(end, start + MAX_PATTERN_BYTES)):
        byte = as_int64(data[as_uint64(offset)])
        is_digit = ZERO <= byte <= NINE
        if is_digit:
            number, digit_count = (number * 10 + byte - ZERO) & 0xFFFFFFFFFFFFFF, digit_count + 1
        if not (is_digit and was_digit):
            pattern = (pattern * 257 + (NINE if is_digit else byte)) & 0xFFFFFFFFFFFFF
        has_letter |= 0x61 <= (byte | 0x20) <= 0x7A
        is_phrase |= byte <= SPACE or byte in PROSE_PUNCTUATION
        was_digit = is_digit
    if is_phrase or digit_count == 0:
        value_type = PHRASE if is_phrase else WORD
    else:
        value_type = INTEGER if digit_count == end - start else CODE if has_letter else NUMERIC
    return value_type, pattern, end - start, number


@inline_kernel
def is_indented(data: Array, cells: Array, column: int) -> bool:
    """Return whether a space precedes the cell's value, as it follows a comma in prose."""
    start = cells[column, START]
    if cells[column, STYLE] >= QUOTED:
        return start > 1 and data[start - 2] == SPACE
    return start < cells[column, END] and data[start] == SPACE


@inline_kernel
def starts_with_lowercase(data: Array, cells: Array, column: int) -> bool:
    return cells[column, END] > cells[column, START] and 0x61 <= data[cells[column, START]] <= 0x7A


@inline_kernel
def ends_with_quote(data: Array, cells: Array, column: int) -> bool:
    return cells[column, END] > cells[column, START] and data[cells[column, END] - 1] == QUOTE


@kernel
def sample_rows(data: Array, offset: int, dialect: Dialect, rows: Array, cells: Array, values: Array) -> int:
    """Parse and describe physical rows from `offset`, without joining any. Return the row count.

    `rows` is int64 (capacity, 2): status and cell count. `cells` is int64 (capacity, width, 3).
    `values` is int64 (capacity, width, 5), zeroed: the results of describe_cell, then is_indented.
    """
    escape_style = BACKSLASH_QUOTES if dialect.has_backslash_quotes else DOUBLED_QUOTES
    row_count = 0
    while row_count < len(rows) and offset < len(data):
        row_cells = cells[row_count]
        status, end, cell_count = parse_row(data, offset, True, dialect, escape_style, row_cells)
        if status in (STRAY_QUOTE, UNCLOSED_QUOTE):
            end = find_line_end(data, offset, len(data))
        if status != BLANK:
            has_trailing_cells = status == VALID or split_trailing_cells(
                data, offset, end, dialect, row_cells
            )
            for column in range(dialect.width):
                is_parsed = has_trailing_cells if column > dialect.text_column else column < cell_count
                if is_parsed:
                    value = values[row_count, column]
                    value[0], value[1], value[2], value[3] = describe_cell(data, row_cells, column)
                    value[4] = is_indented(data, row_cells, column)
            rows[row_count, 0], rows[row_count, 1] = status, cell_count
            row_count += 1
        offset = end + 1
    return row_count
