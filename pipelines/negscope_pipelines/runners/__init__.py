"""The engines that run a plan: this machine's cores, a Dask cluster, or any other Beam runner."""

from typing import TYPE_CHECKING, Protocol

from negscope_core.errors import UsageError

if TYPE_CHECKING:
    from negscope_core.readers.discovery import Input
    from negscope_pipelines.config import Job, RunnerOptions
    from negscope_pipelines.output.summary import RunMetadata
    from negscope_pipelines.planning.plan import Plan

# Beam's own DirectRunner downloads a program and opens ports, so its names select LocalRunner.
_LOCAL_NAMES = ("local", "direct", "switchingdirect", "bundlebaseddirect", "testdirect", "fnapi")


class Runner(Protocol):
    name: str
    worker_count: int
    only_validates: bool  # `run` builds the job and returns
    is_detached: bool  # `run` returns before the job has run, and the job writes its own summary

    def run(self, job: Job, plan: Plan, metadata: RunMetadata) -> None:
        """Commit the shards of every unit, or raise."""


def create_runner(options: RunnerOptions, inputs: list[Input], job: Job) -> Runner:
    name = options.runner.lower().rpartition(".")[2].removesuffix("runner")
    if name == "dask":
        from negscope_pipelines.runners.dask import ClusterRunner

        return ClusterRunner(options)
    if options.scheduler is not None or any(flag.startswith("--dask_") for flag in options.beam_options):
        raise UsageError("--scheduler and the --dask_ options need --runner dask")
    if name in _LOCAL_NAMES:
        from negscope_pipelines.runners.local import LocalRunner

        return LocalRunner(options)
    from negscope_pipelines.runners.remote import RemoteRunner

    return RemoteRunner(options, inputs, job)
