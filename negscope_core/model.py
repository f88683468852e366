"""A system with a site's terms and rules: the stages that the pipeline and the Python API both run."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from negscope_core.assertion.classifier import StatusClassifier
from negscope_core.assertion.mentions import MentionFlagger, find_mention_spans
from negscope_core.assertion.rules import RuleMatcher, Rules, read_rules
from negscope_core.data.batch import Array, Batch, batch_documents
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND, Document, Span
from negscope_core.errors import InputError, ModelError
from negscope_core.readers.input_mentions import validate_mentions
from negscope_core.results.jsonl import JsonlWriter
from negscope_core.results.result import Result
from negscope_core.storage.bundle import read_bundle, write_bundle
from negscope_core.systems import System, get_system_class
from negscope_core.terminology.terms import Terms, read_terms
from negscope_core.text.language import FOREIGN_LANGUAGE, LanguageChecker
from negscope_core.text.markup.decoding import decode_batch, restore_offsets
from negscope_core.text.sentences import mark_sentences, split_sentences
from negscope_core.text.tokens import tokenize

Location = str | os.PathLike[str]
InputMentions = Iterable[Span | Mapping[str, Any]]


def get_stage_names(gold_cues: bool = False) -> tuple[str, ...]:
    """Return the `Model` methods that annotate a batch, in order. Every runner takes the order from here."""
    return (
        "filter_sentences",
        "use_gold_cues" if gold_cues else "detect_cues",
        "tag_scopes",
        "assert_mentions",
    )


class Model:
    """Annotates texts. It is safe to share between threads."""

    def __init__(
        self,
        system: System,
        *,
        classifier: StatusClassifier | None = None,
        name: str = "unsaved",
        hash: str = "",
        terms: Terms | None = None,
        rules: Rules | None = None,
        mentions_only: bool = False,
    ) -> None:
        self.system = system
        self.classifier = classifier
        self.name = name
        self.hash = hash
        self.terms = terms
        self.rules = rules
        self.mentions_only = mentions_only

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.system.kinds

    @property
    def flags(self) -> tuple[str, ...]:
        """The flags that each mention has."""
        if self.classifier is not None:
            return tuple(BIT_BY_FLAG)
        return tuple(flag for kind, flag in FLAG_BY_KIND.items() if kind in self.kinds)

    def annotate(self, text: str, mentions: InputMentions | None = None) -> Result:
        """Annotate one text. `mentions` are (start, end) pairs, or dicts with those keys, to flag."""
        return self._build_results([_build_document(text, mentions)])[0]

    def annotate_many(
        self, texts: Iterable[str], mentions: Iterable[InputMentions | None] | None = None
    ) -> Iterator[Result]:
        """Annotate texts lazily and in order. `mentions`, if given, has one item for each text."""
        if isinstance(texts, str):
            raise TypeError("annotate_many takes many texts; use annotate for one")
        if mentions is None:
            documents = (_build_document(text, None) for text in texts)
        else:
            documents = (_build_document(*pair) for pair in zip(texts, mentions, strict=True))
        for group in batch_documents(documents):
            yield from self._build_results(group)

    def annotate_column(self, column: Any) -> Any:
        """Annotate a pandas Series. Return a DataFrame with a row for each finding, indexed like its text."""
        from negscope_core.results.arrow import FindingsTableBuilder  # pyarrow is slow to import
        from negscope_core.results.data_frame import build_findings_frame

        if self.mentions_only and self.terms is None:
            raise InputError(
                "mentions_only finds nothing in a column without terms; load the model with terms"
            )
        builder = FindingsTableBuilder(self.kinds, self.terms is not None, self.classifier is not None)
        return build_findings_frame(column, self.annotate_many, builder)

    def roll_up(self, findings: Any, by: str, **options: Any) -> Any:
        """Return a DataFrame with a row for each value of `by` and each concept, as `export --by` does.

        `findings` is notes joined with the result of `annotate_column`. See `roll_up_frame` for `options`.
        """
        from negscope_core.results.cohort.data_frame import roll_up_frame  # pyarrow is slow to import

        return roll_up_frame(findings, by, self.terms.iter_concepts() if self.terms else (), **options)

    # Each stage returns a new batch and leaves its input unchanged, as a Beam DoFn must.

    def filter_sentences(self, batch: Batch) -> Batch:
        batch = decode_batch(batch)
        batch.tokens = tokenize(batch.chars, batch.bounds)
        batch.foreign_documents = self._language_checker.find_foreign_documents(batch)
        batch.mention_spans = spans = find_mention_spans(batch, self.terms)
        batch.selected_documents = np.arange(len(batch.documents), dtype=np.int32)
        if self.mentions_only:
            batch.selected_documents = np.unique(spans[:, 0])
        batch.sentences = split_sentences(batch.tokens, batch.selected_documents)
        if self.mentions_only:
            # No scope leaves its sentence, so the other sentences cannot change a status.
            batch.sentences = batch.sentences[mark_sentences(batch.tokens, batch.sentences, spans)]
        self.system.filter_sentences(batch)
        self._rule_matcher.select_sentences_with_cues(batch)
        return batch

    def detect_cues(self, batch: Batch) -> Batch:
        batch = batch.copy()
        self.system.detect_cues(batch)
        self._rule_matcher.apply_cue_rules(batch)
        return batch

    def use_gold_cues(self, batch: Batch) -> Batch:
        """Replace `detect_cues` when only scopes are scored."""
        gold = [
            [item for item in document.annotations or () if item.cue and not item.source]
            for document in batch.documents
        ]
        batch = batch.copy()
        batch.cues = batch.pack_annotations(gold, self.kinds)
        return batch

    def tag_scopes(self, batch: Batch) -> Batch:
        batch = batch.copy()
        self.system.tag_scopes(batch)
        self._rule_matcher.add_sections(batch)
        return batch

    def assert_mentions(self, batch: Batch) -> Batch:
        batch = batch.copy()
        batch.mentions = self._flagger.flag_mentions(batch, self._rule_matcher.build_rule_masks(batch))
        return restore_offsets(batch)

    def get_scope_confidences(self, batch: Batch) -> Array:
        """Return the classifier's input from the scope tagger for `batch.mention_spans`, for training."""
        return self._flagger.get_scope_confidences(batch)

    def run(self, documents: Sequence[Document], gold_cues: bool = False) -> Batch:
        """Apply every stage to `documents`."""
        batch = Batch.from_documents(documents)
        for name in get_stage_names(gold_cues):
            batch = getattr(self, name)(batch)
        return batch

    def render(self, batch: Batch, snippets: bool = False) -> bytes:
        """Return an annotated batch as JSONL: one line for each document, in order."""
        return self._writer.render_batch(batch, snippets, with_ids=True)

    def save(self, directory: Location, card: str | None = None) -> None:
        """Write the system and classifier as a bundle that `load` opens, without terms and rules."""
        settings, arrays = self.system.export()
        if self.classifier:
            arrays |= self.classifier.export()
        self.hash = write_bundle(directory, self.system.name, settings, arrays, card)

    def _build_results(self, documents: Sequence[Document]) -> list[Result]:
        batch = self.run(documents)
        lines = self._writer.render_batch(batch, snippets=False, with_ids=False).splitlines()
        for index in batch.foreign_documents:
            warnings.warn(f"a text was rejected: {FOREIGN_LANGUAGE}", stacklevel=3)
            lines[index] = orjson.dumps({"annotations": [], "mentions": [], "rejected": FOREIGN_LANGUAGE})
        return [Result(document.text, line) for document, line in zip(documents, lines, strict=True)]

    # Built on first use, so that loading a model runs no kernel.
    @cached_property
    def _language_checker(self) -> LanguageChecker:
        rule_cues = [phrase for phrase, _ in self.rules.cues] if self.rules else []
        return LanguageChecker([*self.system.cue_words, *rule_cues])

    @cached_property
    def _rule_matcher(self) -> RuleMatcher:
        return RuleMatcher(self.kinds, self.rules)

    @cached_property
    def _flagger(self) -> MentionFlagger:
        return MentionFlagger(self.kinds, self.system.has_targets, self.classifier)

    @cached_property
    def _writer(self) -> JsonlWriter:
        return JsonlWriter(self.kinds, self.flags, self.system.has_targets, self.terms)


