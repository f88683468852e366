"""Score negscope and its peers on the same gold mentions. It prints scores only, never a case.

    python -m benchmarks.accuracy DATA/negex_kit DATA/hard_cases --peers PEERS_VENV
    python -m benchmarks.accuracy --development DATA --peers PEERS_VENV

A case is a record. It is correct when all labelled flags of its mentions are; a tool is scored only on those
that it has. Cases are grouped by kind where their ids are `kind-number` and there are several kinds.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import negscope_core
from benchmarks.peers import PEERS, Flags, run_peer_script
from negscope_core.assertion.labels import get_status
from negscope_core.corpora.gold import read_gold
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND, Document
from negscope_core.evaluate.tables import Row, Table
from negscope_core.results.findings import AFFIRMED_STATUSES
from negscope_models.clinical.status.corpora import load_documents

Predictions = list[list[Flags]]  # for each document, for each of its mentions
ALL_FLAGS = (*BIT_BY_FLAG, "affirmed")
MAX_KINDS = 40


def predict_flags(model: negscope_core.Model, documents: Sequence[Document]) -> Predictions:
    spans = ([(item["start"], item["end"]) for item in document.mentions or ()] for document in documents)
    return [result.mentions for result in model.annotate_many((item.text for item in documents), spans)]


def predict_peer_flags(venv: Path, peer: str, documents: Sequence[Document]) -> Predictions:
    lines = "".join(json.dumps({"text": item.text, "mentions": item.mentions}) + "\n" for item in documents)
    return run_peer_script(venv / "bin" / "python", "flags", peer, stdin=lines)


def is_correct(document: Document, predicted: list[Flags], flags: Collection[str] = ALL_FLAGS) -> bool:
    return all(
        gold[flag] == prediction[flag]
        for gold, prediction in zip(document.mentions or (), predicted, strict=True)
        for flag in flags
        if flag in gold and flag in prediction
    )


def build_flag_table(name: str, documents: Sequence[Document], predictions: dict[str, Predictions]) -> Table:
    gold = [mention for document in documents for mention in document.mentions or ()]
    flat = {
        tool: [item for mentions in by_document for item in mentions]
        for tool, by_document in predictions.items()
    }
    rows = []
    for flag in FLAG_BY_KIND.values():
        labeled = [index for index, mention in enumerate(gold) if flag in mention]
        if expected := {index for index in labeled if gold[index][flag]}:
            scores: list[float | None] = []
            for mentions in flat.values():
                actual = {index for index in labeled if mentions[index].get(flag)}
                f1 = 200 * len(actual & expected) / (len(actual) + len(expected))
                scores.append(f1 if flag in mentions[0] else None)
            rows.append(Row(flag, [len(expected), *scores]))
    return Table(f"{name}: F1 on {len(gold):,} mentions", ["mentions with it", *predictions], rows)


def build_case_table(name: str, documents: Sequence[Document], predictions: dict[str, Predictions]) -> Table:
    indexes_by_kind = defaultdict(list)
    for index, document in enumerate(documents):
        indexes_by_kind[re.sub(r"[-\d]+$", "", document.id)].append(index)

    def build_row(label: str, indexes: Sequence[int], flags: Collection[str]) -> Row:
        rates = [
            100 * fmean(is_correct(documents[index], by_document[index], flags) for index in indexes)
            for by_document in predictions.values()
        ]
        return Row(label, [len(indexes), *rates])

    everything = range(len(documents))
    rows = [
        build_row("all, on `negated` alone", everything, ["negated"]),
        build_row("all", everything, ALL_FLAGS),
    ]
    if 1 < len(indexes_by_kind) <= MAX_KINDS:
        rows += [build_row(kind, indexes, ALL_FLAGS) for kind, indexes in indexes_by_kind.items()]
    return Table(f"{name}: cases correct on the flags that each tool has, %", ["cases", *predictions], rows)


def build_status_table(
    name: str, documents: Sequence[Document], predictions: dict[str, Predictions]
) -> Table:
    """No peer has `resolved` or `generic`, so the last column compares only what every tool can say."""
    expected = [get_status(mention) for document in documents for mention in document.mentions or ()]
    rows = []
    for tool, by_document in predictions.items():
        pairs = list(
            zip(expected, (get_status(item) for mentions in by_document for item in mentions), strict=True)
        )
        common = [pair for pair in pairs if pair[0] not in ("resolved", "generic")]
        rates = [fmean(gold != actual for gold, actual in pairs)] + [
            fmean((gold in AFFIRMED_STATUSES) != (actual in AFFIRMED_STATUSES) for gold, actual in subset)
            for subset in (pairs, common)
        ]
        rows.append(Row(tool, [100 * rate for rate in rates]))
    columns = ["status", "affirmed", "affirmed, without resolved and generic mentions"]
    return Table(f"{name}: % wrong of {len(expected):,} mentions", columns, rows)


def iter_tables(options: argparse.Namespace) -> Iterator[Table]:
    model = negscope_core.load(options.model)

    def predict_all(documents: Sequence[Document]) -> dict[str, Predictions]:
        peers = {peer: predict_peer_flags(options.peers, peer, documents) for peer in PEERS if options.peers}
        return {"negscope": predict_flags(model, documents), **peers}

    for location in options.gold:
        documents = [document for document in read_gold(location).documents if document.mentions]
        name, predictions = "/".join(Path(location).parts[-2:]), predict_all(documents)
        yield build_flag_table(name, documents, predictions)
        yield build_case_table(name, documents, predictions)
    if options.development:
        documents = [item.to_gold() for item in load_documents(options.development) if item.is_development]
        yield build_status_table("The development split", documents, predict_all(documents))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "gold", nargs="*", help="files or directories of gold mentions, each scored separately"
    )
    parser.add_argument(
        "--development", type=Path, metavar="DATA", help="also score statuses on the development split"
    )
    parser.add_argument("--model", default="clinical")
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment")
    for table in iter_tables(parser.parse_args()):
        print(table.to_markdown(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
