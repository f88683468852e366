"""Slot fillers as ranges of words, from gold annotations and back to annotations."""

from collections.abc import Sequence

import numpy as np

from negscope_core.data.batch import ANNOTATION_DTYPE, EMPTY_ANNOTATIONS, Annotations, Array, Batch
from negscope_core.data.records import Document
from negscope_core.errors import ModelError


def collect_slots(documents: Sequence[Document]) -> tuple[str, ...]:
    slots = {item.kind for doc in documents for item in doc.annotations or () if not item.source}
    if not slots:
        raise ModelError(
            "there are no slot fillers to learn from; tag them inline, as in <dose>5 mg</dose>, or give "
            "annotations with an empty cue"
        )
    return tuple(sorted(slots))


def locate_gold_fillers(batch: Batch, slots: Sequence[str], start: Array, end: Array) -> Array:
    """int (fillers, 3): slot, first word and stop. A word belongs to a filler that holds its middle.

    start, end: int32 (words,), offsets into `batch.chars`.
    """
    rows = batch.pack_annotations([document.annotations or () for document in batch.documents], slots).rows
    middles = (start.astype(np.int64) + end) / 2
    first, stop = np.searchsorted(middles, rows["start"], "right"), np.searchsorted(middles, rows["end"])
    if not (first < stop).any():
        raise ModelError("no filler covers more than half of a word, so there is nothing to learn from")
    return np.stack([rows["kind"], first, stop], axis=1)[first < stop]


def build_filler_mask(fillers: Array, slot_count: int, word_count: int) -> Array:
    """bool (slots, words)."""
    inside = np.zeros((slot_count, word_count), np.bool_)
    for slot, first, stop in fillers.tolist():
        inside[slot, first:stop] = True
    return inside


def to_annotations(batch: Batch, fillers: Array, confidence: Array, start: Array, end: Array) -> Annotations:
    """Invert `locate_gold_fillers`. confidence: float32 (fillers,)."""
    order = np.lexsort((fillers[:, 0], fillers[:, 1]))
    slot, first, stop = fillers[order].T
    rows = np.zeros(len(fillers), ANNOTATION_DTYPE)
    rows["kind"], rows["start"], rows["end"] = slot, start[first], end[stop - 1]
    rows["document"] = np.searchsorted(batch.bounds, rows["start"], "right") - 1
    return Annotations(rows, EMPTY_ANNOTATIONS.spans, confidence[order])


def expand_ranges(ranges: Array) -> tuple[Array, Array]:
    """Return the concatenated indexes in ranges: int (n, 2), and the bounds of each range among them."""
    sizes = ranges[:, 1] - ranges[:, 0]
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    return np.repeat(ranges[:, 0] - bounds[:-1], sizes) + np.arange(bounds[-1]), bounds
