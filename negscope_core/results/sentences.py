"""The sentences that hold given spans of notes, for tables that quote their evidence."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from negscope_core.data.batch import Array, Batch, batch_documents
from negscope_core.data.records import Document
from negscope_core.results.arrow import build_string_column
from negscope_core.text.markup.decoding import decode_batch
from negscope_core.text.sentences import split_sentences
from negscope_core.text.tokens import tokenize

MAX_CONTEXT_CHARS = 300  # on each side of a span


def extract_sentences(texts: Sequence[str], spans: pa.Table) -> pa.Array:
    """Return the plain sentence of each row of `spans`: `note_index` into `texts`, `start` and `end`."""
    note_indexes, starts, ends = (spans[name].to_numpy() for name in ("note_index", "start", "end"))
    used_indexes, document_indexes = np.unique(note_indexes, return_inverse=True)
    order = np.argsort(document_indexes, kind="stable")
    bounds = np.searchsorted(document_indexes[order], np.arange(len(used_indexes) + 1))
    sentences: list[str] = []
    first_document = 0
    for documents in batch_documents(Document("", texts[index]) for index in used_indexes.tolist()):
        rows = order[bounds[first_document] : bounds[first_document + len(documents)]]
        batch = Batch.from_documents(documents)
        sentences += _extract_from_batch(
            batch, document_indexes[rows] - first_document, starts[rows], ends[rows]
        )
        first_document += len(documents)
    return build_string_column(sentences).take(np.argsort(order))


def _extract_from_batch(stored: Batch, document_indexes: Array, starts: Array, ends: Array) -> list[str]:
    starts, ends = (offsets + stored.bounds[document_indexes] for offsets in (starts, ends))
    batch = decode_batch(stored)
    if batch.offset_map is not None:
        starts = np.searchsorted(batch.offset_map.ends, starts, side="right")
        ends = np.maximum(np.searchsorted(batch.offset_map.starts, ends), starts)
    tokens = tokenize(batch.chars, batch.bounds)
    sentences = split_sentences(tokens, np.arange(len(batch.documents), dtype=np.int32))
    firsts, lasts = starts, ends
    if len(sentences):
        sentence_starts, sentence_ends = tokens.start[sentences[:, 0]], tokens.end[sentences[:, 1] - 1]
        firsts = sentence_starts.take(np.searchsorted(sentence_ends, starts, side="right"), mode="clip")
        lasts = sentence_ends.take(np.searchsorted(sentence_starts, ends) - 1, mode="clip")
    bases = batch.bounds[document_indexes]
    firsts = np.maximum(firsts.clip(starts - MAX_CONTEXT_CHARS, starts) - bases, 0)
    lasts = lasts.clip(ends, ends + MAX_CONTEXT_CHARS) - bases
    windows = zip(document_indexes.tolist(), firsts.tolist(), lasts.tolist(), strict=True)
    return [batch.documents[index].text[first:last] for index, first, last in windows]
