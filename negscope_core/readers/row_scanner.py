"""Assemble the lines of a delimited table into rows, and resynchronize after a malformed row.

A shard must end between rows, which only a sequential scan can find. A row is emitted only once the next one
has been recognized, so the result does not depend on where `data` ends, and no note is truncated.
`data` and `cells` are as in cell_parser.py, and `columns` as in line_classifier.py.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.readers.cell_parser import (
    AMBIGUOUS,
    BACKSLASH,
    BACKSLASH_QUOTES,
    BLANK,
    CR,
    DOUBLED_QUOTES,
    END,
    HEADER,
    INCOMPLETE,
    JOINED,
    LF,
    NONE,
    QUOTE,
    QUOTED,
    SPACE,
    START,
    STRAY_QUOTE,
    STYLE,
    TOO_LONG,
    UNCLOSED_QUOTE,
    UNQUOTED,
    VALID,
    WRONG_WIDTH,
    Dialect,
    count_quotes,
    ends_with_quote,
    find_line_end,
    parse_row,
    split_trailing_cells,
)
from negscope_core.readers.line_classifier import (
    CONTINUATION,
    ROW,
    UNKNOWN,
    ScanState,
    classify_line,
    has_misplaced_cell,
)

# Columns of `rows`.
ROW_START, ROW_STATUS = range(2)
DASH, PLUS = b"-+"
# What becomes of a line that follows an open row. Surplus lines are rejected together, after the row.
_UNUSED, _APPENDED, _SURPLUS, _DISCARDED = range(4)
_CELL_BATCH_SIZE = 1 << 15
_MAX_ROWS_PER_LINE = 3  # a line can emit the open row, the surplus lines after it, and itself


class TableSyntax(NamedTuple):
    """Everything that the scanner needs to know about one table."""

    dialect: Dialect
    columns: Array  # int64 (width, COLUMN_PROPERTY_COUNT)
    header_line: bytes
    initial_state: ScanState
    may_have_escapes: bool  # the first rows had no backslash, so each cell must decide for itself


def iter_row_batches(
    data: bytes | memoryview, offset: int, state: ScanState, is_final: bool, syntax: TableSyntax
) -> Iterator[tuple[Array, Array, int, ScanState]]:
    """Yield `rows` and `cells` (see _scan_rows), with the offset and state from which to resume."""
    width = syntax.dialect.width
    batch_size = row_count = _CELL_BATCH_SIZE // width + 1
    array, header = np.frombuffer(data, np.uint8), np.frombuffer(syntax.header_line, np.uint8)
    while row_count >= batch_size:
        rows = np.empty((batch_size + _MAX_ROWS_PER_LINE, 2), np.int64)
        cells = np.empty((len(rows), width, 3), np.int64)
        row_count, offset, state = _scan_rows(
            array, offset, state, is_final, syntax.dialect, syntax.columns, header, rows, cells
        )
        yield rows[:row_count], cells[:row_count], offset, state


@inline_kernel
def _parse_line(
    data: Array, offset: int, is_final: bool, dialect: Dialect, is_multiline: bool, cells: Array
) -> tuple[int, int, int]:
    """Call parse_row with the dialect's escape style; on a quote error, with the other, then with none."""
    escape_style = BACKSLASH_QUOTES if dialect.has_backslash_quotes else DOUBLED_QUOTES
    first_status, first_end, first_cell_count = NONE, 0, 0
    while True:
        status, end, cell_count = parse_row(data, offset, is_final, dialect, escape_style, cells)
        if status in (INCOMPLETE, BLANK) or escape_style == UNQUOTED:
            return status, end, cell_count
        if status == VALID:
            text_end = cells[dialect.text_column, END]
            ends_with_backslash = text_end > 0 and data[text_end - 1] == BACKSLASH
            if dialect.is_quoted:
                return status, end, cell_count
            if is_multiline and find_line_end(data, offset, end) < end:
                escape_style = UNQUOTED  # quotes in two different notes must not pair up
            elif first_status == NONE and ends_with_backslash and cells[dialect.text_column, STYLE] >= QUOTED:
                first_status, escape_style = VALID, DOUBLED_QUOTES + BACKSLASH_QUOTES - escape_style
            else:
                return status, end, cell_count
        elif first_status == VALID:  # the last quote was not escaped after all
            escape_style = DOUBLED_QUOTES + BACKSLASH_QUOTES - escape_style
        elif first_status == NONE:
            if status == WRONG_WIDTH and count_quotes(data, offset, end) == 0:
                return status, end, cell_count
            first_status, first_end, first_cell_count = status, end, cell_count
            escape_style = DOUBLED_QUOTES + BACKSLASH_QUOTES - escape_style
        else:
            line_end = find_line_end(data, offset, min(len(data), offset + dialect.max_row_bytes))
            if line_end == len(data) and not is_final:
                return INCOMPLETE, line_end, 0
            starts_with_quotation = first_status == STRAY_QUOTE and first_end < line_end
            starts_with_quotation &= data[line_end - 1] != QUOTE
            has_unquoted_text = (
                cell_count > dialect.text_column and cells[dialect.text_column, STYLE] < QUOTED
            )
            if dialect.is_quoted or not (is_multiline or starts_with_quotation or has_unquoted_text):
                return first_status, first_end, min(first_cell_count, cell_count)
            escape_style = UNQUOTED


