"""Time the commands: with two workers, in memory use, at start-up, and on a run with many mentions.

    python -m benchmarks.pipeline DATA

Each run is a new process, timed from start to exit and pinned to as many cores as it has workers. It needs
Linux, an idle machine and 3 GB in the temporary directory.
"""

import argparse
import tempfile
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import orjson

from benchmarks.corpus import write_notes
from benchmarks.timing import (
    COMMAND_CODE,
    ROUND_COUNT,
    get_median,
    measure_median,
    time_annotate,
    time_process,
)
from negscope_core.evaluate.tables import Row, Table

_TIMING_COLUMNS = ["seconds", "peak MB"]


@dataclass(frozen=True)
class Workspace:
    data_directory: Path
    directory: Path
    scale: float

    @property
    def output_directory(self) -> Path:
        return self.directory / "out"

    @property
    def terms_options(self) -> tuple[object, ...]:
        return "--terms", self.data_directory / "terms.txt"

    def write_notes(self, megabytes: float, suffix: str = ".jsonl") -> Path:
        path = self.directory / f"{megabytes:g}{suffix}"
        return path if path.exists() else write_notes(path, self.data_directory, megabytes * self.scale)


def measure_workers(workspace: Workspace) -> Table:
    megabytes, notes = 300 * workspace.scale, workspace.write_notes(300, ".jsonl.gz")
    rounds = [
        [
            time_annotate(notes, workspace.output_directory, *workspace.terms_options, worker_count=count)
            for count in (1, 2)
        ]
        for _ in range(ROUND_COUNT)
    ]
    timings = [get_median(column) for column in zip(*rounds, strict=True)]
    rows = [
        Row(label, [*timing, megabytes / timing.seconds, timings[0].seconds / timing.seconds])
        for label, timing in zip(("one worker", "two workers"), timings, strict=True)
    ]
    columns = [*_TIMING_COLUMNS, "MB/s", "speed-up"]
    return Table(f"One gzip file of {megabytes:g} MB, median of three", columns, rows, decimals=2)


def measure_memory(workspace: Workspace) -> Table:
    rows = []
    for megabytes in (60, 300):
        notes = workspace.write_notes(megabytes)
        timing = time_annotate(notes, workspace.output_directory, "--terms", "findings", worker_count=2)
        rows.append(Row(f"{megabytes * workspace.scale:g} MB", timing))
    return Table("--terms findings, two workers, one run", _TIMING_COLUMNS, rows)


def measure_start_up(workspace: Workspace) -> Table:
    options = (workspace.output_directory, *workspace.terms_options)
    one_note, mtsamples = workspace.write_notes(0), workspace.data_directory / "mtsamples" / "notes.jsonl"
    empty_cache = str(workspace.directory / "kernels")
    rows = [
        Row("one note", measure_median(lambda: time_annotate(one_note, *options))),
        Row("MTSamples", measure_median(lambda: time_annotate(mtsamples, *options))),
        Row("one note, compiling, one run", time_annotate(one_note, *options, NUMBA_CACHE_DIR=empty_cache)),
    ]
    return Table("Small inputs, median of three", _TIMING_COLUMNS, rows, decimals=2)


def measure_commands(workspace: Workspace) -> Table:
    notes, output_directory = workspace.write_notes(60), workspace.output_directory
    time_annotate(notes, output_directory, *workspace.terms_options, "--keep", "patient_id", worker_count=2)
    mention_count = orjson.loads((output_directory / "summary.json").read_bytes())["counts"]["mentions"]
    (ids := workspace.directory / "ids.txt").write_text("\n".join(map(str, range(0, 18_000, 180))))
    paths = {"OUT": output_directory, "NOTES": notes, "IDS": ids, "SHEET": workspace.directory / "sheet.csv"}
    commands = (
        "export OUT --to parquet",
        "export OUT --to csv",
        "export OUT --to omop --input NOTES",
        "export OUT --to csv --by patient_id",
        "report OUT",
        "review OUT --input NOTES --sample 200 -o SHEET",
        "diff OUT OUT",
        "erase OUT --ids IDS",
    )
    rows = [
        Row(command, time_process(COMMAND_CODE, *(paths.get(word, word) for word in command.split())))
        for command in commands
    ]
    return Table(f"One core, {mention_count:,} mentions, one run", _TIMING_COLUMNS, rows)


def measure_many_records(workspace: Workspace) -> Table:
    lines = (workspace.data_directory / "clinical_scopes" / "sentences.jsonl").read_bytes().splitlines()
    record_count = round(50_000 * workspace.scale)
    gold, files = workspace.directory / "gold.jsonl", workspace.directory / "files"
    files.mkdir()
    with gold.open("wb") as stream:
        for index, record in enumerate(islice(cycle(map(orjson.loads, lines)), record_count)):
            stream.write(orjson.dumps({**record, "id": str(index)}, option=orjson.OPT_APPEND_NEWLINE))
            (files / f"{index}.txt").write_text(record["text"], "utf-8")
    first_run = time_annotate(files, workspace.output_directory, *workspace.terms_options)
    (files / "new.txt").write_text("No fever.")
    rerun = ("annotate", files, "-o", workspace.output_directory, *workspace.terms_options)
    rows = [
        Row("annotate, a file for each", first_run),
        Row("the same again, with one new file", time_process(COMMAND_CODE, *rerun)),
        Row("evaluate", time_process(COMMAND_CODE, "evaluate", gold, "-o", workspace.directory / "scores")),
    ]
    return Table(f"One core, {record_count:,} one-sentence records, one run", _TIMING_COLUMNS, rows)


BENCHMARKS = {
    "workers": measure_workers,
    "memory": measure_memory,
    "start-up": measure_start_up,
    "commands": measure_commands,
    "records": measure_many_records,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory of the corpora")
    parser.add_argument("--scale", type=float, default=1, help="a factor for the sizes of the inputs")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(arguments.data, Path(directory), arguments.scale)
        mtsamples = arguments.data / "mtsamples" / "notes.jsonl"
        time_annotate(mtsamples, workspace.output_directory, *workspace.terms_options)  # fills the cache
        for name in arguments.only:
            print(BENCHMARKS[name](workspace).to_markdown(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
