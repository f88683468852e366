"""Match a term whose modifier (the site) and head are apart or in another order."""

from typing import NamedTuple

from negscope_core.jit import inline_kernel
from negscope_core.terminology import grammar
from negscope_core.terminology.document_scan import (
    DocumentScan,
    get_lexicon_row,
    get_roles,
    has_key,
    is_after_blocking_prefix,
    is_break,
)
from negscope_core.terminology.term_index import (
    HYPHEN_KEY,
)
from negscope_core.text.hashing import HASH_SEED, NOT_FOUND, hash_word, lookup_key, update_hash
from negscope_core.text.tokens import (
    PUNCTUATION,
    SPACE,
)

_MAX_HEAD_TOKENS = 4
_MAX_LINK_TOKENS = 8
_MAX_CONJUNCT_TOKENS = 10
_COMMA_KEY, _AND_KEY, _OF_KEY, _WITH_KEY, _WHICH_KEY, _SIZE_KEY, _METASTATIC_KEY = map(
    hash_word, (",", "and", "of", "with", "which", "size", "metastatic")
)


class ReorderedMatch(NamedTuple):
    """A match in another word order."""

    entry: int  # the first entry with its words; negative if there is no match
    start: int  # the mention's token range
    end: int
    resume: int  # the token at which the search continues


@inline_kernel
def _lookup_head(scan: DocumentScan, site_key: int, start: int, end: int) -> int:
    """Return the trie's value for the site's words followed by tokens `start` to `end`."""
    key = site_key
    for token in range(start, end):
        if token > start and is_break(scan, token):
            return NOT_FOUND
        if scan.tokens.key[token] != HYPHEN_KEY or token == start:
            key = update_hash(key, get_lexicon_row(scan, token)["word"])
    return lookup_key(scan.terms.trie, key)


@inline_kernel
def match_preceding_head(
    scan: DocumentScan, site_key: int, start: int, end: int, site_roles: int
) -> ReorderedMatch:
    """Match "cancer of the left colon" and "swollen left ankle", whose site is tokens `start` to `end`."""
    link, link_roles, has_determiner = start, 0, False
    while start - link < _MAX_LINK_TOKENS and not is_break(scan, link):
        link -= 1
        link_roles = get_roles(scan, link)
        if not link_roles & (grammar.DETERMINER | grammar.SITE_MODIFIER):
            break
        has_determiner |= link_roles & grammar.DETERMINER != 0
    if link == start or (site_roles & grammar.RELATIONAL_NOUN and has_key(scan, end, _OF_KEY)):
        return ReorderedMatch(NOT_FOUND, start, end, end)
    noun = get_lexicon_row(scan, link)["state_noun"]
    is_adjective = noun != NOT_FOUND and not link_roles & grammar.SIZE_ADJECTIVE
    if is_adjective and not has_determiner and not is_after_blocking_prefix(scan, link):
        return ReorderedMatch(lookup_key(scan.terms.trie, update_hash(site_key, noun)), link, end, end)
    is_of = scan.tokens.key[link] == _OF_KEY
    is_linked = is_of
    if not is_of and (link_roles & grammar.PREPOSITION or scan.tokens.key[link] == _WITH_KEY):
        is_linked = link_roles & grammar.PREPOSITION != 0 and site_roles & grammar.SITE != 0
        is_linked |= get_roles(scan, link - 1) & grammar.ABSTRACT_HEAD != 0
    if is_linked and not is_break(scan, link):
        for head in range(max(link - _MAX_HEAD_TOKENS, scan.first), link):
            entry = _lookup_head(scan, site_key, head, link)
            if entry >= 0 and not is_after_blocking_prefix(scan, head):
                # "breast cancer in the bone" and "metastatic cancer in the bone" are not bone cancer.
                is_metastatic = has_key(scan, head - 1, _METASTATIC_KEY)
                if is_of or not (is_metastatic or get_roles(scan, head - 1) & grammar.SITE):
                    return ReorderedMatch(entry, head, end, end)
    return ReorderedMatch(NOT_FOUND, start, end, end)


