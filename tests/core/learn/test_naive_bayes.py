import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

from negscope_core.learn.naive_bayes import compute_log_odds, fit_naive_bayes

WORDS = np.random.default_rng(0).integers(0, 30, 400).astype(np.int32)
BAGS = np.array([(start, start + 1 + start % 7) for start in range(0, 390, 9)], np.int32)
POSITIVE = np.arange(len(BAGS)) % 3 == 0


def test_compute_log_odds_matches_scikit_learn():
    counts = np.array([np.bincount(WORDS[start:end], minlength=30) for start, end in BAGS])
    counts = counts[:, counts.any(axis=0)]
    expected = MultinomialNB().fit(counts, POSITIVE).predict_log_proba(counts)
    actual = compute_log_odds(WORDS, BAGS, *fit_naive_bayes(WORDS, BAGS, POSITIVE, 30))
    assert actual == pytest.approx(expected[:, 1] - expected[:, 0], abs=1e-5)


def test_fit_naive_bayes_gives_unseen_ids_zero_weight():
    small, large = (fit_naive_bayes(WORDS, BAGS, POSITIVE, size).weights for size in (30, 5000))
    assert (large[:30] == small).all()
    assert not large[30:].any()


def test_fit_naive_bayes_rejects_single_class():
    with pytest.raises(ValueError, match="both"):
        fit_naive_bayes(WORDS, BAGS, np.ones(len(BAGS), bool), 30)
