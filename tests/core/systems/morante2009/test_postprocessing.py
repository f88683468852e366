"""Labels are written a letter a word: F, L or a dot. The signal is always the fourth word."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.systems.morante2009.postprocessing import FIRST, LAST, NONE, apply_rules, resolve_scope

SIGNAL = 3


def parse_labels(marks):
    return [{"F": FIRST, "L": LAST, ".": NONE}[mark] for mark in marks]


def apply_rules_to_marks(marks):
    return apply_rules(parse_labels(marks), SIGNAL, SIGNAL)


def test_rule_1_one_first_and_one_last_bound_the_scope():
    assert apply_rules_to_marks(".F....L.") == (1, 6)


def test_rule_2_a_first_alone_is_the_whole_scope():
    assert apply_rules_to_marks(".F......") == (1, 1)


def test_rule_3_a_last_alone_ends_a_scope_that_starts_at_the_signal():
    assert apply_rules_to_marks("......L.") == (SIGNAL, 6)


def test_rule_4_of_several_lasts_the_first_after_the_first_wins():
    assert apply_rules_to_marks("LF...L.L") == (1, 5)


def test_rule_5_several_firsts_start_scope_at_signal():
    assert apply_rules_to_marks("FF....L.") == (SIGNAL, 6)


def test_rule_6_without_a_first_the_first_last_after_the_signal_wins():
    assert apply_rules_to_marks(".L...L.L") == (SIGNAL, 5)


@pytest.mark.parametrize(
    ("marks", "scope"),
    [
        ("........", (3, 3)),
        ("FF......", (3, 3)),
        ("FF...L.L", (3, 5)),
        (".L......", (3, 3)),
        ("LL......", (3, 3)),
        ("L.F.....", (2, 3)),
        ("LL...F..", (3, 5)),
    ],
)
def test_apply_rules_handles_unspecified_cases(marks, scope):
    assert resolve_scope(parse_labels(marks), SIGNAL, SIGNAL) == scope


@given(st.text("FL.", min_size=5, max_size=9))
def test_resolve_scope_contains_signal_and_stays_in_sentence(marks):
    first, last = resolve_scope(parse_labels(marks), SIGNAL, SIGNAL + 1)
    assert 0 <= first <= SIGNAL < last < len(marks)
