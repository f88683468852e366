"""Decide which lines of an output directory are current.

A delivery is one record of an input: a note, with a line for each text field, or a retraction. Only the
latest delivery of an id is current. The result depends on the shards alone, not on the runs that wrote them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from negscope_core.storage import filesystem
from negscope_pipelines.output import id_checks
from negscope_pipelines.output.copies import FileContent, find_copies
from negscope_pipelines.output.delivery_order import LATEST, sort_by_delivery
from negscope_pipelines.output.manifests import ShardManifest, ShardSource
from negscope_pipelines.output.note_index import INDEX_DTYPE, NoteIndex, read_index

type Deliveries = NDArray[np.void]

_DELIVERY_DTYPE = np.dtype(
    [
        *INDEX_DTYPE.descr,
        ("source", np.int32),  # index into the list of sources
        ("shard", np.int32),  # index into the list of manifests, which has each source's shards in order
        ("line", np.int32),  # its first line in the shard
        ("line_count", np.int32),  # 0 for a retraction
    ]
)
_MAX_HASHES_PER_PASS = 1 << 23
_INDEX_READ_BATCH_SIZE = 16
_DELETION_DIRECTORY = "/deleted/"  # of a FHIR bulk export


@dataclass(slots=True)
class VersionResolution:
    excluded_lines: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # sorted, by shard name
    # Numbers of lines. The last three add up to the excluded ones.
    repeated_count: int = 0
    superseded_count: int = 0
    retracted_count: int = 0
    copied_count: int = 0
    copies: dict[str, str] = field(default_factory=dict)  # the original's location, by the copy's
    # Locations whose ids do not identify notes. None of their lines supersedes another or is superseded.
    row_number_sources: list[str] = field(default_factory=list)
    shared_id_sources: list[str] = field(default_factory=list)


def resolve_versions(
    output_directory: str, manifests: list[ShardManifest], id_field: str | None
) -> VersionResolution:
    manifests = sorted(manifests, key=lambda manifest: manifest.name)
    sources = _merge_sources(manifests)
    source_indexes = {source.location: index for index, source in enumerate(sources)}
    files = (FileContent(source.location, source.digest, source.record_count) for source in sources)
    resolution = VersionResolution(copies=find_copies(files))
    deliveries = _read_repeated_deliveries(output_directory, manifests, source_indexes)
    resolution.repeated_count = _count_repeated_lines(deliveries)

    deliveries = deliveries[
        ~np.isin(deliveries["source"], [source_indexes[copy] for copy in resolution.copies])
    ]
    row_number_sources: list[int]
    if id_checks.is_patient_or_visit_field(id_field):
        row_number_sources, shared_id_sources = [], np.unique(deliveries["source"]).tolist()
    else:
        row_number_sources, shared_id_sources = _check_ids(output_directory, manifests, sources, deliveries)
    resolution.row_number_sources = sorted(sources[index].location for index in row_number_sources)
    resolution.shared_id_sources = sorted(sources[index].location for index in shared_id_sources)
    deliveries = deliveries[~np.isin(deliveries["source"], row_number_sources + shared_id_sources)]

    _assign_deletion_versions(output_directory, manifests, sources, deliveries)
    latest = _find_latest_deliveries(deliveries, sources)
    is_outdated = latest != np.arange(len(deliveries))
    is_retracted = deliveries["line_count"][latest] == 0
    resolution.retracted_count = int(deliveries["line_count"][is_retracted].sum())
    resolution.superseded_count = int(deliveries["line_count"][is_outdated & ~is_retracted].sum())
    resolution.copied_count = sum(sources[source_indexes[copy]].annotated_count for copy in resolution.copies)
    resolution.excluded_lines = _list_excluded_lines(manifests, deliveries[is_outdated], resolution.copies)
    return resolution


def _merge_sources(manifests: list[ShardManifest]) -> list[ShardSource]:
    """Return one entry for each input file, with the counts of all its shards, from oldest to newest."""
    by_location: dict[str, ShardSource] = {}
    for source in (source for manifest in manifests for source in manifest.sources):
        if total := by_location.get(source.location):
            source = replace(
                total,
                annotated_count=total.annotated_count + source.annotated_count,
                rejected_count=total.rejected_count + source.rejected_count,
                erased_count=total.erased_count + source.erased_count,
            )
        by_location[source.location] = source
    return sorted(by_location.values(), key=lambda source: (source.delivery_time, source.location))


def _iter_indexes(output_directory: str, manifests: list[ShardManifest]) -> Iterator[NoteIndex]:
    for group in batched(manifests, _INDEX_READ_BATCH_SIZE, strict=False):
        yield from filesystem.map_in_threads(
            lambda manifest: read_index(output_directory, manifest),
            group,
            filesystem.is_remote(output_directory),
        )


def _list_deliveries(manifest: ShardManifest, index: NoteIndex) -> Deliveries:
    """`source` indexes `manifest.sources`, and `shard` is unset."""
    first_lines = np.flatnonzero(np.diff(index["position"].astype(np.int64), prepend=-1))
    notes = np.zeros(len(first_lines), _DELIVERY_DTYPE)
    for column in INDEX_DTYPE.names or ():
        notes[column] = index[column][first_lines]
    source_ends = np.cumsum([source.annotated_count for source in manifest.sources])
    notes["source"] = np.searchsorted(source_ends, first_lines, side="right")
    notes["line"], notes["line_count"] = first_lines, np.diff(first_lines, append=len(index))
    retractions = [
        (id_hash, version, 0, position, source_index, 0, 0, 0)
        for source_index, source in enumerate(manifest.sources)
        for id_hash, version, position in source.retractions
    ]
    return np.concatenate([notes, np.array(retractions, _DELIVERY_DTYPE)]) if retractions else notes


def _read_repeated_deliveries(
    output_directory: str, manifests: list[ShardManifest], source_indexes: dict[str, int]
) -> Deliveries:
    """Return the deliveries whose id has several, sorted by id hash, source and position in the source."""
    repeated_hashes = _find_repeated_hashes(output_directory, manifests)
    parts = [np.empty(0, _DELIVERY_DTYPE)]
    for shard, index in enumerate(_iter_indexes(output_directory, manifests) if len(repeated_hashes) else ()):
        rows = _list_deliveries(manifests[shard], index)
        matches = np.searchsorted(repeated_hashes, rows["id_hash"]) % len(repeated_hashes)
        rows = rows[repeated_hashes[matches] == rows["id_hash"]]
        rows["source"] = np.take(
            [source_indexes[item.location] for item in manifests[shard].sources], rows["source"]
        )
        rows["shard"] = shard
        parts.append(rows)
    rows = np.concatenate(parts)
    return rows[np.lexsort([rows[column] for column in ("position", "shard", "source", "id_hash")])]


def _find_repeated_hashes(output_directory: str, manifests: list[ShardManifest]) -> NDArray[np.uint64]:
    """Return the sorted id hashes that occur twice. Each pass takes a partition, which bounds the memory."""
    pass_count = sum(manifest.annotated_count for manifest in manifests) // _MAX_HASHES_PER_PASS + 1
    repeated = []
    for partition in range(pass_count):
        parts = [np.empty(0, np.uint64)]
        for manifest, index in zip(manifests, _iter_indexes(output_directory, manifests), strict=True):
            hashes = _list_deliveries(manifest, index)["id_hash"]
            parts.append(hashes[hashes % pass_count == partition])
        hashes = np.concatenate(parts)
        hashes.sort()
        repeated.append(hashes[1:][hashes[1:] == hashes[:-1]])
    return np.unique(np.concatenate(repeated))


def _count_repeated_lines(deliveries: Deliveries) -> int:
    notes = deliveries[deliveries["line_count"] > 0]
    return int(notes["line_count"][1:][notes["id_hash"][1:] == notes["id_hash"][:-1]].sum())


def _check_ids(
    output_directory: str, manifests: list[ShardManifest], sources: list[ShardSource], deliveries: Deliveries
) -> tuple[list[int], list[int]]:
    """Return the sources whose ids are row numbers that collide, and those whose notes share ids."""
    unversioned = deliveries[(deliveries["version"] == 0) & (deliveries["line_count"] > 0)]
    candidates = {sources[index].location: index for index in np.unique(unversioned["source"]).tolist()}
    first_shards = [
        manifest
        for manifest in manifests
        if manifest.index == 0 and any(source.location in candidates for source in manifest.sources)
    ]
    numbered_sources = []
    for manifest, index in zip(first_shards, _iter_indexes(output_directory, first_shards), strict=True):
        for source, lines in manifest.iter_line_ranges():
            if source.location in candidates and len(lines) > 1:
                sample = index["id_hash"][lines.start : lines.stop][: id_checks.ROW_NUMBER_SAMPLE_SIZE]
                skipped_count = source.record_count - source.annotated_count
                if id_checks.is_row_number_sequence(list(dict.fromkeys(sample.tolist())), skipped_count):
                    numbered_sources.append(candidates[source.location])
    line_counts = np.array([source.annotated_count for source in sources], np.int64)
    return (
        id_checks.find_row_number_collisions(unversioned, numbered_sources),
        id_checks.find_sources_with_shared_ids(unversioned, line_counts),
    )


def _assign_deletion_versions(
    output_directory: str, manifests: list[ShardManifest], sources: list[ShardSource], deliveries: Deliveries
) -> None:
    """A bulk export's deletions have no version, but are no older than the notes beside their directory.

    Give each deletion the highest version of those notes. If that precedes every version of its id, it cannot
    be the time of the deletion, which is then left to the order of the files.
    """
    rows = np.flatnonzero((deliveries["version"] == 0) & (deliveries["line_count"] == 0))
    row_sources = deliveries["source"][rows].tolist()
    export_by_source = {
        index: sources[index].location.rpartition(_DELETION_DIRECTORY)[0] for index in set(row_sources)
    }
    version_by_export = dict.fromkeys(filter(None, export_by_source.values()), 0)
    if not version_by_export:
        return
    for manifest, index in zip(manifests, _iter_indexes(output_directory, manifests), strict=True):
        for source, lines in manifest.iter_line_ranges():
            if (export := source.location.rpartition("/")[0]) in version_by_export:
                versions = index["version"][lines.start : lines.stop]
                version_by_export[export] = int(versions.max(initial=version_by_export[export]))
    versions = np.array(
        [version_by_export.get(export_by_source[index], 0) for index in row_sources], np.int64
    )
    group_starts, groups = _group_by_id(deliveries)
    known_versions = np.where(deliveries["version"] == 0, np.iinfo(np.int64).max, deliveries["version"])
    follows_a_version = versions >= np.minimum.reduceat(known_versions, group_starts)[groups[rows]]
    deliveries["version"][rows[follows_a_version]] = versions[follows_a_version]


def _group_by_id(deliveries: Deliveries) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the first index of each id in sorted `deliveries`, and the number of each delivery's id."""
    is_group_start = np.concatenate([[True], deliveries["id_hash"][1:] != deliveries["id_hash"][:-1]])
    return np.flatnonzero(is_group_start), np.cumsum(is_group_start) - 1


