from pathlib import Path

import pytest

from negscope_core.storage import filesystem
from negscope_pipelines import cli
from tests.pipelines.archives import annotate_in_process, save_notes

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def list_derived_files():
    return {path.as_posix() for path in (*Path("out/export").rglob("*.*"), *Path("out").glob("*.html"))}


def test_annotate_removes_derived_files_only_when_results_change():
    save_notes("in/a.jsonl", ("a", "No fever."))
    annotate_in_process("in", "-o", "out")
    assert cli.run_command(["export", "out", "--to", "brat", "--input", "in"]) == 0
    Path("out/export/sheet.csv").write_text("corrections")
    user_files = list_derived_files()
    for options in (["csv"], ["parquet"], ["omop", "--input", "in"]):
        assert cli.run_command(["export", "out", "--to", *options]) == 0
    assert cli.run_command(["report", "out"]) == 0
    Path("out/export/.findings.csv.0123abcd.partial").touch()
    all_files = list_derived_files()
    annotate_in_process("in", "-o", "out")
    assert list_derived_files() == all_files > user_files
    save_notes("in/b.jsonl", ("b", "No cough."))
    annotate_in_process("in", "-o", "out")
    assert list_derived_files() == user_files


def test_annotate_keeps_foreign_report_and_evaluation():
    for name in ("report.html", "evaluation.json"):
        filesystem.write_bytes(f"out/{name}", b"mine")
    save_notes("in/a.jsonl", ("a", "No fever."))
    for _ in range(2):
        annotate_in_process("in", "-o", "out", "--overwrite")
    assert Path("out/report.html").read_text() == Path("out/evaluation.json").read_text() == "mine"
