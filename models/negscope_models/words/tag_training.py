"""Training the classifier that disambiguates coarse tags."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import SGDClassifier

from negscope_core.data.batch import Array, Batch
from negscope_core.data.records import Document
from negscope_core.jit import kernel
from negscope_core.systems.fast.lexicon import (
    EDGE_ENTRY,
    Lexicon,
    build_entry_table,
    get_coarse_tag,
    get_word_class,
    lookup_words,
    replace_coarse_tag,
)
from negscope_core.systems.fast.parameters import TagWeights
from negscope_core.systems.fast.tag_disambiguation import (
    PREDICTED_TAGS,
    TAG_FEATURE_BITS,
    TAG_ID_SHIFT,
    TAG_TEMPLATES,
    TAG_VALUES,
    extract_tag_values,
    hash_tag_features,
    update_after_verb,
)
from negscope_core.systems.fast.templates import assign_columns
from negscope_core.systems.fast.token_table import PADDING
from negscope_core.text.sentences import split_batch

_WEIGHT_SCALE = 16


def fit_tag_weights(
    lexicon: Lexicon, is_ambiguous: Array, sentences: Sequence[Sequence[tuple[str, int]]]
) -> TagWeights:
    """Fit to `sentences` of (word, coarse tag) pairs. is_ambiguous: bool (CLASS_COUNT,)."""
    batch = split_batch(
        Batch.from_documents([Document("", word) for sentence in sentences for word, _ in sentence])
    )
    token_counts = np.diff(batch.tokens.first)
    sentence_indexes = np.repeat(np.repeat(np.arange(len(sentences)), [*map(len, sentences)]), token_counts)
    rows = np.arange(len(sentence_indexes)) + PADDING * (sentence_indexes + 1)
    entries, tags = np.zeros((2, rows[-1] + PADDING + 1), np.int64)
    entries[rows] = lookup_words(build_entry_table(lexicon), batch.chars, batch.tokens, batch.sentences)
    tags[rows] = np.repeat([tag for sentence in sentences for _, tag in sentence], token_counts)
    is_example = is_ambiguous[get_word_class.py_func(entries)] & np.isin(tags, PREDICTED_TAGS)  # type: ignore[attr-defined]
    ids = _extract_tag_examples(assign_columns(TAG_TEMPLATES, TAG_TEMPLATES), entries, tags, is_example)
    samples = csr_matrix(
        (np.ones(ids.size), ids.ravel() >> TAG_ID_SHIFT, np.arange(0, ids.size + 1, len(TAG_TEMPLATES))),
        (len(ids), 1 << TAG_FEATURE_BITS),
    )
    classifier = SGDClassifier(
        alpha=3e-6, max_iter=8, tol=None, average=len(ids), fit_intercept=False, random_state=0
    )
    classifier.fit(samples, [PREDICTED_TAGS.index(tag) for tag in tags[is_example].tolist()])
    weights = np.rint(classifier.coef_.T * _WEIGHT_SCALE).astype(np.int16, order="C")
    return TagWeights(TAG_TEMPLATES, is_ambiguous, weights)


@kernel
def _extract_tag_examples(columns: Array, entries: Array, tags: Array, is_example: Array) -> Array:
    """Return int32 (examples, templates). entries, tags: int64 (rows,); is_example: bool (rows,)."""
    ids = np.empty((is_example.sum(), len(columns)), np.int32)
    values = np.empty(1, TAG_VALUES)
    count, after_verb = 0, False
    for row in range(len(entries)):
        if is_example[row]:
            extract_tag_values(values[0], entries, row, after_verb)
            hash_tag_features(values[0], columns, ids[count])
            entries[row] = replace_coarse_tag(entries[row], tags[row])
            count += 1
        after_verb = entries[row] != EDGE_ENTRY and update_after_verb(
            after_verb, get_coarse_tag(entries[row])
        )
    return ids
