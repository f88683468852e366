import gzip
import socket

import pytest
from google.cloud.storage import Client

from negscope_core.storage import filesystem
from negscope_pipelines import cli
from tests.pipelines.archives import (
    encode_jsonl,
    make_notes,
    read_output_lines,
    read_summary,
    run_annotate,
    save_mixed_archive,
)

emulator = pytest.importorskip("gcp_storage_emulator.server")


@pytest.fixture
def bucket(monkeypatch, in_tmp_path):
    """Google Cloud Storage on loopback, for which its client looks for no credentials."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    filesystem._get_cloud_backend.cache_clear()
    with emulator.create_server("127.0.0.1", port, in_memory=True, default_bucket="notes"):
        yield "gs://notes"
    filesystem._get_cloud_backend.cache_clear()


def test_annotate_and_export_on_gcs_match_local_disk(bucket):
    for root in (bucket, "."):
        save_mixed_archive(f"{root}/in", "c.parquet")  # the emulator cannot serve odd names
        result = run_annotate(f"{root}/in", "-o", f"{root}/out", "--workers", 1)
        assert result.status == 0, result.log
        assert cli.run_command(["export", f"{root}/out", "--to", "csv"]) == 0
    assert read_output_lines(f"{bucket}/out") == read_output_lines("out")
    remote_table, local_table = (
        filesystem.read_bytes(f"{root}/out/export/findings.csv") for root in (bucket, ".")
    )
    assert remote_table == local_table
    assert run_annotate(f"{bucket}/in", "-o", f"{bucket}/out").status == 0
    assert read_summary(f"{bucket}/out")["shards"]["written"] == 0


def test_create_file_on_gcs_leaves_nothing_after_error(bucket):
    with pytest.raises(ZeroDivisionError), filesystem.create_file(f"{bucket}/table.csv") as stream:
        stream.write(b"half")
        stream.write(1 / 0)
    del stream  # a writer that was only abandoned would commit now
    assert filesystem.list_files(bucket) == []


def test_annotate_accepts_listings_without_checksums(bucket, monkeypatch):
    """With customer-managed keys, only a request for one object returns its checksums."""
    list_blobs = Client.list_blobs

    def list_blobs_without_checksums(*arguments, **options):
        for blob in list_blobs(*arguments, **options):
            del blob._properties["md5Hash"], blob._properties["crc32c"]
            yield blob

    monkeypatch.setattr(Client, "list_blobs", list_blobs_without_checksums)
    save_mixed_archive(f"{bucket}/in", "c.parquet")
    assert filesystem.list_files(f"{bucket}/in")[0].modified == ""
    for _ in range(2):
        assert run_annotate(f"{bucket}/in", "-o", "out", "--workers", 1).status == 0
    assert (len(read_output_lines("out")), read_summary("out")["shards"]["written"]) == (130, 0)


def test_annotate_reads_objects_with_gzip_content_encoding(bucket):
    table = "id,text\n" + "".join(f"c{index},No fever on day {index}.\n" for index in range(300))
    contents = {"a.jsonl": encode_jsonl(make_notes(0, 80)), "b.csv": table.encode(), "c.txt": b"No fever."}
    for name, content in contents.items():
        filesystem.write_bytes(f"in/{name}", content)
        filesystem.write_bytes(f"{bucket}/in/{name}", gzip.compress(content))  # what a raw download returns
    for directory, output in (("in", "plain"), (f"{bucket}/in", "encoded")):
        assert run_annotate(directory, "-o", output, "--workers", 2).status == 0
    assert read_output_lines("encoded") == read_output_lines("plain")
    assert len(read_output_lines("plain")) == 381
