"""Merge the shard manifests of a run into summary.json, and keep a copy in runs/."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from negscope_core.data.records import SCHEMA_VERSION
from negscope_core.errors import OutputError
from negscope_core.storage import filesystem
from negscope_core.version import __version__
from negscope_pipelines.config import Job
from negscope_pipelines.output.inventory import Inventory
from negscope_pipelines.output.json_files import parse_json, read_json, write_json
from negscope_pipelines.output.layout import RUNS_DIRECTORY, SETTINGS_FILE, SUMMARY_FILE, list_shard_files
from negscope_pipelines.output.line_counts import select_counts, sum_counts
from negscope_pipelines.output.manifests import (
    RESULTS_REVISION,
    ShardManifest,
    group_shards_by_source,
    is_source_complete,
    read_manifests,
)
from negscope_pipelines.output.settings import build_settings
from negscope_pipelines.output.versions import resolve_versions

_STAGE_COUNT_KEYS = ("characters", "tokens", "sentences", "sentences_kept", "cues", "mentions")
_MAX_LISTED_CUES = 20
_MAX_LISTED_FILES = 1000
_MAX_SEARCHED_RUNS = 30


class RunResult(NamedTuple):
    summary: dict[str, Any]
    scores: Counter[str]  # the sum of `Job.scorer` over the run's inputs


@dataclass(frozen=True, slots=True)
class RunMetadata:
    start_time: float
    runner: str
    worker_count: int

    @property
    def run_id(self) -> str:
        return datetime.fromtimestamp(self.start_time, UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def finish_run(job: Job, inventory: Inventory, metadata: RunMetadata) -> RunResult:
    """Check that every source has all its shards, whatever the runner reports, and write the summary."""
    directory = job.output_directory
    file_sizes = list_shard_files(directory)
    for manifest in inventory.existing_shards:
        file_sizes.pop(manifest.name, None)
    new_shards = read_manifests(directory, file_sizes)
    run_shards = inventory.reused_shards + new_shards
    shards_by_source = group_shards_by_source(run_shards)
    for source in inventory.sources:
        if not is_source_complete(shards_by_source[source.location]):
            raise OutputError(f"the run ended without all the shards of {source.location}; run it again")
    model, settings = job.model.load(), build_settings(job)
    directory_summary = _summarize_directory(directory, inventory.existing_shards + new_shards, settings)
    new_counts, new_documents = sum_counts(shard.counts for shard in new_shards), _count_documents(new_shards)
    seconds = time.time() - metadata.start_time
    summary = {
        **_describe_run(metadata, "finished"),
        "model": {"name": model.name, "hash": model.hash, "system": model.system.name, "kinds": model.kinds},
        "options": {key: value for key, value in settings.items() if key not in ("model", "schema_version")},
        **_summarize_shards(run_shards, model.kinds),
        "new": {"documents": new_documents, "rates": _compute_rates(new_documents, new_counts)},
        "previous": _find_previous_rates(directory),
        "inputs": _summarize_inputs(inventory, run_shards),
        "shards": {"written": len(new_shards), "reused": len(inventory.reused_shards)},
        **directory_summary,
        "throughput": {
            "seconds": round(seconds, 3),
            "documents_per_second": round(new_documents["read"] / seconds, 1),
            "characters_per_second": round(new_counts["characters"] / seconds),
        },
    }
    _write_summary(directory, summary)
    return RunResult(summary, sum_counts(shard.scores for shard in run_shards))


def record_failure(job: Job, metadata: RunMetadata, message: str) -> None:
    summary = {**_describe_run(metadata, "failed"), "error": message}
    write_json(f"{job.output_directory}/{RUNS_DIRECTORY}/{metadata.run_id}.json", summary)


def update_summary(output_directory: str, manifests: list[ShardManifest]) -> None:
    """Make the last run's summary, if it finished, count `manifests`, which are all the shards."""
    location = f"{output_directory}/{SUMMARY_FILE}"
    if filesystem.stat_file(location):
        summary = read_json(location)
        summary |= _summarize_shards(manifests, summary["model"]["kinds"])
        summary |= _summarize_directory(output_directory, manifests, summary["options"])
        _write_summary(output_directory, summary)


def check_summary_is_ours(output_directory: str) -> None:
    """Raise OutputError if another program wrote summary.json."""
    location = f"{output_directory}/{SUMMARY_FILE}"
    if filesystem.stat_file(location) is None:
        return
    try:
        summary = parse_json(filesystem.read_bytes(location))
        is_ours = isinstance(summary, dict) and {"negscope", "run", "status"} <= summary.keys()
    except ValueError:  # damaged, if a run has started here
        is_ours = filesystem.stat_file(f"{output_directory}/{SETTINGS_FILE}") is not None
    if not is_ours:
        raise OutputError(f"{location} was not written by negscope; move it, or use another directory")


