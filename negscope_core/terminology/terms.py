"""Terms that are ready to match, and loading them from any source."""

import hashlib
import io
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched

import numpy as np
import orjson

from negscope_core.data.batch import Array, Batch
from negscope_core.terminology.concepts import BUILT_IN_TERMS, Concept, Terminology
from negscope_core.terminology.matcher import find_terms
from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.selection import select_concepts
from negscope_core.terminology.term_index import build_term_index

type TermsSource = str | os.PathLike[str] | Iterable[str] | Mapping[str, str]

_LABEL_BATCH_SIZE = 512


class Terms:
    """A compiled terminology. A term listed with several codes gives one mention for each."""

    def __init__(self, terminology: Terminology) -> None:
        # The rows are not kept as strings, which would take 200 MB for a million terms.
        self._metadata = Terminology(modes=terminology.modes, concepts=terminology.concepts)
        self._index = build_term_index(terminology.terms, terminology.codes, terminology.modes)
        self.labels, self.label_bounds = _encode_labels(terminology.terms, terminology.codes)
        digest = hashlib.sha256(self.labels.data)
        if terminology.modes:
            digest.update(orjson.dumps(list(terminology.modes.items())))
        self.digest = digest.hexdigest()

    def __len__(self) -> int:
        return len(self.label_bounds) - 1

    def find(self, batch: Batch) -> Array:
        """Return int32 (matches, 4): document, start, end and term index, for a tokenized `batch`."""
        return find_terms(self._index, batch)

    def get_entry(self, index: int) -> tuple[str, str | None]:
        """Return the term and code at `index`."""
        label = orjson.loads(self.labels.data[self.label_bounds[index] : self.label_bounds[index + 1]])
        return label["term"], label["code"]

    def iter_concepts(self) -> Iterator[Concept]:
        """Yield each concept that can match, in the order listed."""
        labels = map(orjson.loads, io.BytesIO(self.labels.data))
        return self._metadata.iter_concepts((label["term"], label["code"]) for label in labels)


def read_terms(source: TermsSource | None, concepts: str | Iterable[str] = ()) -> Terms:
    """Compile the terms of `source`, or only those of `concepts` and their descendants.

    `source` is a file, "findings" or None for the built-in vocabulary, a list, or a term-to-code mapping.
    """
    if source is None or isinstance(source, str | os.PathLike):
        terminology = read_terminology(BUILT_IN_TERMS if source is None else source)
    else:
        terminology = Terminology()
        for term, code in (
            source.items() if isinstance(source, Mapping) else ((term, None) for term in source)
        ):
            terminology.add_term(_format_cell(term), _format_cell(code) or None)
        terminology.validate()
    queries = [concepts] if isinstance(concepts, str) else list(concepts)
    return Terms(select_concepts(terminology, queries) if queries else terminology)


def _encode_labels(terms: Sequence[str], codes: Sequence[str | None]) -> tuple[Array, Array]:
    """Return uint8 (bytes,): each term's output keys as a line of JSON, which the JSONL writer copies.

    Also return int64 (terms + 1,): the offset of each line.
    """
    labels, bounds = bytearray(), [np.zeros(1, np.int64)]
    for rows in batched(zip(terms, codes, strict=True), _LABEL_BATCH_SIZE, strict=False):
        array = orjson.dumps([{"term": term, "code": code} for term, code in rows])
        # A quote inside a string is escaped, so this separator occurs only between objects.
        lines = array[1:-1].replace(b',{"term":', b'\n{"term":') + b"\n"
        bounds.append(len(labels) + 1 + np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")))
        labels += lines
    return np.frombuffer(labels, np.uint8), np.concatenate(bounds)


def _format_cell(value: object) -> str:
    """Return `value` as text. pandas gives NaN for a blank cell."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
