"""The raw counts behind every score. They are additive, so batches, shards and folds merge exactly."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from negscope_core.data.batch import Array

# Notes are hashed into this many buckets, which are the clusters of an interval, so memory is bounded.
BUCKET_COUNT = 1000
CALIBRATION_BIN_COUNT = 10
CONFIDENCE_SCALE = 1_000_000  # confidences are summed as integers, so the order of addition has no effect
MAX_ERRORS = 500

Key = tuple[str, ...]
RankedError = tuple[int, dict[str, Any]]


def _create_buckets() -> Array:
    return np.zeros(BUCKET_COUNT, np.int64)


@dataclass(slots=True, eq=False)
class Counts:
    # int64 (BUCKET_COUNT,) by (group, name, counter). The groups are "all", "kind", "flag" and "error",
    # and "status", whose keys are ("status", gold status, predicted status).
    bucketed: defaultdict[Key, Array] = field(default_factory=lambda: defaultdict(_create_buckets))
    # Counts without an interval: ("cue", kind, words, counter), ("bin", kind, index, counter) or
    # ("operator", *a key of OperatorCounts).
    plain: Counter[Key] = field(default_factory=Counter)
    # Ranks are hashes, so the lowest are a uniform sample that is independent of the order of merging.
    errors: list[RankedError] = field(default_factory=list)

    def __iadd__(self, other: Counts) -> Counts:
        for key, buckets in other.bucketed.items():
            self.bucketed[key] += buckets
        self.plain.update(other.plain)
        self.add_errors(other.errors)
        return self

    def __add__(self, other: Counts) -> Counts:
        total = Counts()
        total += self
        total += other
        return total

    def add_rows(self, group: str, name: str, counters: Sequence[str], rows: Sequence[Sequence[int]]) -> None:
        """Add `rows`, each a bucket index followed by a value for each of `counters`."""
        buckets, *columns = np.array(rows, np.int64).T
        for counter, column in zip(counters, columns, strict=True):
            if column.any():
                np.add.at(self.bucketed[group, name, counter], buckets, column)

    def add_errors(self, errors: Iterable[RankedError]) -> None:
        self.errors = sorted([*self.errors, *errors], key=_get_error_sort_key)[:MAX_ERRORS]

    def sum_buckets(self, group: str, names: Iterable[str], counter: str) -> Array:
        """Return int64 (BUCKET_COUNT,): one counter, summed over `names`."""
        keys = [(group, name, counter) for name in names]
        return sum((self.bucketed[key] for key in keys if key in self.bucketed), _create_buckets())

    def get_total(self, group: str, name: str, counter: str) -> int:
        return int(self.sum_buckets(group, [name], counter).sum())

    def to_dict(self) -> dict[str, int]:
        """Return integers under JSON keys, as shard manifests store and add them. An error is a key."""
        values = dict(Counter(json.dumps(["error", *entry]) for entry in self.errors))
        values |= {json.dumps(["plain", *key]): count for key, count in self.plain.items()}
        for key, buckets in self.bucketed.items():
            suffix, indexes = json.dumps(key)[1:], np.flatnonzero(buckets)
            names = [f"[{index}, {suffix}" for index in indexes.tolist()]
            values.update(zip(names, buckets[indexes].tolist(), strict=True))
        return values

    @classmethod
    def from_dict(cls, values: Mapping[str, int]) -> Counts:
        """The inverse of `to_dict`, also for a sum of its results."""
        counts, errors = cls(), []
        for (prefix, *key), count in zip(json.loads(f"[{','.join(values)}]"), values.values(), strict=True):
            if prefix == "error":
                errors += [(key[0], key[1])] * count
            elif prefix == "plain":
                counts.plain[tuple(key)] = count
            else:
                counts.bucketed[tuple(key)][prefix] = count
        counts.add_errors(errors)
        return counts


def _get_error_sort_key(entry: RankedError) -> tuple[int, str]:
    return entry[0], repr(entry[1])
