import pandas as pd
import pytest

import negscope_core
from tests.pipelines.commands import NOTES, TERMS, annotate_records, read_csv_rows, run_negscope

RECORDS = [
    {"id": "n1", "mrn": "007", "date": "03/04/2024", "text": "Seen today. She denies fever. She has asthma."},
    {"id": "n2", "mrn": "007", "date": "05/06/2024", "text": "Family history: Her mother has asthma."},
    {"id": "n3", "mrn": "008", "date": "05/06/2024", "text": "Feels well."},
    {"id": "n4", "mrn": None, "date": None, "text": "She has asthma."},
]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    options = ("--terms", TERMS, "--keep", "mrn", "--keep", "date")
    return annotate_records(tmp_path_factory.mktemp("run"), RECORDS, *options)


def test_export_by_gives_status_dates_and_evidence(output, capsys):
    notes = output.parent / "notes.jsonl"
    assert (
        run_negscope("export", output, "--to", "csv", "--by", "MRN", "--input", notes, "--month-first") == 0
    )
    asthma, fever = read_csv_rows(output / "export/by_mrn.csv")
    expected = {
        **{"mrn": "007", "code": "J45.909", "concept": "asthma", "status": "present", "affirmed": "true"},
        **{"mention_count": "2", "note_count": "2", "first_date": "2024-03-04", "last_date": "2024-05-06"},
        **{
            "evidence_id": "n1",
            "evidence_start": "38",
            "evidence_end": "44",
            "evidence_text": "She has asthma.",
        },
        **{"family_history": "true", "family_evidence_id": "n2"},
    }
    assert {key: asthma[key] for key in expected} == expected
    assert (fever["status"], fever["evidence_text"]) == ("negated", "She denies fever.")
    streams = capsys.readouterr()
    assert "patient text" in streams.out and "1 record left out, having no mrn" in streams.err


def test_export_by_does_not_guess_ambiguous_dates(output, capsys):
    assert run_negscope("export", output, "--to", "csv", "--by", "mrn") == 0
    assert {row["first_date"] for row in read_csv_rows(output / "export/by_mrn.csv")} == {""}
    assert "--day-first" in capsys.readouterr().err


def test_export_wide_has_patients_without_mentions_and_filters_sections(output):
    assert run_negscope("export", output, "--to", "csv", "--wide", "--section", "family_history") == 0
    rows = read_csv_rows(output / "export/by_mrn_wide.csv")
    assert [(row["mrn"], row["note_count"], row["J45.909"], row["K37"]) for row in rows] == [
        ("007", "2", "other_person", ""),
        ("008", "1", "", ""),
    ]


def test_export_by_accepts_name_of_id_column(example_output):
    assert run_negscope("export", example_output, "--to", "csv", "--by", "note_id") == 0
    assert all(row["id"] == row["evidence_id"] for row in read_csv_rows(example_output / "export/by_id.csv"))


def test_export_by_refuses_run_without_mentions(tmp_path, capsys):
    assert run_negscope("export", annotate_records(tmp_path, RECORDS), "--to", "csv", "--by", "id") == 2
    assert "--concept or --terms" in capsys.readouterr().err


@pytest.mark.parametrize("wide", [False, True])
def test_model_roll_up_equals_export(example_output, tmp_path, wide):
    options = ["--by", "patient_id", "--input", NOTES, "-o", tmp_path / "table.parquet", *["--wide"] * wide]
    assert run_negscope("export", example_output, "--to", "parquet", *options) == 0
    expected = pd.read_parquet(tmp_path / "table.parquet")
    notes, model = pd.read_csv(NOTES, dtype=str), negscope_core.load(terms=TERMS)
    findings = notes.join(model.annotate_column(notes["text"]))
    actual = model.roll_up(findings, "patient_id", wide=wide, id_field="note_id", text_field="text")
    assert len(expected) > 5 and actual.to_csv() == expected.to_csv()


def test_model_roll_up_keeps_types_of_values_and_index():
    notes = pd.DataFrame({"patient": [7, 7], "text": ["Feels well.", "She has gout."]}, index=[10, 11])
    notes["seen_date"] = pd.to_datetime(["2024-01-02", "2024-03-04"])
    model = negscope_core.load(terms=["gout"])
    (row,) = model.roll_up(notes.join(model.annotate_column(notes["text"])), "patient").to_dict("records")
    assert (row["patient"], row["evidence_id"], row["first_date"]) == (7, 11, pd.Timestamp("2024-03-04"))
    with pytest.raises(negscope_core.NegscopeError, match="no column 'start'"):
        model.roll_up(notes, "patient")
