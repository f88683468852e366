import gzip
import json
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from negscope_core.errors import ModelError
from negscope_core.storage import filesystem
from negscope_core.storage.bundle import resolve_model_location
from negscope_pipelines.model_spec import ModelSpec
from tests.pipelines.archives import encode_jsonl, make_notes, read_output_lines, read_summary, run_annotate

pytestmark = pytest.mark.usefixtures("in_tmp_path")
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


@pytest.fixture
def cluster(bucket, request):
    """A scheduler's address, and worker processes, by default two, with a working directory of their own."""

    def start_process(*arguments):
        command = [sys.executable, "-m", *arguments, *LOOPBACK]
        processes.append(subprocess.Popen(command, cwd="workers", stderr=subprocess.DEVNULL))

    processes, count = [], getattr(request, "param", 2)
    Path("workers").mkdir()
    try:
        start_process("distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        for _ in range(count):
            start_process(
                "distributed.cli.dask_worker",
                "--scheduler-file",
                "scheduler.json",
                "--nthreads=1",
                "--no-nanny",
            )
        from distributed import Client

        with Client(scheduler_file="workers/scheduler.json", timeout=120) as client:
            client.wait_for_workers(count, timeout=120)
        yield json.loads(Path("workers/scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_runner_matches_local_run_after_losing_worker(bucket, cluster, s3_server):
    address, workers = cluster
    for name in ("manifest.json", "arrays.npz"):
        filesystem.write_bytes(
            f"{bucket}/model/{name}", filesystem.read_bytes(f"{resolve_model_location('clinical')}/{name}")
        )
    for directory in (f"{bucket}/in", "in"):
        filesystem.write_bytes(f"{directory}/a.jsonl", encode_jsonl(make_notes(0, 300)) + b"oops\n")
        filesystem.write_bytes(f"{directory}/b.jsonl.gz", gzip.compress(encode_jsonl(make_notes(300, 600))))
    run_annotate("in", "-o", "reference")
    writes = threading.Semaphore(5)

    def kill_in_mid_job(method, path):
        if method == "PUT" and "annotations" in path and not writes.acquire(blocking=False):
            workers[0].kill()
            time.sleep(0.01)

    s3_server.fails = kill_in_mid_job
    dask_options = ("--runner", "dask", "--scheduler", address)
    result = run_annotate(f"{bucket}/in", "-o", f"{bucket}/out", "--model", f"{bucket}/model", *dask_options)
    assert result.status == 3, result.log
    assert workers[0].poll() is not None
    assert read_output_lines(f"{bucket}/out") == read_output_lines("reference")
    assert read_summary(f"{bucket}/out")["counts"] == read_summary("reference")["counts"]

    Path("terms.txt").write_text("fever")

    def write_other_terms(method, path):
        if method == "PUT":  # the driver has read them by now
            Path("terms.txt").write_text("cough")

    s3_server.fails = write_other_terms
    refused = run_annotate(f"{bucket}/in", "-o", f"{bucket}/other", "--terms", "terms.txt", *dask_options)
    assert refused.status == 1 and "has a different terms file" in refused.message


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_cluster_runner_accepts_beam_options_and_keeps_memory_flat(cluster):
    address, workers = cluster
    peaks = []
    beam_spellings = {
        3: ("--runner", "DaskRunner", f"--dask_client_address={address}", "--dask_npartitions", "2"),
        30: (
            "--runner",
            "dask",
            "--dask_scheduler_file=workers/scheduler.json",
            "--dask_connection_timeout=60",
        ),
    }
    for megabytes in (3, 30):
        note = encode_jsonl([{"id": "n", "text": "Seen in clinic and doing well. " * 32}])
        Path(f"{megabytes}.jsonl").write_bytes(note * 1000 * megabytes)
        dask_options = beam_spellings[megabytes]
        assert (
            run_annotate(f"{megabytes}.jsonl", "-o", megabytes, *dask_options, shard_bytes=1 << 20).status
            == 0
        )
        status = Path(f"/proc/{workers[0].pid}/status").read_text()
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) / 1024)
    assert peaks[1] - peaks[0] < 15, peaks


@pytest.mark.parametrize(
    ("part", "message"), [("version", "has negscope .*, not other"), ("model", "a different model")]
)
def test_model_spec_refuses_other_version_or_model(part, message):
    spec = ModelSpec().pin_identity()
    identity = spec.identity._replace(**{part: "other"})
    with pytest.raises(ModelError, match=message):
        replace(spec, identity=identity).load()
