"""Validation of the mention spans that come with an input record."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import orjson


def validate_mentions(value: Any, text_length: int) -> list[dict[str, Any]]:
    """Return `value` if it is a list of spans of the text. Otherwise raise ValueError with the reason."""
    if not isinstance(value, list):
        raise ValueError("mentions is not a list")
    for mention in value:
        if not isinstance(mention, dict):
            raise ValueError("a mention is not an object")
        start, end = mention.get("start"), mention.get("end")
        if type(start) is not int or type(end) is not int:
            start, end = mention["start"], mention["end"] = _parse_offset(start), _parse_offset(end)
        if start < 0 or end > text_length:
            raise ValueError("a mention lies outside its text")
        if start >= end:
            raise ValueError("a mention does not end after its start")
    return value


def parse_mentions_cell(value: Any) -> Any:
    """Parse a JSON list. A `mentions` column with any other content is unrelated, and ignored."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(value) if isinstance(value, str) and value.startswith("[") else None
    return value


def _parse_offset(value: Any) -> int:
    # pandas writes 7.0 for 7.
    if isinstance(value, bool) or not (
        isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    ):
        raise ValueError("a mention lacks a whole-number start or end")
    return int(value)
