"""Remove notes from an output directory: from its shards, its exports and its report."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from negscope_core.errors import OutputError, UsageError
from negscope_core.storage import filesystem
from negscope_pipelines.monitoring.log import format_count, log_event
from negscope_pipelines.output import summary
from negscope_pipelines.output.derived_files import BratExports, remove_derived_files
from negscope_pipelines.output.erasure_list import (
    GENERATED_ROW_ID,
    ID_FIELD,
    ErasureList,
    hash_value,
    read_erasure_list,
    write_erasure_list,
)
from negscope_pipelines.output.json_files import parse_line_header
from negscope_pipelines.output.layout import SUMMARY_FILE, list_shard_files
from negscope_pipelines.output.lock import lock_output_directory
from negscope_pipelines.output.manifests import ShardManifest, ShardSource, read_manifests
from negscope_pipelines.output.note_index import UNKNOWN_TEXT_HASH, hash_note_id, read_index
from negscope_pipelines.output.settings import read_settings, write_settings
from negscope_pipelines.output.shard_files import (
    read_shard_lines,
    remove_shards,
    reset_staging_directory,
    select_intact_shards,
)
from negscope_pipelines.output.shard_updates import LINE_KINDS, erase_lines, needs_update, update_shard

_ERASE_RUN_ID = "erase"  # as the owner, it stops the workers of a remote job that is still running


@dataclass(slots=True)
class ErasureResult:
    line_count: int = 0  # of annotations and of rejects
    removed_files: list[str] = field(default_factory=list)
    unmatched_count: int = 0  # values that no line had
    missing_input_count: int = 0


def erase_values(output_directory: str, field_name: str, values: Collection[str]) -> ErasureResult:
    """Erase every version of the notes whose id or kept field is in `values`, now and in later runs."""
    kept_fields = _read_annotation_settings(output_directory)["keep"]
    if field_name != ID_FIELD and field_name not in kept_fields:
        choices = ", ".join([ID_FIELD, *kept_fields])
        raise UsageError(f"--by {field_name}: the run kept no such field; the choices are {choices}")
    with _open_shards_for_update(output_directory) as manifests:
        erasures = read_erasure_list(output_directory)
        unique_texts = (
            _find_unique_texts(output_directory, manifests, values) if field_name == ID_FIELD else {}
        )
        erasures.text_hashes.update(*unique_texts.values())
        hashes = erasures.hashes_by_field.setdefault(field_name, set())
        hashes.update(hash_value(value) for value in values if value not in unique_texts)
        erasures.is_pending = True
        write_erasure_list(output_directory, erasures)
        headers, removed_files = apply_erasure_list(output_directory, manifests, erasures)
    matched_hashes = {hash_value(header[field_name]) for header in headers if field_name in header}
    unmatched_count = sum(hash_value(value) not in matched_hashes for value in values)
    return ErasureResult(len(headers), removed_files, unmatched_count=unmatched_count)


def erase_missing_inputs(output_directory: str) -> ErasureResult:
    """Erase the lines of input files that no longer exist. The retractions in those files stay in force."""
    _read_annotation_settings(output_directory)
    with _open_shards_for_update(output_directory) as manifests:
        locations = list({source.location for item in manifests for source in item.sources if source.digest})
        files = filesystem.map_in_threads(
            filesystem.stat_file, locations, any(map(filesystem.is_remote, locations))
        )
        missing = {location for location, file in zip(locations, files, strict=True) if file is None}
        result = ErasureResult(missing_input_count=len(missing))
        if missing:
            result.removed_files = remove_derived_files(output_directory)
        brat_exports = BratExports(output_directory)
        for manifest in [
            item for item in manifests if any(source.location in missing for source in item.sources)
        ]:
            lines = read_shard_lines(output_directory, manifest, "annotations")
            for source, line_numbers in list(manifest.iter_line_ranges()):
                if source.location in missing:
                    brat_exports.remove_notes(parse_line_header(lines[number]) for number in line_numbers)
                    result.line_count += source.annotated_count + source.rejected_count
                    source.is_dropped = True
                    if source.retractions:  # without a digest, the file counts as changed if it returns
                        remainder = ShardSource(
                            source.metadata, source.name, "", retractions=source.retractions
                        )
                        manifest.sources.append(remainder)
            if all(source.is_dropped for source in manifest.sources):
                remove_shards(output_directory, [manifest.name])
                manifests.remove(manifest)
            else:
                update_shard(output_directory, manifest)
    return result


def apply_erasure_list(
    output_directory: str, manifests: list[ShardManifest], erasures: ErasureList
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the headers of the erased lines, and the derived files removed. The caller holds the lock."""
    brat_exports = BratExports(output_directory)
    erased_headers: list[dict[str, Any]] = []
    removed_files: list[str] = []
    for manifest in manifests:
        matches = {kind: _match_lines(output_directory, manifest, kind, erasures) for kind in LINE_KINDS}
        if any(matches.values()):
            if not erased_headers:
                removed_files = remove_derived_files(output_directory)
            brat_exports.remove_notes(matches["annotations"].values())
            erase_lines(output_directory, manifest, matches)
            erased_headers += (header for headers in matches.values() for header in headers.values())
    write_erasure_list(output_directory, replace(erasures, is_pending=False))
    return erased_headers, removed_files


