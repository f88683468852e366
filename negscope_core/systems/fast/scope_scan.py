"""A scan from a cue outwards on one side, one token at a time, and what it has passed."""

import numpy as np

from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import get_coarse_tag, get_word_id
from negscope_core.systems.fast.tag_disambiguation import is_finite_verb
from negscope_core.systems.fast.templates import Record, define_values
from negscope_core.systems.fast.token_table import RIGHT, TokenTable
from negscope_core.text.tokens import LINE

MAX_SCOPE_TOKENS = 150  # on one side

SCAN_STATE = define_values(
    "side direction row "
    "distance max_distance "  # tokens passed; the scan stops at the sentence's edge or MAX_SCOPE_TOKENS
    "passed "  # the bits below
    "depth "  # brackets opened since the cue; negative outside the cue's own
    "connective "  # the word id of the last punctuation, function word or verb
    "tag_path "  # the tags of the last three of those, 5 bits each
    "first_entry "  # the entry of the first token passed
    "comma_count "  # up to 3
    "link "  # the entry of the word that opened the current phrase, the "due" of "due to"; 0 after a comma
    "link_head "  # the entry of the word before the link, the "relief" of "no relief of pain"
    "link_state"  # bit 0: a conjunction has followed the link; bit 1: a subordinator has been passed
)

# Bits of `passed`. VERB_DUE: a subordinate clause is open, so the next verb will not end the scope.
COMMA, AND, OR, VERB, PREPOSITION, COLON, LINE_BREAK, OTHER_CUE, NOUN, VERB_DUE = (
    1 << bit for bit in range(10)
)

_PASSED_BY_TAG = np.zeros(32, np.int64)
_PASSED_BY_TAG[[coarse_tags.COMMA, coarse_tags.AND, coarse_tags.OR]] = COMMA, AND, OR
_PASSED_BY_TAG[[coarse_tags.COLON, coarse_tags.NOUN]] = COLON, NOUN
_PASSED_BY_TAG[[coarse_tags.AUXILIARY, coarse_tags.FINITE]] = VERB
_PASSED_BY_TAG[[coarse_tags.WITH, coarse_tags.TO, coarse_tags.PREPOSITION]] = PREPOSITION
_PASSED_BY_TAG[[coarse_tags.SUBORDINATOR, coarse_tags.RELATIVE, coarse_tags.THAT]] = VERB_DUE


@inline_kernel
def reset_scan_state(state: Record, context: Record, side: int) -> None:
    """Position a SCAN_STATE at the first token on one `side` of a CUE_CONTEXT."""
    state.side, state.direction = side, 2 * side - 1
    state.row = context.end if side == RIGHT else context.start - 1
    token_count = context.stop - context.end if side == RIGHT else context.start - context.first
    state.distance, state.max_distance = 0, min(token_count, MAX_SCOPE_TOKENS)
    state.passed = state.depth = state.connective = state.tag_path = state.first_entry = 0
    state.comma_count = state.link = state.link_head = state.link_state = 0


@inline_kernel
def _is_link(tag: int) -> bool:
    return (tag >= coarse_tags.BUT) & (tag <= coarse_tags.OF)


@inline_kernel
def advance_scan_state(table: TokenTable, state: Record) -> None:
    """Move a SCAN_STATE past its current token."""
    row, direction = state.row, state.direction
    entry, previous = table.entries[as_uint64(row)], table.entries[as_uint64(row - direction)]
    tag = get_coarse_tag(entry)
    passed = state.passed | _PASSED_BY_TAG[tag] | OTHER_CUE * (table.attributes[as_uint64(row)].cue != 0)
    passed |= LINE_BREAK * (table.attributes[as_uint64(row + 1 - state.side)].gap >= LINE)
    # A comma ends a list item's prepositional phrase, and a verb completes an open clause.
    state.passed = passed & ~(PREPOSITION * (tag == coarse_tags.COMMA) | VERB_DUE * is_finite_verb(tag))
    state.depth += direction * ((tag == coarse_tags.OPEN) - (tag == coarse_tags.CLOSE))
    state.comma_count = min(state.comma_count + (tag == coarse_tags.COMMA), 3)

    is_connective, tag_path = tag <= coarse_tags.GERUND, state.tag_path
    state.connective = get_word_id(entry) if is_connective else state.connective
    state.tag_path = (tag_path << 5 | tag) & 0x7FFF if is_connective & (tag != tag_path & 31) else tag_path
    state.first_entry = state.first_entry if state.distance else entry

    continues_link = _is_link(get_coarse_tag(previous)) & (state.distance > 0)
    if _is_link(tag) & (not continues_link):
        state.link, state.link_head = entry, previous
        state.link_state = state.link_state & 2 | 2 * (tag == coarse_tags.SUBORDINATOR)
    elif tag <= coarse_tags.COMMA:
        state.link = state.link_head = 0
    state.link_state |= (tag == coarse_tags.AND) | (tag == coarse_tags.OR)
    state.row, state.distance = row + direction, state.distance + 1
