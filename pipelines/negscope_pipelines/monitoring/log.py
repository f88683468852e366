"""Log events through the `negscope` logger. The command prints sentences on a terminal, else JSON lines."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

_logger = logging.getLogger("negscope")


def log_event(event: str, message: str, severity: str = "INFO", **fields: Any) -> None:
    """Log `message` at the level named `severity`. `event` and `fields` become keys of its JSON line."""
    level = logging.getLevelNamesMapping()[severity]
    _logger.log(level, "%s", message, extra={"event": event, "fields": fields})


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Send negscope's events to standard error, and discard those of libraries, which could quote a note."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TextFormatter() if sys.stderr.isatty() else _JsonFormatter())
    # With a root handler in place, Beam's warnings neither print nor install a handler of their own.
    null_handler = logging.NullHandler()
    logging.root.addHandler(null_handler)
    _logger.addHandler(handler)
    _logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        _logger.removeHandler(handler)
        logging.root.removeHandler(null_handler)


@contextmanager
def log_compilation() -> Iterator[None]:
    """Log one `compiling` event if numba compiles a kernel inside the block."""
    from numba.core import event

    class CompilationListener(event.Listener):
        has_logged = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_logged:
                self.has_logged = True
                log_event("compiling", "compiling for this machine, which takes up to a minute, once")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", CompilationListener()):
        yield


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        severity = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"negscope: {severity}{record.getMessage()}"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "severity": record.levelname,
                "event": getattr(record, "event", record.name),
                "message": record.getMessage(),
                **getattr(record, "fields", {}),
            }
        )
