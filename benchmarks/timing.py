"""Time a new Python process from its start to its exit, and measure its peak memory. It needs Linux."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

ROUND_COUNT = 3
COMMAND_CODE = "from negscope_pipelines.cli import main; main()"
# A process's own ru_maxrss starts at its parent's, so its peak is read from /proc.
_WRAPPER_CODE = """
import os, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-{core_count}:])
try:
    exec({code!r})
finally:
    own = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    print(max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Timing(NamedTuple):
    seconds: float
    peak_megabytes: int  # of the largest process, including the pages that it shares with the others


def time_process(code: str, *arguments: object, core_count: int = 1, **environment: str) -> Timing:
    """Run `code` with `arguments` as sys.argv, pinned to `core_count` cores."""
    environment = {**os.environ, **environment}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program has its bytecode cached
    wrapper = _WRAPPER_CODE.format(code=code, core_count=core_count)
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", wrapper, *map(str, arguments)], capture_output=True, text=True, env=environment
    )
    seconds = time.perf_counter() - start_time
    if process.returncode:
        raise SystemExit(process.stderr)
    return Timing(seconds, json.loads(process.stdout.splitlines()[-1]) // 1024)


def time_annotate(
    notes: Path, output_directory: Path, *options: object, worker_count: int = 1, **environment: str
) -> Timing:
    """Run `negscope annotate` into an empty `output_directory`, with a core for each worker."""
    shutil.rmtree(output_directory, ignore_errors=True)
    arguments = ("annotate", notes, "-o", output_directory, "--workers", worker_count, *options)
    return time_process(COMMAND_CODE, *arguments, core_count=worker_count, **environment)


def get_median(timings: Iterable[Timing]) -> Timing:
    ordered = sorted(timings)
    return ordered[len(ordered) // 2]


def measure_median(run: Callable[[], Timing]) -> Timing:
    return get_median(run() for _ in range(ROUND_COUNT))
