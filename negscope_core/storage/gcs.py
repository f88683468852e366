"""Google Cloud Storage."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from negscope_core.storage.backends import RANGE_BYTES, FileMetadata


class GcsBackend:
    def __init__(self) -> None:
        import smart_open.gcs
        from google.api_core import exceptions
        from google.cloud.storage import Client

        self._client = Client(project=None)  # objects need no project, and a user's credentials may name none
        self._open = smart_open.gcs.open
        self._errors = exceptions

    def stat_file(self, location: str) -> FileMetadata | None:
        bucket, key = _parse_url(location)
        blob = self._client.bucket(bucket).get_blob(key) if key and not key.endswith("/") else None
        return None if blob is None else _to_metadata(bucket, blob)

    def list_files(self, directory: str) -> Iterator[FileMetadata]:
        bucket, prefix = _parse_url(directory + "/")
        for blob in self._client.list_blobs(bucket, prefix=prefix):
            if not blob.name.endswith("/"):
                yield _to_metadata(bucket, blob)

    def open_file(self, location: str) -> Any:
        # With `Content-Encoding: gzip`, only a raw download honours byte ranges.
        options = {"chunk_size": RANGE_BYTES, "raw_download": True}
        return self._open(*_parse_url(location), "rb", client=self._client, blob_open_kwargs=options)

    def create_file(self, location: str, staging: str | None) -> Any:
        return self._open(*_parse_url(location), "wb", client=self._client)

    def remove_file(self, location: str) -> None:
        with suppress(self._errors.NotFound):
            self._get_blob(location).delete()

    def get_version(self, metadata: FileMetadata) -> object:
        # Not the checksum: with customer-managed keys, a listing has none.
        return metadata.change_token

    def put_object(self, location: str, content: bytes) -> None:
        self._get_blob(location).upload_from_string(content)

    def compare_and_swap(self, location: str, content: bytes, expected: FileMetadata | None) -> bool:
        generation = expected.change_token if expected else 0
        try:
            self._get_blob(location).upload_from_string(content, if_generation_match=generation)
        except self._errors.PreconditionFailed:
            return False
        return True

    def _get_blob(self, location: str) -> Any:
        bucket, key = _parse_url(location)
        return self._client.bucket(bucket).blob(key)


def _parse_url(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("gs://").partition("/")
    return bucket, key


def _to_metadata(bucket: str, blob: Any) -> FileMetadata:
    checksum = blob.md5_hash or blob.crc32c or ""
    return FileMetadata(f"gs://{bucket}/{blob.name}", blob.size, checksum, blob.generation)
