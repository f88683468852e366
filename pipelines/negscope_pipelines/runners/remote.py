"""Dataflow, or any other Beam runner whose workers are on other machines."""

import os

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    TestOptions,
)

from negscope_core.errors import NegscopeError, UsageError
from negscope_core.readers.discovery import Input
from negscope_core.readers.source import Source
from negscope_core.storage import filesystem
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.monitoring.log import log_event
from negscope_pipelines.monitoring.redaction import redact_exceptions, unwrap_runner_error
from negscope_pipelines.output.inventory import Inventory
from negscope_pipelines.output.summary import RunMetadata, finish_run
from negscope_pipelines.planning.plan import Plan
from negscope_pipelines.transforms.shards import AnnotateUnits

_DEFAULT_WORKER_COUNT = 16  # decides only how many readers share one stream
_MAX_MESSAGE_LENGTH = 500
_INSTALLATION_OPTIONS = (
    *("sdk_container_image", "worker_harness_container_image", "environment_type", "environment_config"),
    *("extra_packages", "requirements_file", "setup_file"),
)


class RemoteRunner:
    def __init__(self, options: RunnerOptions, inputs: list[Input], job: Job) -> None:
        try:
            self._runner = beam.runners.create_runner(options.runner)
        except ImportError, ValueError:
            raise UsageError(
                f"there is no runner called {options.runner!r}; use local, dask, dataflow or one of Beam's"
            ) from None
        self.name = type(self._runner).__name__
        self.worker_count = options.worker_count or _DEFAULT_WORKER_COUNT
        self._options = PipelineOptions(list(options.beam_options))
        cloud_options = self._options.view_as(GoogleCloudOptions)
        self.only_validates = self._options.view_as(TestOptions).dry_run
        self.is_detached = bool(cloud_options.template_location)
        if self._options.view_as(PortableOptions).environment_type != "LOOPBACK":
            _check_paths_are_remote(self.name, inputs, job)
        if "Dataflow" in self.name:
            # Without these, Beam asks gcloud and the metadata server, or creates a bucket.
            required_names = ("project", "region", "temp_location")
            if missing := [f"--{name}" for name in required_names if not getattr(cloud_options, name)]:
                raise UsageError(f"Dataflow needs {', '.join(missing)}")
        if not any(map(self._options.get_all_options(drop_default=True).get, _INSTALLATION_OPTIONS)):
            message = f"{self.name}'s workers need negscope; name an image with --sdk_container_image"
            log_event("no_image", message, "WARNING")

    def build_pipeline(self, job: Job, plan: Plan, metadata: RunMetadata) -> beam.Pipeline:
        try:
            pipeline = beam.Pipeline(self._runner, self._options)
        except ValueError as error:  # safe to quote: no note has been read
            raise UsageError(" ".join(str(error).split())) from None
        shard_names = pipeline | "Units" >> beam.Create(plan.units) | AnnotateUnits(job)
        if self.is_detached:
            shard_count = shard_names | beam.combiners.Count.Globally()
            shard_count | "Summarise" >> beam.Map(_write_summary, job, plan.inventory, metadata)
        return pipeline

    def run(self, job: Job, plan: Plan, metadata: RunMetadata) -> None:
        if not (plan.units or self.is_detached or self.only_validates):
            return
        pipeline = self.build_pipeline(job, plan, metadata)
        try:
            result = pipeline.run()
        except Exception as error:  # safe to quote: no note has been read
            message = " ".join(str(error).split())[:_MAX_MESSAGE_LENGTH]
            raise NegscopeError(f"{self.name} refused the job: {message}") from None
        if self.only_validates or self.is_detached:
            return
        log_event("submitted", f"{self.name} has the job; it continues if this command is stopped")
        try:
            result.wait_until_finish()
        except Exception as error:
            raise NegscopeError(f"the job failed on {self.name}: {unwrap_runner_error(error)}") from None


def _write_summary(_shard_count: int, job: Job, inventory: Inventory, metadata: RunMetadata) -> None:
    with redact_exceptions():
        finish_run(job, inventory, metadata)


def _check_paths_are_remote(runner_name: str, inputs: list[Input], job: Job) -> None:
    for location in (*inputs, job.output_directory, *job.model.get_locations()):
        if not isinstance(location, Source) and not filesystem.is_remote(filesystem.make_absolute(location)):
            raise UsageError(
                f"{os.fspath(location)} is a local path, which {runner_name}'s workers cannot see; "
                "use gs:// or s3://"
            )
