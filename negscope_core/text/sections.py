"""Sections: where each one starts and ends, its name, and an annotation for one that sets a flag."""

from collections.abc import Sequence

import numpy as np

from negscope_core.data.annotation_arrays import allocate_annotations, set_annotation, truncate_annotations
from negscope_core.data.batch import NO_SECTION, SOURCE_SECTION, Annotations, Array, Batch, Tokens
from negscope_core.jit import as_int64, as_uint64, call_with_capacity, inline_kernel, kernel
from negscope_core.text.hashing import NOT_FOUND, build_word_table, hash_word, lookup_key
from negscope_core.text.heading_parser import (
    NARRATIVE_SECTION,
    OUTSIDE_SECTION,
    SHORT_SECTION,
    Heading,
    get_effective_gap,
    has_relative,
    is_line_end,
    parse_heading,
)
from negscope_core.text.headings import (
    HEADINGS_BY_SECTION,
    KIND_BY_SECTION,
    NARRATIVE_SECTIONS,
    SECTION_NAMES,
    SINGLE_LINE_SECTIONS,
    SUBHEADINGS,
    UNNAMED_HEADINGS,
)
from negscope_core.text.lines import COLON, DOT, count_bullet_tokens, count_field_name_tokens
from negscope_core.text.phrases import build_phrase_table, match_longest_phrase
from negscope_core.text.tokens import (
    HAS_LOWER,
    HAS_UPPER,
    JOINED,
    LETTERS,
    LINE,
    MAYBE_WRAP,
    PARAGRAPH,
    PUNCTUATION,
    WIDE,
)

# Columns of a heading's attributes. _PARENTS is a bit set of the sections in which it is a subheading.
_SECTION, _KIND, _PARENTS, _IS_NARRATIVE = range(4)
_NO_KIND, _SUBHEADING_ONLY = -1, -2
_FAMILY_HISTORY = SECTION_NAMES.index("family_history")
_SINGLE_LINE_BITS = sum(1 << SECTION_NAMES.index(name) for name in SINGLE_LINE_SECTIONS)
_DEFAULT_SECTION_BY_KIND = {"other_person": "family_history", "historical": "past_medical_history"}

_ONE = hash_word("1")
_EMPTY_VALUE, _LIST_OPENER, _PATIENT, _PRONOUN, _ENCOUNTER, _SOCIAL = range(6)
_WORD_CLASSES = build_word_table(
    "none nil nc noncontributory unremarkable unknown negative",
    "no not denies positive significant notable there also otherwise history",
    "patient pt",
    "he she has is was",
    "presents presenting today now currently complains",
    "lives living works working smokes smoker nonsmoker drinks allergic",
)
_MAX_LINE_TOKENS = 40  # the lookahead when a line or sentence is classified
_MAX_ENTRY_TOKENS, _MIN_PROSE_TOKENS, _MAX_SUBJECT_TOKENS, _MIN_TITLE_CHARS = 6, 14, 4, 5


class SectionFinder:
    """Finds the built-in headings and `site_headings`: phrases with a kind, which override built-in ones."""

    def __init__(self, kinds: Sequence[str], site_headings: Sequence[tuple[str, str]] = ()) -> None:
        names = {phrase: name for name, phrases in HEADINGS_BY_SECTION.items() for phrase in phrases}
        # Each row is a phrase, its section name and its kind. Of two equal phrases, the first is used.
        rows: list[tuple[str, str | None, str | None]] = []
        for phrase, kind in site_headings:
            name = names.get(" ".join(phrase.lower().split()), _DEFAULT_SECTION_BY_KIND.get(kind))
            rows.append((phrase, name, kind))
        rows += [(phrase, name, KIND_BY_SECTION.get(name)) for phrase, name in names.items()]
        rows += [(phrase, None, None) for phrase in UNNAMED_HEADINGS]
        subheadings = [(phrase, parents) for phrases, parents in SUBHEADINGS for phrase in phrases]
        phrases = [row[0] for row in rows] + [phrase for phrase, _ in subheadings]
        self._table, originals = build_phrase_table(phrases)
        attributes = [
            (
                NO_SECTION if name is None else SECTION_NAMES.index(name),
                kinds.index(kind) if kind in kinds else _NO_KIND,
                0,
                name in NARRATIVE_SECTIONS or (name is None and kind not in kinds),
            )
            for _, name, kind in rows
        ]
        attributes += [(_SUBHEADING_ONLY, _NO_KIND, 0, False)] * len(subheadings)
        self._attributes = np.array(attributes, np.int64)
        parent_bits = {
            parents: sum(1 << SECTION_NAMES.index(name) for name in parents) for _, parents in SUBHEADINGS
        }
        for original, (_, parents) in zip(originals[len(rows) :].tolist(), subheadings, strict=True):
            if original >= len(site_headings):
                self._attributes[original, _PARENTS] |= parent_bits[parents]

    def find_sections(self, batch: Batch) -> tuple[Array, Annotations | None]:
        """Return `Batch.sections` for the selected documents, and any with a kind as annotations."""
        return call_with_capacity(
            _find_sections,
            len(batch.tokens.key) // 32 + 4,
            batch.chars,
            batch.tokens,
            batch.selected_documents,
            self._table,
            self._attributes,
        )