@inline_kernel
def match_predicate(scan: DocumentScan, site_key: int, start: int, end: int) -> ReorderedMatch:
    """Match "heart is mildly enlarged". After a cue such as "not", the mention is the adjective alone."""
    has_cue = is_after_adjective = False
    # In "liver and spleen are enlarged" the search resumes at the second subject.
    is_coordinated = has_key(scan, end, _AND_KEY) and not is_break(scan, end) and not is_break(scan, end + 1)
    is_coordinated = is_coordinated and get_roles(scan, end + 1) & grammar.SITE != 0
    first_link = end + 2 if is_coordinated else end
    for token in range(first_link, first_link + _MAX_LINK_TOKENS + 1):
        row = get_lexicon_row(scan, token)
        roles, is_adjective = row["roles"], row["state_noun"] != NOT_FOUND
        is_adjective |= roles & grammar.PREDICATE_ADJECTIVE != 0
        is_link = roles & (grammar.PREDICATE_LINK | grammar.PREDICATE_CUE) != 0
        is_link |= is_after_adjective and roles & grammar.CONJUNCTION != 0
        if has_key(scan, token, _COMMA_KEY):
            is_link = is_after_adjective or has_key(scan, token + 1, _WHICH_KEY)
        if not (is_adjective or is_link) or is_break(scan, token):
            break
        entry = lookup_key(scan.terms.trie, update_hash(site_key, row["state_noun"]))
        if entry < 0 and is_adjective and has_key(scan, token + 2, _SIZE_KEY):  # "increased in size"
            entry = _lookup_head(scan, site_key, token, token + 3)
        if entry >= 0 and row["state_noun"] != NOT_FOUND:
            following_roles = get_roles(scan, token + 1)
            # In "ankle: painful joints" the adjective belongs to the next word.
            if following_roles & grammar.SITE and scan.tokens.gap[token + 1] <= SPACE:
                break
            is_final = is_break(scan, token + 1) or scan.tokens.shape[token + 1] == PUNCTUATION
            is_final |= following_roles & (grammar.CONJUNCTION | grammar.PREPOSITION) != 0
            if is_coordinated and token == first_link:
                break
            if is_final or not roles & grammar.SIZE_ADJECTIVE:
                resume = end if is_coordinated else token + 1
                return ReorderedMatch(entry, token if has_cue else start, token + 1, resume)
        has_cue |= roles & grammar.PREDICATE_CUE != 0
        is_after_adjective = is_adjective
    return ReorderedMatch(NOT_FOUND, start, end, end)


@inline_kernel
def match_shared_head(scan: DocumentScan, site_key: int, start: int, end: int) -> ReorderedMatch:
    """Match "colon and ovarian cancer", whose first site is tokens `start` to `end`."""
    match = ReorderedMatch(NOT_FOUND, start, end, end)
    # In "radiates to the back and chest pain" the site ends a phrase of its own.
    if get_roles(scan, start - 1) & grammar.DETERMINER:
        return match
    has_conjunction, is_after_site = False, True
    for token in range(end, end + _MAX_CONJUNCT_TOKENS):
        if is_break(scan, token):
            break
        roles = get_roles(scan, token)
        if is_after_site and has_conjunction:
            for head_end in range(min(token + _MAX_HEAD_TOKENS, scan.stop), token, -1):
                entry = _lookup_head(scan, site_key, token, head_end)
                if entry >= 0:
                    return ReorderedMatch(entry, start, head_end, end)
        if roles & grammar.CONJUNCTION or scan.tokens.key[token] == _COMMA_KEY:
            has_conjunction |= roles & grammar.CONJUNCTION != 0
            is_after_site = False
        elif roles & (grammar.SITE | grammar.SITE_MODIFIER) and token > end:
            is_after_site = roles & grammar.SITE != 0
        else:
            break
    return match


@inline_kernel
def lookup_shared_site(scan: DocumentScan, head: int) -> int:
    """Return the trie's value for "chest tightness" if token `head` ends "chest pain or tightness"."""
    site = head - 3
    if not get_roles(scan, head) & grammar.DEPENDENT_HEAD:
        return NOT_FOUND
    if not (get_roles(scan, head - 1) & grammar.CONJUNCTION and get_roles(scan, site) & grammar.SITE):
        return NOT_FOUND
    if scan.tokens.shape[site + 1] == PUNCTUATION or get_roles(scan, head + 1) & grammar.PREPOSITION:
        return NOT_FOUND
    if is_break(scan, site + 1) or is_break(scan, site + 2) or is_break(scan, head):
        return NOT_FOUND
    return _lookup_head(scan, update_hash(HASH_SEED, get_lexicon_row(scan, site)["word"]), head, head + 1)
