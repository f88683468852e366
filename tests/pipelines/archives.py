"""Invented archives, and runs of `annotate` on them."""

import gzip
import io
import json
import multiprocessing
import os
import sys
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

from negscope_core.readers import source
from negscope_core.storage import filesystem
from negscope_pipelines import cli
from negscope_pipelines.config import Job
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.transforms import in_process

SHARD_BYTES = 2000
SPANISH_TEXT = "El paciente niega fiebre y dolor en el pecho. Sin edema en las piernas."


def make_notes(first, end):
    return [
        {"id": f"n{n}", "text": f"Seen on day {n}. Denies chest pain or fever." * (n % 3)}
        for n in range(first, end)
    ]


def encode_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def save_mixed_archive(directory, table_name="c #1?.parquet"):
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(make_notes(120, 130)), table)
    filesystem.write_bytes(f"{directory}/a.jsonl", encode_jsonl(make_notes(0, 80)))
    filesystem.write_bytes(f"{directory}/deep/b.jsonl.gz", gzip.compress(encode_jsonl(make_notes(80, 120))))
    filesystem.write_bytes(f"{directory}/{table_name}", table.getvalue())


def start_annotate(*arguments, log, before=lambda: None, shard_bytes=SHARD_BYTES):
    """Start the command, with small shards, in its own process group. Forking saves the imports."""

    def run_command():
        os.setpgrp()
        before()
        with (
            open(log, "w") as sys.stderr,
            mock.patch.object(source, "ReadOptions", partial(source.ReadOptions, shard_bytes=shard_bytes)),
        ):
            os.dup2(sys.stderr.fileno(), 2)
            status = cli.run_command(["annotate", *map(str, arguments)])
        os._exit(status)

    _preload_modules()
    process = multiprocessing.get_context("fork").Process(target=run_command)
    process.start()
    return process


def run_annotate(*arguments, **settings):
    log = Path(f"annotate-{os.urandom(4).hex()}.log").absolute()
    return wait_for_exit(start_annotate(*arguments, log=log, **settings), log)


def wait_for_exit(process, log):
    process.join(300)
    text = log.read_text()
    events = [json.loads(line) for line in text.splitlines()]
    return SimpleNamespace(
        status=process.exitcode, log=text, events=events, message=events and events[-1]["message"]
    )


def read_output_lines(output, subdirectory="annotations"):
    """Read as any other tool would, without the manifests."""
    files = filesystem.list_files(f"{output}/{subdirectory}")
    return sorted(
        line for file in files for line in filesystem.read_bytes(file.location).splitlines(keepends=True)
    )


def read_output_ids(output):
    return sorted(json.loads(line)["id"] for line in read_output_lines(output))


def read_summary(output):
    return json.loads(filesystem.read_bytes(f"{output}/summary.json"))


@cache
def _preload_modules():
    import filelock  # noqa: F401
    import joblib  # noqa: F401

    from negscope_pipelines import driver  # noqa: F401

    in_process.load_kernels(Job("", ModelSpec().pin_identity()))


def annotate_in_process(*arguments, status=0):
    assert cli.run_command(["annotate", *map(str, arguments), "--workers", "1"]) == status


def save_notes(path, *records, modified=None):
    """Write JSONL. A tuple is an id and a text, and `modified` is in seconds."""
    rows = [dict(zip(("id", "text"), row, strict=True)) if isinstance(row, tuple) else row for row in records]
    filesystem.write_bytes(path, encode_jsonl(rows))
    if modified is not None:
        os.utime(path, (modified, modified))


def call_before_change(change_number, action):
    """Return a `before` hook that calls `action` just before the Nth write or removal in any process."""
    change_count = multiprocessing.get_context("fork").Value("i", 0)

    def count_calls(function):
        def call_function(*arguments):
            with change_count.get_lock():
                change_count.value += 1
                is_due = change_count.value == change_number
            if is_due:
                action()
            return function(*arguments)

        return call_function

    def install_hook():
        filesystem.write_bytes = count_calls(filesystem.write_bytes)
        filesystem.remove_file = count_calls(filesystem.remove_file)

    return install_hook