@inline_kernel
def _find_line_end(tokens: Tokens, token: int, stop: int) -> int:
    """Return the token after the line or sentence that starts at `token`, within _MAX_LINE_TOKENS."""
    end, limit = token + 1, min(token + _MAX_LINE_TOKENS, stop)
    while (
        end < limit and not is_line_end(tokens, end, stop) and (tokens.key[end - 1] != DOT or end - token < 3)
    ):
        end += 1
    return end


@inline_kernel
def _is_next_list_item(tokens: Tokens, token: int, stop: int, current: Heading) -> bool:
    """Return whether `token` is the marker of a further item of the list that starts the body."""
    body = current.body
    if count_bullet_tokens(tokens, token, stop) == 0:
        return False
    if count_bullet_tokens(tokens, body, stop) == 0:
        return False
    is_numbered = tokens.shape[token] != PUNCTUATION and tokens.shape[token] == tokens.shape[body]
    return tokens.key[token] != _ONE if is_numbered else tokens.key[token] == tokens.key[body]


@inline_kernel
def _ends_short_section(
    tokens: Tokens, token: int, stop: int, gap: int, current: Heading, section: int, is_flagging: bool
) -> bool:
    """Return whether a section of one paragraph or list ends before `token`, which is no heading."""
    previous = token - 1 - (tokens.gap[token] < gap and tokens.key[token - 1] != DOT)  # before any comma
    follows_sentence = tokens.key[previous] == DOT and (
        tokens.gap[token] != JOINED or tokens.shape[token] == LETTERS
    )
    if (
        previous < current.body
        or tokens.key[previous] == COLON
        or (gap < MAYBE_WRAP and gap != WIDE and not follows_sentence)
    ):
        return False
    body_length = previous + 1 - current.body - (tokens.key[previous] == DOT)
    is_empty = body_length == 1 and lookup_key(_WORD_CLASSES, tokens.key[current.body]) == _EMPTY_VALUE
    end = _find_line_end(tokens, token, stop)
    is_about_family = section == _FAMILY_HISTORY and has_relative(tokens, token, end)
    if is_empty and (current.is_inline or gap == PARAGRAPH) and not is_about_family:
        return True
    is_rule = tokens.shape[token] == PUNCTUATION and tokens.end[token] - tokens.start[token] > 1
    if gap >= LINE and is_rule and end == token + 1:
        return token > current.body
    if _is_next_list_item(tokens, token, stop, current):
        return False
    is_new_line = gap >= LINE or (gap == MAYBE_WRAP and follows_sentence)
    if is_new_line and current.is_inline and section >= 0 and (_SINGLE_LINE_BITS >> section) & 1:
        return True
    word_class, has_patient, has_encounter = lookup_key(_WORD_CLASSES, tokens.key[token]), False, False
    for subject in range(token, min(token + _MAX_SUBJECT_TOKENS, end)):
        subject_class = lookup_key(_WORD_CLASSES, tokens.key[subject])
        has_patient |= subject_class == _PATIENT
        has_encounter |= subject_class == _ENCOUNTER
    field_length = count_field_name_tokens(tokens, token, stop)
    if gap == PARAGRAPH:
        is_whole_paragraph = end == stop or tokens.gap[end] == PARAGRAPH
        is_entry = (
            is_whole_paragraph and end - token <= _MAX_ENTRY_TOKENS and tokens.shape[token] < PUNCTUATION
        )
        is_entry &= not (current.is_inline or has_patient or has_encounter or word_class == _PRONOUN)
        starts_with_relative = is_about_family and has_relative(tokens, token, min(token + 3, end))
        return not (starts_with_relative or (is_entry and field_length == 0))
    if is_about_family:
        return False
    if field_length > 0 and (gap != WIDE or tokens.shape[token] & HAS_UPPER):
        is_title = (
            tokens.shape[token] == HAS_UPPER and tokens.end[token] - tokens.start[token] >= _MIN_TITLE_CHARS
        )
        if is_title and tokens.shape[current.body] & HAS_LOWER and tokens.shape[current.first] == HAS_UPPER:
            return True
        is_first_field = current.is_inline and count_field_name_tokens(tokens, current.body, stop) == 0
        if is_flagging and is_first_field and (follows_sentence or gap == WIDE) and field_length > 1:
            return True
        if tokens.gap[token] >= LINE and (
            current.is_inline or is_line_end(tokens, token + field_length + 1, stop)
        ):
            return True
    if section == _FAMILY_HISTORY:
        is_prose = (
            (gap >= MAYBE_WRAP or tokens.shape[token] == LETTERS)
            and end - token >= _MIN_PROSE_TOKENS
            and word_class not in (_LIST_OPENER, _EMPTY_VALUE, _PRONOUN)
        )
        is_social = (gap >= LINE or gap == WIDE) and word_class == _SOCIAL
        return has_patient or is_prose or is_social or (has_encounter and gap >= LINE)
    return is_flagging and gap >= LINE and word_class in (_SOCIAL, _ENCOUNTER)


