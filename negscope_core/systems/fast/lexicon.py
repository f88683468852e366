"""Each word's properties, packed into one int64 entry. Words are stored as hashes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.data.records import Document
from negscope_core.jit import as_uint64, inline_kernel, kernel
from negscope_core.text.hashing import (
    NOT_FOUND,
    create_hash_table,
    hash_word,
    index_keys,
    lookup_key,
    prefetch_slot,
    update_hash,
)
from negscope_core.text.tokens import (
    HAS_DIGIT,
    LETTERS,
    MASK,
    PUNCTUATION,
    get_normalized_char,
    hash_char_range,
    tokenize,
)

# An entry's fields, from its lowest bit: word id (the word's index in the lexicon), class, cluster, coarse
# tag, candidate level, and log-odds in the sentence filter.
_CLASS_SHIFT, _CLUSTER_SHIFT, _TAG_SHIFT, _LEVEL_SHIFT, _ODDS_SHIFT = 22, 30, 38, 43, 45
WORD_ID_MASK = (1 << _CLASS_SHIFT) - 1
CLASS_COUNT = 256
ODDS_SCALE, _ODDS_OFFSET = 1024, 1 << 16
EDGE_ENTRY = 0  # pads a sentence; no word has class 0 or tag 0

# Candidate levels: whether a cue may start at the word. BYPASS_FILTER also keeps the word's sentence.
NEVER, BIGRAM_ONLY, CANDIDATE, BYPASS_FILTER = range(4)

# `Lexicon.cue_bits`: bit k is set if the word may start a cue of kind k; then two more bits.
MAX_KINDS = 60
KIND_MASK, STARTS_LATER_PART, CONTINUES_CUE = (1 << MAX_KINDS) - 1, 1 << MAX_KINDS, 2 << MAX_KINDS

# An out-of-vocabulary word takes the entry of a cue's prefix, of its suffix, or of one of these.
OOV_KEYS = {name: hash_word(f"<{name}>") for name in ("word", "number", "year", "code", "mark", "mask")}
_WORD_KEY, _NUMBER_KEY, _YEAR_KEY, _CODE_KEY, _MARK_KEY, _MASK_KEY = OOV_KEYS.values()
SUFFIX_LENGTHS, PREFIX_LENGTH = (4, 3, 2), 3
_SUFFIX_SALT, _PREFIX_SALT = 1, 2
_PREFETCH_DISTANCE = 16  # tokens


class Lexicon(NamedTuple):
    keys: Array  # int64 (words,); word 0 is the default out-of-vocabulary word
    entries: Array  # int64 (words,)
    cue_bits: Array  # int64 (words,)
    affix_lengths: Array  # int8 (words,): positive if a prefix is the cue, negative if a suffix is, else 0
    bigrams: Array  # int64 (bigrams,): `pack_word_pair` of each bigram that a BIGRAM_ONLY word may start


def create_lexicon(keys: Array, entries: Array) -> Lexicon:
    """Return a lexicon without cues."""
    return Lexicon(
        keys, entries, np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int8), np.empty(0, np.int64)
    )


def pack_entries(classes: Array, clusters: Array, tags: Array) -> Array:
    """Return int64 (words,): entries with level NEVER and log-odds 0."""
    fields = classes << _CLASS_SHIFT | clusters << _CLUSTER_SHIFT | tags << _TAG_SHIFT
    return np.arange(len(classes)) | fields | _ODDS_OFFSET << _ODDS_SHIFT


def replace_candidate_levels(entries: Array, levels: Array | int) -> Array:
    return entries & ~(3 << _LEVEL_SHIFT) | np.asarray(levels, np.int64) << _LEVEL_SHIFT


def replace_log_odds(entries: Array, log_odds: Array) -> Array:
    scaled = np.rint(log_odds * ODDS_SCALE).astype(np.int64) + _ODDS_OFFSET
    return entries & ((1 << _ODDS_SHIFT) - 1) | scaled << _ODDS_SHIFT


def hash_words(words: Sequence[str]) -> Array:
    """Return int64 (words,): the key of each word's first token."""
    batch = Batch.from_documents([Document("", word) for word in words])
    tokens = tokenize(batch.chars, batch.bounds)
    return tokens.key[tokens.first[:-1]]


def hash_suffix(suffix: str) -> int:
    return hash_word(suffix + chr(_SUFFIX_SALT))


