"""Read, list and write files on disk, on s3:// and on gs://. Every failure is a one-line NegscopeError."""

import errno
import io
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

from negscope_core.errors import InputError, NegscopeError, OutputError, UsageError
from negscope_core.storage.backends import Backend, FileMetadata, ObjectBackend
from negscope_core.storage.gcs import GcsBackend
from negscope_core.storage.local import LocalBackend
from negscope_core.storage.s3 import S3Backend

Location = str | os.PathLike[str]

# By scheme: the backend, and the extra that installs it.
_OBJECT_BACKENDS: dict[str, tuple[Callable[[], ObjectBackend], str]] = {
    "s3": (S3Backend, "s3"),
    "gs": (GcsBackend, "gcp"),
}
_LOCAL_BACKEND = LocalBackend()


class ArchivedObjectError(InputError):
    """An S3 object is in an archive storage class, and cannot be read until it is restored."""


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location)


def make_absolute(location: Location) -> str:
    """Return the canonical form of `location`, with forward slashes on every platform."""
    name = os.fspath(location).removeprefix("file://")
    return name.rstrip("/") if is_remote(name) else os.path.realpath(name).replace(os.sep, "/")


def stat_file(location: Location) -> FileMetadata | None:
    """Return the metadata of the file at `location`, or None if it is missing or a directory."""
    with _translate_io_errors(InputError, "read", location):
        return _get_backend(location).stat_file(os.fspath(location))


def has_changed(metadata: FileMetadata) -> bool:
    """Whether the file was written or removed since `metadata` was read."""
    current, backend = stat_file(metadata.location), _get_backend(metadata.location)
    return current is None or backend.get_version(current) != backend.get_version(metadata)


def list_files(directory: Location) -> list[FileMetadata]:
    """Return every file at any depth below `directory`, sorted; none if it is missing."""
    with _translate_io_errors(InputError, "list", directory):
        return sorted(_get_backend(directory).list_files(os.fspath(directory).rstrip("/") or "/"))


def read_bytes(location: Location) -> bytes:
    """Return a whole file, without decompressing it."""
    with (
        _translate_io_errors(InputError, "read", location),
        _get_backend(location).open_file(os.fspath(location)) as stream,
    ):
        return stream.read()


def open_bytes(location: Location) -> IO[bytes]:
    """Open a seekable stream, without decompressing the file."""
    return io.BufferedReader(_ErrorTranslatingReader(os.fspath(location)))


@contextmanager
def create_file(location: Location, staging: str | None = None) -> Iterator[IO[bytes]]:
    """Open a stream to a file that appears atomically when the block ends. Parent directories are created.

    A local file is written under a hidden name, in its own directory or in `staging`, and then renamed.
    """
    with (
        _translate_io_errors(OutputError, "write", location),
        _get_backend(location).create_file(os.fspath(location), staging) as stream,
    ):
        yield stream


def write_bytes(location: Location, content: bytes | list[bytes], staging: str | None = None) -> None:
    """Write `content`, or its chunks, atomically."""
    chunks = content if isinstance(content, list) else [content]
    if is_remote(location):
        with _translate_io_errors(OutputError, "write", location):
            _get_object_backend(location).put_object(os.fspath(location), b"".join(chunks))
    else:
        with create_file(location, staging) as stream:
            stream.writelines(chunks)


def compare_and_swap(url: str, content: bytes, expected: FileMetadata | None) -> bool:
    """Write an object only if it still matches `expected` (None: absent). Return whether it was written."""
    with _translate_io_errors(OutputError, "write", url):
        return _get_object_backend(url).compare_and_swap(url, content, expected)


def remove_file(location: Location) -> None:
    with _translate_io_errors(OutputError, "remove", location):
        _get_backend(location).remove_file(os.fspath(location))


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], parallel: bool
) -> list[Result]:
    """`map`, in a thread pool if `parallel`. Threads help only over a network and on large files."""
    if not parallel:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(8)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


class _ErrorTranslatingReader(io.RawIOBase):
    """Raises InputError, so that a disk or network failure is never reported as a corrupt file."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._stream: Any = io.BytesIO()
        with _translate_io_errors(InputError, "read", location):
            self._stream = _get_backend(location).open_file(location)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def readinto(self, buffer: Any) -> int:
        with _translate_io_errors(InputError, "read", self._location):
            return self._stream.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _translate_io_errors(InputError, "read", self._location):
            try:
                return self._stream.seek(offset, whence)
            except OSError as error:
                if error.errno != errno.EINVAL:
                    raise
        raise OSError(errno.EINVAL, "offset is outside the file")  # a damaged file, not a failing disk

    def tell(self) -> int:
        return self._stream.tell()

    def close(self) -> None:
        self._stream.close()
        super().close()


def _get_backend(location: Location) -> Backend:
    return _get_object_backend(location) if is_remote(location) else _LOCAL_BACKEND


def _get_object_backend(url: Location) -> ObjectBackend:
    return _get_cloud_backend(os.fspath(url).partition("://")[0], os.getpid())


@cache
def _get_cloud_backend(scheme: str, process_id: int) -> ObjectBackend:
    """One client a process: connections do not survive a fork."""
    if scheme not in _OBJECT_BACKENDS:
        raise UsageError(f"{scheme}:// is not supported; use a path, s3:// or gs://")
    backend_type, extra = _OBJECT_BACKENDS[scheme]
    try:
        return backend_type()
    except ImportError:
        raise UsageError(f"{scheme}:// needs an extra: pip install 'negscope[{extra}]'") from None


@contextmanager
def _translate_io_errors(error_type: type[NegscopeError], verb: str, location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        elif isinstance(error, OSError) or _is_cloud_client_error(error):
            cause = " ".join(str(error).split())[:300]
        else:
            raise
        if "InvalidObjectState" in f"{error} {error.__cause__}":
            error_type = ArchivedObjectError
        raise error_type(f"cannot {verb} {os.fspath(location)}: {cause}") from None


def _is_cloud_client_error(error: BaseException) -> bool:
    libraries = ("botocore", "boto3", "urllib3", "google", "requests", "http")
    if type(error).__module__.partition(".")[0] in libraries:
        return True
    return error.__cause__ is not None and _is_cloud_client_error(error.__cause__)
