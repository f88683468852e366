"""Hold consecutive rows of a table by column, validate them, and convert them to records."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, repeat
from typing import Any

import orjson

from negscope_core.data.records import Document, Reject, Retraction, SkippedRecord
from negscope_core.readers.fields import Fields
from negscope_core.readers.input_mentions import validate_mentions
from negscope_core.readers.source import TOO_LONG, ReadOptions, Record, Source
from negscope_core.readers.versions import parse_version

MISSING: Any = object()  # the value of a text field that a record lacks
_RETRACTED = "retracted note (ISERROR)"
_FALSE_VALUES = (None, "", 0, "0", "0.0")
_TRUE_VALUES = ("1", "1.0", "true", "t", "y", "yes")


@dataclass(slots=True)
class Rows:
    """Consecutive rows of a source, stored by column."""

    source: Source
    count: int
    get_position: Callable[[int], str]  # of a row, for a reject
    get_number: Callable[[int], int | str]  # of a row, for the id of one that has none
    columns: dict[str, list[Any]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)  # reject reasons by row index
    retracted_rows: set[int] = field(default_factory=set)  # rejects that also withdraw their id
    skipped_records: list[SkippedRecord] = field(default_factory=list)  # parts of the file that are no rows


def create_error_row(source: Source, fields: Fields, position: str, reason: str) -> Rows:
    columns: dict[str, list[Any]] = {name: [None] for name in fields.names}
    return Rows(source, 1, lambda _: position, lambda _: position, columns, {0: reason})


def select_rows(rows: Rows, indexes: Sequence[int]) -> Rows:
    errors = rows.errors
    return Rows(
        rows.source,
        len(indexes),
        lambda row: rows.get_position(indexes[row]),
        lambda row: rows.get_number(indexes[row]),
        {name: list(map(column.__getitem__, indexes)) for name, column in rows.columns.items()},
        {row: errors[index] for row, index in enumerate(indexes) if index in errors} if errors else {},
    )


def concat_rows(parts: Sequence[Rows]) -> Rows:
    """`parts` must not be empty."""
    starts = list(accumulate((part.count for part in parts), initial=0))

    def locate_row(row: int) -> tuple[Rows, int]:
        index = bisect_right(starts, row) - 1
        return parts[index], row - starts[index]

    def get_position(row: int) -> str:
        part, part_row = locate_row(row)
        return part.get_position(part_row)

    def get_number(row: int) -> int | str:
        part, part_row = locate_row(row)
        return part.get_number(part_row)

    columns = {
        name: list(chain.from_iterable(part.columns[name] for part in parts)) for name in parts[0].columns
    }
    errors = {
        start + row: reason
        for part, start in zip(parts, starts, strict=False)
        for row, reason in part.errors.items()
    }
    return Rows(parts[0].source, starts[-1], get_position, get_number, columns, errors)


def to_records(rows: Rows, fields: Fields, options: ReadOptions) -> list[Record]:
    """Return one document per text field for each valid row, and one reject for each other row."""
    input_ids = parse_ids(rows, fields)
    ids = [id or f"{rows.source.name}:{rows.get_number(row)}" for row, id in enumerate(input_ids)]
    if fields.retracted:
        for row, flag in enumerate(rows.columns[fields.retracted]):
            is_set = flag not in _FALSE_VALUES and str(flag).strip().lower() in _TRUE_VALUES
            if is_set and rows.errors.setdefault(row, _RETRACTED) == _RETRACTED:
                rows.retracted_rows.add(row)
    versions = list(map(parse_version, rows.columns[fields.version])) if fields.version else None
    by_field: list[list[Any]] = []
    for label, name in fields.texts:
        texts = _validate_texts(rows, name, len(fields.texts) == 1, options.max_text_bytes)
        columns = {key: _sanitize_column(rows, rows.columns[kept]) for key, kept in fields.keep}
        if len(fields.texts) > 1:
            columns = {"field": [label] * rows.count, **columns}
        kept_values = zip(*columns.values(), strict=True)
        passthrough_fields: Any = (
            map(dict, map(zip, repeat(columns), kept_values)) if columns else repeat(None)
        )
        mentions = _validate_mentions_column(rows, fields, label, texts)
        version_columns: Any = (repeat(None), versions) if versions else ()
        by_field.append(
            list(map(Document, ids, texts, mentions, passthrough_fields, *version_columns, strict=False))
        )
    if len(by_field) > 1:
        for row in range(rows.count):
            if all(rows.columns[name][row] is MISSING for _, name in fields.texts):
                rows.errors.setdefault(row, "no text field")
    for row, reason in rows.errors.items():
        for documents in by_field:
            documents[row] = None
        reject = (rows.source.location, rows.get_position(row), reason, input_ids[row] or None)
        if row in rows.retracted_rows:
            by_field[0][row] = Retraction(*reject, versions[row] if versions else 0)
        else:
            by_field[0][row] = Reject(*reject)
    if len(by_field) == 1:
        return by_field[0]
    return [record for row in zip(*by_field, strict=True) for record in row if record is not None]


def is_too_long(text: str, max_bytes: int) -> bool:
    return len(text) * 4 > max_bytes and (
        len(text) > max_bytes or len(text.encode("utf-8", "replace")) > max_bytes
    )


def parse_ids(rows: Rows, fields: Fields) -> list[str]:
    """Return each row's id, or an empty string if it has none."""

    def convert_id(row: int, value: Any) -> str:
        if type(value) is int:
            return str(value)
        if value is None or value != value:
            return ""
        if isinstance(value, float):  # pandas converts an integer column with nulls to floats
            return str(int(value) if value.is_integer() else value)
        rows.errors.setdefault(row, "id is not a valid string or number")
        return ""

    if fields.id is None:
        return [""] * rows.count
    ids = [id if type(id) is str else convert_id(row, id) for row, id in enumerate(rows.columns[fields.id])]
    if not _is_serializable(ids):
        ids = [id if _is_serializable(id) else convert_id(row, [id]) for row, id in enumerate(ids)]
    return ids


