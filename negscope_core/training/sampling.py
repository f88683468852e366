"""Selects the sentences of a run with the least confident annotations, as gold documents to correct."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from operator import add

from negscope_core.data.batch import Batch
from negscope_core.data.records import Annotation, Document, Span
from negscope_core.text.sentences import split_batch


def select_least_confident(documents: Iterable[Document], limit: int) -> list[Document]:
    """Return at most `limit` sentences, least confident first, using O(limit) memory.

    A sentence's confidence is that of its least confident annotation. Duplicate sentences are selected once.
    """
    heap: list[tuple[float, str]] = []  # (-confidence, normalized text), so the root is the next to evict
    selected: dict[str, Document] = {}
    for document in documents:
        annotations = [item for item in document.annotations or () if item.source != "section"]
        threshold = -heap[0][0] if len(heap) == limit else float("inf")
        if not annotations or _get_min_confidence(annotations) >= threshold:
            continue
        for sentence in _extract_sentences(document, annotations):
            normalized_text = " ".join(sentence.text.lower().split())
            if normalized_text not in selected:
                selected[normalized_text] = sentence
                heapq.heappush(heap, (-_get_min_confidence(sentence.annotations or ()), normalized_text))
                if len(heap) > limit:
                    del selected[heapq.heappop(heap)[1]]
    return [selected[normalized_text] for _, normalized_text in sorted(heap, reverse=True)]


def _get_min_confidence(annotations: Iterable[Annotation]) -> float:
    return min(1.0 if item.confidence is None else item.confidence for item in annotations)


def _extract_sentences(document: Document, annotations: list[Annotation]) -> Iterator[Document]:
    """Yield each annotated sentence with the id `id:offset`. Sentences that share a scope are merged."""
    batch = Batch.from_documents([document])
    split_batch(batch)
    _, starts, ends = batch.get_sentence_spans().T.tolist()
    groups: list[tuple[Span, list[Annotation]]] = []
    for item in sorted(annotations, key=lambda item: item.scope):
        first, stop = bisect_right(ends, item.scope[0]), bisect_left(starts, item.scope[1])
        start, end = min([item.scope[0], *starts[first:stop]]), max([item.scope[1], *ends[first:stop]])
        if groups and start < groups[-1][0][1]:
            (start, previous_end), members = groups.pop()
            end = max(end, previous_end)
        else:
            members = []
        members.append(item)
        groups.append(((start, end), members))
    for (start, end), members in groups:
        shifted = [item.map_offsets(partial(add, -start)) for item in members]
        yield Document(f"{document.id}:{start}", document.text[start:end], annotations=shifted)
