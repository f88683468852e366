"""A batch of documents as one text buffer plus offset arrays."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from negscope_core.data.records import Annotation, Document
from negscope_core.errors import InputError

type Array = NDArray[Any]

# Large enough to amortize kernel calls and reloading each stage's tables into the CPU cache.
BATCH_CHARS = 1 << 20
MAX_BATCH_CHARS = (1 << 31) - 2  # offsets are 32-bit
_DOCUMENT_OVERHEAD_CHARS = 16  # counted for each document, so that empty texts also fill a batch
_encode_utf32 = codecs.getencoder("utf-32-le")

ANNOTATION_DTYPE = np.dtype(
    [
        ("document", np.int32),  # index into `Batch.documents`
        ("kind", np.int32),  # index into the model's kinds
        ("start", np.int32),  # the scope
        ("end", np.int32),
        ("cue_start", np.int32),  # the cue's parts, as a range of `Annotations.spans`
        ("cue_stop", np.int32),
        ("target_start", np.int32),  # the targets, as a range of `Annotations.spans`
        ("target_stop", np.int32),
        ("source", np.int32),  # index into SOURCE_NAMES
    ],
    align=True,
)
SOURCE_MODEL, SOURCE_SECTION, SOURCE_RULE = range(3)
SOURCE_NAMES = (None, "section", "rule")
INPUT_MENTION = -1  # the term index of a mention that came with its document
NO_SECTION = -1  # in place of an index into SECTION_NAMES


class Tokens(NamedTuple):
    """A batch's tokens. `text.tokens` defines the values of `shape` and `gap`."""

    start: Array  # int32 (tokens,): offsets into `Batch.chars`
    end: Array  # int32 (tokens,)
    key: Array  # int64 (tokens,): hash of the normalized characters
    shape: Array  # uint8 (tokens,)
    gap: Array  # uint8 (tokens,); PARAGRAPH for a document's first token
    first: Array  # int32 (documents + 1,): each document's first token


class Annotations(NamedTuple):
    """A batch's cues or finished annotations, sorted by document, with offsets into `Batch.chars`."""

    rows: Array  # ANNOTATION_DTYPE (annotations,)
    spans: Array  # int32 (spans, 2): cue parts and targets
    confidence: Array  # float32 (annotations,)


class Mentions(NamedTuple):
    """The results for `Batch.mention_spans`."""

    spans: Array  # `Batch.mention_spans`
    flags: Array  # uint8 (mentions,): bits of BIT_BY_FLAG
    confidence: Array  # float32 (mentions,): NaN for an unflagged mention without a classifier
    affirmed_probability: Array  # float32 (mentions,): NaN without a classifier
    section: Array  # int8 (mentions,): an index into SECTION_NAMES, or NO_SECTION
    because_bounds: Array  # int64 (mentions + 1,): ranges of `because`
    because: Array  # int32: indexes of `Batch.annotations.rows`


EMPTY_TOKENS = Tokens(
    *(np.empty(0, dtype) for dtype in (np.int32, np.int32, np.int64, np.uint8, np.uint8, np.int32))
)
EMPTY_ANNOTATIONS = Annotations(
    np.empty(0, ANNOTATION_DTYPE), np.empty((0, 2), np.int32), np.empty(0, np.float32)
)
EMPTY_MENTIONS = Mentions(
    np.empty((0, 4), np.int32),
    np.empty(0, np.uint8),
    np.empty(0, np.float32),
    np.empty(0, np.float32),
    np.empty(0, np.int8),
    np.zeros(1, np.int64),
    np.empty(0, np.int32),
)
_NO_INDEXES, _NO_RANGES, _NO_BOOLEANS = (
    np.empty(0, np.int32),
    np.empty((0, 2), np.int32),
    np.empty(0, np.bool_),
)
_NO_SECTIONS = np.empty((0, 4), np.int32)


def get_scopes(rows: Array) -> Array:
    """Return int32 (annotations, 2): the scope start and end of each of `rows`."""
    return np.stack([rows["start"], rows["end"]], axis=1)


class OffsetMap(NamedTuple):
    """For a batch whose markup was decoded: the stored batch, and where each character lies in it."""

    stored: Batch
    starts: Array  # int32 (code points,): offsets into `stored.chars`
    ends: Array  # int32 (code points,)


