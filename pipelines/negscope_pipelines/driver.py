"""Run a job, from the inputs that a user names to summary.json."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from negscope_core.errors import NegscopeError
from negscope_core.readers.discovery import Input, SkippedFile, find_sources
from negscope_core.readers.source import Source
from negscope_core.storage import filesystem
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.monitoring.log import log_compilation, log_event
from negscope_pipelines.monitoring.redaction import redact_error
from negscope_pipelines.monitoring.run_events import log_summary
from negscope_pipelines.output.lock import lock_output_directory
from negscope_pipelines.output.preparation import prepare_output_directory
from negscope_pipelines.output.shard_files import reset_staging_directory
from negscope_pipelines.output.summary import RunMetadata, RunResult, finish_run, record_failure
from negscope_pipelines.planning.description import format_plan, log_plan
from negscope_pipelines.planning.plan import make_plan
from negscope_pipelines.runners import Runner, create_runner
from negscope_pipelines.transforms.in_process import load_kernels, measure_seconds_per_character


@log_compilation()
def run_job(inputs: Iterable[Input], job: Job, runner_options: RunnerOptions) -> RunResult | None:
    """Return None if Beam's options ask only to validate the job, or to write it as a template."""
    start_time = time.time()
    sources, skipped_files, job, runner = _resolve_job(list(inputs), job, runner_options)
    metadata = RunMetadata(start_time, runner.name, runner.worker_count)
    job = replace(job, run_id=metadata.run_id)
    if runner.only_validates:
        runner.run(job, make_plan(sources, skipped_files, job, runner.worker_count), metadata)
        log_event("validated", "the job is valid; nothing was submitted or written")
        return None
    with lock_output_directory(job.output_directory):
        plan = make_plan(sources, skipped_files, job, runner.worker_count)
        prepare_output_directory(job, plan.inventory, adds_shards=bool(plan.units))
        log_plan(plan)
        try:
            runner.run(job, plan, metadata)
            result = None if runner.is_detached else finish_run(job, plan.inventory, metadata)
        except BaseException as error:
            message = str(redact_error(error)) if isinstance(error, Exception) else "interrupted"
            with suppress(NegscopeError, OSError):
                reset_staging_directory(job.output_directory)
                record_failure(job, metadata, message)
            raise
    if result is not None:
        log_summary(result.summary, job.output_directory)
    return result


@log_compilation()
def describe_plan(inputs: Iterable[Input], job: Job, runner_options: RunnerOptions) -> str:
    """Return the plan and a time estimate as text. Nothing is written."""
    sources, skipped_files, job, runner = _resolve_job(list(inputs), job, runner_options)
    plan = make_plan(sources, skipped_files, job, runner.worker_count)
    load_kernels(job)
    worker_count = max(min(runner.worker_count, len(plan.units)), 1)
    seconds = plan.size * measure_seconds_per_character(plan.units, job) / worker_count
    return "\n".join(format_plan(plan, seconds, worker_count))


def _resolve_job(
    inputs: list[Input], job: Job, runner_options: RunnerOptions
) -> tuple[list[Source], list[SkippedFile], Job, Runner]:
    """List the input files, and return `job` with absolute paths and a pinned model."""
    runner = create_runner(runner_options, inputs, job)
    output_directory, model = filesystem.make_absolute(job.output_directory), job.model.with_absolute_paths()
    excluded_locations = [output_directory, *map(filesystem.make_absolute, model.get_locations())]
    sources, skipped_files = find_sources(inputs, excluded_locations, job.read_options.format)
    job = replace(job, output_directory=output_directory, model=model.pin_identity())
    return sources, skipped_files, job, runner
