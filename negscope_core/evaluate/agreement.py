"""Agreement between the reviewers of copies of one sheet, and their consensus."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from negscope_core.assertion.labels import STATUSES
from negscope_core.corpora.sheet_format import SKIP
from negscope_core.corpora.sheet_reader import NOT_MATCHED, Sheet, SheetRow
from negscope_core.evaluate.statuses import is_affirmed


def merge_sheets(sheets: Sequence[Sheet]) -> list[SheetRow]:
    """Return each distinct row with its most frequent decision. The earlier sheet wins a tie."""
    merged = []
    for copies in _group_copies(sheets):
        rows = list(copies.values())
        decided = [row for row in rows if row.reviewed_status not in ("", SKIP)]
        votes = Counter(row.reviewed_status for row in decided)
        decision = votes.most_common(1)[0][0] if votes else max(row.reviewed_status for row in rows)
        merged.append(
            replace(rows[0], reviewed_status=decision, is_blind=all(row.is_blind for row in decided))
        )
    return merged


def measure_agreement(sheets: Sequence[Sheet]) -> list[dict[str, Any]]:
    """Return unweighted agreement for each pair of sheets with a reviewed mention in common."""
    groups = [
        {index: row for index, row in copies.items() if row.reviewed_status in STATUSES}
        for copies in _group_copies(sheets)
    ]
    results = []
    for first, second in combinations(range(len(sheets)), 2):
        pairs = [(copies[first], copies[second]) for copies in groups if first in copies and second in copies]
        if not pairs:
            continue
        statuses = [(left.reviewed_status, right.reviewed_status) for left, right in pairs]
        disagreements = [
            {
                "id": left.note.id,
                "span": left.span,
                "rows": [left.number, right.number],
                "statuses": [left.reviewed_status, right.reviewed_status],
            }
            for left, right in pairs
            if left.reviewed_status != right.reviewed_status
        ]
        results.append(
            {
                "sheets": [sheets[first].source, sheets[second].source],
                "mentions": len(pairs),
                "agreement": round(1 - len(disagreements) / len(pairs), 6),
                "kappa": compute_kappa(statuses),
                "affirmed_kappa": compute_kappa([(is_affirmed(a), is_affirmed(b)) for a, b in statuses]),
                "disagreements": disagreements,
            }
        )
    return results


def compute_kappa(pairs: Sequence[tuple[Hashable, Hashable]]) -> float | None:
    """Return Cohen's kappa, or None if both reviewers used a single category."""
    first, second = (Counter(labels) for labels in zip(*pairs, strict=True))
    observed = sum(left == right for left, right in pairs) / len(pairs)
    expected = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    return round((observed - expected) / (1 - expected), 6) if expected < 1 else None


def _group_copies(sheets: Sequence[Sheet]) -> list[dict[int, SheetRow]]:
    """Return the copies of each row, by sheet index."""
    groups: dict[tuple[Any, ...], dict[int, SheetRow]] = {}
    for index, sheet in enumerate(sheets):
        occurrences: Counter[tuple[Any, ...]] = Counter()
        for row in sheet.rows:
            # Reviewers who add the same finding type it in different rows, with or without offsets.
            is_added = row.status == NOT_MATCHED
            key = (row.note, " ".join(row.mention.casefold().split())) if is_added else row.identity
            occurrences[key] += 1
            groups.setdefault((sheet.design, key, occurrences[key]), {})[index] = row
    return list(groups.values())
