"""Read JSON that is not one object a line: an array, a FHIR Bundle, or indented objects.

The file is streamed, and `json` parses one record at a time. A shard consists of the records that start in
its range of characters.
"""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import batched, groupby, islice
from typing import Any, NamedTuple

from negscope_core.readers.fields import TEXT_NAMES, Fields, normalize_field_name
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
    ReadOptions,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.readers.streams import Stream, iter_utf8_chunks, probe_stream
from negscope_core.storage.decoding import CorruptArchiveError

# The keys under which a top-level object may hold the array of records. `entry` is a Bundle's.
CONTAINER_KEYS = ("entry", "notes", "documents", "data", "records", "rows", "results", "items", "value")
_BUNDLE_ENTRY_KEYS = ("resource", "request", "fullUrl")
_UNREAD_SUFFIX = "; the rest of the file is unread"
_BATCH_SIZE = 1000
_MAX_SAMPLE_CHARS = 1 << 20
_WHITESPACE = re.compile(r"[ \t\r\n\ufeff]*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(strict=False)


class Layout(NamedTuple):
    stream: Stream
    fields: Fields


class _DocumentError(Exception):
    """Nothing after the current offset can be parsed. The message is the reject reason."""


def probe_layout(source: Source, options: ReadOptions) -> Layout:
    stream, _ = probe_stream(source, options)
    sample = []
    for offset, value in islice(_iter_records(source, stream, options), SAMPLE_SIZE):
        sample.append(value)
        if offset > _MAX_SAMPLE_CHARS:
            break
    objects = [value for value in sample if isinstance(value, dict)]
    if sample and not objects and sample[-1].endswith(_UNREAD_SUFFIX):
        raise UnreadableFileError(sample[-1].removesuffix(_UNREAD_SUFFIX))
    is_whole_file = stream.is_sampled_whole and len(sample) < SAMPLE_SIZE
    return Layout(stream, choose_object_fields(objects, is_whole_file, source, options))


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [ShardRange(ALL_SHARDS, source.layout.stream.size)]


def iter_row_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[Rows]:
    records = _iter_records(source, source.layout.stream, options)
    first_number = 1
    for shard, shard_records in groupby(records, lambda record: record[0] // options.shard_bytes):
        for batch in batched(shard_records, _BATCH_SIZE, strict=False):
            yield shard, partial(_build_rows, source, options, first_number, [value for _, value in batch])
            first_number += len(batch)


def _build_rows(source: Source, options: ReadOptions, first_number: int, values: list[Any]) -> Rows:
    rows = Rows(
        source, len(values), lambda row: f"record {first_number + row}", lambda row: first_number + row
    )
    return fill_rows(rows, values, source.layout.fields, options)


class _Scanner:
    """A window on the file's text, from which punctuation and whole values are consumed."""

    def __init__(self, chunks: Iterator[bytes], max_value_length: int) -> None:
        self._chunks = codecs.iterdecode(chunks, "utf-8", "surrogateescape")
        self._max_value_length = max_value_length
        self._buffer, self._index, self._buffer_offset = "", 0, 0
        self._is_corrupt = False
        self._has_undecoded_bytes = False  # in the buffer
        self.is_value_undecodable = False  # set by parse_value, and cleared by the caller

    @property
    def offset(self) -> int:
        return self._buffer_offset + self._index

    def peek_character(self) -> str:
        """Skip white space, and return the next character, or an empty string at the end of the file."""
        while True:
            self._index = _WHITESPACE.match(self._buffer, self._index).end()  # type: ignore[union-attr]
            if self._index < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._index : self._index + 1]

    def consume_character(self, character: str) -> bool:
        is_next = self.peek_character() == character
        self._index += is_next
        return is_next

    def iter_items(self, closing_bracket: str) -> Iterator[None]:
        """Stop before each item of an open array or object. A missing or trailing comma is tolerated."""
        while not self.consume_character(closing_bracket):
            yield
            self.consume_character(",")

    def parse_value(self) -> Any:
        self.peek_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._index)
            except RecursionError:
                raise _DocumentError(TOO_DEEP + _UNREAD_SUFFIX) from None
            except ValueError:
                if self._extend_buffer():
                    continue
                raise _DocumentError(INVALID_JSON + _UNREAD_SUFFIX) from None
            # A number near the end of the buffer may continue in the next chunk.
            if type(value) in (int, float) and end + 2 >= len(self._buffer) and self._extend_buffer():
                continue
            if self._has_undecoded_bytes and _UNDECODED_BYTE.search(self._buffer, self._index, end):
                self.is_value_undecodable = True
            self._index = end
            return value

    def _extend_buffer(self) -> bool:
        """Double the unconsumed text, so that parsing it again takes linear time. Return false at the end."""
        if self._is_corrupt:
            raise _DocumentError(CORRUPT_ARCHIVE)
        parts = [self._buffer[self._index :]]
        length = unconsumed_length = len(parts[0])
        if length > self._max_value_length:
            raise _DocumentError(f"{INVALID_JSON}, or {TOO_LONG}{_UNREAD_SUFFIX}")
        try:
            while length <= min(2 * unconsumed_length, self._max_value_length):
                parts.append(next(self._chunks))
                length += len(parts[-1])
        except StopIteration:
            if length == unconsumed_length:
                return False
        except CorruptArchiveError:
            self._is_corrupt = True
        self._buffer, self._index, self._buffer_offset = "".join(parts), 0, self.offset
        if length > MAX_VALUES and sum(map(self._buffer.count, ",[{")) > MAX_VALUES:
            raise _DocumentError(f"{INVALID_JSON}, or {TOO_LONG}{_UNREAD_SUFFIX}")
        self._has_undecoded_bytes = not self._buffer.isascii() and bool(_UNDECODED_BYTE.search(self._buffer))
        return True


