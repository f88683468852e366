"""The features of one cue decision."""

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.cue_decisions import CUE_CONTINUATION
from negscope_core.systems.fast.feature_hashing import compile_feature_hasher
from negscope_core.systems.fast.lexicon import (
    get_candidate_level,
    get_coarse_tag,
    get_entry,
    get_word_class,
    get_word_cluster,
    get_word_id,
)
from negscope_core.systems.fast.templates import Record, Templates, define_values
from negscope_core.systems.fast.token_table import get_gap
from negscope_core.text.hashing import update_hash
from negscope_core.text.tokens import HAS_LOWER, HAS_UPPER, LINE, PUNCTUATION

_RIGHT_BAG_SIZE, _LEFT_BAG_SIZE = 8, 5
_MAX_CUE_DISTANCE = 8  # an earlier cue further away than this many tokens is ignored
_MAX_CONTENT_DISTANCE = 4
_MARK_WINDOW = 24

# `left2` is two tokens to the left. `extract_cue_values` defines the rest.
CUE_VALUES = define_values(
    """
    decision class_decision word_decision
    word word_class tag level is_upper gaps nearby_marks first_class position
    left_word left_class left_cluster left_tag left2_word left2_class left2_tag left3_class left3_tag
    right_word right_class right_cluster right_tag right_has_lower
    right2_word right2_class right2_cluster right2_tag right3_word right3_class right3_tag
    left_content_word left_content_class right_content_word right_content_class right_content_cluster
    cue_word cue_class cue_kind has_cue cue_distance short_cue_distance part_distance cue_separator
    """,
    right_bag_word=_RIGHT_BAG_SIZE,
    right_bag_cluster=_RIGHT_BAG_SIZE,
    left_bag_cluster=_LEFT_BAG_SIZE,
)

# Never edit these: bundles of 0.1.0 use them without recording them.
CUE_TEMPLATES_0_1_0: Templates = (
    # The token itself.
    (0, "decision"),
    (1, "class_decision word_class"),
    (2, "word_decision word"),
    (3, "decision level"),
    (4, "decision word"),
    (5, "class_decision is_upper right_has_lower"),
    # Its context, for any word.
    (6, "decision left_word"),
    (7, "decision right_word"),
    (8, "decision left_word word"),
    (9, "decision word right_word"),
    (10, "decision right_cluster"),
    (11, "decision right_content_word"),
    (12, "decision right_content_class"),
    (13, "decision right2_cluster"),
    (14, "decision left_tag tag right_tag"),
    # Its context, by word class.
    (15, "class_decision left_word"),
    (16, "class_decision right_word"),
    (17, "class_decision left_class"),
    (18, "class_decision right_class"),
    (19, "class_decision left_cluster"),
    (20, "class_decision right_cluster"),
    (21, "class_decision left2_class left_class"),
    (22, "class_decision right_class right2_class"),
    (23, "class_decision right_tag right2_tag right3_tag"),
    (24, "class_decision left3_tag left2_tag left_tag"),
    (25, "class_decision left_tag right_tag gaps"),
    (26, "class_decision left2_word"),
    (27, "class_decision right2_word"),
    (28, "class_decision left3_class"),
    (29, "class_decision right3_class"),
    (30, "class_decision right3_word"),
    (31, "class_decision left_content_word"),
    (32, "class_decision left_content_class"),
    (33, "class_decision right_content_word"),
    (34, "class_decision right_content_class"),
    (35, "class_decision right_content_cluster"),
    (36, "class_decision cue_word short_cue_distance"),
    (37, "class_decision cue_kind cue_distance"),
    (38, "class_decision first_class position"),
    # Its context, by word.
    (39, "word_decision gaps"),
    (40, "word_decision left_tag right_tag"),
    (41, "word_decision left2_word left_word"),
    (42, "word_decision right_word right2_word"),
    (43, "word_decision left_word word right_word"),
    (44, "word_decision word_class right_class part_distance"),
    (45, "word_decision nearby_marks gaps"),
    # Double negation.
    (46, "decision cue_kind cue_separator has_cue"),
    (47, "class_decision cue_class cue_separator"),
    # Bags of nearby words: many words are cues only near a finding.
    *((69, f"decision right_bag_word.{index}") for index in range(8)),
    *((70, f"decision right_bag_cluster.{index}") for index in range(8)),
    *((71, f"decision left_bag_cluster.{index}") for index in range(5)),
)
CUE_TEMPLATES = CUE_TEMPLATES_0_1_0  # every supported template; new models use all
hash_cue_features = compile_feature_hasher(CUE_TEMPLATES, CUE_VALUES)
LEXICAL_TEMPLATE_IDS = (0, 1, 2, 3)  # regularized less in training


