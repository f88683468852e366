"""What earlier versions wrote still opens. If one of these fails, fix the code and not the fixture."""

import json
import re
import shutil
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import negscope_core
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.manifests import RESULTS_REVISION
from tests.data.released.rebuild import ANNOTATE, BUILD_DIRECTORY, RELEASED_DIRECTORY
from tests.pipelines.archives import read_output_ids, read_output_lines, read_summary, save_notes


@pytest.fixture(autouse=True, params=sorted(RELEASED_DIRECTORY.glob("[0-9]*")), ids=lambda path: path.name)
def released_files(request, tmp_path, monkeypatch):
    """The release's files as if they had been made in this directory, read by a later version."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for manifest in Path("output/state/shards").glob("*.json"):
        manifest.write_text(re.sub(f'"[^"]*{BUILD_DIRECTORY}/', f'"{tmp_path}/', manifest.read_text()))
    for name, module in list(sys.modules.items()):
        if name.startswith("negscope_") and "__version__" in vars(module):
            monkeypatch.setattr(module, "__version__", "99.0.0")


def test_released_output_opens():
    output = OutputFolder("output")
    assert sorted(record["id"] for record in output.records()) == read_output_ids("output")
    assert output.summary["documents"] == {"read": 21, "annotated": 20, "rejected": 1}
    assert [reject.reason for reject in output.rejects()] == ["not valid JSON"]
    assert output.history() == [output.summary]


@pytest.mark.parametrize(
    ("deleted_pattern", "written"), [("nothing", 0), ("*-000001.*", 3), ("[abc]-*-000000.*", 3)]
)
def test_released_output_resumes_with_missing_shards_only(deleted_pattern, written):
    before = read_output_ids("output")
    for path in list(Path("output").rglob(deleted_pattern)):
        path.unlink()
    assert cli.run_command([*ANNOTATE, "--workers", "1"]) == 3
    assert read_summary("output")["negscope"] == "99.0.0"
    assert read_summary("output")["shards"] == {"written": written, "reused": 8 - written}
    assert (read_output_ids("output"), len(read_output_lines("output", "rejects"))) == (before, 1)
    assert len(list(OutputFolder("output").with_notes(["notes"]))) == 20


def test_released_shards_are_migrated_and_reported_as_outdated(capsys):
    expected = read_output_lines("output")
    assert cli.run_command([*ANNOTATE, "--workers", "1"]) == 3
    assert read_output_lines("output") == expected
    assert not list(Path("output/state/shards").glob("*.ids"))
    is_outdated = (
        json.loads(min(Path("output/state/shards").glob("*.json")).read_text())["revision"] < RESULTS_REVISION
    )
    assert ('"event": "outdated"' in capsys.readouterr().err) == is_outdated
    assert list(OutputFolder("output").records()) == sorted(
        map(json.loads, expected), key=lambda record: record["id"]
    )


def test_released_notes_can_be_amended_and_erased():
    save_notes("notes/later.jsonl", {"id": "001", "text": "No fever.", "ward": "5E"})
    Path("ids.txt").write_text("005")
    assert cli.run_command(["erase", "output", "--ids", "ids.txt"]) == 0
    assert cli.run_command([*ANNOTATE, "--workers", "1"]) == 3
    notes = {note.id: note.text for _, note in OutputFolder("output").with_notes(["notes"])}
    assert (notes["001"], "005" in notes, OutputFolder("output").record_count) == ("No fever.", False, 19)


def test_released_output_exports_and_reports():
    mentions = sum(len(json.loads(line)["mentions"]) for line in read_output_lines("output"))
    assert cli.run_command(["export", "output", "--to", "parquet"]) == 0
    assert len(pq.read_table("output/export/findings.parquet")) == mentions > 0
    assert cli.run_command(["export", "output", "--to", "omop", "--input", "notes"]) == 0
    assert Path("output/export/note_nlp.csv").read_text().count("negated=") == mentions
    assert cli.run_command(["report", "output", "--input", "notes"]) == 0
    assert "not valid JSON" in Path("output/report.html").read_text()


def test_released_model_reproduces_its_annotations():
    """Nearly: sentences and headings may improve, but weights under changed features would find noise."""

    def describe_annotations(id, record):
        model_annotations = (item for item in record["annotations"] if "source" not in item)
        return {
            str((id, item["kind"], item["cue"], item["scope"], item["targets"])) for item in model_annotations
        }

    model = negscope_core.load("model")
    stored, current = set(), set()
    for record, note in OutputFolder("output").with_notes(["notes"]):
        stored |= describe_annotations(note.id, record)
        current |= describe_annotations(note.id, model.annotate(note.text).to_dict())
    assert len(stored) > 20
    assert len(stored & current) >= 0.9 * len(stored | current)
