"""Read Parquet. A shard is a fixed number of rows, and only the chosen columns are read."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import IO, Any, NamedTuple

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from negscope_core.readers.fields import Fields, choose_fields
from negscope_core.readers.rows import Rows
from negscope_core.readers.source import (
    TOO_LONG,
    UNDECODABLE,
    Chunks,
    ReadOptions,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.storage.decoding import decode_text

_CORRUPTION_ERRORS = (pa.ArrowException, OSError, ValueError)  # a storage failure raises InputError instead
_SAMPLE_ROW_COUNT = 32
_BATCHES_PER_SHARD = 8
_MAX_BATCH_BYTES = 64 << 20
_MIN_ENCODED_BATCH_SIZE = 1024  # each batch has its own copy of the dictionary


class Layout(NamedTuple):
    fields: Fields
    group_starts: list[int]  # the first row of each row group, followed by the row count
    row_bytes: int


def probe_layout(source: Source, options: ReadOptions) -> Layout:
    with source.open_bytes() as stream:
        try:
            file = _open_file(stream)
            schema, metadata = file.schema_arrow, file.metadata
        except _CORRUPTION_ERRORS:
            raise UnreadableFileError("not a Parquet file, or a truncated one") from None
        fields = choose_fields(schema.names, options)
        if fields.mentions and not pa.types.is_nested(schema.field(fields.mentions).type):
            fields = replace(fields, mentions=None)
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        row_bytes = sum(group.total_byte_size for group in groups) // (metadata.num_rows or 1)
        # Repeated texts are stored once, so the declared sizes can be far too low.
        batches = _iter_batches(stream, file, 0, _SAMPLE_ROW_COUNT, fields) if groups else iter(())
        _, sample = next(batches, (0, None))
        if sample is not None:
            sample = sample.slice(0, _SAMPLE_ROW_COUNT) if len(sample) > _SAMPLE_ROW_COUNT else sample
            size = sum(_measure_column(column, options.max_text_bytes) for column in sample.columns)
            row_bytes = max(row_bytes, size // (len(sample) or 1))
    return Layout(
        fields, list(accumulate([group.num_rows for group in groups], initial=0)), max(row_bytes, 32)
    )


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    """Return the shards that start in each row group."""
    layout: Layout = source.layout
    shard_rows, row_count = _get_shard_row_count(layout, options), layout.group_starts[-1]
    first_shards = sorted({-(-row // shard_rows) for row in layout.group_starts})
    shard_ranges = [
        ShardRange(
            range(first, end), (min(end * shard_rows, row_count) - first * shard_rows) * layout.row_bytes
        )
        for first, end in pairwise(first_shards)
    ]
    return shard_ranges or [ShardRange(range(1), 0)]


def iter_row_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]:
    layout: Layout = source.layout
    shard_rows = _get_shard_row_count(layout, options)
    begin, end = shards.start * shard_rows, min(shards.stop * shard_rows, layout.group_starts[-1])
    batch_size = shard_rows // _BATCHES_PER_SHARD + 1
    with source.open_bytes() as stream:
        file = _open_file(stream)
        for group in range(bisect_right(layout.group_starts, begin) - 1, len(layout.group_starts) - 1):
            batch_start = layout.group_starts[group]
            for row_count, batch in _iter_batches(stream, file, group, batch_size, layout.fields):
                start, stop = max(batch_start, begin), min(batch_start + row_count, end)
                while start < stop:
                    count = min(stop - start, shard_rows - start % shard_rows)
                    part = None if batch is None else batch.slice(start - batch_start, count)
                    yield start // shard_rows, partial(_build_rows, source, options, start + 1, count, part)
                    start += count
                if (batch_start := batch_start + row_count) >= end:
                    return


def _open_file(stream: IO[bytes], **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True, **options
    )


def _get_shard_row_count(layout: Layout, options: ReadOptions) -> int:
    return max(options.shard_bytes // layout.row_bytes, 1)


def _iter_batches(
    stream: IO[bytes], file: pq.ParquetFile, group: int, batch_size: int, fields: Fields
) -> Iterator[tuple[int, Any]]:
    """Yield a row group's batches with their row counts. After a corrupt page, the rest is one None."""
    remaining_count = file.metadata.row_group(group).num_rows
    try:
        if encoded_names := _find_large_dictionaries(stream, file, group, batch_size, fields):
            file = _open_file(stream, metadata=file.metadata, read_dictionary=encoded_names)
            if all(name in encoded_names for _, name in fields.texts):
                batch_size = max(batch_size, _MIN_ENCODED_BATCH_SIZE)
        for batch in file.iter_batches(batch_size, [group], fields.names, use_threads=False):
            remaining_count -= len(batch)
            yield len(batch), batch
    except _CORRUPTION_ERRORS:
        pass
    if remaining_count > 0:
        yield remaining_count, None


