"""Output records as two Arrow tables, of notes and of mentions, with no Python object for a mention."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from negscope_core.assertion.labels import STATUSES, get_status
from negscope_core.data.batch import Array
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.results.findings import has_status_keys

NO_SECTION_NAME = "none"  # selects the mentions whose section is null
MENTION_SCHEMA = pa.schema(
    {
        "note_index": pa.int32(),  # the row in `MentionTable.notes`
        "start": pa.int32(),
        "end": pa.int32(),
        "term": pa.string(),
        "code": pa.string(),  # empty for a term without a code; null for an input mention without the key
        "status": pa.int8(),  # an index into STATUSES
        "confidence": pa.float32(),  # null without a classifier, like the next
        "affirmed_probability": pa.float32(),
        "section": pa.string(),
    }
)
_SPAN_KEYS = ("start", "end", "term", "code")
_SCORE_KEYS = ("confidence", "affirmed_probability", "section")
_ANNOTATION_TYPE = pa.list_(pa.struct({"confidence": pa.float64(), "source": pa.string()}))
_REFERENCE_TYPE = pa.struct({"reference": pa.string()})
_MAX_BLOCK_BYTES = (1 << 31) - 1
_STATUS_BY_FLAGS = np.array(
    [
        STATUSES.index(get_status({flag: flags & bit for flag, bit in BIT_BY_FLAG.items()}))
        for flags in range(1 << len(FLAG_BY_KIND))
    ],
    np.int8,
)


class MentionTable(NamedTuple):
    notes: pa.Table  # a row for each record: `id`, `field` and the requested fields, as strings
    mentions: pa.Table  # MENTION_SCHEMA, in the order of the records
    integer_fields: frozenset[str] = frozenset()  # the fields whose values were all integers
    annotations: pa.StructArray | None = None  # `confidence` and `source`, if requested


def parse_mention_table(
    lines: bytes, field_names: Sequence[str] = (), with_annotations: bool = False
) -> MentionTable:
    """Parse the JSONL of one shard, as any release wrote it. Raise ValueError if it is malformed."""
    # Arrow reads a missing key as null, but only a dictionary's match is sure to have this one.
    lines = lines.replace(b'"code":null', b'"code":""')
    first_record = json.loads(lines[: lines.find(b"\n")] or "{}")
    field_types = {name: _infer_type(first_record.get(name)) for name in ("id", "field", *field_names)}
    has_status = not is_from_first_release(lines)
    mention_types = {key: MENTION_SCHEMA.field(key).type for key in _SPAN_KEYS}
    if has_status:
        mention_types |= {key: MENTION_SCHEMA.field(key).type for key in _SCORE_KEYS}
        mention_types["status"] = pa.string()
    else:
        mention_types |= dict.fromkeys(FLAG_BY_KIND.values(), pa.bool_())
    list_types = {"mentions": pa.list_(pa.struct(mention_types))}
    if with_annotations:
        list_types["annotations"] = _ANNOTATION_TYPE
    try:
        records = _read_json(lines, pa.schema(field_types | list_types))
    except pa.ArrowInvalid:
        # The user's values have mixed types or lone surrogates.
        field_types = dict.fromkeys(field_types, pa.string())
        lines = b"".join(_iter_lines_with_string_values(lines, field_types))
        records = _read_json(lines, pa.schema(field_types | list_types))

    mention_lists = records["mentions"].combine_chunks()
    columns = dict(zip(mention_types, mention_lists.flatten().flatten(), strict=True))
    columns["note_index"] = mention_lists.value_parent_indices()
    if has_status:
        columns["status"] = encode_statuses(columns["status"])
    else:
        flags = sum(
            columns[flag].fill_null(False).to_numpy(zero_copy_only=False) * BIT_BY_FLAG[flag]
            for flag in FLAG_BY_KIND.values()
        )
        columns["status"] = pa.array(_STATUS_BY_FLAGS[flags])
    note_columns = {
        name: pc.struct_field(records[name], 0) if field_type == _REFERENCE_TYPE else records[name]
        for name, field_type in field_types.items()
    }
    return MentionTable(
        pa.table({name: column.cast(pa.string()) for name, column in note_columns.items()}),
        build_mention_columns(columns),
        frozenset(name for name, field_type in field_types.items() if field_type == pa.int64()),
        records["annotations"].combine_chunks().flatten() if with_annotations else None,
    )


def build_mention_columns(columns: dict[str, pa.Array]) -> pa.Table:
    """Return a table of MENTION_SCHEMA, with nulls in the columns that `columns` lacks."""
    nulls = pa.nulls(len(columns["start"]))
    return pa.table({name: columns.get(name, nulls) for name in MENTION_SCHEMA.names}).cast(MENTION_SCHEMA)


def encode_statuses(names: pa.Array) -> pa.Array:
    indexes = pc.index_in(names, pa.array(STATUSES))
    if indexes.null_count:
        raise ValueError(f"a status is not one of {', '.join(STATUSES)}")
    return indexes


def decode_statuses(indexes: pa.Array | Array) -> pa.Array:
    return pa.array(STATUSES).take(indexes)


def filter_sections(table: pa.Table, included: Collection[str], excluded: Collection[str]) -> pa.Table:
    """Return the rows whose `section` is in `included`, unless that is empty, and not in `excluded`."""
    for names, is_kept in ((included, True), (excluded, False)):
        if names:
            sections = table["section"].cast(pa.string()).fill_null(NO_SECTION_NAME)
            table = table.filter(pc.equal(pc.is_in(sections, pa.array(list(names))), is_kept))
    return table


def remove_input_terms(mentions: pa.Table, has_terms: bool) -> pa.Table:
    """Set `term` to null on input mentions, where it could quote a note. `has_terms` describes the run."""
    terms = pc.if_else(pc.and_(pc.is_valid(mentions["code"]), has_terms), mentions["term"], None)
    return mentions.set_column(MENTION_SCHEMA.get_field_index("term"), "term", terms)


def format_value(value: Any) -> str | None:
    """Return a field's value as text, so that 7, 7.0 and "7" are equal. A FHIR Reference is its target."""
    if isinstance(value, dict) and isinstance(value.get("reference"), str):
        return value["reference"]
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _infer_type(value: Any) -> pa.DataType:
    if isinstance(value, dict) and "reference" in value:
        return _REFERENCE_TYPE
    return pa.int64() if type(value) is int else pa.string()


def is_from_first_release(lines: bytes) -> bool:
    """Return whether a shard's mentions have only flags, as in 0.1.0. Its first mention decides."""
    offset = 0
    while (offset := lines.find(b'"mentions":[{', offset)) >= 0:
        start, offset = lines.rfind(b"\n", 0, offset) + 1, lines.index(b"\n", offset)
        if mentions := json.loads(lines[start:offset])["mentions"]:
            return not has_status_keys(mentions[0])
    return False


def _read_json(lines: bytes, schema: pa.Schema) -> pa.Table:
    if not lines:
        return schema.empty_table()
    # One block, since no line may be longer than a block. Callers parse several shards at once.
    return pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False, block_size=min(len(lines) + 1, _MAX_BLOCK_BYTES)),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )


def _iter_lines_with_string_values(lines: bytes, field_names: Collection[str]) -> Iterator[bytes]:
    for record in map(json.loads, lines.splitlines()):
        record |= {name: format_value(record.get(name)) for name in field_names}
        for mention in record["mentions"]:
            mention |= {key: format_value(mention[key]) for key in ("term", "code") if key in mention}
        yield json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n"
