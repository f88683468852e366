"""Recognize an earlier input under a new name, so that its notes are not stored twice."""

from collections import Counter

from negscope_core.readers.source import Source
from negscope_core.storage import filesystem
from negscope_core.storage.decoding import strip_compression_suffix
from negscope_pipelines.output.copies import FileContent, find_copies
from negscope_pipelines.output.manifests import ShardSource


def find_renamed_inputs(sources: list[Source], stored_sources: list[ShardSource]) -> set[str]:
    """Return the stored locations that no longer exist, and that one of `sources` replaces.

    The new file is the old one compressed or decompressed in place, or has its content and its modification
    time, which a move keeps, or is a copy by the rules of `find_copies`. Equal content alone is not enough.
    """
    stored_contents = {(stored.location, stored.digest) for stored in stored_sources}
    new_sources = [source for source in sources if (source.location, source.digest) not in stored_contents]
    named_locations = {source.location for source in sources}
    new_digests = {source.digest for source in new_sources}
    new_uncompressed_names = {strip_compression_suffix(source.location) for source in new_sources}
    candidates = [
        stored
        for stored in stored_sources
        if stored.location not in named_locations
        and (
            stored.digest in new_digests
            or strip_compression_suffix(stored.location) in new_uncompressed_names
        )
    ]
    missing = {
        location
        for location in {stored.location for stored in candidates}
        if filesystem.stat_file(location) is None
    }
    if not missing:
        return set()
    # An object's `modified` is a checksum, which every equal object has.
    new_times = {
        (source.digest, source.entry.modified)
        for source in new_sources
        if not filesystem.is_remote(source.location)
    }
    renamed = {
        stored.location
        for stored in candidates
        if strip_compression_suffix(stored.location) in new_uncompressed_names
        or (stored.digest, stored.metadata.modified) in new_times
    }
    return missing & renamed.union(_find_copied_inputs(new_sources, stored_sources, missing))


def _find_copied_inputs(
    new_sources: list[Source], stored_sources: list[ShardSource], missing: set[str]
) -> set[str]:
    record_counts: Counter[tuple[str, str]] = Counter()
    for stored in stored_sources:
        record_counts[stored.location, stored.digest] += stored.record_count
    old_files = [FileContent(location, digest, count) for (location, digest), count in record_counts.items()]
    count_by_digest = {file.digest: file.record_count for file in old_files}
    new_files = [
        FileContent(source.location, source.digest, count_by_digest.get(source.digest, 0))
        for source in new_sources
    ]
    # The other files take no part, but count towards the size of their directory trees.
    old_files = [file if file.location in missing else file._replace(record_count=0) for file in old_files]
    new_locations = {file.location for file in new_files}
    return {
        copy for copy, original in find_copies(new_files + old_files).items() if original in new_locations
    }
