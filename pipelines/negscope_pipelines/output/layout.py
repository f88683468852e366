"""The paths in an output directory."""

import re

from negscope_core.readers.discovery import OUTPUT_SENTINEL
from negscope_core.storage import filesystem

SETTINGS_FILE = OUTPUT_SENTINEL
CONCEPTS_FILE = "state/concepts.jsonl"
ERASURES_FILE = "state/erased.json"
LOCK_FILE = "state/lock"
SUMMARY_FILE = "summary.json"
EVALUATION_FILE = "evaluation.json"
REPORT_FILE = "report.html"
EXPORT_DIRECTORY = "export"
RUNS_DIRECTORY = "runs"
STAGING_DIRECTORY = "state/partial"

# The directory and suffix of each kind of shard file, in order of removal.
SHARD_FILE_LAYOUT = {
    "manifest": ("state/shards", ".json"),
    "annotations": ("annotations", ".jsonl"),
    "rejects": ("rejects", ".jsonl"),
    "index": ("state/shards", ".index"),  # see `note_index`
    "ids": ("state/shards", ".ids"),  # state version 1 had this instead of the index
}
_KIND_BY_LAYOUT = {layout: kind for kind, layout in SHARD_FILE_LAYOUT.items()}
_SHARD_NAME = re.compile(r"[\w-]*-[0-9a-f]{16}-\d{6,}")

type ShardFileSizes = dict[str, dict[str, int]]  # by shard name, then by kind of file


def get_shard_path(output_directory: str, shard_name: str, kind: str) -> str:
    subdirectory, suffix = SHARD_FILE_LAYOUT[kind]
    return f"{output_directory}/{subdirectory}/{shard_name}{suffix}"


def list_shard_files(output_directory: str) -> ShardFileSizes:
    """Return the size of every shard file. Files whose names negscope would not write are omitted."""
    sizes: ShardFileSizes = {}
    for subdirectory in {subdirectory for subdirectory, _ in SHARD_FILE_LAYOUT.values()}:
        prefix = f"{output_directory}/{subdirectory}/"
        for metadata in filesystem.list_files(prefix):
            shard_name, dot, suffix = metadata.location[len(prefix) :].partition(".")
            kind = _KIND_BY_LAYOUT.get((subdirectory, dot + suffix))
            if kind and _SHARD_NAME.fullmatch(shard_name):
                sizes.setdefault(shard_name, {})[kind] = metadata.size
    return sizes


def count_manifests(output_directory: str) -> int:
    subdirectory, suffix = SHARD_FILE_LAYOUT["manifest"]
    files = filesystem.list_files(f"{output_directory}/{subdirectory}")
    return sum(metadata.location.endswith(suffix) for metadata in files)