def _find_latest_deliveries(deliveries: Deliveries, sources: list[ShardSource]) -> NDArray[np.int64]:
    """Return, for each delivery, the index of the latest one with its id.

    The highest version wins. Equal versions, and a delivery without a version against the highest one, are
    decided by the order of the files and of the records in a file.
    """
    if not len(deliveries):
        return np.empty(0, np.int64)
    source_indexes = {sources[index].location: index for index in np.unique(deliveries["source"]).tolist()}
    # A file of nothing but retractions follows the notes that it withdraws, even if it was saved first.
    times = {
        location: sources[index].delivery_time if sources[index].annotated_count else LATEST
        for location, index in source_indexes.items()
    }
    ranks = np.zeros(len(sources), np.int32)
    ranks[[source_indexes[location] for location in sort_by_delivery(times)]] = np.arange(len(times))
    # Stable, so each source's records stay in order.
    order = np.lexsort([ranks[deliveries["source"]], deliveries["id_hash"]])
    group_starts, groups = _group_by_id(deliveries)
    versions = deliveries["version"][order]
    is_candidate = (versions == 0) | (versions == np.maximum.reduceat(versions, group_starts)[groups])
    last_candidates = np.maximum.reduceat(np.where(is_candidate, np.arange(len(order)), 0), group_starts)
    return order[last_candidates][groups]


def _list_excluded_lines(
    manifests: list[ShardManifest], outdated: Deliveries, copies: dict[str, str]
) -> dict[str, NDArray[np.int64]]:
    parts = defaultdict(list)
    outdated = outdated[np.argsort(outdated["shard"])]
    bounds = np.searchsorted(outdated["shard"], np.arange(len(manifests) + 1))
    for manifest, start, stop in zip(manifests, bounds[:-1], bounds[1:], strict=True):
        rows = outdated[start:stop]
        for offset in range(rows["line_count"].max(initial=0)):
            parts[manifest.name].append(rows["line"][rows["line_count"] > offset] + offset)
        for source, lines in manifest.iter_line_ranges() if copies else ():
            if source.location in copies and lines:
                parts[manifest.name].append(np.arange(lines.start, lines.stop))
    return {name: np.sort(np.concatenate(arrays, dtype=np.int64)) for name, arrays in parts.items()}
