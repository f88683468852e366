"""NOTE_NLP files are loaded into a PostgreSQL server that these tests start on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from glob import glob

import pytest

from negscope_pipelines.output import OutputFolder
from tests.pipelines.commands import EXAMPLES, NOTES, TERMS, annotate_records, read_csv_rows, run_negscope

# The columns and types of CDM 5.4.
CREATE_TABLE = """
create temporary table note_nlp (
    note_nlp_id integer primary key, note_id integer not null, section_concept_id integer,
    snippet varchar(250), "offset" varchar(50), lexical_variant varchar(250) not null,
    note_nlp_concept_id integer, note_nlp_source_concept_id integer, nlp_system varchar(250),
    nlp_date date not null, nlp_datetime timestamp, term_exists varchar(1), term_temporal varchar(50),
    term_modifiers varchar(2000)
)"""
WIDEN_NOTE_ID = "ALTER TABLE note_nlp ALTER COLUMN note_id TYPE bigint"


@pytest.fixture(scope="module")
def psql_command():
    # Debian keeps the server's programs off PATH.
    search_path = os.pathsep.join(
        [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ["PATH"]]
    )
    initdb, pg_ctl, psql = (shutil.which(name, path=search_path) for name in ("initdb", "pg_ctl", "psql"))
    if not (initdb and pg_ctl and psql):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL")
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # the server refuses root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_server_program(*arguments):
            subprocess.run([*arguments, "-D", f"{directory}/data"], user=user, cwd=directory, check=True)

        run_server_program(
            initdb, "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C"
        )
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run_server_program(pg_ctl, "start", "--wait", "--log", f"{directory}/log", "--options", options)
        try:
            yield [
                psql,
                f"postgresql://test@127.0.0.1:{port}/postgres?client_encoding=UTF8",
                "-XAtq",
                "-vON_ERROR_STOP=1",
            ]
        finally:
            run_server_program(pg_ctl, "stop", "--mode=immediate")


@pytest.fixture
def load_note_nlp(psql_command):
    def load_rows(output, *options, setup="reset all", update="reset all"):
        assert run_negscope("export", output, "--to", "omop", *options) == 0
        copy = f"\\copy note_nlp from '{output}/export/note_nlp.csv' (format csv, header match)"
        select = "select coalesce(json_agg(note_nlp order by note_nlp_id), '[]') from note_nlp"
        statements = [f"--command={statement}" for statement in (CREATE_TABLE, setup, copy, update, select)]
        return json.loads(
            subprocess.run([*psql_command, *statements], check=True, stdout=subprocess.PIPE).stdout
        )

    return load_rows


def test_export_omop_loads_and_points_into_notes(example_output, load_note_nlp):
    texts = {int(row["note_id"]): row["text"] for row in read_csv_rows(NOTES)}
    rows = load_note_nlp(example_output, "--input", NOTES)
    assert len(rows) == OutputFolder(example_output).summary["counts"]["mentions"]
    for row in rows:
        assert texts[row["note_id"]][int(row["offset"]) :].startswith(row["lexical_variant"])
        assert row["lexical_variant"] in row["snippet"] and row["note_nlp_concept_id"] == 0


def test_export_omop_sets_term_exists_to_affirmed(tmp_path, load_note_nlp):
    expected = {
        "She has asthma.": ("Y", "present", "negated=false,subject=patient"),
        "She has a history of asthma.": ("Y", "past", "history=true,status=historical"),
        "She denies asthma.": ("N", "present", "negated=true"),
        "Possible asthma.": ("N", "present", "uncertain=true"),
        "Return if she develops asthma.": ("N", "present", "conditional=true"),
        "Family history: asthma.": ("N", "present", "section=family_history,section_loinc=10157-6"),
    }
    (tmp_path / "terms.csv").write_text("term,code\nasthma,317009\n")
    records = [{"id": note_id, "text": text} for note_id, text in enumerate(expected)]
    output = annotate_records(tmp_path, records, "--terms", tmp_path / "terms.csv", "--snippets")
    rows = load_note_nlp(output, "--concept-ids")
    for row, (exists, temporal, modifier) in zip(rows, expected.values(), strict=True):
        assert (row["term_exists"], row["term_temporal"], row["lexical_variant"]) == (
            exists,
            temporal,
            "asthma",
        )
        assert modifier in row["term_modifiers"] and row["note_nlp_concept_id"] == 317009
    assert [row["note_id"] for row in load_note_nlp(output, "--section", "family_history")] == [5]


def test_export_omop_loads_nul_formulas_and_long_findings_unescaped(tmp_path, load_note_nlp):
    records = [
        {
            "id": 1,
            "text": '- fever\0, "high" \\N \ud800',
            "mentions": [{"start": 2, "end": 8, "code": "a\0"}],
        },
        {"id": 2, "text": "=é" * 400, "mentions": [{"start": 0, "end": 800}]},
    ]
    first, second = load_note_nlp(annotate_records(tmp_path, records), "--input", tmp_path / "notes.jsonl")
    assert (first["snippet"], first["lexical_variant"]) == ('- fever , "high" \\N ?', "fever ")
    assert second["snippet"] == second["lexical_variant"] == "=é" * 125


def test_export_omop_sets_section_concept_id_of_mapped_sections_only(tmp_path, load_note_nlp):
    expected = {
        "Past surgical history: asthma.": (3050331, "section_loinc=47519-4"),
        "Medications: albuterol for asthma.": (3027619, "section_loinc=10160-0"),
        "Vital signs: fever.": (3028553, "section_loinc=8716-3"),
        "Results: pneumonia.": (3006091, "section_loinc=30954-2"),
        "Family history: asthma.": (None, "section_loinc=10157-6"),
        "She has asthma.": (None, "status=present"),
    }
    records = [{"id": note_id, "text": text} for note_id, text in enumerate(expected)]
    rows = load_note_nlp(annotate_records(tmp_path, records, "--terms", TERMS, "--snippets"))
    for row, (concept_id, modifier) in zip(rows, expected.values(), strict=True):
        assert row["section_concept_id"] == concept_id and modifier in row["term_modifiers"]


def test_export_omop_section_codes_join_with_documented_statement(tmp_path, load_note_nlp):
    update = re.search("```sql(.+?)```", (EXAMPLES.parent / "docs/export.md").read_text(), re.DOTALL)[1]
    setup = """create temporary table concept (concept_id, vocabulary_id, standard_concept, concept_code)
        as values (77, 'LOINC', 'S', '10157-6')"""
    records = [{"id": 1, "text": "Has a cough.\n\nFamily history: asthma."}]
    output = annotate_records(tmp_path, records, "--terms", TERMS, "--snippets")
    assert [row["section_concept_id"] for row in load_note_nlp(output, setup=setup, update=update)] == [
        None,
        77,
    ]


def test_export_omop_without_findings_loads(tmp_path, load_note_nlp):
    assert load_note_nlp(annotate_records(tmp_path, [{"id": 1, "text": "Well."}], "--snippets")) == []


def test_export_omop_names_statement_that_lets_large_ids_load(tmp_path, load_note_nlp, capsys):
    ids = [(1 << 31) - 1, 1 << 31]
    output = annotate_records(
        tmp_path, [{"id": note_id, "text": "Denies fever."} for note_id in ids], "--snippets"
    )
    with pytest.raises(subprocess.CalledProcessError):
        load_note_nlp(output)
    assert (
        f"1 note with an id too large for the standard 32-bit note_id; before loading, run {WIDEN_NOTE_ID}"
        in (capsys.readouterr().err)
    )
    assert [row["note_id"] for row in load_note_nlp(output, setup=WIDEN_NOTE_ID)] == ids


@pytest.mark.parametrize("note_id", ["ed-1", str(1 << 63)])
def test_export_omop_warns_of_ids_that_are_not_integers(tmp_path, capsys, note_id):
    output = annotate_records(tmp_path, [{"id": note_id, "text": "Denies fever."}], "--snippets")
    assert run_negscope("export", output, "--to", "omop") == 0
    assert "not an integer" in capsys.readouterr().err
