"""Run commands in process on notes that a test supplies, and read the files that they write."""

import csv
import json
from pathlib import Path

from negscope_pipelines.cli import run_command

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTES, TERMS = EXAMPLES / "notes.csv", EXAMPLES / "terms.csv"


def run_negscope(*arguments):
    return run_command([str(argument) for argument in arguments])


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def annotate_records(directory, records, *options):
    """Write `records` to notes.jsonl in `directory`, and return the output directory beside it."""
    directory.mkdir(exist_ok=True)
    notes = write_jsonl(directory / "notes.jsonl", records)
    assert run_negscope("annotate", notes, "-o", directory / "out", "--workers", 1, *options) == 0
    return directory / "out"


def read_csv_rows(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))
