"""Resolve field names that are paths into JSON objects, such as `subject.reference` or `notes.0.body`."""

from contextlib import suppress
from typing import Any

from negscope_core.readers.source import ReadOptions


def copy_nested_values(objects: list[dict[str, Any]], options: ReadOptions) -> None:
    """Copy each nested value that `options` names to the top level of its object, under its path."""
    for path in (*options.text_fields, *options.keep, options.id_field or ""):
        steps = path.split(".")
        for item in objects if len(steps) > 1 else ():
            value: Any = item
            with suppress(LookupError, TypeError, ValueError):
                for step in steps:
                    value = value[int(step) if isinstance(value, list) else step]
                item.setdefault(path, value)
