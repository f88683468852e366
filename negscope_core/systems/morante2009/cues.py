"""Section 5.1: each word begins a signal, is inside one or is outside, by a word list and then an IGTree."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.data.records import Span
from negscope_core.learn.igtree import IGTree
from negscope_core.learn.symbols import combine_symbols, find_indexes, hash_symbols
from negscope_core.systems.morante2009.sentences import TaggedSentences

OUTSIDE, BEGIN, INSIDE = range(3)

Cue = tuple[Span, ...]  # its parts, as offsets into `Batch.chars`


def extract_cue_features(sentences: TaggedSentences) -> Array:
    """Return uint64 (words, 9)."""
    shift_values = sentences.layout.shift_values
    context_columns = (sentences.word, sentences.pos, sentences.chunk)
    columns = [
        sentences.lemma,
        *(shift_values(values, offset) for offset in (-1, 1) for values in context_columns),
        *(shift_values(sentences.word, offset) for offset in (-2, 2)),
    ]
    return np.stack(columns, axis=1)


class CueClassifier(NamedTuple):
    """Finds the cues of one kind. Its last three fields turn the paper's signals into negscope's cues."""

    unambiguous: Array  # uint64, sorted: lemmas that began a signal at every occurrence in training
    tree: IGTree
    pairs: Array  # uint64, sorted: lemmas that began successive parts of one cue, as in "neither ... nor"
    affixed: Array  # uint64, sorted: words of which only a part was the cue, as in "afebrile"
    margins: Array  # int (affixed, 2): the characters before and after that part

    @classmethod
    def fit(cls, sentences: TaggedSentences, cues: Sequence[Cue]) -> Self:
        labels = np.full(len(sentences.words), OUTSIDE)
        pairs: list[tuple[int, int]] = []
        margins: dict[str, tuple[int, int]] = {}
        for cue in cues:
            located = zip(cue, *sentences.locate_words(np.array(cue)), strict=True)
            parts = [(span, first, last) for span, first, last in located if first <= last]
            pairs += pairwise(first for _, first, _ in parts)
            for (start, end), first, last in parts:
                labels[first], labels[first + 1 : last + 1] = BEGIN, INSIDE
                margin = (max(start - sentences.start[first], 0), max(sentences.end[last] - end, 0))
                if first == last and any(margin):
                    margins[sentences.words[first]] = margin
        lemma = sentences.lemma
        affixed, order = np.unique(hash_symbols(list(margins)), return_index=True)
        return cls(
            np.setdiff1d(lemma[labels == BEGIN], lemma[labels != BEGIN]),
            IGTree.fit(extract_cue_features(sentences), labels),
            np.unique(combine_symbols(*lemma[np.array(pairs, np.intp).reshape(-1, 2).T])),
            affixed,
            np.array(list(margins.values()), np.int32).reshape(-1, 2)[order],
        )

    def predict_labels(self, sentences: TaggedSentences) -> Array:
        is_unambiguous = find_indexes(self.unambiguous, sentences.lemma) >= 0
        return np.where(is_unambiguous, BEGIN, self.tree.predict(extract_cue_features(sentences)))

    def find(self, sentences: TaggedSentences) -> list[Cue]:
        cues: list[Cue] = []
        heads: list[tuple[int, int]] = []  # this sentence's cues so far: each one's index and first word
        for first, last in decode_signals(self.predict_labels(sentences), sentences):
            span = self._get_cue_span(sentences, first, last)
            heads = [(index, head) for index, head in heads if head >= sentences.layout.start[first]]
            head_lemmas = sentences.lemma[[head for _, head in heads]]
            paired_heads = np.flatnonzero(
                find_indexes(self.pairs, combine_symbols(head_lemmas, sentences.lemma[[first]])) >= 0
            )
            if len(paired_heads):
                cues[heads[paired_heads[-1]][0]] += (span,)
            else:
                heads.append((len(cues), first))
                cues.append((span,))
        return cues

    def _get_cue_span(self, sentences: TaggedSentences, first: int, last: int) -> Span:
        affix = find_indexes(self.affixed, sentences.word[[first]])[0] if first == last else -1
        before, after = self.margins[affix] if affix >= 0 else (0, 0)
        return int(sentences.start[first] + before), int(sentences.end[last] - after)


def decode_signals(labels: Array, sentences: TaggedSentences) -> list[tuple[int, int]]:
    """Return each signal's first and last word. An INSIDE that continues nothing begins a signal."""
    signals: list[tuple[int, int]] = []
    for word in np.flatnonzero(labels != OUTSIDE).tolist():
        is_adjacent = signals and signals[-1][1] == word - 1 and word > sentences.layout.start[word]
        if labels[word] == INSIDE and is_adjacent:
            signals[-1] = (signals[-1][0], word)
        else:
            signals.append((word, word))
    return signals
