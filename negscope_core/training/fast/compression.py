"""Compressing a trained model for speed, by distilling it into fewer features.

Inference is limited by cache misses. A compressed model has at most one feature in each slot of a table that
fits the CPU's cache; see `build_weight_table`. Every template is kept: dropping even five of the scope
templates lowered a flag's F1 on development data by more than 0.2 points.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.data.records import Document
from negscope_core.learn.crf import FeatureSequences
from negscope_core.learn.distillation import (
    Student,
    build_potentials,
    compute_marginals,
    run_distillation_epoch,
)
from negscope_core.systems.fast.feature_hashing import FEATURE_COUNT
from negscope_core.systems.fast.lexicon import WORD_ID_MASK, Lexicon
from negscope_core.systems.fast.parameters import SparseWeights
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.chains import (
    CUE_STRUCTURE,
    ChainStructure,
    build_scope_structure,
    wrap_cue_examples,
)
from negscope_core.training.fast.examples import build_cue_examples, build_scope_examples
from negscope_core.training.fast.gold import GoldBatch, encode_gold_labels, predict_annotations
from negscope_core.training.fast.vocabulary import lookup_gold_words


class CompressionSettings(NamedTuple):
    table_bits: int
    learning_rate: float


CUE_SETTINGS = CompressionSettings(table_bits=18, learning_rate=0.07)
SCOPE_SETTINGS = CompressionSettings(table_bits=19, learning_rate=0.01)
_TEMPERATURE = 2.0
_LEARNING_RATE_FACTORS = (1.0, 1.0, 1.0, 0.4)  # one for each epoch
_MAX_OUTSIDE_TOKENS = 4  # the decoder seldom reads further
_MIN_CURVATURE = 0.02  # favours large weights among the features of confident predictions
_MIN_COUNT_TO_DROP_KIND = 1000


def compress_system(system: FastSystem, documents: Sequence[Document]) -> FastSystem:
    """Return a faster model that imitates `system` on the texts of `documents`, whose labels are ignored.

    Only features that occur in `documents` survive, so include the training corpus.
    """
    keeps_every_cue = replace(system, needs_target=np.zeros_like(system.needs_target))
    predictions = predict_annotations(keeps_every_cue, documents)
    predicted = encode_gold_labels(
        [Document("", item.text, annotations=labels) for item, labels in predictions], system.kinds
    )
    words = lookup_gold_words(system.lexicon, predicted)
    system = replace(system, lexicon=_drop_unused_kinds(system.lexicon, predicted, words, len(system.kinds)))
    cue_ids, _ = build_cue_examples(
        system.cue_weights.templates, system.cue_model.candidates, predicted, words
    )
    chains, _ = build_scope_examples(
        system.scope_weights.templates, system.tag_weights, predicted, words, _MAX_OUTSIDE_TOKENS
    )
    scope_structure = build_scope_structure(system.transition)
    return replace(
        system,
        cue_weights=_distill_weights(
            system.cue_weights, CUE_STRUCTURE, wrap_cue_examples(cue_ids), CUE_SETTINGS
        ),
        scope_weights=_distill_weights(system.scope_weights, scope_structure, chains, SCOPE_SETTINGS),
    )


def _drop_unused_kinds(lexicon: Lexicon, predicted: GoldBatch, words: Array, kind_count: int) -> Lexicon:
    """Stop scoring a frequent word for the kinds of cue that it is never predicted to start."""
    word_ids, word_count = words & WORD_ID_MASK, len(lexicon.keys)
    is_frequent = np.bincount(word_ids, minlength=word_count) >= _MIN_COUNT_TO_DROP_KIND
    cue_bits = lexicon.cue_bits.copy()
    for kind in range(kind_count):
        is_unused = np.bincount(word_ids[predicted.token_labels == kind], minlength=word_count) == 0
        cue_bits[is_frequent & is_unused] &= ~(1 << kind)
    return lexicon._replace(cue_bits=cue_bits)


def _distill_weights(
    teacher: SparseWeights, structure: ChainStructure, chains: FeatureSequences, settings: CompressionSettings
) -> SparseWeights:
    weights, log2_counts = teacher.to_dense()
    weights -= weights.mean(axis=1, keepdims=True)  # changes no probability, and minimizes the norms
    potentials = build_potentials(*structure, _TEMPERATURE)
    targets = compute_marginals(chains, weights, potentials)
    curvatures = (targets * (1 - targets)).sum(axis=1)  # by item: the loss's sensitivity to its scores

    feature_curvatures = np.zeros(FEATURE_COUNT)
    for ids in chains.features.T:
        feature_curvatures += np.bincount(ids, curvatures, FEATURE_COUNT)
    occurs = feature_curvatures > 0
    # Each slot keeps the feature whose removal would raise the loss most.
    saliencies = occurs * (feature_curvatures + _MIN_CURVATURE) * (weights**2).sum(axis=1)
    by_slot = saliencies.reshape(-1, 1 << settings.table_bits)
    is_active = (np.arange(len(by_slot))[:, None] == by_slot.argmax(axis=0)).ravel() & occurs
    weights[~is_active] = 0
    student, rng = Student(weights, is_active, np.zeros(FEATURE_COUNT, np.float32)), np.random.default_rng(0)
    for factor in _LEARNING_RATE_FACTORS:
        order = rng.permutation(len(chains.bounds) - 1)
        run_distillation_epoch(student, chains, targets, potentials, order, factor * settings.learning_rate)
    return SparseWeights.from_dense(teacher.templates, weights[:, :-1] - weights[:, -1:], log2_counts)
