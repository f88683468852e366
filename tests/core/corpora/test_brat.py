from urllib.parse import unquote_plus

from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.brat import format_standoff, parse_brat, write_brat
from negscope_core.corpora.gold import read_gold
from negscope_core.data.records import Annotation, Document


def parse_standoff(text, standoff):
    *problems, document = parse_brat(text, standoff, "n", "n.ann")
    return document, [(problem.record, problem.reason) for problem in problems]


@given(
    st.lists(st.text("ab;é😀", min_size=1, max_size=3), min_size=4, max_size=4),
    st.lists(st.sampled_from([" ", "\t", "\n", "\r\n", " \n\n ", "\u2028"]), min_size=4, max_size=4),
    st.sampled_from(["negation", "tumour size"]),
    st.sampled_from([None, 0, 1]),
)
def test_format_standoff_round_trips(words, gaps, kind, target_count):
    text, spans = "", []
    for gap, word in zip(gaps, words, strict=True):
        text += gap + word
        spans.append((len(text) - len(word), len(text)))
    targets = None if target_count is None else ((spans[1][0], spans[2][1]),)[:target_count]
    item = Annotation(kind, (spans[0], spans[3]), (spans[0][0], len(text)), targets)
    mention = {"start": spans[1][0], "end": spans[2][1], "negated": True, "uncertain": False}
    document = Document("n", text, [mention], annotations=[item])
    assert parse_standoff(text, format_standoff(document)) == (document, [])


def test_parse_brat_assigns_unlinked_parts_to_innermost_scope():
    standoff = (
        "T1\tNegation 0 18\tNo history of gout\nT2\tCue 0 2\tNo\n"
        "T3\thistorical 3 18\thistory of gout\nT4\tcue 3 10\thistory\nT5\ttarget 14 18\tgout\n"
    )
    assert parse_standoff("No history of gout", standoff)[0].annotations == [
        Annotation("negation", ((0, 2),), (0, 18), ()),
        Annotation("historical", ((3, 10),), (3, 18), ((14, 18),)),
    ]


def test_parse_brat_reports_cue_of_deleted_scope():
    kept = Annotation("negation", ((0, 2),), (0, 18))
    standoff = format_standoff(Document("n", "No history of gout", annotations=[kept]))
    document, problems = parse_standoff("No history of gout", standoff + "T9\tcue 3 10\thistory\n")
    assert (document.annotations, problems) == ([kept], [("T9", "the cue belongs to no scope")])


def test_parse_brat_accepts_crlf_and_reports_edited_text():
    document = Document("n", "Plan\n\nNo rash", annotations=[Annotation("negation", ((6, 8),), (6, 13))])
    standoff = format_standoff(document)
    assert parse_standoff(document.text.replace("\n", "\r\n"), standoff.replace("\n", "\r\n")) == (
        document,
        [],
    )
    edited, problems = parse_standoff("The " + document.text, standoff)
    assert (edited.annotations, [record for record, _ in problems]) == ([], ["T1"])


def test_parse_brat_skips_section_annotations():
    heading = Annotation("other_person", ((0, 6),), (0, 12), (), source="section")
    standoff = format_standoff(Document("n", "Family: gout", annotations=[heading]))
    assert "other_person 0 12" in standoff
    assert parse_standoff("Family: gout", standoff)[0].annotations == []


def test_write_brat_gives_every_id_a_unique_file_in_directory(tmp_path):
    ids = ["../up", ".hidden", "a:1", "a:1", "é b", "x" * 400]
    documents = [Document(name, f"Note {number}", annotations=[]) for number, name in enumerate(ids)]
    assert write_brat(documents, tmp_path / "brat", ["negation"]) == 6
    assert [path.name for path in tmp_path.iterdir()] == ["brat"]
    corpus = read_gold(tmp_path / "brat")
    assert [doc.id for doc in sorted(corpus.documents, key=lambda doc: doc.text)][:5] == [
        *ids[:3],
        "a:1:2",
        "é b",
    ]
    assert (len(corpus.documents), corpus.skipped_files) == (6, [])


def test_write_brat_uses_names_that_url_decoding_leaves_unchanged(tmp_path):
    ids = ["note:12", "a/b c", "50%~3A", "note:12"]
    write_brat([Document(name, "No fever.", annotations=[]) for name in ids], tmp_path, ["negation"])
    assert all(unquote_plus(path.name) == path.name for path in tmp_path.iterdir())
    assert sorted(document.id for document in read_gold(tmp_path).documents) == sorted(
        [*ids[:3], "note:12:2"]
    )


def test_parse_brat_decodes_names_written_by_release_0_1_0():
    (document,) = parse_brat("No fever.", "", "a~20%3A12", "a~20%3A12.ann")
    assert document.id == "a~20:12"
