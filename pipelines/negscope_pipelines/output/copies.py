"""Recognize input files that are copies of one another, as opposed to notes that happen to be equal."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_MIN_SHARED_NOTES = 3


class FileContent(NamedTuple):
    location: str
    digest: str
    record_count: int


def find_copies(files: Iterable[FileContent]) -> dict[str, str]:
    """Return the original's location for each copy. Of equal files, the first in `files` is the original.

    Equal files of several records are copies. Two patients can have the same note, so a file of one record
    is a copy only as part of a copied directory tree: most files of one tree, and at least _MIN_SHARED_NOTES
    different ones, are in the other tree under the same relative paths.
    """
    file_by_location = {file.location: file for file in files}
    originals: dict[tuple[str, int, str], str] = {}
    copies: dict[str, str] = {}
    digests_by_roots = defaultdict(set)
    for location, digest, record_count in file_by_location.values():
        name = location.rpartition("/")[2] if record_count == 1 else ""
        original = originals.setdefault((digest, record_count, name), location)
        if original != location and record_count > 1:
            copies[location] = original
        elif original != location and record_count == 1:
            digests_by_roots[_strip_common_suffix(location, original)].add(digest)
    root_pairs = [roots for roots, digests in digests_by_roots.items() if len(digests) >= _MIN_SHARED_NOTES]
    sorted_locations = sorted(file_by_location) if root_pairs else []
    for copy_root, original_root in root_pairs:
        copy_tree, original_tree = (_list_tree(root, sorted_locations) for root in (copy_root, original_root))
        tree_copies = {}
        for file in map(file_by_location.__getitem__, copy_tree):
            original = original_root + file.location.removeprefix(copy_root)
            if file.record_count and file_by_location.get(original) == file._replace(location=original):
                tree_copies[file.location] = original
        if 2 * len(tree_copies) > min(len(copy_tree), len(original_tree)):
            # No file is a copy of its own copy, whichever tree had it first.
            copies.update(pair for pair in tree_copies.items() if pair[1] not in copies)
    return copies


def _strip_common_suffix(first: str, second: str) -> tuple[str, str]:
    """Return the two directories below which both paths are the same."""
    first_parts, second_parts = first.split("/"), second.split("/")
    while first_parts and second_parts and first_parts[-1] == second_parts[-1]:
        del first_parts[-1], second_parts[-1]
    return "/".join(first_parts), "/".join(second_parts)


def _list_tree(directory: str, sorted_locations: list[str]) -> list[str]:
    start, stop = (bisect_left(sorted_locations, directory + chr(ord("/") + offset)) for offset in (0, 1))
    return sorted_locations[start:stop]
