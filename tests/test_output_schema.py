import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from negscope_pipelines.cli import run_command
from negscope_pipelines.output import OutputFolder

ROOT = Path(__file__).parents[1]
SCHEMA = json.loads((ROOT / "docs/output.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)


def test_schema_validates_output_and_has_no_unused_key(tmp_path):
    (tmp_path / "rules.toml").write_text('[cues]\nnegation = ["unremarkable for"]')
    (tmp_path / "more.jsonl").write_text(
        '{"text": "Unremarkable for rash.", "mentions": [{"start": 17, "end": 21}]}'
    )
    site = ["--terms", ROOT / "examples/terms.csv", "--rules", tmp_path / "rules.toml", "--snippets"]
    runs = [
        [ROOT / "examples/notes.jsonl", tmp_path / "more.jsonl", *site],
        [
            ROOT / "examples/notes.csv",
            "--model",
            "biomedical",
            "--text-field",
            "text",
            "--text-field",
            "date",
        ],
    ]
    records = []
    for number, arguments in enumerate(runs):
        assert (
            run_command(
                ["annotate", *map(str, arguments), "-o", str(tmp_path / str(number)), "--workers", "1"]
            )
            == 0
        )
        records += OutputFolder(tmp_path / str(number)).records()
    Draft202012Validator.check_schema(SCHEMA)
    for record in records:
        VALIDATOR.validate(record)
    assert set().union(*records) == SCHEMA["properties"].keys()
    for name in ("annotation", "mention"):
        items = [item for record in records for item in record[f"{name}s"]]
        assert set().union(*items) == SCHEMA["$defs"][name]["properties"].keys()
    assert {item.get("source") for record in records for item in record["annotations"]} == {
        None,
        "section",
        "rule",
    }


@pytest.mark.parametrize(
    "fault", [{"scope": [0]}, {"cue": [0, 2]}, {"confidence": 2}, {"source": "x"}, {"extra": 1}]
)
def test_schema_rejects_malformed_annotation(fault):
    annotation = {"kind": "negation", "cue": [[0, 2]], "scope": [0, 8], "confidence": 0.5}
    assert VALIDATOR.is_valid({"id": "a", "annotations": [annotation], "mentions": []})
    assert not VALIDATOR.is_valid({"id": "a", "annotations": [annotation | fault], "mentions": []})
