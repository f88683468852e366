"""`annotate` on small files shaped like hospital exports, with no option but the terms."""

import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from negscope_core.storage import filesystem
from negscope_pipelines import cli
from negscope_pipelines.output import OutputFolder
from tests.core.readers.table_writers import COLUMN_ORDERS, ID_FORMATS, WRITERS, build_rows
from tests.core.readers.test_fhir import create_attachment, write_bundle, write_resource
from tests.core.readers.test_row_scanner import notes
from tests.pipelines.archives import annotate_in_process, read_summary

pytestmark = pytest.mark.usefixtures("in_tmp_path")

EXPORTS = Path(__file__).parents[2] / "data" / "exports"
TERMS = [
    "asthma",
    "breast cancer",
    "chest pain",
    "cough",
    "diabetes",
    "fever",
    "pneumonia",
    "pneumothorax",
    "rash",
]
COUGH_NO_FEVER = {"cough": "present", "fever": "negated"}
NO_FEVER, COUGH = {"fever": "negated"}, {"cough": "present"}
WITH_FAMILY_HISTORY = {**COUGH_NO_FEVER, "asthma": "other_person"}


def annotate_export(path, *options, status=0):
    Path("terms.txt").write_text("\n".join(TERMS))
    annotate_in_process(EXPORTS / path, "-o", "out", "--terms", "terms.txt", *options, status=status)
    return list(OutputFolder("out").records()) if status in (0, 3) else []


def get_statuses(records):
    return {record["id"]: {item["term"]: item["status"] for item in record["mentions"]} for record in records}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("array_pretty.json", {"1": NO_FEVER, "2": COUGH}),
        ("bulk_export", {"d1": COUGH_NO_FEVER}),
        ("bundle.json", {"d1": COUGH_NO_FEVER}),
        ("one_resource.json", {"d1": COUGH_NO_FEVER}),
        ("DiagnosticReport.ndjson", {"r1": COUGH_NO_FEVER, "r2": COUGH_NO_FEVER}),
        ("DocumentReference.html.ndjson", {"h1": WITH_FAMILY_HISTORY}),
        ("html_in_cell.csv", {"h1": WITH_FAMILY_HISTORY}),
        ("note.cda.xml", {"c1": WITH_FAMILY_HISTORY}),
        ("note.rtf", {"note": COUGH_NO_FEVER}),
        ("oru.hl7", {"A1": {"pneumothorax": "negated"}}),
        ("cxr.zip", {"cxr/files/p10/s1": {"pneumonia": "negated"}}),
        ("mysql.tsv", {"1": {"pneumonia": "negated"}, "2": {}, "3": COUGH}),
        ("ssms_multiline.tsv", {"1": {"pneumonia": "negated", **COUGH}, "2": {"rash": "present"}}),
        ("ssms.csv", {"1": NO_FEVER, "2": {}, "3": COUGH, "ssms.csv:4": {"rash": "negated"}}),
        ("ssms_leak.csv", {"1": COUGH, "2": {"rash": "present"}}),
        ("spark_leak.csv", {"1": COUGH, "2": NO_FEVER}),
    ],
)
def test_annotate_reads_each_export(name, expected):
    assert get_statuses(annotate_export(name)) == expected


@pytest.mark.parametrize("name", ["pgcopy.tsv", "literal_n.csv"])
def test_annotate_counts_offsets_with_backslash_escapes(name):
    records = annotate_export(name)
    record, note = next(OutputFolder("out").with_notes([EXPORTS / name]))
    assert get_statuses(records)["1"]["fever"] == "negated" and "\\n" in note.text
    assert all(note.text[item["start"] : item["end"]] == item["term"] for item in record["mentions"])


def test_annotate_rejects_a_whole_multiline_note_with_invalid_bytes():
    assert [record["id"] for record in annotate_export("reject_leak.csv", status=3)] == ["2"]
    assert [reject.id for reject in OutputFolder("out").rejects()] == ["1"]


def test_annotate_reads_spark_quotes():
    assert [record["id"] for record in annotate_export("spark.csv")] == list("12345")


