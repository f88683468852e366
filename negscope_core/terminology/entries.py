"""Choose among the entries whose words matched, by their flags and the text's letter case."""

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel
from negscope_core.terminology import grammar
from negscope_core.terminology.document_scan import COLON_KEY, DocumentScan, get_roles, has_key
from negscope_core.terminology.term_index import (
    CAPITALS,
    EXACT,
    EXCLUDE,
    SHORT_ACRONYM,
)
from negscope_core.text.characters import UPPER
from negscope_core.text.hashing import NOT_FOUND, hash_word
from negscope_core.text.tokens import (
    HAS_DIGIT,
    HAS_UPPER,
    LETTERS,
    LINE,
    PARAGRAPH,
    PUNCTUATION,
    get_char_class,
    get_normalized_char,
)

_PERIOD_KEY, _MS_KEY, _MR_KEY = map(hash_word, (".", "ms", "mr"))


@inline_kernel
def _is_capitals_word(scan: DocumentScan, token: int) -> bool:
    return scan.first <= token < scan.stop and scan.tokens.shape[token] == HAS_UPPER


@inline_kernel
def _is_acronym_use(scan: DocumentScan, token: int) -> bool:
    """Return whether `token`, an ambiguous word in capitals, is not prose in capitals, a title or a unit."""
    tokens, following = scan.tokens, token + 1
    has_previous = tokens.gap[token] != PARAGRAPH
    has_lead = has_previous and get_roles(scan, token - 1) & grammar.DIAGNOSIS_LEAD != 0
    if has_previous and tokens.gap[token] < LINE and not has_lead:
        is_unit = tokens.shape[token - 1] == HAS_DIGIT and tokens.end[token] - tokens.start[token] == 2
        if is_unit or _is_capitals_word(scan, token - 1):
            return False
    if following == scan.stop or tokens.gap[following] == PARAGRAPH:
        return True
    if tokens.key[following] == _PERIOD_KEY and tokens.key[token] in (_MS_KEY, _MR_KEY) and not has_lead:
        return not (following + 1 < scan.stop and tokens.shape[following + 1] & HAS_UPPER) or (
            tokens.gap[following + 1] >= LINE or (has_previous and tokens.shape[token - 1] != PUNCTUATION)
        )
    is_same_sentence = tokens.gap[following] < LINE or _is_capitals_word(scan, token - 1)
    if is_same_sentence and _is_capitals_word(scan, following):
        return get_roles(scan, following) & grammar.CONJUNCTION != 0
    return True


@inline_kernel
def _is_heading(scan: DocumentScan, token: int) -> bool:
    """Return whether `token` is a heading, as in "PE: lungs clear" but not in "2. PE: start heparin"."""
    if not has_key(scan, token + 1, COLON_KEY) or not get_roles(scan, token) & grammar.HEADING_ACRONYM:
        return False
    tokens = scan.tokens
    if tokens.gap[token] >= LINE:
        return True
    is_numbered = (
        token - 2 >= scan.first and tokens.shape[token - 2] == HAS_DIGIT and tokens.gap[token - 2] >= LINE
    )
    return tokens.key[token - 1] == _PERIOD_KEY and not is_numbered


@inline_kernel
def add_matches(
    scan: DocumentScan, first_entry: int, literal_key: int, start: int, end: int, matches: Array, count: int
) -> int:
    """Write a row at `count` for each code of the entries that accept tokens `start` to `end`.

    Entries listed with exactly these tokens take precedence. Return the new count, which is unchanged for an
    exclusion and may exceed `len(matches)`, or NOT_FOUND if no entry accepts the tokens.
    """
    tokens, entries, last = scan.tokens, scan.terms.entries, end - 1
    length = tokens.end[last] - tokens.start[last]
    is_plural = length > 2 and get_normalized_char(scan.chars, tokens.end[last] - 1) == ord("s")
    is_plural_acronym = is_plural and tokens.shape[last] == LETTERS  # "MIs"
    is_plural_acronym = is_plural_acronym and get_char_class(scan.chars, tokens.end[last] - 2) == UPPER
    is_long_plural = is_plural and length > 3  # "utis"
    rejected_flags = 0
    if not is_plural_acronym and not (tokens.shape[last] == HAS_UPPER and _is_acronym_use(scan, last)):
        rejected_flags = CAPITALS
    if _is_heading(scan, last):
        rejected_flags |= SHORT_ACRONYM
    for is_literal in (True, False):
        new_count, is_excluded, index = count, False, first_entry
        while index != NOT_FOUND:
            entry = entries[index]
            index = entry["next"]
            if is_literal and (entry["literal_key"] != literal_key or literal_key == NOT_FOUND):
                continue
            if entry["flags"] & rejected_flags:
                continue
            if entry["flags"] & EXCLUDE:
                is_excluded = True
                continue
            is_duplicate = False
            for row in range(count, min(new_count, len(matches))):
                is_duplicate |= entry["code"] == entries[matches[row, 3]]["code"] or entry["code"] < 0
            if not is_duplicate:
                if new_count < len(matches):
                    matches[new_count, 1], matches[new_count, 2] = tokens.start[start], tokens.end[last]
                    matches[new_count, 3] = entry["term"]
                new_count += 1
        if is_excluded and is_literal:
            return count
        if is_excluded or new_count > count:
            return new_count
        rejected_flags |= EXACT if is_plural_acronym or is_long_plural else EXACT | SHORT_ACRONYM
    return NOT_FOUND
