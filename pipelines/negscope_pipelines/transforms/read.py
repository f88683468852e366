"""Read a work unit into shards of documents."""

from collections import Counter
from collections.abc import Iterable, Iterator

from negscope_core.data.records import Document, Reject, Retraction, SkippedRecord
from negscope_core.errors import InputError
from negscope_core.readers import dispatch
from negscope_core.readers.source import UNKNOWN_SHARD_COUNT, Record, Source
from negscope_core.storage import filesystem
from negscope_pipelines.config import Job
from negscope_pipelines.output.commit import PendingShard
from negscope_pipelines.output.erasure_list import ID_FIELD, ErasureList, read_erasure_list
from negscope_pipelines.output.json_files import compute_json_digest
from negscope_pipelines.output.manifests import RESULTS_REVISION, ShardManifest, ShardSource, make_shard_name
from negscope_pipelines.output.note_index import build_index, hash_note_id, hash_text
from negscope_pipelines.output.settings import build_settings
from negscope_pipelines.planning.units import WorkUnit


def read_unit(unit: WorkUnit, job: Job) -> Iterator[tuple[PendingShard, list[Document]]]:
    """Yield each of the unit's shards with the documents to annotate, which omit erased notes."""
    settings_digest = compute_json_digest(build_settings(job))
    erasures = read_erasure_list(job.output_directory)
    if unit.read_range is None:
        parts = [(source, dispatch.read_records(source, job.read_options)) for source in unit.sources]
        yield _read_shard(parts, 0, settings_digest, erasures)
        return
    (source,) = unit.sources
    for records in dispatch.read_shards(source, job.read_options, unit.read_range, unit):
        shard, documents = _read_shard([(source, records)], records.index, settings_digest, erasures)
        if unit.source_shard_count == UNKNOWN_SHARD_COUNT:
            shard.manifest.is_last = records.ends_reading
        else:
            shard.manifest.is_last = records.index == unit.source_shard_count - 1
        yield shard, documents


def _read_shard(
    parts: Iterable[tuple[Source, Iterable[Record]]],
    shard_index: int,
    settings_digest: str,
    erasures: ErasureList,
) -> tuple[PendingShard, list[Document]]:
    shard_sources: list[ShardSource] = []
    documents: list[Document] = []
    positions: list[int] = []
    rejects: list[Reject] = []
    skip_counts: Counter[str] = Counter()
    position, has_erasures = 0, bool(erasures)
    for source, records in parts:
        shard_source = ShardSource.from_source(source)
        for record in records:
            if isinstance(record, SkippedRecord):
                skip_counts[f"skipped/{record.reason}"] += 1
                continue
            position += 1
            is_erased = has_erasures and _is_erased(record, erasures)
            if isinstance(record, Document) and not is_erased:
                documents.append(record)
                positions.append(position)
                shard_source.annotated_count += 1
                continue
            # An erased note withdraws its earlier versions too, whose kept fields may differ.
            if isinstance(record, Document | Retraction) and record.id is not None:
                id_hash = hash_note_id(record.id, record.id_namespace)
                shard_source.retractions.append((id_hash, record.version, position))
            if isinstance(record, Retraction) and record.is_deletion:
                continue
            if isinstance(record, Reject) and not is_erased:
                rejects.append(record)
                shard_source.rejected_count += 1
            else:
                shard_source.erased_count += 1
        position += 1
        _check_source_is_unchanged(source)
        shard_sources.append(shard_source)
    manifest = ShardManifest(
        make_shard_name(settings_digest, shard_sources, shard_index),
        settings_digest,
        shard_sources,
        shard_index,
        counts=dict(skip_counts),
        results_revision=RESULTS_REVISION,
    )
    return PendingShard(manifest, rejects, build_index(documents, positions)), documents


def _is_erased(record: Record, erasures: ErasureList) -> bool:
    if isinstance(record, Reject):
        return erasures.matches_fields({ID_FIELD: record.id})
    return erasures.matches_fields({**(record.passthrough_fields or {}), ID_FIELD: record.id}) or (
        bool(erasures.text_hashes) and erasures.matches_text(record.id, hash_text(record.text))
    )


def _check_source_is_unchanged(source: Source) -> None:
    if source.format != "given" and filesystem.has_changed(source.entry):
        raise InputError(f"{source.location} changed while it was being read; run again once it is complete")