def _validate_texts(rows: Rows, name: str, is_required: bool, max_bytes: int) -> list[str]:
    def validate_text(row: int, value: Any) -> str:
        if isinstance(value, str):
            if not is_too_long(value, max_bytes):
                return value
            rows.errors.setdefault(row, TOO_LONG)
        elif value is MISSING:
            if is_required:
                rows.errors.setdefault(row, "no text field")
        elif value is not None and value == value:  # pandas writes null as NaN
            rows.errors.setdefault(row, "text is not a string")
        return ""

    max_unchecked_length = max_bytes // 4
    return [
        text if type(text) is str and len(text) <= max_unchecked_length else validate_text(row, text)
        for row, text in enumerate(rows.columns[name])
    ]


def _validate_mentions_column(rows: Rows, fields: Fields, label: str, texts: list[str]) -> Iterable[Any]:
    column = rows.columns[fields.mentions] if fields.mentions else []
    if column.count(None) == len(column):
        return repeat(None)
    labels = [label for label, _ in fields.texts]

    def validate_row(row: int, value: Any) -> Any:
        try:
            if len(labels) > 1 and isinstance(value, list):
                if not all(isinstance(item, dict) and item.get("field") in labels for item in value):
                    raise ValueError("a mention does not name its text field")
                value = [item for item in value if item["field"] == label]
            return validate_mentions(value, len(texts[row]))
        except ValueError as error:
            rows.errors.setdefault(row, str(error))
            return None

    return _sanitize_column(
        rows, [None if value is None else validate_row(row, value) for row, value in enumerate(column)]
    )


def _sanitize_column(rows: Rows, column: list[Any]) -> list[Any]:
    """Replace values that cannot be serialized, which would fail their whole batch in the writer."""

    def sanitize_value(row: int, value: Any) -> Any:
        if isinstance(value, str):  # it has a lone surrogate, which JSON can only escape
            return orjson.Fragment(json.dumps(value))
        rows.errors.setdefault(row, "a kept field or a mention cannot be written as JSON")
        return None

    if _is_serializable(column):
        return column
    return [
        value if _is_serializable([value]) else sanitize_value(row, value) for row, value in enumerate(column)
    ]


def _is_serializable(value: Any) -> bool:
    try:
        orjson.dumps(value)
    except TypeError:
        return False
    return True
