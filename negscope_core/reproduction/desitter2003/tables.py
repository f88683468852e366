"""Tables 1 to 6 of the paper beside ours, then the two extractors with their defaults."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from negscope_core.corpora.gold import read_gold
from negscope_core.errors import InputError
from negscope_core.evaluate.operators import (
    ALL_OCCURRENCES,
    SETTINGS,
    OperatorCounts,
    compute_macro_average,
    score_operators,
)
from negscope_core.evaluate.tables import Row, Table
from negscope_core.reproduction.desitter2003 import published
from negscope_core.reproduction.desitter2003.duplicates import group_duplicates
from negscope_core.reproduction.desitter2003.experiments import Experiments, train_as_published
from negscope_core.systems.desitter2003.fillers import collect_slots
from negscope_core.systems.desitter2003.system import DeSitterSystem
from negscope_core.systems.slots.system import SlotSystem

CORPUS = "software_jobs"
SLOTS = tuple(published.TABLE_3)
DEVELOPMENT_FOLDS = 3  # the defaults were chosen on the postings of the first random folds

_logger = logging.getLogger(__name__)
_RP, _RPF, _PR = ("recall", "precision"), ("recall", "precision", "f1"), ("precision", "recall")
_RP_COLUMNS = ("AO recall", "AO precision", "OBD recall", "OBD precision")
_RPF_COLUMNS = ("AO recall", "AO precision", "AO F1", "OBD recall", "OBD precision", "OBD F1")


def reproduce(corpus: Path, cache: Path, workers: int) -> Iterator[Table]:
    """A fold takes seconds, so nothing is kept in `cache`."""
    documents = read_gold(corpus).documents
    if missing := sorted(set(SLOTS) - set(collect_slots(documents))):
        raise InputError(f"{corpus} is not the Software Jobs corpus: it has no <{missing[0]}> tag")
    experiments = Experiments(documents, workers)
    _logger.info("Cross-validating double classification on %d postings", len(documents))
    by_best = experiments.count_published_system()
    counts = by_best[None]
    yield _build_feature_table(experiments, counts)
    rows = [
        Row(str(best or "all"), _get_figures(by_best[best], ["title"], _RP), paper)
        for best, paper in published.TABLE_2.items()
    ]
    yield Table("Table 2: the number of relevant sentences, for title", _RP_COLUMNS, rows)
    rows = [Row(slot, _get_figures(counts, [slot], _RPF), paper) for slot, paper in published.TABLE_3.items()]
    rows.append(Row("overall", _get_figures(counts, SLOTS, _RPF), published.OVERALL))
    yield Table("Table 3: each slot", _RPF_COLUMNS, rows)
    yield _build_single_level_table(experiments, by_best)
    easier = [slot for slot in SLOTS if slot not in ("language", "area")]
    rows = [
        Row(name, _get_figures(counts, easier, _RPF, name), paper)
        for name, paper in published.TABLE_5.items()
    ]
    yield Table("Table 5: the operator, overall without language and area", _RPF_COLUMNS, rows)
    rows = [
        Row(name, _get_figures(counts, ["title"], _RP, name), paper)
        for name, paper in published.TABLE_6.items()
    ]
    yield Table("Table 6: the operator, for title", _RP_COLUMNS, rows)
    yield _build_defaults_table(experiments)


def _build_feature_table(experiments: Experiments, class_before: OperatorCounts) -> Table:
    rows = []
    for name in (*published.TABLE_1, "default"):
        _logger.info("Cross-validating the %s features", name)
        train = partial(train_as_published, features=name, slots=["company"])
        counts = class_before if name == "class-before" else experiments.count_total(train)
        rows.append(Row(name, _get_figures(counts, ["company"], _RP), published.TABLE_1.get(name, ())))
    note = "Cells are ours (the paper's). AO: all occurrences. OBD: one best per document."
    return Table("Table 1: the feature vector, for company", _RP_COLUMNS, rows, note)


def _build_single_level_table(
    experiments: Experiments, by_best: Mapping[int | None, OperatorCounts]
) -> Table:
    _logger.info("Cross-validating the single-level baseline")
    single = experiments.count_total(
        partial(train_as_published, single_level=True, slots=list(published.TABLE_4))
    )
    rows = [
        Row(
            f"{slot}, {name}",
            [
                x
                for counts in (single, by_best[1], by_best[None])
                for x in _get_figures(counts, [slot], _PR, settings=[setting])
            ],
            paper,
        )
        for slot, both in published.TABLE_4.items()
        for name, setting, paper in zip(("AO", "OBD"), SETTINGS, both, strict=True)
    ]
    columns = [f"{variant} {measure}" for variant in ("single", "best", "all") for measure in "PR"]
    return Table("Table 4: a single level against the best sentence and all relevant ones", columns, rows)


def _build_defaults_table(experiments: Experiments) -> Table:
    groups = group_duplicates(experiments.documents)
    columns, runs = [], []
    for name, train in (("desitter2003", DeSitterSystem.train), ("slots", SlotSystem.train)):
        _logger.info("Cross-validating %s with its defaults, on random and on grouped folds", name)
        columns += [f"{name}, random", f"{name}, grouped"]
        runs += [
            experiments.count_by_fold(train),
            experiments.count_by_fold(train, lambda document: groups[document.id]),
        ]

    def compute_f1(
        folds: Sequence[OperatorCounts], slots: Sequence[str], setting: str = ALL_OCCURRENCES
    ) -> float:
        return _get_figures(sum(folds, Counter()), slots, ["f1"], settings=[setting])[0]

    rows = [Row(slot, [compute_f1(run, [slot]) for run in runs]) for slot in SLOTS]
    rows.append(Row("overall", [compute_f1(run, SLOTS) for run in runs]))
    rows.append(Row("overall, OBD", [compute_f1(run, SLOTS, SETTINGS[1]) for run in runs]))
    held_out_f1 = [
        None if grouped % 2 else compute_f1(run[DEVELOPMENT_FOLDS:], SLOTS)
        for grouped, run in enumerate(runs)
    ]
    rows.append(Row(f"overall, without folds 1-{DEVELOPMENT_FOLDS}", held_out_f1))
    note = f"Grouped folds keep near-duplicates together, in {len(set(groups.values()))} groups."
    return Table(
        "Past the paper: AO exact F1 with the defaults of `train`, in ten folds", columns, rows, note
    )


def _get_figures(
    counts: OperatorCounts,
    slots: Sequence[str],
    measures: Sequence[str],
    operator: str = "exact",
    settings: Sequence[str] = SETTINGS,
) -> list[float]:
    """For each setting, each measure's mean over those of the slots that occur."""
    scores = score_operators(counts)
    by_setting = [scores[setting][operator]["kinds"] for setting in settings]
    means = [compute_macro_average([kinds[slot] for slot in slots if slot in kinds]) for kinds in by_setting]
    return [mean[measure] for mean in means for measure in measures]
