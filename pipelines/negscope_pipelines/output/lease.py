"""A lock on object storage, which expires if its holder is killed."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from negscope_core.errors import NegscopeError, OutputError
from negscope_core.storage import filesystem
from negscope_core.storage.backends import FileMetadata
from negscope_pipelines.monitoring.log import log_event

LEASE_SECONDS = 60.0


def create_locked_error(output_directory: str) -> OutputError:
    return OutputError(f"another run is writing to {output_directory}; wait for it, or use another directory")


@contextmanager
def acquire_lease(output_directory: str, url: str) -> Iterator[None]:
    """Acquire a lease on `url`, renewed every LEASE_SECONDS / 6.

    A lease unchanged for LEASE_SECONDS has expired and may be taken over. Every write is conditional.
    """
    token = os.urandom(16).hex()

    def is_held() -> bool:
        return _read_lease(url).get("token") == token

    def write_lease(expected: FileMetadata | None) -> bool:
        lease = {"machine": _get_machine_id(), "process": os.getpid(), "token": token, "renewed": time.time()}
        # A client that retries a write which did succeed is refused by its own lease.
        return filesystem.compare_and_swap(url, json.dumps(lease).encode(), expected) or is_held()

    def renew_lease() -> None:
        while not is_released.wait(LEASE_SECONDS / 6):
            with suppress(NegscopeError):
                if (metadata := filesystem.stat_file(url)) and is_held():
                    write_lease(metadata)

    if not write_lease(_wait_for_expiry(output_directory, url)):
        raise create_locked_error(output_directory)
    is_released = threading.Event()
    renewal_thread = threading.Thread(target=renew_lease, daemon=True)
    renewal_thread.start()
    try:
        yield
    finally:
        is_released.set()
        renewal_thread.join()
        with suppress(NegscopeError):
            if is_held():
                filesystem.remove_file(url)


def _wait_for_expiry(output_directory: str, url: str) -> FileMetadata | None:
    """Return the lease as first seen, or None if there is none. If it is renewed, that value is outdated."""
    initial = filesystem.stat_file(url)
    if initial is None or _is_holder_dead(_read_lease(url)):
        return initial
    message = f"{output_directory} is locked; waiting up to {LEASE_SECONDS:.0f} s to see if that run is alive"
    log_event("waiting", message)
    deadline = time.monotonic() + LEASE_SECONDS
    while (current := filesystem.stat_file(url)) == initial and time.monotonic() < deadline:
        time.sleep(LEASE_SECONDS / 60)
    return initial if current is not None else None


def _read_lease(url: str) -> dict[str, Any]:
    try:
        return dict(json.loads(filesystem.read_bytes(url)))
    except NegscopeError, ValueError, TypeError:
        return {}


def _get_machine_id() -> str | None:
    """Return a value that is equal only where process ids mean the same. None except on Linux."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot_id:
        return f"{boot_id.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return None


def _is_holder_dead(lease: dict[str, Any]) -> bool:
    if lease.get("machine") and lease["machine"] == _get_machine_id():
        try:
            os.kill(lease["process"], 0)  # on Linux, signal 0 only checks that the process exists
        except OSError as error:
            return isinstance(error, ProcessLookupError)
    return False
