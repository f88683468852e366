"""Compare roll-up rules on the labelled notes that the status classifier was not trained on.

    python -m benchmarks.roll_up DATA

A group is the mentions of one wording in one note, or in the notes of one PriMock57 consultation. It is
affirmed if any of its labels is.
"""

import re
import sys
from pathlib import Path

import pandas as pd

import negscope_core
from negscope_core.assertion.labels import STATUS_OF_LABEL
from negscope_core.results.findings import AFFIRMED_STATUSES
from negscope_models.clinical.status.corpora import StatusDocument, load_documents


def get_group(document: StatusDocument) -> str:
    return document.id.split("-")[1] if document.source == "primock57" else document.id


def annotate_labelled_mentions(model: negscope_core.Model, data_directory: Path) -> pd.DataFrame:
    documents = [item for item in load_documents(data_directory) if item.is_development and item.labels]
    results = model.annotate_many(
        [item.text for item in documents], [list(item.labels) for item in documents]
    )
    return pd.DataFrame(
        mention
        | {
            "id": document.id,
            "group": get_group(document),
            "term": re.sub("s$", "", document.text[mention["start"] : mention["end"]].lower()),
            "gold": STATUS_OF_LABEL[document.labels[mention["start"], mention["end"]]] in AFFIRMED_STATUSES,
        }
        for document, result in zip(documents, results, strict=True)
        for mention in result.mentions
    )


def main(data_directory: Path) -> None:
    model = negscope_core.load()
    mentions = annotate_labelled_mentions(model, data_directory)
    groups = mentions.groupby(["group", "term"])
    rows = model.roll_up(mentions, "group").set_index(["group", "concept"]).loc[groups.size().index]
    gold, is_repeated = groups["gold"].any(), groups.size() > 1
    rules = {
        "negscope": rows["affirmed"],
        "any affirmed mention": groups["affirmed"].any(),
        "majority of mentions": groups["affirmed"].mean() > 0.5,
        "last mention": groups["affirmed"].last(),
    }
    print(f"{len(gold):,} groups, {is_repeated.sum():,} with several mentions. Of those:")
    for name, predicted in rules.items():
        false_positives, false_negatives = (predicted & ~gold)[is_repeated], (~predicted & gold)[is_repeated]
        print(f"{name:24} {false_positives.sum():4} wrongly affirmed {false_negatives.sum():4} missed")
    residuals = (rows["probability"] - gold).groupby((rows["probability"] * 10).astype(int)).sum()
    print(f"Expected calibration error over all groups: {residuals.abs().sum() / len(gold):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
