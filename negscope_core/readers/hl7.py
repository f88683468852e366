"""Read a file of HL7 v2 messages, with or without batch headers and MLLP framing.

A shard consists of the messages that start in its range of bytes.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple

from negscope_core.readers import hl7_messages
from negscope_core.readers.extracted_notes import ExtractedNote, Outcome, build_records
from negscope_core.readers.fields import Fields
from negscope_core.readers.rows import Rows
from negscope_core.readers.source import (
    ALL_SHARDS,
    CORRUPT_ARCHIVE,
    TOO_LONG,
    UNDECODABLE,
    Chunks,
    ReadOptions,
    Record,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.readers.streams import BOM, Stream, iter_utf8_chunks, probe_stream
from negscope_core.storage.decoding import CorruptArchiveError

# The field separator and four encoding characters follow the name of a message's first segment.
_MESSAGE_START = re.compile(rb"MSH(?<=[\r\n\x0b\x1c\xbf]MSH)[^\w\s]{4}")
_MESSAGE_START_BYTES = 8
_DATA_SEGMENT = re.compile(rb"[\r\n](OB[RX]|TXA)[^\w\s]")
_BATCH_SIZE = 500


class Layout(NamedTuple):
    stream: Stream
    fields: Fields


def probe_layout(source: Source, options: ReadOptions) -> Layout:
    stream, head = probe_stream(source, options)
    head = head.removeprefix(BOM).strip()
    if head and not (_MESSAGE_START.search(b"\n" + head) or head.startswith((b"FHS", b"BHS"))):
        raise UnreadableFileError("not HL7 v2, since it has no MSH segment")
    return Layout(stream, hl7_messages.choose_message_fields(options))


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [ShardRange(ALL_SHARDS, source.layout.stream.size)]


def iter_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
    messages = _iter_messages(iter_utf8_chunks(source, source.layout.stream), options.max_record_bytes)
    first_number = 1
    for shard, shard_messages in groupby(messages, lambda message: message[0] // options.shard_bytes):
        for batch in batched(shard_messages, _BATCH_SIZE, strict=False):
            yield shard, partial(_parse_messages, source, options, first_number, [item for _, item in batch])
            first_number += len(batch)


def _iter_messages(chunks: Iterator[bytes], max_bytes: int) -> Iterator[tuple[int, bytes | str]]:
    """Yield each message's offset with its bytes, or with the reason for rejecting it."""
    buffer = bytearray(b"\n")
    buffer_offset = message_offset = search_start = 0

    def iter_finished_message(end: int) -> Iterator[tuple[int, bytes | str]]:
        if buffer_offset + end - message_offset > max_bytes:
            yield message_offset, TOO_LONG
            return
        message = bytes(buffer[message_offset - buffer_offset : end])
        if message_offset:
            yield message_offset, message
        elif _DATA_SEGMENT.search(message):  # batch headers may precede the first message, but no content
            yield message_offset, hl7_messages.MALFORMED

    try:
        for chunk in chunks:
            buffer += chunk
            for start in [match.start() for match in _MESSAGE_START.finditer(buffer, search_start)]:
                if buffer_offset + start > message_offset:
                    yield from iter_finished_message(start)
                    message_offset = buffer_offset + start
            is_too_long = buffer_offset + len(buffer) - message_offset > max_bytes + _MESSAGE_START_BYTES
            consumed_count = (
                len(buffer) - _MESSAGE_START_BYTES if is_too_long else message_offset - buffer_offset
            )
            del buffer[:consumed_count]
            buffer_offset += consumed_count
            search_start = max(len(buffer) - _MESSAGE_START_BYTES, 0)
    except CorruptArchiveError:
        yield message_offset, CORRUPT_ARCHIVE
    else:
        yield from iter_finished_message(len(buffer))


def _parse_messages(
    source: Source, options: ReadOptions, first_number: int, messages: list[bytes | str]
) -> list[Record]:
    fields: Fields = source.layout.fields
    notes: list[tuple[int, ExtractedNote]] = []
    for row, message in enumerate(messages):
        if isinstance(message, str):
            notes.append((row, ExtractedNote(Outcome.REJECT, message)))
            continue
        try:
            text = message.decode()
        except UnicodeDecodeError:
            notes.append((row, ExtractedNote(Outcome.REJECT, UNDECODABLE)))
            continue
        generated_id = f"{source.name}:{first_number + row}"
        notes += [
            (row, note) for note in hl7_messages.extract_notes(text, generated_id, fields, options.encoding)
        ]
    rows = Rows(
        source, len(messages), lambda row: f"message {first_number + row}", lambda row: first_number + row
    )
    return build_records(notes, rows, fields, options)
