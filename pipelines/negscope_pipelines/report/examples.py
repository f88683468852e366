"""A bounded selection of highlighted text: findings in context, a few whole notes, and errors."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from negscope_core.data.batch import Batch
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document, Span
from negscope_core.results.arrow import Record
from negscope_core.results.cohort.concepts import NO_CONCEPT_NAME, IndexedConcept
from negscope_core.results.cohort.mention_table import format_value
from negscope_core.results.display.highlight import Mark, build_marks
from negscope_core.results.display.html import render_html
from negscope_core.results.findings import PRESENT, STATUSES, collect_findings
from negscope_pipelines.output.snippets import UNKNOWN, get_context_span

NO_ROW = -1  # the concept row of a target
_MAX_SEARCHED_CHARS = 20_000_000
_NOTE_OVERHEAD_CHARS = 500  # counted for each note, so that a search of very short notes also ends
_MAX_EXCERPTS = 600
_MAX_EXCERPTS_PER_CONCEPT_STATUS = 2
_MAX_EXCERPTS_PER_STATUS = 15  # for targets and input mentions, which have no concept
_CONTEXT_LENGTH = 60
_MAX_EXCERPT_LENGTH = 400
_MAX_WHOLE_NOTES = 5
_MAX_NOTE_LENGTH = 4000


class Excerpt(NamedTuple):
    id: str
    concept_row: int  # an index into the concepts on the page, or NO_ROW
    status: str
    section: str | None
    html: str


@dataclass(slots=True)
class Examples:
    searched_count: int = 0
    excerpts: list[Excerpt] = field(default_factory=list)
    notes: list[tuple[str, str, bool]] = field(default_factory=list)  # id, HTML, and whether it is truncated


def select_examples(
    notes: Iterable[tuple[Record, str]], concepts: Sequence[IndexedConcept], has_whole_notes: bool
) -> Examples:
    """From the first notes, select each status of each of `concepts`, or of the targets if there are none."""
    examples, character_count = Examples(), 0
    rows = {concept.code or (concept.name,): row for row, concept in enumerate(concepts)}
    unnamed_rows = (NO_ROW, rows.get((NO_CONCEPT_NAME,)))
    excerpt_counts: Counter[tuple[int, str]] = Counter()
    for record, text in notes:
        examples.searched_count += 1
        character_count += len(text) + _NOTE_OVERHEAD_CHARS
        if has_whole_notes:
            record, text = _remove_markup(record, text)
            if len(examples.notes) < _MAX_WHOLE_NOTES and (record["annotations"] or record["mentions"]):
                html = render_html(text, build_marks(record), (0, min(len(text), _MAX_NOTE_LENGTH)))
                examples.notes.append((_format_note_id(record), html, len(text) > _MAX_NOTE_LENGTH))
        note_keys = set()
        for row, status, finding in _iter_findings(record, rows):
            limit = _MAX_EXCERPTS_PER_STATUS if row in unnamed_rows else _MAX_EXCERPTS_PER_CONCEPT_STATUS
            has_context = has_whole_notes or finding["because"]  # snippets hold only scopes and mentions
            if has_context and excerpt_counts[row, status] < limit and (row, status) not in note_keys:
                note_keys.add((row, status))
                excerpt_counts[row, status] += 1
                html = _render_excerpt(record, text, finding, is_mention=row != NO_ROW)
                examples.excerpts.append(
                    Excerpt(_format_note_id(record), row, status, finding["section"], html)
                )
        if character_count > _MAX_SEARCHED_CHARS:
            break
    ranks = {status: rank for rank, status in enumerate(STATUSES)}
    examples.excerpts.sort(key=lambda item: (item.concept_row, ranks.get(item.status, 0), item.status))
    del examples.excerpts[_MAX_EXCERPTS:]
    return examples


def add_error_excerpts(errors: list[Record], notes: Iterable[tuple[Record, str]]) -> list[Record]:
    """Return the errors with `sides`: the gold and the prediction as HTML, wherever the text is known."""
    error_ids = {error["id"] for error in errors}
    texts: dict[str, str] = {}
    for record, text in notes:
        if record["id"] in error_ids:
            # A repeated id does not identify a text.
            texts[record["id"]] = text if texts.get(record["id"], text) == text else ""
    return [error | {"sides": _render_error_sides(error, texts.get(error["id"], ""))} for error in errors]


def _remove_markup(record: Record, text: str) -> tuple[Record, str]:
    """Return the plain text of an HTML, RTF or escaped note, and the record with its offsets in that text."""
    from negscope_core.text.markup.decoding import decode_batch  # loads numba

    batch = decode_batch(Batch.from_documents([Document("", text)]))
    if batch.offset_map is None:
        return record, text
    stored_ends = batch.offset_map.ends

    def map_offset(offset: int) -> int:
        return min(int(stored_ends.searchsorted(offset, side="right")), len(stored_ends) - 1)

    def map_annotation(item: Record) -> Record:
        moved = Annotation.from_dict(item).map_offsets(map_offset)
        return item | {"cue": moved.cue, "scope": moved.scope, "targets": moved.targets}

    mentions = [
        item | {key: map_offset(item[key]) for key in ("start", "end")} for item in record["mentions"]
    ]
    annotations = list(map(map_annotation, record["annotations"]))
    return record | {"annotations": annotations, "mentions": mentions}, batch.documents[0].text


def _iter_findings(record: Record, rows: dict[str | tuple[str], int]) -> Iterator[tuple[int, str, Record]]:
    """`rows` has each concept's row, by its code or by a tuple of its term."""
    for finding in collect_findings(record, of_mentions=bool(rows)):
        if not rows:
            yield NO_ROW, finding["status"] if finding["kind"] in FLAG_BY_KIND else finding["kind"], finding
            continue
        term = format_value(finding.get("term")) if "code" in finding else None
        key = format_value(finding.get("code")) or (term or NO_CONCEPT_NAME,)
        if key in rows:
            yield rows[key], finding["status"], finding


