"""The documents that the status classifier learns from, and their split."""

import gzip
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from negscope_core.assertion.labels import LABELS, get_label_flags
from negscope_core.corpora.folds import hash_name
from negscope_core.corpora.status_marked import parse_status_marked
from negscope_core.data.records import Document, Span
from negscope_core.errors import InputError
from negscope_models.clinical.corpora import MODEL_DIRECTORY
from negscope_models.clinical.status.grammar import generate_documents

TEXT_DIRECTORY = MODEL_DIRECTORY / "status_text"
LABEL_DIRECTORY = MODEL_DIRECTORY / "labels" / "statuses"
PUBLIC_SOURCES = ("acibench", "medec", "mtsamples", "primock57", "roco", "tcga", "vaers")
FOLD_COUNT = 8  # fold 0 is the development split

_LABEL_OF_FLAGS = {tuple(get_label_flags(label).values()): label for label in LABELS}


@dataclass(slots=True)
class StatusDocument:
    id: str
    source: str
    text: str
    labels: dict[Span, str] = field(default_factory=dict)
    is_scored: bool = False  # whether `labels` has natural frequencies, rather than difficult mentions only

    @property
    def group(self) -> str:
        """The unit of a split: the document, or all the notes of a PriMock57 consultation."""
        return re.sub("n0+", "n", self.id.split("-")[1]) if self.source == "primock57" else self.id

    @property
    def is_development(self) -> bool:
        """Whether the document is kept out of all training."""
        if self.source == "marked":
            return self.id.startswith("dev-")
        return self.is_scored and hash_name(self.group) % FOLD_COUNT == 0

    def to_gold(self) -> Document:
        mentions = [
            {"start": start, "end": end, **get_label_flags(label)}
            for (start, end), label in self.labels.items()
        ]
        return Document(self.id, self.text, mentions)


def _get_labels(mentions: Iterable[Mapping[str, Any]]) -> dict[Span, str]:
    return {
        (mention["start"], mention["end"]): _LABEL_OF_FLAGS[
            tuple(mention[flag] for flag in get_label_flags("P"))
        ]
        for mention in mentions
    }


def read_records(path: Path) -> list[dict[str, Any]]:
    content = path.read_bytes()
    return list(
        map(orjson.loads, (gzip.decompress(content) if path.suffix == ".gz" else content).splitlines())
    )


def _read_texts(data_directory: Path, source: str) -> dict[str, str]:
    name = "mtsamples/notes.jsonl" if source == "mtsamples" else f"unlabelled/{source}.jsonl.gz"
    paths = [data_directory / name, *data_directory.glob(f"mention_status/{source}.jsonl.gz")]
    return {record["id"]: record["text"] for path in paths for record in read_records(path)}


def load_documents(data_directory: Path) -> list[StatusDocument]:
    """Load every labelled and unlabelled document. Outside text is joined with its labels by id."""
    documents: dict[str, StatusDocument] = {}
    for source in (*PUBLIC_SOURCES, "invented"):
        texts = _read_texts(data_directory, source) if source in PUBLIC_SOURCES else {}
        documents |= {name: StatusDocument(name, source, text) for name, text in texts.items()}
        for record in read_records(LABEL_DIRECTORY / f"{source}.jsonl.gz"):
            text = record.get("text") or texts.get(record["id"], "")
            if "crc32" in record and record["crc32"] != zlib.crc32(text.encode()):
                raise InputError(
                    f"{source} document {record['id']} is missing, or is not the text that was labelled"
                )
            labels = {(start, end): label for start, end, label in record["mentions"]}
            documents[record["id"]] = StatusDocument(
                record["id"], source, text, labels, record["sampling"] == "all"
            )
    return [*documents.values(), *load_marked_documents()]


def load_marked_documents() -> list[StatusDocument]:
    return [
        StatusDocument(item.id, "marked", item.text, _get_labels(item.mentions or ()), is_scored=True)
        for path in sorted(TEXT_DIRECTORY.glob("*.marked"))
        for item in parse_status_marked(path.read_text("utf-8"), path.stem)
    ]


def generate_status_documents(count: int) -> list[StatusDocument]:
    return [
        StatusDocument(item.id, "generated", item.text, _get_labels(item.mentions or ()))
        for item in generate_documents(count)
    ]
