"""The operations that every storage backend offers. `filesystem` selects one and translates its errors."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Protocol

RANGE_BYTES = 9 << 20  # the size of a range request, which covers one shard


class FileMetadata(NamedTuple):
    """One stored file. Shard manifests store the fields in this order."""

    location: str
    size: int  # -1 for a pipe, a device or a broken link
    modified: str  # a local file's mtime in nanoseconds, an S3 ETag, or a GCS checksum if one is listed
    change_token: int = 0  # a local file's ctime, which no program can set back, or a GCS generation


class Backend(Protocol):
    def stat_file(self, location: str) -> FileMetadata | None: ...

    def list_files(self, directory: str) -> Iterator[FileMetadata]: ...

    def open_file(self, location: str) -> IO[bytes]: ...

    def create_file(self, location: str, staging: str | None) -> AbstractContextManager[IO[bytes]]: ...

    def remove_file(self, location: str) -> None: ...

    def get_version(self, metadata: FileMetadata) -> object:
        """Return a value that changes whenever the file is written."""


class ObjectBackend(Backend, Protocol):
    def put_object(self, location: str, content: bytes) -> None: ...

    def compare_and_swap(self, location: str, content: bytes, expected: FileMetadata | None) -> bool: ...
