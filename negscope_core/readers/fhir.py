"""Extract notes from FHIR `DocumentReference` and `DiagnosticReport` resources, alone or in Bundles.

An attachment's URL is never fetched.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from negscope_core.readers import cda
from negscope_core.readers.extracted_notes import (
    NEVER_HAD_TEXT,
    NO_DATA,
    NOT_TEXT,
    ONLY_URL,
    TEXT_COLUMN,
    TEXT_MEDIA_TYPES,
    ExtractedNote,
    NoTextError,
    Outcome,
    build_records,
    decode_attachment,
    decode_base64,
    parse_content_type,
)
from negscope_core.readers.fields import Fields, choose_fields
from negscope_core.readers.json_paths import copy_nested_values
from negscope_core.readers.rows import Rows
from negscope_core.readers.source import ReadOptions, Record, UnreadableFileError
from negscope_core.readers.versions import MAX_VERSION, parse_version

type Resource = dict[str, Any]

RESOURCE_COLUMN = "resource"
DOCUMENT_REFERENCE, DIAGNOSTIC_REPORT, BUNDLE = "DocumentReference", "DiagnosticReport", "Bundle"
_NOTE_TYPES = (DOCUMENT_REFERENCE, DIAGNOSTIC_REPORT)
_ID_NAMESPACES = {DOCUMENT_REFERENCE: "", DIAGNOSTIC_REPORT: DIAGNOSTIC_REPORT}
_OTHER_RESOURCES = "FHIR resources other than DocumentReference and DiagnosticReport"
_MEDIA_TYPES = (*TEXT_MEDIA_TYPES, cda.MEDIA_TYPES)
_REFERENCE = re.compile(rf"(?:^|/)({'|'.join(_NOTE_TYPES)})(?:/([^/?]+)(?:/_history/[^/]+)?$|\?)")
_MALFORMED_ERRORS = (AttributeError, LookupError, TypeError)
_MAX_BUNDLE_DEPTH = 4


def is_fhir(sample: list[Resource], is_whole_file: bool, file_name: str) -> bool:
    """Return whether a file's first objects are resources. Raise UnreadableFileError if it has no notes."""
    types = [item.get("resourceType") for item in sample]
    if any(name in (*_NOTE_TYPES, BUNDLE) for name in types):
        return True
    if not types or not all(isinstance(name, str) for name in types):
        return False
    # A bulk export has one file for each type. In a mixed file, notes may follow the sample.
    if is_whole_file or str(types[0]).lower() in file_name.rpartition("/")[2].lower():
        raise UnreadableFileError(_OTHER_RESOURCES, holds_no_notes=True)
    return True


def iter_note_resources(objects: list[Resource]) -> Iterator[Resource]:
    for item in objects:
        resources = (entry.get("resource", {}) for entry, _ in _iter_entries(item))
        yield from (resource for resource in resources if _get_type(resource) in _NOTE_TYPES)


def choose_resource_fields(names: Collection[str], options: ReadOptions) -> Fields:
    fields = choose_fields(list(dict.fromkeys([*names, "id", "text"])), replace(options, text_fields=()))
    return Fields((("text", TEXT_COLUMN),), fields.id, fields.keep, is_fhir=True)


def to_records(rows: Rows, fields: Fields, options: ReadOptions) -> list[Record]:
    notes: list[tuple[int, ExtractedNote]] = []
    for row in range(rows.count):
        if row in rows.errors:
            notes.append((row, ExtractedNote(Outcome.REJECT, rows.errors[row])))
            continue
        for index, (entry, bundle) in enumerate(_iter_entries(rows.columns[RESOURCE_COLUMN][row])):
            resource = entry.get("resource")
            if bundle and _get_type(resource) in _NOTE_TYPES and not entry["resource"].get("id"):
                generated_id = f"{rows.source.name}:{rows.get_number(row)}.{index + 1}"
                entry["resource"]["id"] = str(entry.get("fullUrl") or "").rpartition(":")[2] or generated_id
            try:
                notes += [(row, note) for note in _extract_notes(entry, bundle, fields, options)]
            except _MALFORMED_ERRORS:
                resource_type = _get_type(resource)
                reason = f"malformed {resource_type if resource_type in _NOTE_TYPES else BUNDLE}"
                notes.append((row, ExtractedNote(Outcome.REJECT, reason, resource if resource_type else {})))  # type: ignore[arg-type]
    return build_records(notes, rows, fields, options)


def _get_type(resource: Any) -> str | None:
    name = resource.get("resourceType") if isinstance(resource, dict) else None
    return name if isinstance(name, str) else None


def _iter_entries(resource: Resource, depth: int = 0) -> Iterator[tuple[Resource, Resource]]:
    """Yield each entry with its Bundle. Any other resource is one entry of an empty Bundle."""
    entries = resource.get("entry") or []
    if _get_type(resource) != BUNDLE or not isinstance(entries, list) or depth > _MAX_BUNDLE_DEPTH:
        yield {"resource": resource}, {}
        return
    for entry in entries:
        if not isinstance(entry, dict):
            yield {"resource": entry}, resource
        elif _get_type(entry.get("resource")) == BUNDLE:
            yield from _iter_entries(entry["resource"], depth + 1)
        else:
            yield entry, resource


