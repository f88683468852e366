"""The `negscope` command. Each subcommand is a function in the module of its name.

Those modules import their heavy dependencies inside the function, so that `--help` stays fast.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Annotated

import typer

from negscope_core.errors import UsageError
from negscope_core.version import __version__
from negscope_pipelines.cli import (
    annotate,
    diff,
    erase,
    evaluate,
    export,
    options,
    report,
    reproduce,
    review,
    show,
    tag,
    terms,
    train,
)
from negscope_pipelines.cli.exit_status import EXIT_FAILURE, EXIT_USAGE_ERROR
from negscope_pipelines.monitoring.log import log_event, log_to_stderr
from negscope_pipelines.monitoring.redaction import redact_error

COMMANDS: tuple[Callable[..., None], ...] = (
    annotate.annotate,
    show.show,
    terms.terms,
    export.export,
    report.report,
    diff.diff,
    erase.erase,
    review.review,
    train.train,
    evaluate.evaluate,
    reproduce.reproduce,
    tag.tag,
)
_COMMANDS_WITH_BEAM_OPTIONS = (annotate.annotate, evaluate.evaluate)


class Interrupted(BaseException):
    """SIGINT or SIGTERM arrived. It is not an Exception, so that no `except Exception` catches it."""


def run_command(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    with log_to_stderr():
        try:
            with _raise_on_signals():
                typer.main.get_command(_build_application(arguments))(list(arguments), prog_name="negscope")
        except SystemExit as system_exit:
            return int(system_exit.code or 0)
        except Interrupted as interrupt:
            _log_error(arguments, f"interrupted by {interrupt}; run the same command again to finish")
            return EXIT_FAILURE
        except Exception as error:
            if os.environ.get("NEGSCOPE_TRACEBACK"):
                raise
            _log_error(arguments, " ".join(str(redact_error(error)).splitlines()))
            return EXIT_USAGE_ERROR if isinstance(error, UsageError) else EXIT_FAILURE
    return 0


def main() -> None:
    # No linear algebra here gains from threads, and starting a thread pool slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would reserve 1 GB of address space, which counts against `ulimit -v`.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "128MiB")
    # Modules and records hold few reference cycles, so frequent garbage collection is wasted time.
    gc.set_threshold(200_000, 10, 10)
    exit_status = run_command(sys.argv[1:])
    gc.freeze()  # skips the collection at exit
    sys.exit(exit_status)


def _log_error(arguments: Sequence[str], message: str) -> None:
    if "annotate" in arguments[:1]:  # schedulers parse its log
        log_event("failed", message, "ERROR")
    else:
        print(f"negscope: error: {message}", file=sys.stderr)


def _build_application(arguments: Sequence[str]) -> typer.Typer:
    """Register the subcommand that `arguments` name, or all of them if they name none."""
    application = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    application.callback()(_parse_global_options)
    for command in [command for command in COMMANDS if command.__name__ in arguments[:1]] or COMMANDS:
        settings = options.PASS_BEAM_OPTIONS if command in _COMMANDS_WITH_BEAM_OPTIONS else None
        application.command(context_settings=settings)(command)
    return application


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"negscope {__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find which findings each patient has, had or does not have, in clinical notes.

    Exit status: 0 done, 1 failed, 2 wrong usage, 3 finished with rejected records.
    """


@contextmanager
def _raise_on_signals() -> Iterator[None]:
    def raise_interrupted(signal_number: int, frame: FrameType | None) -> None:
        raise Interrupted(signal.Signals(signal_number).name)

    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
    original_handlers = {number: signal.signal(number, raise_interrupted) for number in signal_numbers}
    try:
        yield
    finally:
        for number, handler in original_handlers.items():
            signal.signal(number, handler)
