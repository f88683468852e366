"""The fast system's stages, and its keys in a bundle."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from negscope_core.data.batch import Array, Batch
from negscope_core.errors import ModelError
from negscope_core.storage.bundle import get_array
from negscope_core.systems.fast.cue_decisions import build_cue_candidates
from negscope_core.systems.fast.cue_features import CUE_TEMPLATES, CUE_TEMPLATES_0_1_0
from negscope_core.systems.fast.cues import CueModel, detect_cues
from negscope_core.systems.fast.filter import select_sentences
from negscope_core.systems.fast.lexicon import MAX_KINDS, Lexicon, build_entry_table
from negscope_core.systems.fast.parameters import SparseWeights, TagWeights, export_lexicon, restore_lexicon
from negscope_core.systems.fast.scope_decoder import (
    OUTSIDE,
    PRUNING_MARGIN,
    TARGET_BIAS,
    ScopeCrf,
    pack_weights,
)
from negscope_core.systems.fast.scope_features import SCOPE_TEMPLATES, SCOPE_TEMPLATES_0_1_0
from negscope_core.systems.fast.scopes import ScopeModel, tag_scopes
from negscope_core.systems.fast.templates import assign_columns, restore_templates
from negscope_core.systems.fast.weights import (
    build_weight_table,
)


@dataclass
class FastSystem:
    """`training.fast` trains and adapts it. `batch.system_state` holds each token's lexicon entry."""

    name: ClassVar[str] = "fast"
    stores_words: ClassVar[bool] = False

    kinds: tuple[str, ...]
    has_targets: bool
    cue_words: tuple[str, ...]
    filter_threshold: int  # the lowest score of a kept sentence
    lexicon: Lexicon
    tag_weights: TagWeights
    cue_weights: SparseWeights
    part_pairs: Array  # int64 (pairs,): `pack_word_pair` of a cue's first word and a later part's first word
    scope_weights: SparseWeights
    transition: Array  # as in `ScopeCrf`
    calibration: Array  # float32 (kinds, 2): slope and intercept on the raw confidence's log-odds
    needs_target: Array  # bool (kinds,): a predicted cue of this kind is dropped unless it has a target

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        kinds = tuple(settings["kinds"])
        if len(kinds) > MAX_KINDS:
            raise ModelError(f"it has {len(kinds)} kinds, over the limit of {MAX_KINDS}")
        cue_templates = restore_templates(settings, "cue_templates", CUE_TEMPLATES, CUE_TEMPLATES_0_1_0)
        scope_templates = restore_templates(
            settings, "scope_templates", SCOPE_TEMPLATES, SCOPE_TEMPLATES_0_1_0
        )
        return cls(
            kinds=kinds,
            has_targets=bool(settings["has_targets"]),
            cue_words=tuple(settings["cue_words"]),
            filter_threshold=settings["least_odds"],
            lexicon=restore_lexicon(arrays, len(kinds)),
            tag_weights=TagWeights.restore(settings, arrays, "roles."),
            cue_weights=SparseWeights.restore(cue_templates, arrays, "cues", 1),
            part_pairs=get_array(arrays, "weights.joining", np.int64, None),
            scope_weights=SparseWeights.restore(scope_templates, arrays, "scopes", OUTSIDE),
            transition=get_array(arrays, "weights.transition", np.float32, OUTSIDE, OUTSIDE),
            calibration=get_array(arrays, "weights.calibration", np.float32, len(kinds), 2),
            needs_target=get_array(arrays, "weights.needs_target", np.bool_, len(kinds)),
        )

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        tag_settings, tag_arrays = self.tag_weights.export("roles.")
        settings = {
            "kinds": self.kinds,
            "has_targets": self.has_targets,
            "least_odds": self.filter_threshold,
            "cue_words": self.cue_words,
            "cue_templates": self.cue_weights.templates,
            "scope_templates": self.scope_weights.templates,
            **tag_settings,
        }
        arrays = {
            **export_lexicon(self.lexicon),
            **tag_arrays,
            **self.cue_weights.export("cues"),
            **self.scope_weights.export("scopes"),
            "weights.joining": self.part_pairs,
            "weights.transition": self.transition,
            "weights.calibration": self.calibration,
            "weights.needs_target": self.needs_target,
        }
        return settings, arrays

    def filter_sentences(self, batch: Batch) -> None:
        batch.system_state, batch.kept = select_sentences(
            self.entry_table, self.filter_threshold, batch.chars, batch.tokens, batch.sentences
        )

    def detect_cues(self, batch: Batch) -> None:
        batch.cues = detect_cues(
            self.cue_model, batch.tokens, batch.system_state, batch.sentences, batch.kept
        )

    def tag_scopes(self, batch: Batch) -> None:
        if len(batch.cues.rows) and len(batch.sentences):
            batch.annotations = tag_scopes(
                self.scope_model, batch.tokens, batch.system_state, batch.sentences, batch.cues
            )

    # The kernels' tables are built on first use, so that loading a model runs no kernel.

    @cached_property
    def entry_table(self) -> Array:
        return build_entry_table(self.lexicon)

    @cached_property
    def cue_model(self) -> CueModel:
        templates, ids, weights, _ = self.cue_weights
        table = build_weight_table(ids, weights[:, 0].astype(np.int32), len(templates))
        candidates = build_cue_candidates(self.lexicon, self.part_pairs)
        return CueModel(candidates, assign_columns(templates, CUE_TEMPLATES), table)

    @cached_property
    def scope_model(self) -> ScopeModel:
        templates, ids, weights, _ = self.scope_weights
        table = build_weight_table(ids, pack_weights(weights), len(templates))
        columns = assign_columns(templates, SCOPE_TEMPLATES)
        crf = ScopeCrf(columns, table, self.transition, self.has_targets, PRUNING_MARGIN, TARGET_BIAS)
        return ScopeModel(self.tag_weights.build_model(), crf, self.calibration, self.needs_target)
