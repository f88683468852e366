"""Time roll-ups, the report and `diff` on many short notes that mention DATA/cohort_terms.csv.

    python -m benchmarks.cohort DATA [NOTE_COUNT]

Each note is one to three sentences of MTSamples, with a random patient and date. It needs Linux.
"""

import csv
import os
import random
import re
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import orjson

COMMANDS = (
    "export out --to csv --by patient_id",
    "export out --to csv --by patient_id --wide",
    "export out --to parquet --by id",
    "export out --to csv --by patient_id --input notes.jsonl",
    "export out --to fhir",
    "report out",
    "diff out out",
)


def write_notes(path: Path, data_directory: Path, note_count: int) -> None:
    generator = random.Random(1)
    lines = (data_directory / "mtsamples/notes.jsonl").read_bytes().splitlines()
    sentences = [item for line in lines for item in re.split(r"(?<=\.)\s+", orjson.loads(line)["text"])]
    sentences = [item for item in sentences if len(item) < 160]
    rows = csv.DictReader((data_directory / "cohort_terms.csv").read_text().splitlines())
    pattern = re.compile(rf"\b({'|'.join(row['term'] for row in rows)})\b", re.IGNORECASE)
    matching_sentences = list(filter(pattern.search, sentences))
    with path.open("wb") as stream:
        for index in range(note_count):
            parts = [
                generator.choice(sentences),
                *generator.choices(matching_sentences, k=generator.randrange(3)),
            ]
            note = {
                "id": str(10_000_000 + index),
                "patient_id": f"P{generator.randrange(note_count * 3 // 20):07}",
                "date": date(2015, 1, 1) + timedelta(generator.randrange(3650)),
                "text": " ".join(parts),
            }
            stream.write(orjson.dumps(note, option=orjson.OPT_APPEND_NEWLINE))


def time_command(directory: str, *arguments: str) -> None:
    command = [sys.executable, "-m", "negscope_pipelines", *arguments]
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(process.pid, 0)
    if wait_status:
        raise SystemExit(f"`negscope {' '.join(arguments)}` failed")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{seconds:6.1f} CPU s {megabytes:5.0f} MB  {' '.join(arguments)}")


def main(data_directory: Path, note_count: int = 2_000_000) -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_notes(Path(directory, "notes.jsonl"), data_directory, note_count)
        command = "annotate notes.jsonl -o out --mentions-only --keep patient_id --keep date --terms"
        time_command(directory, *command.split(), str(data_directory.absolute() / "cohort_terms.csv"))
        for command in COMMANDS:
            time_command(directory, *command.split())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
