import gzip
import os
import shutil
from pathlib import Path

import pytest

from negscope_core.storage import filesystem
from negscope_pipelines.output import OutputFolder
from tests.pipelines.archives import (
    encode_jsonl,
    make_notes,
    read_output_ids,
    read_output_lines,
    read_summary,
    run_annotate,
)


@pytest.fixture(autouse=True)
def input_archive(in_tmp_path):
    Path("in").mkdir()
    Path("in/a.jsonl").write_bytes(encode_jsonl(make_notes(0, 100)))
    Path("in/b.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(make_notes(100, 200))))
    assert run_annotate("in", "-o", "in/out").status == 0


def run_again(*inputs):
    """Return the number of records that the run had to read."""
    assert run_annotate(*inputs or ["in"], "-o", "in/out").status == 0
    return read_summary("in/out")["new"]["documents"]["read"]


def make_ids(*ranges):
    return sorted(f"n{number}" for bounds in ranges for number in range(*bounds))


def test_plan_annotates_only_new_and_changed_files():
    os.utime("in/b.jsonl.gz", (0, 0))
    assert run_again() == 0
    Path("in/c.jsonl").write_bytes(encode_jsonl(make_notes(200, 205)))
    Path("in/a.jsonl").write_bytes(encode_jsonl(make_notes(0, 30)))
    assert run_again() == 35
    assert read_output_ids("in/out") == make_ids((0, 30), (100, 205))
    assert read_summary("in/out")["documents"]["read"] == 135


def test_plan_detects_change_with_equal_size_and_time():
    before = os.stat("in/a.jsonl")
    Path("in/a.jsonl").write_bytes(encode_jsonl(make_notes(0, 100)).replace(b'"n7"', b'"x7"'))
    os.utime("in/a.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_again() == 100 and "x7" in read_output_ids("in/out")


def test_plan_retains_shards_of_unnamed_inputs():
    assert run_again("in/a.jsonl") == 0
    summary = read_summary("in/out")
    assert (summary["documents"]["read"], summary["inputs"]["not_named"]["count"]) == (100, 1)
    assert read_output_ids("in/out") == make_ids((0, 200))


def test_plan_replaces_renamed_and_compressed_inputs():
    Path("in/b.jsonl.gz").rename("in/renamed.jsonl.gz")
    Path("in/a.jsonl.gz").write_bytes(gzip.compress(Path("in/a.jsonl").read_bytes()))
    Path("in/a.jsonl").unlink()
    run_again()
    assert read_output_ids("in/out") == make_ids((0, 200))


def test_plan_rewrites_deleted_truncated_and_uncommitted_shards():
    before = read_output_lines("in/out")
    first, second, *_, last = sorted(Path("in/out/annotations").iterdir())
    first.unlink()
    second.write_bytes(second.read_bytes()[:-5])
    Path("in/out/state/shards", last.stem + ".json").write_text("{")
    run_again()
    assert (read_output_lines("in/out"), read_summary("in/out")["shards"]["written"]) == (before, 3)


def test_plan_rewrites_shard_altered_at_equal_size():
    expected = read_output_lines("in/out")
    path = min(Path("in/out/annotations").iterdir())
    path.write_bytes(path.read_bytes().replace(b'"n0"', b'"x0"'))
    run_again()
    assert (read_output_lines("in/out"), read_summary("in/out")["shards"]["written"]) == (expected, 1)


def test_plan_keeps_deleted_note_when_equal_file_appears_elsewhere():
    filesystem.write_bytes("in/patient1/note.txt", b"Normal.")
    os.utime("in/patient1/note.txt", (1, 1))
    run_again()
    Path("in/patient1/note.txt").unlink()
    filesystem.write_bytes("in/patient2/note.txt", b"Normal.")
    run_again()
    assert read_output_ids("in/out")[-2:] == ["patient1/note", "patient2/note"]


def test_plan_recognizes_directory_moved_without_times():
    for number in range(4):
        filesystem.write_bytes(f"old/{number}.txt", f"Day {number}.".encode())
        os.utime(f"old/{number}.txt", (1, 1))
    run_again("old")
    shutil.copytree("old", "new", copy_function=shutil.copyfile)
    shutil.rmtree("old")
    run_again("new")
    assert read_output_ids("in/out") == [*"0123", *make_ids((0, 200))]


@pytest.mark.parametrize("content", ['{"patients": 12}', "12 patients"])
def test_plan_refuses_foreign_summary(content):
    filesystem.write_bytes("study/summary.json", content.encode())
    result = run_annotate("in", "-o", "study", "--overwrite")
    assert result.status == 1 and "not written by negscope" in result.message
    assert Path("study/summary.json").read_text() == content


def test_plan_refuses_other_settings_and_overwrite_keeps_user_files():
    Path("terms.txt").write_text("fever")
    Path("in/out/annotations/mine.txt").touch()
    refused = run_annotate("in/a.jsonl", "-o", "in/out", "--terms", "terms.txt")
    assert refused.status == 1 and "different terms" in refused.message
    assert "different model" in run_annotate("in", "-o", "in/out", "--model", "biomedical").message
    assert len(list(OutputFolder("in/out").records())) == 200
    assert run_annotate("in/a.jsonl", "-o", "in/out", "--terms", "terms.txt", "--overwrite").status == 0
    assert read_output_ids("in/out") == make_ids((0, 100)) and Path("in/out/annotations/mine.txt").exists()
    Path("terms.txt").write_text("cough")
    assert "different terms" in run_annotate("in", "-o", "in/out", "--terms", "terms.txt").message


def test_plan_skips_output_directory_among_inputs():
    assert run_annotate("in", "-o", "second").status == 0
    assert read_output_ids("second") == make_ids((0, 200))


def test_plan_groups_small_files_and_keeps_deleted_group_members():
    for number in range(200, 500):
        Path(f"in/n{number}.txt").write_text("Normal.")
    assert run_again() == 300
    assert read_summary("in/out")["shards"]["written"] == 75
    Path("in/n201.txt").unlink()
    Path("in/n202.txt").write_text("No fever.")
    Path("in/n499.txt").rename("in/n500.txt")
    assert run_again() == 3 + 4
    assert read_output_ids("in/out") == make_ids((0, 499), (500, 501))
    assert read_summary("in/out")["repeated_ids"] == run_again() == 0
    assert sum(b"negation" in line for line in read_output_lines("in/out") if b'"n202"' in line) == 1