def _match_lines(
    output_directory: str, manifest: ShardManifest, kind: str, erasures: ErasureList
) -> dict[int, dict[str, Any]]:
    """Return the header of each erased line, by line number."""
    headers = map(parse_line_header, read_shard_lines(output_directory, manifest, kind))
    if kind == "rejects":
        ids = ({ID_FIELD: header.get("id")} for header in headers)
        return {number: header for number, header in enumerate(ids) if erasures.matches_fields(header)}
    text_hashes = read_index(output_directory, manifest)["text_hash"].tolist()
    return {
        number: header
        for number, header in enumerate(headers)
        if erasures.matches_fields(header) or erasures.matches_text(header["id"], text_hashes[number])
    }


def _read_annotation_settings(output_directory: str) -> dict[str, Any]:
    settings = read_settings(output_directory)
    if settings is None:
        raise OutputError(f"{output_directory} is not an output directory of negscope")
    if settings["scorer"]:
        raise UsageError(f"{output_directory} holds an evaluation; edit the gold files and evaluate again")
    return settings


@contextmanager
def _open_shards_for_update(output_directory: str) -> Iterator[list[ShardManifest]]:
    """Lock the directory and yield its intact shards. Afterwards, update the summary to match the list."""
    with lock_output_directory(output_directory):
        settings = _read_annotation_settings(output_directory)
        summary.check_summary_is_ours(output_directory)
        write_settings(output_directory, settings, _ERASE_RUN_ID)
        reset_staging_directory(output_directory)
        file_sizes = list_shard_files(output_directory)
        manifests = select_intact_shards(
            output_directory, read_manifests(output_directory, file_sizes), file_sizes
        )
        if damaged_shards := file_sizes.keys() - {manifest.name for manifest in manifests}:
            # These cannot be searched, and could hold the notes.
            filesystem.remove_file(f"{output_directory}/{SUMMARY_FILE}")
            remove_derived_files(output_directory)
            remove_shards(output_directory, damaged_shards)
            message = (
                f"removed {format_count(len(damaged_shards), 'damaged shard')}; rerun `negscope annotate`"
            )
            log_event("damaged", message, "WARNING", count=len(damaged_shards))
        for manifest in filter(needs_update, manifests):
            update_shard(output_directory, manifest)
        yield manifests
        summary.update_summary(output_directory, manifests)


def _find_unique_texts(
    output_directory: str, manifests: list[ShardManifest], note_ids: Collection[str]
) -> dict[str, set[int]]:
    """Return the text hashes of those `note_ids` that were made from a row number, if no other note has them.

    Such an id passes to another note when a row above it is deleted, so the text identifies the note better.
    """
    source_names = {source.name for manifest in manifests for source in manifest.sources}
    id_by_hash = {
        hash_note_id(note_id): note_id
        for note_id in note_ids
        if (match := GENERATED_ROW_ID.fullmatch(note_id)) and match[1] in source_names
    }
    if not id_by_hash:
        return {}
    id_hashes = np.array(list(id_by_hash), np.uint64)
    texts_by_id = defaultdict(set)
    for index in (read_index(output_directory, manifest) for manifest in manifests):
        for row in index[np.isin(index["id_hash"], id_hashes)]:
            texts_by_id[id_by_hash[int(row["id_hash"])]].add(int(row["text_hash"]))
    text_hashes = np.array(list(set().union(*texts_by_id.values())), np.uint64)
    shared_texts = {UNKNOWN_TEXT_HASH}
    for index in (read_index(output_directory, manifest) for manifest in manifests):
        is_other_note = np.isin(index["text_hash"], text_hashes) & ~np.isin(index["id_hash"], id_hashes)
        shared_texts.update(index["text_hash"][is_other_note].tolist())
    return {note_id: texts for note_id, texts in texts_by_id.items() if texts.isdisjoint(shared_texts)}
