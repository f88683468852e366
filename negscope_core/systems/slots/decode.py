"""Tagging passages of kept sentences with the exported CRF."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.crf import advance_viterbi, backtrack_viterbi
from negscope_core.systems.slots.features import FEATURE_COUNT, write_features
from negscope_core.systems.slots.labels import CONTINUES, OUTSIDE
from negscope_core.text.tokens import PARAGRAPH

_MAX_PASSAGE_TOKENS = 1000  # tokens


class Tagger(NamedTuple):
    feature_rows: Array  # int32 (2**FEATURE_BITS,): each feature's row of `state`, or 0
    state: Array  # float32 (1 + features, labels)
    transition: Array  # float32 (labels, labels)
    roles: Array  # int8 (labels, slots)


@kernel
def join_passages(sentences: Array, gap: Array) -> Array:
    """Join sentences: int32 (n, 2) that touch within a paragraph, for a filler may hold a full stop."""
    joined = np.empty_like(sentences)
    count = 0
    for first, stop in sentences:
        if (
            gap[first] == PARAGRAPH
            or not count
            or joined[count - 1, 1] < first
            or stop - joined[count - 1, 0] > _MAX_PASSAGE_TOKENS
        ):
            joined[count, 0] = first
            count += 1
        joined[count - 1, 1] = stop
    return joined[:count]


@inline_kernel
def _compute_label_probability(
    state_scores: Array, transition: Array, path: Array, item: int, length: int
) -> float:
    """Return P(label of `item` | adjacent labels). state_scores: float32 (items, labels)."""
    total = 0.0
    for label in range(len(transition)):
        score_difference = state_scores[item, label] - state_scores[item, path[item]]
        if item > 0:
            score_difference += transition[path[item - 1], label] - transition[path[item - 1], path[item]]
        if item + 1 < length:
            score_difference += transition[label, path[item + 1]] - transition[path[item], path[item + 1]]
        total += np.exp(score_difference)
    return 1 / total


@kernel
def find_fillers(attributes: Array, first: Array, ranges: Array, tagger: Tagger) -> tuple[Array, Array]:
    """Return int64 (fillers, 3): slot, first token and stop; and each filler's lowest token probability.

    attributes: from `extract_attributes`; first: int32 (documents + 1,); ranges: from `join_passages`.
    """
    fillers = [0 for _ in range(0)]
    confidence = [0.0 for _ in range(0)]
    label_count, slot_count = tagger.roles.shape
    max_length = 0
    for start, stop in ranges:
        max_length = max(max_length, stop - start)
    state_scores, scores = (
        np.empty((max_length, label_count), np.float32),
        np.empty((max_length, label_count), np.float32),
    )
    backpointers, path = np.empty((max_length, label_count), np.int32), np.empty(max_length, np.int32)
    ids = np.empty(FEATURE_COUNT, np.int32)
    document = 0
    for start, stop in ranges:
        while first[document + 1] <= start:
            document += 1
        length = stop - start
        for item in range(length):
            write_features(attributes, start + item, first[document], first[document + 1], ids)
            _sum_state_scores(tagger, ids, state_scores[item], scores[item])
            if item:
                advance_viterbi(scores, tagger.transition, backpointers, item, label_count)
        backtrack_viterbi(scores, backpointers, length, label_count, path)
        for item in range(length):
            for slot in range(slot_count if path[item] else 0):
                role = tagger.roles[path[item], slot]
                if role == OUTSIDE or (
                    role == CONTINUES and item and tagger.roles[path[item - 1], slot] != OUTSIDE
                ):
                    continue
                end, min_probability = item, 1.0
                while end == item or (end < length and tagger.roles[path[end], slot] == CONTINUES):
                    min_probability = min(
                        min_probability,
                        _compute_label_probability(state_scores, tagger.transition, path, end, length),
                    )
                    end += 1
                fillers.extend((slot, start + item, start + end))
                confidence.append(min_probability)
    return np.array(fillers).reshape(-1, 3), np.array(confidence).astype(np.float32)


@inline_kernel
def _sum_state_scores(tagger: Tagger, ids: Array, state_scores: Array, path_scores: Array) -> None:
    for feature in range(len(ids)):  # a separate loop, so that the cache misses overlap
        ids[feature] = tagger.feature_rows[np.uint64(ids[feature])]
    for label in range(len(state_scores)):
        state_scores[label] = 0
    for row in ids:
        if row:
            weights = tagger.state[row]
            for label in range(len(state_scores)):
                state_scores[label] += weights[label]
    for label in range(len(state_scores)):
        path_scores[label] = state_scores[label]