def _extract_notes(
    entry: Resource, bundle: Resource, fields: Fields, options: ReadOptions
) -> list[ExtractedNote]:
    request, resource = entry.get("request") or {}, entry.get("resource")
    if request.get("method") == "DELETE":
        time = (entry.get("response") or {}).get("lastModified") or (bundle.get("meta") or {}).get(
            "lastUpdated"
        )
        return [_create_deletion(request["url"], parse_version(time or bundle.get("timestamp")), fields)]
    resource_type = _get_type(resource)
    if resource_type == BUNDLE:
        return [ExtractedNote(Outcome.REJECT, f"malformed {BUNDLE}")]
    if resource_type is None and resource is not None:
        values = resource if isinstance(resource, dict) else {}
        return [ExtractedNote(Outcome.REJECT, f"not a {DOCUMENT_REFERENCE}", values)]
    if resource is None or resource_type not in _NOTE_TYPES:
        return [ExtractedNote(Outcome.SKIP, _OTHER_RESOURCES)]

    copy_nested_values([resource], options)
    meta = resource.get("meta") or {}
    version = parse_version(meta.get("lastUpdated")) or parse_version(meta.get("versionId"))
    outcome, contents = _extract_contents(resource, options.encoding)
    namespace = _ID_NAMESPACES[str(resource_type)]
    notes = [
        ExtractedNote(outcome, content, resource, version, namespace, label if len(contents) > 1 else None)
        for content, label in contents.items()
    ]
    if outcome == Outcome.DOCUMENT and fields.id == "id":
        # A replaced note stays replaced, although marking it as superseded gives it a later version.
        deletions = (
            _create_deletion(target, MAX_VERSION, fields) for target in _iter_replaced_notes(resource)
        )
        notes += [
            note
            for note in deletions
            if note.outcome == Outcome.DELETION and note.values["id"] != resource.get("id")
        ]
    return notes


def _create_deletion(reference: str, version: int, fields: Fields) -> ExtractedNote:
    if not (match := _REFERENCE.search(reference)):
        return ExtractedNote(Outcome.SKIP, _OTHER_RESOURCES)
    if not match[2] or fields.id != "id":
        return ExtractedNote(Outcome.REJECT, "deletion does not name a note's id")
    return ExtractedNote(
        Outcome.DELETION, "deleted note", {"id": match[2]}, version, _ID_NAMESPACES[match[1]]
    )


def _iter_replaced_notes(resource: Resource) -> Iterator[str]:
    for relation in resource.get("relatesTo") or ():
        code = relation.get("code")
        # R4 has a code, and R5 a CodeableConcept.
        codes = (
            [coding.get("code") for coding in code.get("coding", ())] if isinstance(code, dict) else [code]
        )
        if "replaces" in codes and (reference := (relation.get("target") or {}).get("reference")):
            yield reference.replace("urn:uuid:", f"{DOCUMENT_REFERENCE}/")


def _extract_contents(resource: Resource, encoding: str | None) -> tuple[Outcome, dict[str, str]]:
    """Return the label of each distinct text, by text. For another outcome, the only key is the reason."""
    is_report = resource["resourceType"] == DIAGNOSTIC_REPORT
    key = "presentedForm" if is_report else "content"
    attachments, conclusion = resource.get(key) or [], resource.get("conclusion") if is_report else None
    status = "entered-in-error" if resource.get("docStatus") == "entered-in-error" else resource.get("status")
    if is_report and not (attachments or conclusion):
        is_withdrawn = status in ("entered-in-error", "cancelled") and resource.get("id")
        return (Outcome.DELETION if is_withdrawn else Outcome.SKIP), {NEVER_HAD_TEXT: ""}
    if status in ("entered-in-error", "cancelled"):
        return Outcome.RETRACTION, {f"retracted note ({status})": ""}
    try:
        texts = _decode_attachments(
            [item if is_report else item["attachment"] for item in attachments], encoding
        )
    except NoTextError as error:
        if not conclusion:
            return Outcome.REJECT, {str(error): ""}
        return Outcome.DOCUMENT, {conclusion + "": ""}  # raises TypeError unless it is a string
    return Outcome.DOCUMENT, {text: f"{key}[{index}]" for text, index in texts.items()}


def _decode_attachments(attachments: list[Resource], encoding: str | None) -> dict[str, int]:
    """Return the index of each distinct text in the preferred media type; other types repeat it."""
    content_types = [attachment.get("contentType") or "" for attachment in attachments]
    reason = "no attachment"
    for media_types in _MEDIA_TYPES:
        texts: dict[str, int] = {}
        for index, (attachment, content_type) in enumerate(zip(attachments, content_types, strict=True)):
            if not attachment.get("data"):
                reason = ONLY_URL if attachment.get("url") else NO_DATA
            elif parse_content_type(content_type)[0] not in media_types:
                reason = NOT_TEXT
            elif media_types is cda.MEDIA_TYPES:
                texts.setdefault(cda.extract_text(decode_base64(attachment["data"]), encoding), index)
            else:
                text = decode_attachment(decode_base64(attachment["data"]), content_type, encoding)
                texts.setdefault(text, index)
        if texts:
            return texts
    raise NoTextError(reason)
