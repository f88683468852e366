"""Choose the fields of parsed JSON objects, and convert the objects to rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from negscope_core.readers import fhir
from negscope_core.readers.fields import Fields, choose_fields, format_field_names, normalize_field_name
from negscope_core.readers.json_paths import copy_nested_values
from negscope_core.readers.rows import MISSING, Rows
from negscope_core.readers.source import ReadOptions, Source, UnreadableFileError
from negscope_core.storage.decoding import strip_compression_suffix

SAMPLE_SIZE = 200
MAX_VALUES = 4_000_000  # in one record; each takes up to 100 bytes once parsed
NOT_AN_OBJECT, INVALID_JSON, TOO_DEEP = "not a JSON object", "not valid JSON", "nested too deeply"
_EMPTY_OBJECT: dict[str, Any] = {}


def choose_object_fields(
    sample: list[dict[str, Any]], is_whole_file: bool, source: Source, options: ReadOptions
) -> Fields:
    """Choose fields by the first objects of `source`, and set its `schema_warning`."""
    is_fhir = fhir.is_fhir(sample, is_whole_file, source.name)
    objects = list(fhir.iter_note_resources(sample)) if is_fhir else sample
    copy_nested_values(objects, options)
    # Without a valid object, each record is rejected for its own error.
    default_names = [*(options.text_fields or ["text"]), options.id_field or "id", *options.keep]
    names = _remove_other_spellings([name for item in objects for name in item] or default_names)
    normalized_names = set(map(normalize_field_name, names))
    absent_names = [name for name in options.keep if normalize_field_name(name) not in normalized_names]
    if absent_names:
        source.schema_warning = (
            f"no kept field {absent_names[0]!r} in its first lines; {format_field_names(names)}"
        )
    if is_fhir:
        return fhir.choose_resource_fields(names + absent_names, options)
    try:
        fields = choose_fields(names + absent_names, options)
    except UnreadableFileError as error:
        may_be_manifest = strip_compression_suffix(source.name).lower().endswith(".json")
        is_export_log = {"exportid", "eventid"} <= normalized_names
        error.holds_no_notes = (may_be_manifest or is_export_log) and error.reason.startswith("no text")
        raise
    # These may first appear in a later record.
    return replace(
        fields,
        id=fields.id or "id",
        mentions=fields.mentions or "mentions",
        retracted=fields.retracted or "ISERROR",
        id_unseen=fields.id is None,
    )


def fill_rows(rows: Rows, values: list[Any], fields: Fields, options: ReadOptions) -> Rows:
    """Fill `rows` from `values`, each of which is an object or a reject reason."""
    rows.errors = {row: reason for row, reason in enumerate(values) if type(reason) is str}
    for row in rows.errors:
        values[row] = _EMPTY_OBJECT
    if fields.is_fhir:
        rows.columns[fhir.RESOURCE_COLUMN] = values
        return rows
    copy_nested_values(values, options)
    text_names = [name for _, name in fields.texts]
    required_name = text_names[0] if text_names else fields.id
    for row in [row for row, item in enumerate(values) if required_name not in item and item]:
        normalized_item = {normalize_field_name(name): value for name, value in values[row].items()}
        values[row] = {
            name: normalized_item[normalize_field_name(name)]
            for name in fields.names
            if normalize_field_name(name) in normalized_item
        }
    for name in fields.names:
        default = MISSING if name in text_names else None
        rows.columns[name] = [item.get(name, default) for item in values]
    return rows


def _remove_other_spellings(names: Iterable[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        spellings.setdefault(normalize_field_name(name), name)
    return list(spellings.values())
