"""One label a token for all slots. Fillers may nest, so a label gives the token's role in each slot."""

from collections import Counter

import numpy as np

from negscope_core.data.batch import Array

OUTSIDE, BEGINS, CONTINUES = range(3)
_MIN_NESTED_COUNT = 8  # rarer role combinations get no label: decoding is quadratic in labels


def label_tokens(fillers: Array, slot_count: int, token_count: int) -> tuple[Array, Array]:
    """int32 (tokens,): labels; and int8 (labels, slots): their roles. Label 0 is outside every filler.

    fillers: int (fillers, 3), slot, first token and stop.
    """
    roles: dict[int, list[tuple[int, int]]] = {}  # the longest filler's comes first
    for slot, first, stop in sorted(fillers.tolist(), key=lambda filler: (filler[1] - filler[2], filler[0])):
        for token in range(first, stop):
            if slot not in dict(roles.setdefault(token, [])):
                roles[token].append((slot, BEGINS if token == first else CONTINUES))
    frequency = Counter(frozenset(combination) for combination in roles.values())
    label_by_roles: dict[frozenset[tuple[int, int]], int] = {frozenset(): 0}
    labels = np.zeros(token_count, np.int32)
    for token, combination in roles.items():
        chosen = frozenset(
            combination if frequency[frozenset(combination)] >= _MIN_NESTED_COUNT else combination[:1]
        )
        labels[token] = label_by_roles.setdefault(chosen, len(label_by_roles))
    table = np.zeros((len(label_by_roles), slot_count), np.int8)
    for chosen, label in label_by_roles.items():
        for slot, role in chosen:
            table[label, slot] = role
    return labels, table
