"""An annotated batch as JSONL, written by a kernel: Python objects for it would cost as much as the model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from negscope_core.data.batch import (
    INPUT_MENTION,
    NO_SECTION,
    SOURCE_NAMES,
    SOURCE_SECTION,
    Annotations,
    Array,
    Batch,
    Mentions,
)
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.intrinsics import copy_bytes
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.results.findings import (
    AFFIRMED_STATUSES,
    STATUS_KEYS,
    get_status,
    has_status_keys,
    rename_status_keys,
)
from negscope_core.terminology.terms import Terms
from negscope_core.text.headings import SECTION_NAMES

_CONSTANT_FRAGMENTS = (
    '"annotations":[',
    '],"scope":',
    ',"targets":[',
    ',"confidence":',
    ',"affirmed_probability":',
    "null",
    ',"text":"',
    '],"mentions":[',
    '{"start":',
    ',"end":',
    "]}\n",
    *(f',"source":"{name}"' if name else "" for name in SOURCE_NAMES),
    ',"section":null,"because":[',
    *(f',"section":"{name}","because":[' for name in SECTION_NAMES),
)
# Fragment indexes. A plural name is the first of a run.
_ANNOTATIONS_KEY, _SCOPE, _TARGETS_KEY, _CONFIDENCE, _AFFIRMED_PROBABILITY, _NULL = range(6)
_TEXT, _MENTIONS_KEY, _START, _END, _LINE_END, _SOURCES = range(6, 12)
_SECTIONS = _SOURCES + len(SOURCE_NAMES) - NO_SECTION
_FLAG_SET_COUNT = 1 << len(BIT_BY_FLAG)
_STATUSES = len(_CONSTANT_FRAGMENTS)
_FLAG_SETS = _STATUSES + _FLAG_SET_COUNT
_KINDS = _FLAG_SETS + _FLAG_SET_COUNT
_MAX_MENTION_BYTES = 384  # without its term, passthrough keys, `because` and snippet
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8).copy()
_REPLACED_KEYS = frozenset({"start", "end", "because", *FLAG_BY_KIND.values()})
_FLAG_ORDER = ("negated", "resolved", "uncertain", "historical", "hypothetical", "other_person", "generic")
_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class JsonFragments(NamedTuple):
    """Serialized JSON that the kernel copies."""

    constants: Array  # uint8: keys, every combination of flags, and each kind's opening
    constant_bounds: Array  # int64 (fragments + 1,)
    labels: Array  # uint8: one JSON object a line, for each term
    label_bounds: Array  # int64 (terms + 1,)


class JsonlWriter:
    def __init__(
        self, kinds: Sequence[str], flags: Sequence[str], has_targets: bool, terms: Terms | None
    ) -> None:
        flag_sets = [
            {flag: bits & BIT_BY_FLAG[flag] != 0 for flag in _FLAG_ORDER if flag in flags}
            for bits in range(_FLAG_SET_COUNT)
        ]
        fragments = [fragment.encode() for fragment in _CONSTANT_FRAGMENTS]
        for status in map(get_status, flag_sets):
            fragments.append(orjson.dumps({"status": status, "affirmed": status in AFFIRMED_STATUSES})[1:-1])
        fragments += [b"," + orjson.dumps(flag_set)[1:-1] if flag_set else b"" for flag_set in flag_sets]
        fragments += [b'{"kind":%b,"cue":[' % orjson.dumps(kind) for kind in kinds]
        labels = (
            (np.empty(0, np.uint8), np.zeros(1, np.int64))
            if terms is None
            else (terms.labels, terms.label_bounds)
        )
        constants = np.frombuffer(bytearray().join(fragments), np.uint8)
        self._fragments = JsonFragments(
            constants, np.cumsum([0, *map(len, fragments)], dtype=np.int64), *labels
        )
        self._has_targets = has_targets

    def render_batch(self, batch: Batch, snippets: bool, with_ids: bool) -> bytes:
        # The passthrough keys in output order: a JSON line for each document and each input mention.
        passthrough = bytearray()
        for document in batch.documents:
            if not with_ids:
                passthrough += b"{}\n"
            elif document.passthrough_fields:
                passthrough += _serialize_line({"id": document.id, **document.passthrough_fields})
            else:
                passthrough += orjson.dumps({"id": document.id}, option=_JSON_OPTIONS)
            for mention in document.mentions or ():
                if len(mention) == 2:
                    passthrough += b"{}\n"
                else:
                    passthrough += _serialize_line(_select_passthrough_keys(mention, snippets))
        return _render_records(
            batch.chars,
            batch.bounds,
            batch.annotations,
            batch.mentions,
            np.frombuffer(passthrough, np.uint8),
            self._fragments,
            self._has_targets,
            snippets,
        ).tobytes()


def _select_passthrough_keys(mention: dict[str, Any], snippets: bool) -> dict[str, Any]:
    """Return an input mention's keys without an earlier run's results, renamed where they would collide."""
    if not STATUS_KEYS.isdisjoint(mention):
        if has_status_keys(mention):
            mention = {key: value for key, value in mention.items() if key not in STATUS_KEYS}
        else:
            mention = rename_status_keys(mention)
    return {
        key: value
        for key, value in mention.items()
        if key not in _REPLACED_KEYS and not (snippets and key == "text")
    }


def _serialize_line(fields: dict[str, Any]) -> bytes:
    return orjson.dumps(fields, default=str, option=_JSON_OPTIONS)


# Each `_write_*` writes to output: uint8 (bytes,) from `offset`, and returns the next free offset.


@inline_kernel
def _write_byte(output: Array, offset: int, byte: int) -> int:
    output[as_uint64(offset)] = byte
    return offset + 1


@inline_kernel
def _write_bytes(output: Array, offset: int, source: Array, start: int, end: int) -> int:
    copy_bytes(output, offset, source, start, end - start)  # type: ignore[call-arg]
    return offset + end - start


@inline_kernel
def _write_fragment(output: Array, offset: int, fragments: JsonFragments, fragment: int) -> int:
    return _write_bytes(
        output,
        offset,
        fragments.constants,
        fragments.constant_bounds[fragment],
        fragments.constant_bounds[fragment + 1],
    )


@inline_kernel
def _write_members(output: Array, offset: int, source: Array, start: int, end: int) -> int:
    """Write the members of the JSON line source[start:end] and a comma; nothing for an empty object."""
    return (
        _write_byte(output, _write_bytes(output, offset, source, start + 1, end - 2), ord(","))
        if end - start > 3
        else offset
    )


@inline_kernel
def _find_line_end(source: Array, start: int) -> int:
    while source[as_uint64(start)] != ord("\n"):
        start += 1
    return start + 1


@inline_kernel
def _write_integer(output: Array, offset: int, value: int) -> int:
    digits, limit = 1 + (value >= 10) + (value >= 100) + (value >= 1000), 10_000
    while value >= limit:
        digits, limit = digits + 1, limit * 10
    remainder = as_uint64(value)
    for position in range(offset + digits - 1, offset - 1, -1):
        output[as_uint64(position)] = as_uint64(ord("0")) + remainder % as_uint64(10)
        remainder //= as_uint64(10)
    return offset + digits


@inline_kernel
def _write_probability(output: Array, offset: int, value: float) -> int:
    """Write three decimals. For 0.987, write 10987 and then replace its first two digits."""
    thousandths = min(max(as_int64(value * 1000 + 0.5), 0), 1000)
    end = _write_integer(output, offset, 10_000 + thousandths)
    output[offset], output[offset + 1] = output[offset + 1], ord(".")
    return end


@inline_kernel
def _write_span(output: Array, offset: int, start: int, end: int) -> int:
    offset = _write_integer(output, _write_byte(output, offset, ord("[")), start)
    return _write_byte(output, _write_integer(output, _write_byte(output, offset, ord(",")), end), ord("]"))


@inline_kernel
def _write_spans(output: Array, offset: int, spans: Array, first: int, stop: int, base: int) -> int:
    for span in range(first, stop):
        offset = _write_byte(output, offset, ord(",")) if span > first else offset
        offset = _write_span(output, offset, spans[span, 0] - base, spans[span, 1] - base)
    return offset


@inline_kernel
def _write_escape(output: Array, offset: int, unit: int) -> int:
    offset = _write_byte(output, _write_byte(output, offset, ord("\\")), ord("u"))
    for digit in range(4):
        offset = _write_byte(output, offset, _HEX_DIGITS[(unit >> (12 - 4 * digit)) & 15])
    return offset


@inline_kernel
def _write_snippet(
    output: Array, offset: int, fragments: JsonFragments, chars: Array, start: int, end: int
) -> int:
    offset = _write_fragment(output, offset, fragments, _TEXT)
    for position in range(start, end):
        code = as_int64(chars[position])
        if code in (ord('"'), ord("\\"), ord("\n")):
            offset = _write_byte(
                output, _write_byte(output, offset, ord("\\")), ord("n") if code == ord("\n") else code
            )
        elif 0x20 <= code < 0x7F:
            offset = _write_byte(output, offset, code)
        elif code > 0xFFFF:
            offset = _write_escape(
                output, _write_escape(output, offset, 0xD7C0 + (code >> 10)), 0xDC00 + (code & 0x3FF)
            )
        else:
            # Most JSON readers refuse a lone surrogate.
            offset = _write_escape(output, offset, 0xFFFD if 0xD800 <= code < 0xE000 else code)
    return _write_byte(output, offset, ord('"'))


@inline_kernel
def _write_annotation(
    output: Array,
    offset: int,
    fragments: JsonFragments,
    annotations: Annotations,
    row: int,
    base: int,
    has_targets: bool,
) -> int:
    """Write annotation `row` without its closing brace. `base` is the document's offset in the batch."""
    fields = annotations.rows[row]
    offset = _write_fragment(output, offset, fragments, _KINDS + fields["kind"])
    offset = _write_spans(output, offset, annotations.spans, fields["cue_start"], fields["cue_stop"], base)
    offset = _write_span(
        output,
        _write_fragment(output, offset, fragments, _SCOPE),
        fields["start"] - base,
        fields["end"] - base,
    )
    if has_targets or fields["source"] == SOURCE_SECTION:
        offset = _write_spans(
            output,
            _write_fragment(output, offset, fragments, _TARGETS_KEY),
            annotations.spans,
            fields["target_start"],
            fields["target_stop"],
            base,
        )
        offset = _write_byte(output, offset, ord("]"))
    offset = _write_probability(
        output, _write_fragment(output, offset, fragments, _CONFIDENCE), annotations.confidence[row]
    )
    return _write_fragment(output, offset, fragments, _SOURCES + fields["source"])


