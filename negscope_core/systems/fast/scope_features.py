"""The features of one token in a scan from a cue."""

import numpy as np

from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.feature_hashing import compile_feature_hasher
from negscope_core.systems.fast.lexicon import get_coarse_tag, get_word_class, get_word_cluster, get_word_id
from negscope_core.systems.fast.scope_scan import (
    AND,
    COLON,
    COMMA,
    LINE_BREAK,
    NOUN,
    OR,
    PREPOSITION,
    VERB,
    VERB_DUE,
)
from negscope_core.systems.fast.templates import Record, Templates, define_values
from negscope_core.systems.fast.token_table import HAS_CUE, HAS_VERB, TokenTable
from negscope_core.text.tokens import ITEM, JOINED, MAYBE_WRAP

_DISTANCE_BUCKETS = np.array([0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6, 6, 6, 6, 7], np.int64)

# `previous` is towards the cue and `next` away from it. A `passed_` value is a subset of `SCAN_STATE.passed`.
# `extract_scope_values` defines the rest, most of them from CUE_CONTEXT, SCAN_STATE and LOOKAHEAD.
SCOPE_VALUES = define_values(
    """
    side kind cue_classes cue_words frame clause voice outer_verb double_negation has_double_negation
    preceding_class governed_word governed_class governed_cluster
    word word_class cluster tag word_tag is_edge is_open is_close cue_marks
    previous_word previous_class previous_cluster previous_tag previous_is_close previous2_word previous2_tag
    next_word next_class next_cluster next_tag next_tag_verb next2_class next2_tag
    gap gaps is_joined next_is_joined shapes line_state
    segment segment_content segment_clause segment_clause_verb head_word head_cluster list_end
    distance position is_later depth connective tag_path first_class comma_count
    link_word link_class link_tag link_state link_conjunction link_head_word link_head_class link_head_cluster
    passed passed_list passed_list_verb_line passed_phrase passed_noun passed_verb passed_preposition
    passed_verb_due passed_comma_or_verb passed_comma_preposition passed_comma_and_noun passed_comma_verb_noun
    passed_comma_verb passed_verb_preposition clause_verb verb_state
    """
)

# Never edit these: bundles of 0.1.0 use them without recording them.
SCOPE_TEMPLATES_0_1_0: Templates = (
    # The token and its neighbours.
    (0, "side word"),
    (1, "side cluster"),
    (2, "side previous_word"),
    (3, "side previous_cluster tag"),
    (4, "side next_word"),
    (5, "side tag next_cluster"),
    (6, "side previous_word word"),
    (7, "side word next_word"),
    (8, "side word_class next_class"),
    (9, "side previous_class word_class"),
    (10, "side previous_tag tag next_tag"),
    (11, "side tag next_tag next2_tag"),
    (12, "side previous2_tag previous_tag tag"),
    (13, "side tag next_class next2_class"),
    (14, "side previous2_word previous_word"),
    # Layout.
    (15, "side gaps previous_tag word_tag"),
    (16, "side gap shapes line_state"),
    (17, "side depth tag previous_is_close"),
    # The tokens ahead.
    (18, "side tag segment"),
    (19, "side tag head_word"),
    (20, "side tag head_cluster"),
    (21, "side tag list_end passed_list"),
    (22, "kind tag segment_content passed_list_verb_line"),
    (23, "kind cue_marks tag position"),
    (24, "side tag next_class passed_comma_or_verb"),
    # The tokens passed.
    (25, "kind tag passed"),
    (26, "side word passed_phrase"),
    (27, "side connective tag passed_noun"),
    (28, "side connective word"),
    (29, "kind tag_path tag"),
    (30, "side first_class tag passed_comma_preposition"),
    (31, "side tag comma_count segment_clause_verb"),
    # The token's phrase, and the word that it modifies.
    (32, "kind link_head_word link_word link_conjunction"),
    (33, "kind link_head_class link_tag link_conjunction"),
    (34, "side link_head_cluster link_class"),
    (35, "kind link_word link_state passed_verb"),
    # The cue.
    (36, "kind distance is_edge"),
    (37, "kind word"),
    (38, "kind previous_class position"),
    (39, "cue_words position"),
    (40, "cue_words word position"),
    (41, "cue_classes word_class position"),
    (42, "cue_classes tag passed_phrase"),
    (43, "cue_classes tag_path tag"),
    # The words around the cue.
    (44, "kind double_negation"),
    (45, "kind has_double_negation tag passed_comma_and_noun"),
    (46, "cue_classes frame position"),
    (47, "kind frame tag passed_comma_verb_noun"),
    (48, "cue_classes preceding_class tag is_later"),
    (49, "cue_classes governed_class preceding_class is_later"),
    (50, "kind governed_word is_later passed_preposition"),
    (51, "kind governed_class connective"),
    (52, "kind governed_word connective"),
    (53, "kind governed_cluster is_later"),
    # Clauses.
    (54, "cue_classes voice tag passed_comma_verb"),
    (55, "kind clause tag passed_verb"),
    (56, "cue_words tag passed_verb_preposition clause_verb"),
    (57, "side tag segment_clause next_tag_verb"),
    (58, "side tag outer_verb verb_state"),
    (59, "cue_classes tag outer_verb passed_verb_due"),
    # Brackets and joined tokens.
    (60, "side depth is_close is_open"),
    (61, "side depth is_joined next_is_joined"),
    (62, "side word_class is_joined next_is_joined"),
    # Clauses again.
    (63, "side passed_verb_due tag"),
    (64, "kind voice preceding_class position"),
    (65, "cue_classes tag segment"),
)
SCOPE_TEMPLATES = SCOPE_TEMPLATES_0_1_0  # every supported template; new models use all
hash_scope_features = compile_feature_hasher(SCOPE_TEMPLATES, SCOPE_VALUES)


