"""A site's own language: cues to add, look-alikes to ignore and section headings, with no retraining."""

import hashlib
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from negscope_core.data.annotation_arrays import merge_annotations
from negscope_core.data.batch import ANNOTATION_DTYPE, MAX_BATCH_CHARS, SOURCE_RULE, Annotations, Array, Batch
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.errors import InputError
from negscope_core.text.headings import KIND_BY_SECTION, SECTION_NAMES
from negscope_core.text.phrases import build_phrase_table, find_phrases
from negscope_core.text.sections import SectionFinder
from negscope_core.text.sentences import mark_sentences

_NO_KIND = "none"
_KIND_BY_FLAG = {flag: kind for kind, flag in FLAG_BY_KIND.items()}
_BIT_BY_KIND = {kind: BIT_BY_FLAG[flag] for kind, flag in FLAG_BY_KIND.items()}
_KIND_BITS = sum(_BIT_BY_KIND.values())
_HISTORY_BITS = _BIT_BY_KIND["historical"] | _BIT_BY_KIND["other_person"]
# The flag that each section name implies. The last item is for NO_SECTION.
_SECTION_BITS = np.array(
    [*(_BIT_BY_KIND.get(KIND_BY_SECTION.get(name, ""), 0) for name in SECTION_NAMES), 0], np.uint8
)


@dataclass(frozen=True, slots=True)
class Rules:
    """Phrases with their kinds. The kind "none" marks a look-alike, or a heading that sets no flag."""

    cues: tuple[tuple[str, str], ...] = ()
    sections: tuple[tuple[str, str], ...] = ()

    @property
    def digest(self) -> str:
        return hashlib.sha256(orjson.dumps([self.cues, self.sections])).hexdigest()


