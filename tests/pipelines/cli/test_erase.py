import shutil
from itertools import count
from pathlib import Path

import pytest

from negscope_core.errors import OutputError
from negscope_core.storage import filesystem
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder
from tests.pipelines.archives import (
    annotate_in_process,
    call_before_change,
    read_output_ids,
    read_output_lines,
    read_summary,
    save_notes,
)

ANNOTATE = ("in", "-o", "out", "--keep", "patient", "--terms", "terms.txt", "--snippets")


@pytest.fixture(autouse=True)
def annotated_archive(in_tmp_path):
    Path("terms.txt").write_text("fever")
    notes = [{"id": f"note{n}", "patient": 7000 + n // 2, "text": f"No fever or rash{n}."} for n in range(6)]
    save_notes("in/day1.jsonl", *notes)
    annotate_in_process(*ANNOTATE)


def erase_values(content, *options, output="out"):
    Path("list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli.run_command(["erase", output, "--ids", "list.csv", *options])


def find_files_with(word):
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    return [path for path in files if word in path.name or word.encode() in path.read_bytes()]


def read_current_numbers():
    return [int(note.id.removeprefix("note")) for _, note in OutputFolder("out").with_notes(["in"])]


def test_erase_removes_every_version_from_shards_exports_and_report(capsys):
    save_notes(
        "in/day2.jsonl", {"id": "note1", "patient": 7000, "text": "No rash1."}, {"id": "note1", "text": 5}
    )
    annotate_in_process(*ANNOTATE, status=3)
    assert cli.run_command(["export", "out", "--to", "csv"]) == cli.run_command(["report", "out"]) == 0
    assert cli.run_command(["export", "out", "--to", "brat", "--input", "in"]) == 0
    assert len(find_files_with("note1")) > 4
    assert erase_values("note1\nnote9\n") == 0
    printed = capsys.readouterr().out
    assert "Erased 3 records" in printed and "No record has 1 of the 2 values" in printed
    assert find_files_with("note1") == find_files_with("rash1") == []
    assert Path("out/export/brat/note0.ann").exists()
    assert read_current_numbers() == [0, 2, 3, 4, 5]
    summary = read_summary("out")
    assert summary["documents"] == {"read": 5, "annotated": 5, "rejected": 0}
    assert summary["counts"]["mentions"] == OutputFolder("out").counts()["mentions"] == 5
    assert summary["rejects"] == {}


@pytest.mark.parametrize(
    "content",
    [
        "note1\nnote2",
        '\ufeff\r\n"note1"\r\n\r\n note2 \r\n',
        "note1\rnote2\r".encode("utf-16"),
        "Note ID\nnote1\nnote2\n",
        "reason;ID\nwithdrew;note1\n;\nmisfiled;note2\n",
        "Withdrawn in May\n\nid,reason\nnote1,withdrew\nnote2,misfiled\n",
    ],
)
def test_erase_reads_list_as_users_save_it(content, capsys):
    assert erase_values(content) == 0
    assert read_current_numbers() == [0, 3, 4, 5]
    assert "No record has" not in capsys.readouterr().out


def test_erase_by_field_survives_new_files_and_overwrite():
    assert erase_values("7001", "--by", "patient") == 0
    annotate_in_process(*ANNOTATE)
    assert read_summary("out")["shards"]["written"] == 0
    # note0 was filed under the wrong patient, so its first version must not become current again.
    save_notes("in/day2.jsonl", *({"id": f"note{n}", "patient": "7001", "text": "Well."} for n in (0, 9)))
    for options in ([], ["--overwrite"]):
        annotate_in_process(*ANNOTATE, *options)
        assert read_current_numbers() == [1, 4, 5]
        assert find_files_with('"patient":7001') == find_files_with("note9") == []
    annotate_in_process("in", "-o", "out", "--overwrite", status=1)


def test_erase_follows_note_whose_generated_id_shifts():
    save_notes("table.jsonl", *({"text": text} for text in ("One.", "Two.", "Three.")))
    annotate_in_process("table.jsonl", "-o", "rows")
    assert erase_values("table.jsonl:2", output="rows") == 0
    save_notes("table.jsonl", *({"text": text} for text in ("Two.", "Three.")))
    annotate_in_process("table.jsonl", "-o", "rows")
    assert [note.text for _, note in OutputFolder("rows").with_notes(["table.jsonl"])] == ["Three."]


def test_erase_missing_inputs_keeps_other_files_and_retractions():
    Path("in/day2.csv").write_text("id,patient,iserror,text\nnote0,1,1,Wrong.\nnote8,1,,Well.\n")
    for number in range(100, 230):
        Path(f"in/note{number}.txt").write_text(f"No fever {number}.")
    annotate_in_process(*ANNOTATE, status=3)
    for name in ("day2.csv", "note101.txt"):
        Path("in", name).unlink()
    assert cli.run_command(["erase", "out", "--missing-inputs"]) == 0
    expected = [1, 2, 3, 4, 5, 100, *range(102, 230)]
    assert sorted(read_current_numbers()) == expected
    assert OutputFolder("out").counts()["mentions"] == len(expected)
    annotate_in_process(*ANNOTATE)
    assert sorted(read_current_numbers()) == expected
    assert read_summary("out")["inputs"]["not_named"]["count"] == 0


@pytest.mark.parametrize("command", ["erase", "annotate"])
def test_erase_interrupted_at_any_step_is_finished_by_next_command(command, monkeypatch):
    def fail_write():
        raise OutputError("the disk failed")

    shutil.copytree("out", "original")
    expected = [line for line in read_output_lines("out") if b"note1" not in line]
    for change_number in count(3):  # the second change records the list
        shutil.rmtree("out")
        shutil.copytree("original", "out")
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "remove_file"):
                patch.setattr(filesystem, name, getattr(filesystem, name))
            call_before_change(change_number, fail_write)()
            if erase_values("note1") == 0:
                break
        if command == "erase":
            assert erase_values("note1") == 0
        else:
            annotate_in_process(*ANNOTATE)
        assert read_output_lines("out") == expected
        assert read_current_numbers() == [0, 2, 3, 4, 5]
        assert read_summary("out")["counts"]["mentions"] == 5
    assert change_number > 7


def test_erase_removes_damaged_shard():
    path = next(Path("out/annotations").iterdir())
    path.write_bytes(path.read_bytes()[:-1])
    assert erase_values("note1") == 0
    assert find_files_with("note1") == []
    annotate_in_process(*ANNOTATE)
    assert read_current_numbers() == [0, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["out"], 2, "either --ids FILE or --missing-inputs"),
        (["out", "--missing-inputs", "--by", "patient"], 2, "--by goes with --ids"),
        (["out", "--ids", "terms.txt", "--by", "mrn"], 2, "the choices are id, patient"),
        (["out", "--ids", "empty.txt"], 1, "lists nothing"),
        (["in", "--ids", "terms.txt"], 1, "not an output directory"),
    ],
)
def test_erase_refuses_invalid_arguments(arguments, status, message, capsys):
    Path("empty.txt").write_text("id\n")
    assert cli.run_command(["erase", *arguments]) == status
    assert message in capsys.readouterr().err
    assert len(read_output_ids("out")) == 6
