"""Cue detection: a logistic regression scores each decision that `cue_decisions` lists."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.annotation_arrays import allocate_annotations, set_annotation, truncate_annotations
from negscope_core.data.batch import SOURCE_MODEL, Annotations, Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.systems.fast.cue_decisions import (
    CUE_CONTINUATION,
    CUE_STATE,
    DISCONTINUOUS_PART,
    NO_CUE,
    CueCandidates,
    advance_cue_state,
    get_affix_length,
    reset_cue_state,
)
from negscope_core.systems.fast.cue_features import CUE_VALUES, extract_cue_values, hash_cue_features
from negscope_core.systems.fast.weights import (
    LANE_COUNT,
    WEIGHT_SCALE,
    WeightTable,
    prefetch_weights,
    sum_weights,
)

_MAX_CONFIDENCE = 0.9999  # exactly 1 marks a cue from gold or from a site rule


class CueModel(NamedTuple):
    candidates: CueCandidates
    columns: Array  # from `assign_columns`
    weights: WeightTable  # of int32


@kernel
def detect_cues(model: CueModel, tokens: Tokens, words: Array, sentences: Array, kept: Array) -> Annotations:
    """Return the cues of the kept sentences. Each lane decodes one sentence at a time.

    words: int64 (tokens,), lexicon entries; sentences: int32 (sentences, 2); kept: bool (sentences,).
    """
    labels, scores = np.empty(len(words), np.int8), np.empty(len(words), np.float32)
    labeled_tokens = np.empty(len(words), np.int32)
    values, states = np.empty(1, CUE_VALUES), np.empty(LANE_COUNT, CUE_STATE)
    ids, buffer = np.empty((LANE_COUNT, len(model.columns)), np.int32), np.empty(len(model.columns), np.int64)
    for lane in range(LANE_COUNT):
        reset_cue_state(states[lane], 0, 0)
    lane = idle_count = sentence = labeled_count = 0
    while idle_count < LANE_COUNT:
        state = states[lane]
        if state.decision != NO_CUE:
            score = np.float32(sum_weights(model.weights, ids[lane], buffer)) / np.float32(WEIGHT_SCALE)
            is_unlabeled = labels[state.token] == NO_CUE
            if score > 0 and (is_unlabeled or score > scores[state.token]):
                labels[state.token], scores[state.token] = state.decision, score
                if is_unlabeled:
                    _insert_sorted(labeled_tokens, labeled_count, state.token)
                    labeled_count += 1
        if advance_cue_state(model.candidates, tokens, words, labels, state):
            extract_cue_values(values[0], tokens, words, state)
            hash_cue_features(values[0], model.columns, ids[lane])
            prefetch_weights(model.weights, ids[lane])
            idle_count = 0
        elif sentence < len(sentences):
            if kept[sentence]:
                reset_cue_state(state, sentences[sentence, 0], sentences[sentence, 1])
                for token in range(state.first, state.stop):
                    labels[as_uint64(token)] = NO_CUE
            sentence += 1
            continue
        else:
            idle_count += 1
        lane = (lane + 1) % LANE_COUNT
    cues = allocate_annotations(labeled_count, labeled_count)
    row_count, span_count = _write_cues(
        model.candidates, tokens, words, labeled_tokens[:labeled_count], labels, scores, cues
    )
    return truncate_annotations(cues, row_count, span_count)


@inline_kernel
def _insert_sorted(values: Array, count: int, value: int) -> None:
    """Insert `value` into the ascending `values[:count]`. Lanes are close together, so few values move."""
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


@inline_kernel
def _write_cues(
    candidates: CueCandidates,
    tokens: Tokens,
    words: Array,
    labeled_tokens: Array,
    labels: Array,
    scores: Array,
    cues: Annotations,
) -> tuple[int, int]:
    """Fill `cues`, and return their row and span counts.

    labeled_tokens: int32 (labeled,), ascending; labels: int8 (tokens,); scores: float32 (tokens,).
    """
    document = row_count = span_count = 0
    for token in labeled_tokens:
        label = labels[token]
        start, end = as_int64(tokens.start[token]), as_int64(tokens.end[token])
        if label == CUE_CONTINUATION:
            cues.spans[span_count - 1, 1] = end
            continue
        affix_length = get_affix_length(candidates, tokens, words, token)
        if affix_length > 0:
            end = start + affix_length
        elif affix_length < 0:
            start = end + affix_length
        cues.spans[span_count, 0], cues.spans[span_count, 1] = start, end
        span_count += 1
        if label == DISCONTINUOUS_PART:
            row = cues.rows[row_count - 1]
            row["cue_stop"] = row["target_start"] = row["target_stop"] = span_count
            continue
        while tokens.first[document + 1] <= token:
            document += 1
        confidence = min(1 / (1 + np.exp(-scores[token])), _MAX_CONFIDENCE)
        span_bounds = (span_count - 1, span_count, span_count)
        set_annotation(cues, row_count, document, label, (start, end), span_bounds, SOURCE_MODEL, confidence)
        row_count += 1
    return row_count, span_count
