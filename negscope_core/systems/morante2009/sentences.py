"""A batch's sentences as the paper sees them: words, each with a lemma, a POS tag and a chunk tag."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from negscope_core.data.batch import Array, Batch
from negscope_core.learn.symbols import Sequences, hash_symbols
from negscope_core.learn.tagger import Tagger, find_word_spans


class TaggedSentences:
    """Some of a batch's sentences, with their words concatenated. Offsets are into `Batch.chars`."""

    def __init__(self, batch: Batch, sentence_spans: Array, tagger: Tagger) -> None:
        """`sentence_spans` is rows of `Batch.get_sentence_spans()`, in order."""
        sentences, spans = [], []
        for document_index, start, end in sentence_spans.tolist():
            text = batch.documents[document_index].text
            word_spans = find_word_spans(text, start, end)
            sentences.append([text[first:last] for first, last in word_spans])
            spans += word_spans
        self.layout = Sequences(np.array(list(accumulate(map(len, sentences), initial=0)), np.int64))
        self.document_index = sentence_spans[self.layout.sequence_index, 0]
        self.start, self.end = np.array(spans, np.int64).reshape(-1, 2).T + batch.bounds[self.document_index]
        self.words = [word for sentence in sentences for word in sentence]
        self.tags = tagger.tag(sentences)

    def locate_words(self, spans: Array) -> tuple[Array, Array]:
        """Return the first and last word that each of spans: (n, 2) overlaps; last < first if none."""
        first = np.searchsorted(self.end, spans[:, 0], side="right")
        return first, np.searchsorted(self.start, spans[:, 1]) - 1

    @cached_property
    def word(self) -> Array:
        return hash_symbols(self.words)

    @cached_property
    def lemma(self) -> Array:
        return hash_symbols(self.tags.lemmas)

    @cached_property
    def pos(self) -> Array:
        return hash_symbols(self.tags.pos)

    @cached_property
    def chunk(self) -> Array:
        return hash_symbols(self.tags.chunks)

    @cached_property
    def chunk_type(self) -> Array:
        return hash_symbols([tag[2:] for tag in self.tags.chunks])

    def has_lemma(self, lemmas: Sequence[str]) -> Array:
        """bool (words,)."""
        return np.isin(self.lemma, hash_symbols(lemmas))


def find_nouns_and_verbs(tagger: Tagger, batch: Batch) -> Array:
    """bool (tokens,): which of the batch's own tokens lie in a noun or a verb. PCS-2 looks at these alone."""
    sentences = TaggedSentences(batch, batch.get_sentence_spans(), tagger)
    content = np.array([tag.startswith(("NN", "VB")) for tag in sentences.tags.pos] + [False])
    return content[np.searchsorted(sentences.end, batch.tokens.start, side="right")]
