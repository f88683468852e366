"""Adapting a trained model to a site's examples, without its original training text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.data.records import Document
from negscope_core.learn.crf import FeatureSequences
from negscope_core.learn.passive_aggressive import fit_passive_aggressive
from negscope_core.model import Model
from negscope_core.systems.fast.cue_decisions import build_cue_candidates
from negscope_core.systems.fast.parameters import SparseWeights
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.chains import (
    CUE_STRUCTURE,
    ChainStructure,
    build_scope_structure,
    wrap_cue_examples,
)
from negscope_core.training.fast.examples import build_cue_examples, build_scope_examples
from negscope_core.training.fast.gold import (
    GoldBatch,
    collect_kinds,
    encode_gold_labels,
    fill_missing_targets,
    find_kinds_with_targets,
)
from negscope_core.training.fast.vocabulary import (
    collect_cue_words,
    collect_part_pairs,
    extend_lexicon,
    lookup_gold_words,
)

CUE_MARGIN, SCOPE_MARGIN = 3.0, 2.0
LEARNING_RATE_DECAY = 0.65  # for each doubling of a feature's count in the original training data
_MIN_UNLABELED_CUES = 5


def adapt_system(base: FastSystem, documents: Sequence[Document]) -> FastSystem:
    """Return `base` updated to fit the labelled `documents`. It keeps the templates of `base`."""
    documents = [document for document in documents if document.annotations is not None]
    kinds = collect_kinds(documents, base.kinds)
    documents = fill_missing_targets(documents, base)
    if not base.has_targets:
        documents = [
            replace(
                document, annotations=[replace(item, targets=None) for item in document.annotations or ()]
            )
            for document in documents
        ]
    gold = encode_gold_labels(documents, kinds)
    lexicon = extend_lexicon(base.lexicon, gold)
    words = lookup_gold_words(lexicon, gold)
    part_pairs = np.union1d(base.part_pairs, collect_part_pairs(gold, words))

    labeled_bits = lexicon.cue_bits & ~_find_unlabeled_kinds(base, gold)
    candidates = build_cue_candidates(lexicon._replace(cue_bits=labeled_bits), part_pairs)
    cue_ids, is_cue = build_cue_examples(base.cue_weights.templates, candidates, gold, words)
    chains, labels = build_scope_examples(base.scope_weights.templates, base.tag_weights, gold, words)
    scope_structure = build_scope_structure(base.transition)

    new_kind_count = len(kinds) - len(base.kinds)
    new_calibration = np.tile(base.calibration.mean(axis=0), (new_kind_count, 1))
    return replace(
        base,
        kinds=kinds,
        cue_words=tuple(sorted({*base.cue_words, *collect_cue_words(gold)})),
        lexicon=lexicon,
        part_pairs=part_pairs,
        cue_weights=_update_weights(
            base.cue_weights, CUE_STRUCTURE, wrap_cue_examples(cue_ids), ~is_cue, CUE_MARGIN
        ),
        scope_weights=_update_weights(base.scope_weights, scope_structure, chains, labels, SCOPE_MARGIN),
        calibration=np.concatenate([base.calibration, new_calibration]),
        needs_target=np.pad(base.needs_target, (0, new_kind_count))
        & find_kinds_with_targets(gold, len(kinds), 0),
    )


def _find_unlabeled_kinds(base: FastSystem, gold: GoldBatch) -> int:
    """Return, as bits, the kinds that `gold` never marks although `base` predicts them there repeatedly."""
    predicted_counts = np.bincount(Model(base).run(gold.batch.documents).cues.rows["kind"])
    labeled_kinds = set(gold.annotations.rows["kind"].tolist())
    return sum(
        1 << kind
        for kind, count in enumerate(predicted_counts.tolist())
        if kind not in labeled_kinds and count >= _MIN_UNLABELED_CUES
    )


def _update_weights(
    old: SparseWeights, structure: ChainStructure, chains: FeatureSequences, labels: Array, margin: float
) -> SparseWeights:
    """Apply passive-aggressive updates to `old`. Frequent features have the lowest learning rates."""
    state, log2_counts = old.to_dense()
    learning_rates = LEARNING_RATE_DECAY ** log2_counts.astype(np.float32)
    fit_passive_aggressive(state, *structure, learning_rates, chains, labels, margin)
    return SparseWeights.from_dense(old.templates, state[:, :-1] - state[:, -1:], log2_counts)
