import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import pytest

from negscope_core.data.records import Document
from negscope_core.errors import InputError, OutputError
from negscope_core.readers.in_memory import create_memory_source
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.driver import run_job
from negscope_pipelines.output import OutputFolder
from tests.pipelines.archives import encode_jsonl, make_notes, run_annotate

NOTES = make_notes(0, 230)


@pytest.fixture
def output(in_tmp_path):
    Path("in").mkdir()
    Path("in/a.jsonl").write_bytes(b"oops\n" + encode_jsonl(NOTES[:100]))
    for note in NOTES[100:]:
        Path(f"in/{note['id']}.txt").write_text(note["text"])
    run_annotate("in", "-o", "out")
    return OutputFolder("out")


def test_with_notes_finds_moved_input(output):
    shutil.move("in", "moved")
    pairs = [(record["id"], note.text) for record, note in output.with_notes(["moved"])]
    assert pairs == [(note["id"], note["text"]) for note in NOTES]
    assert [record["id"] for record in output.records()] == [note["id"] for note in NOTES]
    assert [reject.position for reject in output.rejects()] == ["line 1"]
    assert output.history() == [output.summary]


def test_with_notes_refuses_changed_input_unless_partial(output):
    Path("in/n101.txt").write_text("Changed.")
    with pytest.raises(InputError, match=r"n101\.txt is missing or has changed"):
        output.with_notes(["in"])
    pairs = [(record["id"], note.text) for record, note in output.with_notes(["in"], partial=True)]
    assert pairs == [(note["id"], note["text"]) for note in NOTES if note["id"] != "n101"]


def test_reader_refuses_altered_unfinished_or_foreign_directory(output):
    next(Path("out/annotations").iterdir()).unlink()
    with pytest.raises(OutputError, match="missing or altered"):
        next(output.records())
    Path("out/summary.json").unlink()
    with pytest.raises(OutputError, match="has not finished"):
        OutputFolder("out")
    with pytest.raises(OutputError, match="not an output directory"):
        OutputFolder("in")


def test_records_refuses_shard_altered_at_equal_size(output):
    path = min(Path("out/annotations").iterdir())
    path.write_bytes(path.read_bytes().replace(b'"n0"', b'"x0"'))
    with pytest.raises(OutputError, match="damaged or altered"):
        next(output.records())


def test_current_shards_are_picklable_and_hold_every_record(output):
    shards = pickle.loads(pickle.dumps(output.current_shards))
    lines = b"".join(shard.read_bytes() for shard in shards).splitlines()
    assert list(map(json.loads, lines)) == list(output.records())
    assert len(lines) == output.record_count == len(NOTES)


def test_run_job_reuses_scorer_counts(in_tmp_path):
    source = create_memory_source("gold", [Document(**note) for note in NOTES])
    job = Job("out", scorer=lambda model, batch: {"documents": len(batch.documents)}, scorer_key="test")
    results = [run_job([source], job, RunnerOptions()) for _ in range(2)]
    assert [result.scores for result in results] == [Counter(documents=230)] * 2
    assert results[1].summary["shards"] == {"written": 0, "reused": 1}
    assert len(list(OutputFolder("out").with_notes([source]))) == 230
