"""Read CSV and TSV. A shard consists of the rows that start in its range of bytes."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.readers import cell_parser as parser
from negscope_core.readers.backslash_escapes import has_escape_sequences, unescape_quoted, unescape_unquoted
from negscope_core.readers.fields import Fields, choose_fields
from negscope_core.readers.headerless_table import find_optional_header
from negscope_core.readers.input_mentions import parse_mentions_cell
from negscope_core.readers.line_classifier import ScanState
from negscope_core.readers.row_scanner import ROW_START, ROW_STATUS, TableSyntax, iter_row_batches
from negscope_core.readers.rows import Rows, create_error_row, select_rows
from negscope_core.readers.source import (
    ALL_SHARDS,
    CORRUPT_ARCHIVE,
    TOO_LONG,
    UNDECODABLE,
    Chunks,
    ReadOptions,
    ShardRange,
    Source,
)
from negscope_core.readers.streams import Stream, count_bytes, iter_utf8_chunks, probe_stream
from negscope_core.readers.table_dialect import AMBIGUOUS_ROWS, create_ambiguity_error, infer_syntax
from negscope_core.readers.table_footer import MAX_FOOTER_BYTES, RowShape, find_footer
from negscope_core.readers.table_header import DELIMITERS, find_header
from negscope_core.storage.decoding import CorruptArchiveError, strip_compression_suffix

_REJECT_REASONS = {
    parser.WRONG_WIDTH: "row has the wrong number of cells",
    parser.STRAY_QUOTE: "stray or unclosed quote",
    parser.UNCLOSED_QUOTE: "unclosed quote",
    parser.TOO_LONG: TOO_LONG,
    parser.AMBIGUOUS: AMBIGUOUS_ROWS,
    parser.HEADER: "repeated header",
}
_BROKEN_ROW_REASONS = (AMBIGUOUS_ROWS, _REJECT_REASONS[parser.WRONG_WIDTH])
_HEADER_UNDERLINE = re.compile(rb"[ +,\t;|]*--[- +,\t;|]*(?:\r\n?|\n)")
_PREFERRED_DELIMITERS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
# Three or more words with a finite verb or a pronoun, or seven words. Names of categories have neither.
_SENTENCE = re.compile(
    r"(?=(?:\S+\s+){2}\S).*?\b(?:is|are|was|were|has|have|had|denies|reports|states|she|he|her|his)\b"
    r"|(?:\S+\s+){6}\S",
    re.IGNORECASE,
)
_MAX_LABEL_WORDS = 3


class Layout(NamedTuple):
    stream: Stream
    fields: Fields
    header: list[str]
    syntax: TableSyntax
    body_offset: int  # in bytes, after the header
    row_shape: RowShape | None  # None if unquoted notes have several lines


def probe_layout(source: Source, options: ReadOptions) -> Layout | None:
    """Find the header and infer the syntax of the rows. Return None if the file is empty."""
    stream, head = probe_stream(source, options)
    text = head.decode("utf-8", "surrogateescape")
    suffix = (
        f".{options.format}" if options.format else os.path.splitext(strip_compression_suffix(source.name))[1]
    )
    delimiters = _PREFERRED_DELIMITERS.get(suffix.lower(), "") + DELIMITERS
    header_and_fields = (find_optional_header if options.format else find_header)(text, delimiters, options)
    if header_and_fields is None:
        if stream.size >= 1 << 16:
            choose_fields([], options, is_declared=False)  # raises: the header is not near the start
        return None
    header, fields = header_and_fields
    body_offset = len(text[: header.end].encode("utf-8", "surrogateescape"))
    if underline := _HEADER_UNDERLINE.match(head, body_offset):
        body_offset = underline.end()

    def infer_layout(shape: RowShape | None) -> Layout:
        is_whole_file = stream.is_sampled_whole
        rows = head[: find_footer(head, body_offset, shape).start if is_whole_file else -MAX_FOOTER_BYTES]
        # This also compiles the scanner once, before the workers start.
        syntax = infer_syntax(
            rows, body_offset, is_whole_file, header, fields, options.max_record_bytes, not shape
        )
        return Layout(stream, fields, header.names, syntax, body_offset, shape)

    delimiter = header.delimiter.encode()
    row_count = sum(delimiter in line for line in head[body_offset:].split(b"\n", 99)) if delimiter else 0
    layout = infer_layout(RowShape(delimiter, len(header.names), row_count))
    if layout.syntax.initial_state.is_multiline or _has_multiline_notes(source, layout, options):
        return infer_layout(None)
    return layout


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [ShardRange(ALL_SHARDS, source.layout.stream.size if source.layout else 0)]


def iter_row_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]:
    if source.layout:
        yield from (
            (shard, parse_rows) for shard, parse_rows, _ in _scan_file(source, source.layout, options)
        )


def _has_multiline_notes(source: Source, layout: Layout, options: ReadOptions) -> bool:
    """Scan all of a table whose first rows have no quotes and one line each, since any line could be a row.

    Raise UnreadableFileError if it has no key column, and an id or kept value could be a line of a note.
    """
    dialect, fields = layout.syntax.dialect, layout.fields
    if dialect.is_quoted or dialect.width == 1:
        return False
    has_key = dialect.key_column != parser.NONE
    output_fields = Fields((), fields.id, fields.keep)
    if not (has_key or output_fields.names) or (has_key and _has_only_full_lines(source, layout)):
        return False
    for _, parse_rows, state in _scan_file(source, layout._replace(fields=output_fields), options):
        if has_key and state.is_multiline:
            return True
        if not has_key:
            rows = parse_rows()
            suspect_rows = [row for row, reason in rows.errors.items() if reason in _BROKEN_ROW_REASONS]
            suspect_rows += [row for column in rows.columns.values() for row in _find_stray_sentences(column)]
            if suspect_rows:
                raise create_ambiguity_error(rows.get_position(min(suspect_rows)))
    return False


def _has_only_full_lines(source: Source, layout: Layout) -> bool:
    """Return whether the file has one row's delimiters for each line. Counting is faster than scanning."""
    dialect, balance, last_chunk = layout.syntax.dialect, 0, b""
    with suppress(CorruptArchiveError):
        for chunk in filter(None, iter_utf8_chunks(source, layout.stream)):
            balance += count_bytes(chunk, dialect.delimiter) - (dialect.width - 1) * count_bytes(
                chunk, parser.LF
            )
            last_chunk = chunk
    return balance == (0 if last_chunk.endswith(b"\n") else dialect.width - 1)


