from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.assertion.labels import STATUSES
from negscope_pipelines.review import sampling
from negscope_pipelines.review.allocation import allocate_sample, build_strata

CELLS = st.dictionaries(
    st.tuples(st.sampled_from(STATUSES), st.text("abcdef", max_size=2)), st.integers(1, 500), min_size=1
)


def make_shards(cell_sizes, shard_count=3):
    template = {"affirmed": True, "section": None, "because": [], "confidence": 0.5, "code": None}
    mentions = [
        template | {"status": status, "term": term} for status, term in Counter(cell_sizes).elements()
    ]
    records = [{"mentions": [item], "patient": index % 7 or None} for index, item in enumerate(mentions)]
    parts = [records[index::shard_count] for index in range(shard_count)]
    return [
        SimpleNamespace(name=str(index), size=0, iter_records=part.copy, iter_headers=part.copy)
        for index, part in enumerate(parts)
    ]


@given(CELLS, st.integers(1, 400))
def test_allocate_sample_fills_the_sample_and_covers_every_stratum(cell_sizes, size):
    strata = build_strata(cell_sizes, size)
    sizes = [sum(cell_sizes[cell] for cell in cells) for cells in strata]
    counts = allocate_sample(sizes, size)
    assert sorted(cell for cells in strata for cell in cells) == sorted(cell_sizes)
    assert sum(counts) == min(size, sum(sizes))
    assert all(1 <= count <= limit for count, limit in zip(counts, sizes, strict=True))


def test_sample_mentions_gives_each_mention_an_expected_weight_of_one():
    shards = make_shards({("present", "a"): 30, ("present", "b"): 8, ("negated", "a"): 2})
    weights = Counter()
    for seed in range(400):
        draws = sampling.sample_mentions(shards, 12, seed, True).draws
        assert sum(draw.weight for draw in draws) == pytest.approx(40)
        weights.update({(draw.shard, draw.record): draw.weight for draw in draws})
    assert len(weights) == 40
    assert np.allclose(list(weights.values()), 400, rtol=0.35)


def test_sample_mentions_is_unchanged_by_pruning(monkeypatch):
    shards = make_shards({("present", "a"): 300, ("negated", "b"): 50}, 20)
    expected = sampling.sample_mentions(shards, 10, 0, True)
    monkeypatch.setattr(sampling, "_MIN_PRUNING_SIZE", 1)
    assert sampling.sample_mentions(shards, 10, 0, True) == expected


def test_sample_units_draws_every_record_of_a_patient():
    draws, population, excluded_count = sampling.sample_units(
        make_shards({("present", "a"): 70}), 2, 0, "patient"
    )
    assert (population, excluded_count, {draw.weight for draw in draws}) == (6, 10, {3})
    assert Counter(draw.rank for draw in draws) == {0: 10, 1: 10}
