"""Number the concepts that a stream of mentions names. A concept is a code, or a term without one."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.data.batch import Array
from negscope_core.terminology.concepts import Concept

NO_CONCEPT = -1
NO_CONCEPT_NAME = "(given spans)"
MAX_UNMENTIONED_CONCEPTS = 1000  # of a longer list, only the concepts that have a mention are indexed
_SEPARATOR = "\x1f"


class IndexedConcept(NamedTuple):
    code: str | None
    name: str  # as the run declared it, or else the commonest term
    term_counts: Counter[str]


class ConceptIndex:
    """Threads may share it. `declared` lists the concepts that the run searched for."""

    def __init__(self, declared: Iterable[Concept] = ()) -> None:
        self._lock = threading.Lock()
        self._concept_ids: dict[tuple[str | None, str], int] = {}  # by (code, "") or (None, term)
        self._label_ids: dict[str, int] = {}  # a label is a code and a term
        self._label_concepts: list[int] = []
        self._label_counts = np.zeros(0, np.int64)
        declared = list(declared)
        self._names = {concept.code: concept.name for concept in declared if concept.code}
        for concept in declared if len(declared) <= MAX_UNMENTIONED_CONCEPTS else ():
            self._add_label(f"{concept.code or ''}{_SEPARATOR}{concept.name}")

    def encode(self, mentions: pa.Table) -> Array:
        """Return int32 (mentions,): each concept id, or NO_CONCEPT without a code or term. Count terms."""
        code, term = (mentions[name].combine_chunks().fill_null("") for name in ("code", "term"))
        labels = pc.binary_join_element_wise(code, term, _SEPARATOR).dictionary_encode()
        indexes = labels.indices.to_numpy()
        with self._lock:
            label_ids = list(map(self._add_label, labels.dictionary.to_pylist()))
            concept_ids = np.array([self._label_concepts[label_id] for label_id in label_ids], np.int32)
            self._grow_label_counts()
            self._label_counts[label_ids] += np.bincount(indexes, minlength=len(label_ids))
        return concept_ids[indexes]

    def list_concepts(self) -> list[IndexedConcept]:
        """Return the concepts by id."""
        self._grow_label_counts()
        term_counts: list[Counter[str]] = [Counter() for _ in self._concept_ids]
        for label, concept_id, count in zip(
            self._label_ids, self._label_concepts, self._label_counts.tolist(), strict=True
        ):
            if count and (term := label.partition(_SEPARATOR)[2]):
                term_counts[concept_id][term] = count
        return [
            IndexedConcept(code, self._get_name(code, counts) if code else term, counts)
            for (code, term), counts in zip(self._concept_ids, term_counts, strict=True)
        ]

    def _get_name(self, code: str, term_counts: Counter[str]) -> str:
        return self._names.get(code) or max(sorted(term_counts), key=term_counts.__getitem__, default=code)

    def _add_label(self, label: str) -> int:
        if label not in self._label_ids:
            self._label_ids[label] = len(self._label_ids)
            code, _, term = label.partition(_SEPARATOR)
            key = (code, "") if code else (None, term)
            self._label_concepts.append(
                self._concept_ids.setdefault(key, len(self._concept_ids)) if code or term else NO_CONCEPT
            )
        return self._label_ids[label]

    def _grow_label_counts(self) -> None:
        if missing_count := len(self._label_ids) - len(self._label_counts):
            self._label_counts = np.pad(self._label_counts, (0, missing_count))
