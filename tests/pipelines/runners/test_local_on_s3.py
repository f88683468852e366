import json
import os
import signal
import threading
from itertools import count
from pathlib import Path

import boto3
import pytest

from negscope_core.errors import InputError, OutputError
from negscope_core.readers.discovery import find_sources
from negscope_core.storage import filesystem
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder, commit, lease, lock
from tests.pipelines.archives import (
    encode_jsonl,
    make_notes,
    read_output_ids,
    read_output_lines,
    read_summary,
    run_annotate,
    save_mixed_archive,
)


@pytest.fixture
def archive(bucket):
    for directory in (f"{bucket}/in", "in"):
        save_mixed_archive(directory)
    run_annotate("in", "-o", "reference")
    return f"{bucket}/in", "-o", f"{bucket}/in/out"


@pytest.mark.parametrize(
    ("method", "part", "verb"), [("GET", "in/a.jsonl", "read"), ("PUT", "annotations", "write")]
)
def test_annotate_resumes_after_s3_error(archive, s3_server, method, part, verb):
    requests = count()
    s3_server.fails = lambda request_method, path: (
        request_method == method and part in path and next(requests) >= 4
    )
    stopped = run_annotate(*archive, "--workers", 1)
    assert stopped.status == 1 and f"cannot {verb} s3://" in stopped.message
    assert set() < set(read_output_lines(archive[2])) < set(read_output_lines("reference"))
    s3_server.fails = None
    assert run_annotate(*archive).status == 0
    assert read_output_lines(archive[2]) == read_output_lines("reference")
    assert read_summary(archive[2])["shards"]["reused"] > 0


def test_lease_of_dead_local_process_is_acquired_immediately(archive):
    def kill_at_first_commit():
        commit.write_manifest = lambda *_: os.killpg(0, signal.SIGKILL)

    run_annotate(*archive, before=kill_at_first_commit)
    assert filesystem.stat_file(f"{archive[2]}/state/lock")
    again = run_annotate(*archive)
    assert again.status == 0 and "waiting" not in again.log


def test_lease_is_refused_while_renewed_and_acquired_after_expiry(bucket, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 30)
    monkeypatch.setattr(lease.time, "sleep", lambda _: filesystem.write_bytes(url, os.urandom(8)))
    url = f"{bucket}/state/lock"
    with (
        lock.lock_output_directory(bucket),
        pytest.raises(OutputError, match="another run"),
        lock.lock_output_directory(bucket),
    ):
        pass
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(lease.time, "sleep", lambda _: None)
    filesystem.write_bytes(url, json.dumps({"machine": "another", "process": 1}).encode())
    with lock.lock_output_directory(bucket):
        assert json.loads(filesystem.read_bytes(url))["process"] == os.getpid()
    assert filesystem.stat_file(url) is None


def test_lease_survives_retried_write(bucket, monkeypatch):
    write_once = filesystem.compare_and_swap
    monkeypatch.setattr(filesystem, "compare_and_swap", lambda *call: write_once(*call) and write_once(*call))
    with lock.lock_output_directory(bucket):
        assert filesystem.stat_file(f"{bucket}/state/lock")


def test_lease_is_neither_renewed_nor_removed_after_takeover(bucket, monkeypatch):
    url, stat_file, renewals = f"{bucket}/state/lock", filesystem.stat_file, threading.Semaphore(0)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.06)
    with lock.lock_output_directory(bucket):
        filesystem.write_bytes(url, b'{"token": "other"}')
        monkeypatch.setattr(filesystem, "stat_file", lambda url: renewals.release() or stat_file(url))
        assert all(renewals.acquire(timeout=60) for _ in range(2))
    assert filesystem.read_bytes(url) == b'{"token": "other"}'


def test_erase_removes_notes_on_s3(archive):
    run_annotate(*archive)
    Path("ids.txt").write_text("n1")
    assert cli.run_command(["erase", archive[2], "--ids", "ids.txt"]) == 0
    assert set(read_output_ids("reference")) - set(read_output_ids(archive[2])) == {"n1"}


def test_find_sources_matches_globs_on_s3(archive):
    for pattern in ("*.jsonl*", "**/*.jsonl*", "**.gz", "de*"):
        remote, local = (find_sources([f"{root}/{pattern}"])[0] for root in (archive[0], Path("in")))
        assert [source.name for source in remote] == [source.name for source in local]
    with pytest.raises(InputError, match="NoSuchBucket"):
        find_sources(["s3://no-such-bucket/notes.csv"])


@pytest.mark.parametrize("remote", [True, False])
def test_create_file_leaves_nothing_after_error(bucket, remote):
    directory = bucket if remote else "out"
    with pytest.raises(ZeroDivisionError), filesystem.create_file(f"{directory}/table.csv") as stream:
        stream.write(b"half")
        stream.write(1 / 0)
    assert filesystem.list_files(directory) == []


def test_moved_object_with_new_etag_is_not_doubled_and_local_copy_joins(bucket):
    content = encode_jsonl(make_notes(0, 80))
    with filesystem.create_file(f"{bucket}/in/old.jsonl") as stream:  # a multipart upload
        stream.write(content)
    arguments = f"{bucket}/in", "-o", "out", "--workers", 1
    assert run_annotate(*arguments).status == 0
    old_etag = filesystem.stat_file(f"{bucket}/in/old.jsonl").modified
    filesystem.remove_file(f"{bucket}/in/old.jsonl")
    filesystem.write_bytes(f"{bucket}/in/new.jsonl", content)
    assert filesystem.stat_file(f"{bucket}/in/new.jsonl").modified != old_etag
    assert run_annotate(*arguments).status == 0
    assert len(read_output_ids("out")) == 80
    Path("copy.jsonl").write_bytes(content)
    assert len(list(OutputFolder("out").with_notes(["copy.jsonl"]))) == 80


def test_archived_object_is_one_reject_until_restored(bucket):
    client, name = boto3.Session().client("s3"), bucket.removeprefix("s3://")
    client.put_object(Bucket=name, Key="in/a.jsonl", Body=encode_jsonl(make_notes(0, 5)))
    client.put_object(
        Bucket=name, Key="in/b.jsonl", Body=encode_jsonl(make_notes(5, 9)), StorageClass="GLACIER"
    )
    client.put_object(Bucket=name, Key="in/c.txt", Body=b"No fever.", StorageClass="GLACIER")
    arguments = f"{bucket}/in", "-o", "out", "--workers", 1
    assert run_annotate(*arguments).status == 3
    assert (len(read_output_ids("out")), read_summary("out")["rejects"]) == (5, {"object is archived": 2})
    for key in ("in/b.jsonl", "in/c.txt"):
        client.restore_object(Bucket=name, Key=key, RestoreRequest={"Days": 1})
    assert run_annotate(*arguments).status == 0
    assert len(read_output_ids("out")) == 10


def test_requests_accept_requester_pays_charges(bucket):
    headers = []
    client = filesystem._get_backend(bucket)._client
    client.meta.events.register("before-send.s3", lambda request, **_: headers.append(request.headers))
    filesystem.write_bytes(f"{bucket}/a.txt", b"note")
    assert filesystem.read_bytes(filesystem.list_files(bucket)[0].location) == b"note"
    assert len(headers) >= 3 and all(item["x-amz-request-payer"] == b"requester" for item in headers)
