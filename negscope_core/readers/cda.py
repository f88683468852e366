"""Extract the note from a C-CDA document: each section's title and narrative. Coded entries are not read."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from negscope_core.readers.extracted_notes import (
    NEVER_HAD_TEXT,
    NO_DATA,
    NOT_TEXT,
    ONLY_URL,
    TEXT_COLUMN,
    ExtractedNote,
    NoTextError,
    Outcome,
    build_records,
    decode_attachment,
    decode_base64,
)
from negscope_core.readers.fields import Fields, normalize_field_name
from negscope_core.readers.rows import Rows
from negscope_core.readers.source import TOO_LONG, ReadOptions, Record, Source, UnreadableFileError
from negscope_core.readers.versions import MAX_VERSION, convert_hl7_time, parse_version
from negscope_core.storage.decoding import decode_text

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MEDIA_TYPES = ("application/xml", "text/xml", "application/hl7-cda+xml", "application/hl7-v3+xml")
_MAX_ELEMENTS = 2_000_000
_MAX_PROLOG_BYTES = 1 << 18
_ROOT_TAG = re.compile(rb"<(\w+:)?ClinicalDocument\b")
# Block boundaries are marked with characters that XML cannot contain, so that adjacent ones can be merged.
_LINE_END, _CELL_END, _LINE_BREAK = "\x01\x02\x03"
_BLOCK_TAGS = ("paragraph", "list", "item", "table", "tr", "caption", "footnote")
_LINE_ENDS = re.compile(r"[\s\x01\x02]{2,}|[\x01\x02\n]")


def check_is_cda(content: bytes) -> None:
    if not _ROOT_TAG.search(content[:_MAX_PROLOG_BYTES].replace(b"\0", b"")):  # UTF-16 has NUL bytes
        raise UnreadableFileError("XML other than C-CDA", holds_no_notes=True)


def extract_text(content: bytes, encoding: str | None) -> str:
    """Return the text of a document that is an attachment, or raise NoTextError."""
    try:
        check_is_cda(content)
    except UnreadableFileError:
        raise NoTextError(NOT_TEXT) from None
    if text := _extract_body(_parse_document(content, encoding), encoding):
        return text
    raise NoTextError(NO_DATA)


def to_records(content: bytes, source: Source, default_id: str, options: ReadOptions) -> list[Record]:
    """Return the document's note, and a deletion of the document that it replaces."""
    check_is_cda(content)
    notes = [ExtractedNote(Outcome.DOCUMENT, "", {"id": default_id})]
    try:
        document = _parse_document(content, options.encoding)
        notes = _describe_document(document, default_id)
        notes[0].content = _extract_body(document, options.encoding)
        if not notes[0].content:
            notes = [ExtractedNote(Outcome.SKIP, NEVER_HAD_TEXT)]
    except NoTextError as error:
        notes = [ExtractedNote(Outcome.REJECT, str(error), notes[0].values)]
    fields = Fields(
        (("text", TEXT_COLUMN),), "id", tuple((key, normalize_field_name(key)) for key in options.keep)
    )
    rows = Rows(source, 1, lambda _: "file", lambda _: 1)
    return build_records([(0, note) for note in notes], rows, fields, options)


def _parse_document(content: bytes, encoding: str | None) -> Element:
    """Parse `content` with entities forbidden, and remove the namespace from each tag."""
    from defusedxml import DefusedXmlException, ElementTree

    if content.count(b"<") > 2 * _MAX_ELEMENTS:
        raise NoTextError(TOO_LONG)
    try:
        try:
            document = ElementTree.fromstring(content)
        except (
            ElementTree.ParseError,
            LookupError,
        ):  # the declared encoding may be wrong, or follow a blank line
            document = ElementTree.fromstring(decode_text(content, encoding).lstrip())
    except DefusedXmlException:
        raise NoTextError("XML declares entities") from None
    except ElementTree.ParseError, ValueError:
        raise NoTextError("not valid XML") from None
    for element in document.iter():
        element.tag = element.tag.rpartition("}")[2]
    documents = list(document.iter("ClinicalDocument"))
    if len(documents) != 1:
        raise NoTextError("XML does not hold exactly one ClinicalDocument")
    return documents[0]