@inline_kernel
def _ends_narrative_section(tokens: Tokens, token: int, stop: int, current: Heading) -> bool:
    """Return whether the paragraph at `token` starts with an unlisted heading in the style of `current`."""
    if token == current.body or tokens.shape[token] != HAS_UPPER or tokens.shape[current.first] != HAS_UPPER:
        return False
    return tokens.key[current.stop] == COLON and count_field_name_tokens(tokens, token, stop) > 0


@inline_kernel
def _find_candidate(tokens: Tokens, token: int, stop: int) -> int:
    """Return the first token from `token` that follows a break or a mark or has a capital; or `stop`."""
    while token < stop:
        index = as_uint64(token)
        if (
            (tokens.gap[index] >= WIDE)
            | (tokens.shape[index] & HAS_UPPER != 0)
            | (tokens.shape[index - as_uint64(token > 0)] == PUNCTUATION)
        ):
            break
        token += 1
    return token


@inline_kernel
def _find_section_end(
    chars: Array, tokens: Tokens, stop: int, table: Array, attributes: Array, current: Heading
) -> tuple[int, Heading]:
    """Return the token after the section of `current`, and the next heading (NOT_FOUND if unlisted)."""
    section, is_flagging, is_short = NO_SECTION, False, False
    if current.phrase != NOT_FOUND:
        section, is_flagging = attributes[current.phrase, _SECTION], attributes[current.phrase, _KIND] >= 0
        is_short = attributes[current.phrase, _IS_NARRATIVE] == 0
    context = (
        SHORT_SECTION if is_short else OUTSIDE_SECTION if current.phrase == NOT_FOUND else NARRATIVE_SECTION
    )
    token = current.body
    while True:
        # A flagging section is short, and a missed end costs most there, so every token is examined.
        token = token if is_flagging else _find_candidate(tokens, token, stop)
        if token >= stop:
            break
        gap, first = get_effective_gap(tokens, token), token
        if gap >= MAYBE_WRAP:
            first += max(
                count_bullet_tokens(tokens, token, stop), as_int64(tokens.shape[token] == PUNCTUATION)
            )
        phrase, end = match_longest_phrase(table, tokens.key, first, stop)
        is_subheading = False
        if phrase != NOT_FOUND:
            is_subheading = section >= 0 and (attributes[phrase, _PARENTS] >> section) & 1 != 0
            if not is_subheading and attributes[phrase, _SECTION] != _SUBHEADING_ONLY:
                match = (phrase, first, end)
                heading = parse_heading(
                    chars, tokens, token, stop, gap, match, attributes[phrase, _KIND] >= 0, current, context
                )
                if heading.phrase != NOT_FOUND:
                    return token, heading
        if not is_subheading and (
            _ends_short_section(tokens, token, stop, gap, current, section, is_flagging)
            if is_short
            else gap == PARAGRAPH and section >= 0 and _ends_narrative_section(tokens, token, stop, current)
        ):
            break
        token += 1
    return token, Heading(NOT_FOUND, token, token, token + 1, False, False)


@inline_kernel
def _fill_sections(
    chars: Array,
    tokens: Tokens,
    documents: Array,
    table: Array,
    attributes: Array,
    sections: Array,
    annotations: Annotations,
) -> tuple[int, int]:
    """Return the numbers of sections and annotations written, or -1 for each if `sections` is too short."""
    section_count = count = 0
    for document in documents:
        first, stop = as_int64(tokens.first[document]), as_int64(tokens.first[document + 1])
        current = Heading(NOT_FOUND, first, first, first, False, False)
        while current.body < stop:
            end, heading = _find_section_end(chars, tokens, stop, table, attributes, current)
            if current.phrase != NOT_FOUND:
                if section_count == len(sections):
                    return -1, -1
                scope, row = (tokens.start[current.first], tokens.end[end - 1]), sections[section_count]
                row[0], row[1], row[2], row[3] = (
                    scope[0],
                    scope[1],
                    attributes[current.phrase, _SECTION],
                    current.phrase,
                )
                section_count += 1
                kind = attributes[current.phrase, _KIND]
                if kind >= 0 and end > current.body:
                    annotations.spans[count, 0], annotations.spans[count, 1] = (
                        scope[0],
                        tokens.end[current.stop - 1],
                    )
                    span_bounds = (count, count + 1, count + 1)
                    set_annotation(
                        annotations, count, document, kind, scope, span_bounds, SOURCE_SECTION, 1.0
                    )
                    count += 1
            current = heading
    return section_count, count


@kernel
def _find_sections(
    capacity: int, chars: Array, tokens: Tokens, documents: Array, table: Array, attributes: Array
) -> tuple[Array, Annotations | None] | None:
    """documents: int32 (selected documents,). table: a phrase table. attributes: int64 (phrases, 4)."""
    sections, annotations = np.empty((capacity, 4), np.int32), allocate_annotations(capacity, capacity)
    section_count, count = _fill_sections(chars, tokens, documents, table, attributes, sections, annotations)
    if count < 0:
        return None
    return sections[:section_count], truncate_annotations(annotations, count, count) if count else None
