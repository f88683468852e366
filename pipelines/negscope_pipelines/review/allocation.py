"""Strata for a sample of mentions, and each stratum's sample size."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence

MAX_STRATIFIED_CONCEPTS = 25

Cell = tuple[str, str]  # a predicted status and a concept


def build_strata(cell_sizes: Mapping[Cell, int], sample_size: int) -> list[list[Cell]]:
    """Group the cells by status, with separate strata for as many frequent concepts as the sample allows."""
    concept_sizes: Counter[str] = Counter()
    for (_, concept), size in sorted(cell_sizes.items()):
        concept_sizes[concept] += size
    for concept_count in range(MAX_STRATIFIED_CONCEPTS, -1, -1):
        separate = {concept for concept, _ in concept_sizes.most_common(concept_count)}
        strata: dict[tuple[str, str | None], list[Cell]] = {}
        for status, concept in sorted(cell_sizes):
            strata.setdefault((status, concept if concept in separate else None), []).append(
                (status, concept)
            )
        if 2 * len(strata) <= sample_size:
            break
    return list(strata.values()) if len(strata) <= sample_size else [sorted(cell_sizes)]


def allocate_sample(stratum_sizes: Sequence[int], sample_size: int) -> list[int]:
    """Return each stratum's sample size: at least one, and at most the whole stratum.

    The shares average proportional allocation, which suits overall estimates, and square-root allocation,
    which favours rare statuses and concepts. The Sainte-Lague method rounds them.
    """
    total, root_total = sum(stratum_sizes), sum(map(math.sqrt, stratum_sizes))
    shares = [size / total + math.sqrt(size) / root_total for size in stratum_sizes]
    counts = [1] * len(shares)
    heap = [(1.5 / share, index) for index, share in enumerate(shares) if stratum_sizes[index] > 1]
    heapq.heapify(heap)
    for _ in range(min(sample_size, total) - len(counts)):
        _, index = heapq.heappop(heap)
        counts[index] += 1
        if counts[index] < stratum_sizes[index]:
            heapq.heappush(heap, ((counts[index] + 0.5) / shares[index], index))
    return counts
