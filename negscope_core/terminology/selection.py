"""Select concepts by name or code, and expand them to the terms of their descendants."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from negscope_core.errors import UsageError
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.phrase_forms import get_phrase_forms
from negscope_core.terminology.word_forms import get_word_forms

_MAX_SUGGESTIONS = 5
_MAX_SUGGESTION_CANDIDATES = 20_000
_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['’]s\b")
# A term such as "insomnia with sleep apnea" names each of its parts, so it hides none of them.
_COORDINATORS = frozenset(("and", "with", "due", "or", "without", "secondary", "associated", "induced", "in"))


def select_concepts(terminology: Terminology, queries: Sequence[str]) -> Terminology:
    """Return the terms of the concepts that `queries` name, and of their descendants.

    Each term gets the code of the selected concept. Longer terms of other concepts become exclusions, so
    "pulmonary hypertension" is no mention of "hypertension".
    """
    selection = Terminology()
    rows_by_code: dict[str | None, list[int]] = {}
    for row, code in enumerate(terminology.codes):
        if terminology.modes.get(row) != "exclude":
            rows_by_code.setdefault(code, []).append(row)
    selected_rows: set[int] = set()
    for concept in dict.fromkeys(resolve_concept(terminology, query) for query in queries):
        if concept.code is None:
            rows = [row for row in rows_by_code[None] if terminology.terms[row] == concept.name]
        else:
            selection.concepts[concept.code] = concept
            rows = [
                row
                for code in terminology.get_descendants(concept.code)
                for row in rows_by_code.get(code, ())
            ]
        if not rows:
            raise UsageError(f"the concept {concept.name!r} has no term that is a finding")
        selected_rows.update(rows)
        for term, mode in dict.fromkeys((terminology.terms[row], terminology.modes.get(row)) for row in rows):
            selection.add_term(term, concept.code, mode)
    for term in dict.fromkeys(_iter_exclusions(terminology, selected_rows)):
        selection.add_term(term, None, "exclude")
    return selection


def resolve_concept(terminology: Terminology, query: str) -> Concept:
    """Return the concept whose code, name, term or cross-reference is `query`, or raise UsageError."""
    query = query.strip()
    rows = zip(terminology.terms, terminology.codes, strict=True)
    concepts = {concept.code or concept.name: concept for concept in terminology.iter_concepts(rows)}
    concepts |= terminology.concepts
    for keys in _iter_candidates(terminology, concepts, query):
        candidates = [concepts[key] for key in dict.fromkeys(keys) if key in concepts]
        # A category and its "unspecified" member may share a name. The category is meant.
        descendants = {
            code for item in candidates for code in terminology.get_descendants(item.code or "")[1:]
        }
        candidates = [concept for concept in candidates if concept.code not in descendants] or candidates
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            raise UsageError(f"{query!r} names several concepts; give one of {_format_concepts(candidates)}")
    nearest = _find_nearest(terminology, concepts, query)
    hint = f"the nearest are {_format_concepts(nearest)}" if nearest else "list its wordings in a terms file"
    raise UsageError(f"no concept has the name or code {query!r}; {hint}")


def _iter_candidates(
    terminology: Terminology, concepts: dict[str, Concept], query: str
) -> Iterator[list[str]]:
    """Yield the keys of the concepts that match `query`, from the strictest test to the loosest."""
    folded, code = query.casefold(), _normalize_code(query)
    yield [key for key, concept in concepts.items() if concept.code and concept.code.casefold() == folded]
    yield [key for key, concept in concepts.items() if concept.name.casefold() == folded]
    terms = list(_iter_terms(terminology))
    yield [key for term, key in terms if term == query]
    yield [key for term, key in terms if term.casefold() == folded]
    if any(map(str.isdigit, query)):
        yield [key for key, concept in concepts.items() if _normalize_code(concept.code or "") == code]
        yield [
            key
            for key, concept in concepts.items()
            for xref in concept.xrefs
            if code in (_normalize_code(xref), _normalize_code(xref.partition(":")[2]))
        ]
    patterns = [list(map(_get_forms, split_words(form))) for form in (query, *get_phrase_forms(query))]
    yield [
        key
        for term, key in terms
        for words in [split_words(term)]
        if any(len(words) == len(pattern) and _starts_with(words, pattern) for pattern in patterns)
    ]


def _iter_terms(terminology: Terminology) -> Iterator[tuple[str, str]]:
    """Yield each term that is no exclusion, with its concept's key."""
    for row, (term, code) in enumerate(zip(terminology.terms, terminology.codes, strict=True)):
        if terminology.modes.get(row) != "exclude":
            yield term, code or term


