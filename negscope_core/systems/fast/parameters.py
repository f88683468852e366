"""The fast system's weights in their stored form, and their validation when a bundle loads."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.errors import ModelError
from negscope_core.storage.bundle import get_array
from negscope_core.systems.fast.feature_hashing import FEATURE_COUNT
from negscope_core.systems.fast.lexicon import CLASS_COUNT, KIND_MASK, OOV_KEYS, WORD_ID_MASK, Lexicon
from negscope_core.systems.fast.tag_disambiguation import (
    PREDICTED_TAGS,
    TAG_FEATURE_BITS,
    TAG_TEMPLATES,
    TAG_TEMPLATES_0_1_0,
    TagModel,
)
from negscope_core.systems.fast.templates import Templates, assign_columns, restore_templates
from negscope_core.systems.fast.weights import (
    WEIGHT_SCALE,
)

_MIN_STORED_LOG2_COUNT = 5  # adaptation needs the count of a frequent feature, even if its weights are 0


class SparseWeights(NamedTuple):
    """A linear model's features that have a weight or were frequent in training."""

    templates: Templates
    ids: Array  # int32 (features,)
    weights: Array  # int16 (features, labels - 1): relative to the last label, times WEIGHT_SCALE
    log2_counts: Array  # uint8 (features,): the bit length of each feature's count in the training data

    @classmethod
    def from_dense(cls, templates: Templates, weights: Array, log2_counts: Array) -> Self:
        """weights: float (FEATURE_COUNT, labels - 1); log2_counts: uint8 (FEATURE_COUNT,)."""
        scaled = np.rint(weights * WEIGHT_SCALE).astype(np.int16)
        ids = np.flatnonzero(scaled.any(axis=1) | (log2_counts >= _MIN_STORED_LOG2_COUNT)).astype(np.int32)
        return cls(templates, ids, scaled[ids], log2_counts[ids])

    def to_dense(self) -> tuple[Array, Array]:
        """Return float32 (FEATURE_COUNT, labels) weights, and uint8 (FEATURE_COUNT,) `log2_counts`."""
        weights = np.zeros((FEATURE_COUNT, self.weights.shape[1] + 1), np.float32)
        log2_counts = np.zeros(FEATURE_COUNT, np.uint8)
        weights[self.ids, :-1], log2_counts[self.ids] = self.weights / WEIGHT_SCALE, self.log2_counts
        return weights, log2_counts

    @classmethod
    def restore(cls, templates: Templates, arrays: Mapping[str, Array], prefix: str, width: int) -> Self:
        ids = get_array(arrays, f"{prefix}.ids", np.int32, None)
        if ids.min(initial=0) < 0 or ids.max(initial=0) >= FEATURE_COUNT:
            raise ModelError(f"array {prefix}.ids has a feature id outside 0 to {FEATURE_COUNT - 1}")
        weights = get_array(arrays, f"{prefix}.weights", np.int16, len(ids), width)
        return cls(templates, ids, weights, get_array(arrays, f"{prefix}.evidence", np.uint8, len(ids)))

    def export(self, prefix: str) -> dict[str, Array]:
        return {
            f"{prefix}.ids": self.ids,
            f"{prefix}.weights": self.weights,
            f"{prefix}.evidence": self.log2_counts,
        }


class TagWeights(NamedTuple):
    """The parameters of a `TagModel`."""

    templates: Templates
    is_ambiguous: Array
    weights: Array

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array], prefix: str = "") -> Self:
        return cls(
            restore_templates(settings, "tag_templates", TAG_TEMPLATES, TAG_TEMPLATES_0_1_0),
            get_array(arrays, f"{prefix}is_ambiguous", np.bool_, CLASS_COUNT),
            get_array(arrays, f"{prefix}role_weights", np.int16, 1 << TAG_FEATURE_BITS, len(PREDICTED_TAGS)),
        )

    def export(self, prefix: str = "") -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {f"{prefix}is_ambiguous": self.is_ambiguous, f"{prefix}role_weights": self.weights}
        return {"tag_templates": self.templates}, arrays

    def build_model(self) -> TagModel:
        return TagModel(
            assign_columns(self.templates, TAG_TEMPLATES),
            len(self.templates),
            self.is_ambiguous,
            self.weights,
        )


def restore_lexicon(arrays: Mapping[str, Array], kind_count: int) -> Lexicon:
    """Invert `export_lexicon`, checking every value that a kernel uses as an index."""
    keys = get_array(arrays, "lexicon.keys", np.int64, None)
    lexicon = Lexicon(
        keys,
        get_array(arrays, "lexicon.entries", np.int64, len(keys)),
        get_array(arrays, "lexicon.cue_kinds", np.int64, len(keys)),
        get_array(arrays, "lexicon.affix", np.int8, len(keys)),
        get_array(arrays, "lexicon.pairs", np.int64, None),
    )
    if not all(key in keys for key in OOV_KEYS.values()):
        raise ModelError("array lexicon.keys lacks the out-of-vocabulary words")
    if not np.array_equal(lexicon.entries & WORD_ID_MASK, np.arange(len(keys))):
        raise ModelError("array lexicon.entries has a word id that differs from its index")
    if ((lexicon.cue_bits & KIND_MASK) >> kind_count).any():
        raise ModelError(f"array lexicon.cue_kinds refers to more than the model's {kind_count} kinds")
    return lexicon


def export_lexicon(lexicon: Lexicon) -> dict[str, Array]:
    return {
        "lexicon.keys": lexicon.keys,
        "lexicon.entries": lexicon.entries,
        "lexicon.cue_kinds": lexicon.cue_bits,
        "lexicon.affix": lexicon.affix_lengths,
        "lexicon.pairs": lexicon.bigrams,
    }
