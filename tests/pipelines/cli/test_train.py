import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import negscope_core
from negscope_core.corpora.sheet_format import format_sheet
from negscope_core.data.records import Document
from negscope_core.model import Model
from negscope_core.storage.bundle import read_manifest
from negscope_core.training import status_adaptation
from negscope_core.training.trainer import STORED_WORDS_WARNING, Trainer
from negscope_pipelines.cli import run_command

FINDINGS = ["fever", "rash", "cough", "edema", "nausea", "pain", "gout", "asthma"]


def make_record(number, finding, kind="refusal", **fields):
    end = 13 + len(finding)
    item = {"kind": kind, "cue": [[4, 12]], "scope": [4, end], "targets": [[13, end]]} | fields
    return {"id": f"n{number}", "text": f"She declines {finding}. She has {finding}.", "annotations": [item]}


def write_gold(path, extra=(), **fields):
    records = [make_record(number, finding, **fields) for number, finding in enumerate(FINDINGS * 2)]
    Path(path).write_text("".join(json.dumps(item) + "\n" for item in [*records, *extra]))


@pytest.fixture(autouse=True)
def gold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(status_adaptation, "BATCH_SIZE", 48)  # a tenth of the time
    write_gold("gold.jsonl")


def test_train_learns_custom_kinds_deterministically():
    assert run_command(["train", "gold.jsonl", "-o", "model"]) == 0
    first = read_manifest("model")["hash"]
    (annotation,) = negscope_core.load("model").annotate("She declines fever.").annotations
    assert (annotation.kind, annotation.scope) == ("refusal", (4, 18))
    assert run_command(["train", "gold.jsonl", "-o", "model"]) == 0
    assert read_manifest("model")["hash"] == first
    assert STORED_WORDS_WARNING not in Path("model/MODEL_CARD.md").read_text()


def test_train_logs_invalid_annotations_and_succeeds(capsys):
    write_gold("gold.jsonl", [make_record(99, "zanzibar", scope=[4, 999])])
    assert run_command(["train", "gold.jsonl", "-o", "model"]) == 0
    log = capsys.readouterr().err
    assert "gold.jsonl, line 17, annotation 1" in log
    assert "skipped 1 bad gold" in log
    assert "zanzibar" not in log


def test_train_writes_cross_validation_to_the_card(capsys):
    assert run_command(["train", "gold.jsonl", "--folds", "2", "-o", "model"]) == 0
    printed = capsys.readouterr().out.partition("Saved")[0]
    assert "with gold cues" in printed
    assert "Documents scored: 16." in printed
    assert printed in Path("model/MODEL_CARD.md").read_text()


def test_train_without_targets_flags_by_scope():
    write_gold("gold.jsonl", kind="negation", targets=[])
    assert run_command(["train", "gold.jsonl", "-o", "model"]) == 0
    assert negscope_core.load("model").annotate("She declines fever.", [(13, 18)]).mentions[0]["negated"]


def test_train_warns_of_stored_words_and_refuses_to_adapt_that_system(capsys):
    write_gold("gold.jsonl", cue=[], targets=None)
    assert run_command(["train", "gold.jsonl", "-o", "model"]) == 1
    assert "--system slots" in capsys.readouterr().err
    assert run_command(["train", "gold.jsonl", "-o", "model", "--system", "desitter2003"]) == 0
    assert STORED_WORDS_WARNING in capsys.readouterr().out
    assert STORED_WORDS_WARNING in Path("model/MODEL_CARD.md").read_text()
    assert run_command(["train", "gold.jsonl", "-o", "other", "--from", "model"]) == 2
    assert "cannot be adapted" in capsys.readouterr().err


def test_train_from_clinical_adds_a_cue_and_keeps_others():
    write_gold("gold.jsonl", kind="negation")
    Path("gold.jsonl").write_text(Path("gold.jsonl").read_text().replace("declines", "abnegats"))
    assert run_command(["train", "gold.jsonl", "--from", "clinical", "-o", "site"]) == 0
    model = negscope_core.load("site")
    assert model.annotate("She abnegats fever.", [(13, 18)]).mentions[0]["negated"]
    assert model.annotate("Denies chest pain or fever.", [(21, 26)]).mentions[0]["negated"]
    assert "Adapted from `clinical`" in Path("site/MODEL_CARD.md").read_text()


