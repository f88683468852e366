"""Two-class multinomial Naive Bayes over bags of word ids: trained by scikit-learn, applied in numba."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import kernel


class NaiveBayes(NamedTuple):
    """A bag's log-odds of being positive is the prior plus the weight of each of its words."""

    weights: Array  # float32 (word ids,); 0 for an id that training never saw
    prior: float


def fit_naive_bayes(
    words: Array, bags: Array, positive: Array, id_count: int, smoothing: float = 1.0
) -> NaiveBayes:
    """Learn from the bags given, so undersampling is a choice of rows. Both classes need a bag.

    words: int (tokens,), each below `id_count`; bags: int (bags, 2), ranges of `words`;
    positive: bool (bags,). `smoothing` is added to the count of each word that occurs in some bag.
    """
    from scipy.sparse import csr_matrix
    from sklearn.naive_bayes import MultinomialNB

    if positive.all() or not positive.any():
        raise ValueError("Naive Bayes needs both positive and negative bags")
    sizes = bags[:, 1] - bags[:, 0]
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    tokens = np.repeat(bags[:, 0] - bounds[:-1], sizes) + np.arange(bounds[-1])
    # Only ids in use are smoothed, or the size of a hash table would change the model.
    used_ids, columns = np.unique(words[tokens], return_inverse=True)
    counts = csr_matrix((np.ones(len(columns)), columns, bounds), shape=(len(bags), len(used_ids)))
    learner = MultinomialNB(alpha=smoothing).fit(counts, positive)
    weights = np.zeros(id_count, np.float32)
    weights[used_ids] = learner.feature_log_prob_[1] - learner.feature_log_prob_[0]
    return NaiveBayes(weights, float(learner.class_log_prior_[1] - learner.class_log_prior_[0]))


@kernel
def compute_log_odds(words: Array, bags: Array, weights: Array, prior: float) -> Array:
    """float32 (bags,): above 0 where positive is the likelier class. Shapes as in `fit_naive_bayes`."""
    log_odds = np.empty(len(bags), np.float32)
    for bag in range(len(bags)):
        total = prior
        for token in range(bags[bag, 0], bags[bag, 1]):
            total += weights[words[token]]
        log_odds[bag] = total
    return log_odds
