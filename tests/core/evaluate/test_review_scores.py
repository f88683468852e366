import json
from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score

from negscope_core.corpora.sheet_format import CLUSTERED, LEAST_CONFIDENT, NoteKey, SampleDesign
from negscope_core.corpora.sheet_reader import Sheet, SheetRow
from negscope_core.errors import InputError, UsageError
from negscope_core.evaluate.review_scores import score_sheets
from negscope_core.evaluate.review_summary import format_methods, iter_limitations


def make_sheet(*groups, **design):
    """Each group is (count, status, reviewed status, weight) and optionally a NoteKey and a concept."""
    specifications = [group[1:] for group in groups for _ in range(group[0])]
    rows = []
    for index, (status, decision, weight, *rest) in enumerate(specifications):
        note, concept = rest or (NoteKey(str(index)), "gout")
        span = (index, index + 1)
        rows.append(SheetRow(index + 2, "", note, span, concept, "x", status, decision, weight, False, ""))
    return Sheet("sheet", SampleDesign(**design), rows)


def get_values(scores):
    return {name: round(estimate["value"], 4) for name, estimate in scores.items() if name != "reviewed"}


def test_score_sheets_weights_the_confusion_matrix_and_measures():
    scores = score_sheets(
        [
            make_sheet(
                (9, "present", "historical", 10),
                (1, "present", "generic", 10),
                (5, "negated", "negated", 2),
                (5, "negated", "resolved", 2),
            )
        ]
    )
    expected = {"ppv": 0.9, "sensitivity": 0.9, "specificity": 0.5, "npv": 0.5}
    assert get_values(scores["affirmed"]) == get_values(scores["concepts"]["gout"]) == expected
    assert scores["confusion"]["historical"] == {"present": 90}
    assert "positive predictive value 90.0% (95% CI 55.5% to 99.7%)" in format_methods(scores)


def test_score_sheets_widens_the_interval_for_mentions_of_one_note():
    independent = score_sheets([make_sheet((28, "present", "present", 3))])["affirmed"]["ppv"]
    groups = [(7, "present", "present", 3, NoteKey(name), "gout") for name in "abcd"]
    clustered = score_sheets([make_sheet(*groups)])["affirmed"]["ppv"]
    assert independent == {"value": 1, "low": pytest.approx(0.025 ** (1 / 28), abs=1e-5), "high": 1}
    assert clustered["low"] == pytest.approx(0.025 ** (1 / 4), abs=1e-5)


def test_score_sheets_reweights_a_partial_review_and_omits_unmeasured_values():
    present = (4, "present", "present", 1)
    scores = score_sheets([make_sheet(present, (1, "negated", "present", 1), (3, "negated", "", 1))])
    assert scores["affirmed"]["sensitivity"]["value"] == 0.5
    scores = score_sheets([make_sheet(present, (4, "negated", "skip", 1))])
    assert list(scores["affirmed"]) == ["ppv"]
    assert "No mention predicted as negated was reviewed." in iter_limitations(scores)


def test_score_sheets_counts_missed_findings_only_in_notes_that_were_read():
    read, unread = NoteKey("a", unit="1"), NoteKey("b", unit="2")
    sheet = make_sheet(
        (3, "present", "present", 5, read, "gout"),
        (1, "note", "done", 5, read, ""),
        (1, "not_matched", "present", None, read, "Zanzibar"),
        (4, "present", "present", 5, unread, "gout"),
        (1, "note", "", 5, unread, ""),
        (2, "not_matched", "present", None, unread, "gout"),
        method=CLUSTERED,
        unit="id",
    )
    scores = score_sheets([sheet])
    assert get_values(scores["affirmed"]) == {"ppv": 1, "sensitivity": 0.75, "matched_sensitivity": 1}
    assert get_values(scores["units"]) == {"ppv": 1, "sensitivity": 0.5}
    assert (scores["confusion"]["present"]["not_matched"], scores["review"]["unscored_missed"]) == (5, 2)
    assert "Zanzibar" not in json.dumps(scores)


def test_score_sheets_gives_kappa_and_uses_the_majority():
    first = make_sheet((6, "present", "present", 1), (4, "negated", "negated", 1))
    labels = ["generic", "historical", *["present"] * 4, *["negated"] * 4]
    rows = [replace(row, reviewed_status=label) for row, label in zip(first.rows, labels, strict=True)]
    second = first._replace(rows=rows[::-1])
    scores = score_sheets([first, second])
    (pair,) = scores["agreement"]
    expected = cohen_kappa_score([row.reviewed_status for row in first.rows], labels)
    assert pair["kappa"] == pytest.approx(expected, abs=1e-6)
    assert [item["statuses"][1] for item in pair["disagreements"]] == ["generic", "historical"]
    assert (scores["review"]["reviewed"], scores["affirmed"]["ppv"]["value"]) == (10, 1)
    adjudicated = score_sheets([first, second, first._replace(rows=rows[:1])])
    assert get_values(adjudicated["affirmed"])["ppv"] == 0.8333


def test_score_sheets_refuses_sheets_that_cannot_be_scored():
    group = (1, "present", "present", 1)
    with pytest.raises(UsageError, match="not a random sample"):
        score_sheets([make_sheet(group, method=LEAST_CONFIDENT)])
    with pytest.raises(UsageError, match="different samples"):
        score_sheets([make_sheet(group), make_sheet(group, seed=1)])
    with pytest.raises(InputError, match="no mention has a `reviewed_status`"):
        score_sheets([make_sheet((1, "present", "", 1))])
    with pytest.raises(InputError, match="row 2: `weight` is empty"):
        score_sheets([make_sheet((1, "present", "present", None))])
