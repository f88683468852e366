"""Scores of reviewed samples, weighted for the sampling. docs/validation.md states the method."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from negscope_core.assertion.labels import STATUSES
from negscope_core.corpora.sheet_format import CLUSTERED, DONE, LEAST_CONFIDENT, NOTE, SKIP, NoteKey
from negscope_core.corpora.sheet_reader import NOT_MATCHED, Sheet, SheetRow
from negscope_core.data.batch import Array
from negscope_core.errors import InputError, UsageError
from negscope_core.evaluate.agreement import measure_agreement, merge_sheets
from negscope_core.evaluate.statuses import is_affirmed, list_statuses, score_affirmed, score_statuses

OTHER_CONCEPTS = "(other)"


def score_sheets(sheets: Sequence[Sheet]) -> dict[str, Any]:
    """Return the scores of copies of one sheet, as in evaluation.json. They contain no note text."""
    _validate_sheets(sheets)
    design, rows = sheets[0].design, merge_sheets(sheets)
    sampled = [row for row in rows if row.status in STATUSES]
    mentions = _scale_weights(sampled)
    notes = {row.note: row for row in rows if row.status == NOTE}
    read_notes = _find_read_notes(notes, sampled)
    added = [row for row in rows if row.status == NOT_MATCHED and row.reviewed_status in STATUSES]
    # A concept that the reviewer typed could be note text.
    known_concepts = {row.concept.casefold(): row.concept for row in sampled}
    missed = [
        replace(
            row,
            weight=notes[row.note].weight,
            concept=known_concepts.get(row.concept.casefold(), OTHER_CONCEPTS),
        )
        for row in added
        if row.note in read_notes
    ]
    if not mentions and not missed:
        raise InputError(f"{sheets[0].source}: no mention has a `reviewed_status`; fill in that column first")
    complete = [row for row in sampled if row.note in read_notes and row.reviewed_status in STATUSES] + missed

    # Without a reviewed row on one side of `affirmed`, the measures that compare the sides are undefined.
    has_both_sides = {is_affirmed(row.status) for row in mentions} == {
        is_affirmed(row.status) for row in sampled
    }
    scores = score_statuses(_build_cells(mentions)) or {"affirmed": {}, "confusion": {}}
    scores["affirmed"] = _score_rows(mentions, complete if read_notes else None, has_both_sides)
    for (gold, predicted), cell in _build_cells(missed).items():
        scores["confusion"].setdefault(gold, {})[predicted] = round(float(cell.sum()), 2)
    scores["statuses"] = list_statuses(scores["confusion"])

    by_concept, complete_by_concept = (
        _group_rows(part, lambda row: row.concept) for part in (mentions, complete)
    )
    scores["concepts"] = {
        str(concept): {"reviewed": len(by_concept[concept])}
        | _score_rows(
            by_concept[concept], complete_by_concept[concept] if read_notes else None, has_both_sides
        )
        for concept in sorted(
            {*by_concept, *complete_by_concept}, key=lambda c: (-len(by_concept[c]), str(c))
        )
    }
    if design.method == CLUSTERED:
        scores["units"] = _score_units(rows, missed, read_notes)
    scores["review"] = {
        "design": design._asdict(),
        "sheets": [sheet.source for sheet in sheets],
        "sampled": len(sampled),
        "reviewed": len(mentions),
        "skipped": sum(row.reviewed_status == SKIP for row in sampled),
        "blind": sum(row.is_blind for row in mentions),
        "notes": len({row.note for row in mentions}),
        "sampled_notes": len(notes),
        "read_notes": len(read_notes),
        "missed": len(missed),
        "unscored_missed": len(added) - len(missed),
        "unreviewed_statuses": sorted({row.status for row in sampled} - {row.status for row in mentions}),
    }
    scores["agreement"] = measure_agreement(sheets)
    return scores


def _validate_sheets(sheets: Sequence[Sheet]) -> None:
    for sheet in sheets:
        if sheet.design.method == LEAST_CONFIDENT:
            raise UsageError(
                f"{sheet.source} holds the least confident mentions, which are not a random sample; "
                "use it with `train`, and draw a sample without --least-confident to score"
            )
        if sheet.design != sheets[0].design:
            raise UsageError(
                f"{sheets[0].source} and {sheet.source} are different samples; evaluate each alone"
            )
        for row in sheet.rows:
            if row.weight is None and row.status in (*STATUSES, NOTE):
                raise InputError(f"{sheet.source}, row {row.number}: `weight` is empty")


def _scale_weights(sampled: list[SheetRow]) -> list[SheetRow]:
    """Return the reviewed rows, weighted up to represent the unreviewed rows of their predicted status.

    A status without any reviewed row is represented by the others on its side of `affirmed`.
    """
    reviewed = [row for row in sampled if row.reviewed_status in STATUSES]
    groupings: list[Callable[[SheetRow], Hashable]] = [
        lambda row: row.status,
        lambda row: is_affirmed(row.status),
    ]
    for get_group in groupings if len(reviewed) < len(sampled) else ():
        sampled_weights, reviewed_weights = (
            {
                name: sum(row.weight or 0 for row in group)
                for name, group in _group_rows(part, get_group).items()
            }
            for part in (sampled, reviewed)
        )
        factors = {name: sampled_weights[name] / weight for name, weight in reviewed_weights.items()}
        reviewed = [replace(row, weight=(row.weight or 0) * factors[get_group(row)]) for row in reviewed]
    return reviewed


def _find_read_notes(notes: dict[NoteKey, SheetRow], sampled: list[SheetRow]) -> set[NoteKey]:
    """Return the notes that were searched for missed findings and have no blank mention."""
    unfinished = {row.note for row in sampled if not row.reviewed_status}
    return {key for key, row in notes.items() if row.reviewed_status == DONE} - unfinished


def _score_rows(
    mentions: list[SheetRow], complete: list[SheetRow] | None, has_both_sides: bool
) -> dict[str, Any]:
    """`complete` has the mentions and the missed findings of the notes that were read, if any was."""
    scores = score_affirmed(_build_cells(mentions))
    if not has_both_sides:
        scores = {name: scores[name] for name in ("ppv", "npv") if name in scores}
    if complete is not None:
        if "sensitivity" in scores:
            scores["matched_sensitivity"] = scores.pop("sensitivity")
        if estimate := score_affirmed(_build_cells(complete), has_unmatched=True).get("sensitivity"):
            scores["sensitivity"] = estimate
    return scores


def _score_units(rows: list[SheetRow], missed: list[SheetRow], read_notes: set[NoteKey]) -> dict[str, Any]:
    """Score pairs of a sampled note or patient and a concept, each affirmed if any of its mentions is."""
    unfinished = {row.note.unit for row in rows if row.status in STATUSES and not row.reviewed_status}
    if read_notes:
        unfinished |= {row.note.unit for row in rows if row.status == NOTE and row.note not in read_notes}
    mentions = [row for row in rows if row.status in STATUSES and row.reviewed_status in STATUSES] + missed
    pairs = [
        replace(
            group[0],
            status="present" if any(is_affirmed(row.status) for row in group) else "negated",
            reviewed_status="present"
            if any(is_affirmed(row.reviewed_status) for row in group)
            else "negated",
        )
        for group in _group_rows(mentions, lambda row: (row.note.unit, row.concept)).values()
        if group[0].note.unit not in unfinished
    ]
    scores = score_affirmed(_build_cells(pairs), has_unmatched=bool(read_notes))
    unit_count = len({row.note.unit for row in rows} - unfinished)
    return {"reviewed": unit_count} | {
        name: scores[name] for name in ("ppv", "sensitivity") if name in scores
    }


def _group_rows(
    rows: Iterable[SheetRow], get_group: Callable[[SheetRow], Hashable]
) -> defaultdict[Hashable, list[SheetRow]]:
    groups: defaultdict[Hashable, list[SheetRow]] = defaultdict(list)
    for row in rows:
        groups[get_group(row)].append(row)
    return groups


def _build_cells(rows: list[SheetRow]) -> dict[tuple[str, str], Array]:
    """Return the `ConfusionCells` of `rows`. A cluster is a sampled unit, or else a note."""
    clusters: dict[str, int] = {}
    indexes = [clusters.setdefault(row.note.unit or f"id={row.note.id}", len(clusters)) for row in rows]
    cells: defaultdict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(len(clusters)))
    for row, index in zip(rows, indexes, strict=True):
        cells[row.reviewed_status, row.status][index] += row.weight or 0
    return dict(cells)
