"""Amazon S3."""

import re
from collections.abc import Iterator
from typing import Any

from negscope_core.storage.backends import RANGE_BYTES, FileMetadata

# The ARN of an access point takes the place of a bucket, and holds slashes.
_URL = re.compile(r"s3://(arn:[^/]*?(?:outpost[:/][^/:]+[:/])?accesspoint[:/][^/]+|[^/]*)/?(.*)", re.DOTALL)


class S3Backend:
    def __init__(self) -> None:
        import boto3
        import smart_open.s3

        self._client = boto3.Session().client("s3")
        self._client.meta.events.register("provide-client-params.s3", _accept_request_charges)
        self._open = smart_open.s3.open

    def stat_file(self, location: str) -> FileMetadata | None:
        bucket, key = _parse_url(location)
        if not key or key.endswith("/"):
            return None
        try:
            head = self._client.head_object(Bucket=bucket, Key=key)
        except self._client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                return None
            raise
        return FileMetadata(location, head["ContentLength"], head["ETag"])

    def list_files(self, directory: str) -> Iterator[FileMetadata]:
        bucket, prefix = _parse_url(directory + "/")
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):
                    yield FileMetadata(f"s3://{bucket}/{item['Key']}", item["Size"], item["ETag"])

    def open_file(self, location: str) -> Any:
        options = {"client": self._client, "defer_seek": True, "range_chunk_size": RANGE_BYTES}
        return self._open(*_parse_url(location), "rb", **options)

    def create_file(self, location: str, staging: str | None) -> Any:
        # An exception inside `with` aborts the upload.
        return self._open(*_parse_url(location), "wb", client=self._client)

    def remove_file(self, location: str) -> None:
        bucket, key = _parse_url(location)
        self._client.delete_object(Bucket=bucket, Key=key)

    def get_version(self, metadata: FileMetadata) -> object:
        return metadata.modified

    def put_object(self, location: str, content: bytes) -> None:
        bucket, key = _parse_url(location)
        self._client.put_object(Bucket=bucket, Key=key, Body=content)

    def compare_and_swap(self, location: str, content: bytes, expected: FileMetadata | None) -> bool:
        bucket, key = _parse_url(location)
        condition = {"IfMatch": expected.modified} if expected else {"IfNoneMatch": "*"}
        try:
            self._client.put_object(Bucket=bucket, Key=key, Body=content, **condition)
        except self._client.exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] in (404, 409, 412):
                return False
            raise
        return True


def _parse_url(url: str) -> tuple[str, str]:
    """Return the bucket or access point, and the key."""
    ((bucket, key),) = _URL.findall(url)
    return bucket, key


def _accept_request_charges(params: dict[str, Any], model: Any, **_: Any) -> None:
    """A requester-pays bucket refuses requests without this parameter, and other buckets ignore it."""
    if model.input_shape and "RequestPayer" in model.input_shape.members:
        params["RequestPayer"] = "requester"
