"""Read a source of any format, shard by shard."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import cache, partial

from negscope_core.data.records import Reject, SkippedRecord
from negscope_core.errors import InputError
from negscope_core.readers import in_memory, note_files, partitions
from negscope_core.readers.file_types import COMPANION_FILE, is_companion_table
from negscope_core.readers.source import (
    ALL_SHARDS,
    UNKNOWN_SHARD_COUNT,
    Chunks,
    OtherFormatError,
    Reader,
    ReadOptions,
    Record,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.readers.tables import TableReader
from negscope_core.storage.digests import get_placeholder_digest
from negscope_core.storage.filesystem import ArchivedObjectError

_NOTE_FILE_FORMATS = ("plain_text", "markup", "cda")


@cache
def get_reader(format: str) -> Reader:
    """Return the reader of `Source.format`. Each is imported on first use, with its libraries."""
    match format:
        case "given":
            return in_memory
        case "plain_text" | "markup" | "cda":
            return note_files
        case "jsonl":
            from negscope_core.readers import jsonl

            return TableReader(jsonl)
        case "json_document":
            from negscope_core.readers import json_document

            return TableReader(json_document)
        case "delimited":
            from negscope_core.readers import delimited

            return TableReader(delimited)
        case "parquet":
            from negscope_core.readers import parquet

            return TableReader(parquet)
        case "xlsx":
            from negscope_core.readers import xlsx

            return TableReader(xlsx)
        case "hl7":
            from negscope_core.readers import hl7

            return hl7
        case "zip" | "tar":
            from negscope_core.readers.archives import ArchiveReader

            return ArchiveReader(probe_source, _iter_chunks)
    raise ValueError(f"no reader has the format {format!r}")


def probe_source(source: Source, options: ReadOptions) -> UnreadableFileError | None:
    """Set `source.layout`. An unreadable file raises InputError if it was named, or else is one reject."""
    try:
        partitions.probe_with_partitions(_probe_layout, source, options)
    except UnreadableFileError as error:
        if source.named:
            raise InputError(f"{source.location}: {error}") from None
        if error.reason.startswith("no text") and is_companion_table(source.name):
            error.reason, error.holds_no_notes = COMPANION_FILE, True
        record_type = SkippedRecord if error.holds_no_notes else Reject
        source.format, source.layout = "given", [[record_type(source.location, "file", error.reason)]]
        return error
    return None


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return get_reader(source.format).get_shard_ranges(source, options)


class Shard:
    """One shard's records, which must be read before the next shard is requested."""

    def __init__(self, index: int, chunks: _ChunkCursor) -> None:
        self.index = index
        self._chunks = chunks

    def __iter__(self) -> Iterator[Record]:
        while self._chunks.shard_index == self.index:
            yield from self._chunks.parse_chunk()
            self._chunks.advance()

    @property
    def ends_reading(self) -> bool:
        """Whether no record follows. Valid once this shard's records have been read."""
        return self._chunks.shard_index == UNKNOWN_SHARD_COUNT


def read_shards(
    source: Source,
    options: ReadOptions,
    shards: range = ALL_SHARDS,
    selected_shards: Container[int] | None = None,
) -> Iterator[Shard]:
    """Yield the `selected_shards` of a probed source in `shards`, which starts where a shard range does."""
    chunks = _ChunkCursor(_iter_chunks(source, options, shards))
    for index in shards:
        if chunks.shard_index == UNKNOWN_SHARD_COUNT == shards.stop and index > shards.start:
            return
        if selected_shards is None or index in selected_shards:
            yield Shard(index, chunks)
        while chunks.shard_index == index:
            chunks.advance()


def read_records(source: Source, options: ReadOptions) -> Iterator[Record]:
    """Yield every record of a probed source, in order."""
    for _, parse_chunk in _iter_chunks(source, options, ALL_SHARDS):
        yield from parse_chunk()


class _ChunkCursor:
    def __init__(self, chunks: Chunks[list[Record]]) -> None:
        self._chunks = chunks
        self.advance()

    def advance(self) -> None:
        self.shard_index, self.parse_chunk = next(self._chunks, (UNKNOWN_SHARD_COUNT, list))


def _probe_layout(source: Source, options: ReadOptions) -> None:
    try:
        if source.digest == get_placeholder_digest(source.location):
            raise ArchivedObjectError
        source.layout = get_reader(source.format).probe_layout(source, options)
    except ArchivedObjectError:
        raise UnreadableFileError("object is archived", "; restore it and run again") from None
    except OtherFormatError as error:
        source.format = error.format
        _probe_layout(source, options)


def _iter_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
    file_options = partitions.omit_kept_fields(options, source.partition_values)
    for index, parse_chunk in get_reader(source.format).iter_chunks(source, file_options, shards):
        if source.format in _NOTE_FILE_FORMATS:
            parse_chunk = partial(_parse_note_file, parse_chunk, source, file_options)
        if source.partition_values:
            parse_chunk = partial(partitions.add_partition_values, parse_chunk, source, options)
        yield index, parse_chunk


def _parse_note_file(
    parse_chunk: Callable[[], list[Record]], source: Source, options: ReadOptions
) -> list[Record]:
    """Small files are not probed, so only parsing shows that one is in another format."""
    try:
        return parse_chunk()
    except OtherFormatError as error:
        source = replace(source, format=error.format, named=False)
    probe_source(source, options)
    return list(read_records(source, options))
