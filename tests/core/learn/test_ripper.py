from itertools import accumulate, chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits

from negscope_core.learn.ripper import fit_ripper


def fit(examples, positive, **options):
    items = np.array(list(chain.from_iterable(examples)), np.int32)
    bounds = np.array(list(accumulate(map(len, examples), initial=0)))
    return fit_ripper(items, bounds, np.array(positive, bool), **options)


def predict(rules, examples):
    return np.array([any(set(rule.conditions) <= set(example) for rule in rules) for example in examples])


def make_random_sets(count, seed=0):
    return [
        set(np.flatnonzero(row).tolist()) for row in np.random.default_rng(seed).random((count, 20)) < 0.35
    ]


CONCEPT = [{1, 2}, {3, 4, 5}, {1, 6, 7}]


def make_noisy_labels(examples, noise, seed=0):
    truth = np.array([any(rule <= example for rule in CONCEPT) for example in examples])
    return truth ^ (np.random.default_rng(seed + 100).random(len(examples)) < noise)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_fit_ripper_recovers_rules_from_noisy_labels(noise):
    examples = make_random_sets(3000)
    rules = fit(examples, make_noisy_labels(examples, noise))
    assert sorted(sorted(rule.conditions) for rule in rules) == sorted(map(sorted, CONCEPT))


def test_fit_ripper_does_not_overfit_random_labels():
    positive = np.random.default_rng(1).random(1000) < 0.3
    assert sum(rule.positives for rule in fit(make_random_sets(1000), positive)) < 0.1 * positive.sum()


def test_fit_ripper_optimization_reduces_error():
    unseen = make_random_sets(2000, seed=99)
    errors = {0: 0, 2: 0}
    for seed in range(10):
        examples = make_random_sets(600, seed)
        for passes in errors:
            rules = fit(examples, make_noisy_labels(examples, 0.1, seed), passes=passes)
            errors[passes] += (predict(rules, unseen) != make_noisy_labels(unseen, 0)).sum()
    assert errors[2] < errors[0]


@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.booleans()), max_size=60))
def test_fit_ripper_is_deterministic_and_counts_coverage(labelled):
    examples, positive = [pair[0] for pair in labelled], np.array([pair[1] for pair in labelled], bool)
    rules = fit(examples, positive)
    covered = predict(rules, examples).astype(bool)
    assert rules == fit(examples, positive)
    assert sum(rule.positives for rule in rules) == (covered & positive).sum()
    assert sum(rule.negatives for rule in rules) == (covered & ~positive).sum()


def load_cancer_task():
    values, target = load_breast_cancer(return_X_y=True)
    return (values[:, :, None] > np.quantile(values, [1 / 3, 2 / 3], axis=0).T).sum(axis=2), target == 0


def load_digit_task():
    values, target = load_digits(return_X_y=True)
    return (values > 7).astype(int), target == 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("table", [load_cancer_task, load_digit_task])
def test_fit_ripper_accuracy_matches_wittgenstein(table):
    import pandas as pd
    from wittgenstein import RIPPER

    values, positive = table()
    frame = pd.DataFrame(values).rename(columns=str).map("v{}".format).astype(object)
    examples = (values + 3 * np.arange(values.shape[1])).tolist()
    peer = RIPPER(random_state=0)
    peer.fit(frame[::2], positive[::2], pos_class=True)
    theirs = np.array(peer.predict(frame[1::2]))
    ours = predict(fit(examples[::2], positive[::2]), examples[1::2])
    assert (theirs == positive[1::2]).mean() > 0.85
    assert (ours == positive[1::2]).mean() > (theirs == positive[1::2]).mean() - 0.02
    assert (ours == theirs).mean() > 0.9
