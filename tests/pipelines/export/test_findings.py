import json
import shutil
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from negscope_core.corpora.gold import read_gold
from negscope_core.data.records import FLAG_BY_KIND
from negscope_pipelines.export import writers
from negscope_pipelines.output import OutputFolder
from tests.pipelines.commands import EXAMPLES, NOTES, TERMS, annotate_records, read_csv_rows, run_negscope


@pytest.mark.parametrize(("to", "reader"), [("parquet", "read_parquet('{}')"), ("csv", "read_csv('{}')")])
def test_export_table_matches_jsonl_in_duckdb(example_output, to, reader):
    assert run_negscope("export", example_output, "--to", to) == 0
    flags = ", ".join(FLAG_BY_KIND.values())
    columns = f'id::text, patient_id, start, "end", term, code, status, affirmed, section::text, {flags}'
    shards = example_output / "annotations/*.jsonl"
    lines = f"(select id, patient_id, unnest(mentions, max_depth := 2) from '{shards}')"
    expected = duckdb.sql(f"select {columns} from {lines}").fetchall()
    assert len(expected) > 40 and expected[0][1] == "0101"
    table = reader.format(example_output / f"export/findings.{to}")
    assert duckdb.sql(f"select {columns} from {table}").fetchall() == expected


def test_export_table_lists_targets_without_terms(tmp_path):
    records = [{"id": "a", "text": "Denies chest pain or fever."}, {"id": "b", "text": ""}]
    output = annotate_records(tmp_path, records, "--snippets")
    assert run_negscope("export", output, "--to", "csv", "-o", tmp_path) == 0
    rows = read_csv_rows(tmp_path / "findings.csv")
    assert [(row["id"], row["start"], row["text"], row["status"]) for row in rows] == [
        ("a", "7", "chest pain", "negated"),
        ("a", "21", "fever", "negated"),
    ]


def test_export_table_adds_sentences_and_filters_sections(tmp_path):
    text = "Seen today. She has asthma.\n\nFamily history: Her father had a stroke.\n\nPlan: Treat the cough."
    records = [{"id": "a", "text": "Well.", "sentence": 1}, {"id": "b", "text": text, "sentence": 2}]
    output = annotate_records(tmp_path, records, "--terms", TERMS, "--keep", "sentence")

    def export_rows(*options):
        assert (
            run_negscope("export", output, "--to", "csv", "--input", tmp_path / "notes.jsonl", *options) == 0
        )
        return read_csv_rows(output / "export/findings.csv")

    first_row = export_rows()[0]
    assert (first_row["id"], first_row["note_sentence"], first_row["sentence"]) == (
        "b",
        "2",
        "She has asthma.",
    )
    assert [row["term"] for row in export_rows("--section", "Family history,none")] == ["asthma", "stroke"]
    assert [row["term"] for row in export_rows("--exclude-section", "family_history")] == ["asthma", "cough"]


@pytest.mark.parametrize("options", [[], ["--by", "id"]])
def test_export_without_findings_writes_empty_table(tmp_path, options):
    output = annotate_records(tmp_path, [{"id": 1, "text": "Well."}], "--terms", TERMS)
    table, notes = tmp_path / "table.parquet", tmp_path / "notes.jsonl"
    assert run_negscope("export", output, "--to", "parquet", "-o", table, "--input", notes, *options) == 0
    assert duckdb.sql(f"select code, status from '{table}'").fetchall() == []


def test_export_escapes_formulas_in_csv_but_not_parquet(tmp_path):
    ids = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", "-12", 'a,"b"\n=c']
    records = [{"id": note_id, "text": "Denies fever.", "=k": note_id} for note_id in ids]
    output = annotate_records(tmp_path, records, "--keep", "=k")
    assert (
        run_negscope("export", output, "--to", "csv")
        == run_negscope("export", output, "--to", "parquet")
        == 0
    )
    rows = read_csv_rows(output / "export/findings.csv")
    expected = [f"'{note_id}" for note_id in ids[:6]] + ids[6:]
    assert [row["id"] for row in rows] == [row["'=k"] for row in rows] == expected
    assert duckdb.sql(f"select list(id) from '{output}/export/findings.parquet'").fetchall() == [(ids,)]


