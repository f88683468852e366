"""The training corpora of the `clinical` model and its teacher."""

import gzip
from dataclasses import replace
from pathlib import Path

import orjson

from negscope_core.corpora.folds import get_note_id
from negscope_core.corpora.gold import read_gold
from negscope_core.data.batch import Batch
from negscope_core.data.records import Annotation, Document
from negscope_core.text.sentences import split_batch

MODEL_DIRECTORY = Path(__file__).parent
SCOPE_LABELS = MODEL_DIRECTORY / "labels" / "scopes"
TEACHER_LABELS = MODEL_DIRECTORY / "teacher_labels.jsonl.gz"


def _read_note_texts(data: Path) -> dict[str, str]:
    records = map(orjson.loads, (data / "mtsamples" / "notes.jsonl").read_bytes().splitlines())
    return {record["id"]: record["text"] for record in records}


def _load_excerpts(data: Path, labels_path: Path) -> list[Document]:
    """Join lines of [note id, start, end, annotations] with their text, as documents `note:start`."""
    texts, excerpts = _read_note_texts(data), []
    for line in gzip.decompress(labels_path.read_bytes()).splitlines():
        note_id, start, end, labels = orjson.loads(line)
        annotations = [Annotation.from_dict(label) for label in labels]
        excerpts.append(Document(f"{note_id}:{start}", texts[note_id][start:end], annotations=annotations))
    return excerpts


def load_labeled_notes(data: Path) -> list[Document]:
    """Return labelled notes at natural frequencies. They are scored, so the teacher never sees them."""
    return [
        replace(note, id=get_note_id(note)) for note in _load_excerpts(data, SCOPE_LABELS / "notes.jsonl.gz")
    ]


def load_selected_sentences(data: Path) -> list[Document]:
    return _load_excerpts(data, SCOPE_LABELS / "sentences.jsonl.gz")


def load_synthetic_examples() -> list[Document]:
    return read_gold([SCOPE_LABELS / "invented.jsonl.gz", MODEL_DIRECTORY / "text"]).documents


def load_unlabeled_notes(data: Path) -> list[Document]:
    """Return MTSamples without the whole notes that are labelled."""
    labeled_ids = {note.id for note in load_labeled_notes(data)}
    return [
        Document(note_id, text)
        for note_id, text in _read_note_texts(data).items()
        if note_id not in labeled_ids
    ]


def split_into_sentences(documents: list[Document]) -> list[Document]:
    """Return each sentence as a document `note:offset`, with the annotations that lie inside it."""
    sentences = []
    for index, start, end in split_batch(Batch.from_documents(documents)).get_sentence_spans().tolist():
        document = documents[index]
        contained = [
            item for item in document.annotations or () if start <= item.scope[0] and item.scope[1] <= end
        ]
        shifted = [item.map_offsets(lambda offset: offset - start) for item in contained]  # noqa: B023
        sentences.append(Document(f"{document.id}:{start}", document.text[start:end], annotations=shifted))
    return sentences


def load_pseudo_labeled_sentences(data: Path) -> list[Document]:
    """Return unlabelled sentences with the teacher's labels, which are stored as offsets only."""
    return _load_excerpts(data, TEACHER_LABELS)
