"""Edge-case texts, and a system that echoes its documents' labels, for testing the stages around it."""

import json
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from negscope_core.corpora.marked import parse_marked
from negscope_core.data.batch import Batch
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND, Document
from negscope_core.model import Model
from negscope_core.text.sentences import split_batch

FLAGS = tuple(BIT_BY_FLAG)
LETTERS = "".join(f"kind {letter} {kind}\n" for letter, kind in zip("NUHCF", FLAG_BY_KIND, strict=True))

_WORDS = (
    "no No not denies possible history of mother if fever chest pain afebrile doesn't neither nor or 3.5 1."
)
_MARKS = [*".,:;?!-+()[]'\"\\/•☐…", "...", "___", "[**", "**]", "[**2151-7-16**]", "FH:", "PMH:", "Plan:"]
_BLANKS = [" ", " ", " ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\xa0", "\u2028", "\u200b", "\0"]
_UNUSUAL = [
    "\ud83d",
    "\ude00",
    "😀",
    "👩\u200d⚕\ufe0f",
    "e\u0301",
    "\xad",
    "\ufeff",
    "\uffff",
    "İ",
    "ß",
    "熱",
]
_FRAGMENTS = st.sampled_from([*(f"{word} " for word in _WORDS.split()), *_MARKS, *_BLANKS, *_UNUSUAL])
TEXTS = st.lists(st.one_of(_FRAGMENTS, _FRAGMENTS, _FRAGMENTS, st.characters()), max_size=50).map("".join)
BATCHES = st.lists(TEXTS, min_size=1, max_size=5)


def split_texts(*texts):
    return split_batch(
        Batch.from_documents([Document(str(number), text) for number, text in enumerate(texts)])
    )


def parse_examples(content):
    return list(parse_marked(LETTERS + content, "sample"))


def find_span(text, words):
    start = text.index(words)
    return start, start + len(words)


def get_flags(mention):
    return {flag for flag in FLAGS if mention.get(flag)}


def slice_spans(text, spans):
    return [text[start:end] for start, end in spans]


@dataclass
class EchoSystem:
    kinds: tuple = tuple(FLAG_BY_KIND)
    has_targets: bool = True
    cue_words: tuple = ()

    def filter_sentences(self, batch):
        batch.kept = np.ones(len(batch.sentences), bool)

    def detect_cues(self, batch):
        batch.cues = batch.pack_annotations(
            [document.annotations or () for document in batch.documents], self.kinds
        )

    def tag_scopes(self, batch):
        batch.annotations = batch.cues


def annotate_with_gold(documents, system=None, snippets=False, **options):
    """Return the output records of labelled documents."""
    model = Model(system or EchoSystem(), **options)
    return [json.loads(line) for line in model.render(model.run(documents), snippets).splitlines()]


@dataclass
class FixedClassifier:
    """Gives every mention `flags`, with a confidence of 0.75."""

    flags: tuple = ()

    def classify(self, batch, spans, scope_confidences):
        self.scope_confidences = scope_confidences
        flags = np.full(len(spans), sum(BIT_BY_FLAG[flag] for flag in self.flags), np.uint8)
        return flags, np.full(len(spans), 0.75, np.float32), np.full(len(spans), 0.25, np.float32), None
