"""Read the sheets of an Excel workbook that have a text column. A shard has a fixed number of characters."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import openpyxl  # parses with defusedxml, so entities are forbidden

from negscope_core.data.records import SkippedRecord
from negscope_core.errors import InputError
from negscope_core.readers.fields import Fields, choose_fields, normalize_field_name
from negscope_core.readers.input_mentions import parse_mentions_cell
from negscope_core.readers.rows import Rows, create_error_row
from negscope_core.readers.source import (
    ALL_SHARDS,
    CORRUPT_ARCHIVE,
    Chunks,
    ReadOptions,
    ShardRange,
    Source,
    UnreadableFileError,
)

MAX_UNPACKED_BYTES = 512 << 20  # a workbook's strings are held in memory
TRUNCATED_CELL = "text fills an Excel cell, so it was truncated"
_MAX_CELL_LENGTH = 32_767
_MAX_ROW_COUNT = 1 << 20
_MAX_TITLE_ROWS = 30
_BATCH_SIZE = 1000

# Its warnings quote the values of cells.
warnings.filterwarnings("ignore", module="openpyxl")


class Sheet(NamedTuple):
    header_row: int  # counted from 1
    header: tuple[Any, ...]
    columns: dict[str, int]  # by the names in Layout.fields


class Layout(NamedTuple):
    fields: Fields  # of the first sheet of notes
    sheets: list[Sheet | None]  # None: it has no text column
    size: int


def probe_layout(source: Source, options: ReadOptions) -> Layout | None:
    errors: list[UnreadableFileError] = []
    fields = None
    try:
        with _open_workbook(source) as (worksheets, size):
            first_rows = [list(islice(_iter_sheet_rows(sheet), _MAX_TITLE_ROWS)) for sheet in worksheets]
    except InputError:
        raise
    except Exception:  # zipfile, zlib, expat and openpyxl each have errors of their own
        raise UnreadableFileError("not an xlsx workbook, or a damaged or encrypted one") from None
    for rows in filter(None, first_rows):
        try:
            fields = fields or _find_header(rows, options)[2]
        except UnreadableFileError as error:
            errors.append(error)
    if fields is None:
        if errors:
            errors[0].holds_no_notes = errors[0].reason.startswith("no text")
            raise errors[0]
        return None
    sheets = [_describe_sheet(rows, fields, options) for rows in first_rows]
    return Layout(fields, sheets, size)


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [ShardRange(ALL_SHARDS, source.layout.size if source.layout else 0)]


def iter_row_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]:
    layout: Layout | None = source.layout
    if layout is None:
        return
    batch: list[tuple[str, tuple[Any, ...], Sheet]] = []
    batch_shard = character_count = row_count = 0
    is_corrupt = False
    try:
        for row in _iter_table_rows(source, layout):
            shard = character_count // options.shard_bytes
            if shard != batch_shard or len(batch) == _BATCH_SIZE:
                yield batch_shard, partial(_build_rows, source, batch, row_count - len(batch) + 1)
                batch, batch_shard = [], shard
            batch.append(row)
            character_count += 16 + sum(len(value) for value in row[1] if isinstance(value, str))
            row_count += 1
    except InputError:
        raise
    except Exception:
        is_corrupt = True
    yield batch_shard, partial(_build_rows, source, batch, row_count - len(batch) + 1)
    if is_corrupt:
        yield batch_shard, partial(create_error_row, source, layout.fields, "file", CORRUPT_ARCHIVE)


@contextmanager
def _open_workbook(source: Source) -> Iterator[tuple[list[Any], int]]:
    """Yield the worksheets, and the workbook's unpacked size."""
    with source.open_bytes() as stream:
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise UnreadableFileError(
                f"workbook unpacks to over {MAX_UNPACKED_BYTES >> 20} MB", "; save it as CSV"
            )
        with closing(
            openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        ) as workbook:
            yield workbook.worksheets, size


