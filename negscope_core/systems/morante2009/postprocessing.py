"""The rules of the paper's example (2), which turn FIRST and LAST labels into one block of words."""

from collections.abc import Sequence

NONE, FIRST, LAST = range(3)


def resolve_scope(labels: Sequence[int], signal_first: int, signal_last: int) -> tuple[int, int]:
    """Return the scope's first and last word. Like every gold scope, it contains its signal."""
    first, last = apply_rules(labels, signal_first, signal_last)
    return min(first, signal_first), max(last, signal_last)


def apply_rules(labels: Sequence[int], signal_first: int, signal_last: int) -> tuple[int, int]:
    """The six rules, numbered in the paper's order. `labels` has one item for each word of the sentence."""
    firsts = [word for word, label in enumerate(labels) if label == FIRST]
    lasts = [word for word, label in enumerate(labels) if label == LAST]
    match firsts, lasts:
        case [first], [last] if first < last:  # 1
            return first, last
        case [first], []:  # 2
            return first, first
        case [first], _:  # 4; with no LAST after the FIRST, the paper is silent and rule 2 applies
            return first, next((last for last in lasts if last > first), first)
        case _, [last] if last >= signal_first:  # 3 and 5
            return signal_first, last
        case _:  # 6, which also covers the remaining cases
            return signal_first, next((last for last in lasts if last > signal_last), signal_last)
