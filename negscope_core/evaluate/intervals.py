"""95% confidence intervals for a proportion whose observations are weighted and clustered by note."""

from typing import TypedDict

import numpy as np
from scipy.special import betaincinv, stdtrit

from negscope_core.data.batch import Array

TAIL_PROBABILITY = 0.025


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def estimate_proportion(
    successes: Array, failures: Array, eligible: tuple[Array, Array] | None = None
) -> Estimate | None:
    """Estimate successes / (successes + failures), or return None if both are zero.

    successes, failures: (clusters,), the weighted total of each cluster.
    eligible: for successes and for failures, (clusters,): the weighted total of the observations that could
    have had that outcome. The default for both is `successes + failures`.

    For unweighted, independent observations this is the Clopper-Pearson interval.
    """
    successes, failures = successes.astype(float), failures.astype(float)
    totals = successes + failures
    if not totals.any():
        return None
    eligible_successes, eligible_failures = eligible or (totals, totals)
    return Estimate(
        value=float(successes.sum() / totals.sum()),
        low=_compute_lower_bound(successes, failures, eligible_failures),
        high=1 - _compute_lower_bound(failures, successes, eligible_successes),
    )


def _compute_lower_bound(successes: Array, failures: Array, eligible_failures: Array) -> float:
    """Return the beta quantile at the effective sample size (Korn and Graubard 1998).

    The sample variance is zero without failures and too small with few, so one unobserved cluster of
    failures is added first (Fay and Feuer 1997).
    """
    if not successes.any():
        return 0.0
    # Its size is the typical size of the observed clusters of failures and of one that failed entirely.
    cluster_size = _compute_typical_size(eligible_failures if eligible_failures.any() else successes)
    failures = np.append(failures, _compute_typical_size(np.append(failures, cluster_size)))
    successes = np.append(successes, 0)
    sizes = successes + failures
    proportion = successes.sum() / sizes.sum()
    variance = np.sum((successes - proportion * sizes) ** 2) / sizes.sum() ** 2
    # If a few large clusters dominate the variance, it has fewer degrees of freedom (Satterthwaite).
    degrees = np.count_nonzero(sizes), np.sum(sizes**2) ** 2 / np.sum(sizes**4)
    nominal_quantile, quantile = stdtrit(degrees, TAIL_PROBABILITY)
    sample_size = proportion * (1 - proportion) / variance * (nominal_quantile / quantile) ** 2
    return float(betaincinv(sample_size * proportion, sample_size * (1 - proportion), TAIL_PROBABILITY))


def _compute_typical_size(sizes: Array) -> float:
    """Return the mean size of the cluster that a randomly drawn observation belongs to."""
    return float(np.sum(np.square(sizes, dtype=float)) / sizes.sum())
