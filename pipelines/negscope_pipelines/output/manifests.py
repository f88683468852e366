"""Shard manifests. A shard is committed once its manifest exists, which is written after its other files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from negscope_core.readers.source import Source
from negscope_core.storage import filesystem
from negscope_core.storage.backends import FileMetadata
from negscope_pipelines.output.json_files import compute_json_digest, parse_json
from negscope_pipelines.output.layout import ShardFileSizes, get_shard_path

# Raise this in a release that gives other lines for the same input and settings. Shards of 0.1.0 have 1.
RESULTS_REVISION = 2

# The attribute behind each JSON key. The keys are a file format; an absent key means the attribute's default.
_SOURCE_ATTRIBUTE_BY_KEY = {
    "entry": "metadata",
    "name": "name",
    "digest": "digest",
    "annotated": "annotated_count",
    "rejected": "rejected_count",
    "dropped": "is_dropped",
    "erased": "erased_count",
    "delivered": "delivery_time",
    "retractions": "retractions",
}
_MANIFEST_ATTRIBUTE_BY_KEY = {
    "name": "name",
    "settings": "settings_digest",
    "members": "sources",
    "index": "index",
    "last": "is_last",
    "sizes": "file_sizes",
    "counts": "counts",
    "scores": "scores",
    "trimmed": "is_trimmed",
    "digests": "file_digests",
    "removing": "pending_removals",
    "revision": "results_revision",
}


@dataclass(slots=True)
class ShardSource:
    """One input file's part of a shard: consecutive lines of its annotations and of its rejects."""

    metadata: FileMetadata
    name: str
    digest: str
    annotated_count: int = 0
    rejected_count: int = 0
    is_dropped: bool = False  # its lines are to be removed from the shard
    erased_count: int = 0
    delivery_time: int = 0  # a local file's st_mtime_ns when this content was annotated
    retractions: list[tuple[int, int, int]] = field(default_factory=list)  # id hash, version, position

    def __post_init__(self) -> None:
        if not self.delivery_time and self.metadata.modified.isdigit():
            self.delivery_time = int(self.metadata.modified)

    @classmethod
    def from_source(cls, source: Source) -> ShardSource:
        return cls(source.entry, source.name, source.digest)

    @property
    def location(self) -> str:
        return self.metadata.location

    @property
    def record_count(self) -> int:
        return self.annotated_count + self.rejected_count + self.erased_count


@dataclass(slots=True)
class ShardManifest:
    """Describes a shard, which holds one range of one source, or several small sources whole."""

    name: str
    settings_digest: str
    sources: list[ShardSource]
    index: int  # among its source's shards
    is_last: bool = True
    file_sizes: dict[str, int] = field(default_factory=dict)  # by kind; an empty file is not written
    counts: dict[str, int] = field(default_factory=dict)  # `count_batch`'s, and `reject/<reason>`
    scores: dict[str, float] = field(default_factory=dict)
    is_trimmed: bool = False  # it has lost sources, its scores, and the counts that need the text
    file_digests: dict[str, str] = field(default_factory=dict)  # by kind
    pending_removals: dict[str, list[int]] = field(default_factory=dict)  # line numbers, by kind of file
    results_revision: int = 1

    @property
    def annotated_count(self) -> int:
        return sum(source.annotated_count for source in self.sources)

    @property
    def rejected_count(self) -> int:
        return sum(source.rejected_count for source in self.sources)

    @property
    def has_pending_changes(self) -> bool:
        return bool(self.pending_removals) or any(source.is_dropped for source in self.sources)

    def iter_line_ranges(self, kind: str = "annotations") -> Iterator[tuple[ShardSource, range]]:
        """Yield each source with its line numbers in the file of this `kind`."""
        start = 0
        for source in self.sources:
            stop = start + (source.rejected_count if kind == "rejects" else source.annotated_count)
            yield source, range(start, stop)
            start = stop

    def to_bytes(self) -> bytes:
        sources = [_to_json_object(source, _SOURCE_ATTRIBUTE_BY_KEY) for source in self.sources]
        return json.dumps({**_to_json_object(self, _MANIFEST_ATTRIBUTE_BY_KEY), "members": sources}).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> ShardManifest:
        manifest = parse_json(content)
        for source in manifest["members"]:
            source["entry"] = FileMetadata(*source["entry"])
        manifest["members"] = [
            ShardSource(**_to_arguments(source, _SOURCE_ATTRIBUTE_BY_KEY)) for source in manifest["members"]
        ]
        return cls(**_to_arguments(manifest, _MANIFEST_ATTRIBUTE_BY_KEY))


def make_shard_name(settings_digest: str, sources: list[ShardSource], index: int) -> str:
    """The name is deterministic, so a work unit that runs twice leaves one shard."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", sources[0].name.partition(".")[0]).strip("_")[-40:]
    identities = [(source.location, source.name, source.digest) for source in sources]
    return f"{stem or 'notes'}-{compute_json_digest([settings_digest, identities])}-{index:06d}"


def read_manifests(output_directory: str, file_sizes: ShardFileSizes) -> list[ShardManifest]:
    """Return the manifests of the shards in `file_sizes`, sorted by name. Damaged ones are omitted."""

    def read_manifest(shard_name: str) -> ShardManifest | None:
        content = filesystem.read_bytes(get_shard_path(output_directory, shard_name, "manifest"))
        try:
            return ShardManifest.from_bytes(content)
        except ValueError, KeyError, TypeError, AttributeError:
            return None

    shard_names = sorted(name for name, sizes in file_sizes.items() if "manifest" in sizes)
    manifests = filesystem.map_in_threads(read_manifest, shard_names, filesystem.is_remote(output_directory))
    return [manifest for manifest in manifests if manifest]


def has_expected_sizes(manifest: ShardManifest, file_sizes: ShardFileSizes) -> bool:
    return all(file_sizes[manifest.name].get(kind, 0) == size for kind, size in manifest.file_sizes.items())


def group_shards_by_source(manifests: Iterable[ShardManifest]) -> defaultdict[str, list[ShardManifest]]:
    """Return the manifests that hold a part of each input location."""
    by_location = defaultdict(list)
    for manifest in manifests:
        for source in manifest.sources:
            by_location[source.location].append(manifest)
    return by_location


def is_source_complete(manifests: list[ShardManifest]) -> bool:
    """Whether `manifests`, which belong to one source, are all of its shards."""
    return any(manifest.is_last and manifest.index == len(manifests) - 1 for manifest in manifests)


def _to_json_object(instance: object, attribute_by_key: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, attribute) for key, attribute in attribute_by_key.items()}


def _to_arguments(json_object: Mapping[str, Any], attribute_by_key: Mapping[str, str]) -> dict[str, Any]:
    return {attribute_by_key[key]: value for key, value in json_object.items()}
