"""Mention labels from corrected scopes, so that a correction changes statuses as well as annotations."""

from collections.abc import Iterable, Iterator, Sequence

from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document, Span
from negscope_core.model import Model


def label_corrected_targets(base: Model, documents: Sequence[Document]) -> Iterator[Document]:
    """Yield mentions for the targets that the gold adds to the annotations of `base`, or deletes from them.

    An added target has its kind's flag, and a deleted one lacks it. Kinds absent from the gold are skipped.
    """
    gold_kinds = {item.kind for document in documents for item in document.annotations or ()}
    results = base.annotate_many(document.text for document in documents)
    for document, result in zip(documents, results, strict=True):
        gold_annotations = document.annotations or ()
        mentions = []
        for kind, flag in FLAG_BY_KIND.items():
            gold, predicted = (
                _collect_spans(items, kind) for items in (gold_annotations, result.annotations)
            )
            if kind not in gold_kinds or gold is None or predicted is None:
                continue
            for value, spans, others in ((True, gold, predicted), (False, predicted, gold)):
                mentions += [
                    {"start": start, "end": end, flag: value}
                    for start, end in spans
                    if not any(start < other_end and other_start < end for other_start, other_end in others)
                ]
        if mentions:
            yield Document(document.id, document.text, mentions)


def _collect_spans(annotations: Iterable[Annotation], kind: str) -> list[Span] | None:
    """Return the targets of `kind`, or None if an annotation's targets are not labelled."""
    targets = [item.targets for item in annotations if item.kind == kind and not item.source]
    return None if None in targets else sorted({span for spans in targets for span in spans or ()})