@inline_kernel
def _write_status(
    output: Array, offset: int, fragments: JsonFragments, mentions: Mentions, mention: int, first_row: int
) -> int:
    """Write a mention's keys from `status` to `because`."""
    offset = _write_fragment(output, offset, fragments, _STATUSES + mentions.flags[mention])
    offset = _write_fragment(output, offset, fragments, _CONFIDENCE)
    if np.isnan(mentions.confidence[mention]):
        offset = _write_fragment(output, offset, fragments, _NULL)
    else:
        offset = _write_probability(output, offset, mentions.confidence[mention])
    if not np.isnan(mentions.affirmed_probability[mention]):
        offset = _write_fragment(output, offset, fragments, _AFFIRMED_PROBABILITY)
        offset = _write_probability(output, offset, mentions.affirmed_probability[mention])
    offset = _write_fragment(output, offset, fragments, _FLAG_SETS + mentions.flags[mention])
    offset = _write_fragment(output, offset, fragments, _SECTIONS + mentions.section[mention])
    for index in range(mentions.because_bounds[mention], mentions.because_bounds[mention + 1]):
        offset = _write_byte(output, offset, ord(",")) if index > mentions.because_bounds[mention] else offset
        offset = _write_integer(output, offset, mentions.because[index] - first_row)
    return _write_byte(output, offset, ord("]"))


