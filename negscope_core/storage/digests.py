"""Content digests that are equal for a file and its copies, wherever they are stored."""

import hashlib

import xxhash

from negscope_core.storage import filesystem
from negscope_core.storage.backends import FileMetadata

_SINGLE_READ_BYTES = 1 << 18


def compute_file_digest(metadata: FileMetadata) -> str:
    """Hash the stored bytes. An ETag cannot replace this: it varies with the upload's parts and its key."""
    try:
        if metadata.size < _SINGLE_READ_BYTES:
            return xxhash.xxh3_128_hexdigest(filesystem.read_bytes(metadata.location))
        with filesystem.open_bytes(metadata.location) as stream:
            return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]
    except filesystem.ArchivedObjectError:
        return get_placeholder_digest(metadata.location)


def get_placeholder_digest(location: str) -> str:
    """Return the digest of an archived object. It must not be cached: a restore changes no metadata."""
    return xxhash.xxh3_128_hexdigest(f"archived {location}".encode(errors="surrogateescape"))