def _iter_sheet_rows(worksheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield the number and the values of each row that is not empty."""
    worksheet.reset_dimensions()  # some writers declare too few rows
    for number, values in enumerate(islice(worksheet.iter_rows(values_only=True), _MAX_ROW_COUNT), 1):
        if any(value is not None and str(value).strip() for value in values):
            yield number, values


def _get_names(values: tuple[Any, ...]) -> list[str]:
    return ["" if value is None else str(value).strip() for value in values]


def _find_header(
    rows: list[tuple[int, tuple[Any, ...]]], options: ReadOptions
) -> tuple[int, tuple[Any, ...], Fields]:
    """Return the first of `rows` that names a text column, and is no narrower than the title above it."""
    errors: list[tuple[tuple[bool, bool], UnreadableFileError]] = []
    title_width = 0
    for number, values in rows:
        width = sum(map(bool, _get_names(values)))
        try:
            fields = choose_fields(_get_names(values), options, is_declared=False)
            if width > title_width or fields.id or title_width < 2:
                return number, values, fields
        except UnreadableFileError as error:
            errors.append(((not error.reason.startswith("no text"), title_width < 2 <= width), error))
        title_width = max(title_width, width)
    raise max(errors, key=lambda error: error[0])[1]


def _describe_sheet(
    rows: list[tuple[int, tuple[Any, ...]]], fields: Fields, options: ReadOptions
) -> Sheet | None:
    if not rows:
        return Sheet(0, (), {})
    try:
        number, header, sheet_fields = _find_header(rows, options)
    except UnreadableFileError as error:
        if error.reason.startswith("no text"):
            return None
        raise
    names = _get_names(header)
    indexes = {normalize_field_name(name): index for index, name in enumerate(names)}
    columns = {name: indexes[key] for name in fields.names if (key := normalize_field_name(name)) in indexes}
    roles = [(fields.id, sheet_fields.id)]
    roles += [(first[1], second[1]) for first, second in zip(fields.texts, sheet_fields.texts, strict=True)]
    return Sheet(
        number,
        header,
        columns | {name: names.index(spelling) for name, spelling in roles if name and spelling},
    )


def _iter_table_rows(source: Source, layout: Layout) -> Iterator[tuple[str, tuple[Any, ...], Sheet]]:
    with _open_workbook(source) as (worksheets, _):
        for index, (worksheet, sheet) in enumerate(zip(worksheets, layout.sheets, strict=True)):
            for number, values in _iter_sheet_rows(worksheet) if sheet else ():
                if sheet and number > sheet.header_row and values != sheet.header:
                    yield f"sheet {index + 1}, row {number}", values, sheet


def _build_rows(source: Source, batch: list[tuple[str, tuple[Any, ...], Sheet]], first_number: int) -> Rows:
    layout: Layout = source.layout
    rows = Rows(source, len(batch), lambda row: batch[row][0], lambda row: first_number + row)
    for name in layout.fields.names:
        indexes = (sheet.columns.get(name, len(values)) for _, values, sheet in batch)
        rows.columns[name] = [
            _convert_value(values[index]) if index < len(values) else None
            for (_, values, _), index in zip(batch, indexes, strict=True)
        ]
    for _, name in layout.fields.texts:
        texts = rows.columns[name] = [None if value is None else str(value) for value in rows.columns[name]]
        if not layout.fields.line:
            rows.errors |= {
                row: TRUNCATED_CELL for row, text in enumerate(texts) if len(text or "") == _MAX_CELL_LENGTH
            }
    if layout.fields.mentions:
        rows.columns[layout.fields.mentions] = list(
            map(parse_mentions_cell, rows.columns[layout.fields.mentions])
        )
    if first_number == 1:
        rows.skipped_records = [
            SkippedRecord(source.location, f"sheet {index + 1}", "sheet without a text column")
            for index, sheet in enumerate(layout.sheets)
            if sheet is None
        ]
    return rows


def _convert_value(value: Any) -> Any:
    """Return a JSON value. Excel stores a date as a time at midnight."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
