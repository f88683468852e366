"""Both linear models as general linear-chain models, for the learners that update trained weights."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.learn.crf import MIN_SCORE, FeatureSequences
from negscope_core.systems.fast.scope_decoder import LABEL_COUNT, OUTSIDE, STOP, TARGET_REST


class ChainStructure(NamedTuple):
    transition: Array  # float32 (labels, labels)
    start_scores: Array  # float32 (labels,)


# A cue decision is a chain of one item. Label 0 accepts it.
CUE_STRUCTURE = ChainStructure(np.zeros((2, 2), np.float32), np.zeros(2, np.float32))


def wrap_cue_examples(ids: Array) -> FeatureSequences:
    return FeatureSequences(ids, np.arange(len(ids) + 1))


def build_scope_structure(transition: Array) -> ChainStructure:
    """Expand `FastSystem.transition` to every label, excluding the paths that the decoder never considers."""
    expanded = np.full((LABEL_COUNT, LABEL_COUNT), MIN_SCORE, np.float32)
    expanded[:STOP, :OUTSIDE] = transition[:STOP]
    expanded[STOP, OUTSIDE], expanded[OUTSIDE, OUTSIDE] = transition[STOP, STOP], 0
    start_scores = np.zeros(LABEL_COUNT, np.float32)
    start_scores[[TARGET_REST, OUTSIDE]] = MIN_SCORE
    return ChainStructure(expanded, start_scores)
