"""A record as terminal text. Braces, brackets and labels say everything; colour only adds to them."""

from collections.abc import Mapping
from typing import Any

from negscope_core.data.records import Span
from negscope_core.results.display.highlight import (
    OTHER_STYLE,
    Mark,
    build_marks,
    escape_unprintable,
    split_segments,
)
from negscope_core.results.findings import PRESENT, collect_findings

_ANSI_COLOURS = {
    "present": 32,
    "negated": 31,
    "uncertain": 33,
    "historical": 34,
    "hypothetical": 35,
    "other_person": 36,
    "other_person_negated": 36,
    "resolved": 94,
    "generic": 90,
    OTHER_STYLE: 36,
}
_BOLD, _UNDERLINED = 1, 4
_MAX_QUOTE_CHARS = 160


def render_terminal(text: str, record: Mapping[str, Any], colour: bool) -> str:
    """Return `text` with {cues} and [findings: status], then a line for each annotation with its scope.

    A last group of lines lists the mentions whose status no annotation explains.
    """
    annotations = record["annotations"]
    unexplained = [
        item for item in collect_findings(record) if item["status"] != PRESENT and item.get("because") == []
    ]
    names = [*(item["kind"] for item in annotations), *(item["status"] for item in unexplained)]
    width = max(map(len, names), default=0)
    lines = [_render_marks(text, build_marks(record), None, colour).rstrip("\n")]
    if names:
        lines.append("")
    for item in annotations:
        start, end = item["scope"]
        marks = [mark._replace(label="") for mark in build_marks({"annotations": [item]})]
        quote = " ".join(
            _render_marks(text, marks, (start, min(end, start + _MAX_QUOTE_CHARS)), colour).split()
        )
        source = item.get("source") or f"{item.get('confidence', 1):.2f}"
        ellipsis = " ..." if end - start > _MAX_QUOTE_CHARS else ""
        lines.append(f"  {escape_unprintable(item['kind']):{width}}  {source:7}  {quote}{ellipsis}")
    for item in unexplained:
        words = " ".join(escape_unprintable(text[item["start"] : item["end"]][:_MAX_QUOTE_CHARS]).split())
        lines.append(f"  {item['status']:{width}}  {item['confidence']:<7.2f}  [{words}], from context alone")
    return "\n".join(lines)


def _render_marks(text: str, marks: list[Mark], window: Span | None, colour: bool) -> str:
    parts = []
    for segment in split_segments(text, marks, window):
        before = "".join({"cue": "{", "finding": "["}.get(mark.role, "") for mark in segment.opening)
        bracketed = before + segment.text + "".join(map(_get_closing_text, segment.closing))
        codes = [code for role, code in (("cue", _BOLD), ("scope", _UNDERLINED)) if role in segment.marks]
        if coloured_mark := segment.marks.get("cue") or segment.marks.get("finding"):
            codes.append(_ANSI_COLOURS[coloured_mark.style])
        parts.append(
            f"\x1b[{';'.join(map(str, codes))}m{bracketed}\x1b[0m" if colour and codes else bracketed
        )
    return "".join(parts)


def _get_closing_text(mark: Mark) -> str:
    if mark.role == "finding":
        return f": {escape_unprintable(mark.label)}]" if mark.label else "]"
    return "}" if mark.role == "cue" else ""
