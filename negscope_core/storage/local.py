"""The local file system."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from negscope_core.storage.backends import FileMetadata


class LocalBackend:
    def stat_file(self, location: str) -> FileMetadata | None:
        try:
            status = os.stat(location)
        except FileNotFoundError, NotADirectoryError:
            return None
        if stat.S_ISDIR(status.st_mode):
            return None
        size = status.st_size if stat.S_ISREG(status.st_mode) else -1
        return FileMetadata(location, size, str(status.st_mtime_ns), status.st_ctime_ns)

    def list_files(self, directory: str) -> Iterator[FileMetadata]:
        def raise_unless_missing(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise error

        visited = set()
        for parent, subdirectories, names in os.walk(
            directory, onerror=raise_unless_missing, followlinks=True
        ):
            subdirectories.sort()
            if (real_path := os.path.realpath(parent)) in visited:
                subdirectories.clear()
                continue
            visited.add(real_path)
            for name in names:
                path = os.path.join(parent, name).replace(os.sep, "/")
                yield self.stat_file(path) or FileMetadata(path, -1, "")

    def open_file(self, location: str) -> IO[bytes]:
        return open(location, "rb", buffering=0)

    @contextmanager
    def create_file(self, location: str, staging: str | None) -> Iterator[IO[bytes]]:
        path = Path(location)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = Path(staging or path.parent, f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
        try:
            with open(partial_path, "xb") as stream:
                yield stream
            partial_path.replace(path)
        except BaseException:
            partial_path.unlink(missing_ok=True)
            raise

    def remove_file(self, location: str) -> None:
        Path(location).unlink(missing_ok=True)

    def get_version(self, metadata: FileMetadata) -> object:
        return metadata.size, metadata.modified