@inline_kernel
def extract_scope_values(values: Record, table: TokenTable, context: Record, state: Record) -> None:
    """Fill a SCOPE_VALUES record for the token of a SCAN_STATE and the cue of a CUE_CONTEXT."""
    _extract_cue_values(values, context, state.direction)
    _extract_scan_values(values, state)
    _extract_word_values(values, table, state.row, state.direction)

    row, passed = as_uint64(state.row), state.passed
    attributes = table.attributes[row]
    previous = table.attributes[as_uint64(state.row - state.direction)]
    following = table.attributes[as_uint64(state.row + state.direction)]
    gap = table.attributes[as_uint64(state.row + 1 - state.side)].gap
    next_gap = table.attributes[as_uint64(state.row + state.side)].gap
    values.gap, values.gaps = gap, 8 * gap + next_gap
    values.is_joined, values.next_is_joined = gap == JOINED, next_gap == JOINED
    values.shapes = (32 * attributes.shape + previous.shape) * (gap >= MAYBE_WRAP)
    values.line_state = (passed & (COLON | LINE_BREAK | NOUN)) + (gap == ITEM) * values.word_class * 512
    values.cue_marks = attributes.cue + 64 * following.cue
    # After a line break, any token starts a list item, so the break replaces its tag.
    tag = values.word_tag if gap < MAYBE_WRAP else 32 + gap
    values.tag, values.is_edge = tag, tag == coarse_tags.EDGE
    values.is_open, values.is_close = tag == coarse_tags.OPEN, tag == coarse_tags.CLOSE

    lookahead = table.lookahead[as_uint64(state.side), row]
    values.segment, values.segment_content = lookahead.segment, lookahead.segment & 31
    values.segment_clause = lookahead.segment & (HAS_VERB | HAS_CUE)
    values.segment_clause_verb = values.segment_clause | passed & VERB
    head = table.entries[as_uint64(lookahead.head)]
    values.head_word, values.head_cluster = get_word_id(head), get_word_cluster(head)
    values.list_end = lookahead.list_end
    values.next_tag_verb = 2 * values.next_tag + (values.clause_verb > 0)
    values.verb_state = passed & (VERB | VERB_DUE) | values.clause_verb


