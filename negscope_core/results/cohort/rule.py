"""The rule that turns all the mentions of one value and concept into one status. See docs/cohort.md."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.data.batch import Array
from negscope_core.results.cohort.dates import NO_DATE
from negscope_core.results.cohort.summaries import (
    CONFIDENT_SHIFT,
    DATE_SHIFT,
    MAX_DATE,
    encode_strings,
    mark_group_starts,
)

PRESENT, HISTORICAL, RESOLVED, NEGATED, UNCERTAIN, HYPOTHETICAL, RELATIVE, RELATIVE_NEGATED, GENERIC = range(
    len(STATUSES)
)
NO_ROW = -1
# Terms added to the log-odds of the best affirmed mention. benchmarks/roll_up.py measures the rule.
_REPETITION_WEIGHT = 0.3  # times the logarithm of the number of affirmed mentions
_CONFLICT_WEIGHTS = {NEGATED: -0.7, UNCERTAIN: -1.0}  # times the logarithm of one more than their number
_MAX_CONFLICT_COUNT = 10  # so that no number of denials on other days cancels a confident diagnosis
_MIN_PROBABILITY = 0.001  # the resolution of a stored probability
_AFFIRMED_PRECEDENCE = np.array([1, 0, 2])  # on one day, resolved is above present, which is above historical


class Decisions(NamedTuple):
    """Arrays of (groups,), one for each value and concept. A row is an index into the summaries."""

    evidence_row: Array
    status: Array
    probability: Array  # that the patient has or had the finding
    is_current: Array
    family_row: Array  # the evidence for or against a family history, or NO_ROW
    mention_count: Array
    note_count: Array
    first_date: Array
    last_date: Array
    first_affirmed_date: Array


def decide_statuses(summaries: pa.Table) -> Decisions:
    """Apply the rule to the output of `merge_summaries`."""
    is_first = mark_group_starts(encode_strings(summaries["value"]) << 32 | summaries["concept"].to_numpy())
    rows = np.full((int(is_first.sum()), len(STATUSES)), NO_ROW)
    rows[np.cumsum(is_first) - 1, summaries["status"].to_numpy()] = np.arange(len(summaries))

    def pivot_column(name: str, default: int = 0) -> Array:
        """Return (groups, statuses)."""
        column = summaries[name].to_numpy()
        return np.append(column, np.array(default, column.dtype))[rows]

    counts, recency, has_status = pivot_column("mention_count"), pivot_column("recency", -1), rows != NO_ROW
    affirmed_counts = counts[:, :AFFIRMED_STATUS_COUNT].sum(axis=1)
    mention_counts = counts.sum(axis=1)
    probabilities = _estimate_probabilities(pivot_column("probability").max(axis=1), affirmed_counts, counts)
    is_affirmed = (affirmed_counts > 0) & ((probabilities >= 0.5) | (affirmed_counts == mention_counts))
    probabilities = np.where(is_affirmed, np.maximum(probabilities, 0.5), np.minimum(probabilities, 0.499))

    # Of the affirmed statuses, the latest confident one holds.
    days = recency >> DATE_SHIFT
    affirmed_status = (days[:, :AFFIRMED_STATUS_COUNT] * 4 + _AFFIRMED_PRECEDENCE).argmax(axis=1)
    is_uncertain = (counts[:, UNCERTAIN] >= counts[:, NEGATED]) & (
        recency[:, UNCERTAIN] > recency[:, NEGATED]
    )
    # One relative's denial says nothing of another, so it outweighs only a doubtful mention.
    has_relative = has_status[:, RELATIVE] & (
        recency[:, RELATIVE] >> CONFIDENT_SHIFT >= recency[:, RELATIVE_NEGATED] >> CONFIDENT_SHIFT
    )
    statuses = np.select(
        [
            is_affirmed,
            is_uncertain,
            has_status[:, NEGATED],
            has_relative,
            has_status[:, HYPOTHETICAL],
            has_status[:, RELATIVE_NEGATED],
        ],
        [affirmed_status, UNCERTAIN, NEGATED, RELATIVE, HYPOTHETICAL, RELATIVE_NEGATED],
        GENERIC,
    )

    first_dates = pivot_column("first_date", MAX_DATE)
    first_date = first_dates.min(axis=1)
    first_affirmed_date = np.where(is_affirmed, first_dates[:, :AFFIRMED_STATUS_COUNT].min(axis=1), MAX_DATE)
    return Decisions(
        evidence_row=rows[np.arange(len(rows)), statuses],
        status=statuses,
        probability=probabilities.round(3),
        is_current=(statuses == PRESENT) & (days[:, PRESENT] >= days[:, NEGATED]),
        family_row=np.where(has_relative, rows[:, RELATIVE], rows[:, RELATIVE_NEGATED]),
        mention_count=mention_counts,
        note_count=pivot_column("note_count").sum(axis=1),
        first_date=np.where(first_date == MAX_DATE, NO_DATE, first_date),
        last_date=pivot_column("last_date", NO_DATE).max(axis=1),
        first_affirmed_date=np.where(first_affirmed_date == MAX_DATE, NO_DATE, first_affirmed_date),
    )


def _estimate_probabilities(best_probabilities: Array, affirmed_counts: Array, counts: Array) -> Array:
    best = best_probabilities.astype(np.float64).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    log_odds = np.log(best / (1 - best)) + _REPETITION_WEIGHT * np.log(np.maximum(affirmed_counts, 1))
    for status, weight in _CONFLICT_WEIGHTS.items():
        log_odds += (
            weight * np.log1p(np.minimum(counts[:, status], _MAX_CONFLICT_COUNT)) * (affirmed_counts > 0)
        )
    return 1 / (1 + np.exp(-log_odds))
