"""The arrays that the matcher searches: a hashed trie over words, whose leaves are lists of entries."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.terminology.concepts import MatchMode
from negscope_core.terminology.grammar import AMBIGUOUS_ACRONYM, DEPENDENT_HEAD, get_state_noun
from negscope_core.terminology.lexicon import Lexicon, build_lexicon, collect_words, tokenize_phrases
from negscope_core.terminology.phrase_forms import EXCLUSIONS_BY_TERM, get_phrase_forms, is_rewritten_word
from negscope_core.text.hashing import (
    HASH_SEED,
    NOT_FOUND,
    create_hash_table,
    find_slot,
    hash_word,
    lookup_key,
    update_hash,
)
from negscope_core.text.tokens import HAS_LOWER, HAS_UPPER, JOINED, LINE, PUNCTUATION

# An entry's flags.
EXACT = 1  # matches only the listed tokens
EXCLUDE = 2  # hides the terms inside it, and gives no mention
CAPITALS = 4  # ends with an acronym that is also a word
SHORT_ACRONYM = 8  # its only other form is a plural such as "MIs"
_FLAG_BY_MODE = {"exact": EXACT, "exclude": EXCLUDE}

ENTRY_DTYPE = np.dtype(
    [
        ("literal_key", np.int64),  # hash of the listed tokens; NOT_FOUND for a generated phrase form
        ("next", np.int32),  # the next entry with the same words, or NOT_FOUND
        ("term", np.int32),
        ("code", np.int32),  # equal for equal codes; NOT_FOUND without a code
        ("flags", np.int32),
    ]
)

PREFIX = -2  # a trie value: only longer terms have these words
POSSESSIVE = 1 << 32  # the word id of a final 's, which is required: "Down's" does not match "down"
HYPHEN_KEY = hash_word("-")
_APOSTROPHE_KEY, _S_KEY = hash_word("'"), hash_word("s")
_MAX_ACRONYM_LENGTH = 5
_CHUNK_SIZE = 1 << 16
_MIN_FILTER_BITS = 15
_BUCKET_BITS = 19
_BUCKET_SHIFT = 63 - _BUCKET_BITS


class TermIndex(NamedTuple):
    lexicon: Lexicon
    trie: Array  # int64 (slots, 2): hash of word ids to the first entry, or PREFIX
    entries: Array  # ENTRY_DTYPE (phrases,)
    first_words: Array  # bool (2**n,): by the high bits of a token key, whether a term may start there


class _WordCollector:
    """Gathers the distinct words of phrases, and finds the phrases that may have other forms."""

    def __init__(self) -> None:
        self.words: dict[int, str] = {}  # by token key
        self.token_count = 0
        # By the high bits of a key. A collision only repeats work, or makes another phrase a candidate.
        self._known_keys = np.zeros(1 << _BUCKET_BITS, np.int64)
        self._is_rewritten, self._is_state = np.zeros((2, 1 << _BUCKET_BITS), np.bool_)

    def add_phrases(self, phrases: Sequence[str]) -> list[int]:
        """Add the words of `phrases`. Return the indexes of those that may have other forms."""
        indexes: list[int] = []
        for offset, text, tokens in _iter_chunks(phrases):
            self.token_count += len(tokens.key)
            buckets = tokens.key >> _BUCKET_SHIFT
            self._add_words(
                collect_words(text, tokens, np.flatnonzero(self._known_keys[buckets] != tokens.key))
            )
            is_candidate = self._is_rewritten[buckets]
            starts = tokens.first[:-1][np.diff(tokens.first) > 0]
            is_candidate[starts] |= self._is_state[buckets[starts]]
            owners = np.searchsorted(tokens.first, np.flatnonzero(is_candidate), side="right") - 1
            indexes += dict.fromkeys((offset + owners).tolist())
        return indexes

    def _add_words(self, words: dict[int, str]) -> None:
        for key, word in words.items():
            bucket = key >> _BUCKET_SHIFT
            self._known_keys[bucket] = key
            self.words.setdefault(key, word)
            if is_rewritten_word(word):
                self._is_rewritten[bucket] = True
            elif get_state_noun(word):
                self._is_state[bucket] = True


def build_term_index(
    terms: Sequence[str], codes: Sequence[str | None], modes: Mapping[int, MatchMode]
) -> TermIndex:
    collector = _WordCollector()
    rows = [row for row in collector.add_phrases(terms) if modes.get(row) != "exact"]
    forms, form_rows, exclusion_count = _generate_forms(terms, rows)
    collector.add_phrases(forms)
    flags = np.zeros(len(terms), np.int32)
    flags[list(modes)] = [_FLAG_BY_MODE[mode] for mode in modes.values()]
    entries = np.empty(len(terms) + len(forms), ENTRY_DTYPE)
    entries["term"] = np.concatenate([np.arange(len(terms)), np.array(form_rows, np.int64)])
    entries["flags"] = flags[entries["term"]]
    entries["flags"][len(entries) - exclusion_count :] = EXCLUDE
    entries["code"] = _encode_codes(codes)[entries["term"]]

    # In a list of words typed in capitals, "CYST" and "MASS" are not acronyms.
    is_upper_case = all(map(str.isupper, terms)) and max(map(len, terms)) > _MAX_ACRONYM_LENGTH
    lexicon = build_lexicon(set(collector.words.values()), is_upper_case)
    # Shared prefixes leave a long list's trie sparse enough; a short list gets spare slots for fast misses.
    token_count = collector.token_count
    max_node_count = min(token_count, token_count - len(entries) + len(collector.words))
    trie = create_hash_table(max(max_node_count * 2 // 3, min(4 * token_count, 1 << 13)))
    is_first_word = np.zeros(len(lexicon.rows), np.bool_)
    max_acronym_length = 3 if is_upper_case else _MAX_ACRONYM_LENGTH
    for offset, _, tokens in _iter_chunks([*terms, *forms]):
        _insert_phrases(lexicon, trie, entries, tokens, offset, len(terms), max_acronym_length, is_first_word)

    words, roles = lexicon.rows["word"][:-1], lexicon.rows["roles"][:-1]
    first_keys = lexicon.keys[is_first_word[words] | ((words != NOT_FOUND) & (roles & DEPENDENT_HEAD != 0))]
    first_words = np.zeros(1 << max(_MIN_FILTER_BITS, (16 * len(first_keys)).bit_length()), np.bool_)
    first_words[(first_keys >> 32) & (len(first_words) - 1)] = True
    return TermIndex(lexicon, trie, entries, first_words)


def _iter_chunks(phrases: Sequence[str]) -> Iterator[tuple[int, str, Tokens]]:
    """Yield each chunk's first index, text and tokens. A million phrases' tokens would take 100 MB."""
    for offset in range(0, len(phrases), _CHUNK_SIZE):
        yield offset, *tokenize_phrases(phrases[offset : offset + _CHUNK_SIZE])


def _generate_forms(terms: Sequence[str], rows: Sequence[int]) -> tuple[list[str], list[int], int]:
    """Return the forms of the terms at `rows`, each form's row, and how many at the end are exclusions."""
    forms: list[str] = []
    form_rows: list[int] = []
    for row in rows:
        term_forms = get_phrase_forms(terms[row])
        forms += term_forms
        form_rows += [row] * len(term_forms)
    exclusions = {phrase: row for row in rows for phrase in EXCLUSIONS_BY_TERM.get(terms[row].lower(), ())}
    return [*forms, *exclusions], [*form_rows, *exclusions.values()], len(exclusions)


