import shutil
from pathlib import Path

import pytest

from negscope_core.results.cohort import external_sort
from tests.pipelines.commands import annotate_records, read_csv_rows, run_negscope

RELEASE = Path(__file__).parents[2] / "data/released/0.1.0"
SHARED_RECORDS = [
    {"id": "same", "mrn": "p1", "text": "She denies cough. She has a rash."},
    {"id": "other", "mrn": "p2", "text": "Feels well."},
]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    runs = {
        "a": ("fever\ncough\nrash\n", "Seen. She denies fever. She has gout.", "only_a"),
        "b": ("fever\ncough\ngout\n", "Seen. She has  a fever. She has gout.", "only_b"),
    }
    outputs = []
    for name, (terms, text, unshared_id) in runs.items():
        (directory / f"{name}.txt").write_text(terms)
        records = [
            {"id": unshared_id, "mrn": unshared_id, "text": "Has fever."},
            {"id": "amended", "mrn": "p2", "text": text},
        ]
        options = ("--terms", directory / f"{name}.txt", "--keep", "mrn")
        outputs.append(annotate_records(directory / name, records + SHARED_RECORDS, *options))
    return outputs


@pytest.mark.parametrize("is_spilled", [False, True])
def test_diff_lists_changed_mentions_patients_and_concepts(
    outputs, tmp_path, capsys, monkeypatch, is_spilled
):
    for name in ("_MAX_BUFFER_BYTES", "_BATCH_ROW_COUNT", "_PARTITION_ROW_COUNT") if is_spilled else ():
        monkeypatch.setattr(external_sort, name, 1)
    assert run_negscope("diff", *outputs, "-o", tmp_path) == 0
    summary = capsys.readouterr().out
    assert "Notes: 3 compared, 1 only in A, 1 only in B" in summary
    assert "1 unchanged, 1 changed, 1 added, 1 removed; 2 newly affirmed, 1 no longer affirmed" in summary
    assert "She " not in summary and "amended  17     22   fever    negated   present" in summary

    def read_columns(name, *keys):
        return [tuple(map(row.get, keys)) for row in read_csv_rows(tmp_path / f"changed_{name}.csv")]

    assert read_columns("mentions", "id", "concept", "status_a", "status_b") == [
        ("amended", "fever", "negated", "present"),
        ("amended", "gout", "", "present"),
        ("same", "rash", "present", ""),
    ]
    assert read_columns("patients", "mrn", "concept", "affirmed_a", "affirmed_b") == [
        ("p1", "rash", "true", "false"),
        ("p2", "fever", "false", "true"),
        ("p2", "gout", "false", "true"),
    ]
    assert read_columns(
        "concepts", "concept", "mentions_changed", "patients_affirmed_a", "patients_affirmed_b"
    ) == [
        ("fever", "1", "0", "1"),
        ("gout", "0", "0", "1"),
        ("rash", "0", "1", "0"),
    ]


def test_diff_quotes_sentences_with_input(outputs, tmp_path):
    assert run_negscope("diff", *outputs, "-o", tmp_path, "--input", outputs[1].parent / "notes.jsonl") == 0
    sentences = [row["sentence"] for row in read_csv_rows(tmp_path / "changed_mentions.csv")]
    assert sentences == ["She has  a fever.", "She has gout.", "She has a rash."]


def test_diff_finds_no_change_between_equal_runs(outputs, capsys):
    assert run_negscope("diff", outputs[0], outputs[0]) == 0
    summary = capsys.readouterr().out
    assert "4 unchanged, 0 changed, 0 added, 0 removed" in summary and "Changed" not in summary


def test_diff_hides_terms_of_input_mentions(tmp_path, capsys):
    mentions = [{"start": 11, "end": 18, "term": "zanzino"}]
    outputs = [
        annotate_records(tmp_path / verb, [{"id": "n\x1b", "text": f"{verb} zanzino.", "mentions": mentions}])
        for verb in ("He reports", "She denies")
    ]
    assert run_negscope("diff", *outputs) == 0
    summary = capsys.readouterr().out
    assert "(given spans)" in summary and "zanzino" not in summary and "\x1b" not in summary


def test_diff_and_roll_up_read_first_release(tmp_path, capsys):
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    old, new = tmp_path / "output", tmp_path / "new"
    options = ("--terms", tmp_path / "terms.csv", "--keep", "ward", "--workers", 1)
    assert run_negscope("annotate", tmp_path / "notes", "-o", new, *options) == 3
    assert run_negscope("diff", old, new, "--by", "id") == 0
    assert "Notes: 20 compared, 0 only in A, 0 only in B" in capsys.readouterr().out
    assert run_negscope("export", old, "--to", "csv", "--by", "id", "--input", tmp_path / "notes") == 0
    rows = read_csv_rows(old / "export/by_id.csv")
    assert {"present", "negated"} <= {row["status"] for row in rows} and all(
        row["evidence_text"] for row in rows
    )
    assert run_negscope("export", old, "--to", "fhir", "--by", "ward") == 0
    assert run_negscope("export", old, "--to", "csv", "--exclude-section", "indication") == 2
    assert "0.1.0 stored no sections" in capsys.readouterr().err
