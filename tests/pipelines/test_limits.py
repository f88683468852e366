"""Hostile and huge input costs bounded memory and linear time, and any shape of archive fills every core."""

import gzip
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest

from negscope_core.data.records import Document
from negscope_core.readers.discovery import find_sources
from negscope_core.readers.source import CORRUPT_ARCHIVE, TOO_LONG, ReadOptions
from negscope_pipelines.config import Job
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.planning.plan import make_plan
from tests.pipelines.archives import encode_jsonl, make_notes, read_output_ids, read_summary, run_annotate

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def compress_with_filler(before, megabytes, after):
    """Return gzip data with `megabytes` of one letter between `before` and `after`."""
    return gzip.compress(before) + gzip.compress(b"x" * (1 << 20)) * megabytes + gzip.compress(after)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the cap")
def test_annotate_rejects_oversized_records_under_memory_limit():
    good = encode_jsonl([{"id": "good", "text": "No fever."}])
    files = {
        "long.jsonl.gz": compress_with_filler(b'{"text": "', 33, b'"}\n' + good),
        "endless.jsonl.gz": compress_with_filler(good + b'{"text": "', 2100, b"\n" + good),
        "nested.jsonl": b"[" * 3_000_000 + b"\n" + b'{"a":' * 5_000_000 + b"\n" + good * 3,
        "unclosed.csv.gz": compress_with_filler(b'id,text\ngood,ok\nbad,"', 150, b"\n"),
        "endless.txt.gz": compress_with_filler(b"", 2100, b""),
    }
    Path("in").mkdir()
    for name, content in files.items():
        Path("in", name).write_bytes(content)
    process = subprocess.run(
        [sys.executable, "-m", "negscope_pipelines", "annotate", "in", "-o", "out", "--workers", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 3, process.stderr
    assert read_summary("out")["rejects"] == {TOO_LONG: 5, "nested too deeply": 1}
    assert read_output_ids("out") == ["good"] * 7


def test_model_run_time_is_linear_without_punctuation(clinical):
    def measure_seconds(size):
        words = "patient denies fever and has a cough with possible pneumonia "
        started = time.process_time()
        clinical.render(clinical.run([Document("n", words * (size // len(words)))]))
        return time.process_time() - started

    measure_seconds(1000)
    assert measure_seconds(5_000_000) < 3 * 20 * measure_seconds(250_000)


def test_annotate_reports_truncated_archive_on_every_run():
    Path("notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(make_notes(0, 100)))[:-60])
    for _ in range(2):
        result = run_annotate("notes.jsonl.gz", "-o", "out", "--workers", 1)
        assert result.status == 3 and CORRUPT_ARCHIVE in result.log
        assert 50 < len(read_output_ids("out")) < 100


@pytest.mark.parametrize("tiny_files", [True, False], ids=["tiny files", "one gzip"])
def test_plan_balances_units_across_workers(tiny_files):
    Path("in").mkdir()
    if tiny_files:
        for number in range(10_000):
            Path(f"in/{number}.txt").write_text("No fever.")
    else:
        Path("in/notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(make_notes(0, 2000))))
    job = Job("out", ModelSpec(), ReadOptions(shard_bytes=2000))
    plan = make_plan(*find_sources(["in"]), job, worker_count=8)
    assert 8 <= len(plan.units) < 100
    assert max(unit.size for unit in plan.units) < 1.1 * plan.size / 8
