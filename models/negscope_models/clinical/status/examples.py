"""Assemble the classifier's training examples from labelled, weakly labelled and generated text."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from negscope_core.assertion.classifier import build_scope_features
from negscope_core.assertion.encoder import MAX_SPAN_TOKENS, locate_contexts
from negscope_core.assertion.labels import LABELS
from negscope_core.corpora.folds import get_note_id
from negscope_core.data.batch import Array
from negscope_core.data.records import Annotation, Document, Span
from negscope_core.model import Model
from negscope_core.systems import System
from negscope_core.terminology.terms import read_terms
from negscope_core.training.status_adaptation import iter_tagged_batches
from negscope_core.training.status_examples import StatusExamples
from negscope_models.clinical import corpora as scope_corpora
from negscope_models.clinical.status.corpora import StatusDocument
from negscope_models.clinical.status.encoding import EncodedTexts
from negscope_models.clinical.status.weak_labels import find_candidates

# Expected uses of a document in an epoch, by source; 1 for the others.
SAMPLING_RATES = {
    "invented": 1.6,
    "marked": 1.2,
    "generated": 0.14,
    "scopes": 0.6,
    "scope_sentences": 0.3,
    "mtsamples": 0.8,
    "tcga": 0.35,
}
GENERATED_WEIGHT, SCOPE_WEIGHT, PHRASE_WEIGHT = 0.5, 0.25, 0.1  # a labelled mention has 1
PHRASE_RATE = 0.07
_PHRASE_SOURCES = ("invented", "marked", "roco", "medec")


class TrainingMention(NamedTuple):
    document: int
    span: Span
    allowed_labels: Sequence[str]
    weight: float
    is_swappable: bool
    has_scope_features: bool


def add_scope_documents(
    data_directory: Path, documents: list[StatusDocument], excluded_ids: set[str]
) -> dict[str, list[Annotation]]:
    """Append the scope corpora to `documents` unless they hold them, and return the annotations by id."""
    texts, annotations = {document.id: document.text for document in documents}, {}
    for source, items in (
        ("scope_sentences", scope_corpora.load_labeled_notes(data_directory)),
        ("scope_sentences", scope_corpora.load_selected_sentences(data_directory)),
        ("scopes", scope_corpora.load_synthetic_examples()),
    ):
        for item in items:
            if get_note_id(item) in excluded_ids:
                continue
            name = item.id if texts.get(item.id) == item.text else f"{source}/{item.id}"
            if name not in texts:
                documents.append(StatusDocument(name, source, item.text))
            annotations[name] = item.annotations or []
    return annotations


def collect_mentions(
    system: System,
    documents: Sequence[StatusDocument],
    scopes: dict[str, list[Annotation]],
    names: Sequence[str],
) -> list[TrainingMention]:
    """Collect labelled mentions, and spans whose labels `scopes` or the tagger narrow down."""
    mentions = [
        TrainingMention(
            index, span, (label,), GENERATED_WEIGHT if item.source == "generated" else 1, label != "G", True
        )
        for index, item in enumerate(documents)
        for span, label in item.labels.items()
    ]
    indexes = [
        index
        for index, item in enumerate(documents)
        if item.id in scopes or (item.labels and item.source in _PHRASE_SOURCES)
    ]
    tagger, rng = Model(system, terms=read_terms(names)), random.Random(0)
    results = tagger.annotate_many(documents[index].text for index in indexes)
    for index, result in zip(indexes, results, strict=True):
        document = documents[index]
        has_scopes = document.id in scopes
        matches = [(mention["start"], mention["end"]) for mention in result.mentions]
        annotations = scopes.get(document.id, result.annotations)
        weight, rate = (SCOPE_WEIGHT, PHRASE_RATE) if has_scopes else (PHRASE_WEIGHT, PHRASE_RATE / 2)
        for span, allowed, is_finding in find_candidates(document.text, annotations, matches, rate, rng):
            if allowed and span not in document.labels and (has_scopes or not is_finding):
                mentions.append(TrainingMention(index, span, allowed, weight, is_finding, not is_finding))
    return sorted(mentions)


def _compute_scope_features(
    system: System, documents: Sequence[StatusDocument], mentions: Sequence[TrainingMention]
) -> Array:
    spans: list[list[dict[str, int]]] = [[] for _ in documents]
    for mention in mentions:
        spans[mention.document].append({"start": mention.span[0], "end": mention.span[1]})
    inputs = [Document("", document.text, items) for document, items in zip(documents, spans, strict=True)]
    features = np.vstack(
        [
            build_scope_features(
                batch.tokens,
                batch.mention_spans,
                locate_contexts(batch.tokens, batch.mention_spans),
                confidences,
            )
            for batch, confidences in iter_tagged_batches(system, inputs)
        ]
    )
    features[[not mention.has_scope_features for mention in mentions]] = np.nan
    return features


def build_examples(
    system: System,
    documents: Sequence[StatusDocument],
    mentions: Sequence[TrainingMention],
    texts: EncodedTexts,
) -> StatusExamples:
    """`texts` begins with the text of `documents`, and `mentions` are sorted."""
    indexes, spans, allowed_labels, weights, swappable, _ = zip(*mentions, strict=True)
    positions, is_aligned = texts.locate_spans(np.array(indexes), spans)
    is_kept = is_aligned & (positions[:, 1] - positions[:, 0] < MAX_SPAN_TOKENS)
    columns = (
        positions,
        np.array([[label in allowed for label in LABELS] for allowed in allowed_labels], np.float32),
        np.array(weights, np.float32),
        np.array(swappable),
        _compute_scope_features(system, documents, mentions),
    )
    bounds = texts.bounds[: len(documents) + 1]
    rates = np.array([SAMPLING_RATES.get(document.source, 1) for document in documents], np.float32)
    return StatusExamples(texts.words[: bounds[-1]], bounds, rates, *(column[is_kept] for column in columns))
