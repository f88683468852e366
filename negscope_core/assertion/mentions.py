"""The flags of each mention: from the status classifier, a site's rules, or else the annotations."""

from collections.abc import Sequence

import numpy as np

from negscope_core.assertion.classifier import StatusClassifier
from negscope_core.assertion.propagation import find_links
from negscope_core.data.batch import (
    EMPTY_MENTIONS,
    INPUT_MENTION,
    NO_SECTION,
    SOURCE_MODEL,
    SOURCE_RULE,
    Annotations,
    Array,
    Batch,
    Mentions,
)
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND
from negscope_core.jit import call_with_capacity, inline_kernel, kernel
from negscope_core.terminology.terms import Terms
from negscope_core.text.tokens import find_upper_bound

_KIND_COUNT = len(FLAG_BY_KIND)
_NEGATED, _HISTORICAL, _RESOLVED, _GENERIC = (
    BIT_BY_FLAG[flag] for flag in ("negated", "historical", "resolved", "generic")
)
_ALL_FLAGS = sum(BIT_BY_FLAG.values())
_NO_RULE_MASKS = np.empty(0, np.uint8)


def find_mention_spans(batch: Batch, terms: Terms | None) -> Array:
    """Return `Batch.mention_spans` for a tokenized batch."""
    spans = EMPTY_MENTIONS.spans if terms is None else terms.find(batch)
    input_mentions = [
        (index, base + mention["start"], base + mention["end"], INPUT_MENTION)
        for index, document in enumerate(batch.documents)
        if document.mentions
        for base in [int(batch.bounds[index])]
        for mention in document.mentions
    ]
    if not input_mentions:
        return spans
    input_spans = np.array(input_mentions, np.int32)
    if not len(spans):
        return input_spans
    spans = np.concatenate([input_spans, spans])
    return spans[np.argsort(spans[:, 0], kind="stable")]


class MentionFlagger:
    def __init__(self, kinds: Sequence[str], has_targets: bool, classifier: StatusClassifier | None) -> None:
        self._kind_bits = np.array(
            [BIT_BY_FLAG.get(FLAG_BY_KIND.get(kind, ""), 0) for kind in kinds], np.uint8
        )
        self._has_targets = has_targets
        self._classifier = classifier

    def flag_mentions(self, batch: Batch, rule_masks: Array | None = None) -> Mentions:
        """Flag `batch.mention_spans`.

        rule_masks: uint8 (mentions,), the flags that a site's rules take from the annotations.
        """
        spans = batch.mention_spans
        if not len(spans):
            return EMPTY_MENTIONS
        bounds, links, scope_confidences = self._link_annotations(batch)
        if self._classifier is None:
            flags = np.zeros(len(spans), np.uint8)
            confidence, affirmed_probability = np.full((2, len(spans)), np.nan, np.float32)
        else:
            flags, confidence, affirmed_probability, _ = self._classifier.classify(
                batch, spans, scope_confidences
            )
        sections = _apply_annotations(
            spans,
            batch.annotations,
            batch.sections,
            self._kind_bits,
            _NO_RULE_MASKS if rule_masks is None else rule_masks,
            bounds,
            links,
            flags,
            confidence,
            affirmed_probability,
        )
        return Mentions(spans, flags, confidence, affirmed_probability, sections, bounds, links[: bounds[-1]])

    def get_scope_confidences(self, batch: Batch) -> Array:
        """Return the classifier's `scope_confidences` for `batch.mention_spans`, after `tag_scopes`."""
        return self._link_annotations(batch)[2]

    def _link_annotations(self, batch: Batch) -> tuple[Array, Array, Array]:
        spans = batch.mention_spans
        return call_with_capacity(
            _find_scored_links,
            2 * len(spans),
            batch.chars,
            spans,
            batch.annotations,
            self._kind_bits,
            self._has_targets,
        )


@kernel
def _find_scored_links(
    capacity: int, chars: Array, spans: Array, annotations: Annotations, kind_bits: Array, has_targets: bool
) -> tuple[Array, Array, Array] | None:
    """Return the results of `find_links` and `_collect_scope_confidences`."""
    result = find_links(capacity, chars, spans, annotations, kind_bits, has_targets)
    if result is None:
        return None
    bounds, links = result
    return bounds, links, _collect_scope_confidences(annotations, kind_bits, bounds, links)


@kernel
def _collect_scope_confidences(
    annotations: Annotations, kind_bits: Array, bounds: Array, links: Array
) -> Array:
    """Return float32 (mentions, 5): by flag, the highest confidence of a linked model annotation, or 0."""
    confidences = np.zeros((len(bounds) - 1, _KIND_COUNT), np.float32)
    for mention in range(len(confidences)):
        for link in range(bounds[mention], bounds[mention + 1]):
            row = annotations.rows[links[link]]
            for flag in range(_KIND_COUNT):
                if row["source"] == SOURCE_MODEL and kind_bits[row["kind"]] == 1 << flag:
                    confidences[mention, flag] = max(
                        confidences[mention, flag], annotations.confidence[links[link]]
                    )
    return confidences


@inline_kernel
def _override_flags(flags: int, annotation_flags: int, mask: int) -> int:
    """Return `flags` with the bits of `mask` taken from `annotation_flags`."""
    flags = flags & ~mask | annotation_flags & mask
    if not flags & _NEGATED:
        flags &= ~_RESOLVED
    return flags & ~_GENERIC if flags != _GENERIC else flags


@inline_kernel
def _is_affirmed(flags: int) -> bool:
    return flags & ~(_HISTORICAL | (_RESOLVED | _NEGATED if flags & _RESOLVED else 0)) == 0


@kernel
def _apply_annotations(
    spans: Array,
    annotations: Annotations,
    sections: Array,
    kind_bits: Array,
    rule_masks: Array,
    bounds: Array,
    links: Array,
    flags: Array,
    confidence: Array,
    affirmed_probability: Array,
) -> Array:
    """Finish the last five arguments in place as fields of `Mentions`, and return its `section`.

    `confidence` is NaN on entry if there is no classifier. `links` keeps those that agree with the flags.
    rule_masks: uint8 (mentions,) or empty. sections: int32 (sections, 4), as in `Batch`.
    """
    section_names = np.empty(len(spans), np.int8)
    link_start = link_count = 0
    for mention in range(len(spans)):
        link_stop, annotation_flags, min_confidence = bounds[mention + 1], 0, np.float32(1)
        mask = rule_masks[mention] if len(rule_masks) else 0
        for link in range(link_start, link_stop):
            row = annotations.rows[links[link]]
            annotation_flags |= kind_bits[row["kind"]]
            min_confidence = min(min_confidence, annotations.confidence[links[link]])
            if row["source"] == SOURCE_RULE:
                mask = _ALL_FLAGS
        overridden = _override_flags(flags[mention], annotation_flags, mask)
        if np.isnan(confidence[mention]):
            flags[mention] = annotation_flags
            confidence[mention] = min_confidence if annotation_flags else np.nan
        elif overridden != flags[mention]:
            flags[mention], confidence[mention] = overridden, 1
            affirmed_probability[mention] = _is_affirmed(overridden)
        for link in range(link_start, link_stop):
            if kind_bits[annotations.rows[links[link]]["kind"]] & flags[mention]:
                links[link_count] = links[link]
                link_count += 1
        link_start, bounds[mention + 1] = link_stop, link_count
        section = find_upper_bound(sections[:, 1], spans[mention, 1])
        is_inside = section < len(sections) and sections[section, 0] <= spans[mention, 1]
        section_names[mention] = sections[section, 2] if is_inside else NO_SECTION
    return section_names