def hash_prefix(prefix: str) -> int:
    return hash_word(prefix + chr(_PREFIX_SALT))


@inline_kernel
def get_word_id(entry: int) -> int:
    return entry & WORD_ID_MASK


@inline_kernel
def get_word_class(entry: int) -> int:
    return (entry >> _CLASS_SHIFT) & (CLASS_COUNT - 1)


@inline_kernel
def get_word_cluster(entry: int) -> int:
    """Return the cluster and class together, which distinguishes words that have no cluster."""
    return (entry >> _CLASS_SHIFT) & 0xFFFF


@inline_kernel
def get_coarse_tag(entry: int) -> int:
    return (entry >> _TAG_SHIFT) & 31


@inline_kernel
def replace_coarse_tag(entry: int, tag: int) -> int:
    return entry & ~(31 << _TAG_SHIFT) | tag << _TAG_SHIFT


@inline_kernel
def get_candidate_level(entry: int) -> int:
    return (entry >> _LEVEL_SHIFT) & 3


@inline_kernel
def get_log_odds(entry: int) -> int:
    """Return the word's log-odds in the sentence filter, times ODDS_SCALE."""
    return (entry >> _ODDS_SHIFT) - _ODDS_OFFSET


@inline_kernel
def pack_word_pair(first_entry: int, second_entry: int) -> int:
    word_ids = (first_entry & WORD_ID_MASK) << _CLASS_SHIFT | second_entry & WORD_ID_MASK
    return word_ids + (1 << 2 * _CLASS_SHIFT)


@inline_kernel
def get_entry(words: Array, token: int, first: int, stop: int) -> int:
    """Return `words[token]`, or EDGE_ENTRY outside the sentence `first:stop`. words: int64 (tokens,)."""
    return words[as_uint64(token)] if first <= token < stop else EDGE_ENTRY


def build_entry_table(lexicon: Lexicon) -> Array:
    """Return a hash table from key to entry. Frequent words are inserted first, so they need one probe."""
    table = create_hash_table(len(lexicon.keys))
    index_keys(table, lexicon.keys)
    table[:, 1] = np.where(table[:, 1] == NOT_FOUND, NOT_FOUND, lexicon.entries[table[:, 1]])
    return table


@inline_kernel
def _get_oov_entry(table: Array, chars: Array, start: int, end: int, shape: int) -> int:
    """Return the entry for the out-of-vocabulary token `chars[start:end]`."""
    entry, key = NOT_FOUND, _WORD_KEY
    if shape == HAS_DIGIT:
        digits = 10 * get_normalized_char(chars, start) + get_normalized_char(chars, start + 1)
        is_year = end - start == 4 and 19 <= digits - 11 * ord("0") <= 20
        key = _YEAR_KEY if is_year else _NUMBER_KEY
    elif shape & ~LETTERS:
        key = _MARK_KEY if shape == PUNCTUATION else _MASK_KEY if shape == MASK else _CODE_KEY
    else:
        if end - start > PREFIX_LENGTH + 2:
            prefix = hash_char_range(chars, start, start + PREFIX_LENGTH)
            entry = lookup_key(table, update_hash(prefix, _PREFIX_SALT))
        for length in SUFFIX_LENGTHS:
            if entry == NOT_FOUND and end - start > length + 1:
                suffix = hash_char_range(chars, end - length, end)
                entry = lookup_key(table, update_hash(suffix, _SUFFIX_SALT))
    return lookup_key(table, key) if entry == NOT_FOUND else entry


@kernel
def lookup_words(table: Array, chars: Array, tokens: Tokens, sentences: Array) -> Array:
    """Return int64 (tokens,): the entry of each token in sentences: int32 (sentences, 2), and 0 elsewhere.

    `table` comes from `build_entry_table`.
    """
    words, last_token = np.zeros(len(tokens.key), np.int64), as_uint64(len(tokens.key) - 1)
    for sentence in range(len(sentences)):
        for token in range(as_uint64(sentences[sentence, 0]), as_uint64(sentences[sentence, 1])):
            prefetch_slot(table, tokens.key[min(token + as_uint64(_PREFETCH_DISTANCE), last_token)])
            entry = lookup_key(table, tokens.key[token])
            if entry == NOT_FOUND:
                entry = _get_oov_entry(
                    table, chars, tokens.start[token], tokens.end[token], tokens.shape[token]
                )
            words[token] = entry
    return words
