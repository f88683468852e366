"""The paper's two phases as negscope's stages, with one cue classifier and one metalearner for each kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from negscope_core.corpora.folds import get_note_id, hash_name
from negscope_core.data.batch import Annotations, Array, Batch, get_scopes
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document
from negscope_core.errors import ModelError
from negscope_core.learn.tagger import Tagger, load_shipped_tagger
from negscope_core.systems.morante2009.cues import Cue, CueClassifier
from negscope_core.systems.morante2009.instances import Instances
from negscope_core.systems.morante2009.scopes import Metalearner, Scopes
from negscope_core.systems.morante2009.sentences import TaggedSentences
from negscope_core.systems.morante2009.serialization import flatten_arrays, restore_arrays
from negscope_core.text.sentences import split_batch

# These bound the memory that one very long or very dense text takes.
SENTENCE_BATCH_SIZE = 2048
CUE_BATCH_SIZE = 256


class CueFinder(Protocol):
    def find(self, sentences: TaggedSentences) -> list[Cue]: ...


class ScopeFinder(Protocol):
    def find(self, instances: Instances) -> Scopes: ...


@dataclass
class MoranteSystem:
    """The finders, one for each kind, can be swapped for those of `reproduction.morante2009.baselines`."""

    name: ClassVar[str] = "morante2009"
    stores_words: ClassVar[bool] = (
        True  # IB1 keeps its instances; a dictionary attack can invert their hashes
    )

    kinds: tuple[str, ...]
    cue_words: tuple[str, ...]
    tagger: Tagger
    cue_finders: Sequence[CueFinder]
    scope_finders: Sequence[ScopeFinder]
    has_targets: bool = False

    @classmethod
    def train(cls, documents: Sequence[Document]) -> Self:
        documents = [document for document in documents if document.annotations is not None]
        gold_by_document = [[a for a in doc.annotations or () if a.cue and not a.source] for doc in documents]
        gold_kinds = {item.kind for items in gold_by_document for item in items}
        kinds = (
            *(kind for kind in FLAG_BY_KIND if kind in gold_kinds),
            *sorted(gold_kinds - FLAG_BY_KIND.keys()),
        )
        if not kinds:
            raise ModelError("morante2009 learns from annotations with cues, and the gold data has none")
        batch = Batch.from_documents(documents)
        split_batch(batch)
        tagger = load_shipped_tagger()
        sentences = TaggedSentences(batch, batch.get_sentence_spans(), tagger)
        gold = batch.pack_annotations(gold_by_document, kinds)
        notes = np.array([hash_name(get_note_id(document)) for document in documents])
        cue_finders, scope_finders = [], []
        for kind in range(len(kinds)):
            rows = gold.rows[gold.rows["kind"] == kind]
            cues = [
                tuple(map(tuple, gold.spans[row["cue_start"] : row["cue_stop"]].tolist())) for row in rows
            ]
            cue_finders.append(CueClassifier.fit(sentences, cues))
            instances, scopes = build_training_instances(sentences, cues, get_scopes(rows))
            scope_finders.append(
                Metalearner.fit(instances, scopes, notes[sentences.document_index[instances.first]])
            )
        cue_words = {
            " ".join(" ".join(document.text[start:end] for start, end in item.cue).lower().split())
            for document, items in zip(documents, gold_by_document, strict=True)
            for item in items
        }
        return cls(kinds, tuple(sorted(cue_words)), tagger, cue_finders, scope_finders)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        kind_indexes = range(len(settings["kinds"]))
        return cls(
            tuple(settings["kinds"]),
            tuple(settings["cue_words"]),
            Tagger.restore(settings["tagger"], arrays),
            [restore_arrays(CueClassifier, f"cues{kind}", arrays) for kind in kind_indexes],
            [restore_arrays(Metalearner, f"scopes{kind}", arrays) for kind in kind_indexes],
        )

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        # The tagger goes along, so that a newer negscope's cannot change this model's features.
        tagger_settings, arrays = self.tagger.export()
        for kind in range(len(self.kinds)):
            arrays.update(flatten_arrays(self.cue_finders[kind], f"cues{kind}"))
            arrays.update(flatten_arrays(self.scope_finders[kind], f"scopes{kind}"))
        return {
            "kinds": list(self.kinds),
            "cue_words": list(self.cue_words),
            "tagger": tagger_settings,
        }, arrays

    def filter_sentences(self, batch: Batch) -> None:
        """The paper has no filter."""
        batch.kept = np.ones(len(batch.sentences), np.bool_)

    def detect_cues(self, batch: Batch) -> None:
        by_document: list[list[Annotation]] = [[] for _ in batch.documents]
        spans = batch.get_sentence_spans()[batch.kept]
        for offset in range(0, len(spans), SENTENCE_BATCH_SIZE):
            sentences = TaggedSentences(batch, spans[offset : offset + SENTENCE_BATCH_SIZE], self.tagger)
            for kind, finder in zip(self.kinds, self.cue_finders, strict=True):
                for cue in finder.find(sentences):
                    doc = int(np.searchsorted(batch.bounds, cue[0][0], side="right")) - 1
                    base = int(batch.bounds[doc])
                    parts = tuple((start - base, end - base) for start, end in cue)
                    by_document[doc].append(Annotation(kind, parts, parts[0]))
        batch.cues = batch.pack_annotations(by_document, self.kinds)

    def tag_scopes(self, batch: Batch) -> None:
        """A cue of several parts takes the scope of its first, widened to hold the others."""
        rows, spans, confidence = batch.cues.rows.copy(), batch.cues.spans, batch.cues.confidence.copy()
        signals = spans[rows["cue_start"]]
        rows["start"], rows["end"] = signals[:, 0], spans[rows["cue_stop"] - 1, 1]
        rows["target_stop"] = rows["target_start"]
        sentence_spans = batch.get_sentence_spans()
        sentence_indexes = np.searchsorted(
            batch.tokens.end[batch.sentences[:, 1] - 1], signals[:, 0], side="right"
        )
        for kind, finder in enumerate(self.scope_finders):
            cue_indexes = np.flatnonzero((rows["kind"] == kind) & (sentence_indexes < len(sentence_spans)))
            for offset in range(0, len(cue_indexes), CUE_BATCH_SIZE):
                group = cue_indexes[offset : offset + CUE_BATCH_SIZE]
                sentences = TaggedSentences(
                    batch, sentence_spans[np.unique(sentence_indexes[group])], self.tagger
                )
                first, last = sentences.locate_words(signals[group])
                covers_words = first <= last
                if not covers_words.any():
                    continue
                group, scopes = (
                    group[covers_words],
                    finder.find(Instances(sentences, first[covers_words], last[covers_words])),
                )
                rows["start"][group] = np.minimum(rows["start"][group], sentences.start[scopes.first])
                rows["end"][group] = np.maximum(rows["end"][group], sentences.end[scopes.last])
                confidence[group] = scopes.confidence
        batch.annotations = Annotations(rows, spans, confidence)


def build_training_instances(
    sentences: TaggedSentences, cues: Sequence[Cue], scopes: Array
) -> tuple[Instances, Scopes]:
    """As in the paper, each part of a cue is a signal with the cue's scope. scopes: int (cues, 2)."""
    first, last = sentences.locate_words(np.array([part for cue in cues for part in cue]))
    covers_words = first <= last
    scopes = np.repeat(scopes, [len(cue) for cue in cues], axis=0)[covers_words]
    return Instances(sentences, first[covers_words], last[covers_words]), Scopes(
        *sentences.locate_words(scopes)
    )
