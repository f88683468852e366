import pytest

from negscope_core.corpora.checks import CorpusError
from negscope_core.corpora.conll import format_conll, parse_conll
from negscope_core.corpora.marked import parse_marked
from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.learn.tagger import load_shipped_tagger

CLEAN = """\
# id = n1
1\tNo\tno\tDT\tB-NP\tB-negation\tB-negation
2\tfevers\tfever\tNNS\tI-NP\t_\tI-negation
3\t.\t.\t.\tO\t_\t_

"""


def parse_text(content):
    return list(parse_conll(content, "file", "file.conll"))


def get_annotation_texts(document):
    text = document.text
    return [
        (a.kind, [text[slice(*part)] for part in a.cue], text[slice(*a.scope)]) for a in document.annotations
    ]


def format_documents(marked):
    documents = list(parse_marked(f"kind N negation\nkind U uncertainty\n{marked}", "m"))
    return format_conll(documents, load_shipped_tagger())


def test_format_conll_round_trips():
    (document,) = parse_text(CLEAN)
    assert (document.id, get_annotation_texts(document)) == ("n1", [("negation", ["No"], "No fevers")])
    assert format_conll([document], load_shipped_tagger()) == CLEAN


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\t", "  "),
        ("_", "O"),
        ("\n", "\t\t\n"),
        ("negation", "NEGATION"),
        ("# id", "# A\n\n# ID"),
    ],
)
def test_parse_conll_accepts_layout_variants(old, new):
    assert parse_text(CLEAN.replace(old, new)) == parse_text(CLEAN)


def test_conll_keeps_nested_scopes_and_discontinuous_cues():
    content = format_documents(
        "> It is # 1. It may cause neither pain nor rash.\nU {may} cause neither pain nor rash\n"
        "N {neither} pain {nor} rash"
    )
    assert get_annotation_texts(*parse_text(content)) == [
        ("uncertainty", ["may"], "may cause neither pain nor rash"),
        ("negation", ["neither", "nor"], "neither pain nor rash"),
    ]


def test_format_conll_merges_sentences_under_one_scope():
    content = format_documents("> We saw no rash. The rest was fine.\nN {no} rash. The rest")
    assert get_annotation_texts(*parse_text(content)) == [("negation", ["no"], "no rash . The rest")]


def test_parse_conll_reads_bare_words_as_unlabelled():
    assert parse_text("No\n#\nfever\n\nFine\n") == [
        Document("file-1", "No # fever"),
        Document("file-5", "Fine"),
    ]


def test_parse_conll_reports_discontinuous_scope():
    problem, document = parse_text(
        CLEAN.replace("\tI-negation", "\t_").replace("O\t_\t_", "O\t_\tI-negation")
    )
    assert problem == CorpusError(
        "file.conll", "line 2, columns 6 and 7", "a scope must be one unbroken run of words"
    )
    assert document.annotations == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\tZelda\n2\tZelda\tx\n", "line 2: 3 columns"),
        ("Zelda\tNN\n", "line 1: the first column"),
        ("1 Zelda a b c d\n", "a cue column and a scope column"),
    ],
)
def test_parse_conll_rejects_wrong_columns_without_quoting_text(content, message):
    with pytest.raises(InputError, match=message) as error:
        parse_text(content)
    assert "Zelda" not in str(error.value)
