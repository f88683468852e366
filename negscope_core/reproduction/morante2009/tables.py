"""Tables 1 to 8: ten folds of the abstracts, and the papers with a system trained on all the abstracts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from negscope_core.corpora.folds import split_folds
from negscope_core.corpora.gold import read_gold
from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.evaluate.counts import Counts
from negscope_core.evaluate.scores import score
from negscope_core.evaluate.tables import Figure, Row, Table
from negscope_core.learn.tagger import get_tagger_directory
from negscope_core.reproduction.fold_cache import Job, compute_fingerprint, run_cached
from negscope_core.reproduction.morante2009 import published
from negscope_core.reproduction.morante2009.experiments import (
    evaluate_fast_system,
    evaluate_paper_system,
    get_gold_cue_variant,
)
from negscope_core.reproduction.morante2009.measures import KIND, compute_statistics, to_signal_documents
from negscope_core.systems import SYSTEM_NAMES

CORPUS = "bioscope"
FILES = ("abstracts.xml", "full_papers.xml")
SUBCORPORA = ("Abstracts", "Papers")
FOLD_COUNT = 10
_NO_FIGURES = ((), ())


@dataclass
class _VariantCounts:
    """One variant's counts on one subcorpus, over its folds."""

    counts: Counts = field(default_factory=Counts)
    tokens: Counter[str] = field(default_factory=Counter)

    def get_cue_figures(self) -> list[Figure]:
        return [*self._get_token_figures("cue"), score(self.counts)["kinds"][KIND]["cue_recall"]]

    def get_scope_figures(self) -> list[Figure]:
        scores = score(self.counts)["kinds"][KIND]
        return [*self._get_token_figures("scope"), scores["pcs"], scores["pcs2"]]

    def get_signal_figures(self, signal: str) -> list[Figure]:
        """Its count and PCS, whatever its inflection; "cannot" is "can not"."""
        forms = {signal.replace(" ", "") + suffix for suffix in ("", "s", "ed", "ing")}
        cue_counts = self._count_cues(lambda cue: cue.replace(" ", "") in forms)
        return [
            cue_counts["gold"],
            100 * cue_counts["right"] / cue_counts["gold"] if cue_counts["gold"] else None,
        ]

    def compute_strict_pcs(self) -> float:
        """PCS if each spurious signal counts as one more wrong scope."""
        cue_counts = self._count_cues(lambda _: True)
        return (
            100
            * cue_counts["right"]
            / (cue_counts["gold"] + cue_counts["predicted"] - cue_counts["cue_right"])
        )

    def format_pcs_interval(self) -> str:
        low, high = score(self.counts, True)["kinds"][KIND].get("intervals", {}).get("pcs", (0, 100))
        return f"{low:.1f} to {high:.1f}"

    def _count_cues(self, is_selected: Callable[[str], bool]) -> Counter[str]:
        cue_counts: Counter[str] = Counter()
        for key, number in self.counts.plain.items():
            if key[0] == "cue" and is_selected(key[2]):
                cue_counts[key[3]] += number
        return cue_counts

    def _get_token_figures(self, unit: str) -> list[float]:
        right, gold, predicted = (
            self.tokens[f"{unit}_{count_name}"] for count_name in ("right", "gold", "predicted")
        )
        return [100 * right / max(predicted, 1), 100 * right / gold, 200 * right / (gold + predicted)]


_CountsByVariant = dict[
    str, tuple[_VariantCounts, _VariantCounts]
]  # by variant: the abstracts', then the papers'


def reproduce(corpus: Path, cache: Path, workers: int) -> Iterator[Table]:
    abstracts, papers = (_read_subcorpus(corpus / name) for name in FILES)
    splits = {f"fold-{n}": split for n, split in enumerate(split_folds(abstracts, FOLD_COUNT), start=1)}
    splits = {"papers": (abstracts, papers), **splits}
    tagger = Path(get_tagger_directory())
    counts_by_variant: _CountsByVariant = {}
    # Each system has a cache of its own, so that work on one keeps the other's folds.
    for system, experiment, models in (
        ("morante2009", evaluate_paper_system, tagger),
        ("fast", evaluate_fast_system, tagger.parent),
    ):
        key = compute_fingerprint(
            [models, *(corpus / name for name in FILES)], {*SYSTEM_NAMES} - {system, "morante2009"}
        )
        jobs: dict[str, Job] = {name: partial(experiment, *split) for name, split in splits.items()}
        for name, results in run_cached(jobs, cache / f"{system}-{key}", workers).items():
            for variant, result in results.items():
                variant_counts = counts_by_variant.setdefault(variant, (_VariantCounts(), _VariantCounts()))[
                    name == "papers"
                ]
                variant_counts.counts += Counts.from_dict(result["counts"])
                variant_counts.tokens.update(result["tokens"])
    ours = compute_statistics(abstracts), compute_statistics(papers)
    rows = [Row(name, [side[name] for side in ours], paper) for name, paper in published.STATISTICS.items()]
    yield Table("Table 1: the corpus", SUBCORPORA, rows)
    yield from _build_result_tables(counts_by_variant)


