"""Describe a plan to the user."""

from collections.abc import Iterator

from negscope_core.readers.source import Source
from negscope_pipelines.monitoring.log import format_count, log_event
from negscope_pipelines.planning.plan import Plan

_MAX_LISTED_FILES = 10


def log_plan(plan: Plan) -> None:
    file_count, reused_count = len(plan.inventory.sources), len(plan.inventory.reused_shards)
    message = (
        f"input files: {file_count:,}; shards to write: about {plan.shard_count:,}; reused: {reused_count:,}"
    )
    log_event("started", message, files=file_count, shards=plan.shard_count, reused=reused_count)
    if locations := [source.location for source in _get_pending_tables(plan) if not _get_id_field(source)]:
        message = f"{locations[0]} has no id field, so ids are made from its name; see --id-field"
        log_event("made_up_ids", message, files=len(locations))


def format_plan(plan: Plan, estimated_seconds: float, worker_count: int) -> Iterator[str]:
    """Yield the lines that `--dry-run` prints."""
    inventory = plan.inventory
    files = format_count(len(inventory.sources), "file")
    yield f"Input:     {files}, of which {len(plan.pending_sources):,} to annotate"
    for source in _get_pending_tables(plan)[:_MAX_LISTED_FILES]:
        text_fields = ", ".join(name for _, name in source.layout.fields.texts)
        yield f"           {source.location} (text: {text_fields}; id: {_get_id_field(source) or 'made up'})"
    yield f"Skipped:   {format_count(len(inventory.skipped_files), 'file')}"
    for location, reason in inventory.skipped_files[:_MAX_LISTED_FILES]:
        yield f"           {location} ({reason})"
    yield f"To write:  about {format_count(plan.shard_count, 'shard')}, from {plan.size / 1e6:,.1f} MB"
    yield f"Reused:    {format_count(len(inventory.reused_shards), 'shard')}"
    yield f"Removed:   {format_count(len(inventory.removed_shards), 'shard')}"
    retained = format_count(len(inventory.retained_shards), "shard")
    yield f"Left:      {retained} of inputs that this run does not name"
    duration = (
        f"{estimated_seconds / 60:,.0f} min"
        if estimated_seconds > 120
        else f"{max(estimated_seconds, 1):.0f} s"
    )
    yield f"Estimate:  {duration} on {format_count(worker_count, 'worker')} as fast as this machine"


def _get_pending_tables(plan: Plan) -> list[Source]:
    return [source for source in plan.pending_sources if hasattr(source.layout, "fields")]


def _get_id_field(source: Source) -> str | None:
    fields = source.layout.fields
    return None if fields.id_unseen else fields.id
