"""Present records that are already in memory, such as a gold corpus, as a source."""

from collections.abc import Iterable

import xxhash

from negscope_core.data.records import Document
from negscope_core.readers.source import Chunks, ReadOptions, Record, ShardRange, Source
from negscope_core.storage.backends import FileMetadata

# Corpora are small and some systems slow, so shards are small enough to give every core some.
_SHARD_CHARS = 1 << 18


def create_memory_source(name: str, records: Iterable[Record]) -> Source:
    """A later source with the same `name` replaces this one in an output directory."""
    shards: list[list[Record]] = [[]]
    digest, size = xxhash.xxh3_128(), 0
    for record in records:
        if size >= len(shards) * _SHARD_CHARS:
            shards.append([])
        shards[-1].append(record)
        digest.update(ascii(record).encode())
        size += _estimate_size(record)
    return Source(
        FileMetadata(name, size, digest.hexdigest()), name, "given", True, digest.hexdigest(), shards
    )


def probe_layout(source: Source, options: ReadOptions) -> list[list[Record]]:
    return source.layout


def get_shard_ranges(source: Source, options: ReadOptions) -> list[ShardRange]:
    return [
        ShardRange(range(index, index + 1), sum(map(_estimate_size, shard)))
        for index, shard in enumerate(source.layout)
    ]


def iter_chunks(source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
    for index in range(shards.start, min(shards.stop, len(source.layout))):
        yield index, source.layout[index].copy


def _estimate_size(record: Record) -> int:
    return 16 + (len(record.text) if isinstance(record, Document) else 0)
