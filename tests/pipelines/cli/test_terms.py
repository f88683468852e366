import json
from pathlib import Path

import pytest

from negscope_pipelines.cli import run_command
from negscope_pipelines.output.concepts import read_concepts

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def annotate_note(output_directory, *options):
    Path("notes.jsonl").write_text(json.dumps({"id": "1", "text": "Has T2DM. No diabetes insipidus. Cough."}))
    assert run_command(["annotate", "notes.jsonl", "-o", output_directory, *options]) == 0
    (shard,) = Path(output_directory, "annotations").iterdir()
    return json.loads(shard.read_text())["mentions"], read_concepts(output_directory)


def test_terms_table_reproduces_concept_run():
    assert run_command(["terms", "diabetes", "--concept", "gout", "-o", "terms.csv"]) == 0
    mentions, concepts = annotate_note("concepts", "--concept", "diabetes", "--concept", "gout")
    assert [(mention["term"], mention["code"]) for mention in mentions] == [("T2DM", "DOID:9351")]
    assert [concept.name for concept in concepts] == ["diabetes mellitus", "gout"]
    assert annotate_note("table", "--terms", "terms.csv") == (mentions, concepts)


def test_annotate_gives_most_specific_concept_of_vocabulary():
    mentions, concepts = annotate_note("out", "--terms", "findings")
    names = {concept.code: concept.name for concept in concepts}
    expected = ["type 2 diabetes mellitus", "diabetes insipidus", "cough"]
    assert [names[mention["code"]] for mention in mentions] == expected


def test_terms_prints_table(capsys):
    assert run_command(["terms", "afib"]) == 0
    assert capsys.readouterr().out.startswith(
        "term,code,concept,match,xrefs\natrial fibrillation,DOID:0060224,"
    )


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "give a concept"), (["diabets"], "diabetes mellitus")]
)
def test_terms_refuses_missing_or_unknown_concept(capsys, arguments, message):
    assert run_command(["terms", *arguments]) == 2
    assert message in capsys.readouterr().err
