"""Further spans: term matches, targets and random phrases, with the labels that annotations allow."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from negscope_core.data.records import Annotation, Span

_FUNCTION_WORD_TEXT = """
    a about after all also an and any are as at be been before being but by can could did do does during for
    from had has have he her here him his however i if in into is it its may me my neither no nor not of on
    or our patient per pt she should since so than that the their then there these they this those to until
    was we were when whether which while who will with without would you your
"""
_FUNCTION_WORDS = frozenset(_FUNCTION_WORD_TEXT.split())
_CLAUSE = re.compile(r"(?:[^.;:\n]|\.(?=\d))+")
_WORD = re.compile(r"[^\W\d_]{2,}")
_SPAN_OPENERS = ("no", "not", "without", "denies")
_PHRASE_LENGTHS = (1, 1, 2, 2, 2, 3, 3, 4, 5, 7, 12)


class Candidate(NamedTuple):
    span: Span
    allowed_labels: tuple[str, ...]  # empty if the annotations do not tell
    is_finding: bool


def _overlaps(span: Span, others: Sequence[Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def get_allowed_labels(kinds: set[str]) -> tuple[str, ...]:
    """Return the labels that agree with being a target of annotations of `kinds`, and of no other kind."""
    if "hypothetical" in kinds:
        return ("C",)
    if "other_person" in kinds:
        return ("NF",) if "negation" in kinds else ("UF", "F") if "uncertainty" in kinds else ("F",)
    if "negation" in kinds:
        return ("N", "R", "NH", "NF", "RH", *(["U"] if "uncertainty" in kinds else []))
    if "uncertainty" in kinds:
        return ("U", "UH", "UF")
    if "historical" in kinds:
        return ("H", "RH", "R")
    return ("P", "H", "C", "F", "G", "R", "RH")


def _iter_random_phrases(text: str, rate: float, rng: random.Random) -> Iterator[Span]:
    """Yield phrases between two content words of a clause, and whole clauses."""
    for clause in _CLAUSE.finditer(text):
        words = list(_WORD.finditer(text, *clause.span()))
        if 2 <= len(words) <= max(_PHRASE_LENGTHS) and rng.random() < 3 * rate:
            yield words[0].start(), words[-1].end()
        for index, first in enumerate(words):
            if rng.random() < rate and first[0].lower() not in _FUNCTION_WORDS:
                last = words[min(index + rng.choice(_PHRASE_LENGTHS), len(words)) - 1]
                if last[0].lower() not in _FUNCTION_WORDS:
                    yield first.start(), last.end()


def _get_phrase_kinds(text: str, span: Span, annotations: Sequence[Annotation]) -> set[str] | None:
    """Return the kinds that flag a phrase, or None if it is unclear what a person would say of it."""
    kinds = set()
    for item in annotations:
        if not _overlaps(span, [item.scope]):
            continue
        has_target, cue = _overlaps(span, item.targets or ()), item.cue[0]
        if not _overlaps(span, item.cue):
            if not has_target:
                return None
            kinds.add(item.kind)
        elif has_target and span[0] == cue[0] and text[slice(*cue)].lower() in _SPAN_OPENERS:
            kinds.add(item.kind)
        elif text[slice(*cue)].lower() != "without" or span[0] >= cue[0]:  # "supple without masses" is there
            return None
    return kinds


def find_candidates(
    text: str,
    annotations: Sequence[Annotation],
    matches: Sequence[Span],
    phrase_rate: float,
    rng: random.Random,
) -> list[Candidate]:
    """Collect `matches`, the targets of `annotations`, and phrases that start at `phrase_rate` of the words.

    Entity taggers return whole clauses and normal findings, which must not be flagged for being unfamiliar.
    """
    annotations = [item for item in annotations if not item.source]
    cues = [part for item in annotations for part in item.cue]

    def get_kinds(span: Span) -> set[str]:
        return {item.kind for item in annotations if _overlaps(span, item.targets or ())}

    candidates = {}
    for span in _iter_random_phrases(text, phrase_rate, rng):
        if (kinds := _get_phrase_kinds(text, span, annotations)) is not None:
            allowed = tuple(label for label in get_allowed_labels(kinds) if label != "G")
            candidates[span] = Candidate(span, allowed, is_finding=False)
    for span in (*matches, *(target for item in annotations for target in item.targets or ())):
        allowed = () if _overlaps(span, cues) else get_allowed_labels(get_kinds(span))
        candidates[span] = Candidate(span, allowed, is_finding=True)
    for item in annotations:
        if item.kind == "negation" and item.targets and text[slice(*item.cue[0])].lower() in _SPAN_OPENERS:
            span = item.cue[0][0], item.targets[0][1]
            if span[0] < item.targets[0][0] and rng.random() < 0.15:
                candidates[span] = Candidate(span, get_allowed_labels(get_kinds(span)), is_finding=False)
    return sorted(candidates.values())
