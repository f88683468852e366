"""A batch of stored texts as a batch of plain texts, and its results mapped back to the stored offsets."""

from bisect import bisect_right
from dataclasses import replace
from typing import Any

import numpy as np

from negscope_core.data.batch import INPUT_MENTION, Array, Batch, OffsetMap
from negscope_core.data.records import Document
from negscope_core.jit import kernel
from negscope_core.text.markup.buffer import MappedText
from negscope_core.text.markup.detection import DAMAGE, ESCAPES, HTML, RTF, detect_markup
from negscope_core.text.markup.escapes import decode_escapes
from negscope_core.text.markup.html import decode_html
from negscope_core.text.markup.repairs import repair_text
from negscope_core.text.markup.rtf import decode_rtf


def decode_batch(stored: Batch) -> Batch:
    """Return a new batch of the plain texts, with input mentions and gold annotations moved to match."""
    document_passes = detect_markup(stored.chars, stored.bounds)
    if document_passes is None:
        return stored.copy()
    text, bounds = _decode_documents(stored.chars, stored.bounds, document_passes)
    documents = list(stored.documents)
    for index in np.flatnonzero(document_passes).tolist():
        start, stop = bounds[index], bounds[index + 1] - 1
        plain_text = str(text.chars[start:stop].data, "utf-32-le", "surrogatepass")
        documents[index] = replace(documents[index], text=plain_text)
        if documents[index].mentions or documents[index].annotations:
            _move_labels(documents[index], (text.ends[start:stop] - stored.bounds[index]).tolist())
    text.chars.flags.writeable = False  # like `stored.chars`, so that no kernel is compiled a second time
    return Batch(documents, text.chars, bounds, offset_map=OffsetMap(stored, text.starts, text.ends))


def restore_offsets(batch: Batch) -> Batch:
    """Invert `decode_batch` for an annotated batch."""
    if batch.offset_map is None:
        return batch
    stored, starts, ends = batch.offset_map
    rows, spans, mention_spans = (
        batch.annotations.rows.copy(),
        batch.annotations.spans.copy(),
        batch.mentions.spans.copy(),
    )
    rows["start"], rows["end"] = starts[rows["start"]], ends[rows["end"] - 1]
    for ranges in (spans, mention_spans[:, 1:3]):
        ranges[:, 0], ranges[:, 1] = starts[ranges[:, 0]], ends[ranges[:, 1] - 1]
    input_spans = [
        (base + mention["start"], base + mention["end"])
        for base, document in zip(stored.bounds.tolist(), stored.documents, strict=False)
        for mention in document.mentions or ()
    ]
    sections = batch.sections.copy()
    sections[:, 0], sections[:, 1] = starts[sections[:, 0]], ends[sections[:, 1] - 1]
    if input_spans:
        mention_spans[mention_spans[:, 3] == INPUT_MENTION, 1:3] = input_spans
    return replace(
        batch,
        documents=stored.documents,
        chars=stored.chars,
        bounds=stored.bounds,
        tokens=batch.tokens._replace(start=starts[batch.tokens.start], end=ends[batch.tokens.end - 1]),
        annotations=batch.annotations._replace(rows=rows, spans=spans),
        mentions=batch.mentions._replace(spans=mention_spans),
        mention_spans=mention_spans,
        sections=sections,
        offset_map=None,
    )


def _move_labels(document: Document, stored_ends: list[int]) -> None:
    """Move the spans of `document` to its plain text. `stored_ends` is each character's stored end."""

    def map_offset(offset: int) -> int:
        return bisect_right(stored_ends, offset)

    def move_mention(mention: dict[str, Any]) -> dict[str, Any]:
        # A span of nothing but markup takes the character after it.
        start = min(map_offset(mention["start"]), max(len(stored_ends) - 1, 0))
        return {**mention, "start": start, "end": max(map_offset(mention["end"]), start + 1)}

    if document.mentions:
        document.mentions = [move_mention(mention) for mention in document.mentions]
    if document.annotations:
        moved = (annotation.map_offsets(map_offset) for annotation in document.annotations)
        document.annotations = [
            item for item in moved if all(start < end for start, end in (item.scope, *item.cue))
        ]


@kernel
def _decode_documents(chars: Array, bounds: Array, document_passes: Array) -> tuple[MappedText, Array]:
    """Return the plain texts, each followed by a NUL, and their bounds: int32 (documents + 1,)."""
    text = MappedText(
        np.empty(len(chars), np.uint32), np.empty(len(chars), np.int32), np.empty(len(chars), np.int32)
    )
    plain_bounds = np.zeros(len(bounds), np.int32)
    start = 0
    for document in range(len(document_passes)):
        stored_start, length = bounds[document], bounds[document + 1] - 1 - bounds[document]
        for offset in range(length):
            index, position = np.uint64(start + offset), stored_start + offset
            text.chars[index], text.starts[index], text.ends[index] = (
                chars[np.uint64(position)],
                position,
                position + 1,
            )
        stop, passes = start + length, document_passes[document]
        if passes & RTF:
            stop = decode_rtf(text, start, stop)
        if passes & ESCAPES:
            stop = decode_escapes(text, start, stop)
        if passes & HTML:
            stop = decode_html(text, start, stop)
        if passes & DAMAGE:
            stop = repair_text(text, start, stop)
        text.chars[stop] = 0
        text.starts[stop] = text.ends[stop] = stored_start + length
        start = plain_bounds[document + 1] = stop + 1
    return MappedText(text.chars[:start], text.starts[:start], text.ends[:start]), plain_bounds
