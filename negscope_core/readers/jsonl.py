"""Read JSON Lines. A shard consists of the lines that start in its range of bytes."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import accumulate, islice
from typing import Any, NamedTuple

import orjson

from negscope_core.readers.fields import Fields
from negscope_core.readers.json_document import CONTAINER_KEYS
from negscope_core.readers.json_objects import (
    INVALID_JSON,
    MAX_VALUES,
    NOT_AN_OBJECT,
    SAMPLE_SIZE,
    TOO_DEEP,
    choose_object_fields,
    fill_rows,
)
from negscope_core.readers.rows import Rows
from negscope_core.readers.source import (
    ALL_SHARDS,
    CORRUPT_ARCHIVE,
    TOO_LONG,
    UNDECODABLE,
    Chunks,
    OtherFormatError,
    ReadOptions,
    ShardRange,
    Source,
)
from negscope_core.readers.streams import BOM, Stream, count_bytes, iter_utf8_chunks, probe_stream
from negscope_core.storage.backends import FileMetadata
from negscope_core.storage.decoding import CorruptArchiveError, read_chunks

_BLOCK_BYTES = 1 << 20
_MAX_NUMBERED_BYTES = 1 << 30  # further into a file that is read by offset, counting lines costs too much
_ARRAY_START = re.compile(rb"\s*\[\s*(\{|\]\s*$)")
_MULTILINE_ARRAY_START = re.compile(rb"\s*\[\s*\{[^\n]*(,\s*\n|\n\s*,)|\s*\[[ \t]*[\r\n]\s*\{")
_MULTILINE_OBJECT_START = re.compile(rb'\s*\{([^\n]*[,\[{])?[ \t]*\r?\n\s*["{]')
_CONTAINER = re.compile(rb'"(%b)"\s*:\s*\[\s*\{' % "|".join(CONTAINER_KEYS).encode())


class Layout(NamedTuple):
    stream: Stream
    fields: Fields


class _ParseError(NamedTuple):
    reason: str


def probe_layout(source: Source, options: ReadOptions) -> Layout:
    stream, head = probe_stream(source, options)
    head = head.removeprefix(BOM).strip()
    if stream.has_cr_line_ends:
        head = head.replace(b"\r", b"\n")
    is_one_line = b"\n" not in head
    if _MULTILINE_ARRAY_START.match(head) or (
        is_one_line and (_ARRAY_START.match(head) or _CONTAINER.search(head))
    ):
        raise OtherFormatError("json_document")
    sample = list(islice(_iter_first_lines(source, stream, options), SAMPLE_SIZE))
    objects = [value for value in sample if isinstance(value, dict)]
    if 2 * len(objects) < len(sample) and _ARRAY_START.match(head):
        raise OtherFormatError("json_document")
    if _MULTILINE_OBJECT_START.match(head) and (2 * len(objects) < len(sample) or _CONTAINER.search(head)):
        raise OtherFormatError("json_document")
    is_whole_file = stream.is_sampled_whole and len(sample) < SAMPLE_SIZE
    return Layout(stream, choose_object_fields(objects, is_whole_file, source, options))


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    stream, shard_bytes, size = source.layout.stream, options.shard_bytes, source.entry.size
    if not stream.is_seekable:
        return [ShardRange(ALL_SHARDS, stream.size)]
    return [
        ShardRange(range(index, index + 1), min(shard_bytes, size - start))
        for index, start in enumerate(range(0, size or 1, shard_bytes))
    ]


def iter_row_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]:
    def get_line_number(line_count: int) -> int | None:
        if shards.start * options.shard_bytes > _MAX_NUMBERED_BYTES:
            return None
        return _count_lines_before(source, shards.start, options) + line_count + 1

    line_count = 0
    for offset, block in _iter_line_blocks(source, source.layout.stream, options, shards):
        get_first_line = cache(partial(get_line_number, line_count))
        yield (
            offset // options.shard_bytes,
            partial(_parse_rows, source, options, offset, block, get_first_line),
        )
        line_count += 1 if isinstance(block, str) else count_bytes(block, ord("\n")) + 1


def _iter_first_lines(source: Source, stream: Stream, options: ReadOptions) -> Iterator[Any]:
    for offset, block in _iter_line_blocks(source, stream, options, ALL_SHARDS):
        if isinstance(block, bytes) and block.strip():
            yield from (_parse_line(line) for line in io.BytesIO(block) if not line.isspace())
            if offset + len(block) > _BLOCK_BYTES:
                return


def _iter_line_blocks(
    source: Source, stream: Stream, options: ReadOptions, shards: range
) -> Iterator[tuple[int, bytes | str]]:
    """Yield an offset with whole lines of one shard, or with the reason for rejecting the line there."""
    begin, end = shards.start * options.shard_bytes, shards.stop * options.shard_bytes
    start = offset = max(begin - 1, 0)  # one byte early, to see whether a line starts at `begin`
    pending: list[bytes] | None = [] if start == begin else None  # None: the current line is skipped
    try:
        for chunk in _split_at_shards(iter_utf8_chunks(source, stream, offset), offset, options.shard_bytes):
            if stream.has_cr_line_ends:
                chunk = chunk.replace(b"\r", b"\n")
            first, last = chunk.find(b"\n"), chunk.rfind(b"\n")
            if pending is not None:
                pending.append(chunk if first < 0 else chunk[:first])
                if offset + len(pending[-1]) - start > options.max_record_bytes:
                    pending = None
                    yield start, TOO_LONG
                elif first >= 0:
                    yield start, b"".join(pending)
            if first >= 0:
                if first < last and offset < end:
                    yield offset + first + 1, chunk[first + 1 : last]
                start, pending = offset + last + 1, [chunk[last + 1 :]]
            offset += len(chunk)
            if start >= end or (offset >= end and pending is None):
                return
    except CorruptArchiveError:
        yield start, CORRUPT_ARCHIVE
    else:
        if pending is not None and offset > start:
            yield start, b"".join(pending)


def _split_at_shards(chunks: Iterator[bytes], offset: int, shard_bytes: int) -> Iterator[bytes]:
    for chunk in chunks:
        start = 0
        while start < len(chunk):
            part = chunk[start : start + min(_BLOCK_BYTES, shard_bytes - offset % shard_bytes)]
            yield part
            start, offset = start + len(part), offset + len(part)


@lru_cache(maxsize=4)
def _get_line_count_cache(entry: FileMetadata, shard_bytes: int) -> list[int]:
    """Return the list of, for each shard so far, the line ends before the byte that precedes the shard."""
    return [0]


def _count_lines_before(source: Source, shard: int, options: ReadOptions) -> int:
    """Called only when a record needs its line number. Each process counts a shard's lines once."""
    if shard == 0:
        return 0
    counts, shard_bytes = _get_line_count_cache(source.entry, options.shard_bytes), options.shard_bytes
    line_end = 13 if source.layout.stream.has_cr_line_ends else 10
    for index in range(len(counts), shard + 1):
        offset, total = max((index - 1) * shard_bytes - 1, 0), counts[index - 1]
        for chunk in read_chunks(source.location, offset):
            total += count_bytes(chunk[: index * shard_bytes - 1 - offset], line_end)
            if (offset := offset + len(chunk)) >= index * shard_bytes - 1:
                break
        counts[index : index + 1] = [total]
    return counts[shard] + 1  # includes the line that ends in this shard


