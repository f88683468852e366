"""Rebuild and score the `clinical` model: `python -m negscope_models.clinical.recipe DATA`."""

from collections.abc import Sequence
from pathlib import Path

from negscope_core.corpora.folds import get_note_id, split_folds
from negscope_core.data.records import FLAG_BY_KIND, Document
from negscope_core.evaluate.in_process import evaluate
from negscope_core.evaluate.scores import score
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast.calibration import calibrate_system
from negscope_core.training.fast.compression import compress_system
from negscope_core.training.fast.fitting import fit_system
from negscope_models.building import (
    FOLD_COUNT,
    parse_recipe_arguments,
    render_score_table,
    train_calibrated_folds,
)
from negscope_models.clinical import corpora
from negscope_models.clinical.augmentation import augment_documents
from negscope_models.clinical.cue_substitution import substitute_cues
from negscope_models.clinical.status.corpora import load_documents as load_status_documents
from negscope_models.clinical.status.recipe import save_clinical, train_classifier

L2_PENALTY = 2.5  # above the default, because augmented copies repeat each example
MIN_TEACHER_CONFIDENCE = 0.65  # below this, the teacher's labels are often wrong
CARD = """\
# clinical

Negation, uncertainty, the past, conditions and other people in English clinical text: cues, scopes and
targets.

## Training data

All labels are model-labelled. The notes are sample transcriptions from
[MTSamples](https://www.mtsamples.com), which has no formal licence and asks for credit and a link. No
hospital's records were used.

{sources}

The labelled text is also copied with other findings, other cues, hard wraps, one letter case or missing
punctuation. Word classes come from [words](../words/MODEL_CARD.md). The NegEx test kit and the hard cases
were never trained on.

## Scores

Errors in a third of the whole notes were read to choose features and to write training text. The scores are
cross-validated on the other two thirds, which the teacher never saw either. Each fold's model is trained as
the shipped one is, without that fold's notes, and calibrated on the other folds. It is not compressed.

PCS is the share of gold scopes found with exactly their cue and both their ends. Cues are predicted unless a
column says otherwise.

{table}

The labels come from a model too, and are less consistent on the other kinds than on negation. For scores
against labels made by people, see [accuracy](../../../docs/accuracy.md).

## Compression

For speed, the trained cue and scope weights are distilled into tables that fit the CPU's cache. The
compressed model imitates the trained one on the text above and on the status classifier's training text.
The table compares the two on that classifier's development documents, which are model-labelled.

{compression}

## Limits

The style is mostly dictated American notes. Validate it on your own, and adapt it if it falls short. The
bundle stores hashes of words and the list of its cues, and no running text.

## Rebuild

```sh
python -m negscope_models.clinical.recipe DATA --workers 2
```

This needs the `status` extra. It uses the teacher's stored labels. To make them anew, install the
`teacher` extra and first run
`python -m negscope_models.clinical.teacher DATA`, which takes about an hour of one core.
"""


def augment_corpus(
    notes: list[Document], snippets: list[Document], pseudo_labeled: list[Document]
) -> list[Document]:
    """Return every document, and augmented copies of the short ones that are not pseudo-labelled."""
    short = [sentence for sentence in corpora.split_into_sentences(notes) if sentence.annotations] + snippets
    substituted = list(substitute_cues(short))
    return notes + snippets + pseudo_labeled + substituted + augment_documents(short + substituted)


def _describe_source(name: str, documents: Sequence[Document]) -> str:
    annotation_count = sum(len(document.annotations or ()) for document in documents)
    return f"- {len(documents):,} {name}, with {annotation_count:,} annotations."


def build_model(data: Path, worker_count: int) -> tuple[Model, str]:
    """Return the model and its card."""
    notes = corpora.load_labeled_notes(data)
    note_ids = set(map(get_note_id, notes))
    selected = [item for item in corpora.load_selected_sentences(data) if get_note_id(item) not in note_ids]
    synthetic = corpora.load_synthetic_examples()
    pseudo_labeled = [
        sentence
        for sentence in corpora.load_pseudo_labeled_sentences(data)
        if all((item.confidence or 0) >= MIN_TEACHER_CONFIDENCE for item in sentence.annotations or ())
    ]
    test_notes, development_notes = split_folds(notes, 3)[0]

    def fit_notes(training_notes: list[Document]) -> FastSystem:
        return fit_system(augment_corpus(training_notes, selected + synthetic, pseudo_labeled), L2_PENALTY)

    folds, samples = train_calibrated_folds(
        lambda training_notes: fit_notes([*development_notes, *training_notes]), test_notes, worker_count
    )
    sources = [
        _describe_source("whole notes", notes),
        _describe_source("sentences of other notes, chosen as rare or difficult", selected),
        _describe_source("invented snippets, many of them in [text/](text)", synthetic),
        _describe_source(
            "further sentences labelled by a fine-tuned MiniLM, the [teacher](teacher.py)", pseudo_labeled
        ),
    ]
    table = render_score_table(f"{len(test_notes)} whole notes, {FOLD_COUNT}-fold", folds)
    system = calibrate_system(fit_notes(notes), samples)
    corpus = augment_corpus(notes, selected + synthetic, pseudo_labeled)
    compressed, compression = compress_and_compare(system, corpus, data)
    return Model(compressed), CARD.format(sources="\n".join(sources), table=table, compression=compression)


def compress_and_compare(system: FastSystem, corpus: list[Document], data: Path) -> tuple[FastSystem, str]:
    """Return `system`, trained on `corpus`, compressed; and a table of both on held-out mentions."""
    documents = load_status_documents(data)
    compressed = compress_system(
        system, corpus + [item.to_gold() for item in documents if not item.is_development]
    )
    held_out = [item.to_gold() for item in documents if item.is_development]
    before, after = (score(evaluate(Model(item), held_out))["mentions"] for item in (system, compressed))
    rows = [
        Row(flag, [scores[flag].get("f1") for scores in (before, after)])
        for flag in FLAG_BY_KIND.values()
        if flag in before
    ]
    mention_count = sum(len(item.mentions or ()) for item in held_out)
    title = f"F1 of the flags from scopes alone, on {mention_count:,} mentions"
    return compressed, Table(title, ["Before", "Compressed"], rows).to_markdown()


def main() -> None:
    arguments = parse_recipe_arguments(__doc__)
    model, card = build_model(arguments.data, arguments.workers)
    print(card)
    classifier, network = train_classifier(model.system, arguments.data)
    save_clinical(Model(model.system, classifier=classifier), network, card, arguments.data)


if __name__ == "__main__":
    main()
