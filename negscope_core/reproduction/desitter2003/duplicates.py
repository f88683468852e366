"""The job postings' near-duplicates, which random folds put on both sides of a split."""

from collections.abc import Sequence

import numpy as np

from negscope_core.data.records import Document

MIN_JACCARD_INDEX = 0.5  # between two postings' sets of word trigrams


def group_duplicates(documents: Sequence[Document]) -> dict[str, str]:
    """A group's name for each id. Postings that are alike, directly or through others, share one."""
    from scipy.sparse.csgraph import connected_components
    from sklearn.feature_extraction.text import CountVectorizer

    bodies = [document.text.partition("\n\n")[2] or document.text for document in documents]  # no header
    trigrams = CountVectorizer(ngram_range=(3, 3), binary=True).fit_transform(bodies)
    intersection_sizes = (trigrams @ trigrams.T).toarray()
    union_sizes = (
        np.add.outer(intersection_sizes.diagonal(), intersection_sizes.diagonal()) - intersection_sizes
    )
    _, groups = connected_components(intersection_sizes >= MIN_JACCARD_INDEX * np.maximum(union_sizes, 1))
    return {document.id: f"group{group}" for document, group in zip(documents, groups, strict=True)}
