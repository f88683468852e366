"""The state machine that lists a sentence's cue decisions, for training and inference alike.

A decision asks whether a token has one label: CUE_CONTINUATION, then DISCONTINUOUS_PART, then each kind of
cue that may start there. Accepting either of the first two skips the rest, whereas kinds compete by score.
"""

from typing import NamedTuple

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import (
    BIGRAM_ONLY,
    CONTINUES_CUE,
    KIND_MASK,
    NEVER,
    Lexicon,
    get_candidate_level,
    get_coarse_tag,
    get_entry,
    get_word_id,
    pack_word_pair,
)
from negscope_core.systems.fast.templates import Record, define_values
from negscope_core.text.hashing import NOT_FOUND, create_hash_table, index_keys, lookup_key, update_hash

# Token labels. A label of 0 or more is the kind of the cue that starts at the token.
NO_CUE, DISCONTINUOUS_PART, CUE_CONTINUATION = -3, -2, -1

MAX_CUE_TOKENS = 8
_MAX_PART_DISTANCE = 40  # tokens from a cue's start to a later part
_MAX_CHECKBOX_TOKENS = 4

CUE_STATE = define_values(
    "first stop "  # the sentence's token range
    "token decision "  # the current decision; NO_CUE before the first and after the last
    "pending "  # the token's remaining decisions as bits: CUE_CONTINUATION, DISCONTINUOUS_PART, each kind
    "cue_start cue_kind "  # the first token and the kind of the sentence's latest cue, or -1
    "cue_end"  # the token that could continue that cue, or -1
)


class CueCandidates(NamedTuple):
    """Where a cue may start, continue or have a later part."""

    cue_bits: Array  # as in `Lexicon`
    affix_lengths: Array
    bigram_table: Array  # int64 (slots, 2): the hashes of `Lexicon.bigrams`
    part_table: Array  # int64 (slots, 2): the hashes of `FastSystem.part_pairs`


def build_cue_candidates(lexicon: Lexicon, part_pairs: Array) -> CueCandidates:
    return CueCandidates(
        lexicon.cue_bits,
        lexicon.affix_lengths,
        _build_pair_table(lexicon.bigrams),
        _build_pair_table(part_pairs),
    )


def _build_pair_table(pairs: Array) -> Array:
    table = create_hash_table(4 * len(pairs))  # sparse, because most look-ups miss
    index_keys(table, update_hash.py_func(pairs, 0))  # type: ignore[attr-defined]
    return table


@inline_kernel
def _has_pair(table: Array, first_entry: int, second_entry: int) -> bool:
    return lookup_key(table, update_hash(pack_word_pair(first_entry, second_entry), 0)) != NOT_FOUND


@inline_kernel
def reset_cue_state(state: Record, first: int, stop: int) -> None:
    """Position a CUE_STATE before the sentence whose tokens are `first:stop`."""
    state.first, state.stop, state.token = first, stop, first - 1
    state.decision, state.pending = NO_CUE, 0
    state.cue_start = state.cue_kind = state.cue_end = -1


@inline_kernel
def get_affix_length(candidates: CueCandidates, tokens: Tokens, words: Array, token: int) -> int:
    """Return the token's value in `Lexicon.affix_lengths`, or 0 if the affix would be the whole token."""
    length = as_int64(candidates.affix_lengths[get_word_id(words[token])])
    return length if abs(length) < tokens.end[token] - tokens.start[token] else 0


@inline_kernel
def _starts_parenthetical(words: Array, token: int, stop: int) -> bool:
    """Return whether `token` opens a bracket longer than a checkbox or sign, such as "[ ]" or "(-ve)"."""
    if get_coarse_tag(words[token]) != coarse_tags.OPEN:
        return False
    is_closed = False
    for following in range(token + 1, min(token + _MAX_CHECKBOX_TOKENS, stop)):
        is_closed |= get_coarse_tag(words[following]) == coarse_tags.CLOSE
    return not is_closed


@inline_kernel
def _list_decisions(candidates: CueCandidates, words: Array, state: Record, token: int) -> int:
    """Return the decisions about `token`, in the format of `state.pending`."""
    entry = words[as_uint64(token)]
    level = get_candidate_level(entry)
    is_candidate = level != NEVER
    if level == BIGRAM_ONLY:
        is_candidate = _has_pair(candidates.bigram_table, entry, get_entry(words, token + 1, 0, state.stop))
    if not is_candidate and token != state.cue_end:
        return 0
    cue_bits, distance, decisions = candidates.cue_bits[get_word_id(entry)], token - state.cue_start, 0
    if token == state.cue_end and distance < MAX_CUE_TOKENS and cue_bits & CONTINUES_CUE:
        decisions |= 1
    if (cue_bits or token == state.cue_end) and state.cue_start >= 0 and distance < _MAX_PART_DISTANCE:
        decisions |= 2 * _has_pair(candidates.part_table, words[state.cue_start], entry)
    if is_candidate and not _starts_parenthetical(words, token, state.stop):
        decisions |= (cue_bits & KIND_MASK) << 2
    return decisions


@inline_kernel
def advance_cue_state(
    candidates: CueCandidates, tokens: Tokens, words: Array, labels: Array, state: Record
) -> bool:
    """Move a CUE_STATE to its sentence's next decision, and return whether there is one.

    words: int64 (tokens,), lexicon entries; labels: int8 (tokens,), gold or as predicted so far.
    """
    token, pending = state.token, state.pending
    if state.decision != NO_CUE:
        label = labels[token]
        if label == state.decision and label < 0:
            pending = 0
        if pending == 0 and label != NO_CUE:
            is_affix = label != CUE_CONTINUATION and get_affix_length(candidates, tokens, words, token) != 0
            state.cue_end = -1 if is_affix else token + 1
            if label >= 0:
                state.cue_start, state.cue_kind = token, label
    while pending == 0 and token + 1 < state.stop:
        token += 1
        pending = _list_decisions(candidates, words, state, token)
    state.token, state.pending, state.decision = token, pending & (pending - 1), NO_CUE
    if pending:
        bit = 0
        while not pending >> bit & 1:
            bit += 1
        state.decision = CUE_CONTINUATION - bit if bit < 2 else bit - 2
    return pending != 0
