"""`negscope train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from negscope_core.errors import InputError, ModelError, UsageError
from negscope_core.systems import SYSTEM_NAMES
from negscope_pipelines.cli import gold_files
from negscope_pipelines.monitoring.log import log_event

if TYPE_CHECKING:
    from negscope_core.corpora.gold import Corpus
    from negscope_core.data.records import Document

DEFAULT_FOLD_COUNT = 5  # for statuses, which are always cross-validated


def train(
    gold: gold_files.Gold,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="The directory to save the model in.")
    ] = None,
    system: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(SYSTEM_NAMES)}.  [default: fast]")
    ] = None,
    base_name: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Adapt this model, such as clinical.")
    ] = None,
    fold_count: Annotated[
        int | None,
        Option("--folds", min=2, metavar="K", help="Cross-validate by note first; -o is then optional."),
    ] = None,
    allow_regression: Annotated[
        bool, Option("--allow-regression", help="Save an adapted model even if it got worse.")
    ] = False,
    text_field: gold_files.TextField = None,
    id_field: gold_files.IdField = None,
    encoding: gold_files.Encoding = None,
) -> None:
    """Train a model on labelled text, or adapt one to labelled text or review sheets."""
    if output is None and fold_count is None:
        raise UsageError("give -o MODEL to save a model, or --folds K to cross-validate")
    if system is not None and system not in SYSTEM_NAMES:
        raise UsageError(f"there is no system called {system!r}; choose one of {', '.join(SYSTEM_NAMES)}")

    from negscope_core.corpora.folds import get_note_id
    from negscope_core.corpora.gold import read_gold
    from negscope_core.evaluate.printing import format_scores
    from negscope_core.evaluate.scores import score
    from negscope_core.model import load
    from negscope_core.training.regression import Comparison, compare_on_reference
    from negscope_core.training.trainer import STORED_WORDS_WARNING, Trainer, validate_model_directory

    if output is not None:
        validate_model_directory(output)
    corpus = read_gold(gold, encoding, text_field, id_field)
    gold_files.log_corpus_errors(corpus)
    all_documents = _collect_documents(corpus)
    if not (base_name or system) and all(document.annotations is None for document in all_documents):
        base_name = "clinical"  # the status classifier is only ever adapted
    base = None if base_name is None else load(base_name)
    trainer = Trainer(system or (base.system.name if base else "fast"), base)
    documents = trainer.select_documents(all_documents)
    learns_statuses = trainer.can_learn_statuses(documents)
    _log_training_data(all_documents, documents, base_name or trainer.system, learns_statuses)

    default_count = min(DEFAULT_FOLD_COUNT, len(set(map(get_note_id, documents)))) if learns_statuses else 0
    folds = (
        trainer.train_folds(documents, fold_count or default_count) if fold_count or default_count > 1 else []
    )
    model, comparisons = None, list[Comparison]()
    if output is not None or base is not None:
        model, folds, comparisons = trainer.limit_update(trainer.train_model(documents), folds)
        comparisons += [compare_on_reference(base, model)] if base else []
    sections = [
        f"## {title}\n\n{format_scores(score(counts, intervals=True))}"
        for title, counts in (trainer.score_folds(folds) if fold_count else {}).items()
    ]
    if comparisons:
        sections += ["## Compared with the base model", *(item.table.to_markdown() for item in comparisons)]
    if scores := "\n\n".join(sections):
        print(scores, end="\n\n", flush=True)
    if output is None or model is None:
        return
    if regressions := "; ".join(text for item in comparisons for text in item.regressions):
        if not allow_regression:
            raise ModelError(
                f"the adapted model is worse and was not saved: {regressions}. "
                "Check the labels, or pass --allow-regression"
            )
        log_event("regression", f"the adapted model is worse: {regressions}", "WARNING")
    model.save(output, trainer.render_card(Path(output).resolve().name, model.system, documents, scores))
    print(f"Saved {output} ({', '.join(model.kinds)}; hash {model.hash[:12]}).")
    if model.system.stores_words:
        print(STORED_WORDS_WARNING)


def _collect_documents(corpus: Corpus) -> list[Document]:
    """Return the gold documents, and one for each reviewed mention of the sheets."""
    from negscope_core.assertion.labels import STATUSES
    from negscope_core.corpora.sheet_reader import build_documents
    from negscope_core.evaluate.agreement import merge_sheets

    rows = [row for row in merge_sheets(corpus.sheets) if row.reviewed_status in STATUSES]
    documents = build_documents(rows)
    if corpus.sheets and not documents:
        raise InputError(f"{corpus.sheets[0].source}: no row has both a `reviewed_status` and its `context`")
    if omitted_count := len(rows) - len(documents):
        log_event("left_out", f"left out {omitted_count:,} rows whose `context` marks no mention", "WARNING")
    return corpus.documents + documents


def _log_training_data(
    all_documents: list[Document], documents: list[Document], name: str, learns_statuses: bool
) -> None:
    total_count, annotation_count = (
        sum(len(document.annotations or ()) for document in group) for group in (all_documents, documents)
    )
    if omitted_count := len(all_documents) - len(documents):
        log_event("left_out", f"left out {omitted_count:,} documents that have only mentions", "WARNING")
    if annotation_count < total_count:
        log_event(
            "left_out", f"left out {total_count - annotation_count:,} annotations that have no cue", "WARNING"
        )
    mention_count = sum(len(document.mentions or ()) for document in documents) if learns_statuses else 0
    log_event(
        "training", f"training {name} on {annotation_count:,} annotations and {mention_count:,} mentions"
    )
