"""Whatever stops a run, the next one ends with the records of an uninterrupted run."""

import errno
import gzip
import io
import multiprocessing
import os
import shutil
import signal
import time
from itertools import count
from pathlib import Path

import pytest

from negscope_core.storage import local
from negscope_pipelines.output import lock
from tests.pipelines.archives import (
    call_before_change,
    encode_jsonl,
    make_notes,
    read_output_lines,
    read_summary,
    run_annotate,
    start_annotate,
    wait_for_exit,
)


@pytest.fixture(autouse=True)
def input_archive(in_tmp_path):
    Path("in").mkdir()
    Path("in/a.jsonl").write_bytes(encode_jsonl(make_notes(0, 60)) + b"oops\n")
    Path("in/b.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(make_notes(60, 140))))


def assert_rerun_matches_reference(reference="reference"):
    if not Path(reference).exists():
        run_annotate("in", "-o", reference)
    assert set(read_output_lines("out")) <= set(read_output_lines(reference))
    committed_count = len(list(Path("out/state/shards").glob("*.json")))
    assert run_annotate("in", "-o", "out", "--workers", 3).status == 3
    assert (read_output_lines("out"), read_output_lines("out", "rejects")) == (
        read_output_lines(reference),
        read_output_lines(reference, "rejects"),
    )
    assert read_summary("out")["counts"] == read_summary(reference)["counts"]
    assert read_summary("out")["shards"]["reused"] == committed_count
    assert not list(Path("out/state/partial").iterdir())


@pytest.mark.parametrize("number", [2, 3, 4, 5, 10, 15, 23])
def test_commit_survives_sigkill(number):
    killed = run_annotate(
        "in", "-o", "out", before=call_before_change(number, lambda: os.killpg(0, signal.SIGKILL))
    )
    assert killed.status == -signal.SIGKILL and not Path("out/summary.json").exists()
    assert_rerun_matches_reference()


def test_workers_exit_when_driver_is_killed():
    def kill_driver():
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(60)  # holding the directory's lock

    assert (
        run_annotate("in", "-o", "out", "--workers", 1, before=call_before_change(9, kill_driver)).status
        == -signal.SIGKILL
    )
    assert_rerun_matches_reference()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            lambda: (os.killpg(0, signal.SIGINT), time.sleep(60)),
            "interrupted by SIGINT; run the same command",
        ),
        (lambda: (os.kill(os.getppid(), signal.SIGTERM), time.sleep(60)), "interrupted by SIGTERM"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "a worker died (Killed"),
    ],
    ids=["ctrl-c", "sigterm", "dead worker"],
)
def test_annotate_reports_interruption(action, message):
    stopped = run_annotate("in", "-o", "out", "--workers", 2, before=call_before_change(12, action))
    assert stopped.status == 1 and message in stopped.message
    assert '"failed"' in next(Path("out/runs").iterdir()).read_text()
    assert_rerun_matches_reference()


def test_commit_survives_full_disk():
    class FullDiskFile(io.FileIO):
        def writelines(self, chunks):
            self.write(chunks[0][:50])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill_disk():
        local.open = lambda path, mode, **_: (FullDiskFile if "x" in mode else io.FileIO)(path, mode)

    stopped = run_annotate("in", "-o", "out", "--workers", 1, before=call_before_change(9, fill_disk))
    assert stopped.status == 1 and "No space left on device" in stopped.message
    assert_rerun_matches_reference()


def test_read_unit_fails_when_input_changes():
    def append_line():
        for name in ("a.jsonl", "b.jsonl.gz"):
            with open(f"in/{name}", "ab") as stream:
                stream.write(b"\n" if name == "a.jsonl" else gzip.compress(b"\n"))

    stopped = run_annotate("in", "-o", "out", "--workers", 1, before=call_before_change(2, append_line))
    assert stopped.status == 1 and "changed while it was being read" in stopped.message


def test_lock_refuses_concurrent_run():
    events = multiprocessing.get_context("fork")
    is_writing, may_continue = events.Event(), events.Event()
    log = Path("first.log")
    first = start_annotate(
        "in",
        "-o",
        "out",
        log=log,
        before=call_before_change(9, lambda: (is_writing.set(), may_continue.wait(60))),
    )
    assert is_writing.wait(60)
    second = run_annotate(
        "in", "-o", "out", "--overwrite", before=lambda: setattr(lock, "LOCK_TIMEOUT_SECONDS", 0)
    )
    may_continue.set()
    assert second.status == 1 and "another run is writing" in second.message
    assert wait_for_exit(first, log).status == 3
    assert_rerun_matches_reference()


def test_commit_shard_refuses_after_takeover():
    take_over = call_before_change(5, lambda: Path("out/state/settings.json").write_text('{"run": "later"}'))
    assert (
        "another run has taken over"
        in run_annotate("in", "-o", "out", "--workers", 1, before=take_over).message
    )


def test_update_shard_keeps_other_sources_after_kill_at_any_step():
    shutil.rmtree("in")
    Path("in").mkdir()
    for number in range(128):
        Path(f"in/{number:03}.txt").write_text("Normal.")
    run_annotate("in", "-o", "first")
    Path("in/000.txt").write_text("No fever.")
    run_annotate("in", "-o", "reference")
    Path("in/001.txt").unlink()
    for number in count(3):
        shutil.copytree("first", out := f"out{number}")
        kill = call_before_change(number, lambda: os.killpg(0, signal.SIGKILL))
        started = "started" in run_annotate("in", "-o", out, before=kill).log
        assert run_annotate("in", "-o", out).status == 0
        assert read_output_lines(out) == read_output_lines("reference")
        if started:
            break
    assert number > 6
