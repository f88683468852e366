"""Draws mentions, notes or patients in one pass over a run's shards, without reading its notes.

Each unit gets a random priority, and the lowest priorities of a stratum are a simple random sample of it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import xxhash

from negscope_core.data.batch import Array
from negscope_core.results.findings import collect_findings
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.review.allocation import Cell, allocate_sample, build_strata

GIVEN_CONCEPT = "(given)"
MIN_BYTES_FOR_PARALLELISM = 200 << 20
_NO_UNIT = 0
_MIN_PRUNING_SIZE = 1 << 18
_CANDIDATE_DTYPE = np.dtype(
    [
        ("cell", np.int32),
        ("shard", np.int32),
        ("record", np.int32),
        ("mention", np.int32),
        ("priority", float),
    ]
)


class Draw(NamedTuple):
    shard: int
    record: int  # the index among the shard's current records
    mention: int | None  # None for the whole record
    weight: float | None  # the inverse of the probability of selection
    rank: int  # the order of review; the records of one unit share it


class Selection(NamedTuple):
    draws: list[Draw]
    population: int
    excluded_count: int = 0  # of records that have no value in the sampled field


def get_concept(mention: Mapping[str, Any], has_terms: bool) -> str:
    """Return the code or term. That of a given mention is not used, because it could quote the note."""
    if has_terms and "code" in mention and isinstance(mention.get("term"), str):
        return str(mention["code"] or mention["term"])
    return GIVEN_CONCEPT


def sample_mentions(shards: Sequence[CurrentShard], size: int, seed: int, has_terms: bool) -> Selection:
    """Draw `size` mentions, stratified by status and concept, in random order."""
    scan = partial(_scan_mentions, seed=seed, has_terms=has_terms, by_confidence=False)
    candidates, cell_sizes = _collect_candidates(scan, shards, size)
    if not cell_sizes:
        return Selection([], 0)
    cell_ids = {cell: index for index, cell in enumerate(cell_sizes)}
    strata = build_strata(cell_sizes, size)
    stratum_sizes = [sum(cell_sizes[cell] for cell in cells) for cells in strata]
    counts = allocate_sample(stratum_sizes, size)
    stratum_ids = np.empty(len(cell_ids), np.int32)
    for index, cells in enumerate(strata):
        stratum_ids[[cell_ids[cell] for cell in cells]] = index
    candidates["cell"] = stratum_ids[candidates["cell"]]
    selected = np.random.default_rng(seed).permutation(_select_lowest(candidates, np.array(counts)))
    draws = [
        Draw(shard, record, mention, stratum_sizes[stratum] / counts[stratum], rank)
        for rank, (stratum, shard, record, mention, _) in enumerate(selected.tolist())
    ]
    return Selection(draws, cell_sizes.total())


def select_least_confident_mentions(shards: Sequence[CurrentShard], size: int, seed: int) -> Selection:
    """Select `size` mentions by ascending confidence. They have no weight."""
    scan = partial(_scan_mentions, seed=seed, has_terms=False, by_confidence=True)
    candidates, cell_sizes = _collect_candidates(scan, shards, size)
    selected = np.sort(candidates, order="priority")[:size]
    draws = [
        Draw(shard, record, mention, None, rank)
        for rank, (_, shard, record, mention, _) in enumerate(selected.tolist())
    ]
    return Selection(draws, cell_sizes.total())


def sample_units(shards: Sequence[CurrentShard], size: int, seed: int, field: str) -> Selection:
    """Draw `size` distinct values of `field`, each with all its records. Memory is 8 bytes a record."""
    hashes = list(_map_shards(partial(_hash_field, field=field, seed=seed), shards))
    units, record_counts = np.unique(np.concatenate([np.zeros(1, np.uint64), *hashes]), return_counts=True)
    population, selected = len(units) - 1, units[1 : size + 1]
    draws = [
        Draw(shard, record, None, population / len(selected), int(selected.searchsorted(values[record])))
        for shard, values in enumerate(hashes)
        for record in np.flatnonzero(np.isin(values, selected)).tolist()
    ]
    return Selection(draws, population, int(record_counts[_NO_UNIT]) - 1)


def _map_shards[Result](
    function: Callable[[CurrentShard], Result], shards: Sequence[CurrentShard]
) -> Iterator[Result]:
    if sum(shard.size for shard in shards) < MIN_BYTES_FOR_PARALLELISM:
        return map(function, shards)
    return joblib.Parallel(n_jobs=-1, return_as="generator")(map(joblib.delayed(function), shards))


def _hash_field(shard: CurrentShard, field: str, seed: int) -> Array:
    """Return uint64 (records,): a seeded hash of each record's value, or _NO_UNIT."""
    values = (header.get(field) for header in shard.iter_headers())
    hashes = [
        _NO_UNIT if value in (None, "") else xxhash.xxh3_64_intdigest(ascii(str(value)).encode(), seed)
        for value in values
    ]
    return np.array(hashes, np.uint64)


def _scan_mentions(
    shard: CurrentShard, seed: int, has_terms: bool, by_confidence: bool
) -> tuple[list[Cell], Array]:
    """Return the shard's cells, and its mentions as candidates whose `cell` indexes that list."""
    cell_ids: dict[Cell, int] = {}
    rows = []
    for record_index, record in enumerate(shard.iter_records()):
        for index, mention in enumerate(collect_findings(record)):
            cell_id = cell_ids.setdefault((mention["status"], get_concept(mention, has_terms)), len(cell_ids))
            rows.append((cell_id, 0, record_index, index, mention["confidence"] or 1))
    candidates = np.array(rows, _CANDIDATE_DTYPE)
    noise = np.random.default_rng([seed, xxhash.xxh3_64_intdigest(shard.name.encode())]).random(len(rows))
    candidates["priority"] = candidates["priority"] + 1e-6 * noise if by_confidence else noise
    return list(cell_ids), candidates


def _collect_candidates(
    scan: Callable[[CurrentShard], tuple[list[Cell], Array]], shards: Sequence[CurrentShard], size: int
) -> tuple[Array, Counter[Cell]]:
    """Return the `size` lowest priorities of each cell, and the cells' sizes in the order of their ids."""
    cell_sizes: Counter[Cell] = Counter()
    cell_ids: dict[Cell, int] = {}
    parts, pending_count = [np.empty(0, _CANDIDATE_DTYPE)], 0
    for shard_index, (cells, candidates) in enumerate(_map_shards(scan, shards)):
        cell_sizes.update(dict(zip(cells, np.bincount(candidates["cell"]).tolist(), strict=True)))
        global_ids = np.array([cell_ids.setdefault(cell, len(cell_ids)) for cell in cells], np.int32)
        candidates["cell"], candidates["shard"] = global_ids[candidates["cell"]], shard_index
        parts.append(candidates)
        pending_count += len(candidates)
        if pending_count > max(len(parts[0]), _MIN_PRUNING_SIZE):
            parts, pending_count = [_select_lowest(np.concatenate(parts), np.full(len(cell_ids), size))], 0
    return _select_lowest(np.concatenate(parts), np.full(len(cell_ids), size)), cell_sizes


def _select_lowest(candidates: Array, limits: Array) -> Array:
    """Return the `limits[cell]` candidates with the lowest priorities in each cell."""
    candidates = candidates[np.lexsort((candidates["priority"], candidates["cell"]))]
    cells = np.ascontiguousarray(candidates["cell"])
    return candidates[np.arange(len(cells)) - cells.searchsorted(cells) < limits[cells]]
