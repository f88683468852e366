import pytest

from negscope_core.corpora.treebanks import parse_brackets, parse_genia, read_treebanks
from negscope_core.errors import InputError

TREE = """( (S (NP-SBJ-1 (NP (DT The) (ADJP (NN salt) (HYPH -) (VBN treated)) (NNS frogs))
  (PRN (-LRB- -LRB-) (NP (NN Fr) (HYPH -) (CD 2)) (-RRB- -RRB-)))
  (VP (VBD did) (RB not) (VP (VB seem) (S (NP-SBJ (-NONE- *)) (VP (TO to) (VP (VB swim)
  (PP (IN in) (NP (NP (NNS ponds)) (CC or) (NP (NNS pools))))))))) (. .)) )"""


def format_words(sentence):
    return " ".join("/".join(word) for word in sentence)


def test_parse_brackets_flattens_tree_and_drops_empty_elements():
    assert format_words(*parse_brackets(TREE)) == (
        "The/DT/B-NP salt-treated/JJ/I-NP frogs/NNS/I-NP (/(/O Fr-2/NN/B-NP )/)/O did/VBD/B-VP not/RB/I-VP "
        "seem/VB/I-VP to/TO/I-VP swim/VB/I-VP in/IN/B-PP ponds/NNS/B-NP or/CC/O pools/NNS/B-NP ././O"
    )


def test_parse_brackets_can_keep_hyphen_tokens():
    assert [item.word for item in parse_brackets(TREE, join_hyphens=False)[0][1:4]] == [
        "salt",
        "-",
        "treated",
    ]


def test_parse_genia_converts_tags_to_penn():
    xml = b"""<A><sentence><cons cat="S">
    <cons cat="NP"><tok cat="PRPP">Its</tok> <tok cat="NN">tail</tok></cons>
    <cons cat="VP"><tok cat="VBD">grew</tok><cons cat="NP" null="NONE"/></cons><tok cat="PERIOD">.</tok>
    </cons></sentence></A>"""
    assert format_words(*parse_genia(xml)) == "Its/PRP$/B-NP tail/NN/I-NP grew/VBD/B-VP ././O"


def test_read_treebanks_reports_missing_archive(tmp_path):
    with pytest.raises(InputError, match=r"craft\.tar\.gz"):
        list(read_treebanks(tmp_path))
