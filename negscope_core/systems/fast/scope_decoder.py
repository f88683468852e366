"""Viterbi decoding of one CRF chain on each side of a cue, from the cue outwards until the scope ends."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.intrinsics import prefetch_item
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.systems.fast.scope_features import extract_scope_values, hash_scope_features
from negscope_core.systems.fast.scope_scan import advance_scan_state, reset_scan_state
from negscope_core.systems.fast.templates import Record
from negscope_core.systems.fast.token_table import RIGHT, TokenTable
from negscope_core.systems.fast.weights import (
    LANE_COUNT,
    WEIGHT_SCALE,
    WeightTable,
    prefetch_weights,
    sum_weights,
)

# A chain is any number of tokens with the first three labels, one STOP, and then only OUTSIDE.
IN_SCOPE, TARGET_START, TARGET_REST, STOP, OUTSIDE = range(5)
LABEL_COUNT = 5

# Stop decoding when the best continuing path scores this many log-odds below the best STOP path.
PRUNING_MARGIN = 7.0
# Log-odds added to each target label. Flags are read from words that users already know to be findings,
# which the tagger may not recognize.
TARGET_BIAS = 0.3
_MAX_COMPETITOR_MARGIN = 9  # STOP paths further below the best are left out of its probability

# A feature's four weights, relative to OUTSIDE, are 16-bit fields of one integer, so one addition sums all.
_FIELD_OFFSET = 1 << 15
_FIELD_OFFSETS = as_uint64(sum(_FIELD_OFFSET << 16 * label for label in range(OUTSIDE)))
_MIN_SCORE = np.float32(-1e9)
_IDLE = -1
_PREFETCH_DISTANCE = 2  # chains

DECODER_STATE = np.dtype(
    [
        ("chain", np.int64),  # 2 * cue + side, or _IDLE
        ("min_length", np.int64),  # a scope includes every part of its cue
        ("best_length", np.int64),  # of the best STOP path so far
        ("best_score", np.float32),
        ("in_scope", np.float32),  # the score of the best path that ends in each continuing label
        ("target_start", np.float32),
        ("target_rest", np.float32),
    ],
    align=True,
)
CHAIN_RESULT = np.dtype(
    [
        ("length", np.int64),  # tokens in the scope
        ("first_label", np.int64),  # the index of the first of their labels, which are in text order
        ("probability", np.float64),  # of that length
    ],
    align=True,
)


class ScopeCrf(NamedTuple):
    columns: Array  # from `assign_columns`
    weights: WeightTable  # of `pack_weights`
    transition: Array  # float32 (4, 4), relative to OUTSIDE; [STOP, STOP] scores STOP to OUTSIDE
    has_targets: bool
    pruning_margin: float
    target_bias: float


class DecoderLanes(NamedTuple):
    """The chains that are being decoded together."""

    scans: Array  # SCAN_STATE (lanes,)
    states: Array  # DECODER_STATE (lanes,)
    backpointers: Array  # int8 (lanes, 4 * (MAX_SCOPE_TOKENS + 1)): by distance, then label
    stop_scores: Array  # float32 (lanes, MAX_SCOPE_TOKENS + 1): the best STOP path's score, by length
    ids: Array  # int32 (lanes, templates): the features of each lane's current token
    values: Array  # SCOPE_VALUES (1,), a buffer
    weight_buffer: Array  # int64 (templates,)


def pack_weights(weights: Array) -> Array:
    """Convert int16 (features, 4) to int64 (features,)."""
    return weights @ (1 << 16 * np.arange(OUTSIDE))


@inline_kernel
def _get_emission(total: int, label: int) -> np.float32:
    """Return one label's score from a sum of packed weights."""
    field = (as_uint64(total) + _FIELD_OFFSETS) >> as_uint64(16 * label) & as_uint64(0xFFFF)
    return np.float32(as_int64(field) - _FIELD_OFFSET) / np.float32(WEIGHT_SCALE)


@inline_kernel
def _find_best_predecessor(
    crf: ScopeCrf, lanes: DecoderLanes, lane: int, distance: int, label: int
) -> np.float32:
    """Return the score of the best path into `label`, and store its backpointer."""
    state = lanes.states[lane]
    best = state.in_scope + crf.transition[IN_SCOPE, label]
    from_start = state.target_start + crf.transition[TARGET_START, label]
    from_rest = state.target_rest + crf.transition[TARGET_REST, label]
    predecessor = TARGET_START * (from_start > best)
    best = from_start if from_start > best else best
    lanes.backpointers[lane, as_uint64(4 * distance + label)] = max(
        predecessor, TARGET_REST * (from_rest > best)
    )
    return from_rest if from_rest > best else best


