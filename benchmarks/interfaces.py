"""Time the Python API, the Beam transform and the small commands on one core.

    python -m benchmarks.interfaces DATA --peers PEERS

Each figure is the median of three rounds, except those of a new process, which are the second of two runs.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

import orjson

import negscope_core
from benchmarks.corpus import generate_notes
from benchmarks.peers import LATENCY_CALLS, SENTENCE, run_peer_script
from benchmarks.timing import COMMAND_CODE, ROUND_COUNT, time_process
from negscope_core.evaluate.tables import Row, Table

# Each size of note, with the characters of text to time at that size.
_NOTE_SIZES = {"100 B": (100, 2_000_000), "3 KB": (3000, 5_000_000), "5 MB": (5_000_000, 5_000_000)}


def measure_seconds(function: Callable[[], object], call_count: int = ROUND_COUNT) -> float:
    """Return the median time of `call_count` calls."""
    durations = []
    for _ in range(call_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def generate_million_terms(text: str, real_terms: list[str]) -> list[str]:
    """Return `real_terms` and random phrases of the words of `text`, so that most words start a term."""
    generator, words = random.Random(0), sorted({word for word in text.lower().split() if word.isalpha()})
    phrase_count = 10**6 - len(real_terms)
    phrases = (" ".join(generator.choices(words, k=generator.randint(2, 4))) for _ in range(phrase_count))
    return [*real_terms, *phrases]


def run_beam_transform(texts: list[str], terms: Path) -> None:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    from negscope_pipelines import Annotate

    # The texts come from a file, because `beam.Create` would spend most of the time compressing them.
    options = PipelineOptions([], direct_running_mode="in_memory")
    with tempfile.TemporaryDirectory() as directory, beam.Pipeline("FnApiRunner", options) as pipeline:
        (source := Path(directory, "texts.json")).write_bytes(orjson.dumps(texts))
        notes = pipeline | beam.Create([source]) | beam.FlatMap(lambda path: orjson.loads(path.read_bytes()))
        notes | Annotate(terms=str(terms))


def measure_latency(data_directory: Path, peers: Path | None) -> Table:
    terms, notes = data_directory / "terms.txt", data_directory / "mtsamples" / "notes.jsonl"
    model = negscope_core.load(terms=terms)
    calls = {
        "`model.annotate`": lambda: model.annotate(SENTENCE),
        "the same, and its `mentions`": lambda: model.annotate(SENTENCE).mentions,
    }
    microseconds = defaultdict(list)
    for _ in range(ROUND_COUNT):
        for name, call in calls.items():
            microseconds[name].append(1e6 * measure_seconds(call, LATENCY_CALLS))
        if peers:
            arguments = ("time", "negspacy", "--terms", terms, "--notes", notes, "--megabytes", "0.1")
            microseconds["negspacy"].append(run_peer_script(peers / "bin/python", *arguments)["sentence_us"])
    rows = [
        Row(name, [statistics.median(values), min(values), max(values)])
        for name, values in microseconds.items()
    ]
    return Table("Microseconds for one sentence, warm", ["median", "fastest round", "slowest round"], rows)


def measure_throughput(text: str, terms: Path, million_terms: Path) -> Table:
    model, large_model = negscope_core.load(terms=terms), negscope_core.load(terms=million_terms)
    accented_text = text.replace("'", "’").replace("--", "—").replace("the ", "thé ", 9999)
    cases: dict[str, tuple[Callable[[list[str]], object], str]] = {
        "`annotate_many`": (lambda texts: deque(model.annotate_many(texts), 0), text),
        "the same, not ASCII": (lambda texts: deque(model.annotate_many(texts), 0), accented_text),
        "the same, with a million terms": (lambda texts: deque(large_model.annotate_many(texts), 0), text),
        "the same, then `to_dict`": (
            lambda texts: deque((result.to_dict() for result in model.annotate_many(texts)), 0),
            text,
        ),
        "a loop over `annotate`": (lambda texts: deque(map(model.annotate, texts), 0), text),
        "the `Annotate` transform": (partial(run_beam_transform, terms=terms), text),
    }
    rows = []
    for name, (annotate_texts, source) in cases.items():
        speeds = []
        for size, char_count in _NOTE_SIZES.values():
            texts = [source[start : start + size] for start in range(0, char_count, size)]
            speeds.append(
                len("".join(texts).encode()) / 1e6 / measure_seconds(partial(annotate_texts, texts))
            )
        rows.append(Row(name, speeds))
    return Table("MB/s by size of note, warm", list(_NOTE_SIZES), rows)


def measure_processes(data_directory: Path, million_terms: Path, directory: Path) -> Table:
    gold = data_directory / "clinical_scopes" / "notes.jsonl"
    code = "import negscope_core; negscope_core.load(terms={!r}).annotate('No fever.')"
    runs: dict[str, tuple[object, ...]] = {
        "`load` and one sentence": (code.format(["fever"]),),
        "the same, with the built-in vocabulary": (code.format("findings"),),
        "the same, with a million terms": (code.format(str(million_terms)),),
        "`negscope show`": (COMMAND_CODE, "show", SENTENCE),
        "`negscope evaluate`, 272 notes": (
            COMMAND_CODE,
            "evaluate",
            gold,
            "-o",
            directory / "scores",
            "--overwrite",
        ),
        "`negscope train --from clinical`, 272 notes": (
            COMMAND_CODE,
            "train",
            gold,
            "-o",
            directory / "model",
            "--from=clinical",
        ),
    }
    rows = [Row(name, [time_process(*run) for _ in range(2)][1]) for name, run in runs.items()]
    return Table("A new process", ["seconds", "peak MB"], rows, decimals=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory of the corpora")
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(measure_latency(arguments.data, arguments.peers).to_markdown(), end="\n\n", flush=True)
    text, terms = "".join(generate_notes(arguments.data, 6)), arguments.data / "terms.txt"
    with tempfile.TemporaryDirectory() as directory:
        million_terms = Path(directory, "terms.txt")
        million_terms.write_text(
            "\n".join(generate_million_terms(text, terms.read_text().splitlines())), "utf-8"
        )
        print(measure_throughput(text, terms, million_terms).to_markdown(), end="\n\n", flush=True)
        print(measure_processes(arguments.data, million_terms, Path(directory)).to_markdown())


if __name__ == "__main__":
    main()
