"""Documents as sequences of word ids, with the classifier's own tokenizer and encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from negscope_core.assertion.sequence import (
    BOUNDARY_ROW,
    FIRST_OOV_ROW,
    LINE_ROW,
    MAYBE_WRAP_ROW,
    PARAGRAPH_ROW,
    SIGNS,
    WIDE_ROW,
    encode_tokens,
    get_oov_row,
)
from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.data.records import Document, Span
from negscope_core.jit import as_int64, kernel
from negscope_core.text.hashing import create_hash_table, hash_word, index_keys
from negscope_core.text.sentences import split_batch
from negscope_core.training.status_examples import Layout, Phrases, expand_ranges

# The nearest text to each layout and sign row, which initialises its vector.
_RESERVED_WORDS = [".", ";", ",", ";", ";", ".", *(sign for sign in SIGNS for _ in range(4))]


class EncodedTexts(NamedTuple):
    """Word ids below FIRST_OOV_ROW are the classifier's reserved rows; the others are distinct tokens."""

    words: Array  # int32 (positions,)
    bounds: Array  # int64 (texts + 1,): ranges of `words`
    spellings: list[str]  # of each word id, in lower case
    keys: Array  # int64 (word ids,)
    oov_rows: Array  # int64 (word ids,): the row that a word has when it is not in the vocabulary
    batch: Batch
    positions: Array  # int32 (tokens,): each token's index in `words`

    @property
    def layout(self) -> Layout:
        return Layout(
            BOUNDARY_ROW,
            WIDE_ROW,
            MAYBE_WRAP_ROW,
            LINE_ROW,
            PARAGRAPH_ROW,
            self.spellings.index(",", FIRST_OOV_ROW),
        )

    def locate_spans(self, text_indexes: Array, spans: Sequence[Span]) -> tuple[Array, Array]:
        """Return each span's first and last position, and whether it starts and ends with whole tokens."""
        tokens = self.batch.tokens
        starts, ends = (np.array(spans) + self.batch.bounds[text_indexes, None]).T
        first = np.minimum(np.searchsorted(tokens.end, starts, side="right"), len(tokens.end) - 1)
        last = np.searchsorted(tokens.start, ends) - 1
        is_aligned = (tokens.start[first] == starts) & (tokens.end[last] == ends)
        return self.positions[np.stack([first, last], axis=1)].astype(np.int64), is_aligned

    def get_phrases(self, text_indexes: Array) -> Phrases:
        lengths = np.diff(self.bounds)[text_indexes] - 1
        words = self.words[expand_ranges(self.bounds[text_indexes], lengths)]
        return Phrases(words, np.r_[0, np.cumsum(lengths)])


@kernel
def _encode_documents(table: Array, chars: Array, tokens: Tokens, samples: Array) -> tuple[Array, ...]:
    """samples: int64 (n,), tokens whose out-of-vocabulary rows are returned last."""
    words = np.empty(2 * len(tokens.start) + len(tokens.first), np.int32)
    positions, bounds = np.empty(len(tokens.start), np.int32), np.ones(len(tokens.first), np.int64)
    for document in range(len(bounds) - 1):
        first, stop, offset = (
            as_int64(tokens.first[document]),
            as_int64(tokens.first[document + 1]),
            bounds[document] - 1,
        )
        length = encode_tokens(table, chars, tokens, (first, stop), stop, words[offset:], positions[first:])
        positions[first:stop] += offset
        bounds[document + 1] = offset + length
    oov_rows = np.array([get_oov_row(chars, tokens, token) for token in samples])
    return words[1 : bounds[-1]], bounds - 1, positions - np.int32(1), oov_rows


def encode_texts(texts: Sequence[str]) -> EncodedTexts:
    batch = split_batch(Batch.from_documents([Document("", text) for text in texts]))
    tokens, joined = batch.tokens, "\0".join(texts)
    keys, samples = np.unique(tokens.key, return_index=True)
    samples = samples[~np.isin(keys, [hash_word(sign) for sign in SIGNS])]
    keys = np.r_[np.arange(FIRST_OOV_ROW), tokens.key[samples]]
    table = create_hash_table(len(keys))
    index_keys(table, keys)
    words, bounds, positions, oov_rows = _encode_documents(table, batch.chars, tokens, samples)
    spellings = [
        joined[start:end].lower()
        for start, end in zip(tokens.start[samples], tokens.end[samples], strict=True)
    ]
    return EncodedTexts(
        words,
        bounds,
        _RESERVED_WORDS + spellings,
        keys,
        np.r_[np.arange(FIRST_OOV_ROW), oov_rows],
        batch,
        positions,
    )