@inline_kernel
def _compute_max_size(
    annotations: Annotations, mentions: Mentions, fragments: JsonFragments, snippets: bool
) -> int:
    """Return an upper bound in bytes for annotations and mentions. A character takes up to 12."""
    size = 11 * len(mentions.because)
    for row in range(len(annotations.rows)):
        fields = annotations.rows[row]
        size += (
            128
            + fragments.constant_bounds[_KINDS + fields["kind"] + 1]
            - fragments.constant_bounds[_KINDS + fields["kind"]]
        )
        size += 24 * (
            fields["cue_stop"] - fields["cue_start"] + fields["target_stop"] - fields["target_start"]
        )
        size += 12 * (fields["end"] - fields["start"]) * snippets
    for mention in range(len(mentions.spans)):
        span = mentions.spans[mention]
        size += _MAX_MENTION_BYTES + 12 * (span[2] - span[1]) * snippets
        size += (
            0
            if span[3] == INPUT_MENTION
            else fragments.label_bounds[span[3] + 1] - fragments.label_bounds[span[3]]
        )
    return size


@kernel
def _render_records(
    chars: Array,
    bounds: Array,
    annotations: Annotations,
    mentions: Mentions,
    passthrough: Array,
    fragments: JsonFragments,
    has_targets: bool,
    snippets: bool,
) -> Array:
    """Return uint8 (bytes,): a line for each document. passthrough: uint8 (bytes,), from `render_batch`."""
    output = np.empty(
        len(passthrough) + 40 * len(bounds) + _compute_max_size(annotations, mentions, fragments, snippets),
        np.uint8,
    )
    offset = line_end = row = mention = 0
    for document in range(len(bounds) - 1):
        base, first_row, first_mention = as_int64(bounds[document]), row, mention
        line_start, line_end = line_end, _find_line_end(passthrough, line_end)
        offset = _write_fragment(
            output,
            _write_members(output, _write_byte(output, offset, ord("{")), passthrough, line_start, line_end),
            fragments,
            _ANNOTATIONS_KEY,
        )
        while row < len(annotations.rows) and annotations.rows[row]["document"] == document:
            offset = _write_byte(output, offset, ord(",")) if row > first_row else offset
            offset = _write_annotation(output, offset, fragments, annotations, row, base, has_targets)
            if snippets:
                offset = _write_snippet(
                    output,
                    offset,
                    fragments,
                    chars,
                    annotations.rows[row]["start"],
                    annotations.rows[row]["end"],
                )
            offset = _write_byte(output, offset, ord("}"))
            row += 1
        offset = _write_fragment(output, offset, fragments, _MENTIONS_KEY)
        while mention < len(mentions.spans) and mentions.spans[mention, 0] == document:
            start, end, term = (
                mentions.spans[mention, 1],
                mentions.spans[mention, 2],
                mentions.spans[mention, 3],
            )
            offset = _write_byte(output, offset, ord(",")) if mention > first_mention else offset
            offset = _write_integer(output, _write_fragment(output, offset, fragments, _START), start - base)
            offset = _write_byte(
                output,
                _write_integer(output, _write_fragment(output, offset, fragments, _END), end - base),
                ord(","),
            )
            if term == INPUT_MENTION:
                line_start, line_end = line_end, _find_line_end(passthrough, line_end)
                offset = _write_members(output, offset, passthrough, line_start, line_end)
            else:
                offset = _write_members(
                    output,
                    offset,
                    fragments.labels,
                    fragments.label_bounds[term],
                    fragments.label_bounds[term + 1],
                )
            offset = _write_status(output, offset, fragments, mentions, mention, first_row)
            if snippets:
                offset = _write_snippet(output, offset, fragments, chars, start, end)
            offset = _write_byte(output, offset, ord("}"))
            mention += 1
        offset = _write_fragment(output, offset, fragments, _LINE_END)
    return output[:offset]
