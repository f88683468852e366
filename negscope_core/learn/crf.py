"""A linear-chain CRF over integer feature ids: trained by CRFsuite, exported to arrays, decoded in numba."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel

MIN_SCORE = -1e4


class FeatureSequences(NamedTuple):
    """Sequences of items, each item with the same number of feature slots."""

    features: Array  # int32 (items, slots); a negative id is an empty slot
    bounds: Array  # int (sequences + 1,): where each sequence starts among the items


class CrfWeights(NamedTuple):
    state: Array  # float32 (feature ids, labels)
    transition: Array  # float32 (labels, labels), from row to column; MIN_SCORE into an unseen label


def to_crfsuite_items(sequences: FeatureSequences) -> Iterator[list[Any]]:
    """Yield each sequence in CRFsuite's input format."""
    # Shared strings: converting each id where it is used would take longer than training.
    used = np.unique(sequences.features[sequences.features >= 0])
    names = np.empty(int(used.max(initial=0)) + 1, dtype=object)
    names[used] = [*map(str, used.tolist())]
    for start, end in pairwise(sequences.bounds.tolist()):
        yield [names[row[row >= 0]].tolist() for row in sequences.features[start:end]]


def fit_crf(sequences: FeatureSequences, labels: Array, **options: Any) -> Any:
    """Train a `sklearn_crfsuite.CRF` with `options`. `labels` is int (items,)."""
    from sklearn_crfsuite import CRF

    tags = (list(map(str, labels[start:end].tolist())) for start, end in pairwise(sequences.bounds.tolist()))
    return CRF(all_possible_transitions=True, **options).fit(to_crfsuite_items(sequences), tags)


def export_crf(crf: Any, feature_count: int, label_count: int) -> CrfWeights:
    state = np.zeros((feature_count, label_count), np.float32)
    transition = np.full((label_count, label_count), MIN_SCORE, np.float32)
    transition[:, [int(label) for label in crf.classes_]] = 0
    # `crf.state_features_` parses this same dump, but takes as long as training does.
    with TemporaryDirectory() as directory:
        crf.tagger_.dump(f"{directory}/weights")
        dump = Path(directory, "weights").read_text()
    for table, prefix in ((state, r"\(0\) "), (transition, r"\(1\) ")):
        entries = np.array(re.findall(prefix + r"(\d+) --> (\d+): (\S+)", dump), np.float64).reshape(-1, 3)
        table[entries[:, 0].astype(int), entries[:, 1].astype(int)] = entries[:, 2]
    return CrfWeights(state, transition)


@inline_kernel
def advance_viterbi(
    scores: Array, transition: Array, backpointers: Array, item: int, label_count: int
) -> None:
    """Add to the state scores of `item` (at least 1) the score of the best path that reaches each label.

    scores: float32 (items, labels); backpointers: int (items, labels), receives each path's previous label.
    """
    for label in range(label_count):
        best, best_previous = scores[item - 1, 0] + transition[0, label], 0
        for previous in range(1, label_count):
            score = scores[item - 1, previous] + transition[previous, label]
            best_previous = previous if score > best else best_previous
            best = score if score > best else best
        scores[item, label] += best
        backpointers[item, label] = best_previous


@inline_kernel
def backtrack_viterbi(scores: Array, backpointers: Array, length: int, label_count: int, path: Array) -> None:
    """Write the best labels of the first `length` items into path: int (items,), after `advance_viterbi`."""
    label = 0
    for other in range(1, label_count):
        if scores[length - 1, other] > scores[length - 1, label]:
            label = other
    for item in range(length - 1, -1, -1):
        path[item] = label
        label = backpointers[item, label] if item else 0
