"""The types that every reader of notes takes and returns."""

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, Protocol

from negscope_core.data.records import Document, Reject
from negscope_core.errors import InputError
from negscope_core.storage import decoding, filesystem
from negscope_core.storage.backends import FileMetadata

Record = Document | Reject

# Reject reasons that several formats share.
TOO_LONG = "record is over the size limit (--max-text-mb)"
UNDECODABLE = "bytes are not in the file's encoding (--encoding)"
CORRUPT_ARCHIVE = "truncated or damaged archive; the rest of the file is unread"

UNKNOWN_SHARD_COUNT = 1 << 40
ALL_SHARDS = range(UNKNOWN_SHARD_COUNT)

# A shard index and a function that parses part of that shard, in file order. Parsing is deferred so that a
# worker skips other workers' shards cheaply. The function must be called before the iterator advances.
type Chunks[Content] = Iterator[tuple[int, Callable[[], Content]]]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    text_fields: tuple[str, ...] = ()
    id_field: str | None = None
    keep: tuple[str, ...] = ()
    encoding: str | None = None
    max_text_bytes: int = 32 << 20
    shard_bytes: int = 8 << 20
    format: str | None = None  # a value of --format; None: each file's suffix decides

    @property
    def max_record_bytes(self) -> int:
        """The limit for a text with its escapes or base64, and the other fields."""
        return 2 * self.max_text_bytes + (1 << 20)


@dataclass(slots=True)
class Source:
    """One input file, or one member of an archive."""

    entry: FileMetadata
    name: str  # its path below the input directory; generated ids start with it
    format: str  # a key of dispatch.get_reader
    named: bool = False  # given by name, not found in a directory or by a glob
    digest: str = ""  # of its content
    # dispatch.probe_source sets the next four.
    layout: Any = field(default=None, repr=False)  # the result of its reader's probe_layout
    line_index: Any = field(default=None, repr=False)  # a line_join.LineIndex, if its rows are joined
    partition_values: dict[str, str | None] = field(default_factory=dict)  # by kept field
    schema_warning: str = ""  # names a kept field that its first records lack
    open_member: Callable[[], AbstractContextManager[IO[bytes]]] | None = field(default=None, repr=False)

    @property
    def location(self) -> str:
        return self.entry.location

    def open_bytes(self) -> AbstractContextManager[IO[bytes]]:
        return self.open_member() if self.open_member else filesystem.open_bytes(self.location)

    def read_chunks(self, offset: int = 0) -> Generator[bytes]:
        return decoding.read_chunks(self.location, offset, self.open_member)


class ShardRange(NamedTuple):
    """Shards of one source that can be reached only by reading from the first of them."""

    shards: range  # ends at UNKNOWN_SHARD_COUNT if the count is known only after reading
    size: int  # estimated uncompressed bytes


class Reader(Protocol):
    """Reads one file format. A shard's bounds must depend only on the file and on `options`."""

    def probe_layout(self, source: Source, options: ReadOptions) -> object:
        """Return the value of `source.layout`, or raise UnreadableFileError or OtherFormatError."""

    def get_shard_ranges(self, source: Source, options: ReadOptions) -> list[ShardRange]: ...

    def iter_chunks(self, source: Source, options: ReadOptions, shards: range) -> Chunks[list[Record]]:
        """Yield at least the chunks of `shards`, which starts where one of the shard ranges does."""


class UnreadableFileError(InputError):
    """A whole file cannot be read as notes."""

    def __init__(self, reason: str, detail: str = "", holds_no_notes: bool = False) -> None:
        super().__init__(reason + detail)
        self.reason = reason
        self.holds_no_notes = holds_no_notes  # if so, a file in a directory is skipped, not rejected


class OtherFormatError(Exception):
    """A file's content belongs to the reader of `format`, not to that of its suffix."""

    def __init__(self, format: str) -> None:
        super().__init__(format)
        self.format = format
