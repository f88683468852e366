"""Hive partitions: a directory named `year=2024` gives every record below it the field `year`."""

from collections.abc import Callable, Collection
from dataclasses import replace
from urllib.parse import unquote

from negscope_core.data.records import Document
from negscope_core.readers.fields import normalize_field_name
from negscope_core.readers.source import ReadOptions, Record, Source, UnreadableFileError

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"


def probe_with_partitions(
    probe_layout: Callable[[Source, ReadOptions], None], source: Source, options: ReadOptions
) -> None:
    """Call `probe_layout`, and take the kept fields that the file lacks from its directory names."""
    values = _parse_partition_values(source.location, options.keep)
    try:
        probe_layout(source, options)
        if not values or (hasattr(source.layout, "fields") and not source.schema_warning):
            return
    except UnreadableFileError:
        if not values:
            raise
    source.partition_values, source.schema_warning = values, ""
    probe_layout(source, omit_kept_fields(options, values))


def omit_kept_fields(options: ReadOptions, names: Collection[str]) -> ReadOptions:
    return (
        replace(options, keep=tuple(name for name in options.keep if name not in names)) if names else options
    )


def add_partition_values(
    parse_chunk: Callable[[], list[Record]], source: Source, options: ReadOptions
) -> list[Record]:
    records = parse_chunk()
    for record in records:
        if isinstance(record, Document):
            values = {**(record.passthrough_fields or {}), **source.partition_values}
            record.passthrough_fields = {
                key: values[key] for key in ("field", *options.keep) if key in values
            }
    return records


def _parse_partition_values(location: str, kept_names: Collection[str]) -> dict[str, str | None]:
    if not kept_names or "=" not in location:
        return {}
    pairs = [name.split("=", 1) for name in location.replace("\\", "/").split("/")[:-1] if "=" in name]
    values = {
        normalize_field_name(unquote(key)): None if value == _NULL_VALUE else unquote(value, errors="replace")
        for key, value in pairs
    }
    return {name: values[key] for name in kept_names if (key := normalize_field_name(name)) in values}
