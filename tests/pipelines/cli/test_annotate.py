import bz2
import csv
import gzip
import json
import os
import pty
import re
import stat
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import apache_beam  # noqa: F401 - so that no forked worker has to import it
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from negscope_core import __version__
from negscope_core.model import Model
from negscope_core.text.language import FOREIGN_LANGUAGE
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder
from tests.pipelines.archives import (
    SPANISH_TEXT,
    annotate_in_process,
    encode_jsonl,
    make_notes,
    read_output_ids,
    read_output_lines,
    read_summary,
    run_annotate,
    save_notes,
)

pytestmark = pytest.mark.usefixtures("in_tmp_path")
NOTES = make_notes(0, 150)


def save_in_every_format(directory):
    directory.mkdir()
    (directory / "notes.jsonl").write_bytes(encode_jsonl(NOTES))
    (directory / "notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(NOTES)))
    with bz2.open(directory / "notes.csv.bz2", "wt", encoding="utf-16", newline="") as stream:
        csv.writer(stream).writerows([("ROW_ID", "TEXT"), *(note.values() for note in NOTES)])
    pq.write_table(pa.Table.from_pylist(NOTES), directory / "notes.parquet", row_group_size=100)
    # An attachment without data is a reject, so an empty note is a byte-order mark.
    attachments = [
        {"attachment": {"data": b64encode(note["text"].encode("utf-8-sig")).decode()}} for note in NOTES
    ]
    (directory / "fhir.ndjson").write_bytes(
        encode_jsonl(
            {"resourceType": "DocumentReference", "id": note["id"], "content": [attachment]}
            for note, attachment in zip(NOTES, attachments, strict=True)
        )
    )
    for note in NOTES:
        (directory / f"{note['id']}.txt").write_text(note["text"])


def test_annotate_matches_python_api_in_every_format(clinical):
    save_in_every_format(Path("in"))
    assert run_annotate("in", "-o", "out", "--workers", 3).status == 0
    expected = [{"id": note["id"], **clinical.annotate(note["text"]).to_dict()} for note in NOTES] * 6
    assert sorted(map(json.loads, read_output_lines("out")), key=str) == sorted(expected, key=str)
    summary = read_summary("out")
    assert summary["documents"] == {"read": 900, "annotated": 900, "rejected": 0}
    assert summary["repeated_ids"] == 750
    assert summary["kinds"]["negation"] == summary["cues"]["negation"]["denies"] == 900
    assert summary["counts"]["characters"] == 6 * sum(len(note["text"]) for note in NOTES)


def test_shards_do_not_depend_on_worker_count_or_beam():
    Path("notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(NOTES)))
    run_annotate("notes.jsonl.gz", "-o", 1, "--workers", 1)
    run_annotate("notes.jsonl.gz", "-o", 3, "--workers", 3, "--runner", "DirectRunner")
    one, three = ({path.name: path.read_bytes() for path in Path(out).glob("annotations/*")} for out in "13")
    assert len(one) > 3 and one == three


def test_annotate_writes_terms_fields_kept_columns_and_snippets():
    Path("terms.txt").write_text("fever\n")
    Path("notes.csv").write_text("id,mrn,findings,impression\n007,0042,No fever.,\n")
    options = ("--text-field", "findings", "--text-field", "impression", "--keep", "mrn", "--snippets")
    assert run_annotate(".", "-o", "out", "--terms", "terms.txt", *options).status == 0
    findings, impression = map(json.loads, read_output_lines("out"))
    assert (findings["id"], findings["field"], findings["mrn"]) == ("007", "findings", "0042")
    assert [(item["text"], item["negated"]) for item in findings["mentions"]] == [("fever", True)]
    assert (impression["field"], impression["annotations"]) == ("impression", [])
    assert read_summary("out")["repeated_ids"] == 0


def test_annotate_keeps_offsets_after_surrogates_nuls_and_emoji():
    text = "\ud83d \0 😀 Denies fever."
    Path("notes.jsonl").write_bytes(encode_jsonl([{"id": "n", "text": text}]))
    assert run_annotate("notes.jsonl", "-o", "out", "--keep", "text").status == 0
    record = json.loads(read_output_lines("out")[0])
    assert [record["text"][start:end] for start, end in record["annotations"][0]["cue"]] == ["Denies"]
    assert record["text"] == text


def test_annotate_lists_skipped_files_and_rejects_unreadable_ones():
    Path("in").mkdir()
    files = {"a.txt": "ok", "scan.pdf": "", "manifest.json": '{"files": 1}', "labels.csv": "id,label\n1,2"}
    for name, content in {**files, "Patient.ndjson": '{"resourceType": "Patient"}', "empty.csv": ""}.items():
        Path("in", name).write_text(content)
    assert run_annotate("in", "-o", "out").status == 3
    skipped = read_summary("out")["inputs"]["skipped"]["files"]
    assert {Path(item["source"]).name for item in skipped} == {"scan.pdf", "manifest.json", "Patient.ndjson"}
    assert (read_output_ids("out"), read_summary("out")["rejects"]) == (["a"], {"no text field": 1})


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["gone.jsonl"], 1, "gone.jsonl: no such file"),
        (["notes.jsonl", "--text-field", "body"], 1, "no text field 'body'; the fields are id, text"),
        (["notes.jsonl", "--model", "nope"], 1, "nope; give a model"),
        (["notes.jsonl", "--keep", "id"], 2, "--keep id"),
        (["notes.jsonl", "--keep", "mnr"], 1, "no kept field 'mnr' in its first lines; the fields are"),
        (["notes.jsonl", "--encoding", "nope"], 2, "no encoding called"),
        (["notes.jsonl", "--wrokers", "2"], 2, "has an option --wrokers"),
        (["notes.jsonl", "--direct_running_mode=multi_processing"], 2, "unauthenticated ports"),
        (["notes.jsonl", "--runner", "nope"], 2, "no runner called 'nope'"),
        (["notes.jsonl", "--runner", "dask"], 2, "--scheduler"),
        (["notes.jsonl", "--dask_client_address=tcp://127.0.0.1:1"], 2, "need --runner dask"),
        (["out"], 2, "both input and output"),
    ],
)
def test_annotate_reports_invalid_arguments_in_one_line(arguments, status, message):
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES[:1]))
    result = run_annotate(*arguments, "-o", "out")
    assert (result.status, len(result.events)) == (status, 1)
    assert message in result.message


