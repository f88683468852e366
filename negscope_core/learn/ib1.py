"""IB1 (Aha, Kibler and Albert 1991), as in TiMBL's `-a0 -mO -w1 -dIL`."""

from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.gain_ratio import compute_gain_ratios, rank_labels

BLOCK_SIZE = 128  # stored instances that are compared and pruned together
STRIDE = 4  # features compared between pruning checks
# Weights are integers that add up to this, so that equal distances are exactly equal in any order of summing.
TOTAL_WEIGHT = 1 << 29
INFINITE_DISTANCE = TOTAL_WEIGHT << 1


class IB1(NamedTuple):
    """Nearest neighbours by overlap weighted with gain ratio, with inverse-linear votes.

    All instances at the k nearest *distances* vote. A tie brings in one more distance, and if that ties too,
    the more frequent label wins. Instances are int32 (instances, features) with nominal values, where a
    negative value matches nothing; labels are small non-negative ints.
    """

    feature_order: Array  # int (features,): by descending weight
    weights: Array  # int32 (features, padded to a multiple of STRIDE), in that order
    blocks: Array  # int32 (blocks, padded features, BLOCK_SIZE): the instances in lexicographic order
    ranks: Array  # int32 (instances,): each one's label, as an index into `ranked_labels`
    ranked_labels: Array  # int (labels,)

    @classmethod
    def fit(cls, instances: Array, labels: Array) -> Self:
        ratios = compute_gain_ratios(instances, labels)
        feature_order = np.argsort(-ratios, kind="stable")
        weights = np.zeros(-(-len(feature_order) // STRIDE) * STRIDE, np.int32)
        weights[: len(feature_order)] = np.rint(ratios[feature_order] * (TOTAL_WEIGHT / (ratios.sum() or 1)))
        rows = np.lexsort(instances[:, feature_order[::-1]].T)
        table = np.zeros((-(-len(rows) // BLOCK_SIZE) * BLOCK_SIZE, len(weights)), np.int32)
        table[: len(rows), : len(feature_order)] = instances[rows][:, feature_order]
        blocks = np.ascontiguousarray(table.reshape(-1, BLOCK_SIZE, len(weights)).transpose(0, 2, 1))
        ranked_labels = rank_labels(labels)
        ranks = (labels[rows, None] == ranked_labels).argmax(axis=1).astype(np.int32)
        return cls(feature_order, weights, blocks, ranks, ranked_labels)

    def predict(self, instances: Array, k: int) -> Array:
        queries = np.zeros((len(instances), len(self.weights)), np.int32)
        queries[:, : len(self.feature_order)] = instances[:, self.feature_order]
        return self.ranked_labels[
            _classify_queries(self.blocks, self.ranks, self.weights, queries, k, len(self.ranked_labels))
        ]


@kernel
def _classify_queries(
    blocks: Array, ranks: Array, weights: Array, queries: Array, k: int, label_count: int
) -> Array:
    """int32 (queries,): the rank of each query's label. queries: int32 (queries, padded features)."""
    winners = np.empty(len(queries), np.int32)
    distances = np.empty(BLOCK_SIZE, np.int32)
    nearest = np.empty(k + 1, np.int32)  # one spare distance, for ties
    counts = np.empty((k + 1, label_count), np.int64)
    for index in range(len(queries)):
        query = queries[index]
        nearest[:] = INFINITE_DISTANCE
        counts[:] = 0
        # Starting among the instances that sort beside the query finds close ones early.
        start_block = _find_start_block(blocks, query)
        for step in range(len(blocks)):
            block = (start_block + step) % len(blocks)
            if _compute_distances(blocks[block], weights, query, nearest[k], distances):
                for item in range(min(BLOCK_SIZE, len(ranks) - block * BLOCK_SIZE)):
                    if distances[item] <= nearest[k]:
                        _insert_neighbor(nearest, counts, distances[item], ranks[block * BLOCK_SIZE + item])
        winner, tied = _count_votes(nearest, counts, k)
        if tied:
            wider_winner, tied = _count_votes(nearest, counts, k + 1)
            winner = winner if tied else wider_winner
        winners[index] = winner
    return winners


@inline_kernel
def _find_start_block(blocks: Array, query: Array) -> int:
    """Return the last block whose first instance sorts before `query`."""
    low, high = 0, len(blocks)
    while high - low > 1:
        middle, feature = (low + high) // 2, 0
        while feature < len(query) - 1 and blocks[middle, feature, 0] == query[feature]:
            feature += 1
        if blocks[middle, feature, 0] < query[feature]:
            low = middle
        else:
            high = middle
    return low


@inline_kernel
def _compute_distances(
    block: Array, weights: Array, query: Array, max_distance: int, distances: Array
) -> bool:
    """Fill distances: int32 (BLOCK_SIZE,). Return False as soon as all exceed `max_distance`."""
    for item in range(BLOCK_SIZE):
        distances[item] = 0
    for first in range(0, len(weights), STRIDE):
        for feature in range(first, first + STRIDE):
            value, weight = query[feature], weights[feature]
            for item in range(BLOCK_SIZE):
                distances[item] += weight * (block[feature, item] != value)
        min_distance = distances[0]
        for item in range(BLOCK_SIZE):
            min_distance = min(min_distance, distances[item])
        if min_distance > max_distance:
            return False
    return True


@inline_kernel
def _insert_neighbor(nearest: Array, counts: Array, distance: int, rank: int) -> None:
    """Count a neighbor whose `distance` is at most the last of `nearest`, which stays sorted."""
    index = 0
    while nearest[index] < distance:
        index += 1
    if nearest[index] != distance:
        for later in range(len(nearest) - 1, index, -1):
            nearest[later] = nearest[later - 1]
            for label in range(counts.shape[1]):
                counts[later, label] = counts[later - 1, label]
        nearest[index] = distance
        for label in range(counts.shape[1]):
            counts[index, label] = 0
    counts[index, rank] += 1


@inline_kernel
def _count_votes(nearest: Array, counts: Array, k: int) -> tuple[int, bool]:
    """Return the winning rank at the `k` nearest distances, and whether it tied."""
    equal_votes = k == 1 or nearest[k - 1] == INFINITE_DISTANCE  # as in TiMBL, a missing distance is infinite
    winner, max_votes, tied = 0, -1, False
    for label in range(counts.shape[1]):
        votes = 0
        for index in range(k):
            # Dudani's weight, without the denominator that all votes share.
            votes += counts[index, label] * (1 if equal_votes else nearest[k - 1] - nearest[index])
        if votes >= max_votes:
            tied = votes == max_votes
            winner, max_votes = winner if tied else label, votes
    return winner, tied
