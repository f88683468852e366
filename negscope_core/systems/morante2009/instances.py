"""Section 5.2's instances, each a signal paired with one word of its sentence, and their features."""

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.learn.symbols import Sequences, combine_symbols, hash_ranges, hash_symbols
from negscope_core.learn.tagger import find_chunk_starts
from negscope_core.systems.morante2009.postprocessing import NONE
from negscope_core.systems.morante2009.sentences import TaggedSentences

CONNECTIVES = (
    *("whereas", "but", "although", "nevertheless", "notwithstanding", "however", "consequently", "hence"),
    *("therefore", "thus", "instead", "otherwise", "alternatively", "furthermore", "moreover"),
)
POSITION_BIN_COUNT = 10  # a CRF's features are nominal, so the relative position is binned


class Instances:
    """One sequence for each signal, with one instance for each word of the signal's sentence."""

    def __init__(self, sentences: TaggedSentences, first: Array, last: Array) -> None:
        """`first` and `last` are each signal's words, among those of `sentences`."""
        self.sentences = sentences
        self.sentence_start, sentence_end = sentences.layout.start[first], sentences.layout.end[first]
        self.first, self.last = first, np.minimum(last, sentence_end - 1)
        self.layout = Sequences(np.concatenate([[0], np.cumsum(sentence_end - self.sentence_start)]))
        # From here on, one item for each instance.
        signal = self.layout.sequence_index
        self.token = self.sentence_start[signal] + self.layout.index - self.layout.start
        self._first, self._last = self.first[signal], self.last[signal]
        before, after = self.token < self._first, self.token > self._last
        self._location = after + 2 * before  # same, post or pre
        self._gap_start = np.where(before, self.token, self._last) + 1
        self._gap_end = np.maximum(np.where(before, self._first, self.token), self._gap_start)

    def extract_classifier_features(self) -> Array:
        """uint64 (instances, 47): the features of IB1, the SVM and the CRF."""
        sentences = self.sentences
        return _stack_columns(
            self._hash_signal(sentences.word),
            *(self._get_context(sentences.lemma, self.token, offset) for offset in (-3, -2)),
            *(
                self._get_context(values, self.token, offset)
                for offset in (-1, 0, 1, 2, 3)
                for values in (sentences.lemma, sentences.pos, sentences.chunk, sentences.chunk_type)
            ),
            *self._extract_chunk_features(),
            hash_ranges(sentences.pos, self._gap_start, self._gap_end),
            self._gap_end - self._gap_start,
            hash_ranges(sentences.chunk, self._gap_start, self._gap_end),
            self._location,
        )

    def extract_metalearner_features(self, predictions: Array) -> Array:
        """uint64 (instances, 40). `predictions` is int (3, instances): the three classifiers' labels."""
        sentences, by_classifier = (
            self.sentences,
            [self._extract_prediction_features(labels) for labels in predictions],
        )
        return _stack_columns(
            self._hash_signal(sentences.word),
            self._hash_signal(sentences.pos),
            *(self._get_context(sentences.word, self._first, offset) for offset in (-2, -1)),
            *(self._get_context(sentences.word, self._last, offset) for offset in (1, 2)),
            self._get_position_bin(self._first),
            sentences.lemma[self.token],
            sentences.pos[self.token],
            *(self._get_context(sentences.word, self.token, offset) for offset in (-2, -1, 1, 2)),
            self._get_position_bin(self.token),
            *(self._has_between(sentences.has_lemma(words)) for words in ([","], [":"], [";"], CONNECTIVES)),
            self._has_between(sentences.chunk_type == hash_symbols(["VP"])),
            *(column for columns in by_classifier for column in columns),
            *map(combine_symbols, *by_classifier, strict=True),
            self._location,
        )

    def _extract_chunk_features(self) -> list[Array]:
        """The first word, last word, words and POS tags of the word's chunk and of two on either side."""
        sentences = self.sentences
        edges = np.union1d(
            np.array(find_chunk_starts(sentences.tags.chunks), np.int64), sentences.layout.bounds
        )
        starts, ends = edges[:-1], edges[1:]
        chunks = Sequences(np.searchsorted(edges, sentences.layout.bounds))
        chunk_indexes = np.searchsorted(edges, self.token, side="right") - 1
        chunk_attributes = (
            sentences.word[starts],
            sentences.word[ends - 1],
            hash_ranges(sentences.word, starts, ends),
            hash_ranges(sentences.pos, starts, ends),
        )
        return [
            chunks.shift_values(values, offset)[chunk_indexes]
            for offset in range(-2, 3)
            for values in chunk_attributes
        ]

    def _extract_prediction_features(self, labels: Array) -> list[Array]:
        """A classifier's label here, just before and just after; then all before and all after.

        Those two leave out NONE, with which every length of sentence would be a value of its own.
        """
        layout, label = self.layout, hash_symbols(["0", "1", "2"])[labels]
        marked = np.flatnonzero(labels != NONE)
        ranges = ((layout.start, layout.index), (layout.index + 1, layout.end))
        return [
            *(layout.shift_values(label, offset) for offset in (0, -1, 1)),
            *(hash_ranges(label[marked], *np.searchsorted(marked, bounds)) for bounds in ranges),
        ]

    def _hash_signal(self, values: Array) -> Array:
        return hash_ranges(values, self._first, self._last + 1)

    def _get_context(self, values: Array, words: Array, offset: int) -> Array:
        return self.sentences.layout.shift_values(values, offset)[words]

    def _get_position_bin(self, words: Array) -> Array:
        start, end = self.sentences.layout.start[words], self.sentences.layout.end[words]
        return POSITION_BIN_COUNT * (words + 1 - start) // (end - start)

    def _has_between(self, marked: Array) -> Array:
        cumulative_counts = np.concatenate([[0], np.cumsum(marked)])
        return cumulative_counts[self._gap_end] > cumulative_counts[self._gap_start]


def _stack_columns(*columns: Array) -> Array:
    return np.stack([column.astype(np.uint64) for column in columns], axis=1)