def _render_excerpt(record: Record, text: str, finding: Record, is_mention: bool) -> str:
    annotations = [record["annotations"][index] for index in finding["because"]]
    cues = [span for item in annotations if item.get("source") != "section" for span in item["cue"]]
    start = min([finding["start"], *(span[0] for span in cues)])
    start = max(start, finding["start"] - _MAX_EXCERPT_LENGTH // 2)
    end = max([finding["end"], *(span[1] for span in cues)])
    marks = build_marks({"annotations": annotations, "mentions": [finding] if is_mention else []})
    return render_html(text, marks, _get_window(text, start, end))


def _render_error_sides(error: Record, text: str) -> list[str] | None:
    sides = [error["gold"], error["predicted"]]
    spans = [side.get("scope") or side["mention"] for side in sides if side]
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    if end > len(text) or UNKNOWN in text[start:end]:
        return None
    window = _get_window(text, start, end)
    return [render_html(text, _build_error_marks(side, error["kind"]), window) for side in sides]


def _build_error_marks(side: Record | None, kind: str) -> list[Mark]:
    if side is None:
        return []
    if "mention" not in side:
        return build_marks({"annotations": [{"kind": kind, **side}]})
    (start, end), value = side["mention"], side["value"]  # a status, or whether the flag `kind` is set
    style = value if isinstance(value, str) else kind if value else PRESENT
    return [Mark(start, end, "finding", style, style if value else f"not {kind}")]


def _get_window(text: str, start: int, end: int) -> Span:
    return get_context_span(text, start, min(end, start + _MAX_EXCERPT_LENGTH), _CONTEXT_LENGTH)


def _format_note_id(record: Record) -> str:
    return f"{record['id']} ({record['field']})" if "field" in record else record["id"]