def _encode_codes(codes: Sequence[str | None]) -> Array:
    """Return int32 (codes,): the index of the first equal code, or NOT_FOUND for None."""
    indexes: dict[str | None, int] = {None: NOT_FOUND}
    return np.fromiter(map(indexes.setdefault, codes, range(len(codes)), strict=True), np.int32, len(codes))


@inline_kernel
def count_possessive_tokens(tokens: Tokens, token: int, stop: int) -> int:
    """Return 2 if 's starts at `token`, 1 for an apostrophe that ends a word, and otherwise 0."""
    if token == stop or tokens.key[as_uint64(token)] != _APOSTROPHE_KEY or tokens.gap[token] != JOINED:
        return 0
    if token + 1 == stop or tokens.gap[token + 1] != JOINED:
        return 1
    return 2 if tokens.key[token + 1] == _S_KEY else 0


@inline_kernel
def skip_hyphen(tokens: Tokens, token: int, stop: int) -> int:
    """Return `token + 1` if `token` is a hyphen that joins two words, and otherwise `token`."""
    if token + 1 < stop and tokens.key[as_uint64(token)] == HYPHEN_KEY and tokens.gap[token] == JOINED:
        is_joined = tokens.gap[token + 1] == JOINED or tokens.gap[token + 1] == LINE
        return token + as_int64(is_joined and tokens.shape[token + 1] != PUNCTUATION)
    return token


