"""Kill `annotate` at random moments, rerun it, and compare with an uninterrupted run.

    python -m benchmarks.kills DATA/mtsamples/notes.jsonl --kills 50

Each kill is a SIGKILL to the driver alone or to the driver and its workers, once the run has started.
"""

import argparse
import gzip
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import orjson

_NOTE_COUNT = 300
# Small shards, so that a small input has many commits for a kill to land in.
_COMMAND = """
from dataclasses import replace
from negscope_pipelines import driver
from negscope_pipelines.cli import main
run_job = driver.run_job
driver.run_job = lambda inputs, job, options: run_job(
    inputs, replace(job, read_options=replace(job.read_options, shard_bytes=1 << 16)), options
)
main()
"""


def make_archive(notes: Path, directory: Path) -> None:
    """Plain, compressed and tiny files, with distinct ids and some bad lines."""
    texts = [orjson.loads(line)["text"] for line in notes.read_bytes().splitlines()[:_NOTE_COUNT]]
    directory.mkdir()
    for name, compress in (("a.jsonl", bytes), ("b.jsonl.gz", gzip.compress)):
        records = [{"id": f"{name}{n}", "text": text if n % 100 else n} for n, text in enumerate(texts)]
        (directory / name).write_bytes(compress(b"\n".join(map(orjson.dumps, records))))
    for number, text in enumerate(texts):
        (directory / f"{number}.txt").write_text(text)


def start_annotate(archive: Path, output: Path, workers: int) -> subprocess.Popen[bytes]:
    """Return once the run has logged its plan."""
    command = [
        sys.executable,
        "-c",
        _COMMAND,
        "annotate",
        str(archive),
        "-o",
        str(output),
        f"--workers={workers}",
    ]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    assert process.stderr is not None
    if not any(b'"started"' in line for line in process.stderr):
        raise SystemExit(f"a run failed to start, with status {process.wait()}")
    return process


def count_output_lines(output: Path) -> Counter[bytes]:
    files = [*output.glob("annotations/*"), *output.glob("rejects/*")]
    return Counter(line for file in files for line in file.read_bytes().splitlines(keepends=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("notes", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    arguments = parser.parse_args()
    generator = random.Random(0)
    totals: Counter[str] = Counter(dict.fromkeys(["kills", "jobs", "lost", "doubled", "partial"], 0))
    with tempfile.TemporaryDirectory() as scratch:
        archive, output = Path(scratch, "in"), Path(scratch, "out")
        make_archive(arguments.notes, archive)
        start_annotate(archive, output, 1).communicate()
        expected, shard_count = count_output_lines(output), len(list(output.glob("state/shards/*.json")))
        while totals["kills"] < arguments.kills:
            shutil.rmtree(output)
            while True:
                process = start_annotate(archive, output, generator.randint(1, 3))
                # By progress and then by the clock, so that kills spread over the job on any machine.
                kill_threshold = len(list(output.glob("state/shards/*.json"))) + generator.randrange(
                    shard_count // 2
                )
                while (
                    process.poll() is None and len(list(output.glob("state/shards/*.json"))) < kill_threshold
                ):
                    time.sleep(0.02)
                time.sleep(generator.random() / 50)
                if process.poll() is None and totals["kills"] < arguments.kills:
                    generator.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
                process.communicate()
                if process.returncode != -signal.SIGKILL:
                    break
                totals["kills"] += 1
                totals["partial"] += (count_output_lines(output) - expected).total()
            if process.returncode != 3:
                raise SystemExit(f"a rerun ended with status {process.returncode}")
            actual = count_output_lines(output)
            totals.update(jobs=1, lost=(expected - actual).total(), doubled=(actual - expected).total())
    print(f"{expected.total():,} records in {shard_count} shards:", dict(totals))
    sys.exit(bool(totals["lost"] or totals["doubled"] or totals["partial"]))


if __name__ == "__main__":
    main()
