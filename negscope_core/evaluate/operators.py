"""Freitag's exact, contain and overlap operators, as used by De Sitter and Daelemans (2003), section 3.

Each is counted over all occurrences and over the one best prediction for each document and kind.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any, NamedTuple

from negscope_core.data.records import Annotation, Span
from negscope_core.errors import UsageError

ALL_OCCURRENCES, ONE_BEST = SETTINGS = ("all_occurrences", "one_best_per_document")

# Keyed by (setting, operator's name, kind, "correct" | "predicted" | "gold"). Additive with `+`.
OperatorCounts = Counter[tuple[str, str, str, str]]
# One document's setting, kind, predicted count, gold count, and match count for each operator.
SpanComparison = tuple[str, str, int, int, tuple[int, ...]]


class Operator(NamedTuple):
    """The tolerance for a predicted span, in tokens delimited by white space."""

    name: str
    neighbouring: int  # tokens outside the gold span
    missing: int  # gold tokens outside the prediction

    def is_match(self, text: str, predicted: Span, gold: Span) -> bool:
        if predicted == gold:
            return True
        (start, end), (gold_start, gold_end) = predicted, gold
        if end <= gold_start or gold_end <= start:
            return False
        neighbouring = len(text[start:gold_start].split()) + len(text[gold_end:end].split())
        missing = len(text[gold_start:start].split()) + len(text[end:gold_end].split())
        return self.name != "exact" and neighbouring <= self.neighbouring and missing <= self.missing


EXACT = Operator("exact", 0, 0)


def make_contain_operator(neighbouring: int) -> Operator:
    return Operator(f"contain({neighbouring})", neighbouring, 0)


def make_overlap_operator(neighbouring: int, missing: int) -> Operator:
    return Operator(f"overlap({neighbouring},{missing})", neighbouring, missing)


PAPER_OPERATORS = (EXACT, make_contain_operator(2), make_overlap_operator(2, 1))


def parse_operator(specification: str) -> Operator:
    """Parse `exact`, `contain(k)` or `overlap(k,l)`."""
    compact = "".join(specification.lower().split())
    if compact == "exact":
        return EXACT
    if match := re.fullmatch(r"contains?\((\d{1,9})\)", compact):
        return make_contain_operator(int(match[1]))
    if match := re.fullmatch(r"overlaps?\((\d{1,9}),(\d{1,9})\)", compact):
        return make_overlap_operator(int(match[1]), int(match[2]))
    raise UsageError(f"unknown operator {specification!r}: expected exact, contain(K) or overlap(K,L)")


def compare_spans(
    text: str, gold: Iterable[Annotation], predicted: Iterable[Annotation], operators: Sequence[Operator]
) -> Iterator[SpanComparison]:
    """Compare the scopes of one document. Of equally confident predictions, the first is the best."""
    spans_by_kind: dict[str, tuple[list[Span], list[Span]]] = {}
    for item in gold:
        spans_by_kind.setdefault(item.kind, ([], []))[0].append(item.scope)
    for item in sorted(predicted, key=lambda item: (-(item.confidence or 0), item.scope)):
        spans_by_kind.setdefault(item.kind, ([], []))[1].append(item.scope)
    for kind, (gold_spans, predicted_spans) in spans_by_kind.items():
        gold_spans.sort()
        match_counts = _count_matches(text, predicted_spans, gold_spans, operators)
        yield ALL_OCCURRENCES, kind, len(predicted_spans), len(gold_spans), match_counts
        if len(predicted_spans) > 1:
            match_counts = _count_matches(text, predicted_spans[:1], gold_spans, operators)
        yield ONE_BEST, kind, min(1, len(predicted_spans)), min(1, len(gold_spans)), match_counts


def sum_comparisons(comparisons: Iterable[SpanComparison], operators: Sequence[Operator]) -> OperatorCounts:
    counts: OperatorCounts = Counter()
    for (setting, kind, predicted, gold, match_counts), frequency in Counter(comparisons).items():
        for operator, correct in zip(operators, match_counts, strict=True):
            for counter, value in (("correct", correct), ("predicted", predicted), ("gold", gold)):
                counts[setting, operator.name, kind, counter] += value * frequency
    return +counts


def count_operators(
    text: str,
    gold: Iterable[Annotation],
    predicted: Iterable[Annotation],
    operators: Sequence[Operator] = PAPER_OPERATORS,
) -> OperatorCounts:
    """Return the counts of one document."""
    return sum_comparisons(compare_spans(text, gold, predicted, operators), operators)


def score_operators(counts: OperatorCounts) -> dict[str, dict[str, Any]]:
    """`scores[setting][operator]`: percentages and counts under `kinds`, and their means under `macro`."""
    scores: dict[str, dict[str, Any]] = {}
    for setting, operator, kind in sorted({key[:3] for key in counts}):
        correct, predicted, gold = (
            counts[setting, operator, kind, name] for name in ("correct", "predicted", "gold")
        )
        scores.setdefault(setting, {}).setdefault(operator, {"kinds": {}})["kinds"][kind] = {
            "precision": 100 * correct / max(predicted, 1),
            "recall": 100 * correct / max(gold, 1),
            "f1": 200 * correct / (predicted + gold),
            "correct": correct,
            "predicted": predicted,
            "gold": gold,
        }
    for by_operator in scores.values():
        for score in by_operator.values():
            score["macro"] = compute_macro_average(list(score["kinds"].values()))
    return scores


def compute_macro_average(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each measure over kinds, as in the last row of the paper's Table 3."""
    return {measure: fmean(score[measure] for score in scores) for measure in ("precision", "recall", "f1")}


def _count_matches(
    text: str, predicted: list[Span], gold: list[Span], operators: Sequence[Operator]
) -> tuple[int, ...]:
    """For each operator, pair predictions one to one with the sorted `gold` spans, equal spans first."""
    unmatched_gold, unmatched = gold.copy(), []
    for span in predicted:
        index = bisect_left(unmatched_gold, span)
        if unmatched_gold[index : index + 1] == [span]:
            del unmatched_gold[index]
        else:
            unmatched.append(span)
    exact_count = len(predicted) - len(unmatched)
    if not (unmatched and unmatched_gold):
        return (exact_count,) * len(operators)
    starts = [start for start, _ in unmatched_gold]
    max_ends = list(accumulate((end for _, end in unmatched_gold), max))
    match_counts = []
    for operator in operators:
        matched: set[int] = set()
        for span in sorted(unmatched):
            for index in range(bisect_right(max_ends, span[0]), bisect_left(starts, span[1])):
                if index not in matched and operator.is_match(text, span, unmatched_gold[index]):
                    matched.add(index)
                    break
        match_counts.append(exact_count + len(matched))
    return tuple(match_counts)