def _find_nearest(terminology: Terminology, concepts: dict[str, Concept], query: str) -> list[Concept]:
    stems = [word[:3] for word in split_words(query)]
    key_by_term = {
        folded: key
        for term, key in _iter_terms(terminology)
        if any(stem in (folded := term.casefold()) for stem in stems)
    }
    by_length = sorted(key_by_term, key=lambda term: abs(len(term) - len(query)))[:_MAX_SUGGESTION_CANDIDATES]
    similar = difflib.get_close_matches(query.casefold(), by_length, 4 * _MAX_SUGGESTIONS, cutoff=0.7)
    containing = [term for term in by_length if query.casefold() in term]
    keys = dict.fromkeys(key_by_term[term] for term in (*similar[:3], *containing, *similar))
    return [concepts[key] for key in keys if key in concepts][:_MAX_SUGGESTIONS]


def _iter_exclusions(terminology: Terminology, selected_rows: set[int]) -> Iterator[str]:
    """Yield the listed exclusions, and the terms of unrelated concepts, that contain a selected term."""
    word_lists = {tuple(split_words(terminology.terms[row])) for row in selected_rows}
    patterns_by_word: dict[str, list[list[frozenset[str]]]] = {}
    for words in filter(None, word_lists):
        pattern = list(map(_get_forms, words))
        for form in pattern[0]:
            patterns_by_word.setdefault(form, []).append(pattern)
    length = terminology.category_length
    categories = {(terminology.codes[row] or "")[:length] for row in selected_rows} if length else set()
    for row, (term, code) in enumerate(zip(terminology.terms, terminology.codes, strict=True)):
        is_listed = terminology.modes.get(row) == "exclude"
        # Without a hierarchy, a longer term may well be a subtype.
        if row in selected_rows or not (is_listed or terminology.children):
            continue
        words = tuple(split_words(term))
        if patterns_by_word.keys().isdisjoint(words):
            continue
        if not is_listed and (
            words in word_lists or (code or "")[:length] in categories or not _COORDINATORS.isdisjoint(words)
        ):
            continue
        if any(
            (is_listed or len(pattern) < len(words)) and _starts_with(words[index:], pattern)
            for index, word in enumerate(words)
            for pattern in patterns_by_word.get(word, ())
        ):
            yield term


def _starts_with(words: Sequence[str], pattern: Sequence[frozenset[str]]) -> bool:
    return len(words) >= len(pattern) and all(map(frozenset.__contains__, pattern, words, strict=False))


def split_words(term: str) -> list[str]:
    term = term.lower()
    return _WORD.findall(term if term.isascii() and "'" not in term else _POSSESSIVE.sub("", term))


@cache
def _get_forms(word: str) -> frozenset[str]:
    return frozenset(get_word_forms(word))


def _normalize_code(code: str) -> str:
    return code.casefold().replace(".", "").replace("_", ":")


def _format_concepts(concepts: Iterable[Concept]) -> str:
    names = [f"{concept.name} ({concept.code})" if concept.code else concept.name for concept in concepts]
    return ", ".join(names[: 2 * _MAX_SUGGESTIONS])
