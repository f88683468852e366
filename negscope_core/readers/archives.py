"""Read the members of a zip or tar archive as the files of a directory, without extracting them to disk.

Small members share shards, and a worker reads only those of its own shards. A large member is streamed, and
its reader's shards follow those before it.
"""

import io
import os
import tarfile
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import IO, Any, NamedTuple, Self

from negscope_core.data.records import Reject, SkippedRecord
from negscope_core.errors import InputError
from negscope_core.readers.file_types import (
    ARCHIVE_FORMATS,
    FORMAT_BY_SUFFIX,
    RANDOM_ACCESS_FORMATS,
    UNKNOWN_TYPE,
    escape_name,
    get_format,
    get_skip_reason,
)
from negscope_core.readers.source import (
    ALL_SHARDS,
    CORRUPT_ARCHIVE,
    Chunks,
    ReadOptions,
    Record,
    ShardRange,
    Source,
    UnreadableFileError,
)
from negscope_core.storage.backends import FileMetadata
from negscope_core.storage.decoding import CorruptArchiveError, strip_compression_suffix

# An archive may unpack to the larger of a size and a multiple of its own size.
MAX_UNPACKED_BYTES, MAX_COMPRESSION_RATIO = 1 << 30, 200
MAX_BUFFERED_BYTES = 512 << 20  # Parquet and xlsx need random access, so such a member is held in memory
UNPACKS_TOO_LARGE = f"archive unpacks to over {MAX_COMPRESSION_RATIO} times its size"
_DAMAGED_MEMBER = "damaged member of an archive"
_MAX_SMALL_BYTES = 1 << 20
_MAX_SMALL_COMPRESSED_BYTES = 1 << 14
_MAX_TAR_HEADER_BYTES = 1 << 20
_MEMBER_OVERHEAD_BYTES = 512  # so that a shard of very short notes is not a slow one
_TYPICAL_COMPRESSION_RATIO = 4
_MAX_PROBED_MEMBERS = 32
_ZIP_ENCRYPTED_FLAG = 1
_ZIP_METHODS = (
    zipfile.ZIP_STORED,
    zipfile.ZIP_DEFLATED,
    zipfile.ZIP_BZIP2,
    zipfile.ZIP_LZMA,
    zipfile.ZIP_ZSTANDARD,
)

type _Open = Callable[[], AbstractContextManager[IO[bytes]]]


class _Member(NamedTuple):
    path: str
    size: int
    open_once: _Open  # valid only until the next member is requested
    open_stream: _Open  # can be called repeatedly
    error: str | None = None
    archive_size: int = 0  # the unpacked size of all members, if the format declares it


