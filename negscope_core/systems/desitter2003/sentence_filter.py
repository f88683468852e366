"""The first loop (section 2.1): for each slot, Naive Bayes says which sentences may hold a filler."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.naive_bayes import compute_log_odds, fit_naive_bayes
from negscope_core.text.hashing import get_bucket
from negscope_core.text.lines import DOT
from negscope_core.text.sentences import MAX_SENTENCE_TOKENS
from negscope_core.text.tokens import HAS_UPPER, JOINED, WRAP

WORD_BITS = 20
_CALIBRATION_FOLDS = 4
_LOG_ODDS_MARGIN = 1.0  # so that a line of unknown words, such as a name, always passes


@dataclass(frozen=True)
class SentenceFilter:
    vocabulary: Array  # int32 (words,): hash buckets, ascending
    weights: Array  # float32 (slots, 1 + words); the first column is for every unknown word
    priors: Array  # float32 (slots,)

    @classmethod
    def fit(cls, tokens: Tokens, sentences: Array, relevant: Array) -> Self:
        """relevant: bool (slots, sentences). Other sentences are undersampled to as many as those."""
        vocabulary, words = np.unique(compute_word_buckets(tokens.key), return_inverse=True)
        weights = np.zeros((len(relevant), 1 + len(vocabulary)), np.float32)
        priors = np.ones(len(relevant), np.float32)  # with only one class to learn from, everything passes
        for slot, labels in enumerate(relevant):
            if labels.any() and not labels.all():
                negatives = np.random.default_rng(0).permutation(np.flatnonzero(~labels))[: labels.sum()]
                sample = np.concatenate([np.flatnonzero(labels), negatives])
                model = fit_naive_bayes(words, sentences[sample], labels[sample], len(vocabulary))
                weights[slot, 1:], priors[slot] = model
        return cls(vocabulary, weights, priors)

    @classmethod
    def fit_for_recall(cls, tokens: Tokens, sentences: Array, relevant: Array, recall: float) -> Self:
        """Fit one filter for all slots, which passes `recall` of each slot's held-out sentences."""
        any_slot = np.atleast_2d(relevant.any(axis=0))
        fold = get_document_indexes(tokens, sentences) % _CALIBRATION_FOLDS
        log_odds = np.empty(len(sentences), np.float32)
        for test_mask in (fold == number for number in range(_CALIBRATION_FOLDS)):
            log_odds[test_mask] = cls.fit(
                tokens, sentences[~test_mask], any_slot[:, ~test_mask]
            ).compute_log_odds(tokens, sentences[test_mask])[0]
        threshold = min(
            [0.0, *(np.quantile(log_odds[labels], 1 - recall) for labels in relevant if labels.any())]
        )
        fitted = cls.fit(tokens, sentences, any_slot)
        return replace(fitted, priors=fitted.priors + np.float32(_LOG_ODDS_MARGIN - threshold))

    def compute_log_odds(self, tokens: Tokens, sentences: Array) -> Array:
        """float32 (slots, sentences): above 0 where a sentence is relevant to a slot."""
        words = self._columns[compute_word_buckets(tokens.key)]
        models = zip(self.weights, self.priors.tolist(), strict=True)
        return np.stack([compute_log_odds(words, sentences, *model) for model in models])

    def export(self) -> dict[str, Array]:
        return {
            "filter.vocabulary": self.vocabulary,
            "filter.weights": self.weights,
            "filter.priors": self.priors,
        }

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["filter.vocabulary"], arrays["filter.weights"], arrays["filter.priors"])

    @cached_property
    def _columns(self) -> Array:
        return build_bucket_index(self.vocabulary, WORD_BITS)


def build_bucket_index(used: Array, bits: int) -> Array:
    """int32 (2**bits,): each bucket's 1-based index in `used`, or 0."""
    rows = np.zeros(1 << bits, np.int32)
    rows[used] = np.arange(1, len(used) + 1)
    return rows


def get_document_indexes(tokens: Tokens, sentences: Array) -> Array:
    return np.searchsorted(tokens.first, sentences[:, 0], "right") - 1


def mark_relevant_sentences(inside: Array, sentences: Array) -> Array:
    """bool (slots, sentences), from inside: bool (slots, words) and ranges that cover the words."""
    return np.logical_or.reduceat(inside, sentences[:, 0], axis=1)


def select_best_sentences(log_odds: Array, documents: Array, count: int | None) -> Array:
    """bool, shaped like odds: each document's `count` most certain relevant sentences, or all."""
    passed = log_odds > 0
    if count is not None:
        rank = np.arange(len(documents)) - np.searchsorted(documents, documents)
        for slot, slot_log_odds in enumerate(log_odds):
            passed[slot, np.lexsort((-slot_log_odds, documents))[rank >= count]] = False
    return passed


def set_kept_sentences(batch: Batch, sentences: Array, kept: Array) -> None:
    """Set `batch.kept` from kept: bool (sentences,), indexed like `merge_split_sentences`."""
    batch.kept = kept[np.searchsorted(sentences[:, 0], batch.sentences[:, 0], "right") - 1]


@kernel
def compute_word_buckets(keys: Array) -> Array:
    """int32 (tokens,)."""
    buckets = np.empty(len(keys), np.int32)
    for token in range(len(keys)):
        buckets[token] = get_bucket(keys[token], WORD_BITS)
    return buckets


@inline_kernel
def _is_after_initial(tokens: Tokens, token: int) -> bool:
    letter = token - 2
    if (
        letter < 0
        or tokens.gap[token] > WRAP
        or tokens.key[token - 1] != DOT
        or tokens.gap[token - 1] != JOINED
    ):
        return False
    return tokens.shape[letter] == HAS_UPPER and tokens.end[letter] - tokens.start[letter] == 1


@kernel
def merge_split_sentences(tokens: Tokens, sentences: Array) -> Array:
    """Rejoin sentences: int32 (sentences, 2) that were cut inside an address or after a name's initial."""
    merged = np.empty_like(sentences)
    count = 0
    for sentence in range(len(sentences)):
        first, stop = sentences[sentence, 0], sentences[sentence, 1]
        continues = tokens.gap[first] == JOINED or _is_after_initial(tokens, first)
        if not continues or stop - merged[count - 1, 0] > MAX_SENTENCE_TOKENS:
            merged[count, 0] = first
            count += 1
        merged[count - 1, 1] = stop
    return merged[:count]