@inline_kernel
def _is_header(data: Array, start: int, end: int, header: Array) -> bool:
    """Compare a line with uint8 `header`, ignoring a byte-order mark. Concatenated files repeat both."""
    if end - start == len(header) + 3 and data[start] == 0xEF:
        start += 3
    offset = 0
    if end - start == len(header):
        while offset < len(header) and data[start + offset] == header[offset]:
            offset += 1
    return offset == len(header)


@inline_kernel
def _is_header_underline(data: Array, start: int, end: int, delimiter: int) -> bool:
    dash_count = 0
    for offset in range(start, end):
        dash_count += data[offset] == DASH
        if (
            data[offset] != DASH
            and data[offset] != PLUS
            and data[offset] != SPACE
            and data[offset] != delimiter
        ):
            return False
    return dash_count > 1


@inline_kernel
def _finish_row(
    data: Array,
    dialect: Dialect,
    columns: Array,
    cells: Array,
    last_line_start: int,
    end: int,
    is_rebuilt: bool,
) -> int:
    """Return the status of a row that ends at `end`. If `is_rebuilt`, its text takes all surplus cells."""
    if is_rebuilt:
        start = max(last_line_start, cells[dialect.text_column, START])
        if not split_trailing_cells(data, start, end, dialect, cells):
            return WRONG_WIDTH
        if dialect.is_quoted and ends_with_quote(data, cells, dialect.text_column):
            return STRAY_QUOTE
        cells[dialect.text_column, STYLE] = JOINED
    elif dialect.is_quoted and cells[dialect.text_column, STYLE] >= QUOTED:
        return VALID
    return WRONG_WIDTH if has_misplaced_cell(data, dialect, columns, cells, is_rebuilt) else VALID


@inline_kernel
def _skip_line_break(data: Array, offset: int) -> int:
    return offset + 1 + (offset + 1 < len(data) and data[offset] == CR and data[offset + 1] == LF)


@inline_kernel
def _append_row(rows: Array, row_count: int, start: int, status: int) -> int:
    rows[row_count, ROW_START], rows[row_count, ROW_STATUS] = start, status
    return row_count + 1


@inline_kernel
def _classify_parsed_line(
    data: Array,
    start: int,
    end: int,
    dialect: Dialect,
    columns: Array,
    cells: Array,
    status: int,
    cell_count: int,
    state: ScanState,
    is_escaped: bool,
) -> tuple[int, int]:
    """Call classify_line, after splitting a trailing key from the right of a line of the wrong width."""
    if dialect.key_column > dialect.text_column and status != VALID:
        is_long_line = end == start + dialect.max_row_bytes
        if is_long_line or not split_trailing_cells(data, start, end, dialect, cells):
            return CONTINUATION, NONE
    line_type, key = classify_line(data, dialect, columns, cells, status, cell_count, state)
    if is_escaped and line_type == UNKNOWN and dialect.key_column != NONE:
        return CONTINUATION, key
    return line_type, key


@inline_kernel
def _match_open_row(
    data: Array,
    start: int,
    end: int,
    dialect: Dialect,
    line_type: int,
    ends_open_row: bool,
    is_open_quoted: bool,
    is_oversized: bool,
) -> tuple[int, int]:
    """Return the open row's status, or NONE if it stays open, and what becomes of the line after it."""
    has_trailing_key = dialect.key_column > dialect.text_column
    if line_type == ROW and not ends_open_row:
        return (WRONG_WIDTH if has_trailing_key else VALID), _UNUSED
    if is_open_quoted:
        # A quote in the following lines means that the text's closing quote was not the last.
        if count_quotes(data, start, end) > 0:
            return STRAY_QUOTE, _DISCARDED
        return (VALID, _UNUSED) if is_oversized else (NONE, _SURPLUS)
    if line_type == UNKNOWN or not dialect.joins_lines:
        return AMBIGUOUS, (_DISCARDED if line_type != UNKNOWN or has_trailing_key else _UNUSED)
    if is_oversized:
        return TOO_LONG, _DISCARDED
    return (VALID if ends_open_row else NONE), _APPENDED