class ArchiveReader:
    """`probe_source` and `iter_chunks` are those of dispatch.py, which read a member."""

    def __init__(
        self,
        probe_source: Callable[[Source, ReadOptions], UnreadableFileError | None],
        iter_chunks: Callable[[Source, ReadOptions, range], Chunks[list[Record]]],
    ) -> None:
        self._probe_source = probe_source
        self._iter_chunks = iter_chunks

    def probe_layout(self, source: Source, options: ReadOptions) -> int:
        """Return the estimated unpacked size. Raise a member's error if no member can be read."""
        options = _get_member_options(options)
        errors: list[UnreadableFileError] = []
        with closing(_iter_members(source)) as members:
            for member in members:
                item = _create_member_source(source, member, options)
                if isinstance(item, SkippedRecord):
                    continue
                error = (
                    UnreadableFileError(item.reason)
                    if isinstance(item, Reject)
                    else self._probe_source(item, options)
                )
                if error is None or len(errors) == _MAX_PROBED_MEMBERS:
                    return member.archive_size or _TYPICAL_COMPRESSION_RATIO * source.entry.size
                errors.append(error)
        no_notes = UnreadableFileError("archive without a file of notes", holds_no_notes=True)
        raise min(errors, key=lambda error: error.holds_no_notes, default=no_notes)

    def get_shard_ranges(self, source: Source, options: ReadOptions) -> list[ShardRange]:
        return [ShardRange(ALL_SHARDS, source.layout)]

    def iter_chunks(self, source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
        options = _get_member_options(options)
        shard = shard_size = 0
        try:
            for member in _iter_members(source):
                if shard_size >= options.shard_bytes:
                    shard, shard_size = shard + 1, 0
                item = None if _is_small(member) else _create_member_source(source, member, options)
                if isinstance(item, Source):
                    self._probe_source(item, options)
                    first_shard = shard = shard + (shard_size > 0)
                    for index, parse_chunk in self._iter_chunks(item, options, ALL_SHARDS):
                        shard = first_shard + index
                        yield shard, parse_chunk
                    shard_size = options.shard_bytes
                else:
                    yield shard, partial(self._read_member, source, member, options)
                    shard_size += _MEMBER_OVERHEAD_BYTES + (0 if item else member.size)
        except UnreadableFileError as error:
            records: list[Record] = [Reject(source.location, "file", error.reason)]
            yield shard, records.copy

    def _read_member(self, source: Source, member: _Member, options: ReadOptions) -> list[Record]:
        item = _create_member_source(source, member, options)
        if not isinstance(item, Source):
            return [item]
        self._probe_source(item, options)
        return [
            record
            for _, parse_chunk in self._iter_chunks(item, options, ALL_SHARDS)
            for record in parse_chunk()
        ]


def _get_member_options(options: ReadOptions) -> ReadOptions:
    is_archive_format = FORMAT_BY_SUFFIX.get(f".{options.format}") in ARCHIVE_FORMATS
    return replace(options, format=None) if is_archive_format else options


def _is_small(member: _Member) -> bool:
    if member.size <= _MAX_SMALL_COMPRESSED_BYTES:
        return True
    is_compressed = strip_compression_suffix(member.path) != member.path
    return member.size <= _MAX_SMALL_BYTES and not (
        is_compressed or get_format(member.path) in RANDOM_ACCESS_FORMATS
    )


def _create_member_source(archive: Source, member: _Member, options: ReadOptions) -> Source | Reject:
    """Name the member as if the archive were extracted to a directory of its own name."""
    path = escape_name(member.path.replace("\\", "/").removeprefix("./").lstrip("/"))
    location, format = f"{archive.location}/{path}", get_format(path, options.format)
    if (reason := get_skip_reason(path)) or format is None:
        return SkippedRecord(location, "file", reason or UNKNOWN_TYPE)
    if member.error or format in ARCHIVE_FORMATS:
        return Reject(location, "file", member.error or "archive inside an archive")
    open_member = member.open_stream
    if _is_small(member) or format in RANDOM_ACCESS_FORMATS:
        if member.size > MAX_BUFFERED_BYTES:
            return Reject(location, "file", f"Parquet or xlsx member of over {MAX_BUFFERED_BYTES >> 20} MB")
        try:
            with member.open_once() as stream:
                open_member = partial(io.BytesIO, stream.read(member.size + 1))
        except Exception as error:
            _raise_storage_error(error)
            return Reject(location, "file", _DAMAGED_MEMBER)
    name = f"{_get_directory_name(archive.name)}/{path}"
    return Source(FileMetadata(location, member.size, ""), name, format, open_member=open_member)


@cache
def _get_directory_name(archive_name: str) -> str:
    return os.path.splitext(strip_compression_suffix(archive_name.removesuffix(".xz")))[0]


def _raise_storage_error(error: Exception) -> None:
    """A failing disk or network must not be taken for damage, which each codec reports in its own way."""
    if isinstance(error, InputError | MemoryError) and not isinstance(error, CorruptArchiveError):
        raise error


def _iter_members(source: Source) -> Generator[_Member]:
    """Yield the regular files in stored order. Raise UnreadableFileError where the archive is damaged."""
    max_bytes = max(MAX_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * source.entry.size)
    try:
        yield from (_iter_zip_members if source.format == "zip" else _iter_tar_members)(source, max_bytes)
    except Exception as error:
        _raise_storage_error(error)
        raise UnreadableFileError(CORRUPT_ARCHIVE) from None


def _iter_zip_members(source: Source, max_bytes: int) -> Iterator[_Member]:
    with source.open_bytes() as stream, zipfile.ZipFile(stream) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        archive_size = sum(member.file_size + _MEMBER_OVERHEAD_BYTES for member in members)
        if archive_size > max_bytes:  # zipfile reads no more of a member than it declares
            raise UnreadableFileError(UNPACKS_TOO_LARGE)
        for member in members:
            error = None
            if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
                error = "encrypted member of an archive"
            elif member.compress_type not in _ZIP_METHODS:
                error = "unsupported compression method, such as Deflate64"
            if not member.filename.endswith(("/", "\\")):
                open_member = partial(_open_zip_member, archive, member)
                yield _Member(
                    member.filename, member.file_size, open_member, open_member, error, archive_size
                )


def _open_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except Exception as error:
        _raise_storage_error(error)
        raise CorruptArchiveError(_DAMAGED_MEMBER) from None


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and trusts its size."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError:
            raise tarfile.ReadError from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isfile() and self.size > _MAX_TAR_HEADER_BYTES:
            raise tarfile.ReadError
        return super()._proc_member(archive)  # type: ignore[misc]


def _iter_tar_members(source: Source, max_bytes: int) -> Iterator[_Member]:
    # Seeking backwards decompresses from the start, so each pass over a large member has a cursor of its own.
    idle_cursors: list[tarfile.TarFile] = []

    def open_cursor() -> tarfile.TarFile:
        stream = stack.enter_context(source.open_bytes())
        options: dict[str, Any] = {"tarinfo": _StrictTarInfo, "stream": True}  # `stream`: cache no headers
        return stack.enter_context(tarfile.open(fileobj=stream, **options))

    @contextmanager
    def open_stream(member: tarfile.TarInfo) -> Iterator[IO[bytes]]:
        cursor = next((item for item in idle_cursors if item.fileobj.tell() <= member.offset_data), None)
        if cursor:
            idle_cursors.remove(cursor)
        cursor = cursor or open_cursor()
        try:
            with _open_tar_member(cursor, member) as stream:
                yield stream
        finally:
            idle_cursors.append(cursor)

    with ExitStack() as stack:
        archive = open_cursor()
        while member := archive.next():
            if member.offset_data + member.size > max_bytes:
                raise UnreadableFileError(UNPACKS_TOO_LARGE)
            if member.isfile():
                open_once = partial(_open_tar_member, archive, member)
                yield _Member(member.name, member.size, open_once, partial(open_stream, member))
        archive.fileobj.read(
            _MAX_TAR_HEADER_BYTES
        )  # the checksum of a compressed archive follows its padding


def _open_tar_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tarfile.ExFileObject(archive, member)