def read_rules(location: str | os.PathLike[str], kinds: Sequence[str]) -> Rules:
    """Read a TOML file whose [cues] and [sections] tables list phrases by kind."""
    from negscope_core.storage.decoding import read_text

    try:
        tables = tomllib.loads("\n".join(read_text(os.fspath(location)).splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"rules file {location} is not valid TOML: {error}") from None
    entries_by_table: dict[str, list[tuple[str, str]]] = {"cues": [], "sections": []}
    for name, table in tables.items():
        if name.lower() not in entries_by_table or not isinstance(table, dict):
            raise InputError(f"rules file {location}: {name!r} is neither a [cues] nor a [sections] table")
        for key, phrases in table.items():
            entries_by_table[name.lower()] += _parse_entries(
                f"rules file {location}: [{name}] {key}", key, phrases, kinds
            )
    for name, entries in entries_by_table.items():
        _check_unique_kinds(f"rules file {location}: [{name}]", entries)
    return Rules(tuple(entries_by_table["cues"]), tuple(entries_by_table["sections"]))


def _parse_entries(context: str, key: str, phrases: Any, kinds: Sequence[str]) -> list[tuple[str, str]]:
    kind = {name.lower(): name for name in (*kinds, _NO_KIND)}.get(
        _KIND_BY_FLAG.get(key.lower(), key.lower())
    )
    if kind is None:
        raise InputError(f"{context} is not a kind of this model; use one of {', '.join((*kinds, _NO_KIND))}")
    phrases = [phrases] if isinstance(phrases, str) else phrases
    if not isinstance(phrases, list) or not all(isinstance(item, str) and item.strip() for item in phrases):
        raise InputError(f"{context} must be a list of phrases in quotes")
    return [(phrase, kind) for phrase in phrases]


def _check_unique_kinds(context: str, entries: Sequence[tuple[str, str]]) -> None:
    kinds: dict[str, str] = {}
    for phrase, kind in entries:
        first = kinds.setdefault(" ".join(phrase.casefold().rstrip(": ").split()), kind)
        if first != kind:
            raise InputError(f"{context} lists {phrase!r} under both {first} and {kind}; keep one")


class RuleMatcher:
    """Applies the built-in headings and a site's rules around any system's stages."""

    def __init__(self, kinds: Sequence[str], rules: Rules | None) -> None:
        rules = rules or Rules()
        kind_indexes = {kind: index for index, kind in enumerate(kinds)}
        self._cue_kinds = np.array([kind_indexes.get(kind, -1) for _, kind in rules.cues], np.int32)
        self._cues = build_phrase_table([phrase for phrase, _ in rules.cues])[0] if rules.cues else None
        self._section_finder = SectionFinder(
            kinds, [(phrase.rstrip(": "), kind) for phrase, kind in rules.sections]
        )
        self._heading_masks = np.array(
            [_BIT_BY_KIND.get(kind, 0) | _HISTORY_BITS for _, kind in rules.sections], np.uint8
        )

    def select_sentences_with_cues(self, batch: Batch) -> None:
        if self._cues is not None:
            matches = find_phrases(self._cues, batch.tokens)
            cues = matches[self._cue_kinds[matches[:, 3]] >= 0]
            batch.kept = batch.kept | mark_sentences(batch.tokens, batch.sentences, cues)

    def apply_cue_rules(self, batch: Batch) -> None:
        """Drop each detected cue that overlaps a listed phrase, and add the phrases that have a kind."""
        if self._cues is None or not len(matches := find_phrases(self._cues, batch.tokens)):
            return
        rows, spans, confidence = batch.cues
        overlap_counts = np.concatenate([[0], np.cumsum(_find_overlaps(spans, matches[:, 1:3]) >= 0)])
        is_retained = overlap_counts[rows["cue_stop"]] == overlap_counts[rows["cue_start"]]
        is_added = _find_overlaps(matches[:, 1:2] + [0, 1], _get_char_ranges(batch, batch.sentences)) >= 0
        added = self._build_cues(matches[is_added & (self._cue_kinds[matches[:, 3]] >= 0)])
        batch.cues = merge_annotations(Annotations(rows[is_retained], spans, confidence[is_retained]), added)

    def add_sections(self, batch: Batch) -> None:
        batch.sections, annotations = self._section_finder.find_sections(batch)
        if annotations is not None:
            batch.annotations = merge_annotations(batch.annotations, annotations)

    def build_rule_masks(self, batch: Batch) -> Array | None:
        """Return uint8 (mentions,): the flags that only an annotation may set, or None without rules.

        The classifier reads the text and knows no rules, so it may react to a look-alike or a heading.
        """
        if self._cues is None and not len(self._heading_masks):
            return None
        spans = batch.mention_spans[:, 1:3]
        masks = np.zeros(len(spans), np.uint8)
        sections = batch.sections[batch.sections[:, 3] < len(self._heading_masks)]
        indexes = _find_overlaps(spans, sections[:, :2])
        containing = sections[indexes[indexes >= 0]]
        masks[indexes >= 0] = self._heading_masks[containing[:, 3]] | _SECTION_BITS[containing[:, 2]]
        if self._cues is not None:
            matches = find_phrases(self._cues, batch.tokens)
            look_alikes = matches[self._cue_kinds[matches[:, 3]] < 0]
            sentences = batch.sentences[mark_sentences(batch.tokens, batch.sentences, look_alikes)]
            masks[_find_overlaps(spans, _get_char_ranges(batch, sentences)) >= 0] = _KIND_BITS
        return masks

    def _build_cues(self, matches: Array) -> Annotations:
        rows = np.zeros(len(matches), ANNOTATION_DTYPE)
        rows["document"], rows["kind"] = matches[:, 0], self._cue_kinds[matches[:, 3]]
        rows["source"], rows["cue_start"] = SOURCE_RULE, np.arange(len(matches))
        rows["cue_stop"] = rows["cue_start"] + 1
        return Annotations(rows, np.ascontiguousarray(matches[:, 1:3]), np.ones(len(matches), np.float32))


def _get_char_ranges(batch: Batch, sentences: Array) -> Array:
    return np.stack([batch.tokens.start[sentences[:, 0]], batch.tokens.end[sentences[:, 1] - 1]], axis=1)


def _find_overlaps(spans: Array, ranges: Array) -> Array:
    """Index, for each of spans: (n, 2), the first that it overlaps of the sorted ranges: (m, 2); or -1."""
    indexes = np.searchsorted(ranges[:, 1], spans[:, 0], "right")
    return np.where(np.append(ranges[:, 0], MAX_BATCH_CHARS + 1)[indexes] < spans[:, 1], indexes, -1)
