"""The confusion matrix of mention statuses, and the measures of `affirmed`. All values are fractions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.corpora.sheet_reader import NOT_MATCHED
from negscope_core.data.batch import Array
from negscope_core.evaluate.intervals import estimate_proportion

# By (gold status, predicted status): (clusters,), the weighted number of mentions in each cluster.
ConfusionCells = Mapping[tuple[str, str], Array]


def is_affirmed(status: str) -> bool:
    return status in STATUSES[:AFFIRMED_STATUS_COUNT]


def score_affirmed(cells: ConfusionCells, has_unmatched: bool = False) -> dict[str, Any]:
    """Return `ppv`, `sensitivity`, `specificity` and `npv`, omitting any whose denominator is zero.

    `has_unmatched`: whether reviewers searched whole notes, in which any finding could have been missed.
    """
    if not cells:
        return {}
    totals = np.zeros((2, 2, len(next(iter(cells.values())))))
    for (gold, predicted), cell in cells.items():
        totals[int(is_affirmed(gold)), int(is_affirmed(predicted))] += cell
    (true_negatives, false_positives), (false_negatives, true_positives) = totals
    negatives, positives = totals.sum(axis=0)
    missable = negatives + positives if has_unmatched else negatives
    estimates = {
        "ppv": estimate_proportion(true_positives, false_positives),
        "sensitivity": estimate_proportion(true_positives, false_negatives, (positives, missable)),
        "specificity": estimate_proportion(true_negatives, false_positives, (negatives, positives)),
        "npv": estimate_proportion(true_negatives, false_negatives),
    }
    return {name: _serialize_estimate(estimate) for name, estimate in estimates.items() if estimate}


def score_statuses(cells: ConfusionCells) -> dict[str, Any]:
    """Return `affirmed`, `status_accuracy`, `statuses` and `confusion[gold][predicted]`, or {}."""
    if not cells:
        return {}
    total = np.sum(list(cells.values()), axis=0)
    correct = sum((cell for (gold, predicted), cell in cells.items() if gold == predicted), 0 * total)
    confusion: dict[str, dict[str, float]] = {}
    order = [*STATUSES, NOT_MATCHED]
    for gold, predicted in sorted(cells, key=lambda pair: tuple(map(order.index, pair))):
        confusion.setdefault(gold, {})[predicted] = round(cells[gold, predicted].sum().item(), 2)
    return {
        "affirmed": score_affirmed(cells),
        "status_accuracy": _serialize_estimate(
            estimate_proportion(correct, np.maximum(total - correct, 0)) or {}
        ),
        "statuses": list_statuses(confusion),
        "confusion": confusion,
    }


def list_statuses(confusion: Mapping[str, Mapping[str, float]]) -> list[str]:
    """Return the columns of `confusion`: every status that occurs on either side, in standard order."""
    used = {*confusion, *(status for row in confusion.values() for status in row)}
    return [status for status in (*STATUSES, NOT_MATCHED) if status in used]


def _serialize_estimate(estimate: Mapping[str, Any]) -> dict[str, float]:
    return {name: round(value, 6) for name, value in estimate.items()}