@inline_kernel
def hash_tokens(tokens: Tokens, start: int, end: int) -> int:
    key = HASH_SEED
    for token in range(start, end):
        key = update_hash(key, tokens.key[token])
    return key


@inline_kernel
def _get_acronym_flags(lexicon: Lexicon, tokens: Tokens, start: int, stop: int, max_length: int) -> int:
    last = stop - 1
    length, is_capitals = tokens.end[last] - tokens.start[last], tokens.shape[last] == HAS_UPPER
    is_ambiguous = lexicon.rows[lookup_key(lexicon.table, tokens.key[last])]["roles"] & AMBIGUOUS_ACRONYM
    flags = (
        CAPITALS if is_capitals and is_ambiguous and (start == last or tokens.shape[start] & HAS_LOWER) else 0
    )
    return flags | (SHORT_ACRONYM if start == last and length <= (max_length if is_capitals else 2) else 0)


@inline_kernel
def _link_entry(trie: Array, slot: int, entries: Array, index: int) -> None:
    """Append entry `index` to the list at `slot`, unless an earlier entry makes it redundant."""
    new = entries[index]
    new["next"] = NOT_FOUND
    if trie[slot, 1] == PREFIX:
        trie[slot, 1] = index
        return
    old = entries[trie[slot, 1]]
    while True:
        if old["literal_key"] == new["literal_key"] and old["flags"] == new["flags"]:
            if new["code"] == NOT_FOUND or new["code"] == old["code"]:
                return
            if old["code"] == NOT_FOUND:
                old["term"], old["code"] = new["term"], new["code"]
                return
        if old["next"] == NOT_FOUND:
            old["next"] = index
            return
        old = entries[old["next"]]


@kernel
def _insert_phrases(
    lexicon: Lexicon,
    trie: Array,
    entries: Array,
    tokens: Tokens,
    offset: int,
    term_count: int,
    max_acronym_length: int,
    is_first_word: Array,
) -> None:
    """Fill `trie`, the links and keys of `entries`, and is_first_word: bool (word ids,).

    `tokens` has a document for each entry from `offset`. Those from `term_count` are generated forms.
    """
    for index in range(offset, offset + len(tokens.first) - 1):
        start, stop = as_int64(tokens.first[index - offset]), as_int64(tokens.first[index - offset + 1])
        key, slot, token = HASH_SEED, NOT_FOUND, start
        while token < stop:
            possessive_length = count_possessive_tokens(tokens, token, stop)
            token += possessive_length
            word = POSSESSIVE
            if token < stop:
                token = skip_hyphen(tokens, token, stop)
                word = lexicon.rows[lookup_key(lexicon.table, tokens.key[token])]["word"]
                if slot == NOT_FOUND:
                    is_first_word[word] = True
                token += 1
            key = update_hash(key, word)
            slot = find_slot(trie, key)
            if trie[slot, 1] == NOT_FOUND:
                trie[slot, 0], trie[slot, 1] = key, PREFIX
        if slot != NOT_FOUND:
            entries[index]["literal_key"] = (
                hash_tokens(tokens, start, stop) if index < term_count else NOT_FOUND
            )
            entries[index]["flags"] |= _get_acronym_flags(lexicon, tokens, start, stop, max_acronym_length)
            _link_entry(trie, slot, entries, index)
