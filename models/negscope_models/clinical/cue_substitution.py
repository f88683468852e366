"""Data augmentation: copies of labelled text with another cue, so that rare cues learn frequent contexts."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from negscope_core.data.records import Annotation, Document, Span
from negscope_models.clinical.augmentation import apply_edits

_CLAUSE_START = r"(?:^|[.,;:\n]) *"
_SUBJECT = r"\b(?:he|she|patient|pt) +"
_DOUBLE_NEGATION_RATE = 0.08


@dataclass
class CueSynonyms:
    """Phrases that are interchangeable next to findings, separated by commas. Braces mark the cue."""

    kind: str
    preceded_by: str | None  # a pattern; None if they follow their findings
    phrases: str
    double_negations: str = ""  # these affirm the findings

    def find_phrase(self, text: str, item: Annotation) -> Span | None:
        """Return the span of the phrase that contains the cue of `item` and adjoins its targets."""
        if item.kind != self.kind or not item.targets or len(item.cue) != 1:
            return None
        (cue_start, cue_end), first, last = item.cue[0], item.targets[0][0], item.targets[-1][1]
        if self.preceded_by is None:
            match = self._pattern.match(text, last)
        else:
            match = self._pattern.search(text, 0, first) if item.scope == (cue_start, last) else None
        return match.span(1) if match and match.start(1) <= cue_start < cue_end <= match.end(1) else None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        alternatives = "|".join(re.escape(_strip_braces(phrase)) for phrase in _split_phrases(self.phrases))
        return re.compile(
            rf"(?i){self.preceded_by}({alternatives}) +$"
            if self.preceded_by
            else rf"(?i) +({alternatives})\b"
        )


_NEGATION_VERBS = """
    {denies}, {denies} any, {denied}, {denied} any, {denies} having, {denies} experiencing,
    {denies} having any, reports {no}, has {no}, had {no}, endorses {no}, notes {no}, has had {no},
    has {no} complaints of, does {not} have, does {not} have any, {doesn't} have any, did {not} have,
    {didn't} have any, {doesnt} have, has {not} had, has {not} had any, {hasn't} had,
    has {not} noticed any, has {not} experienced, does {not} report, does {not} endorse,
    does {not} complain of, did {not} notice, has {never} had, is {not} having any,
    is {not} complaining of, is {not} experiencing, is {without}, {no longer} has
"""
_DOUBLE_NEGATION_VERBS = """
    does {not} deny, did {not} deny, {doesn't} deny, does {not} deny having, {no longer} denies,
    {never} denied, is {not} without, is {never} without, is {not} free of, has {never} been free of,
    is {no longer} free of
"""

SYNONYM_GROUPS = (
    CueSynonyms("negation", _SUBJECT, _NEGATION_VERBS, _DOUBLE_NEGATION_VERBS),
    CueSynonyms(
        "negation",
        _CLAUSE_START,
        _NEGATION_VERBS
        + """, {no}, {no}, {no}, {no}, {no} associated, {no} reported, {no} c/o, {no} complaints of, {nil},
        {no} signs of, {no} evidence of, {no} symptoms of, {negative for}, {without}, {without} any, {w/o},
        {not} associated with, {not} accompanied by, {not} complaining of, there is {no}, there was {no}""",
        _DOUBLE_NEGATION_VERBS,
    ),
    CueSynonyms(
        "negation",
        None,
        """is {not} seen, are {not} seen, was {not} seen, were {not} seen, is {not} identified,
        was {not} identified, is {not} present, was {not} present, was {not} detected,
        were {not} detected, was {not} found, were {not} found, was {not} observed, were {not} observed,
        is {not} evident, is {not} appreciated, was {not} noted, is {not} demonstrated,
        has {not} been seen, is {absent}, are {absent}, was {absent}, were {absent},
        is {no longer} seen, is {no longer} present, is {no longer} visualized, is {no longer} evident,
        has {resolved}, have {resolved}, had {resolved}, was {ruled out}, were {ruled out},
        has been {ruled out}, was {excluded}, were {excluded}, is {denied}, were {denied}""",
    ),
    CueSynonyms(
        "uncertainty",
        _CLAUSE_START,
        """{possible}, {probable}, {likely}, {questionable}, {suspected}, {presumed}, {suspect},
        {rule out}, {r/o}, {concern for}, {concerning for}, {suspicious for}, {worrisome for},
        {suggestive of}, {question of}, {evaluate for}, {cannot exclude}, {cannot rule out},
        {cannot entirely exclude}, {can't rule out}, {unable to exclude}, {unable to rule out},
        {difficult to exclude}, {cannot r/o}""",
    ),
    CueSynonyms(
        "uncertainty",
        None,
        """{cannot be excluded}, {cannot be ruled out}, {can not be excluded}, {could not be excluded},
        {could not be ruled out}, {cannot be entirely excluded}, {cannot be completely ruled out},
        is {not excluded}, is {not ruled out}, is {not entirely excluded}, is {possible},
        is {suspected}, was {suspected}, is {likely}, is {unlikely}, is {favored}""",
    ),
)


def substitute_cues(documents: Sequence[Document]) -> Iterator[Document]:
    """Yield a copy for each annotation whose cue has synonyms and lies in no other scope."""
    rng = random.Random(0)
    for document in documents:
        annotations = document.annotations or ()
        for item, synonyms in product(annotations, SYNONYM_GROUPS):
            span = synonyms.find_phrase(document.text, item)
            other_scopes = (other.scope for other in annotations if other is not item)
            if span and not any(start < span[1] and span[0] < end for start, end in other_scopes):
                is_double_negation = bool(synonyms.double_negations) and rng.random() < _DOUBLE_NEGATION_RATE
                phrase = rng.choice(
                    _split_phrases(synonyms.double_negations if is_double_negation else synonyms.phrases)
                )
                yield _replace_phrase(document, item, span, phrase, is_double_negation)


def _replace_phrase(
    document: Document, item: Annotation, span: Span, phrase: str, is_double_negation: bool
) -> Document:
    start, unmarked = span[0], _strip_braces(phrase)
    changed = apply_edits(
        document, [(*span, unmarked.capitalize() if document.text[start].isupper() else unmarked)]
    )
    cue = (start + phrase.index("{"), start + phrase.index("}") - 1)
    annotations, index = list(changed.annotations or ()), list(document.annotations or ()).index(item)
    shifted = annotations[index]
    scope = (
        cue[0] if item.scope[0] >= start else item.scope[0],
        max(shifted.scope[1], start + len(unmarked)),
    )
    annotations[index] = replace(
        shifted, cue=(cue,), scope=scope, targets=() if is_double_negation else shifted.targets
    )
    return replace(changed, annotations=annotations)


def _split_phrases(phrases: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in phrases.split(",")]


def _strip_braces(phrase: str) -> str:
    return phrase.replace("{", "").replace("}", "")