@inline_kernel
def extract_cue_values(values: Record, tokens: Tokens, words: Array, state: Record) -> None:
    """Fill a CUE_VALUES record for the decision of a CUE_STATE. words: int64 (tokens,), lexicon entries."""
    token, first, stop, decision = state.token, state.first, state.stop, state.decision
    entry = words[token]
    values.word, values.word_class = get_word_id(entry), get_word_class(entry)
    values.tag, values.level = get_coarse_tag(entry), get_candidate_level(entry)
    values.is_upper = tokens.shape[token] == HAS_UPPER
    values.right_has_lower = tokens.shape[min(token + 1, stop - 1)] & HAS_LOWER
    gap = get_gap(tokens.gap, token, first, stop)
    values.gaps = 8 * gap + get_gap(tokens.gap, token + 1, first, stop)
    values.nearby_marks = _find_nearby_marks(tokens, words, token, first, stop)
    values.first_class, values.position = get_word_class(words[first]), min(token - first, 3)
    _extract_neighbor_values(values, words, token, first, stop)
    _extract_bag_values(values, words, token, first, stop)

    # The previous cue counts if the decision is about extending it, or if it is near and on this line.
    distance = token - state.cue_start
    has_cue = decision < 0 or (state.cue_start >= 0 and distance < _MAX_CUE_DISTANCE and gap < LINE)
    cue = get_entry(words, state.cue_start if has_cue else -1, first, stop)
    distance = min(distance, _MAX_CUE_DISTANCE) if has_cue else 0
    values.cue_word, values.cue_class = get_word_id(cue), get_word_class(cue)
    values.cue_kind, values.has_cue = state.cue_kind if has_cue else -1, has_cue
    values.cue_distance, values.short_cue_distance = distance, min(distance, 4)
    values.part_distance = distance if decision < 0 else 0
    values.cue_separator = _classify_cue_separator(words, state.cue_start, token)

    # The decision alone, with a word's class, and with that word: for a continuation, the cue's first word.
    subject = cue if decision == CUE_CONTINUATION else entry
    values.decision = decision - 2 * state.cue_kind if decision < 0 else decision
    values.class_decision = update_hash(values.decision, get_word_class(subject))
    values.word_decision = update_hash(values.class_decision, get_word_id(subject))


@inline_kernel
def _extract_neighbor_values(values: Record, words: Array, token: int, first: int, stop: int) -> None:
    entry = get_entry(words, token - 1, first, stop)
    values.left_word, values.left_class = get_word_id(entry), get_word_class(entry)
    values.left_cluster, values.left_tag = get_word_cluster(entry), get_coarse_tag(entry)
    entry = get_entry(words, token - 2, first, stop)
    values.left2_word, values.left2_class = get_word_id(entry), get_word_class(entry)
    values.left2_tag = get_coarse_tag(entry)
    entry = get_entry(words, token - 3, first, stop)
    values.left3_class, values.left3_tag = get_word_class(entry), get_coarse_tag(entry)
    entry = get_entry(words, token + 1, first, stop)
    values.right_word, values.right_class = get_word_id(entry), get_word_class(entry)
    values.right_cluster, values.right_tag = get_word_cluster(entry), get_coarse_tag(entry)
    entry = get_entry(words, token + 2, first, stop)
    values.right2_word, values.right2_class = get_word_id(entry), get_word_class(entry)
    values.right2_cluster, values.right2_tag = get_word_cluster(entry), get_coarse_tag(entry)
    entry = get_entry(words, token + 3, first, stop)
    values.right3_word, values.right3_class = get_word_id(entry), get_word_class(entry)
    values.right3_tag = get_coarse_tag(entry)
    entry = _find_content_word(words, token, -1, first, stop)
    values.left_content_word, values.left_content_class = get_word_id(entry), get_word_class(entry)
    entry = _find_content_word(words, token, 1, first, stop)
    values.right_content_word, values.right_content_class = get_word_id(entry), get_word_class(entry)
    values.right_content_cluster = get_word_cluster(entry)


