"""Convert the rows of any tabular format to records, joining the notes that are split over several rows."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from negscope_core.readers import fhir, line_join
from negscope_core.readers.fields import Fields
from negscope_core.readers.rows import Rows, to_records
from negscope_core.readers.source import Chunks, ReadOptions, Record, ShardRange, Source


class TableLayout(Protocol):
    """A NamedTuple, so that a copy can read other fields."""

    @property
    def fields(self) -> Fields: ...


class RowReader(Protocol):
    """A `Reader` that yields rows instead of records. Its layout is None if the file is empty."""

    def probe_layout(self, source: Source, options: ReadOptions) -> TableLayout | None: ...

    def get_shard_ranges(self, source: Source, options: ReadOptions) -> list[ShardRange]: ...

    def iter_row_chunks(self, source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]: ...


class TableReader:
    def __init__(self, row_reader: RowReader) -> None:
        self._row_reader = row_reader

    def probe_layout(self, source: Source, options: ReadOptions) -> TableLayout | None:
        layout = source.layout = self._row_reader.probe_layout(source, options)
        if layout and layout.fields.line:
            size = sum(item.size for item in self._row_reader.get_shard_ranges(source, options))
            source.line_index = line_join.build_index(self._row_reader.iter_row_chunks, source, options, size)
        return layout

    def get_shard_ranges(self, source: Source, options: ReadOptions) -> list[ShardRange]:
        shard_ranges = self._row_reader.get_shard_ranges(source, options)
        return (
            line_join.get_shard_ranges(source.line_index, shard_ranges) if source.line_index else shard_ranges
        )

    def iter_chunks(self, source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
        iter_row_chunks = self._row_reader.iter_row_chunks
        if source.line_index:
            chunks = line_join.iter_joined_chunks(iter_row_chunks, source, options, shards)
        else:
            chunks = iter_row_chunks(source, options, shards)
        for index, parse_rows in chunks:
            yield index, partial(_build_records, parse_rows, source.layout.fields, options)


def _build_records(parse_rows: Callable[[], Rows], fields: Fields, options: ReadOptions) -> list[Record]:
    rows = parse_rows()
    records = fhir.to_records(rows, fields, options) if fields.is_fhir else to_records(rows, fields, options)
    records += rows.skipped_records
    return records
