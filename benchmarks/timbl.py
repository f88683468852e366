"""Times IB1 against TiMBL (Debian's `timbl`) on the 2009 paper's scope instances, and compares their labels.

    python -m benchmarks.timbl DATA/bioscope/abstracts.xml

Times are CPU seconds on one core. The time to classify is a run's time less that of a run on one instance, so
it leaves out TiMBL's reading of the training file.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from negscope_core.corpora.folds import split_folds
from negscope_core.corpora.gold import read_gold
from negscope_core.data.batch import Array, Batch, get_scopes
from negscope_core.data.records import Document
from negscope_core.evaluate.tables import Row, Table
from negscope_core.learn.ib1 import IB1
from negscope_core.learn.symbols import find_indexes, hash_by_column
from negscope_core.learn.tagger import load_shipped_tagger
from negscope_core.reproduction.morante2009.measures import KIND, to_signal_documents
from negscope_core.systems.morante2009.scopes import NEIGHBOR_COUNT, encode_gold_labels
from negscope_core.systems.morante2009.sentences import TaggedSentences
from negscope_core.systems.morante2009.system import build_training_instances
from negscope_core.text.sentences import split_batch

IGTREE = ("-a1", "-w1")


def get_ib1_options(k: int) -> tuple[str, ...]:
    return ("-a0", "-mO", "-w1", f"-k{k}", "-dIL")


def run_timbl(instances: Array, labels: Array, queries: Array, options: Sequence[str]) -> tuple[Array, float]:
    """TiMBL's label for each query, and the CPU seconds that it took in all."""
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(Path(directory, "train"), np.column_stack([instances, labels]), "%d")
        np.savetxt(
            Path(directory, "test"), np.column_stack([queries, np.full(len(queries), labels[0])]), "%d"
        )
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["timbl", "-f", "train", "-t", "test", "-o", "out", "-F", "Columns", *options]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return np.loadtxt(Path(directory, "out"), int, usecols=-1, ndmin=1), seconds


def find_disagreements(
    instances: Array, labels: Array, queries: Array, ours: Array, k: int, window: int
) -> list[int]:
    """The queries that TiMBL's IB1 labels otherwise, asking it `window` queries at a time.

    After its first tied vote, TiMBL 6.5 gives equal votes for the rest of the file, whatever `-d` says.
    So a difference counts only if it shows on the first query of a fresh run.
    """
    predicted, start = [], 0
    while start < len(queries):
        theirs, _ = run_timbl(instances, labels, queries[start : start + window], get_ib1_options(k))
        differing = np.flatnonzero(theirs != ours[start : start + window])
        if len(differing) and differing[0] == 0:
            predicted.append(start)
        start += max(int(differing[0]), 1) if len(differing) else window
    return predicted


def build_scope_instances(documents: Sequence[Document]) -> tuple[Array, Array]:
    batch = Batch.from_documents(documents)
    split_batch(batch)
    sentences = TaggedSentences(batch, batch.get_sentence_spans(), load_shipped_tagger())
    gold = batch.pack_annotations([document.annotations or () for document in documents], (KIND,))
    cues = [(tuple(span),) for span in gold.spans.tolist()]
    instances, scopes = build_training_instances(sentences, cues, get_scopes(gold.rows))
    return hash_by_column(instances.extract_classifier_features()), encode_gold_labels(instances, scopes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("abstracts", type=Path)
    training, test = split_folds(to_signal_documents(read_gold(parser.parse_args().abstracts).documents), 10)[
        0
    ]
    (features, labels), (test_features, _) = build_scope_instances(training), build_scope_instances(test)
    known = np.unique(features)
    instances, queries = find_indexes(known, features), find_indexes(known, test_features)

    IB1.fit(instances[:9], labels[:9]).predict(queries[:1], NEIGHBOR_COUNT)  # compiles, or loads the cache
    started = time.process_time()
    learner = IB1.fit(instances, labels)
    fitted = time.process_time()
    ours = learner.predict(queries, NEIGHBOR_COUNT)
    times = {"negscope": (fitted - started, time.process_time() - fitted)}
    _, loading = run_timbl(instances, labels, queries[:1], get_ib1_options(NEIGHBOR_COUNT))
    theirs, total = run_timbl(instances, labels, queries, get_ib1_options(NEIGHBOR_COUNT))
    times["TiMBL"] = (loading, total - loading)
    differing = np.flatnonzero(ours != theirs)
    wrong = find_disagreements(
        instances, labels, queries[differing], ours[differing], NEIGHBOR_COUNT, window=50
    )

    rows = [Row(name, (fit, run, round(len(queries) / run))) for name, (fit, run) in times.items()]
    title = f"IB1, k = {NEIGHBOR_COUNT}: {len(instances):,} stored instances of {instances.shape[1]} features"
    note = (
        f"{times['TiMBL'][1] / times['negscope'][1]:.0f} times as fast at classifying. "
        f"The labels agree on {len(queries) - len(wrong):,} of {len(queries):,} instances; "
        f"{len(differing)} had to be put to TiMBL again."
    )
    print(
        Table(title, ("Train, s", "Classify, s", "Instances a second"), rows, note, decimals=2).to_markdown()
    )


if __name__ == "__main__":
    main()
