import pytest

from negscope_core.corpora.gold import read_gold
from negscope_pipelines.cli import run_command


def test_tag_writes_plain_text_as_readable_gold(tmp_path):
    note, output = tmp_path / "note.txt", tmp_path / "note.conll"
    note.write_text("There was no evidence of infection.")
    assert run_command(["tag", str(note), "-o", str(output), "--model", "clinical"]) == 0
    assert "6\tinfection\tinfection\tNN\tB-NP\t_\tI-negation\n" in output.read_text()
    (document,) = read_gold(output).documents
    assert (document.id, document.annotations[0].scope) == ("note", (10, 34))


def test_tag_replaces_a_file_only_with_overwrite(tmp_path):
    words = tmp_path / "words.conll"
    words.write_text("The\ncells\ngrew\n")
    assert run_command(["tag", str(words), "-o", str(words)]) == 2
    assert run_command(["tag", str(words), "-o", str(words), "--overwrite"]) == 0
    assert "3\tgrew\tgrow\tVBD\tB-VP\n" in words.read_text()


@pytest.mark.parametrize("location", ["notes", "notes/*.txt"])
def test_tag_reads_one_document_per_text_file(location, tmp_path):
    (tmp_path / "notes").mkdir()
    for name in "ab":
        (tmp_path / "notes" / f"{name}.txt").write_text("The cells grew.")
    assert run_command(["tag", str(tmp_path / location), "-o", str(tmp_path / "out.conll")]) == 0
    assert [document.id for document in read_gold(tmp_path / "out.conll").documents] == ["a", "b"]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "Took <dose>5 mg</dose> twice."},
        {"a.txt": "Took 5 mg twice.", "a.ann": "T1\tdose 5 9\t5 mg\n"},
        {"a.conll": "1 5 _ _ _ _ B-dose\n2 mg _ _ _ _ I-dose\n"},
    ],
)
def test_tag_keeps_gold_annotations(files, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert run_command(["tag", str(tmp_path), "-o", str(tmp_path / "out.conll")]) == 0
    (document,) = read_gold(tmp_path / "out.conll").documents
    assert [(a.kind, document.text[slice(*a.scope)]) for a in document.annotations] == [("dose", "5 mg")]