def load(
    model: Location = "clinical",
    *,
    terms: Location | Iterable[str] | Mapping[str, str] | None = None,
    concepts: str | Iterable[str] | None = None,
    rules: Location | None = None,
    mentions_only: bool = False,
) -> Model:
    """Open a shipped model by name, or a bundle by path or URL.

    `terms` is a terms file, "findings", a list of terms, or a mapping from term to code. `concepts` are names
    or codes to select from `terms`, or from "findings" without `terms`. `rules` is a rules file.
    `mentions_only` gives the same mentions faster, and annotations only in their sentences.
    """
    bundle = read_bundle(model)
    try:
        system = get_system_class(bundle.system).restore(bundle.settings, bundle.arrays)
        classifier = StatusClassifier.restore(bundle.arrays)
    except KeyError as missing:
        raise ModelError(f"model {model} is damaged: it lacks {missing}; copy or train it again") from None
    except ModelError as error:
        raise ModelError(f"cannot load model {model}: {error}") from None
    return Model(
        system,
        classifier=classifier,
        name=bundle.name,
        hash=bundle.hash,
        terms=None if terms is None and not concepts else read_terms(terms, concepts or ()),
        rules=None if rules is None else read_rules(rules, system.kinds),
        mentions_only=mentions_only,
    )


def _build_document(text: str, mentions: InputMentions | None) -> Document:
    if not isinstance(text, str):
        raise TypeError(f"a text must be a str, not {type(text).__name__}")
    if mentions is None:
        return Document("", text)
    try:
        items = [
            dict(item) if isinstance(item, Mapping) else {"start": item[0], "end": item[1]}
            for item in mentions
        ]
        return Document("", text, validate_mentions(items, len(text)))
    except TypeError, IndexError:
        raise InputError("each mention must be a (start, end) pair, or a dict with those keys") from None
    except ValueError as error:
        raise InputError(str(error)) from None
