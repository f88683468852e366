"""The mentions whose status differs between two runs. A mention is its note, span and concept."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from negscope_core.results.cohort.concepts import NO_CONCEPT, ConceptIndex
from negscope_core.results.cohort.external_sort import partition_by_key
from negscope_core.results.cohort.mention_table import MentionTable
from negscope_core.results.cohort.summaries import encode_strings, replace_column
from negscope_pipelines.diff.changes import (
    NO_STATUS,
    ChangeCounts,
    build_status_columns,
    iter_side_tables,
    list_concept_labels,
)
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import join_input_documents

_ROW_BATCH_SIZE = 1000  # the notes of this many changes are in memory at once


def iter_mention_changes(
    outputs: Sequence[OutputFolder], concepts: ConceptIndex, counts: ChangeCounts, inputs: list[str]
) -> Iterator[pa.Table]:
    """Yield tables of changes and update `counts`. With `inputs`, run B's notes, they have a `sentence`."""
    notes = join_input_documents(outputs[1], inputs) if inputs else None
    tables = iter_side_tables(outputs, [(), ()], lambda table, _, index: _build_rows(table, concepts, index))
    changes: Iterator[pa.Table] = (_find_changes(rows, counts) for rows in partition_by_key(tables, "id"))
    if notes is not None:
        changes = _add_sentences(changes, (note.text for _, note in notes))
    labels = None
    for table in changes:
        labels = labels or list_concept_labels(concepts)  # complete once a partition exists
        columns = {name: table[name] for name in ("id", "field", "start", "end")}
        columns |= build_status_columns(table, labels)
        yield pa.table(columns | ({"sentence": table["sentence"]} if inputs else {}))


def _build_rows(table: MentionTable, concepts: ConceptIndex, first_record_index: int) -> pa.Table:
    """Return a row with NO_STATUS for each record, and a row for each mention."""
    notes, mentions = table.notes, table.mentions

    def add_note_rows(values: np.ndarray, note_value: int) -> np.ndarray:
        return np.concatenate([np.full(len(notes), note_value, values.dtype), values])

    note_indexes = np.concatenate([np.arange(len(notes)), mentions["note_index"].to_numpy()])
    return pa.table(
        {
            "id": notes["id"].take(note_indexes),
            "field": notes["field"].take(note_indexes),
            "record_index": note_indexes + first_record_index,
            "start": add_note_rows(mentions["start"].to_numpy(), 0),
            "end": add_note_rows(mentions["end"].to_numpy(), 0),
            "concept": add_note_rows(concepts.encode(mentions), NO_CONCEPT),
            "status": add_note_rows(mentions["status"].to_numpy(), NO_STATUS),
        }
    )


def _find_changes(rows: pa.Table, counts: ChangeCounts) -> pa.Table:
    sides = rows["side"].to_numpy()
    note_ids = np.unique(
        encode_strings(rows["id"]) << 32 | encode_strings(rows["field"]), return_inverse=True
    )[1]
    record_indexes = np.zeros(len(rows), np.int64)  # in run B, by note id
    record_indexes[note_ids[sides == 1]] = rows["record_index"].to_numpy()[sides == 1]
    rows = replace_column(rows, "record_index", record_indexes[note_ids])
    is_compared = counts.select_shared_units(note_ids, sides) & (rows["status"].to_numpy() != NO_STATUS)
    changes = counts.select_changes(rows.filter(is_compared), ["record_index", "start", "end", "concept"])
    return changes.sort_by([(name, "ascending") for name in ("id", "record_index", "start", "end")])


def _add_sentences(changes: Iterable[pa.Table], texts: Iterator[str]) -> Iterator[pa.Table]:
    """Reorder `changes` as `texts`, which has the text of each record of run B."""
    from negscope_core.results.sentences import extract_sentences  # loads numba

    text, text_index = "", -1
    for partition in partition_by_key(changes, "record_index"):
        partition = partition.sort_by([(name, "ascending") for name in ("record_index", "start", "end")])
        for start in range(0, len(partition), _ROW_BATCH_SIZE):
            table = partition.slice(start, _ROW_BATCH_SIZE)
            record_indexes, note_indexes = np.unique(table["record_index"].to_numpy(), return_inverse=True)
            table_texts = []
            for record_index in record_indexes.tolist():
                if record_index > text_index:
                    text, text_index = next(islice(texts, record_index - text_index - 1, None)), record_index
                table_texts.append(text)
            spans = table.append_column("note_index", pa.array(note_indexes))
            yield table.append_column("sentence", extract_sentences(table_texts, spans))
