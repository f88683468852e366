"""Splitting a text into segments of uniform style, however its cues, scopes and findings overlap."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from negscope_core.data.records import FLAG_BY_KIND, Span
from negscope_core.results.findings import collect_targets, get_status, has_status_keys, rename_status_keys

OTHER_STYLE = "other"  # the style of a kind that sets no flag, such as a slot

# Controls, marks that reorder the text around them, and lone surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Mark(NamedTuple):
    start: int
    end: int
    role: str  # "scope", "finding" or "cue"
    style: str  # a status, or OTHER_STYLE
    label: str


class Segment(NamedTuple):
    text: str  # safe to print
    marks: dict[str, Mark]  # by role, the innermost mark over this segment
    opening: list[Mark]  # outermost first
    closing: list[Mark]  # innermost first


def escape_unprintable(text: str) -> str:
    """Return `text` with LF line ends, and with control and bidirectional characters escaped."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def build_marks(record: Mapping[str, Any]) -> list[Mark]:
    """Return a record's marks: scopes, mentions, the targets that no mention covers, and cues."""
    annotations = record.get("annotations") or []
    mentions = sorted(record.get("mentions") or [], key=lambda mention: mention["start"])
    starts = [mention["start"] for mention in mentions]
    max_ends = list(accumulate((mention["end"] for mention in mentions), max, initial=0))
    marks = [_build_finding_mark(mention, None) for mention in mentions]
    for target in collect_targets(annotations):
        if max_ends[bisect_left(starts, target["end"])] <= target["start"]:
            marks.append(_build_finding_mark(target, target["kind"]))
    for item in annotations:
        style = FLAG_BY_KIND.get(item["kind"], OTHER_STYLE)
        label = item["kind"] + (f" {item['confidence']:.2f}" if item.get("confidence") is not None else "")
        marks += [Mark(start, end, "cue", style, label) for start, end in item["cue"]]
        if item["cue"] and item.get("source") != "section":
            marks.append(Mark(item["scope"][0], item["scope"][1], "scope", style, label))
    return marks


def split_segments(text: str, marks: list[Mark], window: Span | None = None) -> Iterator[Segment]:
    """Split `text`, or its `window`, at the start and end of every mark."""
    first, last = window or (0, len(text))
    opening: defaultdict[int, list[Mark]] = defaultdict(list)
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if max(mark.start, first) < min(mark.end, last):
            opening[max(mark.start, first)].append(mark)
    ends = {min(mark.end, last) for group in opening.values() for mark in group}
    active: list[Mark] = []
    for start, end in pairwise(sorted({first, last, *opening, *ends})):
        active += opening[start]
        closing = [mark for mark in reversed(active) if min(mark.end, last) == end]
        splits_line_end = text[end - 1 : end + 1] == "\r\n"
        escaped = escape_unprintable(text[start : end - splits_line_end])
        yield Segment(escaped, {mark.role: mark for mark in active}, opening[start], closing)
        active = [mark for mark in active if mark.end > end]


def _build_finding_mark(finding: Mapping[str, Any], kind: str | None) -> Mark:
    if kind is not None and kind not in FLAG_BY_KIND:
        return Mark(finding["start"], finding["end"], "finding", OTHER_STYLE, kind)
    status = get_status(finding if has_status_keys(finding) else rename_status_keys(finding))
    return Mark(finding["start"], finding["end"], "finding", status, status)
