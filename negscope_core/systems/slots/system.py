"""The slot extractor as a system: training, stages and saving."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from negscope_core.data.batch import Array, Batch
from negscope_core.data.records import Document
from negscope_core.learn.crf import FeatureSequences, export_crf, fit_crf
from negscope_core.systems.desitter2003.fillers import (
    build_filler_mask,
    collect_slots,
    expand_ranges,
    locate_gold_fillers,
    to_annotations,
)
from negscope_core.systems.desitter2003.sentence_filter import (
    SentenceFilter,
    build_bucket_index,
    mark_relevant_sentences,
    merge_split_sentences,
    set_kept_sentences,
)
from negscope_core.systems.slots.decode import Tagger, find_fillers, join_passages
from negscope_core.systems.slots.features import (
    FEATURE_BITS,
    WORD,
    count_lowercase_words,
    extract_attributes,
    extract_feature_ids,
)
from negscope_core.systems.slots.labels import label_tokens
from negscope_core.systems.slots.subtokens import split_subtokens
from negscope_core.text.sentences import split_batch

FILTER_RECALL = 0.98
CRF_OPTIONS = {"c1": 0.02, "c2": 0.05, "max_iterations": 60}
# Subtracted from transitions into label 0: without it, the Viterbi path has lower recall than precision.
OUTSIDE_PENALTY = 1.0
# The keys are part of the bundle format.
_ATTRIBUTE_BY_STORED_KEY = {
    "commonness": "document_frequency",
    "features": "features",
    "state": "state",
    "transition": "transition",
    "roles": "roles",
}


@dataclass
class SlotSystem:
    name: ClassVar[str] = "slots"
    stores_words: ClassVar[bool] = False

    kinds: tuple[str, ...]
    sentence_filter: SentenceFilter
    document_frequency: Array  # from `count_lowercase_words`
    features: Array  # int32 (features,): the ids that have a weight, ascending
    state: Array  # this and the next two as in `Tagger`
    transition: Array
    roles: Array
    has_targets: bool = False
    cue_words: tuple[str, ...] = ()

    @classmethod
    def train(cls, documents: Sequence[Document]) -> Self:
        kinds = collect_slots(documents)
        batch = split_batch(Batch.from_documents(documents))
        subtokens, first_subtoken = split_subtokens(batch.chars, batch.tokens)
        sentences = first_subtoken[merge_split_sentences(batch.tokens, batch.sentences)]
        fillers = locate_gold_fillers(batch, kinds, subtokens.start, subtokens.end)
        relevant = mark_relevant_sentences(
            build_filler_mask(fillers, len(kinds), len(subtokens.start)), sentences
        )
        sentence_filter = SentenceFilter.fit_for_recall(subtokens, sentences, relevant, FILTER_RECALL)
        kept = relevant.any(axis=0) | (sentence_filter.compute_log_odds(subtokens, sentences)[0] > 0)

        labels, roles = label_tokens(fillers, len(kinds), len(subtokens.start))
        document_frequency = count_lowercase_words(subtokens)
        attributes = extract_attributes(batch.chars, subtokens, document_frequency, 1)
        tokens, bounds = expand_ranges(
            _deduplicate_ranges(join_passages(sentences[kept], subtokens.gap), attributes[:, WORD], labels)
        )
        ids, labels = extract_feature_ids(attributes, subtokens.first, tokens), labels[tokens]
        # A feature seen once, and outside any filler, would only slow training down.
        useful = np.bincount(ids.ravel()) > 1
        useful[ids[labels > 0]] = True
        features = np.flatnonzero(useful).astype(np.int32)
        crf = fit_crf(
            FeatureSequences(build_bucket_index(features, FEATURE_BITS)[ids] - 1, bounds),
            labels,
            **CRF_OPTIONS,
        )
        weights = export_crf(crf, len(features), len(roles))
        weights.transition[:, 0] -= OUTSIDE_PENALTY
        used = weights.state.any(axis=1)
        state = np.concatenate([np.zeros((1, len(roles)), np.float32), weights.state[used]])
        return cls(
            kinds, sentence_filter, document_frequency, features[used], state, weights.transition, roles
        )

    def filter_sentences(self, batch: Batch) -> None:
        subtokens, first_subtoken = split_subtokens(batch.chars, batch.tokens)
        sentences = merge_split_sentences(batch.tokens, batch.sentences)
        kept = self.sentence_filter.compute_log_odds(subtokens, first_subtoken[sentences])[0] > 0
        set_kept_sentences(batch, sentences, kept)
        batch.system_state = subtokens, join_passages(first_subtoken[sentences[kept]], subtokens.gap)

    def detect_cues(self, batch: Batch) -> None:
        """Fillers have no cues."""

    def tag_scopes(self, batch: Batch) -> None:
        subtokens, ranges = batch.system_state
        attributes = extract_attributes(batch.chars, subtokens, self.document_frequency, 0)
        fillers, confidence = find_fillers(attributes, subtokens.first, ranges, self._tagger)
        batch.annotations = to_annotations(batch, fillers, confidence, subtokens.start, subtokens.end)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {key: getattr(self, name) for key, name in _ATTRIBUTE_BY_STORED_KEY.items()}
        return {"kinds": list(self.kinds)}, arrays | self.sentence_filter.export()

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        learned: dict[str, Any] = {name: arrays[key] for key, name in _ATTRIBUTE_BY_STORED_KEY.items()}
        return cls(tuple(settings["kinds"]), SentenceFilter.restore(arrays), **learned)

    @cached_property
    def _tagger(self) -> Tagger:
        return Tagger(
            build_bucket_index(self.features, FEATURE_BITS), self.state, self.transition, self.roles
        )


def _deduplicate_ranges(ranges: Array, words: Array, labels: Array) -> Array:
    """The ranges: int (n, 2) without copies, such as signatures, that have the same words and labels."""
    by_content = {(words[a:b].tobytes(), labels[a:b].tobytes()): (a, b) for a, b in ranges.tolist()}
    return np.array(list(by_content.values()))
