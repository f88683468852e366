"""A work unit is a small description of shards to write. It is all that a runner has to distribute."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

from negscope_core.readers import dispatch
from negscope_core.readers.source import UNKNOWN_SHARD_COUNT, ReadOptions, ShardRange, Source
from negscope_pipelines.output.manifests import ShardManifest

_MAX_STREAM_READERS = 32  # each reader decodes the whole stream, so more would only add decoding
_MIN_GROUP_COUNT = 64  # small files share shards only once there are enough shards for every core
_MAX_GROUP_SIZE = 500
_SMALL_FILE_SHARD_FRACTION = 8  # a file is small if this many fit in a shard


@dataclass(frozen=True, slots=True, repr=False)
class WorkUnit:
    """Either small sources that go whole into one shard, or some shards of one source."""

    sources: tuple[Source, ...]
    size: int  # estimated bytes of its shards, decompressed
    shard_count: int = 1  # estimated
    read_range: range | None = None  # the shards to read through; None for small sources
    assigned_shards: range = range(1)  # the units that share a stream each take every Nth shard
    committed_shards: frozenset[int] = frozenset()
    source_shard_count: int = 1  # or UNKNOWN_SHARD_COUNT

    def __contains__(self, shard_index: object) -> bool:
        return shard_index in self.assigned_shards and shard_index not in self.committed_shards


def create_units(
    sources: list[Source], committed: dict[str, list[ShardManifest]], options: ReadOptions, worker_count: int
) -> list[WorkUnit]:
    """Return units, largest first, for the shards of `sources` that are not in `committed`, by location."""
    ranges_by_source = [(source, dispatch.get_shard_ranges(source, options)) for source in sources]
    total_size = sum(size for _, ranges in ranges_by_source for _, size in ranges)
    # Readers for twice a range's share of the workers, so that no worker is left alone with the last file.
    readers_per_byte = 2 * worker_count / (total_size or 1)
    small_size = options.shard_bytes // _SMALL_FILE_SHARD_FRACTION
    units: list[WorkUnit] = []
    small_sources = []
    for source, ranges in ranges_by_source:
        manifests = committed.get(source.location, [])
        if len(ranges) == 1 and ranges[0].size <= small_size and not manifests:
            small_sources.append((source, ranges[0].size))
        else:
            units += _split_source(source, ranges, manifests, options, readers_per_byte, worker_count)
    units += _group_small_sources(small_sources, options.shard_bytes)
    return sorted(units, key=lambda unit: -unit.shard_count)


def _split_source(
    source: Source,
    ranges: list[ShardRange],
    manifests: list[ShardManifest],
    options: ReadOptions,
    readers_per_byte: float,
    worker_count: int,
) -> Iterator[WorkUnit]:
    committed_indexes = frozenset(manifest.index for manifest in manifests)
    committed_stop = max(committed_indexes, default=-1) + 1
    source_shard_count = min(
        [ranges[-1].shards.stop] + [item.index + 1 for item in manifests if item.is_last]
    )
    for shards, size in ranges:
        shards = range(shards.start, min(shards.stop, source_shard_count))
        is_unbounded = shards.stop == UNKNOWN_SHARD_COUNT
        shard_count = max(ceil(size / options.shard_bytes), 1) if is_unbounded else len(shards)
        reader_count = max(
            min(ceil(readers_per_byte * size), worker_count, shard_count, _MAX_STREAM_READERS), 1
        )
        for reader in range(reader_count):
            assigned = shards[reader::reader_count]
            done = committed_indexes.intersection(
                range(assigned.start, min(assigned.stop, committed_stop), reader_count)
            )
            if len(done) < len(assigned):
                remaining_count = max(len(range(shard_count)[reader::reader_count]) - len(done), 1)
                unit_size = size * remaining_count // shard_count
                yield WorkUnit(
                    (source,), unit_size, remaining_count, shards, assigned, done, source_shard_count
                )


def _group_small_sources(sized_sources: list[tuple[Source, int]], shard_bytes: int) -> Iterator[WorkUnit]:
    max_group_size = min(max(len(sized_sources) // _MIN_GROUP_COUNT, 1), _MAX_GROUP_SIZE)
    group: list[Source] = []
    group_bytes = 0
    for source_count, (source, size) in enumerate(sized_sources, 1):
        group.append(source)
        group_bytes += size
        if len(group) == max_group_size or group_bytes >= shard_bytes or source_count == len(sized_sources):
            yield WorkUnit(tuple(group), group_bytes)
            group, group_bytes = [], 0
