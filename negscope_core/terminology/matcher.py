"""Find the leftmost, longest terms among a batch's tokens."""

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.jit import as_int64, as_uint64, call_with_capacity, inline_kernel, kernel
from negscope_core.terminology import grammar
from negscope_core.terminology.document_scan import (
    DocumentScan,
    get_lexicon_row,
    is_after_blocking_prefix,
    is_break,
)
from negscope_core.terminology.entries import add_matches
from negscope_core.terminology.term_index import (
    HYPHEN_KEY,
    POSSESSIVE,
    TermIndex,
    count_possessive_tokens,
    hash_tokens,
    skip_hyphen,
)
from negscope_core.terminology.word_orders import (
    ReorderedMatch,
    lookup_shared_site,
    match_preceding_head,
    match_predicate,
    match_shared_head,
)
from negscope_core.text.hashing import HASH_SEED, NOT_FOUND, lookup_key, update_hash
from negscope_core.text.tokens import (
    JOINED,
)

_MAX_SITE_TOKENS = 4
_FUNCTION_ROLES = grammar.PREPOSITION | grammar.DETERMINER | grammar.SITE_MODIFIER | grammar.PREDICATE_CUE


def find_terms(index: TermIndex, batch: Batch) -> Array:
    """Return int32 (matches, 4): document, start, end and term, by document and then by first word."""
    return call_with_capacity(_find_terms, len(batch.tokens.key) // 4 + 16, index, batch.chars, batch.tokens)


@inline_kernel
def _match_at(scan: DocumentScan, start: int, matches: Array, count: int) -> tuple[int, int]:
    """Add the longest match whose first word or site is at `start`. Return the count and the next token."""
    tokens, trie = scan.tokens, scan.terms.trie
    key, token, new_count, resume = HASH_SEED, start, count, start + 1
    entry = lookup_shared_site(scan, start)
    if entry >= 0:
        added = add_matches(scan, entry, NOT_FOUND, start, start + 1, matches, count)
        if added != NOT_FOUND:
            return added, start + 1
    reordered, site_end = ReorderedMatch(NOT_FOUND, start, start, start), start
    while True:
        roles = 0
        possessive_length = count_possessive_tokens(tokens, token, scan.stop) if token > start else 0
        if possessive_length:
            token += possessive_length
            entry = lookup_key(trie, update_hash(key, POSSESSIVE))
        else:
            if token > start:
                token = skip_hyphen(tokens, token, scan.stop)
                if is_break(scan, token):
                    break
            row = get_lexicon_row(scan, token)
            key, roles = update_hash(key, row["word"]), row["roles"]
            entry = lookup_key(trie, key) if row["word"] != NOT_FOUND else NOT_FOUND
            if entry == NOT_FOUND:
                break
            token += 1
        if entry >= 0:
            added = add_matches(scan, entry, hash_tokens(tokens, start, token), start, token, matches, count)
            if added != NOT_FOUND:
                new_count, resume = added, token
        is_word_end = token == scan.stop or tokens.gap[token] != JOINED or tokens.key[token] != HYPHEN_KEY
        is_function_word = token == start + 1 and roles & _FUNCTION_ROLES and not roles & grammar.SITE
        if token - start <= _MAX_SITE_TOKENS and is_word_end and not is_function_word:
            match = match_preceding_head(scan, key, start, token, roles)
            if match.entry < 0:
                match = match_predicate(scan, key, start, token)
            if match.entry < 0 and roles & grammar.SITE:
                match = match_shared_head(scan, key, start, token)
            if match.entry >= 0:
                reordered, site_end = match, token
    if (new_count > count or resume > start + 1 or reordered.entry >= 0) and is_after_blocking_prefix(
        scan, start
    ):
        return count, start + 1
    if reordered.entry < 0 or reordered.resume < resume or new_count > len(matches):
        return new_count, resume
    if reordered.start < start:  # the match replaces those of its head and its site
        kept_count = count
        while kept_count > 0 and matches[kept_count - 1, 1] >= tokens.start[reordered.start]:
            kept_count -= 1
    elif site_end < resume:
        return new_count, resume
    else:  # a predicate keeps its subject: "the cough is not dry" still mentions a cough
        kept_count = new_count if reordered.resume == reordered.end else count
    added = add_matches(scan, reordered.entry, NOT_FOUND, reordered.start, reordered.end, matches, kept_count)
    if added == NOT_FOUND:
        return new_count, resume
    # "pitting edema of the legs" is one mention of peripheral edema, although two terms match.
    if reordered.start < start and kept_count > 0 and added == kept_count + 1 <= len(matches):
        old, new, entries = matches[kept_count - 1], matches[kept_count], scan.terms.entries
        if old[2] > new[1] and entries[old[3]]["code"] == entries[new[3]]["code"] != NOT_FOUND:
            return kept_count, reordered.resume
    return added, reordered.resume


@kernel
def _find_terms(capacity: int, index: TermIndex, chars: Array, tokens: Tokens) -> Array | None:
    matches = np.empty((capacity, 4), np.int32)
    count = _fill_matches(index, chars, tokens, matches)
    return None if count > capacity else matches[:count]


@inline_kernel
def _fill_matches(index: TermIndex, chars: Array, tokens: Tokens, matches: Array) -> int:
    """Fill matches: int32 (capacity, 4). Return the count, or a number above the capacity on overflow."""
    count, keys, first_words = 0, tokens.key, index.first_words
    mask = len(first_words) - 1
    for document in range(len(tokens.first) - 1):
        token, stop, first_match = (
            as_int64(tokens.first[document]),
            as_int64(tokens.first[document + 1]),
            count,
        )
        scan = DocumentScan(index, chars, tokens, token, stop)
        while token < stop:
            if first_words[as_uint64((keys[as_uint64(token)] >> 32) & mask)]:
                count, token = _match_at(scan, token, matches, count)
                if count > len(matches):
                    return count
            else:
                token += 1
        for row in range(first_match, count):
            matches[row, 0] = document
    return count