def _write_summary(output_directory: str, summary: dict[str, Any]) -> None:
    write_json(f"{output_directory}/{RUNS_DIRECTORY}/{summary['run']}.json", summary)
    write_json(f"{output_directory}/{SUMMARY_FILE}", summary)


def _describe_run(metadata: RunMetadata, status: str) -> dict[str, Any]:
    return {
        "schema_version": SCHEMA_VERSION,
        "negscope": __version__,
        "run": metadata.run_id,
        "status": status,
        "started": datetime.fromtimestamp(metadata.start_time, UTC).isoformat(timespec="seconds"),
        "runner": metadata.runner,
        "workers": metadata.worker_count,
    }


def _summarize_shards(manifests: list[ShardManifest], kinds: Sequence[str]) -> dict[str, Any]:
    counts = sum_counts(manifest.counts for manifest in manifests)
    return {
        "documents": _count_documents(manifests),
        "rejects": select_counts("reject/", counts),
        "skipped_records": select_counts("skipped/", counts),
        "counts": {key: counts[key] for key in _STAGE_COUNT_KEYS},
        "kinds": {**dict.fromkeys(kinds, 0), **select_counts("kind/", counts)},
        "sections": select_counts("section/", counts),
        "flags": select_counts("flag/", counts),
        "cues": {
            kind: dict(islice(select_counts(f"cue/{kind}/", counts).items(), _MAX_LISTED_CUES))
            for kind in kinds
        },
    }


def _summarize_inputs(inventory: Inventory, run_shards: list[ShardManifest]) -> dict[str, Any]:
    nonempty = {
        source.location
        for manifest in run_shards
        for source in manifest.sources
        if source.record_count or source.retractions
    }
    not_named = {
        source.location for shard in inventory.retained_shards for source in shard.sources if source.digest
    }
    return {
        "files": len(inventory.sources),
        "skipped": _list_files(
            [{"source": location, "reason": reason} for location, reason in inventory.skipped_files]
        ),
        "empty": _list_files(
            [source.location for source in inventory.sources if source.location not in nonempty]
        ),
        "replaced": _list_files(sorted(inventory.replaced_inputs)),
        "not_named": _list_files(sorted(not_named)),
    }


def _summarize_directory(
    output_directory: str, manifests: list[ShardManifest], settings: dict[str, Any]
) -> dict[str, Any]:
    resolution = resolve_versions(output_directory, manifests, settings["id_field"])
    documents = _count_documents(manifests)
    copies = [{"source": copy, "original": original} for copy, original in sorted(resolution.copies.items())]
    return {
        "repeated_ids": resolution.repeated_count,
        "folder": {
            "shards": len(manifests),
            "outdated_shards": sum(manifest.results_revision < RESULTS_REVISION for manifest in manifests),
            "documents": documents,
        },
        "notes": {
            "current": documents["annotated"] - sum(map(len, resolution.excluded_lines.values())),
            "superseded": resolution.superseded_count,
            "retracted": resolution.retracted_count,
            "copied": resolution.copied_count,
            "erased": sum(source.erased_count for manifest in manifests for source in manifest.sources),
            "copies": _list_files(copies),
            "row_number_ids": _list_files(resolution.row_number_sources),
            "shared_ids": _list_files(resolution.shared_id_sources),
        },
    }


def _list_files(files: list[Any]) -> dict[str, Any]:
    return {"count": len(files), "files": files[:_MAX_LISTED_FILES]}


def _count_documents(manifests: list[ShardManifest]) -> dict[str, int]:
    annotated_count = sum(manifest.annotated_count for manifest in manifests)
    rejected_count = sum(manifest.rejected_count for manifest in manifests)
    return {
        "read": annotated_count + rejected_count,
        "annotated": annotated_count,
        "rejected": rejected_count,
    }


def _compute_rates(documents: dict[str, int], counts: Counter[str]) -> dict[str, float]:
    return {
        "rejected": round(documents["rejected"] / max(documents["read"], 1), 6),
        "negations_per_sentence": round(counts["kind/negation"] / max(counts["sentences"], 1), 6),
    }


def _find_previous_rates(output_directory: str) -> dict[str, Any] | None:
    """Return the `new` section of the last run that read any record."""
    files = filesystem.list_files(f"{output_directory}/{RUNS_DIRECTORY}")
    for file in reversed(files[-_MAX_SEARCHED_RUNS:]):
        try:
            summary = read_json(file.location)
            if summary["new"]["documents"]["read"]:
                return {"run": summary["run"], **summary["new"]}
        except OutputError, KeyError:
            continue
    return None
