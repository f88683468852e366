"""Arguments, cross-validation and score tables for the recipes of the shipped annotation models."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from joblib import Parallel, delayed

from negscope_core.data.records import Document
from negscope_core.evaluate.counts import Counts
from negscope_core.evaluate.in_process import evaluate, train_fold_models
from negscope_core.evaluate.scores import score
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.calibration import (
    CalibrationSample,
    calibrate_system,
    collect_calibration_samples,
)

FOLD_COUNT = 3


class Fold(NamedTuple):
    system: FastSystem
    test_documents: Sequence[Document]


def parse_recipe_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory that holds the corpora")
    parser.add_argument("--workers", type=int, default=1, help="folds trained at once")
    return parser.parse_args()


def train_calibrated_folds(
    fit: Callable[[Sequence[Document]], FastSystem], documents: Sequence[Document], worker_count: int
) -> tuple[list[Fold], list[CalibrationSample]]:
    """Return each fold, calibrated on the other folds alone, and the calibration samples of all folds."""

    def map_in_parallel(function: Callable[[Any], Any], items: Iterable[Any]) -> Any:
        return Parallel(worker_count, verbose=11)(map(delayed(function), items))

    folds = [
        Fold(cast(FastSystem, model.system), test_documents)
        for model, test_documents in train_fold_models(fit, documents, FOLD_COUNT, map_in_parallel)
    ]
    samples = [collect_calibration_samples(*fold) for fold in folds]

    def join_samples(excluded_fold: int | None) -> list[CalibrationSample]:
        return [sample for index, part in enumerate(samples) if index != excluded_fold for sample in part]

    calibrated = [
        fold._replace(system=calibrate_system(fold.system, join_samples(index)))
        for index, fold in enumerate(folds)
    ]
    return calibrated, join_samples(None)


def render_score_table(title: str, folds: Sequence[Fold]) -> str:
    """Return the pooled scores of `folds` as a Markdown table."""

    def sum_counts(gold_cues: bool) -> Counts:
        return sum((evaluate(Model(fold.system), fold.test_documents, gold_cues) for fold in folds), Counts())

    scores, gold_cue_scores = score(sum_counts(False), intervals=True), score(sum_counts(True))
    has_targets = "target_f1" in scores["overall"]

    def list_figures(row: dict[str, Any], kind: str) -> list[Any]:
        scopes = [
            row["pcs"],
            *row["intervals"]["pcs"],
            gold_cue_scores["kinds"][kind]["pcs"],
            row["token_f1"],
        ]
        return [row["gold"], row["cue_f1"], *scopes, *([row.get("target_f1")] if has_targets else [])]

    columns = ["Gold", "Cue F1", "PCS", "95% from", "to", "PCS, gold cues", "Token F1"]
    rows = [Row(kind, list_figures(row, kind)) for kind, row in scores["kinds"].items()]
    note = (
        f"Expected calibration error {scores['calibration']['ece']:.3f}. The filter kept "
        f"{scores['filter']['recall']:.2f}% of the sentences with a cue and dropped "
        f"{scores['filter']['dropped']:.0f}% of all."
    )
    return Table(title, columns + ["Target F1"] * has_targets, rows, note).to_markdown()
