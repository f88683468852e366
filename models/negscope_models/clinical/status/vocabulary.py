"""Assign each word to a row of the classifier's tables, with a frozen vector from MiniLM's word pieces."""

import re
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA

from negscope_core.assertion.sequence import FIRST_OOV_ROW, RESERVED_ROW_COUNT
from negscope_core.data.batch import Array
from negscope_core.training.status_examples import Phrases
from negscope_models.clinical.status.encoding import EncodedTexts

VECTOR_SIZE, VECTOR_NORM = 128, 6.8
FREQUENT_WORD_COUNT, CLUSTER_COUNT = 5500, 1500
_YEAR = re.compile(r"(19|20)\d\d")


class Vocabulary(NamedTuple):
    """A frequent word has a row of its own. A rare one shares the row of its cluster."""

    rows: Array  # int64 (word ids, 3): a word's row, its cluster's row and its out-of-vocabulary row
    vectors: Array  # float32 (rows, VECTOR_SIZE)


def _average_rows(groups: Array, members: Array, vectors: Array, group_count: int) -> Array:
    matrix = csr_array((np.ones(len(groups), np.float32), (groups, members)), (group_count, len(vectors)))
    return matrix @ vectors / np.maximum(matrix.sum(axis=1), 1)[:, None]


def build_vocabulary(
    texts: EncodedTexts, text_weights: Array, pieces: Phrases, piece_vectors: Array, listed_words: Array
) -> Vocabulary:
    """Build the vocabulary of `texts`. Words are ranked by the summed weights of the texts that hold them.

    `listed_words` are ids of dictionary words, which are known even if they are rare.
    """
    word_count = len(texts.spellings)
    word_ids = np.arange(word_count)
    vectors = _average_rows(
        np.repeat(word_ids, np.diff(pieces.bounds)), pieces.words, piece_vectors, word_count
    )
    text_ids = np.repeat(np.arange(len(text_weights)), np.diff(texts.bounds))
    pairs = np.unique(text_ids * word_count + texts.words)
    frequency = np.bincount(pairs % word_count, text_weights[pairs // word_count], word_count)

    is_year = np.array([bool(_YEAR.fullmatch(word)) for word in texts.spellings])
    is_alphabetic = np.array([not re.search(r"[\d\W]", word) for word in texts.spellings])
    is_clustered = is_alphabetic & ((frequency >= 1) | np.isin(word_ids, listed_words))
    frequency[is_year | (word_ids < FIRST_OOV_ROW)] = 0
    frequent = np.argsort(-frequency, kind="stable")[:FREQUENT_WORD_COUNT]

    vectors = PCA(VECTOR_SIZE, random_state=0).fit(vectors[is_clustered]).transform(vectors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    clustering = MiniBatchKMeans(CLUSTER_COUNT, init="random", batch_size=4096, max_iter=10, random_state=0)
    oov_rows = texts.oov_rows
    shared_rows = oov_rows.copy()
    shared_rows[is_clustered] = RESERVED_ROW_COUNT + clustering.fit_predict(vectors[is_clustered])
    year_row = RESERVED_ROW_COUNT + CLUSTER_COUNT
    shared_rows[is_year] = year_row
    word_rows = shared_rows.copy()
    word_rows[frequent] = year_row + 1 + np.arange(len(frequent))

    rows = np.stack([word_rows, shared_rows, oov_rows], axis=1)
    row_vectors = _average_rows(rows.ravel(), np.repeat(word_ids, 3), vectors, word_rows.max() + 1)
    return Vocabulary(rows, (row_vectors * VECTOR_NORM).astype(np.float32))
