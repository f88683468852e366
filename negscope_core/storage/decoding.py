"""Convert stored bytes to text: decompression by suffix, and the choice of an encoding."""

import bz2
import codecs
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import IO, Any

from isal import igzip_lib

from negscope_core.errors import InputError, UsageError
from negscope_core.storage.filesystem import Location, open_bytes

HEAD_BYTES = 4 << 20
_CHUNK_BYTES = 1 << 20
# An object that is stored with `Content-Encoding: gzip` has these first bytes, and no suffix that says so.
GZIP_SIGNATURE = b"\x1f\x8b"


def _create_zstd_decompressor() -> Any:
    from compression import zstd  # some Pythons are built without it

    return zstd.ZstdDecompressor()


# smart-open has such a table, but takes half a second to import, and its gzip is a third as fast.
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    ".bz2": bz2.BZ2Decompressor,
    ".zst": _create_zstd_decompressor,
    ".zstd": _create_zstd_decompressor,
}
_COMPRESSION_SUFFIXES = tuple(_DECOMPRESSORS)

# Binary formats that are saved under the name of a text file.
_FORMAT_BY_SIGNATURE = {
    b"%PDF": "a PDF file",
    b"\xd0\xcf\x11\xe0": "a Word or Excel file",
    b"PK\x03\x04": "a ZIP, Word or Excel file",
    GZIP_SIGNATURE: "a gzip file whose name lacks .gz",
    b"\x28\xb5\x2f\xfd": "a zstd file whose name lacks .zst",
}
_SIGNATURES = tuple(_FORMAT_BY_SIGNATURE)

# Accents, symbols, curly quotes and emoji in UTF-8. Windows-1252 would turn them into "Ã©" without an error.
_UTF8_SEQUENCE = re.compile(rb"[\xc2\xc3\xce\xcf\xe2\xef\xf0][\x80-\xbf]")

# An undecodable byte becomes one that UTF-8 never holds, so that only its own record fails.
codecs.register_error("negscope.mark", lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


class CorruptArchiveError(InputError):
    """A compressed file ends early or is corrupt. The bytes before the error have been read."""


def strip_compression_suffix(location: Location) -> str:
    name = os.fspath(location)
    return os.path.splitext(name)[0] if name.lower().endswith(_COMPRESSION_SUFFIXES) else name


def read_chunks(
    location: Location,
    offset: int = 0,
    open_stream: Callable[[], AbstractContextManager[IO[bytes]]] | None = None,
) -> Generator[bytes]:
    """Yield a file's decompressed bytes in chunks of at most 1 MB. Only a plain file takes an `offset`.

    `open_stream` opens a `location` that is not in a file system, such as a member of an archive.
    """
    create_decompressor = _DECOMPRESSORS.get(os.path.splitext(location)[1].lower())
    with open_stream() if open_stream else open_bytes(location) as stored:
        if offset:
            stored.seek(offset)
        elif not (create_decompressor or open_stream) and stored.peek(2).startswith(GZIP_SIGNATURE):  # type: ignore[attr-defined]
            create_decompressor = _DECOMPRESSORS[".gz"]
        chunks = iter(lambda: stored.read1(_CHUNK_BYTES), b"")  # type: ignore[attr-defined]
        try:
            yield from _decompress_chunks(chunks, create_decompressor) if create_decompressor else chunks
        except InputError, MemoryError:
            raise
        except Exception:  # each decompressor has errors of its own
            raise CorruptArchiveError(f"{os.fspath(location)} is a truncated or damaged archive") from None


def _decompress_chunks(chunks: Iterator[bytes], create_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Unlike a file object, this yields every byte before a truncation."""
    stream, data = create_decompressor(), b""
    while True:
        if stream.eof:  # compressed streams can be concatenated, and padded
            rest = (chunk.lstrip(b"\0") for chunk in chain([stream.unused_data], chunks))
            if not (data := next(filter(None, rest), b"")):
                return
            stream = create_decompressor()
        elif stream.needs_input and not (data := next(chunks, b"")):
            raise EOFError
        if decompressed := stream.decompress(data, _CHUNK_BYTES):
            yield decompressed
        data = b""


def detect_binary_format(head: bytes) -> str | None:
    """Return why bytes that start with `head` are not plain text, if their format has a signature."""
    if not head.startswith(_SIGNATURES):
        return None
    return next(
        f"not plain text, but {name}"
        for start, name in _FORMAT_BY_SIGNATURE.items()
        if head.startswith(start)
    )


def validate_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError, ValueError:
        raise UsageError(f"there is no encoding called {name!r}; try utf-8, utf-16 or cp1252") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def detect_encoding(head: bytes) -> str:
    """Return the encoding of a file that starts with `head`."""
    if b"\0" not in head[:2] and _is_utf8(head):
        return "utf-8"
    from charset_normalizer import from_bytes

    candidates = ["utf_8", "utf_16"]
    if b"\0" in head[:2]:
        candidates += ["utf_16_le", "utf_16_be"]
    elif not _UTF8_SEQUENCE.search(head):
        candidates += ["cp1252"]
    best = from_bytes(head, cp_isolation=candidates, threshold=10, preemptive_behaviour=False).best()
    return validate_encoding(best.encoding if best else "utf-8")


def _is_utf8(head: bytes) -> bool:
    try:
        # A full head may end inside a character.
        return head.isascii() or bool(codecs.utf_8_decode(head, "strict", len(head) < HEAD_BYTES))
    except UnicodeDecodeError:
        return False


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Decode `content` without its byte-order mark, keeping line ends. Invalid bytes raise UnicodeError."""
    return content.decode(encoding or detect_encoding(content[:HEAD_BYTES])).removeprefix("\ufeff")


def read_text(location: Location, encoding: str | None = None) -> str:
    """Read a whole file as text, local or remote, compressed or not."""
    try:
        return decode_text(b"".join(read_chunks(location)), encoding and validate_encoding(encoding))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{os.fspath(location)} is not {error.encoding} text at byte {error.start}; save it as UTF-8"
        ) from None


def transcode_to_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """Convert `chunks` from `encoding` to UTF-8. Bytes that cannot be decoded stay undecodable."""
    if encoding == "utf-8":
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)("negscope.mark")
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode("utf-8", "surrogateescape")
        yield decoder.decode(b"", final=True).encode("utf-8", "surrogateescape")
    except UnicodeError:
        raise InputError(f"an input is not {encoding} text; check --encoding") from None
