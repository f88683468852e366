import gzip
import json

import pytest

from negscope_core.corpora.gold import read_gold
from negscope_core.corpora.jsonl import format_gold_line
from negscope_core.data.records import Annotation, Document
from negscope_core.errors import InputError

GOOD = {"kind": "negation", "cue": [[0, 2]], "scope": [0, 11], "targets": [[3, 11]]}
RECORD = {"id": "n1", "text": "No Zanzibar café.", "annotations": [GOOD]}
EXPECTED = Document("n1", RECORD["text"], annotations=[Annotation.from_dict(GOOD)])

BIOSCOPE = """<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE Annotation PUBLIC "-//BIOSCOPE//DTD" "BioScope.dtd">
<Annotation><DocumentSet><Document><DocID>7</DocID><DocumentPart>
<sentence id="S1">A &amp; B bind.</sentence>
<sentence id="S2">It <xcope id="X1"><cue type="speculation" ref="X1">may</cue> bind <xcope id="X2"><cue
 type="negation" ref="X2">neither</cue> C <cue type="negation" ref="X2">nor</cue> D </xcope
></xcope>.</sentence>
<sentence id="S3"><xcope id="X3">E</xcope> is <cue type="negation" ref="X3">absent</cue>.</sentence>
</DocumentPart></Document></DocumentSet></Annotation>"""


def write(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_gold_accepts_windows_encoding_and_line_ends(tmp_path, encoding):
    line = json.dumps({key.upper(): value for key, value in RECORD.items()}, ensure_ascii=False)
    (tmp_path / "GOLD.JSONL").write_bytes(f"\r\n{line}\r\n\r\n".encode(encoding))
    corpus = read_gold(tmp_path)
    assert (corpus.documents, corpus.problems) == ([EXPECTED], [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"scope": [0, 99]}, "the scope lies outside the text"),
        ({"scope": [3, 11]}, "the cue lies outside its scope"),
        ({"scope": [0, 5]}, "the target lies outside its scope"),
        ({"cue": [[2, 3]]}, "the cue is empty"),
        ({"cue": [[0, 2], [1, 2]]}, "the cue's parts overlap"),
        ({"cue": [0, 2]}, "`cue` must be a list of [start, end]"),
        ({"scope": "Zanzibar"}, "`scope` must be [start, end]"),
        ({"kind": None}, "it has no `kind`"),
        ({}, "it repeats an earlier annotation"),
    ],
)
def test_read_gold_reports_and_skips_invalid_annotation(tmp_path, change, reason):
    path = write(tmp_path / "gold.jsonl", RECORD | {"annotations": [GOOD, GOOD | change]})
    corpus = read_gold([path])
    assert corpus.documents == [EXPECTED]
    assert list(map(str, corpus.problems)) == [f"{path}, line 1, annotation 2: {reason}"]


def test_read_gold_accepts_json_array_and_float_offsets(tmp_path):
    record = RECORD | {"annotations": [GOOD | {"kind": "Negation", "scope": [0.0, "11"]}]}
    (tmp_path / "gold.json").write_text(json.dumps([record], indent=2))
    assert read_gold(tmp_path).documents == [EXPECTED]


@pytest.mark.parametrize("kind", ["Negation.", " ｎｅｇａｔｉｏｎ"])
def test_read_gold_normalizes_kind(tmp_path, kind):
    path = write(tmp_path / "gold.jsonl", RECORD | {"annotations": [GOOD | {"kind": kind}]})
    assert read_gold(path).documents == [EXPECTED]


def test_read_gold_reports_invalid_line_without_text(tmp_path):
    path = write(tmp_path / "gold.jsonl", {"text": "Zanzibar"}, ["Zanzibar"], RECORD)
    path.write_text(path.read_text() + '{"text": "Zanzibar\n' + "[" * 100_000)
    corpus = read_gold(path)
    assert corpus.documents == [EXPECTED]
    assert [problem.record for problem in corpus.problems] == ["line 1", "line 2", "line 4", "line 5"]
    assert "Zanzibar" not in str(corpus.problems)


def test_read_gold_leaves_annotations_none_with_only_mentions(tmp_path):
    good = {"start": 3, "end": 8, "negated": True}
    record = {
        "text": "No fever",
        "mentions": [good | {"start": "3"}, good | {"end": 9}, good | {"negated": "no"}],
    }
    corpus = read_gold(write(tmp_path / "gold.jsonl", record))
    assert corpus.documents == [Document("gold-1", "No fever", [good])]
    assert len(corpus.problems) == 2


def test_format_gold_line_round_trips(tmp_path):
    document = Document("n", "No \ud800\u2028 é", annotations=[Annotation("negation", ((0, 2),), (0, 7))])
    (tmp_path / "gold.jsonl").write_text(format_gold_line(document), "utf-8")
    assert read_gold(tmp_path).documents == [document]


def test_parse_bioscope_reads_nested_scopes_and_discontinuous_cues(tmp_path):
    (tmp_path / "corpus.xml").write_text(BIOSCOPE)
    corpus = read_gold(tmp_path)
    (document,) = corpus.documents
    text = document.text
    assert (document.id, text) == ("7", "A & B bind.\n\nIt may bind neither C nor D .\n\nE is absent.")
    assert [
        (item.kind, [text[a:b] for a, b in item.cue], text[slice(*item.scope)], item.targets)
        for item in document.annotations
    ] == [
        ("uncertainty", ["may"], "may bind neither C nor D", None),
        ("negation", ["neither", "nor"], "neither C nor D", None),
    ]
    assert [problem.record for problem in corpus.problems] == ["sentence S3, scope X3"]


def test_parse_bioscope_reports_thirteen_invalid_annotations_in_corpus(shared_data):
    corpus = read_gold(shared_data / "bioscope")
    assert (len(corpus.documents), len(corpus.problems)) == (1282, 13)


def test_read_gold_mixes_formats_and_deduplicates_files(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(RECORD).encode()))
    (tmp_path / "b.marked").write_text("kind N negation\n> No rash\nN {No} [rash]\n")
    (tmp_path / "c.txt").write_text("Take <dose>5 mg</dose>")
    (tmp_path / "d.txt").write_text("No rash")
    (tmp_path / "d.ann").write_text("T1\tnegation 0 7\tNo rash\nT2\tcue 0 2\tNo\n")
    (tmp_path / "README.txt").write_text("Our gold files.")
    corpus = read_gold([tmp_path, f"{tmp_path}/*.gz"])
    assert sorted(document.id for document in corpus.documents) == ["b-2", "c", "d", "n1"]
    assert corpus.skipped_files == [str(tmp_path / "README.txt")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.jsonl", '{"text": "No rash"}', "needs a list of `annotations`"),
        ("notes.csv", "id,text", "expected gold JSONL"),
        ("cut.xml", BIOSCOPE[:300], "not XML"),
        ("alone.ann", "", "no .txt file"),
    ],
)
def test_read_gold_reports_cause_without_documents(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_gold(tmp_path / name)


def test_read_gold_reports_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.jsonl"):
        read_gold([write(tmp_path / "gold.jsonl", RECORD), tmp_path / "absent.jsonl"])
