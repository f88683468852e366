"""Validation of gold annotations, for every corpus format."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from negscope_core.data.records import Annotation, Document


@dataclass(frozen=True, slots=True)
class CorpusError:
    """A gold annotation or record that was skipped. No field ever holds its text."""

    source: str
    record: str  # such as "line 12" or "sentence S35.9, scope X35.9.3"
    reason: str

    def __str__(self) -> str:
        return f"{self.source}, {self.record}: {self.reason}"


def find_annotation_error(item: Annotation, text: str) -> str | None:
    """Return the reason why `item` is not a valid annotation of `text`, or None."""
    start, end = item.scope
    for name, spans in (("scope", [item.scope]), ("cue", item.cue), ("target", item.targets or ())):
        for first, last in spans:
            if first < 0 or last > len(text):
                return f"the {name} lies outside the text"
            if first >= last or text[first:last].isspace():
                return f"the {name} is empty"
            if first < start or last > end:
                return f"the {name} lies outside its scope"
    if any(left[1] > right[0] for left, right in pairwise(sorted(item.cue))):
        return "the cue's parts overlap"
    return None


def validate_document(
    document: Document, source: str, labels: list[tuple[str, Annotation]]
) -> Iterator[Document | CorpusError]:
    """Yield an error for each invalid (position, annotation) in `labels`, then the document with the rest."""
    kept: dict[Annotation, None] = {}
    for record, item in labels:
        if item.source == "section":  # headings come from the layout; they are neither learned nor scored
            continue
        if reason := find_annotation_error(item, document.text):
            yield CorpusError(source, record, reason)
            continue
        targets = None if item.targets is None else tuple(sorted(set(item.targets)))
        item = Annotation(item.kind, tuple(sorted(item.cue)), item.scope, targets)
        if item in kept:
            yield CorpusError(source, record, "it repeats an earlier annotation")
        kept[item] = None
    yield replace(document, annotations=list(kept))
