"""Output records as flat Arrow tables with a row for each finding."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import orjson
import pyarrow as pa

from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.results.findings import collect_findings

Record = dict[str, Any]

# Few enough that Python's garbage collector never sees many parsed records at once.
_ROW_BATCH_SIZE = 2000
_ARROW_TYPES = {
    frozenset(): pa.null(),
    frozenset({str}): pa.string(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


class FindingsTableBuilder:
    """Columns: the record's keys, then the finding's span, its other keys, status, flags and confidence."""

    def __init__(self, kinds: Sequence[str], of_mentions: bool, has_classifier: bool = False) -> None:
        """`has_classifier` gives a table without rows the classifier's columns too."""
        self._of_mentions = of_mentions
        self._has_classifier = has_classifier and of_mentions
        self._kind_flags = [flag for kind, flag in FLAG_BY_KIND.items() if kind in kinds]
        self._label_keys = ("term", "code") if of_mentions else ("kind",)

    def iter_tables(self, records: Iterable[Record]) -> Iterator[pa.Table]:
        """Yield at least one table, in order. The columns of passthrough keys may differ between tables."""
        documents: list[Record] = []
        rows: list[Record] = []
        document_indexes: list[int] = []
        for record in records:
            if findings := collect_findings(record, self._of_mentions):
                del record["annotations"], record["mentions"]
                document_indexes += [len(documents)] * len(findings)
                documents.append(record)
                rows += findings
            if len(rows) >= _ROW_BATCH_SIZE:
                yield self._build_table(documents, rows, document_indexes)
                documents, rows, document_indexes = [], [], []
        yield self._build_table(documents, rows, document_indexes)

    def _build_table(
        self, documents: list[Record], rows: list[Record], document_indexes: list[int]
    ) -> pa.Table:
        keys = set().union(*rows)
        has_classifier = self._has_classifier or "generic" in keys
        flags = list(BIT_BY_FLAG) if has_classifier else self._kind_flags
        types = {"start": pa.int64(), "end": pa.int64(), "status": pa.string(), "affirmed": pa.bool_()}
        types |= dict.fromkeys(flags, pa.bool_()) | {"confidence": pa.float64()}
        if has_classifier:
            types["affirmed_probability"] = pa.float64()
        if self._of_mentions:
            types["section"] = pa.string()
        fixed_columns = dict(zip(types, pa.array(rows, pa.struct(types)).flatten(), strict=True))
        fixed_columns |= {flag: fixed_columns[flag].fill_null(False) for flag in flags}

        take_indexes = pa.array(document_indexes, pa.int32())
        columns = {"id": build_string_column([document["id"] for document in documents]).take(take_indexes)}
        finding_names = {*types, *self._label_keys, "because", "text", "id"}
        for key in dict.fromkeys(key for document in documents for key in document if key != "id"):
            name = f"note_{key}" if key.lower() in finding_names else key
            columns[name] = _build_column([document.get(key) for document in documents]).take(take_indexes)
        reserved_names = {name.lower() for name in (*columns, *types)}
        columns |= {key: fixed_columns.pop(key) for key in ("start", "end")}
        for key in self._label_keys:
            columns[key] = build_string_column([row.get(key) for row in rows])
        for key in sorted(keys.difference(types, self._label_keys, ("because", "section"))):
            name = f"mention_{key}" if key.lower() in reserved_names else key
            columns[name] = _build_column([row.get(key) for row in rows])
        return pa.table(columns | fixed_columns)


def unify_schemas(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    """Return a schema for tables of both. A new column follows its predecessor in `other`."""
    if schema == other:
        return schema
    # Arrow promotes null and integer columns. Other conflicts become strings.
    conflicts = {
        field.name for field in other if field.name in schema.names and not _can_unify(field, schema)
    }
    unified = pa.unify_schemas(
        [
            pa.schema(field.with_type(pa.string()) if field.name in conflicts else field for field in item)
            for item in (schema, other)
        ],
        promote_options="permissive",
    )
    names = list(schema.names)
    for previous, name in zip(other.names, other.names[1:], strict=False):
        if name not in names:
            names.insert(names.index(previous) + 1, name)
    return pa.schema(map(unified.field, names))


def _can_unify(field: pa.Field, schema: pa.Schema) -> bool:
    try:
        pa.unify_schemas([pa.schema([field]), schema], promote_options="permissive")
    except pa.ArrowTypeError:
        return False
    return True


def cast_to_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Cast `table` to a result of `unify_schemas`, with nulls in the columns that it lacks."""
    if table.schema == schema:
        return table
    columns = [table[name] if name in table.schema.names else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, names=schema.names).cast(schema, safe=False)


def concat_tables(tables: Sequence[pa.Table]) -> pa.Table:
    schema = reduce(unify_schemas, (table.schema for table in tables))
    return pa.concat_tables(cast_to_schema(table, schema) for table in tables)


def _build_column(values: list[Any]) -> pa.Array:
    """Numbers and booleans keep their type. Anything mixed, nested or too large becomes JSON text."""
    try:
        return pa.array(values, _ARROW_TYPES[frozenset(map(type, values)) - {type(None)}])
    except KeyError, OverflowError, ValueError:
        return build_string_column(values)


def build_string_column(values: Sequence[Any]) -> pa.Array:
    """Return strings, with a question mark for a lone surrogate. Other values become JSON text."""
    try:
        return pa.array(values, pa.string())
    except TypeError, ValueError:
        return pa.array([None if value is None else _encode_value(value) for value in values], pa.string())


def _encode_value(value: Any) -> bytes:
    return value.encode(errors="replace") if isinstance(value, str) else orjson.dumps(value)
