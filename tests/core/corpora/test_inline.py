import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.gold import read_gold
from negscope_core.corpora.inline import has_inline_tags, parse_inline


def read(*texts):
    document = parse_inline((f"d{number}", text) for number, text in enumerate(texts))[0]
    return document.text, [(item.kind, document.text[slice(*item.scope)]) for item in document.annotations]


@pytest.mark.parametrize(
    ("tagged", "text", "fillers"),
    [
        ("took <dose>5 mg</dose>.", "took 5 mg.", [("dose", "5 mg")]),
        ("<a><b>x</b> y</a>", "x y", [("b", "x"), ("a", "x y")]),
        ("<a>x <b>y</a> z</b>", "x y z", [("a", "x y"), ("b", "y z")]),
        ("<dose> 5 mg\r\n</dose><dose> </dose>", " 5 mg\r\n ", [("dose", "5 mg")]),
        ('<Dose unit="mg" n=1>5</DOSE >', "5", [("dose", "5")]),
        ("<größe>2 cm</größe>", "2 cm", [("größe", "2 cm")]),
        ("ID: <<id>1@x</id>>", "ID: <1@x>", [("id", "1@x")]),
        ("<paragraph><sentence>At <stime>3</stime></paragraph><br/>", "At 3", [("stime", "3")]),
    ],
)
def test_parse_inline_converts_tags_to_fillers(tagged, text, fillers):
    assert read(tagged) == (text, fillers)


@pytest.mark.parametrize(
    "text",
    ["<jo@example.org>", "<0.2.95+@x.edu.0>", "<http://example.org/a/>", "<Contract>", "a <b and c> d"],
)
def test_parse_inline_keeps_other_angle_brackets(text):
    assert not has_inline_tags(text)
    assert read(f"{text} <size>2</size>") == (f"{text} 2", [("size", "2")])


def test_parse_inline_removes_and_logs_unpaired_tag(caplog):
    assert read("<who>Ann and <who>Bo</who> in <room>B2", "<room>A1</room>") == (
        "Ann and Bo in B2",
        [("who", "Bo")],
    )
    assert caplog.messages == [f"d0: left out 1 <{name}> tag(s) with no partner" for name in ("who", "room")]


@given(st.lists(st.sampled_from(["<a>", "</a>", "<b>", "</b>", "<", "x", " ", "\n", "é"])))
def test_parse_inline_preserves_text_and_trims_fillers(pieces):
    text, fillers = read("".join(pieces), "</a></b>")
    assert text == "".join(piece for piece in pieces if len(piece) == 1)
    assert all(filler and filler == filler.strip() for _, filler in fillers)


def test_read_gold_reads_tagged_files_of_any_suffix_and_encoding(tmp_path):
    tagged = "Talk by <speaker>Zoë Müller</speaker> in the café.\r\n"
    (tmp_path / "talks.cs-1_0").write_bytes(tagged.encode("latin-1"))
    (tmp_path / "talks.cs-2_0").write_bytes(tagged.encode())
    (tmp_path / "third.txt").write_bytes(tagged.encode("utf-16"))
    (tmp_path / "README.md").write_text("Tag <b>names</b>.")
    (tmp_path / "picture.bin").write_bytes(b"\0\xff</a>")
    documents = read_gold(tmp_path).documents
    assert sorted(document.id for document in documents) == ["talks.cs-1_0", "talks.cs-2_0", "third"]
    assert {doc.text[slice(*item.scope)] for doc in documents for item in doc.annotations} == {"Zoë Müller"}