@inline_kernel
def _extract_cue_values(values: Record, context: Record, direction: int) -> None:
    kind = 4 * context.kind + direction
    values.side, values.kind = direction, kind
    # Unsigned, because these overflow.
    values.cue_classes = as_uint64(kind) + as_uint64(1024) * as_uint64(context.classes)
    values.cue_words = as_uint64(kind) + as_uint64(1024) * as_uint64(context.words)
    values.frame, values.outer_verb = context.frame, context.outer_verb
    values.clause, values.voice, values.clause_verb = (
        context.clause,
        context.clause >> 5,
        context.clause >> 5 & 3,
    )
    values.double_negation, values.has_double_negation = context.double_negation, context.double_negation > 0
    values.preceding_class = get_word_class(context.preceding)
    values.governed_word, values.governed_class = (
        get_word_id(context.governed),
        get_word_class(context.governed),
    )
    values.governed_cluster = get_word_cluster(context.governed)


@inline_kernel
def _extract_scan_values(values: Record, state: Record) -> None:
    distance, passed, link, link_head = state.distance, state.passed, state.link, state.link_head
    values.distance = _DISTANCE_BUCKETS[as_uint64(min(distance, 15))]
    values.position, values.is_later = min(distance, 2), distance > 0
    values.depth, values.comma_count = min(max(state.depth, -1), 1), state.comma_count
    values.connective, values.tag_path = state.connective, state.tag_path
    values.first_class = get_word_class(state.first_entry)
    values.link_word, values.link_class = get_word_id(link), get_word_class(link)
    values.link_tag, values.link_head_cluster = get_coarse_tag(link), get_word_cluster(link_head)
    values.link_head_word, values.link_head_class = get_word_id(link_head), get_word_class(link_head)
    values.link_state, values.link_conjunction = state.link_state, state.link_state & 1
    values.passed = passed
    values.passed_list = passed & (COMMA | AND | OR)
    values.passed_list_verb_line = passed & (COMMA | AND | OR | VERB | LINE_BREAK)
    values.passed_phrase = passed & (COMMA | VERB | PREPOSITION | NOUN)
    values.passed_noun = passed & NOUN
    values.passed_verb = passed & VERB
    values.passed_preposition = passed & PREPOSITION
    values.passed_verb_due = passed & VERB_DUE
    values.passed_comma_or_verb = passed & (COMMA | OR | VERB)
    values.passed_comma_preposition = passed & (COMMA | PREPOSITION)
    values.passed_comma_and_noun = passed & (COMMA | AND | NOUN)
    values.passed_comma_verb_noun = passed & (COMMA | VERB | NOUN)
    values.passed_comma_verb = passed & (COMMA | VERB)
    values.passed_verb_preposition = passed & (VERB | PREPOSITION)


@inline_kernel
def _extract_word_values(values: Record, table: TokenTable, row: int, direction: int) -> None:
    entry = table.entries[as_uint64(row)]
    values.word, values.word_class = get_word_id(entry), get_word_class(entry)
    values.cluster, values.word_tag = get_word_cluster(entry), get_coarse_tag(entry)
    entry = table.entries[as_uint64(row - direction)]
    values.previous_word, values.previous_class = get_word_id(entry), get_word_class(entry)
    values.previous_cluster, values.previous_tag = get_word_cluster(entry), get_coarse_tag(entry)
    values.previous_is_close = values.previous_tag == coarse_tags.CLOSE
    entry = table.entries[as_uint64(row - 2 * direction)]
    values.previous2_word, values.previous2_tag = get_word_id(entry), get_coarse_tag(entry)
    entry = table.entries[as_uint64(row + direction)]
    values.next_word, values.next_class = get_word_id(entry), get_word_class(entry)
    values.next_cluster, values.next_tag = get_word_cluster(entry), get_coarse_tag(entry)
    entry = table.entries[as_uint64(row + 2 * direction)]
    values.next2_class, values.next2_tag = get_word_class(entry), get_coarse_tag(entry)
