"""The counts that shard manifests lack, from one pass over the records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.data.batch import Array
from negscope_core.results.cohort.concepts import NO_CONCEPT, NO_CONCEPT_NAME, ConceptIndex, IndexedConcept
from negscope_core.results.cohort.external_sort import partition_by_key
from negscope_core.results.cohort.field_names import find_patient_field
from negscope_core.results.cohort.mention_table import remove_input_terms
from negscope_core.results.cohort.roll_up import RollUp
from negscope_core.results.cohort.rule import NO_ROW, RELATIVE, decide_statuses
from negscope_core.results.cohort.summaries import merge_summaries
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.concepts import read_concepts
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.mention_tables import map_shards, read_mention_table

CONFIDENCE_BIN_COUNT = 10


class ConceptRow(NamedTuple):
    concept: IndexedConcept
    mention_counts: dict[str, int]  # by status
    mention_count: int
    affirmed_note_count: int
    affirmed_patient_count: int
    family_history_patient_count: int


@dataclass(slots=True)
class ReportCounts:
    patient_field: str | None
    patient_count: int = 0
    confidence_histogram: Array = field(default_factory=lambda: np.zeros(CONFIDENCE_BIN_COUNT, np.int64))
    concept_rows: list[ConceptRow] = field(default_factory=list)  # the most affirmed first


def count_report_data(output: OutputFolder) -> ReportCounts:
    counts = ReportCounts(find_patient_field(output.settings["keep"]))
    concepts = ConceptIndex(read_concepts(output.location))
    # Dates only choose among the affirmed statuses, which are counted together here.
    note_roll_up = RollUp("id", concepts)
    patient_roll_up = RollUp(counts.patient_field, concepts, wide=True) if counts.patient_field else None
    mention_counts: Counter[int] = Counter()  # by concept id * len(STATUSES) + status
    note_counts: Counter[int] = Counter()  # by concept id, like the next two
    patient_counts: Counter[int] = Counter()
    family_counts: Counter[int] = Counter()

    def count_shard(shard: CurrentShard) -> tuple[Array, Array, Array, pa.Table | None]:
        table = read_mention_table(shard, patient_roll_up.field_names if patient_roll_up else (), True)
        table = table._replace(
            mentions=remove_input_terms(table.mentions, output.settings["terms"] is not None)
        )
        concept_ids = concepts.encode(table.mentions)
        return (
            _count_confidences(table.annotations),
            concept_ids * len(STATUSES) + table.mentions["status"].to_numpy(),
            _list_decided_concepts(note_roll_up.summarize_table(table, concept_ids=concept_ids))[0],
            patient_roll_up and patient_roll_up.summarize_table(table, concept_ids=concept_ids),
        )

    def iter_patient_summaries() -> Iterator[pa.Table]:
        for histogram, mention_keys, affirmed_ids, summaries in map_shards(
            count_shard, output.current_shards
        ):
            counts.confidence_histogram += histogram
            _add_counts(mention_counts, mention_keys)
            _add_counts(note_counts, affirmed_ids)
            if summaries is not None:
                yield summaries

    for summaries in map(
        merge_summaries, partition_by_key(iter_patient_summaries(), "value", merge_summaries)
    ):
        is_patient = summaries["concept"].to_numpy() == NO_CONCEPT
        counts.patient_count += int(is_patient.sum())
        affirmed_ids, family_ids = _list_decided_concepts(summaries.filter(~is_patient))
        _add_counts(patient_counts, affirmed_ids)
        _add_counts(family_counts, family_ids)

    unnamed = IndexedConcept(None, NO_CONCEPT_NAME, Counter())
    for concept_id, concept in [*enumerate(concepts.list_concepts()), (NO_CONCEPT, unnamed)]:
        by_status = {
            name: mention_counts[concept_id * len(STATUSES) + index] for index, name in enumerate(STATUSES)
        }
        if (total := sum(by_status.values())) or concept_id != NO_CONCEPT:
            group_counts = (counter[concept_id] for counter in (note_counts, patient_counts, family_counts))
            counts.concept_rows.append(ConceptRow(concept, by_status, total, *group_counts))
    counts.concept_rows.sort(key=_get_sort_key)
    return counts


def _get_sort_key(row: ConceptRow) -> tuple[int, int, int, str, str]:
    counts = (-row.affirmed_patient_count, -row.affirmed_note_count, -row.mention_count)
    return *counts, row.concept.name, row.concept.code or ""


def _count_confidences(annotations: pa.StructArray) -> Array:
    confidences = annotations.filter(annotations.field("source").is_null()).field("confidence").drop_null()
    bins = (confidences.to_numpy() * CONFIDENCE_BIN_COUNT).astype(np.int64).clip(0, CONFIDENCE_BIN_COUNT - 1)
    return np.bincount(bins, minlength=CONFIDENCE_BIN_COUNT)


def _list_decided_concepts(summaries: pa.Table) -> tuple[Array, Array]:
    """Return the concept id of each affirmed group, and of each group with a family history."""
    decisions = decide_statuses(summaries)
    concept_ids = summaries["concept"].to_numpy()
    family_rows = decisions.family_row[decisions.family_row != NO_ROW]
    return (
        concept_ids[decisions.evidence_row[decisions.status < AFFIRMED_STATUS_COUNT]],
        concept_ids[family_rows[summaries["status"].to_numpy()[family_rows] == RELATIVE]],
    )


def _add_counts(counter: Counter[int], keys: Array) -> None:
    counter.update(dict(zip(*(array.tolist() for array in np.unique(keys, return_counts=True)), strict=True)))
