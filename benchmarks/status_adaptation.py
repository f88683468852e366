"""Fine-tune the status classifier on 300 mentions of a source that it was trained without.

    python -m benchmarks.status_adaptation DATA MODEL SOURCE...

Each half of a source's documents supplies the mentions in turn, and the other half is scored.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

import negscope_core
from negscope_core.assertion.classifier import StatusClassifier, decide_labels
from negscope_core.assertion.labels import LABEL_FLAGS, LABEL_STATUS
from negscope_core.corpora.folds import hash_name
from negscope_core.data.batch import Array
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model
from negscope_core.training.status_adaptation import adapt_head, compute_logits, extract_inputs
from negscope_models.clinical.status.corpora import StatusDocument, load_documents

MENTION_COUNT = 300
type Arrays = tuple[Array, Array]  # from `extract_inputs`


def measure_error(classifier: StatusClassifier, inputs: Array, allowed: Array) -> float:
    """Return the percentage of mentions with a wrong status."""
    flags, _, _ = decide_labels(softmax(compute_logits(classifier.head, inputs)[1], axis=1))
    labels = (flags[:, None] == LABEL_FLAGS).argmax(axis=1)
    return 100 * float(np.mean(LABEL_STATUS[labels] != LABEL_STATUS[allowed.argmax(axis=1)]))


def extract_halves(model: Model, documents: Sequence[StatusDocument]) -> list[Arrays]:
    return [
        extract_inputs(model, [item.to_gold() for item in documents if hash_name(item.group) % 2 == half])
        for half in range(2)
    ]


def measure_adaptation(base: StatusClassifier, halves: Sequence[Arrays], others: Arrays) -> list[float]:
    """Return the mean errors before and after, on the source and on `others`."""
    results = []
    for (inputs, allowed), test in (halves, halves[::-1]):
        rows = np.random.default_rng(0).permutation(len(inputs))[:MENTION_COUNT]
        adapted = adapt_head(base, inputs[rows], allowed[rows])
        results.append([measure_error(model, *data) for data in (test, others) for model in (base, adapted)])
    return np.mean(results, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("sources", nargs="+")
    options = parser.parse_args()
    model, documents = negscope_core.load(options.model), load_documents(options.data)
    others = extract_inputs(
        model,
        [item.to_gold() for item in documents if item.is_development and item.source not in options.sources],
    )
    assert model.classifier
    rows = []
    for source in options.sources:
        halves = extract_halves(
            model, [item for item in documents if item.is_scored and item.source == source]
        )
        rows.append(Row(source, measure_adaptation(model.classifier, halves, others)))
    print(Table("Wrong status, %", ["Before", "After", "Other sources, before", "after"], rows).to_markdown())


if __name__ == "__main__":
    main()
