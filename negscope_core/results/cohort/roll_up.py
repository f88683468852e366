"""Roll a stream of mention tables up into a long or a wide table, in bounded memory."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT
from negscope_core.data.batch import Array
from negscope_core.errors import UsageError
from negscope_core.results.cohort.concepts import NO_CONCEPT, ConceptIndex, IndexedConcept
from negscope_core.results.cohort.dates import NO_DATE, DateParser, build_date_column
from negscope_core.results.cohort.external_sort import partition_by_key
from negscope_core.results.cohort.mention_table import MentionTable, decode_statuses, parse_mention_table
from negscope_core.results.cohort.rule import NO_ROW, RELATIVE, decide_statuses
from negscope_core.results.cohort.summaries import (
    encode_strings,
    merge_summaries,
    replace_column,
    summarize_mentions,
    summarize_notes,
)

# Returns the sentence of each row of a table with `note_index`, `start` and `end`.
type SentenceGetter = Callable[[pa.Table], pa.Array]

MAX_WIDE_CONCEPTS = 16_000  # a spreadsheet has 16,384 columns
_MAX_WIDE_CELLS = 1 << 21  # in memory at once


class RollUp:
    """Call `summarize_table` for each mention table, on any thread, and pass the results to `iter_tables`."""

    def __init__(
        self,
        by: str,
        concepts: ConceptIndex,
        *,
        wide: bool = False,
        date_field: str | None = None,
        date_parser: DateParser | None = None,
        with_text: bool = False,
    ) -> None:
        self.by, self.concepts = by, concepts
        # Of "missing_values" (notes), "unreadable_dates" (notes) and "unnamed_mentions".
        self.warning_counts: Counter[str] = Counter()
        self._wide, self._with_text = wide, with_text
        self.date_field, self._date_parser = date_field, date_parser
        self._traits: set[str] = set()  # of "integer_values", "text_values", "unscored" and "text_fields"
        self._lock = threading.Lock()

    @property
    def field_names(self) -> list[str]:
        """The record keys that `summarize_table` needs."""
        return [self.by, self.date_field] if self.date_field else [self.by]

    def summarize_table(
        self,
        table: MentionTable,
        get_sentences: SentenceGetter | None = None,
        concept_ids: Array | None = None,
    ) -> pa.Table:
        """`concept_ids` is `concepts.encode(table.mentions)`, if the caller has it already."""
        notes = table.notes
        values = notes[self.by].combine_chunks()
        values = pc.if_else(pc.equal(pc.utf8_trim_whitespace(values), ""), None, values)
        dates, unreadable_count = np.full(len(notes), NO_DATE, np.int32), 0
        if self.date_field and self._date_parser:
            dates, unreadable_count = self._date_parser.parse_column(notes[self.date_field])
        if concept_ids is None:
            concept_ids = self.concepts.encode(table.mentions)
        summaries = summarize_mentions(table, values, concept_ids, dates)
        unnamed_count = int((concept_ids == NO_CONCEPT).sum())
        if unnamed_count:
            summaries = summaries.filter(concept_ids != NO_CONCEPT)
        if self._wide:
            summaries = pa.concat_tables([summaries, summarize_notes(notes, values, summaries.schema)])
        if values.null_count:
            summaries = summaries.filter(pc.is_valid(summaries["value"]))
        summaries = merge_summaries(summaries)
        if self._with_text:
            sentences = get_sentences(summaries) if get_sentences else pa.nulls(len(summaries), pa.string())
            summaries = summaries.append_column("text", sentences)
        traits = {
            "integer_values" if self.by in table.integer_fields else "text_values": len(values)
            - values.null_count,
            "unscored": table.mentions["affirmed_probability"].null_count,
            "text_fields": len(notes) - notes["field"].null_count,
        }
        with self._lock:
            self._traits.update(trait for trait, count in traits.items() if count)
            self.warning_counts += Counter(
                missing_values=values.null_count,
                unreadable_dates=unreadable_count,
                unnamed_mentions=unnamed_count,
            )
        return summaries

    def iter_tables(self, summaries: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Yield at least one table, sorted by value and concept name. All have the same schema."""
        partitions = partition_by_key(summaries, "value", merge_summaries)
        partition = next(partitions, None)  # every concept is known from here on
        if partition is None:
            partition = self.summarize_table(parse_mention_table(b"", self.field_names))
        concepts = self.concepts.list_concepts()
        order = sorted(range(len(concepts)), key=lambda index: _get_sort_key(concepts[index]))
        ranks = np.append(np.argsort(order), NO_CONCEPT).astype(np.int32)
        concepts = [concepts[index] for index in order]
        if self._wide and len(concepts) > MAX_WIDE_CONCEPTS:
            raise UsageError(
                f"a wide table is limited to {MAX_WIDE_CONCEPTS:,} concepts, and these mentions have "
                f"{len(concepts):,}; use the long table"
            )
        codes = pa.array([concept.code for concept in concepts], pa.string())
        names = pa.array([concept.name for concept in concepts], pa.string())
        while partition is not None:
            partition = replace_column(partition, "concept", ranks[partition["concept"].to_numpy()])
            if self._wide:
                yield from self._iter_wide_tables(merge_summaries(partition), concepts)
            else:
                yield self._build_long_table(merge_summaries(partition), codes, names)
            partition = next(partitions, None)

    def _build_long_table(self, summaries: pa.Table, codes: pa.Array, names: pa.Array) -> pa.Table:
        decisions = decide_statuses(summaries)
        evidence = summaries.take(decisions.evidence_row)
        family_evidence = summaries.take(pa.array(decisions.family_row, mask=decisions.family_row == NO_ROW))
        is_unscored = np.full(len(evidence), "unscored" in self._traits)
        columns = {
            "code": codes.take(evidence["concept"]),
            "concept": names.take(evidence["concept"]),
            "status": decode_statuses(decisions.status),
            "affirmed": decisions.status < AFFIRMED_STATUS_COUNT,
            "probability": pa.array(decisions.probability, mask=is_unscored),
            "current": decisions.is_current,
            "family_history": pc.equal(family_evidence["status"], RELATIVE),
            "mention_count": decisions.mention_count,
            "note_count": decisions.note_count,
        }
        if self.date_field:
            for name in ("first_date", "last_date", "first_affirmed_date"):
                columns[name] = build_date_column(getattr(decisions, name))
        keys = ["id", *["field"] * ("text_fields" in self._traits), "start", "end"]
        text_keys = ["text"] * self._with_text
        columns |= {f"evidence_{key}": evidence[key] for key in (*keys, "section", *text_keys)}
        columns |= {f"family_evidence_{key}": family_evidence[key] for key in (*keys, *text_keys)}
        value_name = f"note_{self.by}" if self.by.lower() in columns else self.by
        return pa.table({value_name: self._restore_values(evidence["value"])} | columns)

    def _iter_wide_tables(self, summaries: pa.Table, concepts: list[IndexedConcept]) -> Iterator[pa.Table]:
        is_note = summaries["concept"].to_numpy() == NO_CONCEPT
        notes, mentions = summaries.filter(is_note), summaries.filter(~is_note)
        decisions = decide_statuses(mentions)
        rows = encode_strings(summaries["value"])[~is_note][decisions.evidence_row]
        concept_ids = mentions["concept"].to_numpy()[decisions.evidence_row]
        names = [self.by, "note_count", *map(_get_column_name, concepts)]
        name_counts = Counter(name.lower() for name in names)
        for index, concept in enumerate(concepts, 2):
            if name_counts[names[index].lower()] > 1:
                names[index] += f" ({concept.code or 'term'})"
        step = _MAX_WIDE_CELLS // max(len(concepts), 1)
        for start in range(0, max(len(notes), 1), step):
            block = notes.slice(start, step)
            first, stop = np.searchsorted(rows, [start, start + step])
            cells = np.full((len(concepts), len(block)), NO_ROW, np.int8)
            cells[concept_ids[first:stop], rows[first:stop] - start] = decisions.status[first:stop]
            statuses = decode_statuses(pa.array(cells.ravel(), mask=cells.ravel() == NO_ROW))
            columns = [statuses.slice(index * len(block), len(block)) for index in range(len(concepts))]
            yield pa.table([self._restore_values(block["value"]), block["note_count"], *columns], names=names)

    def _restore_values(self, values: pa.Array) -> pa.Array:
        is_integer = self._traits & {"integer_values", "text_values"} == {"integer_values"}
        return values.cast(pa.int64()) if is_integer else values


def _get_sort_key(concept: IndexedConcept) -> tuple[str, str, str]:
    return concept.name.lower(), concept.name, concept.code or ""


def _get_column_name(concept: IndexedConcept) -> str:
    """A user's code names its column. An ontology's, such as DOID:9351, says nothing to a reader."""
    return concept.code if concept.code and ":" not in concept.code else concept.name
