"""Report how many shards are written: a progress bar on a terminal, and `progress` events elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from negscope_pipelines.monitoring.log import log_event

_LOG_INTERVAL_SECONDS = 10.0


def report_progress(expected_count: int) -> AbstractContextManager[Callable[[int], None]]:
    """Return a context whose value is a callback that takes the number of shards written so far."""
    return (_render_progress_bar if sys.stderr.isatty() else _log_progress)(expected_count)


@contextmanager
def _log_progress(expected_count: int) -> Iterator[Callable[[int], None]]:
    last_log_time = time.monotonic()

    def update_progress(shard_count: int) -> None:
        nonlocal last_log_time
        if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            message = f"{shard_count:,} of about {expected_count:,} shards"
            log_event("progress", message, shards=shard_count, expected=expected_count)

    yield update_progress


@contextmanager
def _render_progress_bar(expected_count: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stderr=False
    ) as progress:
        task = progress.add_task("Annotating", total=expected_count)
        yield lambda shard_count: progress.update(
            task, completed=shard_count, total=max(shard_count, expected_count), refresh=True
        )