def test_annotate_writes_null_for_missing_kept_field():
    Path("in").mkdir()
    Path("in/a.jsonl").write_bytes(encode_jsonl([{"id": "a", "text": ""}]))
    Path("in/b.jsonl").write_bytes(encode_jsonl([{"id": "b", "text": "", "ward": "4W"}]))
    assert run_annotate("in", "-o", "out", "--keep", "ward").status == 0
    assert [json.loads(line)["ward"] for line in read_output_lines("out")] == [None, "4W"]


def test_annotate_logs_empty_files_and_generated_ids():
    Path("in").mkdir()
    Path("in/failed.csv").write_text("id,text\n")
    Path("in/unnamed.jsonl").write_bytes(encode_jsonl([{"accession": "A1", "text": "Clear."}]))
    messages = {event["event"]: event["message"] for event in run_annotate("in", "-o", "out").events}
    assert "failed.csv" in messages["empty"] and "unnamed.jsonl has no id field" in messages["made_up_ids"]
    assert read_summary("out")["inputs"]["empty"]["count"] == 1


def test_dry_run_prints_plan_and_writes_nothing(capsys):
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES))
    assert cli.run_command(["annotate", "notes.jsonl", "-o", "out", "--dry-run"]) == 0
    plan = capsys.readouterr().out
    assert "text: text; id: id" in plan and "Reused:    0" in plan and "Estimate:" in plan
    assert not Path("out").exists()
    cli.run_command(["annotate", "notes.jsonl", "-o", "out"])
    cli.run_command(["annotate", "notes.jsonl", "-o", "out", "--dry-run"])
    assert "Reused:    1" in capsys.readouterr().out


def test_annotate_stores_each_run_and_logs_rate_drift():
    Path("in").mkdir()
    Path("in/monday.jsonl").write_bytes(encode_jsonl(NOTES))
    run_annotate("in", "-o", "out")
    Path("in/tuesday.jsonl").write_bytes(encode_jsonl(make_notes(150, 300)) + b"oops\n" * 50)
    result = run_annotate("in", "-o", "out")
    assert [(event["rate"], event["now"]) for event in result.events if event["event"] == "jump"] == [
        ("rejected", 0.25)
    ]
    assert len(list(Path("out/runs").iterdir())) == 2


def test_annotate_and_show_reject_note_in_other_language(capsys):
    texts = {"a": "No fever.", "b": SPANISH_TEXT, "c": 404, "d": "<p>No&nbsp;cough.</p>"}
    save_notes("in/mixed.jsonl", *texts.items())
    save_notes("in/spanish.jsonl", ("e", SPANISH_TEXT))
    annotate_in_process("in", "-o", "out", status=3)
    output = OutputFolder("out")
    assert [(note.id, note.text) for _, note in output.with_notes(["in"])] == [(id, texts[id]) for id in "ad"]
    assert [reject.id for reject in output.rejects() if reject.reason == FOREIGN_LANGUAGE] == ["b", "e"]
    assert output.summary["documents"] == {"read": 5, "annotated": 2, "rejected": 3}
    assert output.summary["kinds"]["negation"] == output.summary["rejects"][FOREIGN_LANGUAGE] == 2
    assert list(output.records())[1]["annotations"][0]["cue"] == [[3, 5]]
    capsys.readouterr()
    assert cli.run_command(["show", SPANISH_TEXT]) == 3
    assert tuple(capsys.readouterr()) == ("", f"negscope: text: {FOREIGN_LANGUAGE}\n")