@inline_kernel
def _extract_bag_values(values: Record, words: Array, token: int, first: int, stop: int) -> None:
    """Fill the bags. A position past the clause's end gets a negative value of its own."""
    has_ended = False
    for index in range(_RIGHT_BAG_SIZE):
        entry = get_entry(words, token + 1 + index, first, stop)
        tag = get_coarse_tag(entry)
        has_ended |= (tag <= coarse_tags.STOP) | (tag == coarse_tags.BUT) | (tag == coarse_tags.SUBORDINATOR)
        values.right_bag_word[index] = -1 - index if has_ended else get_word_id(entry)
        values.right_bag_cluster[index] = -1 - index if has_ended else get_word_cluster(entry)
    for index in range(_LEFT_BAG_SIZE):
        entry = get_entry(words, token - 1 - index, first, stop)
        values.left_bag_cluster[index] = get_word_cluster(entry) if entry else -1 - index


@inline_kernel
def _find_content_word(words: Array, token: int, direction: int, first: int, stop: int) -> int:
    """Return the entry of the nearest word in `direction` that is no adverb, determiner or auxiliary."""
    entry = 0
    for _ in range(_MAX_CONTENT_DISTANCE):
        token += direction
        entry = get_entry(words, token, first, stop)
        tag, next_tag = (
            get_coarse_tag(entry),
            get_coarse_tag(get_entry(words, token + direction, first, stop)),
        )
        is_skipped = (
            (tag == coarse_tags.ADVERB) | (tag == coarse_tags.DETERMINER) | (tag == coarse_tags.AUXILIARY)
        )
        # Such as the "been" of "has not been seen".
        precedes_verb = (next_tag == coarse_tags.PARTICIPLE) | (next_tag == coarse_tags.ADVERB)
        if not is_skipped | (tag == coarse_tags.PARTICIPLE) & precedes_verb:
            break
    return entry


@inline_kernel
def _classify_cue_separator(words: Array, cue_start: int, token: int) -> int:
    """Return 0 if no cue is near, 2 if punctuation, a conjunction or a noun follows that cue, and else 1."""
    if cue_start < max(token - _MAX_CUE_DISTANCE, 0):
        return 0
    is_separated = False
    for between in range(cue_start + 1, token):
        tag = get_coarse_tag(words[as_uint64(between)])
        is_separated |= (tag <= coarse_tags.THAT) | (tag == coarse_tags.NOUN)
    return 1 + is_separated


@inline_kernel
def _find_nearby_marks(tokens: Tokens, words: Array, token: int, first: int, stop: int) -> int:
    """For a punctuation token, return the classes of the symbols near it as bits, with bit 32 for a new line.

    A dash among plus signs is a minus, not a bullet.
    """
    marks = 0
    if tokens.shape[token] == PUNCTUATION:
        for other in range(max(first, token - _MARK_WINDOW), min(stop, token + _MARK_WINDOW)):
            entry = words[as_uint64(other)]
            is_mark = (get_coarse_tag(entry) == coarse_tags.MARK) & (other != token)
            marks |= is_mark << (get_word_class(entry) & 31)
            marks |= ((tokens.gap[as_uint64(other)] >= LINE) & (other > first)) << 32
    return marks
