"""Gold documents as a batch with a cue label for each token."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Annotations, Array, Batch, batch_documents
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document
from negscope_core.errors import ModelError
from negscope_core.model import Model
from negscope_core.systems.fast.cue_decisions import CUE_CONTINUATION, DISCONTINUOUS_PART, NO_CUE
from negscope_core.systems.fast.lexicon import MAX_KINDS
from negscope_core.systems.fast.system import FastSystem
from negscope_core.text.sentences import split_batch

_MAX_SHARE_WITHOUT_TARGET = 0.04  # up to this share of a kind, missing targets are labelling errors


class GoldBatch(NamedTuple):
    batch: Batch
    annotations: Annotations  # those with a cue
    token_labels: Array  # int64 (tokens,), as in `cue_decisions`
    span_tokens: Array  # int64 (spans, 2): the token range of each of `annotations.spans`


def _select_cued_annotations(document: Document) -> list[Annotation]:
    return [item for item in document.annotations or () if item.cue and item.source != "section"]


def collect_kinds(documents: Sequence[Document], known_kinds: Sequence[str] = ()) -> tuple[str, ...]:
    """Return `known_kinds`, then the other kinds that have cues in `documents`."""
    present = {item.kind for document in documents for item in _select_cued_annotations(document)}
    standard = (kind for kind in FLAG_BY_KIND if kind in present)
    kinds = tuple(dict.fromkeys([*known_kinds, *standard, *sorted(present)]))
    if len(kinds) > MAX_KINDS:
        raise ModelError(f"the training data has {len(kinds)} kinds, over the limit of {MAX_KINDS}")
    return kinds


def encode_gold_labels(documents: Sequence[Document], kinds: Sequence[str]) -> GoldBatch:
    """Tokenize `documents` and label their tokens. Cues that are only white space are dropped."""
    batch = split_batch(Batch.from_documents(documents))
    tokens = batch.tokens
    rows, spans, confidence = batch.pack_annotations([*map(_select_cued_annotations, documents)], kinds)
    span_tokens = np.stack(
        [np.searchsorted(tokens.end, spans[:, 0], "right"), np.searchsorted(tokens.start, spans[:, 1])],
        axis=1,
    )
    has_tokens = span_tokens[rows["cue_start"], 0] < span_tokens[rows["cue_start"], 1]
    labels = np.full(len(tokens.key) + 1, NO_CUE)
    for kind, first_part, stop_part in rows[has_tokens][["kind", "cue_start", "cue_stop"]].tolist():
        for part in range(first_part, stop_part):
            first, stop = span_tokens[part]
            if labels[first] == NO_CUE:
                labels[first:stop] = CUE_CONTINUATION
                labels[first:stop][:1] = kind if part == first_part else DISCONTINUOUS_PART
    return GoldBatch(
        batch, Annotations(rows[has_tokens], spans, confidence[has_tokens]), labels[:-1], span_tokens
    )


def predict_annotations(
    system: FastSystem, documents: Sequence[Document], gold_cues: bool = False
) -> Iterator[tuple[Document, list[Annotation]]]:
    """Yield each of `documents` with the annotations that `system` predicts for it."""
    model = Model(system)
    for group in batch_documents(documents):
        batch = model.run(group, gold_cues)
        yield from zip(
            group, batch.unpack_annotations(batch.annotations, system.kinds, has_targets=True), strict=True
        )


def fill_missing_targets(documents: Sequence[Document], system: FastSystem | None) -> list[Document]:
    """Give annotations whose targets are unlabelled those that `system` predicts, if any.

    Training would otherwise read them as having no targets.
    """
    filled = []
    predictions: Iterable[tuple[Document, Sequence[Annotation]]] = (
        predict_annotations(system, documents, gold_cues=True) if system else zip(documents, repeat(()))
    )
    for document, predicted in predictions:
        targets = {(item.kind, item.cue): item.targets or () for item in predicted}
        annotations = [
            replace(item, targets=targets.get((item.kind, item.cue), ())) if item.targets is None else item
            for item in document.annotations or ()
        ]
        filled.append(replace(document, annotations=annotations))
    return filled


def find_kinds_with_targets(gold: GoldBatch, kind_count: int, min_count: int) -> Array:
    """Return bool (kinds,): the kinds with `min_count` annotations, of which nearly all have a target."""
    rows = gold.annotations.rows
    counts = np.bincount(rows["kind"], minlength=kind_count)
    without_target = np.bincount(rows["kind"], rows["target_start"] == rows["target_stop"], kind_count)
    return (counts >= min_count) & (without_target <= _MAX_SHARE_WITHOUT_TARGET * counts)
