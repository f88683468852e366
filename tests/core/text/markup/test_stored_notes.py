"""Notes as exports store them. Each string has the initial of each mention's status, note by note."""

import json
from pathlib import Path

import pytest

import negscope_core

ROOT = Path(__file__).parents[4]


@pytest.fixture(scope="module")
def model():
    return negscope_core.load(terms=ROOT / "examples" / "terms.csv")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("html.jsonl", "npp nn oo op nn np"),
        ("rtf.jsonl", "npp opnn"),
        ("mojibake.jsonl", "n n n n n nnp"),
    ],
)
def test_annotate_reads_stored_notes_as_rendered(model, name, expected):
    lines = (ROOT / "tests" / "data" / "exports" / name).read_bytes().splitlines()
    results = model.annotate_many(json.loads(line)["text"] for line in lines)
    assert ["".join(item["status"][0] for item in result.mentions) for result in results] == expected.split()


def test_annotate_ends_scope_at_blank_line_but_not_at_page_break(model):
    lines = (ROOT / "tests" / "data" / "exports" / "wrap_ff.jsonl").read_bytes().splitlines()
    *wrapped, separated = (model.annotate(json.loads(line)["text"]).mentions[0] for line in lines)
    assert [(mention["status"], mention["because"]) for mention in wrapped] == [("negated", [0])] * 4
    assert separated["because"] == []