def _read_subcorpus(path: Path) -> list[Document]:
    if not path.is_file():
        raise InputError(f"{path} is missing; --data takes BioScope's directory, with {' and '.join(FILES)}")
    documents = to_signal_documents(read_gold(path).documents)
    if not any(document.annotations for document in documents):
        raise InputError(f"{path} has no negation cues; is it BioScope's?")
    return documents


def _build_result_tables(counts_by_variant: _CountsByVariant) -> Iterator[Table]:
    def build_rows(
        figures: Callable[[_VariantCounts], list[Figure]], variants: dict[str, Sequence[Sequence[float]]]
    ) -> list[Row]:
        return [
            Row(
                f"{subcorpus}, {variant.partition(',')[0]}",
                figures(counts_by_variant[variant][side]),
                paper[side],
            )
            for side, subcorpus in enumerate(SUBCORPORA)
            for variant, paper in variants.items()
        ]

    def format_intervals(variant: str) -> str:
        abstracts, papers = (
            variant_counts.format_pcs_interval() for variant_counts in counts_by_variant[variant]
        )
        return f"The metalearner's PCS, 95% interval by document: abstracts {abstracts}, papers {papers}."

    counts_by_variant = counts_by_variant | {"IGTree": counts_by_variant["metalearner"]}
    cues, scopes = (
        partial(build_rows, _VariantCounts.get_cue_figures),
        partial(build_rows, _VariantCounts.get_scope_figures),
    )
    cue_columns, columns = published.CUE_COLUMNS, published.SCOPE_COLUMNS
    yield Table("Table 2: cue baseline", cue_columns, cues({"word list": published.LISTED_CUES}))
    yield Table("Table 3: cues", cue_columns, cues({"IGTree": published.CUES, "fast": _NO_FIGURES}))
    baselines = scopes({"fixed length": published.FIXED_LENGTH, "to punctuation": _NO_FIGURES})
    yield Table("Table 4: scope baselines, with predicted cues", columns, baselines)
    meta = get_gold_cue_variant("metalearner")
    others = {get_gold_cue_variant(name): _NO_FIGURES for name in (*published.CLASSIFIERS, "fast")}
    gold = scopes({meta: published.GOLD_CUES, **others})
    yield Table("Table 5: scopes, with gold cues", columns, gold, format_intervals(meta))
    predicted = scopes({"metalearner": published.PREDICTED_CUES, "fast": _NO_FIGURES})
    strict = " and ".join(
        f"{variant_counts.compute_strict_pcs():.1f}" for variant_counts in counts_by_variant["metalearner"]
    )
    note = f"{format_intervals('metalearner')}\nWith spurious signals as wrong scopes, it is {strict}."
    yield Table("Table 6: scopes, with predicted cues", columns, predicted, note)
    yield _build_signal_table(counts_by_variant)
    single = scopes({**published.CLASSIFIERS, "metalearner": published.PREDICTED_CUES})
    yield Table("Table 8: the three classifiers, with predicted cues", columns, single)


def _build_signal_table(counts_by_variant: _CountsByVariant) -> Table:
    rows = []
    for signal, paper in published.BY_SIGNAL.items():
        ours = [
            figure
            for variant_counts in counts_by_variant["metalearner"]
            for figure in variant_counts.get_signal_figures(signal)
        ]
        rows.append(
            Row(
                signal,
                ours
                + [
                    variant_counts.get_signal_figures(signal)[1]
                    for variant_counts in counts_by_variant["fast"]
                ],
                paper,
            )
        )
    columns = ("In abstracts", "PCS", "In papers", "PCS", "Fast, abstracts", "Fast, papers")
    return Table("Table 7: PCS by signal, with predicted cues", columns, rows)
