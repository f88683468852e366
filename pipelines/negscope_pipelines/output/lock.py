"""Allow one writer at a time in an output directory."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from negscope_core.errors import OutputError
from negscope_core.storage import filesystem
from negscope_pipelines.output.layout import LOCK_FILE
from negscope_pipelines.output.lease import acquire_lease, create_locked_error

LOCK_TIMEOUT_SECONDS = 2.0  # the workers of a killed driver can hold its lock until they exit


def lock_output_directory(output_directory: str) -> AbstractContextManager[None]:
    acquire_lock = acquire_lease if filesystem.is_remote(output_directory) else _acquire_file_lock
    return acquire_lock(output_directory, f"{output_directory}/{LOCK_FILE}")


@contextmanager
def _acquire_file_lock(output_directory: str, path: str) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"):  # filelock warns where it falls back to a lock file
        import filelock

        lock = filelock.FileLock(path, timeout=LOCK_TIMEOUT_SECONDS)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise create_locked_error(output_directory) from None
        except OSError as error:
            raise OutputError(f"cannot write to {output_directory}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
