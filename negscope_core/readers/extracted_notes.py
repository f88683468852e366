"""Convert the notes extracted from FHIR resources, HL7 messages and C-CDA documents to records."""

import binascii
import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from negscope_core.data.records import Document, Retraction, SkippedRecord
from negscope_core.readers.fields import Fields
from negscope_core.readers.rows import Rows, to_records
from negscope_core.readers.source import UNDECODABLE, ReadOptions, Record
from negscope_core.storage.decoding import decode_text, detect_binary_format

TEXT_COLUMN = "attachment.data"
NEVER_HAD_TEXT = "report that never had text"
NOT_TEXT = "attachment is not plain text"
ONLY_URL = "attachment is only a URL"
NO_DATA = "attachment has no data"
# The media types that hold a note, from the most to the least preferred form of one document.
TEXT_MEDIA_TYPES = (
    ("text/plain", "", "text/markdown"),
    ("text/html", "application/xhtml+xml", "application/html"),
    ("text/rtf", "application/rtf", "application/x-rtf", "text/richtext"),
)
_CHARSET = re.compile(r';\s*charset\s*=\s*"?([\w.:-]+)')


class Outcome(Enum):
    DOCUMENT = auto()
    REJECT = auto()
    RETRACTION = auto()  # a note marked as wrong: a reject that withdraws its id
    DELETION = auto()  # withdraws its id, and is no reject
    SKIP = auto()


@dataclass(slots=True)
class ExtractedNote:
    outcome: Outcome
    content: str  # the text of a DOCUMENT, and otherwise the reason
    values: dict[str, Any] = field(default_factory=dict)  # the id and the kept fields, by name
    version: int = 0
    id_namespace: str = ""
    label: str | None = None  # its `field`, if one record has several texts


class NoTextError(Exception):
    """The message is the reject reason."""


def build_records(
    notes: list[tuple[int, ExtractedNote]], rows: Rows, fields: Fields, options: ReadOptions
) -> list[Record]:
    """Each of `notes` comes with the index in `rows` of the resource or message that holds it."""
    columns = {name: [note.values.get(name) for _, note in notes] for name in fields.names}
    columns[TEXT_COLUMN] = [note.content for _, note in notes]
    note_rows = Rows(
        rows.source,
        len(notes),
        lambda index: rows.get_position(notes[index][0]),
        lambda index: rows.get_number(notes[index][0]),
        columns,
        {index: note.content for index, (_, note) in enumerate(notes) if note.outcome != Outcome.DOCUMENT},
    )
    records = to_records(note_rows, fields, options)
    for index, (record, (_, note)) in enumerate(zip(records, notes, strict=True)):
        if isinstance(record, Document):
            record.version, record.id_namespace = note.version, note.id_namespace
            if note.label:
                record.passthrough_fields = {"field": note.label, **(record.passthrough_fields or {})}
        elif note.outcome == Outcome.SKIP:
            records[index] = SkippedRecord(record.source, record.position, record.reason, record.id)
        elif note.outcome in (Outcome.RETRACTION, Outcome.DELETION):
            reject = (record.source, record.position, record.reason, record.id)
            is_deletion = note.outcome == Outcome.DELETION and record.id is not None
            records[index] = Retraction(*reject, note.version, note.id_namespace, is_deletion)
    return records


@lru_cache(maxsize=64)
def parse_content_type(content_type: str) -> tuple[str, str | None]:
    """Return the media type and the charset."""
    charset = _CHARSET.search(content_type.lower())
    return content_type.partition(";")[0].strip().lower(), charset[1] if charset else None


def decode_base64(data: str) -> bytes:
    try:
        return binascii.a2b_base64(data, strict_mode=True)
    except ValueError:
        try:  # FHIR and XML allow white space in base64
            return binascii.a2b_base64("".join(data.split()), strict_mode=True)
        except ValueError:
            raise NoTextError("attachment is not valid base64") from None


def decode_attachment(content: bytes, content_type: str, encoding: str | None) -> str:
    """Return the text of an attachment of plain text, HTML or RTF, or raise NoTextError."""
    media_type, charset = parse_content_type(content_type)
    if not any(media_type in group for group in TEXT_MEDIA_TYPES):
        raise NoTextError(NOT_TEXT)
    if detect_binary_format(content) or (
        not media_type and (content.startswith(b"<?xml") or b"\0" in content)
    ):
        raise NoTextError(NOT_TEXT)
    if not content:
        raise NoTextError(NO_DATA)
    try:
        return decode_text(content, charset or encoding)
    except ValueError, LookupError:
        raise NoTextError(UNDECODABLE) from None
