"""Run a plan on this machine, with one worker process for each core. No port is opened."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from negscope_core.errors import NegscopeError, UsageError
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.monitoring.progress import report_progress
from negscope_pipelines.output.summary import RunMetadata
from negscope_pipelines.planning.plan import Plan
from negscope_pipelines.runners.local_worker import DriverChannel, WorkerEvent, run_worker
from negscope_pipelines.transforms.in_process import load_kernels

# A smaller job takes less time than importing Beam, so its workers call the same steps directly.
MIN_BYTES_FOR_BEAM = 32 << 20


@dataclass(slots=True)
class _Worker:
    process: Any
    events: Connection  # from the worker
    unit_indexes: Connection  # to the worker
    location: str = "nothing"  # the input that it is reading


class LocalRunner:
    name = "local"
    only_validates = is_detached = False

    def __init__(self, options: RunnerOptions) -> None:
        self.worker_count = options.worker_count or _count_cpus()
        self._beam_options = list(options.beam_options)
        self._requires_beam = options.runner.lower() != self.name or bool(options.beam_options)
        if any(flag.startswith("--direct_") for flag in options.beam_options):
            raise UsageError("Beam's --direct_ options can open unauthenticated ports; use --workers")

    def run(self, job: Job, plan: Plan, metadata: RunMetadata) -> None:
        if not plan.units:
            return
        is_large = plan.size >= MIN_BYTES_FOR_BEAM
        load_kernels(job, includes_markup=is_large)
        beam_options = self._beam_options if self._requires_beam or is_large else None
        context: Any = multiprocessing.get_context(_choose_start_method())
        workers: list[_Worker] = []
        try:
            for _ in range(min(self.worker_count, len(plan.units))):
                # Two one-way pipes, because a duplex one is a socket.
                event_receiver, event_sender = context.Pipe(duplex=False)
                index_receiver, index_sender = context.Pipe(duplex=False)
                channel = DriverChannel(event_sender, index_receiver)
                process = context.Process(target=run_worker, args=(job, plan.units, beam_options, channel))
                workers.append(_Worker(process, event_receiver, index_sender))
                process.start()
                event_sender.close()
                index_receiver.close()
            _wait_for_workers(workers, plan)
        finally:
            for worker in workers:
                if worker.process.is_alive():
                    worker.process.kill()
                    worker.process.join()
                worker.events.close()
                worker.unit_indexes.close()


def _count_cpus() -> int:
    import joblib

    return joblib.cpu_count()  # respects the affinity mask and a container's quota


def _choose_start_method() -> str:
    """Return the application's choice, if any. Forked workers share the driver's model and kernels."""
    default = "fork" if sys.platform == "linux" and hasattr(os, "fork") else "spawn"
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen if chosen in ("fork", "spawn") else default  # forkserver listens on a socket


def _wait_for_workers(workers: list[_Worker], plan: Plan) -> None:
    """Hand out the units on request, until every worker has finished. Raise if one fails or dies."""
    running = {worker.events: worker for worker in workers}
    unit_indexes: Iterator[int] = iter(range(len(plan.units)))
    shard_count = 0
    with report_progress(plan.shard_count) as update_progress:
        while running:
            update_progress(shard_count)
            ready: list[Any] = wait(list(running), timeout=1)
            for worker in map(running.__getitem__, ready):
                event, error_message = _read_event(worker)
                match event:
                    case WorkerEvent.UNIT_REQUESTED:
                        if (index := next(unit_indexes, None)) is not None:
                            worker.location = plan.units[index].sources[0].location
                        with suppress(OSError):  # the next receive reports a dead worker
                            worker.unit_indexes.send(index)
                    case WorkerEvent.SHARD_WRITTEN:
                        shard_count += 1
                    case WorkerEvent.FINISHED:
                        del running[worker.events]
                    case WorkerEvent.FAILED:
                        raise NegscopeError(error_message)


def _read_event(worker: _Worker) -> tuple[WorkerEvent, str]:
    try:
        return worker.events.recv()
    except EOFError:
        worker.process.join()
        exit_code = worker.process.exitcode
        cause = signal.strsignal(-exit_code) if exit_code < 0 else f"status {exit_code}"
        raise NegscopeError(
            f"a worker died ({cause}) while reading {worker.location}; run the same command again to finish, "
            "with fewer --workers if memory ran out"
        ) from None