def test_export_keeps_column_or_type_that_appears_late(tmp_path, monkeypatch):
    monkeypatch.setattr("negscope_core.results.arrow._ROW_BATCH_SIZE", 1)
    monkeypatch.setattr(writers, "_ROW_GROUP_BYTES", 1)
    span = {"start": 7, "end": 12}
    records = [
        {"id": "a", "ward": 4, "text": "Denies fever.", "mentions": [span]},
        {"id": "b", "ward": "4\ud800", "text": "Denies fever.", "mentions": [span | {"cui": "C1"}]},
    ]
    output = annotate_records(tmp_path, records, "--keep", "ward")
    assert run_negscope("export", output, "--to", "parquet") == 0
    rows = duckdb.sql(f"select ward, cui from '{output}/export/findings.parquet'").fetchall()
    assert rows == [("4", None), ("4?", "C1")]
    assert [path.name for path in (output / "export").iterdir()] == ["findings.parquet"]


@pytest.mark.parametrize("to", ["parquet", "csv"])
def test_export_table_uses_constant_memory(tmp_path, monkeypatch, to):
    output = annotate_records(
        tmp_path, [{"id": 1, "text": "fever", "mentions": [{"start": 0, "end": 5}] * 500}]
    )
    line, memory_samples = json.dumps(next(OutputFolder(output).records())), []

    def iter_repeated_records(_):
        for _ in range(120):
            memory_samples.append((sys.getallocatedblocks(), pa.total_allocated_bytes()))
            yield json.loads(line)

    monkeypatch.setattr(OutputFolder, "records", iter_repeated_records)
    monkeypatch.setattr(writers, "_ROW_GROUP_BYTES", 1 << 16)
    assert run_negscope("export", output, "--to", to) == 0
    object_growth, byte_growth = (
        max(sizes[-40:]) - max(sizes[:40]) for sizes in zip(*memory_samples, strict=True)
    )
    assert object_growth < 10_000 and byte_growth < 100_000


def test_export_brat_reads_back_as_gold_and_never_overwrites(example_output, tmp_path):
    command = ("export", example_output, "--to", "brat", "--input", NOTES, "-o", tmp_path / "brat")
    assert run_negscope(*command) == 0
    corpus = read_gold(tmp_path / "brat")
    assert not corpus.problems
    for document, record in zip(corpus.documents, OutputFolder(example_output).records(), strict=True):
        assert document.id == record["id"]
        assert [list(item.scope) for item in document.annotations] == [
            item["scope"] for item in record["annotations"]
        ]
        assert [item["negated"] for item in document.mentions] == [
            item["negated"] for item in record["mentions"]
        ]
    assert run_negscope(*command) == 1


@pytest.mark.parametrize(
    ("options", "exit_status", "cause"),
    [
        (["--to", "omop"], 2, "--input"),
        (["--to", "brat"], 2, "--input"),
        (["--to", "xlsx"], 2, "parquet"),
        (["--to", "omop", "--input", EXAMPLES / "notes.jsonl"], 1, "not the same input"),
        (["--to", "omop", "--input", NOTES, "--concept-ids"], 1, "not an OMOP concept id"),
        (["--to", "csv", "--by", "mrn"], 2, "id, patient_id, date; annotate again with --keep mrn"),
        (["--to", "csv", "--by", "id", "--input", EXAMPLES / "notes.jsonl"], 1, "not the same input"),
        (["--to", "csv", "--section", "family"], 2, "family_history"),
        (["--to", "fhir", "--wide"], 2, "--to csv or parquet"),
        (["--to", "omop", "--by", "id"], 2, "--to csv, parquet or fhir"),
    ],
)
def test_export_error_names_cause_and_writes_nothing(
    example_output, tmp_path, capsys, options, exit_status, cause
):
    assert run_negscope("export", example_output, "-o", tmp_path / "result", *options) == exit_status
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_export_refuses_to_replace_input(tmp_path):
    notes = Path(shutil.copy(NOTES, tmp_path))
    assert run_negscope("annotate", notes, "-o", tmp_path / "out", "--workers", 1) == 0
    assert run_negscope("export", tmp_path / "out", "--to", "csv", "-o", notes) == 2
    assert notes.read_bytes() == NOTES.read_bytes()
