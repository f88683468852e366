"""state/erased.json: hashes of the ids, kept values and texts that no run may write again."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from negscope_core.errors import OutputError
from negscope_core.storage import filesystem
from negscope_pipelines.output.json_files import parse_json, write_json
from negscope_pipelines.output.layout import ERASURES_FILE
from negscope_pipelines.output.note_index import hash_text

ID_FIELD = "id"
GENERATED_ROW_ID = re.compile(r"(.+):\d+")  # a file's name and a row number


@dataclass(slots=True)
class ErasureList:
    hashes_by_field: dict[str, set[int]] = field(default_factory=dict)  # by ID_FIELD or a kept field
    text_hashes: set[int] = field(default_factory=set)  # of notes whose id is made from a row number
    is_pending: bool = False  # the shards may still hold some of these notes

    def __bool__(self) -> bool:
        return bool(self.hashes_by_field or self.text_hashes)

    def matches_fields(self, fields: Mapping[str, Any]) -> bool:
        """Whether the id or a kept value in `fields` is erased."""
        return any(
            fields.get(name) is not None and hash_value(fields[name]) in hashes
            for name, hashes in self.hashes_by_field.items()
        )

    def matches_text(self, note_id: str, text_hash: int) -> bool:
        return text_hash in self.text_hashes and GENERATED_ROW_ID.fullmatch(note_id) is not None


def hash_value(value: Any) -> int:
    """Hash a value as a user would type it, so that `7`, `7.0` and `"7"` are equal."""
    if not isinstance(value, str | int):
        value = parse_json(orjson.dumps(value, default=str))  # as the output line has it
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return hash_text(str(value).strip())


def read_erasure_list(output_directory: str) -> ErasureList:
    location = f"{output_directory}/{ERASURES_FILE}"
    if filesystem.stat_file(location) is None:
        return ErasureList()
    try:
        content = parse_json(filesystem.read_bytes(location))
        hashes_by_field = {name: set(hashes) for name, hashes in content["fields"].items()}
        return ErasureList(hashes_by_field, set(content["texts"]), content["pending"])
    except ValueError, KeyError, TypeError:
        raise OutputError(f"{location} is damaged; restore it, or delete it and repeat every erase") from None


def write_erasure_list(output_directory: str, erasures: ErasureList) -> None:
    content = {
        "fields": {name: sorted(hashes) for name, hashes in erasures.hashes_by_field.items()},
        "texts": sorted(erasures.text_hashes),
        "pending": erasures.is_pending,
    }
    write_json(f"{output_directory}/{ERASURES_FILE}", content)
