"""Read and write the JSON in an output directory."""

import json
import re
from typing import Any

import orjson
import xxhash

from negscope_core.errors import OutputError
from negscope_core.storage import filesystem

_HEADER_END = re.compile(rb',"(?:annotations|mentions)":\[')


def parse_json(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:  # orjson refuses lone surrogates, which notes and file names can hold
        return json.loads(content)


def parse_line_header(line: bytes) -> dict[str, Any]:
    """Return at least the id and the kept fields of an output line, faster than parsing all of it."""
    if match := _HEADER_END.search(line):
        try:
            return orjson.loads(line[: match.start()] + b"}")
        except orjson.JSONDecodeError:  # the match was inside a kept value
            pass
    return parse_json(line)


def read_json(location: str) -> dict[str, Any]:
    try:
        return dict(parse_json(filesystem.read_bytes(location)))
    except ValueError, TypeError:
        raise OutputError(f"{location} is damaged; run again with --overwrite") from None


def write_json(location: str, value: Any) -> None:
    filesystem.write_bytes(location, json.dumps(value, indent=2).encode() + b"\n")


def compute_json_digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())