def _iter_records(source: Source, stream: Stream, options: ReadOptions) -> Iterator[tuple[int, Any]]:
    """Yield the offset of each record, with its object or the reason for rejecting it."""
    scanner = _Scanner(iter_utf8_chunks(source, stream), options.max_record_bytes)
    text_names = set(map(normalize_field_name, options.text_fields or TEXT_NAMES))
    offset = 0
    try:
        while scanner.peek_character():
            for offset, value in _iter_top_level_value(scanner, text_names):
                if scanner.is_value_undecodable:
                    value, scanner.is_value_undecodable = UNDECODABLE, False
                elif type(value) is not dict:
                    value = NOT_AN_OBJECT
                yield offset, value
    except _DocumentError as error:
        yield offset, str(error)


def _iter_top_level_value(scanner: _Scanner, text_names: set[str]) -> Iterator[tuple[int, Any]]:
    if scanner.consume_character("["):
        yield from _iter_array(scanner)
    elif scanner.consume_character("{"):
        yield from _iter_object(scanner, text_names)
    else:
        raise _DocumentError(INVALID_JSON + _UNREAD_SUFFIX)


def _iter_array(scanner: _Scanner) -> Iterator[tuple[int, Any]]:
    for _ in scanner.iter_items("]"):
        yield scanner.offset, scanner.parse_value()


def _iter_object(scanner: _Scanner, text_names: set[str]) -> Iterator[tuple[int, Any]]:
    """Yield the records that an object contains, or else the object. An entry becomes a Bundle of one."""

    def has_text(item: Any) -> bool:
        return isinstance(item, dict) and not text_names.isdisjoint(map(normalize_field_name, item))

    members: dict[str, Any] = {}
    offset, is_container = scanner.offset, False
    for _ in scanner.iter_items("}"):
        key = scanner.parse_value()
        if not isinstance(key, str) or not scanner.consume_character(":"):
            raise _DocumentError(INVALID_JSON + _UNREAD_SUFFIX)
        may_be_container = members.get("resourceType", "Bundle") == "Bundle" and not has_text(members)
        if not (key in CONTAINER_KEYS and may_be_container and scanner.consume_character("[")):
            members[key] = scanner.parse_value()
            continue
        items: list[Any] = []
        for item_offset, item in _iter_array(scanner):
            if key == "entry" and isinstance(item, dict) and any(map(item.get, _BUNDLE_ENTRY_KEYS)):
                item = {**members, "resourceType": "Bundle", "entry": [item]}
            elif not (is_container or has_text(item)) and len(items) < SAMPLE_SIZE:
                items.append(item)
                continue
            yield from ((item_offset, earlier_item) for earlier_item in [*items, item])
            items, offset, is_container = [], item_offset, True
        members[key] = items
    if not is_container or (has_text(members) and "resourceType" not in members):
        yield offset, members
