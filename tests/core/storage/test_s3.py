import pytest

from negscope_core.storage.s3 import _parse_url

ACCOUNT = "us-east-1:123456789012"


@pytest.mark.parametrize(
    "bucket",
    [
        "notes",
        f"arn:aws:s3:{ACCOUNT}:accesspoint/notes",
        f"arn:aws:s3:{ACCOUNT}:accesspoint:notes",
        f"arn:aws:s3-outposts:{ACCOUNT}:outpost/op-01/accesspoint/notes",
    ],
)
@pytest.mark.parametrize("key", ["", "2024/accesspoint/a.csv"])
def test_parse_url_separates_bucket_or_access_point_from_key(bucket, key):
    assert _parse_url(f"s3://{bucket}/{key}".rstrip("/")) == (bucket, key)
