"""Describe an unexpected exception without its message, which could quote a note."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from negscope_core.errors import NegscopeError

# Matches a NegscopeError in the message of the exception that a Beam runner wraps it in.
_WRAPPED_ERROR = re.compile(rf"{re.escape(NegscopeError.__module__)}\.\w+: (.+)")


def redact_error(error: BaseException) -> NegscopeError:
    """Return `error` if it is a NegscopeError, or else one that names only its type and source lines."""
    if isinstance(error, NegscopeError):
        return error
    if isinstance(error, MemoryError):
        return NegscopeError("out of memory; use fewer --workers or a lower --max-text-mb")
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    locations = " < ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
    return NegscopeError(
        f"unexpected {type(error).__name__}{cause} at {locations}; "
        "its message is withheld, as it could quote a note"
    )


@contextmanager
def redact_exceptions() -> Iterator[None]:
    """Redact exceptions raised on a worker, which a Beam runner would log in full."""
    try:
        yield
    except Exception as error:
        raise redact_error(error) from None


def unwrap_runner_error(error: BaseException) -> NegscopeError:
    """Return the NegscopeError inside a runner's `error`, without the step name that Beam appends."""
    messages = _WRAPPED_ERROR.findall(str(error))
    message = messages[-1] if messages else str(redact_error(error))
    return NegscopeError(message.partition(" [while running ")[0])
