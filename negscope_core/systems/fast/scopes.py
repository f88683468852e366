"""Scope and target tagging: decodes both sides of each cue, and converts the labels to annotations."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.annotation_arrays import allocate_annotations, set_annotation, truncate_annotations
from negscope_core.data.batch import Annotations, Array, Tokens
from negscope_core.jit import call_with_capacity, inline_kernel, kernel
from negscope_core.systems.fast.cue_context import build_token_table
from negscope_core.systems.fast.references import trim_references
from negscope_core.systems.fast.scope_decoder import (
    CHAIN_RESULT,
    DECODER_STATE,
    IN_SCOPE,
    TARGET_REST,
    DecoderLanes,
    ScopeCrf,
    decode_chains,
)
from negscope_core.systems.fast.scope_features import SCOPE_VALUES
from negscope_core.systems.fast.scope_scan import MAX_SCOPE_TOKENS, SCAN_STATE
from negscope_core.systems.fast.tag_disambiguation import TagModel
from negscope_core.systems.fast.token_table import LEFT, RIGHT, TokenTable
from negscope_core.systems.fast.weights import (
    LANE_COUNT,
)

_MIN_PROBABILITY = 1e-4
_TYPICAL_SCOPE_TOKENS = 16


class ScopeModel(NamedTuple):
    tag_model: TagModel
    crf: ScopeCrf
    calibration: Array  # as in `FastSystem`
    needs_target: Array


def tag_scopes(
    model: ScopeModel, tokens: Tokens, words: Array, sentences: Array, cues: Annotations
) -> Annotations:
    """Return an annotation for each cue. words: int64 (tokens,); sentences: int32 (1 or more, 2)."""
    capacity = _TYPICAL_SCOPE_TOKENS * len(cues.rows) + 2 * MAX_SCOPE_TOKENS
    return call_with_capacity(_tag_scopes, capacity, model, tokens, words, sentences, cues)


@kernel
def _tag_scopes(
    capacity: int, model: ScopeModel, tokens: Tokens, words: Array, sentences: Array, cues: Annotations
) -> Annotations | None:
    """Return None if the scopes have more than `capacity` tokens in all."""
    table, contexts = build_token_table(model.tag_model, tokens, words, sentences, cues)
    results, labels = np.empty(2 * len(contexts), CHAIN_RESULT), np.empty(capacity, np.int8)
    lanes = DecoderLanes(
        np.empty(LANE_COUNT, SCAN_STATE),
        np.empty(LANE_COUNT, DECODER_STATE),
        np.empty((LANE_COUNT, 4 * (MAX_SCOPE_TOKENS + 1)), np.int8),
        np.empty((LANE_COUNT, MAX_SCOPE_TOKENS + 1), np.float32),
        np.empty((LANE_COUNT, len(model.crf.columns)), np.int32),
        np.empty(1, SCOPE_VALUES),
        np.empty(len(model.crf.columns), np.int64),
    )
    label_count = decode_chains(model.crf, table, contexts, lanes, results, labels)
    if label_count < 0:
        return None
    annotations = allocate_annotations(len(contexts), len(cues.spans) + len(contexts) + label_count)
    row_count, span_count = _write_annotations(
        model, tokens, cues, table, contexts, results, labels, annotations
    )
    return truncate_annotations(annotations, row_count, span_count)


@inline_kernel
def _write_annotations(
    model: ScopeModel,
    tokens: Tokens,
    cues: Annotations,
    table: TokenTable,
    contexts: Array,
    results: Array,
    labels: Array,
    annotations: Annotations,
) -> tuple[int, int]:
    """Convert the output of `decode_chains` to `annotations`. Return their row and span counts."""
    spans, row_count, span = annotations.spans, 0, 0
    for cue in range(len(contexts)):
        row, context = cues.rows[cue], contexts[cue]
        left, right, offset = results[2 * cue + LEFT], results[2 * cue + RIGHT], context.offset
        # Token indexes: the scope is first:stop, and the cue's first part is cue_first:cue_stop.
        cue_first, cue_stop = context.start + offset, context.end + offset
        first = cue_first - left.length
        stop = offset + trim_references(
            table.entries, tokens, offset, context.last_end, context.end + right.length
        )
        first_cue_span = span
        for part in range(row["cue_start"], row["cue_stop"]):
            spans[span, 0], spans[span, 1] = cues.spans[part, 0], cues.spans[part, 1]
            span += 1
        first_target_span, cue_start, cue_end = span, spans[first_cue_span, 0], spans[first_cue_span, 1]
        scope = min(tokens.start[first], cue_start), max(tokens.end[stop - 1], spans[span - 1, 1])
        if model.crf.has_targets:
            span = _write_targets(tokens, first, cue_first, labels, left.first_label, LEFT, spans, span)
            # Where the cue is an affix, the rest of its word is a target.
            if tokens.start[cue_first] < cue_start:
                spans[span, 0], spans[span, 1] = tokens.start[cue_first], cue_start
                span += 1
            elif cue_end < tokens.end[cue_stop - 1]:
                spans[span, 0], spans[span, 1] = cue_end, tokens.end[cue_stop - 1]
                span += 1
            span = _write_targets(tokens, cue_stop, stop, labels, right.first_label, RIGHT, spans, span)
        # A cue from gold or from a site rule has a confidence of exactly 1, and is always kept.
        if span > first_target_span or not model.needs_target[context.kind] or cues.confidence[cue] >= 1:
            probability = np.float64(cues.confidence[cue]) * left.probability * right.probability
            confidence = _calibrate_probability(model.calibration, context.kind, probability)
            bounds = first_cue_span, first_target_span, span
            set_annotation(
                annotations,
                row_count,
                row["document"],
                context.kind,
                scope,
                bounds,
                row["source"],
                confidence,
            )
            row_count += 1
    return row_count, span


@inline_kernel
def _write_targets(
    tokens: Tokens, first: int, stop: int, labels: Array, first_label: int, side: int, spans: Array, span: int
) -> int:
    """Write the targets among the tokens `first:stop` from `spans[span]`. Return the next free span index."""
    previous = IN_SCOPE
    for token in range(first, stop):
        label = labels[first_label + token - first]
        if label != IN_SCOPE:
            # Labels run outwards from the cue, so on the left TARGET_START is a target's last token.
            if previous == IN_SCOPE or (label if side == RIGHT else previous) != TARGET_REST:
                spans[span, 0] = tokens.start[token]
                span += 1
            spans[span - 1, 1] = tokens.end[token]
        previous = label
    return span


@inline_kernel
def _calibrate_probability(calibration: Array, kind: int, probability: float) -> float:
    probability = min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    log_odds = calibration[kind, 0] * np.log(probability / (1 - probability)) + calibration[kind, 1]
    return 1 / (1 + np.exp(-log_odds))
