import json
from pathlib import Path

import pytest

from negscope_core.corpora.gold import read_gold
from negscope_core.evaluate.in_process import evaluate
from negscope_core.evaluate.scores import score
from negscope_pipelines.cli import run_command

TEXT = "Denies chest pain or fever. Zanzibar rash."
DENIES = {"kind": "negation", "cue": [[0, 6]], "scope": [0, 26], "targets": [[7, 17], [21, 26]]}
UNKNOWN_CUE = {"kind": "negation", "cue": [[28, 36]], "scope": [28, 41], "targets": [[37, 41]]}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_gold(count, annotations=(DENIES, UNKNOWN_CUE), padding=""):
    labels = {"annotations": annotations, "mentions": [{"start": 21, "end": 26, "negated": True}]}
    lines = [json.dumps({"id": f"n{number}", "text": TEXT + padding, **labels}) for number in range(count)]
    Path("gold.jsonl").write_text("\n".join(lines))


def run_evaluate(*options, workers=1):
    assert run_command(["evaluate", "gold.jsonl", "-o", "out", "--workers", str(workers), *options]) == 0
    return json.loads(Path("out/evaluation.json").read_text())


def test_evaluate_matches_in_process_scores_and_stores_no_text(clinical, capsys):
    write_gold(30, padding=" She walks." * 2000)
    scores = run_evaluate()
    expected = score(evaluate(clinical, read_gold("gold.jsonl").documents), intervals=True)
    assert {key: scores[key] for key in expected} == expected
    assert (scores["overall"]["pcs"], scores["mentions"]["negated"]["f1"]) == (50, 100)
    assert len(list(Path("out/annotations").iterdir())) > 1
    assert "PCS" in capsys.readouterr().out
    assert not any(b"anzibar" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


def test_evaluate_reuses_counts_until_the_gold_changes():
    write_gold(3)
    first = run_evaluate()
    assert run_evaluate() | {"run": first["run"]} == first
    assert json.loads(Path("out/summary.json").read_text())["shards"] == {"written": 0, "reused": 1}
    write_gold(2, [DENIES])
    corrected = run_evaluate()
    assert (corrected["documents"], corrected["overall"]["pcs"]) == (2, 100)


def test_evaluate_accepts_gold_cues_pcs2_and_operators(capsys):
    write_gold(2)
    scores = run_evaluate("--gold-cues", "--pcs2", "--operator", "overlap(1,3)")
    assert scores["overall"]["cue_recall"] == 100
    assert scores["overall"]["pcs2"] >= scores["overall"]["pcs"] >= 50
    assert list(scores["operators"]["all_occurrences"]) == ["overlap(1,3)"]
    assert "overlap(1,3)" in capsys.readouterr().out


def test_evaluate_counts_invalid_annotations_and_succeeds():
    write_gold(1, [DENIES, DENIES | {"scope": [7, 26]}])
    problems = run_evaluate()["gold_problems"]
    assert (problems["count"], problems["first"][0]["record"]) == (1, "line 1, annotation 2")


def test_evaluate_accepts_custom_and_kept_fields():
    Path("gold.jsonl").write_text(
        json.dumps({"ROW_ID": 7, "ward": "B", "note": TEXT, "annotations": [UNKNOWN_CUE]})
    )
    errors = run_evaluate("--text-field", "note", "--id-field", "row_id", "--keep", "ward")["errors"]
    assert {error["id"] for error in errors} == {"7"}
    assert json.loads(next(Path("out/annotations").iterdir()).read_text())["ward"] == "B"
    assert run_command(["review", "out", "--input", "gold.jsonl"]) == 0
    assert read_gold("review.jsonl").documents[0].id == "7:0"


def test_evaluate_dry_run_writes_nothing(capsys):
    write_gold(1)
    assert run_command(["evaluate", "gold.jsonl", "-o", "out", "--dry-run"]) == 0
    assert "Estimate" in capsys.readouterr().out
    assert not Path("out").exists()


def test_evaluate_gold_cues_requires_annotations(capsys):
    write_gold(1, None)
    assert run_command(["evaluate", "gold.jsonl", "-o", "out", "--gold-cues"]) == 2
    assert "only mentions" in capsys.readouterr().err
