import textwrap

import pytest
from hypothesis import given

from negscope_core.text.tokens import ITEM, LINE, MAYBE_WRAP, WRAP
from tests.core.samples import TEXTS, split_texts

PROSE = (
    "This retired teacher came to clinic because both ankles swell every evening. She sleeps flat, climbs "
    "two flights daily, walks her dog around the park, reports neither palpitations nor blackouts, eats "
    "little salt, takes every tablet regularly, feels generally well, gardens most weekends, lives alone "
    "near Leeds, drives short distances, drinks wine rarely, stopped smoking long ago, weighs herself "
    "weekly, keeps careful records."
)


def get_line_gaps(text):
    return [gap for gap in split_texts(text).tokens.gap[1:].tolist() if gap >= WRAP]


@pytest.mark.parametrize("column", [50, 70, 80])
def test_classify_breaks_detects_wrapped_paragraph(column):
    wrapped = textwrap.fill(PROSE, column)
    assert get_line_gaps(wrapped) == [WRAP] * wrapped.count("\n")


@pytest.mark.parametrize("text", ["No fever,\nchills", "No fever or\nchills", "No fever\nor chills"])
def test_classify_breaks_wraps_unfinished_line(text):
    assert get_line_gaps(text) == [WRAP]


@pytest.mark.parametrize(
    "item", ["- cough", "• cough", "* cough", "2. cough", "b) cough", "Cough: yes", "☐ cough"]
)
def test_classify_breaks_detects_bullets_and_fields(item):
    assert get_line_gaps(f"No fever\n{item}") == [ITEM]


def test_classify_breaks_ignores_colon_in_time():
    assert get_line_gaps("Pain began\nnear 10:30 today") != [ITEM]


def test_classify_breaks_separates_short_lines():
    assert get_line_gaps("No fever\nCough\nSore throat") == [LINE, LINE]


def test_classify_breaks_marks_long_line_as_possible_wrap():
    assert get_line_gaps("On direct questioning this morning she denied having noticed chest\npain") == [
        MAYBE_WRAP
    ]


@given(TEXTS)
def test_classify_breaks_ignores_line_end_style(text):
    text = text.replace("\r", "").replace("[**", "")
    assert (
        get_line_gaps(text.replace("\n", "\r\n"))
        == get_line_gaps(text.replace("\n", "\r"))
        == get_line_gaps(text)
    )
