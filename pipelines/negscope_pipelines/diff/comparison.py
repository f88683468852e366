"""Run both comparisons, write their tables, and format a summary."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.results.cohort.concepts import ConceptIndex
from negscope_core.results.display.highlight import escape_unprintable
from negscope_core.storage import filesystem
from negscope_pipelines.diff.changes import NO_STATUS, SIDES, ChangeCounts, list_concept_labels
from negscope_pipelines.diff.mentions import iter_mention_changes
from negscope_pipelines.diff.patients import iter_patient_changes
from negscope_pipelines.export.writers import write_csv, write_tables
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.concepts import read_concepts

MAX_PRINTED_ROWS = 50
FILE_NAMES = {name: f"changed_{name}.csv" for name in ("concepts", "patients", "mentions")}
_ABSENT = "(absent)"
_MENTION_COUNTS = ("mentions_compared", "mentions_changed", "mentions_added", "mentions_removed")
_PATIENT_COUNTS = ("patients_changed", "patients_affirmed_a", "patients_affirmed_b")
_UNPRINTED_COLUMNS = ("field", "code", "affirmed_a", "affirmed_b", "evidence_start", "evidence_end")


def compare_outputs(
    outputs: Sequence[OutputFolder], fields: Sequence[str], inputs: list[str], destination: str | None
) -> str:
    """Return the summary. `fields` has each run's patient key, or is empty. Write to `destination`."""
    declared = [concept for output in outputs for concept in read_concepts(output.location)]
    concepts, mention_counts, patient_counts = ConceptIndex(declared), ChangeCounts(), ChangeCounts()

    def write_changes(name: str, tables: Iterable[pa.Table]) -> list[str]:
        return _write_changes(name, iter(tables), destination and f"{destination}/{FILE_NAMES[name]}")

    mention_lines = write_changes("mentions", iter_mention_changes(outputs, concepts, mention_counts, inputs))
    lines = [f"{side.upper()}: {_describe_run(output)}" for side, output in zip(SIDES, outputs, strict=True)]
    lines += _format_totals("Notes", "Mentions", mention_counts)
    patient_lines = []
    if fields:
        patient_lines = write_changes(
            "patients", iter_patient_changes(outputs, fields, concepts, patient_counts)
        )
        lines += _format_totals(f"Values of {fields[1]}", "Their statuses", patient_counts)
    concept_table = _build_concept_table(concepts, mention_counts, patient_counts if fields else None)
    lines += _format_transitions(mention_counts) + write_changes("concepts", [concept_table])
    return "\n".join(lines + patient_lines + mention_lines)


def _write_changes(name: str, tables: Iterator[pa.Table], location: str | None) -> list[str]:
    """Write all rows to `location`, if any, and return the first ones as lines."""
    rows: list[dict[str, Any]] = []

    def sample_rows(table: pa.Table) -> pa.Table:
        rows.extend(table.slice(0, MAX_PRINTED_ROWS - len(rows)).to_pylist())
        return table

    tables = map(sample_rows, tables)
    if (first_table := next(tables, None)) is None:
        if location:
            filesystem.write_bytes(location, b"")
        return []
    tables = chain([first_table], tables)
    row_count = write_tables(lambda: tables, location, write_csv) if location else sum(map(len, tables))
    title = f"Changed {name}" + (f", the first {len(rows)} of {row_count:,}" if row_count > len(rows) else "")
    return ["", title, *_format_rows(rows)] if rows else []


def _describe_run(output: OutputFolder) -> str:
    summary, model = output.summary, output.summary["model"]
    return f"{output.location} (negscope {summary['negscope']}, model {model['name']} {model['hash'][:12]})"


def _classify_transition(status_a: int, status_b: int) -> str:
    if NO_STATUS in (status_a, status_b):
        return "added" if status_a == NO_STATUS else "removed"
    return "unchanged" if status_a == status_b else "changed"


def _is_affirmed(status: int) -> bool:
    return 0 <= status < AFFIRMED_STATUS_COUNT


def _format_totals(unit_name: str, row_name: str, counts: ChangeCounts) -> list[str]:
    totals: Counter[str] = Counter()
    for (_, status_a, status_b), count in counts.transitions.items():
        totals[_classify_transition(status_a, status_b)] += count
        if _is_affirmed(status_a) != _is_affirmed(status_b):
            totals["gained" if _is_affirmed(status_b) else "lost"] += count
    units = counts.units
    return [
        f"{unit_name}: {units['both']:,} compared, {units['a']:,} only in A, {units['b']:,} only in B",
        f"{row_name}: {totals['unchanged']:,} unchanged, {totals['changed']:,} changed, "
        f"{totals['added']:,} added, {totals['removed']:,} removed; "
        f"{totals['gained']:,} newly affirmed, {totals['lost']:,} no longer affirmed",
    ]


def _format_transitions(counts: ChangeCounts) -> list[str]:
    names = (*STATUSES, None)  # the last is for NO_STATUS
    totals: Counter[tuple[int, int]] = Counter()
    for (_, status_a, status_b), count in counts.transitions.items():
        if status_a != status_b:
            totals[status_a, status_b] += count
    rows = [
        {"status_a": names[status_a], "status_b": names[status_b], "mentions": count}
        for (status_a, status_b), count in sorted(totals.items(), key=lambda item: (-item[1], item[0]))
    ]
    return ["", "Changes of status", *_format_rows(rows)] if rows else []


def _build_concept_table(
    concepts: ConceptIndex, mention_counts: ChangeCounts, patient_counts: ChangeCounts | None
) -> pa.Table:
    """Return a row for each concept with a change, the most changed first."""
    totals: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for (concept_id, status_a, status_b), count in mention_counts.transitions.items():
        totals[concept_id].update({"mentions_compared": count, "changes": count * (status_a != status_b)})
        totals[concept_id][f"mentions_{_classify_transition(status_a, status_b)}"] += count
    for (concept_id, status_a, status_b), count in (
        patient_counts.transitions.items() if patient_counts else ()
    ):
        totals[concept_id].update(
            changes=count * (status_a != status_b),
            patients_changed=count * (status_a != status_b),
            patients_affirmed_a=count * _is_affirmed(status_a),
            patients_affirmed_b=count * _is_affirmed(status_b),
        )
    codes, names = list_concept_labels(concepts)
    keys = _MENTION_COUNTS + (_PATIENT_COUNTS if patient_counts else ())
    return pa.Table.from_pylist(
        [
            {"code": codes[concept_id], "concept": names[concept_id], **{key: counts[key] for key in keys}}
            for concept_id, counts in sorted(
                totals.items(), key=lambda item: (-item[1]["changes"], names[item[0]])
            )
            if counts["changes"]
        ],
        pa.schema({"code": pa.string(), "concept": pa.string()} | dict.fromkeys(keys, pa.int64())),
    )


def _format_rows(rows: list[dict[str, Any]]) -> list[str]:
    """Align the columns. Control characters in a value are escaped, so that they cannot drive a terminal."""
    names = [name for name in rows[0] if name not in _UNPRINTED_COLUMNS]
    cells = [names] + [
        [
            _ABSENT if row[name] is None else escape_unprintable(" ".join(str(row[name]).split()))
            for name in names
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
