"""Change a committed shard in place, so that a kill at any moment loses none of its other lines.

The manifest is written first, with the line numbers to remove. A file that still has its recorded size has
not been filtered yet, so whoever next holds the lock can finish the change.
"""

import io
from collections import Counter
from collections.abc import Collection, Mapping

from negscope_core.storage import filesystem
from negscope_pipelines.output.layout import get_shard_path
from negscope_pipelines.output.line_counts import count_output_lines
from negscope_pipelines.output.manifests import ShardManifest
from negscope_pipelines.output.note_index import INDEX_DTYPE, read_index
from negscope_pipelines.output.shard_files import (
    read_shard_file,
    read_shard_lines,
    record_shard_file,
    write_manifest,
    write_shard_file,
)

LINE_KINDS = ("annotations", "rejects")
_ROW_BYTES_BY_KIND = {"index": INDEX_DTYPE.itemsize, "ids": 8}  # these have a row for each annotations line


def needs_update(manifest: ShardManifest) -> bool:
    return manifest.has_pending_changes or "index" not in manifest.file_sizes


def update_shard(output_directory: str, manifest: ShardManifest) -> None:
    """Finish pending removals, remove dropped sources, migrate state version 1, and write `manifest`."""
    if manifest.pending_removals:
        _apply_pending_removals(output_directory, manifest)
    if any(source.is_dropped for source in manifest.sources):
        _remove_dropped_sources(output_directory, manifest)
    if "index" not in manifest.file_sizes:
        _migrate_shard(output_directory, manifest)
    write_manifest(output_directory, manifest)


def erase_lines(
    output_directory: str, manifest: ShardManifest, line_numbers_by_kind: Mapping[str, Collection[int]]
) -> None:
    """Remove lines from an updated shard. Each leaves a retraction, which hides earlier versions."""
    index = read_index(output_directory, manifest)
    for kind, line_numbers in line_numbers_by_kind.items():
        lines = read_shard_lines(output_directory, manifest, kind)
        removed_counts = count_output_lines((lines[number] for number in line_numbers), manifest.counts)
        manifest.counts = dict(Counter(manifest.counts) - removed_counts)
        manifest.pending_removals[kind] = sorted(line_numbers)
        for source, line_range in list(manifest.iter_line_ranges(kind)):
            source_lines = [number for number in line_range if number in line_numbers]
            source.erased_count += len(source_lines)
            if kind == "rejects":
                source.rejected_count -= len(source_lines)
            elif source_lines:
                source.annotated_count -= len(source_lines)
                source.retractions += index[source_lines][["id_hash", "version", "position"]].tolist()
    write_manifest(output_directory, manifest)
    update_shard(output_directory, manifest)


def _remove_dropped_sources(output_directory: str, manifest: ShardManifest) -> None:
    for kind in LINE_KINDS:
        line_ranges = (
            line_range for source, line_range in manifest.iter_line_ranges(kind) if source.is_dropped
        )
        manifest.pending_removals[kind] = [number for line_range in line_ranges for number in line_range]
    manifest.sources = [source for source in manifest.sources if not source.is_dropped]
    manifest.scores, manifest.is_trimmed = {}, True
    write_manifest(output_directory, manifest)
    _apply_pending_removals(output_directory, manifest)


def _apply_pending_removals(output_directory: str, manifest: ShardManifest) -> None:
    for kind, original_size in list(manifest.file_sizes.items()):
        location = get_shard_path(output_directory, manifest.name, kind)
        content = filesystem.read_bytes(location) if filesystem.stat_file(location) else b""
        line_numbers = set(manifest.pending_removals.get(kind if kind in LINE_KINDS else "annotations", ()))
        if len(content) != original_size or not line_numbers:
            record_shard_file(manifest, kind, [content])
            continue
        if row_bytes := _ROW_BYTES_BY_KIND.get(kind):
            rows = [content[offset : offset + row_bytes] for offset in range(0, len(content), row_bytes)]
        else:
            rows = io.BytesIO(content).readlines()
        kept_rows = [row for number, row in enumerate(rows) if number not in line_numbers]
        write_shard_file(output_directory, manifest, kind, [b"".join(kept_rows)])
        if not kept_rows:
            filesystem.remove_file(location)
    manifest.pending_removals = {}
    if manifest.is_trimmed:
        lines = [line for kind in LINE_KINDS for line in read_shard_lines(output_directory, manifest, kind)]
        manifest.counts = dict(count_output_lines(lines, manifest.counts))


def _migrate_shard(output_directory: str, manifest: ShardManifest) -> None:
    """Add the digests and the index of state version 2. The lines stay as they are."""
    write_shard_file(output_directory, manifest, "index", [read_index(output_directory, manifest).tobytes()])
    for kind in LINE_KINDS:
        record_shard_file(manifest, kind, [read_shard_file(output_directory, manifest, kind)])
    del manifest.file_sizes["ids"]
    manifest.file_digests.pop("ids", None)
    write_manifest(output_directory, manifest)
    filesystem.remove_file(get_shard_path(output_directory, manifest.name, "ids"))