def _parse_rows(
    source: Source,
    options: ReadOptions,
    offset: int,
    block: bytes | str,
    get_first_line: Callable[[], int | None],
) -> Rows:
    fields: Fields = source.layout.fields
    if isinstance(block, str):
        lines, line_indexes, values = [], [0], [block]
    else:
        lines = io.BytesIO(block if offset else block.removeprefix(BOM)).readlines()
        line_indexes = [index for index, line in enumerate(lines) if not line.isspace()]
        values = [_parse_line(lines[index]) for index in line_indexes]
    get_offsets = cache(lambda: list(accumulate(map(len, lines), initial=offset)))

    def get_number(row: int) -> int | str:
        index, first_line = line_indexes[row], get_first_line()
        return f"byte {get_offsets()[index]}" if first_line is None else first_line + index

    def get_position(row: int) -> str:
        number = get_number(row)
        return number if isinstance(number, str) else f"line {number}"

    rows = fill_rows(Rows(source, len(values), get_position, get_number), values, fields, options)
    ids = rows.columns.get(fields.id or "id", [])
    if float in map(type, ids):  # orjson rounds an integer of more than 64 bits
        for row in [row for row, id in enumerate(ids) if type(id) is float]:
            if isinstance(exact := _parse_leniently(lines[line_indexes[row]]), dict):
                ids[row] = exact.get(fields.id, ids[row])
    return rows


def _parse_line(line: bytes) -> Any:
    """Return a line's object, or the reason for rejecting it."""
    if len(line) > MAX_VALUES and sum(map(line.count, (b",", b"[", b"{"))) > MAX_VALUES:
        return TOO_LONG
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError, MemoryError:
        value = _parse_leniently(line)
        if isinstance(value, _ParseError):
            return value.reason
    return value if type(value) is dict else NOT_AN_OBJECT


def _parse_leniently(line: bytes) -> Any:
    """Parse what Python and pandas write but orjson refuses: lone surrogates, NaN and raw tabs."""
    try:
        return json.loads(line.removeprefix(BOM).decode(), strict=False)
    except UnicodeDecodeError:
        return _ParseError(UNDECODABLE)
    except RecursionError:
        return _ParseError(TOO_DEEP)
    except ValueError:
        return _ParseError(INVALID_JSON)
