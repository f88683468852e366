"""IB1 and IGTree, by their definitions and against TiMBL itself."""

import os
import shutil

import numpy as np
import pytest

from benchmarks.timbl import IGTREE, find_disagreements, run_timbl
from negscope_core.learn.gain_ratio import compute_gain_ratios
from negscope_core.learn.ib1 import IB1
from negscope_core.learn.igtree import IGTree

needs_timbl = pytest.mark.skipif(
    not shutil.which("timbl") and not os.environ.get("CI"), reason="needs Debian's timbl package"
)


def make_table(*rows):
    return np.array(rows, np.int32)


def make_noisy_task(seed, size, features):
    """Skewed values, repeated instances that disagree, and queries with values never seen."""
    random = np.random.default_rng(seed)
    values = random.geometric(random.uniform(0.2, 0.7, features), (size + 200, features)).astype(np.int32)
    labels = np.where(
        random.random(len(values)) < 0.3, random.integers(0, 3, len(values)), values[:, :2].sum(1) % 3
    )
    queries = np.where(random.random((200, features)) < 0.05, -1, values[size:]).astype(np.int32)
    return values[:size], labels[:size], queries


TASKS = [(0, 40, 3), (1, 300, 4), (2, 1500, 9), (3, 700, 22)]


@needs_timbl
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("k", [1, 3, 7])
def test_ib1_matches_timbl(task, k):
    instances, labels, queries = make_noisy_task(*task)
    ours = IB1.fit(instances, labels).predict(queries, k)
    assert find_disagreements(instances, labels, queries, ours, k, window=100) == []


@needs_timbl
def test_find_disagreements_detects_different_k():
    instances, labels, queries = make_noisy_task(*TASKS[1])
    ours = IB1.fit(instances, labels).predict(queries[:40], k=1)
    assert find_disagreements(instances, labels, queries[:40], ours, k=7, window=100)


@needs_timbl
@pytest.mark.parametrize("task", TASKS)
def test_igtree_matches_timbl(task):
    instances, labels, queries = make_noisy_task(*task)
    theirs, _ = run_timbl(instances, labels, queries, IGTREE)
    assert IGTree.fit(instances, labels).predict(queries).tolist() == theirs.tolist()


def test_gain_ratio_discounts_a_feature_with_many_values():
    instances = make_table([0, 0, 0, 7], [0, 1, 1, 7], [1, 2, 0, 7], [1, 3, 1, 7])
    assert compute_gain_ratios(instances, np.array([0, 0, 1, 1])).tolist() == [1, 0.5, 0, 0]


def test_ib1_counts_all_instances_at_k_distances():
    instances = make_table([0, 1], [0, 2], [0, 3], [1, 4], [1, 5], [1, 6], [1, 7])
    learner = IB1.fit(instances, np.array([0, 1, 1, 0, 0, 0, 0]))
    assert learner.predict(make_table([0, -1]), k=1).tolist() == [1]


def test_ib1_gives_kth_distance_zero_weight():
    learner = IB1.fit(make_table([0], [1], [1], [1]), np.array([1, 0, 0, 0]))
    assert learner.predict(make_table([0], [-1]), k=2).tolist() == [1, 0]


def test_igtree_predicts_from_deepest_match_and_prunes_redundant_nodes():
    instances = make_table([0, 0], [0, 0], [0, 1], [1, 0], [1, 1], [1, 1], [1, 1])
    tree = IGTree.fit(instances, np.array([1, 1, 2, 0, 0, 0, 0]))
    assert tree.predict(make_table([0, 1], [0, 9], [9, 1], [1, 0])).tolist() == [2, 1, 0, 0]
    assert len(tree.nodes) == 3
