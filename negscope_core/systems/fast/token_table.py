"""Sentences with cues, as the scope tagger reads them: a row for each token, between padding rows."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import EDGE_ENTRY, get_coarse_tag, replace_coarse_tag
from negscope_core.text.lines import DOT
from negscope_core.text.tokens import HAS_DIGIT, JOINED, LINE, PARAGRAPH, PUNCTUATION, SPACE, WRAP

PADDING = 3  # rows before and after each sentence, so that feature extractors need no bounds checks
LEFT, RIGHT = range(2)  # sides of a cue; a side's direction is 2 * side - 1

# `cue` is 0, or 1 plus the kind of a cue that includes the token.
TOKEN_ATTRIBUTES = np.dtype([("gap", np.int8), ("shape", np.int8), ("cue", np.int8)], align=True)

# What follows a token in one direction. A segment runs to the next punctuation, conjunction or line break.
LOOKAHEAD = np.dtype(
    [
        ("head", np.int32),  # the row of the segment's last word before a preposition or verb, or 0
        ("segment", np.int16),  # its token count up to 3, then the bits below, then the tag that ends it
        ("list_end", np.int16),  # the conjunction that ends the list, and whether a verb follows it
    ],
    align=True,
)
HAS_VERB, HAS_PARTICIPLE, HAS_CUE, END_TAG_SHIFT = 4, 8, 16, 5


class TokenTable(NamedTuple):
    entries: Array  # int64 (rows,): lexicon entries, with disambiguated tags
    attributes: Array  # TOKEN_ATTRIBUTES (rows,)
    lookahead: Array  # LOOKAHEAD (2, rows): by side


@inline_kernel
def get_gap(gaps: Array, token: int, first: int, stop: int) -> int:
    """Return the gap before `token` in the sentence `first:stop`. A hard wrap counts as a space."""
    gap = as_int64(gaps[as_uint64(token)]) if first < token < stop else PARAGRAPH
    return SPACE if gap == WRAP else gap


@inline_kernel
def copy_sentence(
    table: TokenTable, tokens: Tokens, words: Array, first: int, stop: int, offset: int
) -> None:
    """Write the tokens `first:stop` and their padding. A token's row is its index minus `offset`."""
    for token in range(first - PADDING, stop + PADDING):
        index, row = as_uint64(token), as_uint64(token - offset)
        attributes, is_inside = table.attributes[row], first <= token < stop
        table.entries[row] = words[index] if is_inside else EDGE_ENTRY
        attributes.shape = tokens.shape[index] if is_inside else 0
        attributes.gap, attributes.cue = get_gap(tokens.gap, token, first, stop), 0
        if attributes.gap == JOINED and attributes.shape == PUNCTUATION and token + 1 < stop:
            entry = words[index]
            if _is_word_internal(tokens, token, get_coarse_tag(entry)):
                table.entries[row] = replace_coarse_tag(entry, coarse_tags.HYPHEN)


@inline_kernel
def _is_word_internal(tokens: Tokens, token: int, tag: int) -> bool:
    """Return whether punctuation is like the dash of "x-ray", the comma of "10,000" or a dot of "a.m."."""
    left_shape, right_shape = tokens.shape[token - 1], tokens.shape[token + 1]
    if tokens.key[token] == DOT and tokens.gap[token + 1] < LINE:
        return True
    if tokens.gap[token + 1] != JOINED or max(left_shape, right_shape) >= PUNCTUATION:
        return False
    is_number = left_shape == HAS_DIGIT and right_shape == HAS_DIGIT
    return tag == coarse_tags.DASH or (is_number and coarse_tags.COLON <= tag <= coarse_tags.COMMA)


@inline_kernel
def find_token_range(tokens: Tokens, first: int, stop: int, start: int, end: int) -> tuple[int, int]:
    """Return the range of the tokens `first:stop` that overlap the characters `start:end`; at least one."""
    while first + 1 < stop and tokens.end[as_uint64(first)] <= start:
        first += 1
    after = first + 1
    while after < stop and tokens.start[as_uint64(after)] < end:
        after += 1
    return first, after


@inline_kernel
def fill_lookahead(table: TokenTable, side: int, edge_row: int, row_count: int) -> None:
    """Fill `row_count` rows of `table.lookahead`, from the padding row `edge_row` on `side` inwards."""
    segment = head = list_end = 0
    for count in range(row_count):
        row = as_uint64(edge_row - count if side == RIGHT else edge_row + count)
        lookahead, entry = table.lookahead[as_uint64(side), row], table.entries[row]
        lookahead.segment, lookahead.head, lookahead.list_end = segment, head, list_end
        tag = get_coarse_tag(entry)
        if tag <= coarse_tags.THAT:
            if not coarse_tags.COMMA <= tag <= coarse_tags.CLOSE:
                list_end = tag << 1 | (segment & HAS_VERB != 0)
            elif segment & (HAS_VERB | HAS_CUE):
                list_end = 64 + (segment & (HAS_VERB | HAS_CUE))
            segment, head = tag << END_TAG_SHIFT, 0
        else:
            segment += segment & 3 < 3
            segment |= HAS_VERB * ((tag >= coarse_tags.AUXILIARY) & (tag <= coarse_tags.PRONOUN))
            segment |= HAS_PARTICIPLE * (tag == coarse_tags.PARTICIPLE)
            segment |= HAS_CUE * (table.attributes[row].cue != 0)
            ends_phrase = (side == RIGHT) & (tag <= coarse_tags.PRONOUN)
            head = 0 if ends_phrase else head if head else as_int64(row)
        if LINE <= table.attributes[row + as_uint64(side == LEFT)].gap < PARAGRAPH:
            lookahead.list_end = 128 + (segment >> 2)
            segment, head, list_end = 31 << END_TAG_SHIFT, 0, 62
