"""Annotate MTSamples in each file format and text form, and compare its statuses and speed with JSONL's.

    python -m benchmarks.formats DATA

The command line runs in this process with one worker and no option but --terms. Speed is by CPU time, once
the kernels are loaded. A mention agrees if the same occurrence of its term has the same status; a missing or
extra mention disagrees. The exit status is 1 if any form is below REQUIRED_AGREEMENT.
"""

import argparse
import contextlib
import io
import os
import shutil
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

import orjson

from benchmarks.export_writers import WRITERS, Notes
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder

REQUIRED_AGREEMENT = 0.985
BASELINE = "notes.jsonl"
_WARM_UP_NOTE_COUNT = 5

type Statuses = dict[tuple[str, str, int], str]  # by note id, term and occurrence


def restore_line_breaks(text: str) -> str:
    """MTSamples has a line for each paragraph. A typed report is wrapped, and has lines for headings."""
    lines = text.replace(":  ", ":\n").split("\n")
    return "\n".join(
        textwrap.fill(line, 72, break_on_hyphens=False, break_long_words=False) for line in lines
    )


def get_cpu_seconds() -> float:
    """Include the worker processes that have ended."""
    return sum(os.times()[:4])


def annotate_form(name: str, notes: Notes, terms: Path, round_count: int) -> tuple[Statuses, float]:
    """Return the statuses and the least CPU seconds."""
    with tempfile.TemporaryDirectory() as directory:
        path, output, seconds = Path(directory, name), Path(directory, "out"), []
        WRITERS[name](path, notes)
        for _ in range(round_count):
            shutil.rmtree(output, ignore_errors=True)
            start = get_cpu_seconds()
            with contextlib.redirect_stderr(io.StringIO()) as log:
                status = cli.run_command(
                    ["annotate", str(path), "-o", str(output), "--terms", str(terms), "--workers", "1"]
                )
            seconds.append(get_cpu_seconds() - start)
            if status not in (0, 3):
                sys.exit(f"{name}: {log.getvalue()}")
        statuses: Statuses = {}
        for record in OutputFolder(output).records():
            counts: Counter[str] = Counter()
            for mention in record["mentions"]:
                counts[mention["term"]] += 1
                statuses[record["id"].rpartition("/")[2], mention["term"], counts[mention["term"]]] = mention[
                    "status"
                ]
    return statuses, min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=WRITERS, metavar="FORM")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    terms, lines = arguments.data / "terms.txt", (arguments.data / "mtsamples" / "notes.jsonl").read_bytes()
    notes = [(record["id"], record["text"]) for record in map(orjson.loads, lines.splitlines())]
    corpora = [notes, [(id, restore_line_breaks(text)) for id, text in notes]]
    annotate_form(BASELINE, notes[:_WARM_UP_NOTE_COUNT], terms, 1)
    baselines = [annotate_form(BASELINE, corpus, terms, arguments.rounds) for corpus in corpora]
    print(f"{len(notes):,} notes, {len(baselines[0][0]):,} mentions, {baselines[0][1]:.2f} s as JSONL")
    print(f"{'':28}{'as published':>22}{'with line breaks':>22}\n{'':28}" + f"{'equal':>14}{'speed':>8}" * 2)
    min_agreement = 1.0
    for name in (name for name in arguments.only if name != BASELINE):
        annotate_form(name, notes[:_WARM_UP_NOTE_COUNT], terms, 1)
        row = f"{name:28}"
        for corpus, (expected, baseline_seconds) in zip(corpora, baselines, strict=True):
            statuses, seconds = annotate_form(name, corpus, terms, arguments.rounds)
            agreement = len(expected.items() & statuses.items()) / len(expected.keys() | statuses.keys())
            min_agreement = min(min_agreement, agreement)
            row += f"{agreement:14.2%}{baseline_seconds / seconds:8.0%}"
        print(row, flush=True)
    sys.exit(min_agreement < REQUIRED_AGREEMENT)


if __name__ == "__main__":
    main()
