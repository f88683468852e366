"""The exports, report and scores that negscope derives from an output directory's shards."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from glob import glob
from typing import Any

from negscope_core.storage import filesystem
from negscope_pipelines.output.layout import EVALUATION_FILE, EXPORT_DIRECTORY, REPORT_FILE, RUNS_DIRECTORY

# The default file names of `negscope export`. Other files in that directory may hold a user's corrections.
EXPORT_FILE_PATTERNS = (
    "findings.csv",
    "findings.parquet",
    "note_nlp.csv",
    "Condition.ndjson",
    "by_*.csv",
    "by_*.parquet",
)
# A file of one of these names is negscope's only if it contains these bytes.
_SIGNATURE_BY_FILE = {REPORT_FILE: b"negscope", EVALUATION_FILE: b'"gold_problems"'}
_PARTIAL_FILE_PATTERN = ".*.????????.partial"
_REPEAT_SUFFIX = re.compile(r":\d+$")


def remove_derived_files(output_directory: str) -> list[str]:
    """Remove the files that a change to the shards makes stale, and return their locations."""
    prefix = f"{output_directory}/{EXPORT_DIRECTORY}/"
    locations = [
        file.location
        for file in filesystem.list_files(prefix)
        if "/" not in (name := file.location[len(prefix) :])
        and any(fnmatchcase(name, pattern) for pattern in EXPORT_FILE_PATTERNS)
    ]
    for name, signature in _SIGNATURE_BY_FILE.items():
        location = f"{output_directory}/{name}"
        if filesystem.stat_file(location) and signature in filesystem.read_bytes(location):
            locations.append(location)
    for location in locations:
        filesystem.remove_file(location)
    _remove_partial_files(output_directory)
    return locations


class BratExports:
    """The brat files below the export directory. Each holds a whole note."""

    def __init__(self, output_directory: str) -> None:
        self._stems_by_name = defaultdict(list)
        for file in filesystem.list_files(f"{output_directory}/{EXPORT_DIRECTORY}"):
            stem, suffix = os.path.splitext(file.location)
            if suffix == ".ann":
                from negscope_core.corpora.brat import decode_file_stem

                name = decode_file_stem(os.path.basename(stem))
                for key in {name, _REPEAT_SUFFIX.sub("", name)}:
                    self._stems_by_name[key].append(stem)

    def remove_notes(self, records: Iterable[Mapping[str, Any]]) -> None:
        for record in records if self._stems_by_name else ():
            name = f"{record['id']}:{record['field']}" if "field" in record else record["id"]
            for stem in self._stems_by_name.pop(name, ()):
                filesystem.remove_file(f"{stem}.txt")
                filesystem.remove_file(f"{stem}.ann")


def _remove_partial_files(output_directory: str) -> None:
    """A killed command leaves these on a local disk, beside the file that it was writing."""
    if not filesystem.is_remote(output_directory):
        for subdirectory in ("", "state", EXPORT_DIRECTORY, RUNS_DIRECTORY):
            directory = os.path.join(output_directory, subdirectory)
            for name in glob(_PARTIAL_FILE_PATTERN, root_dir=directory):
                filesystem.remove_file(os.path.join(directory, name))
