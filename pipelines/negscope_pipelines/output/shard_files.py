"""Write, read, verify and remove the files of a shard. Each file appears whole or not at all."""

import io
import os
from collections.abc import Collection

import xxhash

from negscope_core.errors import OutputError
from negscope_core.storage import filesystem
from negscope_pipelines.output.json_files import parse_json
from negscope_pipelines.output.layout import (
    SHARD_FILE_LAYOUT,
    STAGING_DIRECTORY,
    ShardFileSizes,
    get_shard_path,
)
from negscope_pipelines.output.manifests import ShardManifest, has_expected_sizes


def write_shard_file(output_directory: str, manifest: ShardManifest, kind: str, chunks: list[bytes]) -> None:
    """Write the file unless it is empty, and record it in `manifest`, which the caller writes later."""
    record_shard_file(manifest, kind, chunks)
    if manifest.file_sizes[kind]:
        _write_file(output_directory, manifest.name, kind, chunks)


def record_shard_file(manifest: ShardManifest, kind: str, chunks: list[bytes]) -> None:
    digest = xxhash.xxh3_64()
    for chunk in chunks:
        digest.update(chunk)
    manifest.file_sizes[kind], manifest.file_digests[kind] = sum(map(len, chunks)), digest.hexdigest()


def write_manifest(output_directory: str, manifest: ShardManifest) -> None:
    _write_file(output_directory, manifest.name, "manifest", [manifest.to_bytes()])


def read_shard_file(output_directory: str, manifest: ShardManifest, kind: str) -> bytes:
    """Return the file's content. Raise OutputError if it differs from what `manifest` records."""
    if not manifest.file_sizes[kind]:
        return b""
    location = get_shard_path(output_directory, manifest.name, kind)
    content = filesystem.read_bytes(location)
    if kind in manifest.file_digests and xxhash.xxh3_64_hexdigest(content) != manifest.file_digests[kind]:
        raise create_damage_error(location)
    return content


def read_shard_lines(output_directory: str, manifest: ShardManifest, kind: str) -> list[bytes]:
    return io.BytesIO(read_shard_file(output_directory, manifest, kind)).readlines()


def create_damage_error(location: str) -> OutputError:
    return OutputError(f"{location} is damaged or altered; rerun `negscope annotate` to write it again")


def select_intact_shards(
    output_directory: str, manifests: list[ShardManifest], file_sizes: ShardFileSizes
) -> list[ShardManifest]:
    """Return the shards whose files match their digests, and those that a killed run was changing."""

    def is_intact(manifest: ShardManifest) -> bool:
        if manifest.has_pending_changes:
            return True
        if not has_expected_sizes(manifest, file_sizes):
            return False
        try:
            for kind in manifest.file_sizes:
                content = read_shard_file(output_directory, manifest, kind)
                if not manifest.file_digests and kind != "ids":  # state version 1 has no digests
                    for line in io.BytesIO(content):
                        parse_json(line)
        except OutputError, ValueError:
            return False
        return True

    results = filesystem.map_in_threads(is_intact, manifests, filesystem.is_remote(output_directory))
    return [manifest for manifest, result in zip(manifests, results, strict=True) if result]


def remove_shards(output_directory: str, shard_names: Collection[str]) -> None:
    for kind in SHARD_FILE_LAYOUT:
        locations = [get_shard_path(output_directory, name, kind) for name in shard_names]
        filesystem.map_in_threads(filesystem.remove_file, locations, filesystem.is_remote(output_directory))


def reset_staging_directory(output_directory: str) -> None:
    """Leave an empty directory for partial files. Object storage needs none."""
    if filesystem.is_remote(output_directory):
        return
    os.makedirs(f"{output_directory}/{STAGING_DIRECTORY}", exist_ok=True)
    for metadata in filesystem.list_files(f"{output_directory}/{STAGING_DIRECTORY}"):
        filesystem.remove_file(metadata.location)


def _write_file(output_directory: str, shard_name: str, kind: str, chunks: list[bytes]) -> None:
    location = get_shard_path(output_directory, shard_name, kind)
    filesystem.write_bytes(location, chunks, f"{output_directory}/{STAGING_DIRECTORY}")
