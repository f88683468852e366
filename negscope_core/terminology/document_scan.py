"""The document being searched, and the lookups that the matcher's kernels make on its tokens."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.terminology import grammar
from negscope_core.terminology.term_index import (
    HYPHEN_KEY,
    TermIndex,
)
from negscope_core.text.hashing import NOT_FOUND, hash_word, lookup_key
from negscope_core.text.tokens import (
    HAS_LOWER,
    HAS_UPPER,
    LETTERS,
    LINE,
    PARAGRAPH,
    SPACE,
)

COLON_KEY = hash_word(":")
_MIN_WRAPPED_LINE_TOKENS = 5


class DocumentScan(NamedTuple):
    """One document being searched."""

    terms: TermIndex
    chars: Array
    tokens: Tokens
    first: int  # the document's token range
    stop: int


@inline_kernel
def get_lexicon_row(scan: DocumentScan, token: int) -> np.void:
    """Return the lexicon's row for `token`, or the row for unknown tokens if it is outside the document."""
    lexicon, is_inside = scan.terms.lexicon, scan.first <= token < scan.stop
    return lexicon.rows[
        lookup_key(lexicon.table, scan.tokens.key[as_uint64(token)]) if is_inside else NOT_FOUND
    ]


@inline_kernel
def get_roles(scan: DocumentScan, token: int) -> int:
    return as_int64(get_lexicon_row(scan, token)["roles"])


@inline_kernel
def has_key(scan: DocumentScan, token: int, key: int) -> bool:
    return scan.first <= token < scan.stop and scan.tokens.key[as_uint64(token)] == key


@inline_kernel
def is_break(scan: DocumentScan, token: int) -> bool:
    """Return whether no term spans the gap before `token`: a blank line, or the start of a field or item."""
    tokens = scan.tokens
    if token >= scan.stop or tokens.gap[as_uint64(token)] == PARAGRAPH:
        return True
    if tokens.gap[as_uint64(token)] <= SPACE or not tokens.shape[token] & HAS_UPPER:
        return False
    if has_key(scan, token + 1, COLON_KEY):
        return True
    if tokens.key[token - 1] == HYPHEN_KEY or tokens.end[token] - tokens.start[token] <= 2:
        return False
    if tokens.shape[token - 1] == HAS_LOWER:
        return tokens.shape[token] == LETTERS
    # Between capitalized words, a line break is a hard wrap only after a long line.
    line_start = token - 1
    while tokens.gap[line_start] < LINE and token - line_start < _MIN_WRAPPED_LINE_TOKENS:
        line_start -= 1
    return tokens.gap[token] >= LINE and token - line_start < _MIN_WRAPPED_LINE_TOKENS


@inline_kernel
def is_after_blocking_prefix(scan: DocumentScan, token: int) -> bool:
    """Return whether "non-", "anti-" or the like precedes `token`."""
    if scan.tokens.gap[token] == PARAGRAPH:
        return False
    previous = token - 1 - as_int64(scan.tokens.key[token - 1] == HYPHEN_KEY)
    return get_roles(scan, previous) & grammar.BLOCKING_PREFIX != 0
