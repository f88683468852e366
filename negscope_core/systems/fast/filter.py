"""The sentence filter: Naive Bayes over a bag of words, as in De Sitter and Daelemans (2003)."""

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_uint64, kernel
from negscope_core.systems.fast.lexicon import BYPASS_FILTER, get_candidate_level, get_log_odds, lookup_words

MAX_SCORE = 1 << 40


@kernel
def score_sentences(words: Array, sentences: Array) -> Array:
    """Return int64 (sentences,): the scaled log-odds of having a cue, or MAX_SCORE with a BYPASS_FILTER word.

    words: int64 (tokens,), lexicon entries; sentences: int32 (sentences, 2), token ranges.
    """
    scores = np.empty(len(sentences), np.int64)
    for sentence in range(len(sentences)):
        total, bypasses_filter = 0, False
        for token in range(sentences[sentence, 0], sentences[sentence, 1]):
            total += get_log_odds(words[as_uint64(token)])
            bypasses_filter |= get_candidate_level(words[as_uint64(token)]) == BYPASS_FILTER
        scores[sentence] = MAX_SCORE if bypasses_filter else total
    return scores


@kernel
def select_sentences(
    table: Array, threshold: int, chars: Array, tokens: Tokens, sentences: Array
) -> tuple[Array, Array]:
    """Return the result of `lookup_words`, and bool (sentences,): whether each scores `threshold` or more."""
    words = lookup_words(table, chars, tokens, sentences)
    scores, is_kept = score_sentences(words, sentences), np.empty(len(sentences), np.bool_)
    for sentence in range(len(sentences)):
        is_kept[sentence] = scores[sentence] >= threshold
    return words, is_kept
