"""Pair output records with their notes, by reading the run's input again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.readers import dispatch
from negscope_core.readers.discovery import Input, compute_digests, find_sources
from negscope_core.readers.source import UNKNOWN_SHARD_COUNT, ReadOptions, Source
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.manifests import ShardSource
from negscope_pipelines.output.note_index import UNKNOWN_TEXT_HASH, hash_text, read_index


def join_notes(
    shards: list[CurrentShard], inputs: Iterable[Input], options: ReadOptions, partial: bool
) -> Iterator[tuple[dict[str, Any], Document]]:
    """Check `inputs` now, and return a lazy iterator of each current record with its note."""
    sources, skipped_files = find_sources(
        inputs, {shard.output_directory for shard in shards}, options.format
    )
    stored_sources = [source for shard in shards for source in shard.manifest.sources]
    # A companion such as README.txt was annotated if the run named it.
    stored_locations = {source.location for source in stored_sources}
    companions = [file.source for file in skipped_files if file.source in stored_locations]
    sources += find_sources(companions, format=options.format)[0]
    compute_digests(sources, {source.metadata: source.digest for source in stored_sources})
    by_digest = {source.digest: source for source in sources}
    missing = [
        source
        for shard in shards
        for source in _iter_current_sources(shard)
        if source.digest not in by_digest
    ]
    if missing and not (partial and any(source.digest in by_digest for source in stored_sources)):
        raise InputError(
            f"--input is not the same input as the run's: {missing[0].location} is missing or has changed"
        )
    needed_shards = [shard for shard in shards if shard.line_count]
    return _iter_pairs(needed_shards, by_digest, options)


def _iter_current_sources(shard: CurrentShard) -> Iterator[ShardSource]:
    for source, lines in shard.manifest.iter_line_ranges():
        start, stop = shard.excluded_lines.searchsorted((lines.start, lines.stop))
        if stop - start < len(lines):
            yield source


def _iter_pairs(
    shards: list[CurrentShard], by_digest: dict[str, Source], options: ReadOptions
) -> Iterator[tuple[dict[str, Any], Document]]:
    # The shards of one source differ only in the last part of their names.
    for _, group in groupby(shards, lambda shard: shard.name.rpartition("-")[0]):
        source_shards = list(group)
        first = source_shards[0].manifest
        is_whole = first.index == 0 and first.is_last
        shard_indexes = None if is_whole else {shard.manifest.index for shard in source_shards}
        stored_lines = (line for shard in source_shards for line in _iter_stored_lines(shard, by_digest))
        for _, source_lines in groupby(stored_lines, lambda line: line[0].location):
            notes = None
            for stored_source, record, text_hash, is_current in source_lines:
                if notes is None:
                    source = replace(by_digest[stored_source.digest], name=stored_source.name)
                    notes = _read_notes(source, options, shard_indexes)
                note = _find_note(notes, record, text_hash)
                if note is None:
                    raise InputError(
                        f"{stored_source.location} is not read as the run read it; if negscope has been "
                        "upgraded since, annotate again with --overwrite"
                    )
                if is_current:
                    yield record, note


def _iter_stored_lines(
    shard: CurrentShard, by_digest: dict[str, Source]
) -> Iterator[tuple[ShardSource, dict[str, Any], int, bool]]:
    """Yield the source, record, text hash and `is_current` of each line whose input is needed and given."""
    locations = {source.location for source in _iter_current_sources(shard) if source.digest in by_digest}
    if not locations:
        return
    text_hashes = read_index(shard.output_directory, shard.manifest)["text_hash"].tolist()
    lines, excluded_lines = shard.read_stored_lines(), set(shard.excluded_lines.tolist())
    for source, line_numbers in shard.manifest.iter_line_ranges():
        for number in line_numbers if source.location in locations else ():
            is_current = number not in excluded_lines
            yield source, shard.parse_line(lines[number], not is_current), text_hashes[number], is_current


def _read_notes(source: Source, options: ReadOptions, shard_indexes: set[int] | None) -> Iterator[Document]:
    dispatch.probe_source(source, options)
    for shard in dispatch.read_shards(source, options, range(UNKNOWN_SHARD_COUNT), shard_indexes):
        yield from (record for record in shard if isinstance(record, Document))


def _find_note(notes: Iterator[Document], record: dict[str, Any], text_hash: int) -> Document | None:
    """Advance `notes` past any that were erased, to the note of `record`."""
    for note in notes:
        if note.id == record["id"] and text_hash in (UNKNOWN_TEXT_HASH, hash_text(note.text)):
            return note
    return None
