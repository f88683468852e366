"""Converting gold annotations to feature matrices and labels, with the inference feature extractors."""

import numpy as np

from negscope_core.data.batch import Annotations, Array, Tokens
from negscope_core.jit import call_with_capacity, inline_kernel, kernel
from negscope_core.learn.crf import FeatureSequences
from negscope_core.systems.fast.cue_context import build_token_table
from negscope_core.systems.fast.cue_decisions import (
    CUE_STATE,
    CueCandidates,
    advance_cue_state,
    reset_cue_state,
)
from negscope_core.systems.fast.cue_features import (
    CUE_TEMPLATES,
    CUE_VALUES,
    extract_cue_values,
    hash_cue_features,
)
from negscope_core.systems.fast.parameters import TagWeights
from negscope_core.systems.fast.scope_decoder import IN_SCOPE, OUTSIDE, STOP, TARGET_REST, TARGET_START
from negscope_core.systems.fast.scope_features import (
    SCOPE_TEMPLATES,
    SCOPE_VALUES,
    extract_scope_values,
    hash_scope_features,
)
from negscope_core.systems.fast.scope_scan import SCAN_STATE, advance_scan_state, reset_scan_state
from negscope_core.systems.fast.templates import Record, Templates, assign_columns
from negscope_core.systems.fast.token_table import RIGHT, TokenTable, find_token_range
from negscope_core.text.sentences import MAX_SENTENCE_TOKENS
from negscope_core.training.fast.gold import GoldBatch

MAX_OUTSIDE_TOKENS = 40  # kept in a chain after its STOP


def build_cue_examples(
    templates: Templates, candidates: CueCandidates, gold: GoldBatch, words: Array
) -> tuple[Array, Array]:
    """Return the decisions that inference makes if all its earlier ones were correct.

    The feature ids are int32 (decisions, templates), and the labels bool (decisions,).
    """
    columns, batch = assign_columns(templates, CUE_TEMPLATES), gold.batch
    arguments = columns, candidates, batch.tokens, words, batch.sentences, gold.token_labels.astype(np.int8)
    ids, labels = call_with_capacity(_extract_cue_examples, len(words) // 4, *arguments)
    return np.ascontiguousarray(ids[:, : len(templates)]), labels


@kernel
def _extract_cue_examples(
    capacity: int,
    columns: Array,
    candidates: CueCandidates,
    tokens: Tokens,
    words: Array,
    sentences: Array,
    token_labels: Array,
) -> tuple[Array, Array] | None:
    ids, labels = np.empty((capacity, len(columns)), np.int32), np.empty(capacity, np.bool_)
    values, states, count = np.empty(1, CUE_VALUES), np.empty(1, CUE_STATE), 0
    for sentence in range(len(sentences)):
        state = states[0]
        reset_cue_state(state, sentences[sentence, 0], sentences[sentence, 1])
        while advance_cue_state(candidates, tokens, words, token_labels, state):
            if count == capacity:
                return None
            extract_cue_values(values[0], tokens, words, state)
            hash_cue_features(values[0], columns, ids[count])
            labels[count] = token_labels[state.token] == state.decision
            count += 1
    return ids[:count], labels[:count]


def build_scope_examples(
    templates: Templates,
    tag_weights: TagWeights,
    gold: GoldBatch,
    words: Array,
    max_outside: int = MAX_OUTSIDE_TOKENS,
) -> tuple[FeatureSequences, Array]:
    """Return a left and a right chain for each annotation, and their labels: int8 (items,)."""
    tokens, rows = gold.batch.tokens, gold.annotations.rows
    lengths = np.searchsorted(tokens.start, rows["end"]) - np.searchsorted(tokens.end, rows["start"], "right")
    capacity = int(lengths.sum()) + 2 * (max_outside + 2) * len(rows)
    ids, labels = np.empty((capacity, len(SCOPE_TEMPLATES)), np.int32), np.empty(capacity, np.int8)
    table, contexts = build_token_table(
        tag_weights.build_model(), tokens, words, gold.batch.sentences, gold.annotations
    )
    columns = assign_columns(templates, SCOPE_TEMPLATES)
    bounds = _extract_scope_examples(
        columns, tokens, table, contexts, gold.annotations, max_outside, ids, labels
    )
    return FeatureSequences(np.ascontiguousarray(ids[: bounds[-1], : len(templates)]), bounds), labels[
        : bounds[-1]
    ]


@kernel
def _extract_scope_examples(
    columns: Array,
    tokens: Tokens,
    table: TokenTable,
    contexts: Array,
    gold: Annotations,
    max_outside: int,
    ids: Array,
    labels: Array,
) -> Array:
    """Fill ids: int32 (capacity, templates) and labels: int8 (capacity,). Return the chain bounds."""
    values, states = np.empty(1, SCOPE_VALUES), np.empty(1, SCAN_STATE)
    sentence_labels = np.empty(MAX_SENTENCE_TOKENS, np.int8)
    bounds, count = np.zeros(2 * len(contexts) + 1, np.int64), 0
    for chain in range(2 * len(contexts)):
        context, side, state = contexts[chain >> 1], chain & 1, states[0]
        _label_sentence(sentence_labels, tokens, gold, chain >> 1, context, side)
        reset_scan_state(state, context, side)
        outside_count = 0  # including the STOP
        while True:
            extract_scope_values(values[0], table, context, state)
            hash_scope_features(values[0], columns, ids[count])
            label = (
                sentence_labels[state.row - context.first]
                if context.first <= state.row < context.stop
                else STOP
            )
            if label == TARGET_REST and state.distance == 0:
                label = TARGET_START  # a target that runs through its cue starts again after it
            labels[count] = OUTSIDE if outside_count else label
            outside_count += labels[count] >= STOP
            count += 1
            if outside_count > max_outside or state.distance == state.max_distance:
                break
            advance_scan_state(table, state)
        bounds[chain + 1] = count
    return bounds


@inline_kernel
def _label_sentence(
    labels: Array, tokens: Tokens, gold: Annotations, index: int, context: Record, side: int
) -> None:
    """Fill labels: int8 (MAX_SENTENCE_TOKENS,) for the sentence of annotation `index`, as read on `side`."""
    row, first, stop = gold.rows[index], context.first + context.offset, context.stop + context.offset
    scope_first, scope_stop = find_token_range(tokens, first, stop, row["start"], row["end"])
    for token in range(first, stop):
        labels[token - first] = IN_SCOPE if scope_first <= token < scope_stop else STOP
    for target in range(row["target_start"], row["target_stop"]):
        start, end = gold.spans[target, 0], gold.spans[target, 1]
        if start < tokens.end[stop - 1] and end > tokens.start[first]:
            target_first, target_stop = find_token_range(tokens, first, stop, start, end)
            nearest = target_first if side == RIGHT else target_stop - 1
            for token in range(max(target_first, scope_first), min(target_stop, scope_stop)):
                labels[token - first] = TARGET_START if token == nearest else TARGET_REST
