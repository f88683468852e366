"""A worker process of LocalRunner. It asks the driver for one work unit after another."""

import ctypes
import gc
import multiprocessing
import os
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Connection, wait

from negscope_pipelines.config import Job
from negscope_pipelines.monitoring.log import log_to_stderr
from negscope_pipelines.monitoring.redaction import unwrap_runner_error
from negscope_pipelines.planning.units import WorkUnit
from negscope_pipelines.transforms.in_process import process_unit

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


class WorkerEvent(Enum):
    UNIT_REQUESTED = auto()
    SHARD_WRITTEN = auto()
    FINISHED = auto()
    FAILED = auto()


@dataclass(frozen=True, slots=True)
class DriverChannel:
    events: Connection
    unit_indexes: Connection  # answers each UNIT_REQUESTED with an index, or None if no unit is left

    def send_event(self, event: WorkerEvent, error_message: str = "") -> None:
        self.events.send((event, error_message))


# Process globals, because Beam pickles the functions of a pipeline and a Connection cannot be pickled.
_channel: DriverChannel
_units: list[WorkUnit]


def run_worker(
    job: Job, units: list[WorkUnit], beam_options: list[str] | None, channel: DriverChannel
) -> None:
    """Process units in an in-memory Beam pipeline, or directly if `beam_options` is None."""
    global _channel, _units
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _channel, _units = channel, units
    threading.Thread(target=_wait_for_driver_exit, daemon=True).start()
    gc.freeze()  # after a fork, a collection would copy every page that is shared with the driver
    _retain_freed_memory()
    try:
        with log_to_stderr():
            if beam_options is None:
                for unit in _iter_assigned_units():
                    for manifest in process_unit(unit, job):
                        _report_shard(manifest.name)
            else:
                _run_pipeline(job, beam_options)
        channel.send_event(WorkerEvent.FINISHED)
    except BaseException as error:
        with suppress(OSError):
            channel.send_event(WorkerEvent.FAILED, str(unwrap_runner_error(error)))


def _retain_freed_memory() -> None:
    """Make glibc reuse the memory of a shard's arrays. New pages would fault and be zeroed for each shard."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _run_pipeline(job: Job, beam_options: list[str]) -> None:
    import apache_beam as beam

    from negscope_pipelines.transforms.shards import AnnotateUnits

    options = beam.options.pipeline_options.PipelineOptions(beam_options, direct_running_mode="in_memory")
    with beam.Pipeline("FnApiRunner", options) as pipeline:
        units = pipeline | beam.Impulse() | "ClaimUnits" >> beam.FlatMap(_iter_assigned_units)
        units | AnnotateUnits(job) | "Report" >> beam.Map(_report_shard)


def _iter_assigned_units(_impulse: bytes = b"") -> Iterator[WorkUnit]:
    while True:
        _channel.send_event(WorkerEvent.UNIT_REQUESTED)
        if (index := _channel.unit_indexes.recv()) is None:
            return
        yield _units[index]


def _report_shard(_name: str) -> None:
    _channel.send_event(WorkerEvent.SHARD_WRITTEN)


def _wait_for_driver_exit() -> None:
    wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
    os._exit(1)
