"""Log what a finished run's summary says, with a warning for anything that needs attention."""

from typing import Any

from negscope_pipelines.monitoring.log import format_count, log_event

_MIN_DOCUMENTS_FOR_DRIFT_CHECK = 100
_MAX_LISTED_FILES = 5


def log_summary(summary: dict[str, Any], output_directory: str) -> None:
    _log_inputs(summary["inputs"])
    _log_versions(summary["notes"])
    if count := summary["folder"]["outdated_shards"]:
        message = (
            f"kept {format_count(count, 'shard')} of an older negscope, which matched terms and read markup "
            "differently; --overwrite annotates their notes again"
        )
        log_event("outdated", message, "WARNING", count=count)
    for reason, count in summary["rejects"].items():
        log_event("rejected", f"rejected {count:,}: {reason}", "WARNING", reason=reason, count=count)
    for reason, count in summary["skipped_records"].items():
        log_event("skipped_records", f"skipped {count:,}: {reason}", "WARNING", reason=reason, count=count)
    documents = summary["documents"]
    if summary["options"]["terms"] and documents["annotated"] and not summary["counts"]["mentions"]:
        records = format_count(documents["annotated"], "record")
        message = f"no term matched in {records}; check the terms and the text field"
        log_event("no_matches", message, "WARNING")
    elif (
        summary["options"].get("mentions_only")
        and documents["annotated"]
        and not summary["counts"]["mentions"]
    ):
        message = "--mentions-only annotated nothing, as no record has mentions; give --terms or --concept"
        log_event("no_matches", message, "WARNING")
    _log_rate_drift(summary["new"], summary["previous"])
    message = (
        f"annotated {documents['annotated']:,} of {documents['read']:,} records in "
        f"{summary['throughput']['seconds']:.1f} s; results are in {output_directory}"
    )
    log_event("finished", message, **{key: summary[key] for key in ("run", "documents", "shards", "new")})


def _log_inputs(inputs: dict[str, Any]) -> None:
    if count := inputs["skipped"]["count"]:
        files = inputs["skipped"]["files"][:_MAX_LISTED_FILES]
        names = ", ".join(f"{file['source']} ({file['reason']})" for file in files)
        suffix = "; summary.json names more" if count > _MAX_LISTED_FILES else ""
        log_event(
            "skipped", f"skipped {format_count(count, 'file')}: {names}{suffix}", "WARNING", count=count
        )
    if count := inputs["empty"]["count"]:  # a failed export leaves such files
        names = ", ".join(inputs["empty"]["files"][:_MAX_LISTED_FILES])
        log_event(
            "empty", f"found no record in {format_count(count, 'file')}: {names}", "WARNING", count=count
        )
    if count := inputs["not_named"]["count"]:
        message = f"kept the shards of {format_count(count, 'earlier input')} that this run does not name"
        log_event("kept", message, count=count)


def _log_versions(notes: dict[str, Any]) -> None:
    if count := notes["superseded"]:
        message = (
            f"the id of {format_count(count, 'record')} was delivered again; exports and the report use only "
            "the latest version of each note"
        )
        log_event("repeated_ids", message, "WARNING", count=count)
    if count := notes["shared_ids"]["count"]:
        message = (
            f"different notes share an id in {format_count(count, 'file')}, such as "
            f"{notes['shared_ids']['files'][0]}; all are kept, and none can be amended; see --id-field"
        )
        log_event("shared_ids", message, "WARNING", count=count)
    if count := notes["row_number_ids"]["count"]:
        log_event(
            "row_number_ids",
            describe_row_number_ids(notes["row_number_ids"]["files"]),
            "WARNING",
            count=count,
        )
    if count := notes["copies"]["count"]:
        example = notes["copies"]["files"][0]
        message = (
            f"found a duplicate of {format_count(count, 'file')}: {example['source']} is a copy of "
            f"{example['original']}; exports and the report count such notes once"
        )
        log_event("copies", message, "WARNING", count=count)
    if count := notes["retracted"]:
        message = f"exports and the report omit {format_count(count, 'record')} of retracted or deleted notes"
        log_event("retracted", message, count=count)
    if count := notes["erased"]:
        log_event("erased", f"left out {format_count(count, 'erased record')}", count=count)


def describe_row_number_ids(locations: list[str]) -> str:
    return (
        f"the ids of {locations[0]} and {locations[1]} are only row numbers, so different notes have the "
        "same id and no table can be made; annotate again with --overwrite and a unique --id-field, or "
        "rename the id field so that ids are made from each file's name"
    )


def _log_rate_drift(current: dict[str, Any], previous: dict[str, Any] | None) -> None:
    if (
        not previous
        or min(current["documents"]["read"], previous["documents"]["read"]) < _MIN_DOCUMENTS_FOR_DRIFT_CHECK
    ):
        return
    for name, rate in current["rates"].items():
        previous_rate = previous["rates"].get(name, rate)  # an older release may not have measured it
        if abs(rate - previous_rate) > max(0.02, previous_rate / 3):
            message = f"the rate '{name}' went from {previous_rate:.3f} to {rate:.3f} since the last run"
            log_event("jump", message, "WARNING", rate=name, before=previous_rate, now=rate)