def test_annotate_warns_when_no_term_matches():
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES))
    for term, warning_count in (("fever", 0), ("gout", 1)):
        Path("terms.txt").write_text(term)
        events = run_annotate("notes.jsonl", "-o", term, "--terms", "terms.txt").events
        assert sum(event["event"] == "no_matches" for event in events) == warning_count


def test_annotate_mentions_only_gives_same_statuses_under_other_settings():
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES))
    Path("terms.txt").write_text("fever")
    arguments = ("notes.jsonl", "--terms", "terms.txt", "-o")
    assert (
        run_annotate(*arguments, "all").status
        == run_annotate(*arguments, "few", "--mentions-only").status
        == 0
    )
    full, reduced = (
        {
            record["id"]: [item["status"] for item in record["mentions"]]
            for record in map(json.loads, read_output_lines(name))
        }
        for name in ("all", "few")
    )
    assert full == reduced and full["n1"] == ["negated"]
    assert "a different mentions_only" in run_annotate(*arguments, "few").message
    assert "give --terms" in str(run_annotate("notes.jsonl", "--mentions-only", "-o", "none"))


@pytest.mark.parametrize("runner", ["local", "DirectRunner"])
def test_annotate_writes_no_note_text_to_logs_or_output(runner):
    Path("in").mkdir()
    Path("in/a.jsonl").write_text(
        '{"text": "No zebrapox."}\n{"text": zebrapox\n{"text": ["zebrapox"]}\n"zebrapox"\n'
    )
    Path("in/b.csv").write_text('id,text\nzebrapox,b,c\n1,"zebrapox" x\n2,nonzebrapox\n3,"a\nzebrapox, b')
    Path("in/c.csv").write_text("1,zebrapox\n")
    Path("in/d.txt").write_bytes(b"\xc3\xa9 zebrapox \xff")

    def fail_with_text():
        Model.tag_scopes = lambda self, batch: int(batch.documents[0].text)

    crashed = run_annotate("in", "-o", "out", "--runner", runner, before=fail_with_text)
    assert crashed.status == 1 and "unexpected ValueError at" in crashed.message
    assert run_annotate("in", "-o", "out").status == 3
    written = [path for path in Path().rglob("*") if path.is_file() and path.parts[0] != "in"]
    assert len(written) > 10
    assert [path for path in written if b"zebrapox" in path.read_bytes()] == []


def test_annotate_writes_only_in_output_directory():
    def record_open(event, arguments):
        if event == "open" and isinstance(arguments[0], str) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            os.write(record, f"{os.path.abspath(arguments[0])}\n".encode())

    Path("notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(NOTES)))
    record = os.open("opened", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    run_annotate("notes.jsonl.gz", "-o", "out", "--workers", 1, before=lambda: sys.addaudithook(record_open))
    os.close(record)
    opened = Path("opened").read_text().splitlines()
    # The log is this test's.
    outside = [name for name in opened if not re.search(r"/out/|/__pycache__/|\.log$", name)]
    assert len(opened) > 10 and outside == []


def test_annotate_respects_umask():
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES) + b"oops")
    run_annotate("notes.jsonl", "-o", "out", before=lambda: os.umask(0o077))
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("out").rglob("*")} == {0o600, 0o700}


_WITHOUT_SOCKETS = """
import os, sys
def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "socket.listen"):
        os.write(2, event.encode()); os._exit(9)
sys.addaudithook(refuse_network)
from negscope_pipelines.output import commit
def render_batches(job, batches, original=commit.render_batches):
    links = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
    assert not [link for link in links if "socket:" in link]
    return original(job, batches)
commit.render_batches = render_batches
from negscope_pipelines.cli import main
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_local_runner_shows_progress_bar_and_opens_no_socket():
    Path("notes.jsonl").write_bytes(encode_jsonl(NOTES))
    controller, terminal = pty.openpty()
    command = [
        sys.executable,
        "-c",
        _WITHOUT_SOCKETS,
        "annotate",
        "notes.jsonl",
        "-o",
        "out",
        "--runner",
        "DirectRunner",
    ]
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    status = subprocess.run(command, **streams, env={**os.environ, "TERM": "xterm"}).returncode
    terminal_output = os.read(controller, 1 << 16).decode()
    assert status == 0, terminal_output
    assert "Annotating" in terminal_output and "negscope: annotated 150 of 150 records" in terminal_output
    assert "{" not in terminal_output and "warning" not in terminal_output.lower()


def test_help_and_version_import_no_large_library():
    script = (
        "from negscope_pipelines.cli import *; run_command(['--help']); run_command(['--version']); "
        "print(*sys.modules)"
    )
    words = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "annotate" in words and __version__ in words
    assert not {"apache_beam", "numba", "pyarrow", "sklearn"} & set(words)
