import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from negscope_core.evaluate.intervals import estimate_proportion


@pytest.mark.parametrize(("successes", "size"), [(28, 28), (0, 5), (1, 1), (27, 28), (150, 300)])
def test_estimate_proportion_is_clopper_pearson_for_independent_observations(successes, size):
    outcomes = np.arange(size) < successes
    estimate = estimate_proportion(7 * outcomes, 7 * ~outcomes)
    assert (estimate["low"], estimate["high"]) == pytest.approx(binomtest(successes, size).proportion_ci())


@pytest.mark.parametrize("proportion", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("correlation", [0.01, 0.3, 0.99])
def test_estimate_proportion_covers_the_true_value_with_clustered_errors(proportion, correlation):
    rng = np.random.default_rng(0)
    concentration = 1 / correlation - 1
    sizes = rng.geometric(0.15, (500, 40))
    rates = rng.beta(concentration * proportion, concentration * (1 - proportion), sizes.shape)
    successes = rng.binomial(sizes, rates)
    estimates = list(map(estimate_proportion, successes, sizes - successes, strict=True))
    assert np.mean([item["low"] <= proportion <= item["high"] for item in estimates]) >= 0.95
    assert np.mean([item["high"] - item["low"] for item in estimates]) < 0.5


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 10**6)), min_size=1).filter(np.any))
def test_estimate_proportion_bounds_enclose_the_value(clusters):
    estimate = estimate_proportion(*np.array(clusters).T)
    assert 0 <= estimate["low"] <= estimate["value"] <= estimate["high"] <= 1
