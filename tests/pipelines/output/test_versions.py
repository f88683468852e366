import csv
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from negscope_core.data.records import Document, Retraction
from negscope_core.errors import OutputError
from negscope_core.readers.in_memory import create_memory_source
from negscope_core.storage import filesystem
from negscope_pipelines import cli
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.driver import run_job
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.output import OutputFolder, versions
from tests.pipelines.archives import annotate_in_process, read_summary, save_notes

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(autouse=True)
def cached_model_files(monkeypatch):
    monkeypatch.setattr(ModelSpec, "_load_files", cache(ModelSpec._load_files))


def read_current_notes(output="out", inputs=("in",)):
    return sorted((note.id, note.text) for _, note in OutputFolder(output).with_notes(inputs))


def annotate_sources(output, *sources):
    return run_job(sources, Job(output), RunnerOptions(worker_count=1)).summary


def test_export_uses_amendment_and_omits_retracted_note(capsys):
    Path("terms.txt").write_text("pneumonia")
    save_notes("in/notes.jsonl", *((id, "Has pneumonia.") for id in "abc"), modified=1)
    annotate_in_process("in", "-o", "out", "--terms", "terms.txt")
    Path("in/amendments.csv").write_text("id,iserror,text\na,,No pneumonia.\nb,1,Has pneumonia.\n")
    annotate_in_process("in", "-o", "out", "--terms", "terms.txt", status=3)
    assert '"event": "repeated_ids"' in capsys.readouterr().err
    assert cli.run_command(["export", "out", "--to", "csv"]) == 0
    rows = csv.DictReader(Path("out/export/findings.csv").read_text().splitlines())
    assert [(row["id"], row["status"]) for row in rows] == [("a", "negated"), ("c", "present")]
    assert OutputFolder("out").counts()["mentions"] == 2
    assert OutputFolder("out", all_versions=True).record_count == 4
    notes = read_summary("out")["notes"]
    assert (notes["current"], notes["superseded"], notes["retracted"]) == (2, 1, 1)

    Path("in/notes.jsonl").touch()
    annotate_in_process("in", "-o", "out", "--terms", "terms.txt", status=3)
    assert read_current_notes() == [("a", "No pneumonia."), ("c", "Has pneumonia.")]


DELIVERY = st.tuples(
    st.sampled_from("abc"), st.integers(0, 2), st.sampled_from(["note", "two fields", "deletion"])
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(DELIVERY, min_size=1, max_size=4), min_size=2, max_size=3), st.randoms())
def test_resolve_versions_matches_reference_in_any_order_of_runs(files, random):
    sources, history = [], {}
    for day, deliveries in enumerate(files):
        records = []
        for row, (id, version, kind) in enumerate(deliveries):
            text_fields = {"note": [None], "two fields": [{"field": "x"}, {"field": "y"}], "deletion": []}[
                kind
            ]
            notes = [Document(id, f"{day} {row}", None, fields, version=version) for fields in text_fields]
            records += notes or [Retraction("", "", "deleted", id, version, is_deletion=True)]
            history.setdefault(id, []).append((version, notes))
        sources.append(create_memory_source(f"day{day}", records))
    expected = []
    for deliveries in history.values():
        highest = max(version for version, _ in deliveries)
        expected += [notes for version, notes in deliveries if version in (0, highest)][-1]
    output = tempfile.mkdtemp(dir=".")
    for source in random.sample(sources, len(sources)):
        summary = annotate_sources(output, source)
    assert read_current_notes(output, sources) == sorted((note.id, note.text) for note in expected)
    assert (summary["notes"]["current"], summary["documents"]["rejected"]) == (len(expected), 0)


def test_resolve_versions_dates_deletion_by_its_export():
    deletions = [Retraction("", "", "deleted", id, is_deletion=True) for id in ("deleted", "restored")]
    records_by_location = {
        "b/notes": [Document("other", "Second.", version=2)],
        "b/deleted/bundle": deletions,
        "c/notes": [Document(id, "First.", version=1) for id in ("deleted", "restored")],
        "a/notes": [Document("restored", "Third.", version=3)],
    }
    sources = [create_memory_source(*item) for item in records_by_location.items()]
    annotate_sources("out", *sources[:3])
    assert read_current_notes("out", sources) == [("other", "Second.")]
    annotate_sources("out", sources[3])
    assert read_current_notes("out", sources) == [("other", "Second."), ("restored", "Third.")]


def test_resolve_versions_separates_namespaces_over_several_passes(monkeypatch):
    monkeypatch.setattr(versions, "_MAX_HASHES_PER_PASS", 5)
    ids = [f"n{number}" for number in range(10)]
    first = create_memory_source(
        "1", [Document(id, "Old.", id_namespace=name) for id in ids for name in "xy"]
    )
    second = create_memory_source("2", [Document(id, "New.", id_namespace="x") for id in ids])
    annotate_sources("out", first, second)
    assert read_current_notes("out", [first, second]) == [
        (id, text) for id in ids for text in ("New.", "Old.")
    ]


@pytest.mark.parametrize("first_number", [0, 1])
def test_records_refuses_row_number_ids(first_number, capsys):
    for name in "ab":
        save_notes(f"in/{name}.jsonl", *((row, f"{name} {row}") for row in range(first_number, 5)))
    annotate_in_process("in", "-o", "out")
    assert '"event": "row_number_ids"' in capsys.readouterr().err
    with pytest.raises(OutputError, match=r"a\.jsonl and .*b\.jsonl are only row numbers"):
        next(OutputFolder("out").records())
    assert OutputFolder("out", all_versions=True).record_count == 2 * (5 - first_number)


def test_records_accepts_repeated_export_with_sequential_ids():
    save_notes("in/1.jsonl", *((row, f"Day {row}.") for row in range(1, 9)))
    expected = [(str(row), "Amended." if row < 4 else f"Day {row}.") for row in range(1, 10)]
    save_notes("in/2.jsonl", *expected)
    annotate_in_process("in", "-o", "out")
    assert read_current_notes() == expected


@pytest.mark.parametrize(("id_field", "note_count"), [("id", 60), ("patient_id", 4)])
def test_records_keeps_notes_that_share_patient_id(id_field, note_count, capsys):
    save_notes("in/a.jsonl", *({id_field: f"p{row % 2}", "text": f"Day {row}."} for row in range(note_count)))
    annotate_in_process("in", "-o", "out", "--id-field", id_field)
    assert '"event": "shared_ids"' in capsys.readouterr().err
    assert len(read_current_notes()) == note_count


def test_records_counts_copied_archive_once(capsys):
    save_notes("in/table.jsonl", {"text": "One."}, {"text": "Two."})
    for number in range(4):
        filesystem.write_bytes(f"in/patient{number}/note.txt", f"Day {min(number, 2)}.".encode())
    annotate_in_process("in", "-o", "out")
    expected = read_current_notes()
    assert len(expected) == 6 and "copies" not in capsys.readouterr().err
    shutil.copytree("in", "backup", copy_function=shutil.copyfile)
    annotate_in_process("backup", "-o", "out")
    assert '"event": "copies"' in capsys.readouterr().err
    assert read_current_notes() == expected
