"""The patients, or other values of a field, whose rolled-up status for a concept differs between two runs."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from negscope_core.results.cohort.concepts import NO_CONCEPT, ConceptIndex
from negscope_core.results.cohort.external_sort import partition_by_key
from negscope_core.results.cohort.rule import decide_statuses
from negscope_core.results.cohort.summaries import encode_strings, merge_summaries, replace_column
from negscope_pipelines.diff.changes import (
    SIDES,
    ChangeCounts,
    build_status_columns,
    iter_side_tables,
    list_concept_labels,
)
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.mention_tables import create_roll_up


def iter_patient_changes(
    outputs: Sequence[OutputFolder], fields: Sequence[str], concepts: ConceptIndex, counts: ChangeCounts
) -> Iterator[pa.Table]:
    """Yield tables of changes and update `counts`. `fields` has the patient's record key in each run."""
    roll_ups = [
        create_roll_up(output, field, concepts, wide=True)
        for output, field in zip(outputs, fields, strict=True)
    ]
    field_names = [roll_up.field_names for roll_up in roll_ups]
    tables = iter_side_tables(
        outputs, field_names, lambda table, side, _: roll_ups[side].summarize_table(table)
    )
    labels = None
    for summaries in partition_by_key(tables, "value"):
        labels = labels or list_concept_labels(concepts)  # complete once a partition exists
        sides = summaries["side"].to_numpy()
        is_compared = counts.select_shared_units(encode_strings(summaries["value"]), sides)
        is_compared &= summaries["concept"].to_numpy() != NO_CONCEPT
        rows = [
            _build_status_rows(summaries.filter(is_compared & (sides == side))) for side in range(len(SIDES))
        ]
        changes = counts.select_changes(pa.concat_tables(rows), ["value", "concept"])
        columns = build_status_columns(changes, labels)
        columns |= {f"evidence_{name}": changes[name] for name in ("id", "start", "end")}
        value_name = f"note_{fields[1]}" if fields[1].lower() in columns else fields[1]
        table = pa.table({value_name: changes["value"]} | columns)
        yield table.sort_by([(value_name, "ascending"), ("concept", "ascending")])


def _build_status_rows(summaries: pa.Table) -> pa.Table:
    merged = merge_summaries(summaries)
    decisions = decide_statuses(merged)
    return replace_column(merged.take(decisions.evidence_row), "status", decisions.status)
