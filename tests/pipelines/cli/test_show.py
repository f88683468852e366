import io
import sys
from pathlib import Path

import pytest

from negscope_pipelines.cli import run_command

EXAMPLES = Path(__file__).parents[3] / "examples"
TEXT = "Denies chest pain or fever."
SHOWN = "{Denies} [chest pain: negated] or [fever: negated]."


@pytest.fixture
def show(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (run_command(["show", *map(str, arguments)]), *capsys.readouterr())


def test_show_omits_colour_off_terminal(show):
    status, out, err = show(TEXT)
    assert (status, out.split("\n")[0], err) == (0, SHOWN, "")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_show_respects_no_color(show, monkeypatch, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in show(TEXT)[1]) == coloured


@pytest.mark.parametrize(
    ("name", "encoding"), [("note.txt", "utf-16"), ("note.md", "utf-8"), ("my note", "utf-8-sig")]
)
def test_show_reads_text_file(show, name, encoding):
    Path(name).write_text(TEXT, encoding)
    assert SHOWN in show(name)[1].split("\n")


def test_show_reads_standard_input(show, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert show("-")[1].startswith(SHOWN)


def test_show_prints_each_note_under_its_id(show):
    out = show(EXAMPLES / "notes.csv", "--terms", EXAMPLES / "terms.csv")[1]
    assert out.count("== 50") == 14
    assert "[pneumonia: present]" in out.split("== 5002")[0]


def test_show_applies_rules_and_model(show):
    Path("rules.toml").write_text('[cues]\nnegation = ["zilch"]')
    assert "{Zilch} [fever: negated]" in show("Zilch fever.", "--rules", "rules.toml")[1]
    assert "[{not} " in show("It does not bind DNA.", "--model", "biomedical")[1]


@pytest.mark.parametrize("name", ["notes.jsnol", "my notes.csv", "notes.txt.gz", "data/notes", "here/note 1"])
def test_show_fails_on_missing_file(show, name):
    Path("here").mkdir()
    status, out, err = show(name)
    assert (status, out) == (1, "")
    assert name in err


@pytest.mark.parametrize("text", ["r/o pneumonia", "No fever. BP 120/80", "No fever.Seen", "no rash " * 100])
def test_show_treats_shorthand_as_text(show, text):
    assert show(text)[::2] == (0, "")


def test_show_warns_about_single_word(show):
    assert "no file has that name" in show("notes")[2]


def test_show_escapes_controls_in_text_and_id(show):
    Path("notes.jsonl").write_text(
        '{"id": "\\u001b]0;x\\u0007", "text": "No \\u001b[2Jfever\\u009b\\ud800."}\n{broken\n'
    )
    status, out, err = show("notes.jsonl")
    assert out.replace("\n", "").isprintable() and "\\x9b" in out
    assert status == 3 and "line 2" in err