@dataclass(slots=True)
class Batch:
    """The data that flows between stages.

    `Model` gives each stage a shallow copy. A stage assigns its fields, and writes to no array it received.
    """

    documents: Sequence[Document]
    chars: Array  # uint32 (code points,): every text, each followed by one NUL
    bounds: Array  # int32 (documents + 1,): the offset of each text in `chars`
    # The next five are set by `filter_sentences`.
    tokens: Tokens = EMPTY_TOKENS
    # int32 (mentions, 4): document, start and end in `chars`, and term index or INPUT_MENTION. Each
    # document's input mentions come in their order, then its term matches.
    mention_spans: Array = field(default_factory=lambda: EMPTY_MENTIONS.spans)
    # int32 (n,): the documents that are split into sentences and sections.
    selected_documents: Array = field(default_factory=lambda: _NO_INDEXES)
    sentences: Array = field(default_factory=lambda: _NO_RANGES)  # int32 (sentences, 2): token ranges
    kept: Array = field(default_factory=lambda: _NO_BOOLEANS)  # bool (sentences,)
    cues: Annotations = EMPTY_ANNOTATIONS  # set by `detect_cues`; `start` and `end` are undefined
    annotations: Annotations = EMPTY_ANNOTATIONS  # set by `tag_scopes`
    # Set by `tag_scopes`. int32 (sections, 4): start, end, index into SECTION_NAMES, and heading index.
    sections: Array = field(default_factory=lambda: _NO_SECTIONS)
    mentions: Mentions = EMPTY_MENTIONS  # set by `assert_mentions`
    system_state: Any = None  # picklable values that a system passes between its stages
    foreign_documents: tuple[int, ...] = ()  # set by `filter_sentences`: those not in the model's language
    offset_map: OffsetMap | None = None  # from `filter_sentences` to `assert_mentions`, if there was markup

    @classmethod
    def from_documents(cls, documents: Sequence[Document]) -> Batch:
        texts = [document.text for document in documents]
        bounds = list(accumulate([len(text) + 1 for text in texts], initial=0))
        if bounds[-1] > MAX_BATCH_CHARS:
            raise InputError(f"a text is over the limit of {MAX_BATCH_CHARS:,} characters; split it")
        texts.append("")
        chars = np.frombuffer(_encode_utf32("\0".join(texts), "surrogatepass")[0], np.uint32)
        return cls(documents, chars, np.array(bounds, np.int32))

    def copy(self) -> Batch:
        """Return a shallow copy, at a fifth of the cost of `dataclasses.replace`."""
        return Batch(*_get_field_values(self))

    def get_sentence_spans(self) -> Array:
        """Return int32 (sentences, 3): the document index, and the start and end in that document's text."""
        starts = self.tokens.start[self.sentences[:, 0]]
        ends = self.tokens.end[self.sentences[:, 1] - 1]
        document_indexes = np.searchsorted(self.bounds, starts, side="right") - 1
        bases = self.bounds[document_indexes]
        return np.stack([document_indexes, starts - bases, ends - bases], axis=1).astype(np.int32)

    def pack_annotations(
        self, by_document: Sequence[Sequence[Annotation]], kinds: Sequence[str]
    ) -> Annotations:
        """Convert each document's annotations to arrays in text order, omitting kinds not in `kinds`."""
        rows: list[tuple[int, ...]] = []
        spans: list[tuple[int, int]] = []
        confidence: list[float] = []
        for index, (base, annotations) in enumerate(zip(self.bounds.tolist(), by_document, strict=False)):
            for item in sorted(annotations, key=lambda item: (item.cue or (item.scope,))[0]):
                if item.kind not in kinds:
                    continue
                cue_start, cue_stop = len(spans), len(spans) + len(item.cue)
                spans += [(base + start, base + end) for start, end in (*item.cue, *(item.targets or ()))]
                scope = (base + item.scope[0], base + item.scope[1])
                ranges = (cue_start, cue_stop, cue_stop, len(spans))
                rows.append((index, kinds.index(item.kind), *scope, *ranges, SOURCE_NAMES.index(item.source)))
                confidence.append(1.0 if item.confidence is None else item.confidence)
        return Annotations(
            np.array(rows, ANNOTATION_DTYPE),
            np.array(spans, np.int32).reshape(-1, 2),
            np.array(confidence, np.float32),
        )

    def unpack_annotations(
        self, packed: Annotations, kinds: Sequence[str], has_targets: bool
    ) -> list[list[Annotation]]:
        """Invert `pack_annotations`: return each document's annotations, with offsets into its text."""
        by_document: list[list[Annotation]] = [[] for _ in self.documents]
        spans, bounds = packed.spans.tolist(), self.bounds.tolist()
        for row, confidence in zip(packed.rows.tolist(), packed.confidence.tolist(), strict=True):
            index, kind, scope_start, scope_end, cue_start, cue_stop, target_start, target_stop, source = row
            base = bounds[index]
            cue = tuple((start - base, end - base) for start, end in spans[cue_start:cue_stop])
            targets = tuple((start - base, end - base) for start, end in spans[target_start:target_stop])
            by_document[index].append(
                Annotation(
                    kinds[kind],
                    cue,
                    (scope_start - base, scope_end - base),
                    targets if has_targets else None,
                    confidence,
                    SOURCE_NAMES[source],
                )
            )
        return by_document


_get_field_values = attrgetter(*(item.name for item in fields(Batch)))


def group_by_text_length[Item](
    items: Iterable[Item], get_length: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Group `items`, lazily and in order, into lists of about BATCH_CHARS characters."""
    group: list[Item] = []
    char_count = 0
    for item in items:
        group.append(item)
        char_count += get_length(item) + _DOCUMENT_OVERHEAD_CHARS
        if char_count >= BATCH_CHARS:
            yield group
            group, char_count = [], 0
    if group:
        yield group


def batch_documents(documents: Iterable[Document]) -> Iterator[list[Document]]:
    return group_by_text_length(documents, lambda document: len(document.text))