def _find_stray_sentences(column: list[str | None]) -> list[int]:
    """Return the rows that hold a sentence, if the column otherwise holds short labels."""
    sentences = {value for value in set(column) if value and _SENTENCE.match(value)}
    if not sentences or column[0] in sentences:
        return []
    rows = [row for row, value in enumerate(column) if value in sentences]
    label_count = sum(
        len((value or "").split()) <= _MAX_LABEL_WORDS for value in column if value not in sentences
    )
    return rows if label_count >= 0.8 * (len(column) - len(rows)) and label_count >= len(rows) / 2 else []


def _scan_file(
    source: Source, layout: Layout, options: ReadOptions
) -> Iterator[tuple[int, Callable[[], Rows], ScanState]]:
    """Yield the chunks of the whole file, each with the scanner's state after it."""
    line_break = parser.CR if layout.stream.has_cr_line_ends else parser.LF
    chunks = iter_utf8_chunks(source, layout.stream)
    data, offset, state = b"", layout.body_offset, layout.syntax.initial_state
    data_offset = row_count = 0  # the bytes before `data`, and the rows before `offset`
    line_number, is_final, is_corrupt = 1, False, False
    while True:
        # An incomplete row is scanned again; growing the buffer geometrically keeps the total time linear.
        bytes_to_limit = (
            options.max_record_bytes + 2 * MAX_FOOTER_BYTES - len(data)
        )  # a longer row is skipped
        growth = min(len(data), bytes_to_limit) if bytes_to_limit > 0 else len(data) // 4
        data, is_final, is_corrupt = _append_chunks(data, chunks, max(growth, offset, 1))
        end, error_offset = len(data) if is_corrupt else max(len(data) - MAX_FOOTER_BYTES, 0), None
        if is_final:
            end, error_offset = find_footer(data, offset, layout.row_shape)
        if end < offset and not (is_final or is_corrupt):
            continue
        get_line_number = _create_line_lookup(data, line_number, line_break)
        batches = iter_row_batches(memoryview(data)[:end], offset, state, is_final, layout.syntax)
        for rows, cells, offset, state in batches:  # noqa: B007
            row_shards = (data_offset + rows[:, ROW_START]) // options.shard_bytes
            first_rows = np.flatnonzero(np.diff(row_shards, prepend=-1)).tolist()
            for first, last in pairwise([*first_rows, len(rows)]):
                batch = (rows[first:last], cells[first:last], row_count + first + 1)
                yield (
                    int(row_shards[first]),
                    partial(_build_rows, source, layout, data, get_line_number, *batch),
                    state,
                )
            row_count += len(rows)
        if is_final or is_corrupt:
            break
        line_number += count_bytes(memoryview(data)[:offset], line_break)
        data, data_offset, offset = data[offset:], data_offset + offset, 0
    if (error_offset := offset if is_corrupt else error_offset) is not None:
        reason = CORRUPT_ARCHIVE if is_corrupt else _REJECT_REASONS[parser.WRONG_WIDTH]
        error = (source, layout.fields, f"line {get_line_number(error_offset)}", reason)
        yield (data_offset + error_offset) // options.shard_bytes, partial(create_error_row, *error), state