def test_train_refuses_a_directory_with_other_files(capsys):
    Path("thesis").mkdir()
    Path("thesis/manifest.json").write_text('{"name": "mine"}')
    assert run_command(["train", "gold.jsonl", "-o", "thesis"]) == 1
    assert "holds files but no model" in capsys.readouterr().err
    assert [path.read_text() for path in Path("thesis").iterdir()] == ['{"name": "mine"}']


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "give -o MODEL"),
        (["-o", "m", "--system", "quick"], 2, "choose one of fast"),
        (["-o", "clinical"], 2, "would load the shipped model"),
        (["-o", "gold.jsonl/m"], 1, "is not a writable directory"),
        (["--folds", "17"], 2, "17 folds of 16 notes"),
    ],
)
def test_train_rejects_invalid_options(capsys, options, status, message):
    assert run_command(["train", "gold.jsonl", *options]) == status
    assert message in capsys.readouterr().err


def write_sheet(contexts_by_status):
    rows = [
        {
            "id": f"{status}{index}",
            "start": 0,
            "end": 1,
            "status": "present",
            "reviewed_status": status,
            "context": text,
        }
        for status, contexts in contexts_by_status.items()
        for index, text in enumerate(contexts)
    ]
    Path("sheet.csv").write_bytes(format_sheet(rows))


def test_train_learns_statuses_from_a_sheet_and_keeps_the_system(clinical, capsys):
    text = "Flowsheet code K7 [[{}]] logged."
    write_sheet(
        {"hypothetical": map(text.format, FINDINGS * 3), "present": map("She has [[{}]].".format, FINDINGS)}
    )
    assert run_command(["train", "--from", "clinical", "sheet.csv", "-o", "site"]) == 0
    printed = capsys.readouterr().out
    assert "Errors in 32 labelled mentions, 5-fold" in printed
    assert "reference set" in printed
    results = [
        model.annotate("Flowsheet code K7 vomiting logged. No rash.", [(18, 26), (38, 42)])
        for model in (clinical, negscope_core.load("site"))
    ]
    assert results[0].mentions[0]["status"] != "hypothetical"
    assert [mention["status"] for mention in results[1].mentions] == ["hypothetical", "negated"]
    assert results[0].annotations == results[1].annotations


def test_train_does_not_save_a_model_that_is_worse_on_the_reference_set(capsys):
    cue = {"kind": "historical", "cue": [[6, 9]]}
    records = [
        {"text": f"There was {name}.", "annotations": [cue | {"scope": [6, 10 + len(name)]}]}
        for name in FINDINGS
    ]
    Path("gold.jsonl").write_text(json.dumps(records))
    arguments = ["train", "--from", "clinical", "gold.jsonl", "-o", "site"]
    assert run_command(arguments) == 1
    assert "was not saved: reference" in (log := capsys.readouterr().err)
    assert "historical annotations went from" in log
    assert not Path("site").exists()
    assert run_command([*arguments, "--allow-regression"]) == 0
    assert negscope_core.load("site").classifier is not None


def test_limit_update_scales_down_an_update_that_adds_errors(clinical):
    head = clinical.classifier.head
    bias = head.output_bias + 100 * (np.arange(len(head.output_bias)) == 0)  # everything is present
    damaged = Model(
        clinical.system, classifier=replace(clinical.classifier, head=head._replace(output_bias=bias))
    )
    documents = [Document("n", "Denies fever.", [{"start": 7, "end": 12, "status": "negated"}])]
    trainer = Trainer("fast", clinical)
    model, _, (comparison,) = trainer.limit_update(damaged, [(damaged, documents)])
    assert model.classifier.head.output_bias[0] - head.output_bias[0] == pytest.approx(12.5)
    assert "12% of it is applied" in comparison.table.note
    model, *_ = trainer.limit_update(damaged, [(clinical, documents)])
    assert model.classifier.head.output_bias == pytest.approx(bias)
