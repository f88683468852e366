"""Save two models and an output directory as this version writes them. Every later version must open them.

    python tests/data/released/rebuild.py

Run it before a release. It replaces only the directory of the current version.
"""

import csv
import gzip
import json
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from negscope_core import __version__, load
from negscope_core.assertion.sequence import RESERVED_ROW_COUNT
from negscope_core.model import Model
from negscope_core.terminology.terms import read_terms
from negscope_models.clinical.status.encoding import encode_texts
from negscope_pipelines import cli
from negscope_pipelines.cli.exit_status import EXIT_RECORDS_REJECTED

RELEASED_DIRECTORY = Path(__file__).resolve().parent
EXAMPLES = RELEASED_DIRECTORY.parents[2] / "examples"
BUILD_DIRECTORY = Path("/tmp/negscope-released")  # an output directory records where its inputs were
ANNOTATE = ("annotate", "notes", "-o", "output", "--model", "model", "--terms", "terms.csv", "--keep", "ward")
PADDING = " " * (3 << 20)  # four rows span two shards, and pack to little


def write_status_model(directory: Path, texts: list[str]) -> None:
    """Save `clinical`'s classifier with only the words of `texts`, and the mentions that it finds in them."""
    classifier, system = load("clinical").classifier, load("model").system
    is_used = np.isin(classifier.word_keys, encode_texts(texts).keys)
    rows = np.union1d(np.arange(RESERVED_ROW_COUNT), classifier.word_rows[is_used])
    classifier = replace(
        classifier,
        word_keys=classifier.word_keys[is_used],
        word_rows=np.searchsorted(rows, classifier.word_rows[is_used]).astype(np.uint16),
        tables=classifier.tables.take(rows, axis=1),
        span_vectors=classifier.span_vectors[rows],
        rehearsal_inputs=classifier.rehearsal_inputs[:10],
    )
    Model(system, classifier=classifier).save(directory)
    results = Model(system, terms=read_terms("terms.csv"), classifier=classifier).annotate_many(texts)
    (directory / "expected.jsonl").write_text(
        "".join(json.dumps({"text": item.text, "mentions": item.mentions}) + "\n" for item in results)
    )


def write_notes(directory: Path, texts: list[str]) -> None:
    rows = [{"id": f"{n:03}", "text": text, "ward": "4W", "unused": PADDING} for n, text in enumerate(texts)]
    directory.mkdir()
    lines = [json.dumps(row) for row in rows[:4]] + ["not JSON"]
    (directory / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    with gzip.open(directory / "b.csv.gz", "wt", newline="") as stream:
        csv.writer(stream).writerows([rows[0], *(row.values() for row in rows[4:8])])
    table = pa.Table.from_pylist(rows[8:12])
    pq.write_table(table, directory / "c.parquet", compression="zstd", use_dictionary=False)
    (directory / "d.jsonl").write_text(
        "".join(json.dumps({**row, "unused": ""}) + "\n" for row in rows[12:-1])
    )
    (directory / "e.txt").write_text(texts[-1])


def main() -> None:
    texts = [json.loads(line)["text"] for line in (EXAMPLES / "gold.jsonl").read_bytes().splitlines()]
    BUILD_DIRECTORY.mkdir()
    try:
        with chdir(BUILD_DIRECTORY):
            write_notes(Path("notes"), texts)
            shutil.copy(EXAMPLES / "terms.csv", "terms.csv")
            trained = cli.run_command(["train", str(EXAMPLES / "gold.jsonl"), "-o", "model"])
            if (trained, cli.run_command(ANNOTATE)) != (0, EXIT_RECORDS_REJECTED):
                raise SystemExit("a command failed; nothing was replaced")
            write_status_model(Path("status_model"), texts)
        shutil.rmtree(RELEASED_DIRECTORY / __version__, ignore_errors=True)
        shutil.copytree(
            BUILD_DIRECTORY,
            RELEASED_DIRECTORY / __version__,
            ignore=shutil.ignore_patterns("lock", "partial"),
        )
    finally:
        shutil.rmtree(BUILD_DIRECTORY)


if __name__ == "__main__":
    main()
