"""Joins drawn mentions and notes with their text, as the rows of a review sheet."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from negscope_core.corpora.sheet_format import (
    COLUMNS,
    MAX_CELL_CHARS,
    NOTE,
    NOTE_CONTINUED,
    NoteKey,
    SampleDesign,
    encode_text,
    mark_context,
)
from negscope_core.data.batch import Batch
from negscope_core.data.records import Document, Span
from negscope_core.results.findings import collect_findings
from negscope_core.text.markup.decoding import decode_batch
from negscope_pipelines.review.sampling import Draw, get_concept

# In characters before and after a mention. The context covers what the status classifier reads.
EXCERPT_SIZE = (100, 60)
CONTEXT_SIZE = (2000, 500)
MAX_PASSAGE_MARGIN = 20_000  # the page shows this much of a long note on each side of a sampled mention
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_LAYOUT_MARKUP = re.compile(r"\{\\rtf|<(?:html|body|p|paragraph|br|div|span|tr|li|pre)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    """A note's plain text, or a part of it."""

    text: str
    offset: int | None  # of `text` in the stored note; None if markup was decoded


class ReviewItem(NamedTuple):
    cells: dict[str, str]  # the sheet's row
    passage: Passage
    span: Span | None  # in `passage.text`; None for a whole note


def build_items(
    notes: Iterable[tuple[list[Draw], dict[str, Any], Document]],
    concept_names: Mapping[str, str],
    has_terms: bool,
) -> list[ReviewItem]:
    """Return the items in order of review. `notes` yields each drawn record with its draws and its note."""
    ranked = [
        pair
        for draws, record, note in notes
        for pair in _iter_note_items(draws, record, note, concept_names, has_terms)
    ]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def deduplicate_items(items: Iterable[ReviewItem]) -> list[ReviewItem]:
    """Keep the first of the mentions whose excerpts are equal, as those from a template are."""
    by_excerpt: dict[str, ReviewItem] = {}
    for item in items:
        by_excerpt.setdefault(item.cells["excerpt"].casefold(), item)
    return list(by_excerpt.values())


def label_items(items: Iterable[ReviewItem], design: SampleDesign) -> None:
    """Fill the columns `item` and `sample`."""
    sample = design.to_cell()
    for number, item in enumerate(items, start=1):
        item.cells.update(item=str(number), sample=sample)


def _iter_note_items(
    draws: list[Draw],
    record: dict[str, Any],
    note: Document,
    concept_names: Mapping[str, str],
    has_terms: bool,
) -> Iterator[tuple[int, ReviewItem]]:
    mentions = collect_findings(record)
    offsets = [{"start": mention["start"], "end": mention["end"]} for mention in mentions]
    plain = _decode_for_display(Document(note.id, note.text, offsets))
    spans = [(mention["start"], mention["end"]) for mention in plain.mentions or ()]
    passage = Passage(plain.text, 0 if plain.text == note.text else None)
    for draw in draws:
        is_whole = draw.mention is None
        key = NoteKey(note.id, record.get("field") or "", str(draw.rank + 1) if is_whole else "")
        weight = "" if draw.weight is None else f"{draw.weight:.2f}"
        base = dict.fromkeys(COLUMNS, "") | {
            "id": encode_text(note.id),
            "key": key.to_cell(),
            "weight": weight,
        }
        indexes = range(len(mentions)) if draw.mention is None else [draw.mention]
        for index in sorted(indexes, key=spans.__getitem__):
            concept = get_concept(mentions[index], has_terms)
            cells = base | _build_mention_cells(mentions[index], plain.text, spans[index])
            cells["concept"] = encode_text(concept_names.get(concept, concept))
            view = (passage, spans[index]) if is_whole else _trim_passage(passage, spans[index])
            yield draw.rank, ReviewItem(cells, *view)
        for start in range(0, len(plain.text) or 1, MAX_CELL_CHARS) if is_whole else ():
            context = encode_text(plain.text[start : start + MAX_CELL_CHARS])
            cells = base | {"status": NOTE_CONTINUED if start else NOTE, "context": context}
            cells["excerpt"] = "" if start else "Read the note in the last column, then enter: done"
            yield draw.rank, ReviewItem(cells, passage, None)


def _decode_for_display(note: Document) -> Document:
    """Prose with stray tags is shown as stored, because decoding would hide what they enclose."""
    if _TAG.search(note.text) and not _LAYOUT_MARKUP.search(note.text):
        return note
    return decode_batch(Batch.from_documents([note])).documents[0]


def _build_mention_cells(mention: Mapping[str, Any], text: str, span: Span) -> dict[str, str]:
    return {
        "mention": encode_text(text[span[0] : span[1]][: MAX_CELL_CHARS // 2]),
        "status": mention["status"],
        "excerpt": encode_text(mark_context(text, span, *EXCERPT_SIZE)),
        "section": mention["section"] or "",
        "start": str(mention["start"]),
        "end": str(mention["end"]),
        "context": encode_text(mark_context(text, span, *CONTEXT_SIZE)),
    }


def _trim_passage(passage: Passage, span: Span) -> tuple[Passage, Span]:
    if len(passage.text) <= 2 * MAX_PASSAGE_MARGIN:
        return passage, span
    start = max(span[0] - MAX_PASSAGE_MARGIN, 0)
    text = passage.text[start : span[1] + MAX_PASSAGE_MARGIN]
    return Passage(text, None if passage.offset is None else start), (span[0] - start, span[1] - start)