def _append_chunks(data: bytes, chunks: Iterator[bytes], min_byte_count: int) -> tuple[bytes, bool, bool]:
    """Return `data` with at least `min_byte_count` more bytes, unless `chunks` ends or is corrupt first."""
    parts, is_final, is_corrupt = [data], False, False
    try:
        while min_byte_count > 0:
            parts.append(next(chunks))
            min_byte_count -= len(parts[-1])
    except StopIteration:
        is_final = True
    except CorruptArchiveError:
        is_corrupt = True
    return b"".join(parts), is_final, is_corrupt


def _create_line_lookup(data: bytes, first_line_number: int, line_break: int) -> Callable[[int], int]:
    find_line_ends = cache(lambda: np.flatnonzero(np.frombuffer(data, np.uint8) == line_break))
    return lambda offset: first_line_number + int(find_line_ends().searchsorted(offset))


def _build_rows(
    source: Source,
    layout: Layout,
    data: bytes,
    get_line_number: Callable[[int], int],
    scanned_rows: Array,
    cells: Array,
    first_row_number: int,
) -> Rows:
    fields, statuses = layout.fields, scanned_rows[:, ROW_STATUS]
    rows = Rows(
        source,
        len(scanned_rows),
        lambda row: f"line {get_line_number(scanned_rows[row, ROW_START])}",
        lambda row: first_row_number + row,
    )
    invalid_rows = np.flatnonzero(statuses != parser.VALID)
    rows.errors = {row: _REJECT_REASONS[statuses[row]] for row in invalid_rows.tolist()}
    cells[invalid_rows] = 0  # their cells are misaligned, so the id could be words of a note
    text_names = {name for _, name in fields.texts}
    for name in fields.names:
        column_cells = cells[:, layout.header.index(name)]
        rows.columns[name] = _decode_column(
            data, column_cells, layout.syntax, name in text_names, rows.errors
        )
    if fields.id:
        rows.columns[fields.id] = [value.strip() if value else "" for value in rows.columns[fields.id]]
    if fields.mentions:
        rows.columns[fields.mentions] = list(map(parse_mentions_cell, rows.columns[fields.mentions]))
    if parser.HEADER in statuses:
        return select_rows(rows, np.flatnonzero(statuses != parser.HEADER).tolist())
    return rows


def _decode_column(
    data: bytes, cells: Array, syntax: TableSyntax, is_text: bool, row_errors: dict[int, str]
) -> list[Any]:
    """Return a string or None for each row of int64 (row_count, 3) `cells`.

    An unquoted text keeps its backslash escapes, so that offsets count the text as stored.
    """

    def decode_value(row: int, value: bytes) -> str:
        with suppress(UnicodeDecodeError):
            return value.decode()
        row_errors.setdefault(row, UNDECODABLE)
        return ""

    starts, ends, styles = cells[:, parser.START], cells[:, parser.END], cells[:, parser.STYLE]
    values = [data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    for row in np.flatnonzero(styles == parser.DOUBLED_QUOTES).tolist():
        values[row] = values[row].replace(b'""', b'"')
    for row in np.flatnonzero(styles == parser.BACKSLASH_QUOTES).tolist():
        values[row] = unescape_quoted(values[row])
    dialect = syntax.dialect
    if not is_text and (
        dialect.has_backslash_escapes
        or (syntax.may_have_escapes and data.find(b"\\", starts[0], ends.max()) >= 0)
    ):
        for row in np.flatnonzero(styles < parser.QUOTED).tolist():
            if dialect.has_backslash_escapes or has_escape_sequences(values[row], dialect.delimiter):
                values[row] = unescape_unquoted(values[row])
    try:
        column: list[Any] = list(map(bytes.decode, values))
    except UnicodeDecodeError:
        column = [decode_value(row, value) for row, value in enumerate(values)]
    for row in np.flatnonzero(styles == parser.NULL).tolist():
        column[row] = None
    return column
