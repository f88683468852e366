"""Extract the notes of one HL7 v2 message: a report for each order of an ORU, or the document of an MDM.

python-hl7 is not used: its file parser logs a segment that precedes a header, which can be note text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from negscope_core.readers.extracted_notes import (
    NEVER_HAD_TEXT,
    ONLY_URL,
    TEXT_COLUMN,
    ExtractedNote,
    NoTextError,
    Outcome,
    decode_attachment,
    decode_base64,
)
from negscope_core.readers.fields import Fields, normalize_field_name
from negscope_core.readers.source import ReadOptions, UnreadableFileError
from negscope_core.readers.versions import MAX_VERSION, convert_hl7_time, parse_version

type Segment = list[str]  # the name, then each field at its number

MALFORMED = "malformed HL7 message"
_RETRACTED = "retracted note (HL7 status)"
_FIELD_PATH = re.compile(r"([A-Z][A-Z0-9]{2})[-.](\d{1,3})(?:\.(\d{1,3}))?", re.IGNORECASE | re.ASCII)
_PATHS_BY_NAME = {
    "id": ("TXA-12.1", "TXA-12.3", "OBR-3.1", "ORC-3.1", "OBR-2.1", "ORC-2.1"),
    "patientid": ("PID-3.1", "PID-2.1"),
    "date": ("TXA-4.1", "TXA-6.1", "OBR-7.1", "MSH-7.1"),
}
_TEXT_TYPES = ("TX", "FT")
_SHORT_TEXT_TYPES = ("ST", "")  # narrative only in a report without measurements
_MEASUREMENT_TYPES = ("NM", "SN", "NA")
_WITHDRAWN_RESULT_STATUSES = ("D", "W")  # OBX-11: deleted, or wrong patient
_UNAVAILABLE_STATUSES = ("CA", "DE", "OB")  # TXA-19: cancelled, deleted or obsolete
_REPLACEMENT_EVENTS, _CANCEL_EVENT = ("T09", "T10"), "T11"


class _Syntax:
    """The separators that MSH-1 and MSH-2 declare."""

    def __init__(self, separators: str) -> None:
        self.field, self.component, self.repetition, self.escape, subcomponent = list(separators)
        self._characters = {"F": self.field, "S": self.component, "R": self.repetition, "E": self.escape}
        self._characters |= {"T": subcomponent, "H": "", "N": "", ".fi": "", ".nf": ""}
        escape = re.escape(self.escape)
        self._escape_sequence = re.compile(
            rf"{escape}([FSTREHN]|\.(?:br|sp|sk|ce|fi|nf|in|ti) ?[+-]?\d*|X(?:[0-9A-Fa-f]{{2}})+){escape}"
        )
        self.segment_start = re.compile(rf"[A-Z][A-Z0-9]{{2}}{re.escape(self.field)}|[BF]TS$")

    def unescape_text(self, value: str) -> str:
        """Repetitions become lines. An unknown escape sequence stays as it is."""
        value = value.replace(self.repetition, "\n")
        return self._escape_sequence.sub(self._decode_escape, value) if self.escape in value else value

    def _decode_escape(self, match: re.Match[str]) -> str:
        sequence = match[1]
        if sequence in self._characters:
            return self._characters[sequence]
        if sequence[0] == "X":
            content = bytes.fromhex(sequence[1:])
            with suppress(UnicodeDecodeError):
                return content.decode()
            return content.decode("cp1252", "replace")
        return {".br": "\n", ".ce": "\n", ".sp": "\n\n", ".sk": " "}.get(sequence[:3], "")


@dataclass(slots=True)
class _Report:
    syntax: _Syntax
    context: dict[str, Segment]  # the last segment of each name before its content
    content: list[Segment] = field(default_factory=list)  # OBX and NTE

    def get_value(self, path: str) -> str:
        """Return the first repetition of a field or component, such as `PID-3.1`."""
        name, number, component = _parse_path(path)
        value = _get_field(self.context.get(name, []), number).partition(self.syntax.repetition)[0]
        if component:
            value = _get_field(value.split(self.syntax.component), component - 1)
        return "" if value == '""' else self.syntax.unescape_text(value).strip()

    def get_named_value(self, name: str) -> str | None:
        """`name` is a key of _PATHS_BY_NAME, or a path."""
        value = next(filter(None, map(self.get_value, _PATHS_BY_NAME.get(name, (name,)))), None)
        return convert_hl7_time(value) if value and name == "date" else value


def choose_message_fields(options: ReadOptions) -> Fields:
    def resolve_name(name: str, role: str) -> str:
        if normalize_field_name(name) in _PATHS_BY_NAME:
            return normalize_field_name(name)
        if _FIELD_PATH.fullmatch(name):
            return name
        raise UnreadableFileError(
            f"no {role} field", f" {name!r}; HL7 has patient_id, date, and positions such as PID-3.1 or OBR-4"
        )

    keep = tuple((name, resolve_name(name, "kept")) for name in options.keep)
    return Fields((("text", TEXT_COLUMN),), resolve_name(options.id_field or "id", "id"), keep)


def extract_notes(
    message: str, generated_id: str, fields: Fields, encoding: str | None
) -> list[ExtractedNote]:
    """`message` starts with `MSH` and its separators."""
    if len(set(message[3:7])) < 4:
        return [ExtractedNote(Outcome.REJECT, MALFORMED)]
    syntax = _get_syntax(message[3:8])
    segments = _split_segments(message, syntax)
    header = _Report(syntax, {"MSH": segments[0]})
    message_type, event = header.get_value("MSH-9.1"), header.get_value("MSH-9.2")
    if not message_type:
        return [ExtractedNote(Outcome.REJECT, MALFORMED)]
    if message_type not in ("ORU", "MDM", "OUL"):
        return [ExtractedNote(Outcome.SKIP, "HL7 message other than ORU or MDM")]
    version = parse_version(convert_hl7_time(header.get_value("MSH-7.1")))
    namespace = f"HL7 {message_type} {header.get_value('MSH-3')} {header.get_value('MSH-4')}"
    id_name, notes = str(fields.id), []
    for index, report in enumerate(_group_reports(segments, syntax, id_name, message_type == "MDM")):
        values = {name: report.get_named_value(name) for name in fields.names[1:]}
        values[id_name] = values[id_name] or (f"{generated_id}.{index + 1}" if index else generated_id)
        outcome, content = _extract_content(report, event, encoding)
        notes.append(ExtractedNote(outcome, content, values, version, namespace))
        parent_id = report.get_value("TXA-13.1") or report.get_value("TXA-13.3")
        is_replacement = event in _REPLACEMENT_EVENTS and id_name == "id"
        if is_replacement and parent_id not in ("", values[id_name]):
            notes.append(
                ExtractedNote(Outcome.DELETION, _RETRACTED, {"id": parent_id}, MAX_VERSION, namespace)
            )
    return notes


@lru_cache(maxsize=8)
def _get_syntax(separators: str) -> _Syntax:
    return _Syntax(separators.ljust(5, "&"))


@lru_cache(maxsize=256)
def _parse_path(path: str) -> tuple[str, int, int]:
    name, number, component = _FIELD_PATH.findall(path)[0]
    return name.upper(), int(number), int(component or 0)


def _get_field(segment: Segment, number: int) -> str:
    return segment[number] if number < len(segment) else ""


def _split_segments(message: str, syntax: _Syntax) -> list[Segment]:
    """A line without a segment name continues the segment before it, as does an ADD segment."""
    segments: list[list[str]] = []
    for line in message.partition("\x1c")[0].replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        if segments and line.startswith(f"ADD{syntax.field}"):
            segments[-1].append(line[4:])
        elif not segments or syntax.segment_start.match(line):
            segments.append([line])
        else:
            segments[-1].append("\n" + line)
    fields = ["".join(parts).rstrip("\n\x0b\x1a\ufeff").split(syntax.field) for parts in segments]
    fields[0].insert(1, syntax.field)  # MSH-1 is the separator itself
    return fields


def _group_reports(
    segments: list[Segment], syntax: _Syntax, id_name: str, is_document: bool
) -> Iterator[_Report]:
    """Orders of one message that share an id and a patient are one report."""
    context: dict[str, Segment] = {}
    reports: list[_Report] = []
    is_in_report = False
    for segment in segments:
        name = segment[0]
        if name not in ("OBX", "NTE"):
            context[name] = segment
            is_in_report &= is_document or name not in ("OBR", "PID")
        # An MDM's orders precede its TXA, and are only context.
        if not is_in_report and name in ("OBX", "TXA" if is_document else "OBR"):
            reports.append(_Report(syntax, dict(context)))
            is_in_report = True
        if is_in_report and name in ("OBX", "NTE"):
            reports[-1].content.append(segment)
    merged: dict[object, _Report] = {}
    for index, report in enumerate(reports):
        key = (report.get_named_value(id_name) or index, report.get_named_value("patientid"))
        if merged.setdefault(key, report) is not report:
            merged[key].content += report.content
    yield from merged.values() or [_Report(syntax, context)]


def _extract_content(report: _Report, event: str, encoding: str | None) -> tuple[Outcome, str]:
    """Return the outcome, with the text or the reason."""
    results = [segment for segment in report.content if segment[0] == "OBX"]
    segments = [
        segment for segment in report.content if _get_field(segment, 11) not in _WITHDRAWN_RESULT_STATUSES
    ]
    is_withdrawn = (
        event == _CANCEL_EVENT
        or report.get_value("TXA-19.1") in _UNAVAILABLE_STATUSES
        or report.get_value("OBR-25.1") in ("X", *_WITHDRAWN_RESULT_STATUSES)
        or (bool(results) and not any(segment[0] == "OBX" for segment in segments))
    )
    try:
        text = _join_results(report.content if is_withdrawn else segments, report.syntax, encoding)
    except NoTextError as error:
        return (Outcome.RETRACTION, _RETRACTED) if is_withdrawn else (Outcome.REJECT, str(error))
    if is_withdrawn:
        return (Outcome.RETRACTION if text.strip() else Outcome.DELETION), _RETRACTED
    return (Outcome.DOCUMENT, text) if text.strip() else (Outcome.SKIP, NEVER_HAD_TEXT)


def _join_results(segments: list[Segment], syntax: _Syntax, encoding: str | None) -> str:
    """Join the narrative of OBX and NTE `segments`. Only without one is an attachment read."""
    value_types = [_get_field(segment, 2) if segment[0] == "OBX" else "NTE" for segment in segments]
    has_measurements = any(value_type in _MEASUREMENT_TYPES for value_type in value_types)
    text_types = {*_TEXT_TYPES, *(() if has_measurements else _SHORT_TEXT_TYPES)}
    has_attachment = "ED" in value_types or "RP" in value_types
    if not text_types.isdisjoint(value_types) or not (has_measurements or has_attachment):
        text_types.add("NTE")
    lines = [
        syntax.unescape_text(_get_field(segment, 3 if value_type == "NTE" else 5))
        for segment, value_type in zip(segments, value_types, strict=True)
        if value_type in text_types
    ]
    # RTF is cut into segments at any character.
    separator = "" if lines and lines[0].startswith("{\\rtf") else "\n"
    text = separator.join("" if line == '""' else line for line in lines)
    if not has_attachment or (has_measurements and not text.strip()):
        return text
    attachments = [
        _get_field(segment, 5).split(syntax.component, 4)
        for segment, value_type in zip(segments, value_types, strict=True)
        if value_type == "ED"
    ]
    try:
        attached_text = _decode_attachments(attachments, syntax, encoding)
    except NoTextError:
        if text.strip():
            return text
        raise
    return max(text, attached_text, key=len)  # the shorter is a summary or a pointer to the other


def _decode_attachments(attachments: list[list[str]], syntax: _Syntax, encoding: str | None) -> str:
    """Join ED values, each a source, type, subtype, encoding and data. They are parts of one document."""
    if not attachments:
        raise NoTextError(ONLY_URL)
    subtype, data_encoding = (_get_field(attachments[0], index).lower() for index in (2, 3))
    parts = [syntax.unescape_text(components[-1]) for components in attachments]
    if data_encoding == "base64":
        # Each part is either encoded on its own, or a slice of the encoded whole.
        is_padded = any(part.rstrip().endswith("=") for part in parts[:-1])
        content = b"".join(map(decode_base64, parts if is_padded else ["".join(parts)]))
    elif data_encoding == "hex":
        try:
            content = bytes.fromhex("".join(parts))
        except ValueError:
            raise NoTextError(MALFORMED) from None
    else:
        content, encoding = "".join(parts).encode(), "utf-8"
    subtype = subtype.rpartition("/")[2]
    return decode_attachment(content, "" if subtype in ("", "txt", "text") else f"text/{subtype}", encoding)
