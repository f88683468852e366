"""Flag propagation: which annotations apply to a span, by their targets or their scope."""

import numpy as np

from negscope_core.data.batch import INPUT_MENTION, SOURCE_SECTION, Annotations, Array
from negscope_core.data.records import BIT_BY_FLAG
from negscope_core.jit import call_with_capacity, inline_kernel, kernel
from negscope_core.text.characters import BLANK, INVISIBLE
from negscope_core.text.hashing import NOT_FOUND, build_word_table, lookup_key
from negscope_core.text.tokens import find_upper_bound, get_char_class, hash_char_range

_NEGATED_BIT = BIT_BY_FLAG["negated"]
_LEADING_CUES = build_word_table("no not without denies")
_MAX_SCOPE_END, _MAX_SECTION_END, _MIN_START = range(3)


def find_applying_annotations(
    chars: Array, spans: Array, annotations: Annotations, kind_bits: Array, has_targets: bool
) -> tuple[Array, Array]:
    """Return int64 (spans + 1,) and int32 (links,): each span's range of indexes into `annotations.rows`.

    spans: int32 (spans, 4), as in `Mentions`. kind_bits: uint8 (kinds,); a kind with 0 applies to no span.
    """
    return call_with_capacity(find_links, 2 * len(spans), chars, spans, annotations, kind_bits, has_targets)


@inline_kernel
def _overlaps_any(spans: Array, first: int, stop: int, start: int, end: int) -> bool:
    """Return whether any of spans[first:stop]: int32 (n, 2) overlaps the range from `start` to `end`."""
    overlaps = False
    for span in range(first, stop):
        overlaps |= (spans[span, 0] < end) & (start < spans[span, 1])
    return overlaps


@inline_kernel
def _starts_with_cue(chars: Array, start: int, end: int, cue_start: int) -> bool:
    """Return whether the span's first word is the cue and in _LEADING_CUES, as entity taggers mark spans."""
    while start < cue_start and get_char_class(chars, start) >= BLANK:
        start += 1
    word_end = start
    while word_end < end and get_char_class(chars, word_end) < INVISIBLE:
        word_end += 1
    key = hash_char_range(chars, start, word_end)
    return start == cue_start and lookup_key(_LEADING_CUES, key) != NOT_FOUND


@inline_kernel
def _is_applicable(
    chars: Array, span: Array, annotations: Annotations, index: int, bit: int, has_targets: bool
) -> bool:
    """Return whether annotation `index` flags span: int32 (4,). A cue inside the span does not."""
    row, start, end = annotations.rows[index], span[1], span[2]
    if bit == 0 or row["start"] >= end or row["end"] <= start:
        return False
    uses_targets = has_targets and row["source"] != SOURCE_SECTION
    if uses_targets and not _overlaps_any(
        annotations.spans, row["target_start"], row["target_stop"], start, end
    ):
        return False
    if not _overlaps_any(annotations.spans, row["cue_start"], row["cue_stop"], start, end):
        return True
    cue_start = annotations.spans[row["cue_start"], 0]
    return span[3] == INPUT_MENTION and bit == _NEGATED_BIT and _starts_with_cue(chars, start, end, cue_start)


@inline_kernel
def _index_scopes(rows: Array, limits: Array) -> None:
    """Fill limits: int32 (3, annotations): prefix maxima of the ends, and suffix minima of the starts.

    Sections have their own maximum, because one long section would make every lookup scan all its rows.
    """
    scope_end = section_end = 0
    for index in range(len(rows)):
        if rows[index]["source"] == SOURCE_SECTION:
            section_end = max(section_end, rows[index]["end"])
        else:
            scope_end = max(scope_end, rows[index]["end"])
        limits[_MAX_SCOPE_END, index], limits[_MAX_SECTION_END, index] = scope_end, section_end
    min_start = 1 << 31
    for index in range(len(rows) - 1, -1, -1):
        min_start = limits[_MIN_START, index] = min(min_start, rows[index]["start"])


@inline_kernel
def _fill_links(
    chars: Array,
    spans: Array,
    annotations: Annotations,
    kind_bits: Array,
    has_targets: bool,
    limits: Array,
    bounds: Array,
    links: Array,
) -> bool:
    """Fill `bounds` and `links`. Return False if `links` is too short."""
    section_ends = limits[_MAX_SECTION_END]
    count = bounds[0] = 0
    for span_index in range(len(spans)):
        span = spans[span_index]
        first_scope = find_upper_bound(limits[_MAX_SCOPE_END], span[1])
        index = min(find_upper_bound(section_ends, span[1]), first_scope)
        while index < len(annotations.rows) and limits[_MIN_START, index] < span[2]:
            bit = kind_bits[annotations.rows[index]["kind"]]
            if _is_applicable(chars, span, annotations, index, bit, has_targets):
                if count == len(links):
                    return False
                links[count] = index
                count += 1
            if index < first_scope:
                index = min(find_upper_bound(section_ends, section_ends[index]), first_scope)
            else:
                index += 1
        bounds[span_index + 1] = count
    return True


@kernel
def find_links(
    capacity: int, chars: Array, spans: Array, annotations: Annotations, kind_bits: Array, has_targets: bool
) -> tuple[Array, Array] | None:
    """`find_applying_annotations` for kernels. Return None for more than `capacity` links."""
    limits = np.empty((3, len(annotations.rows)), np.int32)
    _index_scopes(annotations.rows, limits)
    bounds, links = np.empty(len(spans) + 1, np.int64), np.empty(capacity, np.int32)
    if not _fill_links(chars, spans, annotations, kind_bits, has_targets, limits, bounds, links):
        return None
    return bounds, links[: bounds[-1]]
