"""Find fixed phrases, such as headings and a site's cues, as whole tokens in any letter case."""

from collections.abc import Sequence

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.data.records import Document
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.text.hashing import (
    HASH_SEED,
    NOT_FOUND,
    create_hash_table,
    find_slot,
    lookup_key,
    update_hash,
)
from negscope_core.text.tokens import tokenize

_PREFIX = -2  # a table value: only longer phrases have these tokens


def build_phrase_table(phrases: Sequence[str]) -> tuple[Array, Array]:
    """Return a table for `match_longest_phrase`, and int32 (phrases,): the first equal phrase's index."""
    batch = Batch.from_documents([Document("", phrase) for phrase in phrases])
    tokens = tokenize(batch.chars, batch.bounds)
    table = create_hash_table(2 * len(tokens.key))  # a low load factor, because most lookups miss
    return table, _add_phrases(table, tokens)


@kernel
def _add_phrases(table: Array, phrases: Tokens) -> Array:
    """Fill table: int64 (slots, 2). Return int32 (phrases,), as `build_phrase_table` does."""
    first_indexes = np.empty(len(phrases.first) - 1, np.int32)
    for phrase in range(len(first_indexes)):
        key, first_indexes[phrase] = HASH_SEED, phrase
        for token in range(phrases.first[phrase], phrases.first[phrase + 1]):
            key = update_hash(key, phrases.key[token])
            slot = find_slot(table, key)
            if table[slot, 1] == NOT_FOUND:
                table[slot, 0], table[slot, 1] = key, _PREFIX
            if token + 1 == phrases.first[phrase + 1]:
                if table[slot, 1] == _PREFIX:
                    table[slot, 1] = phrase
                first_indexes[phrase] = table[slot, 1]
    return first_indexes


@inline_kernel
def match_longest_phrase(table: Array, keys: Array, first: int, stop: int) -> tuple[int, int]:
    """Return the longest phrase at token `first` and the token after it, or NOT_FOUND and `first`."""
    key, phrase, end = HASH_SEED, NOT_FOUND, first
    for token in range(first, stop):
        key = update_hash(key, keys[as_uint64(token)])
        value = lookup_key(table, key)
        if value == NOT_FOUND:
            break
        if value != _PREFIX:
            phrase, end = value, token + 1
    return phrase, end


@kernel
def find_phrases(table: Array, tokens: Tokens) -> Array:
    """Return int32 (matches, 4): document, start, end and phrase of the leftmost longest matches."""
    matches = np.empty((len(tokens.key), 4), np.int32)
    count = 0
    for document in range(len(tokens.first) - 1):
        token, stop = as_int64(tokens.first[document]), as_int64(tokens.first[document + 1])
        while token < stop:
            phrase, end = match_longest_phrase(table, tokens.key, token, stop)
            if phrase != NOT_FOUND:
                matches[count, 0], matches[count, 1] = document, tokens.start[token]
                matches[count, 2], matches[count, 3] = tokens.end[end - 1], phrase
                count += 1
            token = max(end, token + 1)
    return matches[:count]
