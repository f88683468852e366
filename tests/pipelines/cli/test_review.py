import csv
import json
from pathlib import Path

import pytest

from negscope_core.corpora.gold import read_gold
from negscope_pipelines.cli import run_command

NOTES = {"a": "She is well. Denies chest pain or fever.", "b": "Seen today.", "c": "No rash. No cough."}
TEMPLATES = [
    "Visit {}. Denies fever. Has gout today.",
    "=Visit {}.\nMother had asthma. Presents with fever.",
    "<html><body><p>Visit {}.</p><p>No <b>gout</b>&nbsp;today.</p></body></html>",
    "Visit {}. Feels well.",
]
ARCHIVE = [{"id": f"{n:04}", "mrn": n // 4, "text": TEMPLATES[n % 4].format(n)} for n in range(40)]

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def annotate_records(directory, records, *options):
    """Return a function that runs `review` on the output."""
    notes, run = directory / "notes.jsonl", str(directory / "out")
    notes.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert run_command(["annotate", str(notes), "-o", run, "--workers", "1", *options]) == 0
    return lambda *options, notes=notes: run_command(
        ["review", run, "--input", str(notes), *map(str, options)]
    )


@pytest.fixture(scope="module")
def review_scopes(tmp_path_factory):
    records = [{"id": name, "text": text} for name, text in NOTES.items()]
    return annotate_records(tmp_path_factory.mktemp("run"), records)


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    (directory / "terms.txt").write_text("fever\ngout\nasthma\n")
    return annotate_records(directory, ARCHIVE, "--terms", str(directory / "terms.txt"), "--keep", "mrn")


def read_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def fill_sheet(path, get_decision):
    rows = [row | {"reviewed_status": get_decision(row)} for row in read_rows(path)]
    with open(path, "w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def evaluate_sheet(path):
    assert run_command(["evaluate", path, "-o", "scores"]) == 0
    return json.loads(Path("scores/evaluation.json").read_text())


def test_review_sample_is_seeded_weighted_and_readable(review):
    assert review("--sample", 20) == review("--sample", 20, "-o", "same.csv") == 0
    assert review("--sample", 20, "--seed", 1, "-o", "other.csv") == 0
    rows = read_rows("review.csv")
    assert rows == read_rows("same.csv")
    assert {row["id"] for row in rows} != {row["id"] for row in read_rows("other.csv")}
    assert (len(rows), sum(float(row["weight"]) for row in rows)) == (20, pytest.approx(50, abs=0.2))
    assert {row["concept"] for row in rows} == {"fever", "gout", "asthma"}
    for row in rows:
        assert ARCHIVE[int(row["id"])]["text"][int(row["start"]) : int(row["end"])] == row["mention"]
        assert f"[[{row['mention']}]]" in row["excerpt"]
        assert not row["reviewed_status"]
        assert not [cell for cell in row.values() if cell.startswith("=") or "<b>" in cell]


def test_review_sheet_is_scored_and_reported_without_note_text(review, capsys):
    assert review("--sample", 500) == 0
    fill_sheet("review.csv", lambda row: "generic" if row["concept"] == "gout" else row["status"])
    scores = evaluate_sheet("review.csv")
    assert (scores["affirmed"]["ppv"]["value"], scores["affirmed"]["sensitivity"]["value"]) == (0.5, 1)
    assert "no term matched are not measured" in capsys.readouterr().out
    assert run_command(["report", "scores"]) == 0
    report = Path("scores/report.html").read_text("utf-8")
    assert "stratified by predicted status and concept" in report
    assert "specificity 75.0% (95% CI" in report
    assert "Visit" not in report + json.dumps(scores)
    assert run_command(["evaluate", "review.csv", "-o", "scores", "--model", "biomedical"]) == 2


def test_review_by_field_draws_whole_patients_and_counts_missed_findings(review):
    assert review("--by", "MRN", "--sample", 2) == 0
    notes = [row for row in read_rows("review.csv") if row["status"] == "note"]
    assert (len(notes), len({int(row["id"]) // 4 for row in notes}), notes[0]["weight"]) == (8, 2, "5.00")
    fill_sheet("review.csv", lambda row: "done" if row["status"] == "note" else row["status"])
    with open("review.csv", "a") as stream:
        stream.write(f",{notes[0]['id']},asthma,wheezy chest,,present\n")
    scores = evaluate_sheet("review.csv")
    assert scores["affirmed"]["sensitivity"]["value"] == scores["units"]["sensitivity"]["value"] == 0.8


def test_review_least_confident_sheet_is_refused_for_scoring(review, capsys):
    assert review("--least-confident", "--sample", 3) == 0
    assert [row["weight"] for row in read_rows("review.csv")] == [""] * 3
    fill_sheet("review.csv", lambda row: row["status"])
    assert run_command(["evaluate", "review.csv", "-o", "scores"]) == 2
    assert "not a random sample" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sample", 5, "-o", "a.xlsx"], "must end in .csv"),
        (["--by", "ward"], "the run has only id, mrn"),
        (["--by", "id", "--least-confident"], "cannot be combined"),
        (["-o", "a.csv", "--limit", 3], "use --sample N"),
    ],
)
def test_review_rejects_invalid_options(review, capsys, options, message):
    assert review(*options) == 2
    assert message in capsys.readouterr().err


def test_review_sample_requires_mentions(review_scopes, capsys):
    assert review_scopes("--sample", 5) == 2
    assert "with --terms" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.csv", "a.html", "a.jsonl"])
def test_review_never_overwrites_a_file(review, name, capsys):
    Path(name).write_text("corrections")
    assert review("-o", name) == 1
    assert "may hold corrections" in capsys.readouterr().err
    assert Path(name).read_text() == "corrections"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_review_refuses_notes_that_the_run_did_not_read(review, name, capsys):
    Path("notes.jsonl").write_text('{"id": "a", "text": "Something else."}\n')
    assert review("-o", name, notes="notes.jsonl") == 1
    assert "not the same input" in capsys.readouterr().err
    assert not Path(name).exists()


def test_review_writes_equal_sentences_as_jsonl_and_brat(review_scopes):
    assert review_scopes() == review_scopes("-o", "brat") == review_scopes("-o", "2.jsonl", "--limit", 2) == 0
    lines, brat = read_gold("review.jsonl"), read_gold("brat")
    assert sorted(lines.documents, key=lambda document: document.id) == brat.documents
    assert [(document.id, document.text) for document in brat.documents] == [
        ("a:13", "Denies chest pain or fever."),
        ("c:0", "No rash."),
        ("c:9", "No cough."),
    ]
    assert brat.documents[0].annotations[0].scope == (0, 26)
    assert len(read_gold("2.jsonl").documents) == 2
