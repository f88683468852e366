"""Training or adapting a system on gold documents, and writing its model card."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from negscope_core.assertion.classifier import Head
from negscope_core.corpora.folds import get_note_id, split_folds
from negscope_core.corpora.mention_labels import has_labeled_mentions
from negscope_core.data.records import Document
from negscope_core.errors import ModelError, UsageError
from negscope_core.evaluate.counts import Counts
from negscope_core.evaluate.in_process import evaluate
from negscope_core.evaluate.tables import Row, Table
from negscope_core.model import Model
from negscope_core.storage.bundle import SHIPPED_MODELS, read_manifest
from negscope_core.storage.filesystem import is_remote
from negscope_core.systems import System
from negscope_core.systems.desitter2003.system import DeSitterSystem
from negscope_core.systems.fast.system import FastSystem
from negscope_core.systems.morante2009.system import MoranteSystem
from negscope_core.systems.slots.system import SlotSystem
from negscope_core.training.fast.adaptation import adapt_system
from negscope_core.training.fast.fitting import train_system
from negscope_core.training.regression import WRONG_STATUS, Comparison, compare_held_out, count_errors
from negscope_core.training.status_adaptation import adapt_classifier
from negscope_core.training.target_labels import label_corrected_targets
from negscope_core.version import __version__

# By system name. Each is deterministic: the same documents give the same model.
TRAINING_FUNCTIONS: dict[str, Callable[[Sequence[Document]], System]] = {
    "fast": train_system,
    "morante2009": MoranteSystem.train,
    "desitter2003": DeSitterSystem.train,
    "slots": SlotSystem.train,
}
SLOT_SYSTEMS = ("desitter2003", "slots")  # these learn spans without cues
UPDATE_SCALES = (1, 0.5, 0.25, 0.125)
Fold = tuple[Model, list[Document]]  # a model and its held-out documents
STORED_WORDS_WARNING = "This model stores words from its training text. Protect it as you would that text."


@dataclass(frozen=True, slots=True)
class Trainer:
    """Trains the system named `system` from scratch or, with `base`, adapts that model."""

    system: str
    base: Model | None = None

    def __post_init__(self) -> None:
        if self.base and self.base.system.name != self.system:
            raise UsageError(f"model {self.base.name} is a {self.base.system.name} model; leave out --system")
        if self.base and not isinstance(self.base.system, FastSystem):
            raise UsageError(
                f"a {self.system} model cannot be adapted; train it again on the old and new gold together"
            )

    @property
    def needs_cues(self) -> bool:
        return self.system not in SLOT_SYSTEMS

    def can_learn_statuses(self, documents: Sequence[Document]) -> bool:
        return bool(self.base and self.base.classifier) and any(map(has_labeled_mentions, documents))

    def select_documents(self, documents: Sequence[Document]) -> list[Document]:
        """Return the documents to learn from, with only the annotations that this system can learn."""
        has_classifier = bool(self.base and self.base.classifier)
        labeled = [
            document
            for document in documents
            if document.annotations is not None or (has_classifier and has_labeled_mentions(document))
        ]
        annotations = [item for document in labeled for item in document.annotations or ()]
        if not labeled or not (annotations or self.base):
            raise ModelError(
                "the gold has no annotations to learn from; labelled mentions can only adapt a model with "
                "a status classifier, with --from clinical"
            )
        if self.needs_cues and annotations and not any(item.cue for item in annotations):
            raise ModelError(
                f"no annotation has a cue, which {self.system} needs; for slots use --system slots"
            )
        # A model trained on empty `targets` alone would never flag a mention, so train one without targets.
        keep_targets = self.base is not None or any(item.targets for item in annotations)
        return [
            replace(
                document,
                annotations=document.annotations
                and [
                    item if keep_targets else replace(item, targets=None)
                    for item in document.annotations
                    if item.cue or not self.needs_cues
                ],
            )
            for document in labeled
        ]

    def train_model(self, documents: Sequence[Document]) -> Model:
        """Annotations train the system; mentions and corrected targets adapt the classifier of `base`."""
        annotated = [document for document in documents if document.annotations is not None]
        if self.base is None:
            if not any(document.annotations for document in annotated):
                raise ModelError("a fold has no annotation to learn from; label more notes")
            return Model(TRAINING_FUNCTIONS[self.system](annotated))
        system = self.base.system
        if annotated and isinstance(system, FastSystem):
            system = adapt_system(system, annotated)
        model = Model(system, classifier=self.base.classifier)
        labeled = [*filter(has_labeled_mentions, documents), *label_corrected_targets(self.base, annotated)]
        return (
            Model(system, classifier=adapt_classifier(model, labeled))
            if model.classifier and labeled
            else model
        )

    def train_folds(self, documents: Sequence[Document], fold_count: int) -> list[Fold]:
        return [(self.train_model(train), test) for train, test in split_folds(documents, fold_count)]

    def score_folds(self, folds: Sequence[Fold]) -> dict[str, Counts]:
        """Return held-out counts by title, with predicted cues and, if every document has them, gold cues."""
        documents = [document for _, test_documents in folds for document in test_documents]
        title = f"{len(folds)}-fold cross-validation by note"
        results = {f"{self.base.name} before adapting": evaluate(self.base, documents)} if self.base else {}
        results[title] = sum((evaluate(*fold) for fold in folds), Counts())
        if self.needs_cues and all(document.annotations is not None for document in documents):
            results[f"{title}, with gold cues"] = sum((evaluate(*fold, True) for fold in folds), Counts())
        return results

    def limit_update(self, model: Model, folds: list[Fold]) -> tuple[Model, list[Fold], list[Comparison]]:
        """Scale the classifier's update down while it adds cross-validated errors.

        Return the scaled model and folds, and their held-out errors if statuses are learned.
        """
        if self.base is None or not any(self.can_learn_statuses(documents) for _, documents in folds):
            return model, folds, []
        before = count_errors((self.base, documents) for _, documents in folds)
        for scale in UPDATE_SCALES:
            scaled_folds = [(_scale_update(self.base, item, scale), documents) for item, documents in folds]
            after = count_errors(scaled_folds)
            if after.get_count(WRONG_STATUS) <= before.get_count(WRONG_STATUS):
                break
        comparison = compare_held_out(before, after, len(folds), scale)
        return _scale_update(self.base, model, scale), scaled_folds, [comparison]

    def render_card(self, name: str, system: System, documents: Sequence[Document], scores: str) -> str:
        """Return the model card as Markdown. It names no document and no file."""
        origin = f"Adapted from `{self.base.name}` ({self.base.hash[:12]})" if self.base else "Trained"
        kind_counts = Counter(item.kind for document in documents for item in document.annotations or ())
        rows = [Row(kind, [kind_counts[kind]]) for kind in system.kinds]
        if self.can_learn_statuses(documents):
            rows.append(Row("mentions", [sum(len(document.mentions or ()) for document in documents)]))
        privacy = "This model keeps no running text."
        if self.needs_cues:
            privacy += " Its list of cues does come from the training text."
        sections = [
            f"# {name}",
            f"A `{system.name}` model that marks scopes{' and targets' if system.has_targets else ' alone'}. "
            f"{origin} by negscope {__version__} on {len(documents):,} documents from "
            f"{len(set(map(get_note_id, documents))):,} notes.",
            Table("Training labels", ["count"], rows).to_markdown(),
            "## Privacy",
            STORED_WORDS_WARNING if system.stores_words else privacy,
            scores or "## Scores\n\nNot measured. Train with `--folds`, or `evaluate` on other notes.",
            *([system.card_section()] if isinstance(system, DeSitterSystem) else []),
            "## Limits",
            "English only. Validate it on your own notes before you rely on it.",
        ]
        return "\n\n".join(sections) + "\n"


def _scale_update(base: Model, adapted: Model, scale: float) -> Model:
    assert base.classifier and adapted.classifier
    pairs = zip(base.classifier.head, adapted.classifier.head, strict=True)
    head = Head._make(old + scale * (new - old) for old, new in pairs)
    return Model(adapted.system, classifier=replace(adapted.classifier, head=head))


def validate_model_directory(location: str) -> None:
    """Raise, before any training, if a model could not be saved in `location` or would overwrite files."""
    if is_remote(location):
        raise UsageError(f"a model is saved in a local directory; copy it to {location} afterwards")
    if location in SHIPPED_MODELS:
        raise UsageError(f"--model {location} would load the shipped model, not yours; choose another name")
    directory = Path(location)
    ancestor = next(path for path in (directory, *directory.absolute().parents) if os.path.exists(path))
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
        raise ModelError(f"cannot save the model in {location}: {ancestor} is not a writable directory")
    if directory.exists() and any(not entry.name.startswith(".") for entry in directory.iterdir()):
        try:
            read_manifest(directory)
        except ModelError:
            raise ModelError(
                f"{location} holds files but no model; choose a new or empty directory"
            ) from None
