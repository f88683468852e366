"""Allocating, filling and merging `Annotations` inside kernels."""

import numpy as np

from negscope_core.data.batch import ANNOTATION_DTYPE, Annotations
from negscope_core.jit import inline_kernel, kernel


@kernel
def allocate_annotations(row_capacity: int, span_capacity: int) -> Annotations:
    return Annotations(
        np.empty(row_capacity, ANNOTATION_DTYPE),
        np.empty((span_capacity, 2), np.int32),
        np.empty(row_capacity, np.float32),
    )


@kernel
def truncate_annotations(annotations: Annotations, row_count: int, span_count: int) -> Annotations:
    return Annotations(
        annotations.rows[:row_count], annotations.spans[:span_count], annotations.confidence[:row_count]
    )


@inline_kernel
def set_annotation(
    annotations: Annotations,
    index: int,
    document: int,
    kind: int,
    scope: tuple[int, int],
    span_bounds: tuple[int, int, int],
    source: int,
    confidence: float,
) -> None:
    """Write row `index`. `span_bounds` indexes the spans: cue start, target start, target stop."""
    row = annotations.rows[index]
    row["document"], row["kind"], row["source"] = document, kind, source
    row["start"], row["end"] = scope
    row["cue_start"], row["cue_stop"] = span_bounds[0], span_bounds[1]
    row["target_start"], row["target_stop"] = span_bounds[1], span_bounds[2]
    annotations.confidence[index] = confidence


@inline_kernel
def _get_sort_key(annotations: Annotations, index: int) -> int:
    """Return the offset of the cue, or of the scope if there is no cue."""
    row = annotations.rows[index]
    return annotations.spans[row["cue_start"], 0] if row["cue_start"] < row["cue_stop"] else row["start"]


@inline_kernel
def _copy_annotation(source: Annotations, index: int, merged: Annotations, to_index: int, span: int) -> int:
    """Copy a row and its spans, which are written from index `span`. Return the next free span index."""
    row = source.rows[index]
    cue_count, target_count = row["cue_stop"] - row["cue_start"], row["target_stop"] - row["target_start"]
    for offset in range(cue_count + target_count):
        part = row["cue_start"] + offset if offset < cue_count else row["target_start"] + offset - cue_count
        merged.spans[span + offset, 0] = source.spans[part, 0]
        merged.spans[span + offset, 1] = source.spans[part, 1]
    span_bounds = (span, span + cue_count, span + cue_count + target_count)
    scope, confidence = (row["start"], row["end"]), source.confidence[index]
    set_annotation(
        merged, to_index, row["document"], row["kind"], scope, span_bounds, row["source"], confidence
    )
    return span_bounds[2]


@kernel
def merge_annotations(left: Annotations, right: Annotations) -> Annotations:
    """Merge two sets that are each in text order."""
    merged = allocate_annotations(len(left.rows) + len(right.rows), len(left.spans) + len(right.spans))
    left_index = right_index = span_count = 0
    for index in range(len(merged.rows)):
        if right_index == len(right.rows) or (
            left_index < len(left.rows)
            and _get_sort_key(left, left_index) < _get_sort_key(right, right_index)
        ):
            span_count = _copy_annotation(left, left_index, merged, index, span_count)
            left_index += 1
        else:
            span_count = _copy_annotation(right, right_index, merged, index, span_count)
            right_index += 1
    return truncate_annotations(merged, len(merged.rows), span_count)
