"""Cases of state version 1 that tests/data/released does not have."""

import json
from pathlib import Path

import pytest

from negscope_pipelines.output import OutputFolder
from tests.pipelines.archives import annotate_in_process, read_output_ids

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def convert_to_state_version_1(dropped_name=None):
    for path in Path("out/state/shards").glob("*.json"):
        manifest = json.loads(path.read_text())
        del manifest["digests"], manifest["removing"], manifest["revision"], manifest["sizes"]["index"]
        for member in manifest["members"]:
            del member["erased"], member["delivered"], member["retractions"]
            member["dropped"] = member["name"] == dropped_name
        manifest["sizes"]["ids"] = 8 * sum(member["annotated"] for member in manifest["members"])
        path.with_suffix(".ids").write_bytes(bytes(manifest["sizes"]["ids"]))
        path.with_suffix(".index").unlink()
        path.write_text(json.dumps(manifest))


def test_version_1_shards_apply_amendments_and_retractions():
    Path("in").mkdir()
    Path("in/1.csv").write_text("id,iserror,x,y\na,,Old.,Old.\nb,,Old.,Old.\nc,,Old.,Old.\n")
    Path("in/2.csv").write_text("id,iserror,x,y\nb,1,,\na,,New x.,New y.\n")
    arguments = ("in", "-o", "out", "--text-field", "x", "--text-field", "y")
    annotate_in_process(*arguments, status=3)
    convert_to_state_version_1()
    for _ in ("before the migration", "after it"):
        notes = [(note.id, note.text) for _, note in OutputFolder("out").with_notes(["in"])]
        assert notes == [("c", "Old."), ("c", "Old."), ("a", "New x."), ("a", "New y.")]
        annotate_in_process(*arguments, status=3)
        assert OutputFolder("out").summary["shards"]["written"] == 0


def test_update_shard_finishes_removal_that_version_1_started():
    Path("in").mkdir()
    for number in range(128):
        Path(f"in/{number:03}.txt").write_text(f"Day {number}.")
    annotate_in_process("in", "-o", "out")
    convert_to_state_version_1(dropped_name="000.txt")
    path = min(Path("out/annotations").iterdir())
    path.write_bytes(path.read_bytes().partition(b"\n")[2])
    Path("in/001.txt").unlink()
    annotate_in_process("in", "-o", "out")
    assert read_output_ids("out") == sorted(record["id"] for record in OutputFolder("out").records())
    assert read_output_ids("out") == [f"{number:03}" for number in range(128)]