def _get_attribute(element: Element, path: str, name: str) -> str:
    child = element.find(path)
    return "" if child is None else child.get(name, "")


def _get_id(element: Element, path: str) -> tuple[str, str]:
    """Return an identifier and its namespace: an extension is unique only within its root."""
    root, extension = _get_attribute(element, path, "root"), _get_attribute(element, path, "extension")
    return (extension, f"CDA {root}") if extension else (root, "CDA")


def _describe_document(document: Element, default_id: str) -> list[ExtractedNote]:
    id, namespace = _get_id(document, "id")
    patient_id, _ = _get_id(document, "recordTarget/patientRole/id")
    date = convert_hl7_time(_get_attribute(document, "effectiveTime", "value"))
    values = {"id": id or default_id, "patientid": patient_id or None, "date": date}
    version = parse_version(_get_attribute(document, "versionNumber", "value"))
    # Some systems give every document the same id, so it is unique only for one patient.
    notes = [ExtractedNote(Outcome.DOCUMENT, "", values, version, f"{namespace} {patient_id}")]
    for parent in document.findall("relatedDocument[@typeCode='RPLC']/parentDocument"):
        parent_id, parent_namespace = _get_id(parent, "id")
        if parent_id and (parent_id, parent_namespace) != (id, namespace):
            deletion = ("replaced note", {"id": parent_id}, MAX_VERSION, f"{parent_namespace} {patient_id}")
            notes.append(ExtractedNote(Outcome.DELETION, *deletion))
    return notes


def _extract_body(document: Element, encoding: str | None) -> str:
    body = document.find("component/nonXMLBody/text")
    if body is not None:
        data = (body.text or "") + "".join(child.tail or "" for child in body)
        if not data.strip():
            raise NoTextError(NO_DATA if body.find("reference") is None else ONLY_URL)
        if body.get("representation") == "B64":
            return decode_attachment(decode_base64(data), body.get("mediaType", "text/plain"), encoding)
        return decode_attachment(data.encode(), body.get("mediaType", "text/plain"), "utf-8")
    try:
        sections = [_render_section(section) for section in document.iter("section")]
    except RecursionError:
        raise NoTextError("nested too deeply") from None
    if not any(narrative for _, narrative in sections):
        return ""
    return "\n\n".join(filter(None, ("\n".join(filter(None, section)) for section in sections)))


def _render_section(section: Element) -> tuple[str, str]:
    """Return a section's heading, with a colon, and its own narrative."""
    title, text = section.find("title"), section.find("text")
    heading = (
        "".join(title.itertext()) if title is not None else _get_attribute(section, "code", "displayName")
    )
    heading = " ".join(heading.split()).removesuffix(":")
    narrative = "" if text is None else _LINE_ENDS.sub(_merge_boundaries, "".join(_iter_narrative(text)))
    has_content = narrative.strip() or section.find("component/section") is not None
    return (f"{heading}:" if heading and has_content else ""), narrative.replace(_LINE_BREAK, "\n").strip()


def _iter_narrative(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag == "br":
            yield _LINE_BREAK
        elif child.get("revised") != "delete":
            yield _LINE_END * (child.tag in _BLOCK_TAGS)
            yield from _iter_narrative(child)
            yield _CELL_END if child.tag in ("td", "th") else _LINE_END * (child.tag in _BLOCK_TAGS)
        # After an element, a line break is the indentation of the XML.
        yield (child.tail or "").lstrip() if child.tag == "br" else _strip_indentation(child.tail or "")


def _strip_indentation(text: str) -> str:
    return " " if text.isspace() else text


def _merge_boundaries(match: re.Match[str]) -> str:
    gap = match[0]
    if _LINE_END in gap:
        return "\n"
    if _CELL_END in gap:
        return "\t"
    return "\n" * min(gap.count("\n"), 2) or gap