def test_export_joins_lines_as_annotate_does():
    statuses = get_statuses(annotate_export("clarity.csv"))["77"]
    assert (statuses["pneumonia"], statuses["diabetes"]) == ("negated", "other_person")
    ((record, note),) = OutputFolder("out").with_notes([EXPORTS / "clarity.csv"])
    assert note.text[record["mentions"][-1]["start"] : record["mentions"][-1]["end"]] == "chest pain"


def test_annotate_keeps_hive_partitions():
    records = annotate_export("hive_tmp", "--keep", "year", "--keep", "site")
    assert sorted((item["id"], item["year"], item["site"]) for item in records) == [
        ("1", "2023", "A"),
        ("2", "2024", "B"),
    ]


def test_annotate_rejects_oversized_dictionary_values():
    records = annotate_export("dict_big.parquet", status=3)
    assert len(records) + read_summary("out")["documents"]["rejected"] == 240


@pytest.mark.parametrize(
    ("name", "message", "options", "note_count"),
    [
        ("headerless.csv", "without a header", ["--format", "csv"], 2),
        ("bcp_noheader.txt", "table has no header", ["--format", "tsv", "--id-field", "1"], 4),
        ("table_other_names.txt", "NOTE_CSN_ID, PAT_ID, REPORT_TEXT", ["--text-field", "report_text"], 2),
        ("blank_first_header.csv", "summary, specialty, transcription", ["--text-field", "transcription"], 1),
    ],
)
def test_annotate_names_the_cause_until_an_option_resolves_it(capfd, name, message, options, note_count):
    annotate_export(name, status=1)
    assert message in capfd.readouterr().err
    assert len(annotate_export(name, *options)) == note_count
    assert len(list(OutputFolder("out").with_notes([EXPORTS / name]))) == note_count


def test_annotate_skips_companions_and_applies_deletions():
    files = {
        "LICENSE.txt": "No warranty.",
        "discharge_detail.csv": "note_id,field_name,field_value\n1,author,___\n",
        "DiagnosticReport.ndjson": '{"resourceType": "DiagnosticReport", "id": "panel"}',
        "DocumentReference.ndjson": "".join(
            write_resource(create_attachment(b"Cough"), id=id) for id in "ab"
        ),
        "deleted/1.ndjson": write_bundle({"request": {"method": "DELETE", "url": "DocumentReference/a"}}),
    }
    for name, content in files.items():
        filesystem.write_bytes(f"in/{name}", content.encode())
    assert [record["id"] for record in annotate_export(Path("in").resolve())] == ["b"]
    summary = read_summary("out")
    assert summary["inputs"]["skipped"]["count"] == 2
    assert summary["skipped_records"] == {"report that never had text": 1}


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    writer=st.sampled_from(list(WRITERS)),
    texts=st.lists(notes, min_size=1, max_size=3),
    columns=st.sampled_from(COLUMN_ORDERS),
    id_format=st.sampled_from(list(ID_FORMATS)),
    has_header=st.booleans(),
)
def test_annotate_writes_no_word_of_a_note(capfd, writer, texts, columns, id_format, has_header):
    texts = [text.replace("Z12zebra", "Z12") for text in texts]  # such a code can be an id
    content = WRITERS[writer](build_rows([*texts, "No rash."], columns, id_format))
    Path("notes.csv").write_text(content if has_header else content.partition("\n")[2], newline="")
    shutil.rmtree("out", ignore_errors=True)
    options = ["--keep", "pat_id"] * ("pat_id" in columns)
    assert cli.run_command(["annotate", "notes.csv", "-o", "out", "--workers", "1", *options]) in (0, 1, 3)
    output = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    log = "".join(capfd.readouterr())
    assert log and "zebra" not in log.lower() and b"zebra" not in output.lower()


def test_with_notes_finds_a_companion_that_the_run_named():
    filesystem.write_bytes("in/README.txt", b"No fever.")
    filesystem.write_bytes("in/1.txt", b"Cough.")
    annotate_in_process("in/README.txt", "in/1.txt", "-o", "out")
    assert sorted(note.id for _, note in OutputFolder("out").with_notes(["in"])) == ["1", "README"]
