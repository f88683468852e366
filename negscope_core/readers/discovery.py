"""Convert the files, directories, globs and URLs that a user gives to sources."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from negscope_core.errors import InputError, UsageError
from negscope_core.readers.file_types import (
    SUPPORTED_FILES,
    UNKNOWN_TYPE,
    escape_name,
    get_format,
    get_skip_reason,
)
from negscope_core.readers.source import Source
from negscope_core.storage import filesystem
from negscope_core.storage.backends import FileMetadata
from negscope_core.storage.digests import compute_file_digest

Input = filesystem.Location | Source

OUTPUT_SENTINEL = "state/settings.json"  # every output directory has one
_MIN_MEAN_BYTES_FOR_THREADS = 1 << 18


class SkippedFile(NamedTuple):
    source: str
    reason: str


def find_sources(
    inputs: Iterable[Input], excluded_locations: Collection[str] = (), format: str | None = None
) -> tuple[list[Source], list[SkippedFile]]:
    """Return each file once, and the skipped files.

    `excluded_locations` are absolute files and directories. `format` is a value of --format.
    """
    sources: dict[str, Source] = {}
    skipped_files: dict[str, SkippedFile] = {}
    resolve_path = cache(filesystem.make_absolute)
    for location in inputs:
        if isinstance(location, Source):
            sources[location.location] = location
            continue
        items = list(expand_input(os.fspath(location), excluded_locations, format))
        skipped = [item for item in items if isinstance(item, SkippedFile)]
        if len(skipped) == len(items):
            detail = f"; skipped {len(skipped)}, such as {': '.join(skipped[0])}" if skipped else ""
            raise InputError(f"{os.fspath(location)} holds no {SUPPORTED_FILES}{detail}")
        skipped_files |= {item.source: item for item in skipped}
        for source in (item for item in items if isinstance(item, Source)):
            directory, _, name = source.location.rpartition("/")
            is_link = os.path.islink(source.location)
            sources.setdefault(
                resolve_path(source.location) if is_link else f"{resolve_path(directory)}/{name}", source
            )
    unique_sources = sorted(sources.values(), key=lambda source: source.location)
    return unique_sources, [item for location, item in skipped_files.items() if location not in sources]


def compute_digests(sources: list[Source], known_digests: Mapping[FileMetadata, str]) -> None:
    """Set each source's digest. A file is read unless `known_digests` has its current metadata."""
    for source in sources:
        source.digest = source.digest or known_digests.get(source.entry, "")
    pending = [source for source in sources if not source.digest]
    digests = map_sources(lambda source: compute_file_digest(source.entry), pending)
    for source, digest in zip(pending, digests, strict=True):
        source.digest = digest


def map_sources[Result](function: Callable[[Source], Result], sources: list[Source]) -> list[Result]:
    is_large = sum(source.entry.size for source in sources) > len(sources) * _MIN_MEAN_BYTES_FOR_THREADS
    is_remote = any(filesystem.is_remote(source.location) for source in sources)
    return filesystem.map_in_threads(function, sources, is_large or is_remote)


def disambiguate_names(sources: list[Source], reserved_names: Collection[str]) -> None:
    """Lengthen equal names, such as `note.txt` in two directories, so that generated ids stay distinct."""
    has_changed = True
    while has_changed:
        name_counts, has_changed = Counter(source.name for source in sources), False
        for source in sources:
            parts, depth = source.location.lstrip("/").split("/"), source.name.count("/") + 1
            if (name_counts[source.name] > 1 or source.name in reserved_names) and depth < len(parts):
                source.name, has_changed = escape_name("/".join(parts[-depth - 1 :])), True


def expand_input(
    location: str, excluded_locations: Collection[str], format: str | None = None
) -> Iterator[Source | SkippedFile]:
    location = location.removeprefix("file://")
    if not location:
        raise UsageError("an input's name is empty")
    if entry := filesystem.stat_file(location):
        yield _create_named_source(entry, location, format)
        return
    root = filesystem.make_absolute(location)
    if root in excluded_locations:
        raise UsageError(
            f"{location} is both input and output; give -o another directory, which may be inside it"
        )
    is_local_directory = not filesystem.is_remote(location) and os.path.isdir(location)
    if glob.has_magic(location) and not is_local_directory:
        root, entries = _match_glob(location)
    else:
        entries = filesystem.list_files(root)
    if not entries and not is_local_directory:
        cause = "no file matches" if glob.has_magic(location) else "no such file or directory"
        raise InputError(f"{location}: {cause}")
    excluded_prefixes = tuple(
        f"{path}/" for path in excluded_locations if not f"{root}/".startswith(f"{path}/")
    )
    output_prefixes = tuple(
        entry.location.removesuffix(OUTPUT_SENTINEL)
        for entry in entries
        if entry.location.endswith(f"/{OUTPUT_SENTINEL}")
    )
    for entry in entries:
        name = entry.location[len(root) :].lstrip("/")
        if entry.location in excluded_locations or entry.location.startswith(excluded_prefixes):
            continue
        if entry.location.startswith(output_prefixes):
            yield SkippedFile(entry.location, "negscope's own output")
        elif reason := get_skip_reason(name):
            yield SkippedFile(entry.location, reason)
        else:
            yield _create_source(entry, name, format)


def _create_named_source(entry: FileMetadata, location: str, format: str | None) -> Source:
    directory, name = os.path.split(location)  # a link keeps its own name, which tells its format
    entry = entry._replace(location=os.path.join(filesystem.make_absolute(directory or "."), name))
    source = _create_source(entry, name, format)
    if isinstance(source, SkippedFile):
        raise InputError(
            f"{location}: {source.reason}; an input is a {SUPPORTED_FILES}, unless --format says otherwise"
        )
    source.named = True
    return source


def _create_source(entry: FileMetadata, name: str, format_option: str | None) -> Source | SkippedFile:
    if entry.size < 0:
        return SkippedFile(entry.location, "not a regular file")
    if (format := get_format(name, format_option)) is None:
        return SkippedFile(entry.location, UNKNOWN_TYPE)
    return Source(entry, escape_name(name), format)


def _match_glob(pattern: str) -> tuple[str, list[FileMetadata]]:
    """Return the directory above the first wildcard, and the matching files or directories' files."""
    root_length = re.split(r"[*?\[]", pattern)[0].rfind("/") + 1
    root = filesystem.make_absolute(pattern[:root_length] or ".")
    # Beam spells `**/*.gz` as `**.gz`.
    relative_pattern = re.sub(r"\*\*(?=[^/])", "**/*", pattern[root_length:].rstrip("/"))
    if filesystem.is_remote(root):
        return root, [
            entry
            for entry in filesystem.list_files(root)
            if _matches_path(entry.location[len(root) + 1 :].split("/"), relative_pattern.split("/"))
        ]
    entries: set[FileMetadata] = set()
    for name in glob.glob(relative_pattern, root_dir=root, recursive=True):
        entry = filesystem.stat_file(path := os.path.join(root, name))
        entries.update([entry] if entry else filesystem.list_files(path))
    return root, sorted(entries)


def _matches_path(parts: list[str], patterns: list[str]) -> bool:
    if not patterns or not parts:
        return not patterns
    if patterns[0] == "**":
        return _matches_path(parts, patterns[1:]) or _matches_path(parts[1:], patterns)
    return fnmatchcase(parts[0], patterns[0]) and _matches_path(parts[1:], patterns[1:])
