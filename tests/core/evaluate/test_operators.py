import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.data.records import Annotation
from negscope_core.errors import UsageError
from negscope_core.evaluate.operators import (
    ALL_OCCURRENCES,
    EXACT,
    ONE_BEST,
    PAPER_OPERATORS,
    count_operators,
    make_contain_operator,
    make_overlap_operator,
    parse_operator,
    score_operators,
)

TEXT = "Our company is looking for a senior database administrator (male/female) to lead the team."


def make_filler(words, confidence=None, kind="title"):
    return Annotation(kind, (), (TEXT.index(words), TEXT.index(words) + len(words)), confidence=confidence)


TITLE = make_filler("senior database administrator")


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ("senior database administrator", [True, True, True]),
        ("senior database administrator (male/female)", [False, True, True]),
        ("database administrator (male/female)", [False, False, True]),
    ],
)
def test_is_match_follows_example_5_of_the_paper(predicted, expected):
    operators = [EXACT, make_contain_operator(1), make_overlap_operator(1, 1)]
    assert [item.is_match(TEXT, make_filler(predicted).scope, TITLE.scope) for item in operators] == expected


@pytest.mark.parametrize(
    "predicted", ["a senior database administrator (male/female)", "administrator", "to"]
)
def test_is_match_rejects_spans_beyond_the_tolerance(predicted):
    assert not make_overlap_operator(1, 1).is_match(TEXT, make_filler(predicted).scope, TITLE.scope)


def test_count_operators_matches_a_gold_span_once():
    counts = count_operators(
        TEXT, [TITLE], [make_filler("senior database"), make_filler("database administrator")]
    )
    score = score_operators(counts)[ALL_OCCURRENCES]["overlap(2,1)"]["kinds"]["title"]
    assert (score["precision"], score["recall"]) == (50, 100)


@pytest.mark.parametrize(("confidence", "f1"), [(0.9, 100), (0.1, 0)])
def test_count_operators_one_best_uses_the_most_confident_prediction(confidence, f1):
    predicted = [make_filler("company", 0.5), make_filler("team", confidence)]
    scores = score_operators(count_operators(TEXT, [TITLE, make_filler("team")], predicted))
    assert scores[ONE_BEST]["exact"]["macro"]["f1"] == f1
    assert scores[ALL_OCCURRENCES]["exact"]["macro"]["f1"] == 50


def test_score_operators_macro_average_weights_kinds_equally():
    matched = count_operators(TEXT, [TITLE], [TITLE])
    missed = count_operators(TEXT, [make_filler("team", kind="unit")], [])
    assert score_operators(matched + matched + missed)[ALL_OCCURRENCES]["exact"]["macro"]["f1"] == 50


def test_parse_operator_accepts_operator_names():
    assert tuple(parse_operator(item.name) for item in PAPER_OPERATORS) == PAPER_OPERATORS
    assert parse_operator("Overlaps(3, 0)") == make_overlap_operator(3, 0)
    with pytest.raises(UsageError, match="unknown operator"):
        parse_operator("overlap(2)")


FILLERS = st.lists(
    st.builds(lambda a, n: Annotation("k", (), (a, a + n)), st.integers(0, 60), st.integers(1, 25))
)


@given(FILLERS, FILLERS)
def test_count_operators_is_bounded_by_exact_matches_and_span_counts(gold, predicted):
    counts = count_operators(TEXT, gold, predicted)
    correct = [counts[ALL_OCCURRENCES, item.name, "k", "correct"] for item in PAPER_OPERATORS]
    assert correct[0] == min(correct)
    assert max(correct) <= min(len(gold), len(predicted))