@inline_kernel
def _advance_viterbi(
    crf: ScopeCrf, table: TokenTable, lanes: DecoderLanes, lane: int, kind: int, total: int
) -> bool:
    """Extend a lane's paths by one token, whose packed scores are `total`. Return whether to continue."""
    scan, state = lanes.scans[lane], lanes.states[lane]
    distance = scan.distance
    in_scope = _find_best_predecessor(crf, lanes, lane, distance, IN_SCOPE)
    target_start = _find_best_predecessor(crf, lanes, lane, distance, TARGET_START)
    target_rest = _find_best_predecessor(crf, lanes, lane, distance, TARGET_REST)
    stop = _find_best_predecessor(crf, lanes, lane, distance, STOP)
    if distance == 0:
        in_scope, target_start, target_rest, stop = np.float32(0), np.float32(0), _MIN_SCORE, np.float32(0)
    is_last = distance == scan.max_distance
    stop += _get_emission(total, STOP) + (np.float32(0) if is_last else crf.transition[STOP, STOP])
    if distance < state.min_length:
        stop = _MIN_SCORE
        if table.attributes[scan.row].cue == kind + 1:
            target_start = target_rest = _MIN_SCORE
    if not crf.has_targets:
        target_start = target_rest = _MIN_SCORE
    lanes.stop_scores[lane, as_uint64(distance)] = stop
    state.best_length = distance if stop > state.best_score else state.best_length
    state.best_score = stop if stop > state.best_score else state.best_score
    state.in_scope = in_scope + _get_emission(total, IN_SCOPE)
    state.target_start = target_start + _get_emission(total, TARGET_START) + np.float32(crf.target_bias)
    state.target_rest = target_rest + _get_emission(total, TARGET_REST) + np.float32(crf.target_bias)
    threshold = state.best_score - crf.pruning_margin
    can_win = (
        (state.in_scope >= threshold) | (state.target_start >= threshold) | (state.target_rest >= threshold)
    )
    return can_win & (not is_last)


@inline_kernel
def _start_chain(lanes: DecoderLanes, lane: int, contexts: Array, chain: int) -> None:
    scan, state, context, side = lanes.scans[lane], lanes.states[lane], contexts[chain >> 1], chain & 1
    reset_scan_state(scan, context, side)
    state.chain, state.best_length, state.best_score = chain, 0, _MIN_SCORE
    state.min_length = min(context.last_end - context.end, scan.max_distance) if side == RIGHT else 0
    state.in_scope = state.target_start = state.target_rest = 0


@inline_kernel
def _prefetch_chain(table: TokenTable, contexts: Array, chain: int) -> None:
    """Prefetch a chain's first rows, which the weight look-ups have evicted since the table was built."""
    cue, side = chain >> 1, chain & 1
    for distance in (0, 8):
        row = contexts[cue].start + (2 * side - 1) * distance
        prefetch_item(table.entries, row)
        prefetch_item(table.attributes, row)
        prefetch_item(table.lookahead, side * len(table.entries) + row)


@inline_kernel
def _finish_chain(lanes: DecoderLanes, lane: int, result: Record, labels: Array, first_label: int) -> None:
    """Fill a CHAIN_RESULT, and write the best path into labels: int8 (capacity,) from `first_label`."""
    scan, state = lanes.scans[lane], lanes.states[lane]
    length, label = state.best_length, STOP
    for distance in range(length, 0, -1):
        label = lanes.backpointers[lane, as_uint64(4 * distance + label)]
        labels[as_uint64(first_label + (distance - 1 if scan.side == RIGHT else length - distance))] = label
    partition = np.float32(1)
    for distance in range(scan.distance + 1):
        score = lanes.stop_scores[lane, distance]
        if distance != length and score > state.best_score - _MAX_COMPETITOR_MARGIN:
            partition += np.exp(score - state.best_score)
    result.length, result.first_label, result.probability = length, first_label, 1 / partition
    state.chain = _IDLE


@inline_kernel
def decode_chains(
    crf: ScopeCrf,
    table: TokenTable,
    contexts: Array,
    lanes: DecoderLanes,
    results: Array,
    labels: Array,
) -> int:
    """Fill `results` and `labels`. Return the number of labels, or -1 if they do not fit.

    contexts: CUE_CONTEXT (cues,); results: CHAIN_RESULT (2 * cues,); labels: int8 (capacity,).
    """
    for lane in range(LANE_COUNT):
        lanes.states[lane].chain = _IDLE
    lane = next_chain = finished_count = label_count = 0
    while finished_count < len(results):
        scan, state, ids = lanes.scans[lane], lanes.states[lane], lanes.ids[lane]
        if state.chain != _IDLE:
            total = sum_weights(crf.weights, ids, lanes.weight_buffer)
            if _advance_viterbi(crf, table, lanes, lane, contexts[state.chain >> 1].kind, total):
                advance_scan_state(table, scan)
            elif label_count + state.best_length > len(labels):
                return -1
            else:
                _finish_chain(lanes, lane, results[state.chain], labels, label_count)
                label_count += state.best_length
                finished_count += 1
        if state.chain == _IDLE and next_chain < len(results):
            _start_chain(lanes, lane, contexts, next_chain)
            _prefetch_chain(table, contexts, min(next_chain + _PREFETCH_DISTANCE, len(results) - 1))
            next_chain += 1
        if state.chain != _IDLE:
            extract_scope_values(lanes.values[0], table, contexts[state.chain >> 1], scan)
            hash_scope_features(lanes.values[0], crf.columns, ids)
            prefetch_weights(crf.weights, ids)
        lane = (lane + 1) % LANE_COUNT
    return label_count