def _find_large_dictionaries(
    stream: IO[bytes], file: pq.ParquetFile, group: int, batch_size: int, fields: Fields
) -> list[str]:
    """Return the columns with a dictionary value that, repeated in each row, exceeds _MAX_BATCH_BYTES."""
    metadata, max_value_bytes = file.metadata.row_group(group), _MAX_BATCH_BYTES // batch_size
    names = [
        column.path_in_schema
        for column in map(metadata.column, range(metadata.num_columns))
        if column.path_in_schema in fields.names
        and column.physical_type == "BYTE_ARRAY"
        and any("DICTIONARY" in encoding for encoding in column.encodings)
        and column.total_uncompressed_size > max_value_bytes
    ]
    if not names:
        return []
    encoded_file = _open_file(stream, metadata=file.metadata, read_dictionary=names)
    first_row = next(encoded_file.iter_batches(1, [group], names, use_threads=False), None)
    return [
        name
        for name in (names if first_row else ())
        if _is_encoded_text(column := first_row[name])  # type: ignore[index]
        and (pc.max(pc.binary_length(column.dictionary)).as_py() or 0) > max_value_bytes
    ]


def _is_encoded_text(column: pa.Array) -> bool:
    text_types = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
    return pa.types.is_dictionary(column.type) and column.type.value_type in text_types


def _measure_column(column: pa.Array, max_value_bytes: int) -> int:
    """Return the decoded size, without the values that will be rejected."""
    if not _is_encoded_text(column):
        return column.nbytes
    lengths = pc.binary_length(column.dictionary).take(column.indices).to_pylist()
    return sum(length for length in lengths if length and length <= max_value_bytes)


def _build_rows(source: Source, options: ReadOptions, first_number: int, count: int, batch: Any) -> Rows:
    rows = Rows(source, count, lambda row: f"row {first_number + row}", lambda row: first_number + row)
    if batch is None:
        rows.errors = dict.fromkeys(range(count), "damaged Parquet page")
    for name in source.layout.fields.names:
        rows.columns[name] = (
            [None] * count if batch is None else _convert_column(batch[name], rows.errors, options)
        )
    return rows


def _convert_column(column: pa.Array, row_errors: dict[int, str], options: ReadOptions) -> list[Any]:
    """Return a column as JSON values. Dates and decimals become strings."""
    encoding = options.encoding

    def decode_value(row: int, value: bytes | None) -> str | None:
        try:
            return None if value is None else decode_text(value, encoding)
        except UnicodeError:
            row_errors.setdefault(row, UNDECODABLE)
            return None

    if _is_encoded_text(column):
        return _convert_encoded_column(column, row_errors, options)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return orjson.loads(orjson.dumps(column.to_pylist(), default=str))
    if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    try:
        values = column.to_pylist()
    except UnicodeDecodeError:
        values, encoding = column.cast(pa.large_binary()).to_pylist(), encoding or "utf-8"
    if bytes in map(type, values):
        return [decode_value(row, value) for row, value in enumerate(values)]
    return values


def _convert_encoded_column(
    column: pa.DictionaryArray, row_errors: dict[int, str], options: ReadOptions
) -> list[Any]:
    """Convert each dictionary value once, however many rows have it, and none that is over the size limit."""

    @cache
    def convert_value(index: int) -> tuple[Any, str | None]:
        value, errors = column.dictionary.slice(index, 1), dict[int, str]()
        if (lengths[index].as_py() or 0) > options.max_text_bytes:
            return None, TOO_LONG
        return _convert_column(value, errors, options)[0], errors.get(0)

    lengths = pc.binary_length(column.dictionary)
    results = [
        (None, None) if index is None else convert_value(index) for index in column.indices.to_pylist()
    ]
    for row, (_, reason) in enumerate(results):
        if reason:
            row_errors.setdefault(row, reason)
    return [value for value, _ in results]
