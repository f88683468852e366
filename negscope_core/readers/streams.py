"""Read a text file as a stream of UTF-8, whatever its compression and encoding."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from isal import isal_zlib

from negscope_core.readers.source import CORRUPT_ARCHIVE, ReadOptions, Source, UnreadableFileError
from negscope_core.storage.decoding import (
    GZIP_SIGNATURE,
    HEAD_BYTES,
    CorruptArchiveError,
    detect_binary_format,
    detect_encoding,
    strip_compression_suffix,
    transcode_to_utf8,
)

BOM = b"\xef\xbb\xbf"
_SAMPLE_BYTES = 1 << 18


class Stream(NamedTuple):
    encoding: str
    size: int  # estimated uncompressed bytes
    is_seekable: bool  # whether offsets in the stream are offsets in the file
    has_cr_line_ends: bool  # whether CR alone ends lines
    is_sampled_whole: bool  # whether probe_stream returned the whole file


def probe_stream(source: Source, options: ReadOptions) -> tuple[Stream, bytes]:
    """Return how to read `source`, and its first bytes in UTF-8."""
    head, is_intact = bytearray(), True
    try:
        with closing(source.read_chunks()) as chunks:
            while len(head) < HEAD_BYTES and (chunk := next(chunks, None)):
                head += chunk
    except CorruptArchiveError:
        is_intact = False
        if b"\n" not in head and b"\r" not in head:
            raise UnreadableFileError(CORRUPT_ARCHIVE) from None
    sample = bytes(head[:_SAMPLE_BYTES])
    if reason := detect_binary_format(sample):
        raise UnreadableFileError(reason)
    encoding = options.encoding or detect_encoding(bytes(head[:HEAD_BYTES]))
    is_compressed = strip_compression_suffix(source.location) != source.location
    size = source.entry.size
    if not is_compressed and len(head) != size and source.open_member is None:
        with source.open_bytes() as stored:
            is_compressed = stored.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE
    if len(head) < HEAD_BYTES:
        size = len(head)
    elif is_compressed:
        size = size * len(sample) // len(isal_zlib.compress(sample))
    text = next(transcode_to_utf8(iter([sample]), encoding))
    is_seekable = encoding == "utf-8" and not is_compressed and source.open_member is None
    is_sampled_whole = is_intact and len(head) <= _SAMPLE_BYTES
    return Stream(encoding, size, is_seekable, b"\r" in text and b"\n" not in text, is_sampled_whole), text


def iter_utf8_chunks(source: Source, stream: Stream, offset: int = 0) -> Iterator[bytes]:
    """Raise CorruptArchiveError after the last byte that could be read."""
    return transcode_to_utf8(source.read_chunks(offset), stream.encoding)


def count_bytes(data: bytes | memoryview, value: int) -> int:
    import numpy as np  # ten times as fast as bytes.count

    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == value))
