"""IGTree (Daelemans, van den Bosch and Weijters 1997), as in TiMBL's `-a1 -w1`."""

from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.learn.gain_ratio import compute_gain_ratios, rank_labels
from negscope_core.learn.symbols import combine_symbols, find_indexes


class IGTree(NamedTuple):
    """A trie over the features in order of gain ratio. The deepest node that matches gives the label.

    Instances are int (instances, features) with nominal values; labels are small non-negative ints.
    """

    feature_order: Array  # int (features,)
    nodes: Array  # uint64 (nodes,), sorted: a hash of the values on the path to each; the root is 0
    majority_labels: Array  # int (nodes,)

    @classmethod
    def fit(cls, instances: Array, labels: Array) -> Self:
        feature_order = np.argsort(-compute_gain_ratios(instances, labels), kind="stable")
        ranked_labels = rank_labels(labels)
        ranks = np.zeros(labels.max() + 1, np.intp)
        ranks[ranked_labels] = np.arange(len(ranked_labels))

        rows = np.arange(len(labels))  # the instances whose node still holds several labels
        paths, parents = np.zeros(len(labels), np.uint64), np.zeros(len(labels), np.intp)
        levels = []
        for depth in range(len(feature_order) + 1):
            if depth:
                paths = _extend_paths(paths, instances[rows, feature_order[depth - 1]])
            nodes, first, node_indexes = np.unique(paths, return_index=True, return_inverse=True)
            counts = np.zeros((len(nodes), len(ranked_labels)), np.intp)
            np.add.at(counts, (node_indexes, ranks[labels[rows]]), 1)
            levels.append((nodes, ranked_labels[counts.argmax(axis=1)], parents[first]))
            mixed = ((counts > 0).sum(axis=1) > 1)[node_indexes]
            rows, paths, parents = rows[mixed], paths[mixed], node_indexes[mixed]
        nodes, majority_labels = _prune_levels(levels)
        by_hash = np.argsort(nodes)
        return cls(feature_order, nodes[by_hash], majority_labels[by_hash])

    def predict(self, instances: Array) -> Array:
        labels = np.full(len(instances), self.majority_labels[0])
        rows, paths = np.arange(len(instances)), np.zeros(len(instances), np.uint64)
        for feature in self.feature_order:
            paths = _extend_paths(paths, instances[rows, feature])
            nodes = find_indexes(self.nodes, paths)
            matched = nodes >= 0
            rows, paths = rows[matched], paths[matched]
            labels[rows] = self.majority_labels[nodes[matched]]
        return labels


def _extend_paths(paths: Array, values: Array) -> Array:
    # The constant keeps a path of zeros apart from the root.
    return combine_symbols(paths, values, np.ones(1, np.uint64))


def _prune_levels(levels: list[tuple[Array, Array, Array]]) -> tuple[Array, Array]:
    """Drop the subtrees that only repeat their parent's label. A level is (nodes, labels, parents)."""
    kept_nodes, kept_majority = [levels[0][0]], [levels[0][1]]
    needed_by_child = np.empty(0, np.intp)
    for depth in range(len(levels) - 1, 0, -1):
        nodes, majority_labels, parent = levels[depth]
        keep = majority_labels != levels[depth - 1][1][parent]
        keep[needed_by_child] = True
        kept_nodes.append(nodes[keep])
        kept_majority.append(majority_labels[keep])
        needed_by_child = parent[keep]
    return np.concatenate(kept_nodes), np.concatenate(kept_majority)
