"""The command runs without the Unix-only calls and without a home directory."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipelines.archives import encode_jsonl, make_notes, read_output_lines, run_annotate

pytestmark = pytest.mark.usefixtures("in_tmp_path")

# A spawned worker imports this script again, so the same names are missing there.
_WITHOUT_UNIX_CALLS = """
import os, signal, sys
sys.modules["fcntl"] = None
import numpy  # calls os.uname on Linux only
del os.fork, os.uname, os.killpg, signal.pthread_sigmask
from negscope_core.readers import source
from negscope_pipelines import cli, driver
if __name__ == "__main__":
    original = source.ReadOptions
    def create_options(**options):
        source.ReadOptions = original  # pickle finds the class by this name
        return original(shard_bytes=2000, **options)
    source.ReadOptions = create_options
    cli.main()
"""


def test_local_runner_spawns_workers_without_unix_calls_or_home():
    Path("notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(make_notes(0, 150))))
    Path("command.py").write_text(_WITHOUT_UNIX_CALLS)
    process = subprocess.run(
        [sys.executable, "command.py", "annotate", "notes.jsonl.gz", "-o", "out", "--workers", "2"],
        env={**os.environ, "HOME": os.devnull},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    events = [json.loads(line)["event"] for line in process.stderr.splitlines()]
    assert [event for event in events if event != "compiling"] == ["started", "finished"]
    run_annotate("notes.jsonl.gz", "-o", "reference")
    assert read_output_lines("out") == read_output_lines("reference")
