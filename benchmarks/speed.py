"""Compare negscope's throughput with its peers' on one core, on the same text and terms.

    python -m benchmarks.speed DATA --peers PEERS

negscope is timed as a new process, from a file to its shards. A peer is timed warm and in memory on the start
of that file, so it pays nothing for start-up, reading or writing. Each figure is the median of three rounds.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import negscope_core
from benchmarks.corpus import generate_notes, write_notes
from benchmarks.peers import run_peer_script
from benchmarks.timing import ROUND_COUNT, time_annotate
from negscope_core.data.batch import Batch, batch_documents
from negscope_core.data.records import Document
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import get_stage_names
from negscope_core.terminology.readers import read_terminology

_PROFILED_MEGABYTES = 20


class Workload(NamedTuple):
    title: str
    terms_file: str
    mentions_only: bool
    megabytes: float
    megabytes_by_peer: dict[str, float]  # five to ten seconds of each


WORKLOADS = (
    Workload("Every annotation", "terms.txt", False, 200, {"negspacy": 2, "nlplite": 1, "medspacy": 0.1}),
    Workload("--mentions-only", "cohort_terms.csv", True, 500, {"negspacy": 3}),
)


def compare_with_peers(workload: Workload, data_directory: Path, peers: Path, scale: float) -> Table:
    megabytes, terms = workload.megabytes * scale, data_directory / workload.terms_file
    options = ("--terms", terms, *["--mentions-only"] * workload.mentions_only)
    speeds = defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        notes = write_notes(Path(directory, "notes.jsonl"), data_directory, megabytes)
        output_directory, peer_terms = Path(directory, "out"), Path(directory, "terms.txt")
        peer_terms.write_text("\n".join(read_terminology(terms).terms), "utf-8")
        warm_up_notes = write_notes(Path(directory, "warm_up.jsonl"), data_directory, 7)
        time_annotate(warm_up_notes, output_directory, *options)  # compiles the kernels that are not cached
        for _ in range(ROUND_COUNT):
            speeds["negscope"].append(megabytes / time_annotate(notes, output_directory, *options).seconds)
            for peer, size in workload.megabytes_by_peer.items():
                arguments = ("time", peer, "--terms", peer_terms, "--notes", notes, "--megabytes", str(size))
                speeds[peer].append(run_peer_script(peers / "bin" / "python", *arguments)["mb_per_s"])
    medians = {name: statistics.median(values) for name, values in speeds.items()}
    rows = [
        Row(name, [medians[name], min(values), max(values), f"{medians['negscope'] / medians[name]:.1f}"])
        for name, values in speeds.items()
    ]
    columns = ["MB/s", "slowest round", "fastest round", "negscope is faster by"]
    return Table(f"{workload.title}, {workload.terms_file}, {megabytes:g} MB", columns, rows, decimals=3)


def measure_stages(workload: Workload, data_directory: Path) -> dict[str, float]:
    """Return each stage's milliseconds per MB of text."""
    model = negscope_core.load(
        terms=data_directory / workload.terms_file, mentions_only=workload.mentions_only
    )
    documents = [Document("", text) for text in generate_notes(data_directory, _PROFILED_MEGABYTES)]
    stages = [Batch.from_documents, *(getattr(model, name) for name in get_stage_names()), model.render]
    model.render(model.run(documents[:2000]))
    seconds: dict[str, float] = defaultdict(float)
    for value in batch_documents(documents):
        for stage in stages:
            start_time = time.perf_counter()
            value = stage(value)
            seconds[stage.__name__] += time.perf_counter() - start_time
    return {name: 1000 * total / _PROFILED_MEGABYTES for name, total in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory of the corpora")
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment; without it, only stages")
    parser.add_argument("--scale", type=float, default=1, help="a factor for the sizes of negscope's inputs")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for workload in WORKLOADS if arguments.peers else ():
        table = compare_with_peers(workload, arguments.data, arguments.peers, arguments.scale)
        print(table.to_markdown(), end="\n\n", flush=True)
    profiles = [measure_stages(workload, arguments.data) for workload in WORKLOADS]
    rows = [Row(stage, [profile[stage] for profile in profiles]) for stage in profiles[0]]
    titles = [workload.title for workload in WORKLOADS]
    print(Table("Milliseconds per MB, warm and in memory", titles, rows).to_markdown())


if __name__ == "__main__":
    main()