@kernel
def _scan_rows(
    data: Array,
    offset: int,
    state: ScanState,
    is_final: bool,
    dialect: Dialect,
    columns: Array,
    header: Array,
    rows: Array,
    cells: Array,
) -> tuple[int, int, ScanState]:
    """Scan from `offset` until `data` or `rows` is exhausted. Return the row count, and where to resume.

    `rows` is int64 (capacity, 2): start and status. `cells` is int64 (capacity, width, 3), and is meaningful
    only for VALID rows. `header` is uint8 (length,). `is_final` is true if no data follows `data`.
    """
    (
        is_multiline,
        last_key,
        is_skipping,
        is_in_quotes,
        follows_quote_error,
        is_in_long_line,
        follows_header,
    ) = state
    text_column = dialect.text_column
    has_trailing_key = dialect.key_column > text_column
    row_count = 0
    # The open row is cells[row_count]. If it is still open at the end, the scan resumes from its start.
    is_open = is_rebuilt = is_complete = False
    open_state, open_start, open_end, last_line_start, surplus_start = state, 0, 0, 0, NONE
    while is_open or row_count < len(rows) - _MAX_ROWS_PER_LINE:
        if is_in_long_line:
            end = find_line_end(data, offset, len(data))
            is_in_quotes ^= count_quotes(data, offset, end) % 2 == 1
            offset, is_in_long_line = end, end == len(data)
        state = ScanState(
            is_multiline,
            last_key,
            is_skipping,
            is_in_quotes,
            follows_quote_error,
            is_in_long_line,
            follows_header,
        )
        is_at_end = offset >= len(data)
        if is_at_end and not (is_final and is_open):
            break

        # Parse and classify the line at `offset`.
        line_cells = cells[row_count + is_open]
        status, end, cell_count, line_type, key = HEADER, offset, 0, ROW, NONE
        if not is_at_end:
            status, end, cell_count = _parse_line(data, offset, is_final, dialect, is_multiline, line_cells)
        if status == INCOMPLETE:
            break
        if status == BLANK:
            # In a table with multi-line notes, a blank line belongs to the unquoted text before it.
            is_text = is_open and is_multiline and is_complete and text_column == dialect.width - 1
            is_text &= dialect.joins_lines and end - open_start < dialect.max_row_bytes
            if is_text and cells[row_count, text_column, STYLE] < QUOTED:
                open_end, is_rebuilt = end, True
            if end + 1 == len(data) and data[end] == CR and not is_final:
                break
            offset = _skip_line_break(data, end)
            continue
        has_quote_error = status in (STRAY_QUOTE, UNCLOSED_QUOTE, TOO_LONG)
        if has_quote_error:
            end = find_line_end(data, offset, min(len(data), offset + dialect.max_row_bytes))
        if end + 1 >= len(data) and not is_final:
            break  # the line, or its CRLF, may be incomplete
        is_long_line = end == offset + dialect.max_row_bytes
        is_underline = follows_header and _is_header_underline(data, offset, end, dialect.delimiter)
        has_quoted_text = cell_count > text_column and line_cells[text_column, STYLE] >= QUOTED
        if is_underline or (status == VALID and _is_header(data, offset, end, header)):
            status = HEADER
        elif status != HEADER:
            # MySQL ends each line of a note but the last with a backslash.
            is_escaped = data[end - 1] == BACKSLASH or (is_open and data[open_end - 1] == BACKSLASH)
            is_strict = is_multiline or is_escaped or (is_open and not is_complete)
            line_state = ScanState(
                is_strict, last_key, is_skipping, is_in_quotes, follows_quote_error, False, False
            )
            line_type, key = _classify_parsed_line(
                data, offset, end, dialect, columns, line_cells, status, cell_count, line_state, is_escaped
            )
            if line_type != ROW and has_quoted_text and not has_quote_error:
                end = find_line_end(data, offset, end)

        # Extend or close the open row.
        open_status, is_consumed = NONE, False
        if is_open:
            is_open_quoted = dialect.is_quoted and cells[row_count, text_column, STYLE] >= QUOTED
            is_oversized = end - open_start >= dialect.max_row_bytes
            ends_open_row = has_trailing_key and status != HEADER and line_type == ROW
            ends_open_row &= not (dialect.is_quoted and has_quoted_text)
            open_status, effect = _match_open_row(
                data, offset, end, dialect, line_type, ends_open_row, is_open_quoted, is_oversized
            )
            is_consumed = effect != _UNUSED
            if open_status == STRAY_QUOTE:
                surplus_start = NONE
            elif effect == _SURPLUS and surplus_start == NONE:
                surplus_start = offset
            elif effect == _APPENDED:
                last_line_start, open_end, is_multiline, is_rebuilt = offset, end, True, True
        if open_status != NONE:
            is_skipping = open_status != VALID or surplus_start != NONE
            if open_status == VALID:
                open_status = _finish_row(
                    data, dialect, columns, cells[row_count], last_line_start, open_end, is_rebuilt
                )
            is_skipping |= has_trailing_key and open_status != VALID
            follows_quote_error = open_status == STRAY_QUOTE
            row_count, is_open = _append_row(rows, row_count, open_start, open_status), False
            if surplus_start != NONE:
                row_count = _append_row(rows, row_count, surplus_start, WRONG_WIDTH)
            if not is_consumed and (surplus_start != NONE or row_count >= len(rows) - _MAX_ROWS_PER_LINE):
                # `line_cells` is not cells[row_count], or the batch is full: parse this line again.
                is_skipping, surplus_start = is_skipping and line_type != ROW, NONE
                continue
        if is_at_end:
            break

        # Open a row at this line, emit it, or skip it as part of a rejected row.
        line_status = NONE
        can_rebuild = cell_count > text_column and not has_quote_error and not has_quoted_text
        can_rebuild &= dialect.joins_lines if cell_count < dialect.width else dialect.joins_cells
        if status == HEADER:
            line_status, is_skipping, last_key = (NONE if is_underline else HEADER), False, NONE
        elif is_consumed or (line_type == CONTINUATION and is_skipping):
            # A line that appeared to end the row but made it invalid may be a line of the note.
            is_skipping &= line_type != ROW or open_status == WRONG_WIDTH
            is_multiline |= dialect.joins_lines and not (dialect.is_quoted or follows_quote_error)
        elif line_type == UNKNOWN:
            line_status, is_skipping = (status if has_quote_error else AMBIGUOUS), True
            # Without a key column, no later line can be told from a line of a note.
            is_multiline |= dialect.key_column == NONE and not dialect.is_quoted
        elif line_type == ROW and has_trailing_key:
            if is_skipping and state.is_skipping and not (status == VALID and has_quoted_text):
                line_status = NONE if count_quotes(data, offset, end) > 0 else AMBIGUOUS
            elif status == VALID or (can_rebuild and cell_count > dialect.width):
                line_status = _finish_row(data, dialect, columns, line_cells, offset, end, status != VALID)
            else:
                line_status = status
            is_skipping = status == VALID and line_status == WRONG_WIDTH
        elif (line_type == ROW and (status == VALID or can_rebuild)) or (
            has_trailing_key and cell_count > text_column and not (has_quote_error or has_quoted_text)
        ):
            open_state, open_start, open_end, last_line_start = state, offset, end, offset
            is_open, is_skipping, surplus_start = True, False, NONE
            is_rebuilt = status != VALID or (is_multiline and can_rebuild and cell_count > dialect.width)
            is_complete = cell_count >= dialect.width and not has_trailing_key
        else:
            line_status, is_skipping = (WRONG_WIDTH if status == VALID else status), True
            is_in_quotes = False
        if line_status != NONE:
            row_count = _append_row(rows, row_count, offset, line_status)
        if line_type == ROW and key != NONE and cell_count > text_column:
            last_key = key
        is_in_quotes = is_skipping and is_in_quotes != (count_quotes(data, offset, end) % 2 == 1)
        has_quote_error |= dialect.is_quoted and has_quoted_text and status == WRONG_WIDTH
        follows_quote_error = is_skipping and (follows_quote_error or has_quote_error)
        follows_header, is_in_long_line = status == HEADER and not is_underline, is_long_line
        offset = end if is_long_line else _skip_line_break(data, end)
    if is_open:
        return row_count, open_start, open_state
    state = ScanState(
        is_multiline,
        last_key,
        is_skipping,
        is_in_quotes,
        follows_quote_error,
        is_in_long_line,
        follows_header,
    )
    return row_count, min(offset, len(data)), state
