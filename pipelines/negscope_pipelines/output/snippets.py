"""Recover what can be known of a note from `--snippets` output, and cut excerpts that stay inside it."""

from collections.abc import Mapping
from typing import Any

from negscope_core.data.records import Span

UNKNOWN = "\uffff"  # Unicode reserves it for a program's own use


def reconstruct_text(record: Mapping[str, Any]) -> str:
    """Return a text with each snippet at its offsets, and UNKNOWN between them."""
    snippets = [(item["scope"][0], item["text"]) for item in record["annotations"]]
    snippets += [(mention["start"], mention["text"]) for mention in record["mentions"]]
    parts, length = [], 0
    for start, snippet in sorted(snippets):
        parts += [UNKNOWN * (start - length), snippet[max(length - start, 0) :]]
        length = max(length, start + len(snippet))
    return "".join(parts)


def get_context_span(text: str, start: int, end: int, context: int) -> Span:
    """The span with up to `context` known characters on each side, cut between words where it can be."""
    first, last = max(start - context, 0), min(end + context, len(text))
    if (gap := text.rfind(UNKNOWN, first, start)) >= 0 or (
        first and (gap := text.find(" ", first, start)) >= 0
    ):
        first = gap + 1
    if (gap := text.find(UNKNOWN, end, last)) >= 0 or (
        last < len(text) and (gap := text.rfind(" ", end, last)) >= 0
    ):
        last = gap
    return first, last
