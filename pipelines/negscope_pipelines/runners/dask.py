"""A Dask cluster, through Beam's Dask runner. A lost worker's units run again, with the same shard names."""

import os
from contextlib import suppress
from typing import Any

from negscope_core.errors import NegscopeError, UsageError
from negscope_core.storage import filesystem
from negscope_core.version import __version__
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.monitoring.progress import report_progress
from negscope_pipelines.monitoring.redaction import redact_exceptions, unwrap_runner_error
from negscope_pipelines.output.layout import SETTINGS_FILE, count_manifests
from negscope_pipelines.output.summary import RunMetadata
from negscope_pipelines.planning.plan import Plan
from negscope_pipelines.runners.beam_options import import_dask_runner

_CONNECT_TIMEOUT_SECONDS = 30
_WORKER_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 5


class ClusterRunner:
    name = "dask"
    only_validates = is_detached = False

    def __init__(self, options: RunnerOptions) -> None:
        dask_runner = import_dask_runner()
        import distributed

        self._options = dask_runner.DaskOptions(list(options.beam_options))
        self._options.address = options.scheduler or self._options.address
        # Without either, Beam would start a cluster of its own, which opens ports.
        self._scheduler = self._options.address or self._options.scheduler_file
        if not self._scheduler:
            raise UsageError("--runner dask needs --scheduler ADDRESS, or Beam's --dask_scheduler_file")
        if self._options.scheduler_file and not os.path.isfile(self._options.scheduler_file):
            raise NegscopeError(f"--dask_scheduler_file {self._options.scheduler_file}: no such file")
        if not self._options.npartitions:
            self._options.partition_size = self._options.partition_size or 1  # one task for each unit
        with self._create_client() as client:
            try:
                client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
            except distributed.TimeoutError:
                raise NegscopeError(f"the Dask scheduler at {self._scheduler} has no workers") from None
            self.worker_count: int = options.worker_count or sum(client.nthreads().values())

    def run(self, job: Job, plan: Plan, metadata: RunMetadata) -> None:
        if not plan.units:
            return
        import apache_beam as beam
        import distributed

        from negscope_pipelines.transforms.shards import ProcessUnitFn

        with self._create_client() as client:
            _check_workers(client, job)
        pipeline = beam.Pipeline(import_dask_runner().DaskRunner(), self._options)
        pipeline | beam.Create(plan.units, reshuffle=False) | "AllStages" >> beam.ParDo(ProcessUnitFn(job))
        result: Any = pipeline.run()
        existing_count = len(plan.inventory.existing_shards)
        try:
            with report_progress(plan.shard_count) as update_progress:
                while not all(future.done() for future in result.futures):
                    with suppress(distributed.TimeoutError):
                        distributed.wait(result.futures, timeout=_POLL_SECONDS)
                    update_progress(count_manifests(job.output_directory) - existing_count)
            result.wait_until_finish()
        except distributed.KilledWorker:
            raise NegscopeError("the same work killed several Dask workers; give them more memory") from None
        except distributed.CancelledError:
            raise NegscopeError(
                f"lost the Dask scheduler at {self._scheduler}; run again to finish"
            ) from None
        except Exception as error:
            raise unwrap_runner_error(error) from None
        finally:
            result.client.close()

    def _create_client(self) -> Any:
        import distributed

        timeout = (
            self._options.timeout if isinstance(self._options.timeout, int) else _CONNECT_TIMEOUT_SECONDS
        )
        try:
            return distributed.Client(
                self._options.address,
                timeout=timeout,
                scheduler_file=self._options.scheduler_file,
                set_as_default=False,
            )
        except OSError, ValueError:
            raise NegscopeError(f"cannot reach a Dask scheduler at {self._scheduler}") from None


def _check_workers(client: Any, job: Job) -> None:
    """Workers that join later are checked when they load the model."""

    def get_installed_version() -> str:  # a closure is pickled by value, so it runs without negscope
        try:
            import negscope_core
        except ImportError:
            return "not installed"
        return negscope_core.__version__

    for address, version in client.run(get_installed_version).items():
        if version != __version__:
            raise NegscopeError(
                f"on the Dask worker {address} negscope is {version}, and here it is {__version__}"
            )
    # As tasks, since `client.run` would hold up a worker's heartbeat while its model loads.
    checks = [
        client.submit(_check_worker, job, workers=[address], allow_other_workers=True, pure=False)
        for address in client.nthreads()
    ]
    client.gather(checks)


def _check_worker(job: Job) -> None:
    with redact_exceptions():
        job.model.load()
        if filesystem.stat_file(f"{job.output_directory}/{SETTINGS_FILE}") is None:
            raise NegscopeError(
                f"a Dask worker cannot see {job.output_directory}; use s3://, gs:// or a shared mount"
            )
