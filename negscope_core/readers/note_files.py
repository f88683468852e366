"""Read a file that is one note: plain text, HTML, RTF or C-CDA. Markup stays in the note's text.

Spreadsheets, databases and interface engines save many notes as .txt too, which raises OtherFormatError.
"""

import os
import re

from negscope_core.data.records import Document, Reject, SkippedRecord
from negscope_core.readers import cda
from negscope_core.readers.rows import is_too_long
from negscope_core.readers.source import (
    CORRUPT_ARCHIVE,
    TOO_LONG,
    UNDECODABLE,
    Chunks,
    OtherFormatError,
    ReadOptions,
    Record,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.readers.streams import probe_stream
from negscope_core.readers.table_header import is_table
from negscope_core.storage.decoding import (
    GZIP_SIGNATURE,
    CorruptArchiveError,
    decode_text,
    detect_binary_format,
    strip_compression_suffix,
)
from negscope_core.storage.filesystem import read_bytes

_MAX_UNPROBED_BYTES = 1 << 16  # a directory can hold millions of small files, so each is opened only once
# Each group is named after the format whose files start with it.
_OTHER_FORMAT = re.compile(
    r"\s*(?:(?P<hl7>(?:MSH|FHS|BHS)\|\^~)"
    r'|(?P<jsonl>(?:\[\s*)?\{\s*"(?is:.{0,2000}?)(?<=")(?i:(?:note_)?text|resourceType)"\s*:)'
    r"|(?P<cda>(?:<[?!][^>]*>\s*){0,9}<(?:\w+:)?ClinicalDocument\b))"
)


def probe_layout(source: Source, options: ReadOptions) -> None:
    if source.format == "markup" or (source.entry.size <= _MAX_UNPROBED_BYTES and not source.named):
        return
    try:
        _, head = probe_stream(source, options)
    except UnreadableFileError:
        return  # reading it gives a reject with the same reason
    if source.format == "cda":
        cda.check_is_cda(head)
    else:
        _check_is_one_note(head.decode("utf-8-sig", "surrogateescape"), options)


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [ShardRange(range(1), source.entry.size)]


def iter_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
    yield 0, lambda: _read_records(source, options)


def _check_is_one_note(text: str, options: ReadOptions) -> None:
    if match := _OTHER_FORMAT.match(text):
        raise OtherFormatError(str(match.lastgroup))
    if is_table(text, options):
        raise OtherFormatError("delimited")


def _read_records(source: Source, options: ReadOptions) -> list[Record]:
    uncompressed_name = strip_compression_suffix(source.name)
    note_id = os.path.splitext(uncompressed_name)[0]
    try:
        content = _read_content(source, uncompressed_name != source.name, options.max_record_bytes)
        if source.format == "cda":
            return cda.to_records(content, source, note_id, options)
        text = decode_text(content, options.encoding)
        if source.format == "plain_text":
            _check_is_one_note(text, options)
        if not is_too_long(text, options.max_text_bytes):
            return [Document(note_id, text, passthrough_fields=dict.fromkeys(options.keep) or None)]
        reason = TOO_LONG
    except UnreadableFileError as error:
        if error.holds_no_notes:
            return [SkippedRecord(source.location, "file", error.reason)]
        reason = error.reason
    except CorruptArchiveError:
        reason = CORRUPT_ARCHIVE
    except UnicodeError:
        reason = UNDECODABLE
    return [Reject(source.location, "file", reason, note_id)]


def _read_content(source: Source, is_compressed: bool, max_bytes: int) -> bytes:
    if source.entry.size > max_bytes:
        raise UnreadableFileError(TOO_LONG)
    is_streamed = is_compressed or source.open_member
    content = b"" if is_streamed else read_bytes(source.location)
    if is_streamed or content.startswith(GZIP_SIGNATURE):
        buffer = bytearray()
        for chunk in source.read_chunks():
            buffer += chunk
            if len(buffer) > max_bytes:
                raise UnreadableFileError(TOO_LONG)
        content = bytes(buffer)
    if reason := detect_binary_format(content):
        raise UnreadableFileError(reason)
    return content
