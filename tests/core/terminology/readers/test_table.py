import gzip
import io
import zipfile

import pytest

from negscope_core import NegscopeError
from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.readers.table import write_table
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_codes, find_entries, find_texts

NOTE = "Chest pain, fever and Ménière's disease. Diagnosis: term labour. Code status: full."
CODED = [("chest pain", "R07.9"), ("fever", "007"), ("Ménière's disease", "H81.0")]
UNCODED = [(term, None) for term, _ in CODED]


def format_table(row, head="", end="\n"):
    return head + "".join(row.format(term=term, code=code) + end for term, code in CODED)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", format_table("{term},{code}", "term,code\n")),
        ("excel.csv", format_table("{term},{code}", "Term,Code\r\n", "\r\n").encode("utf-8-sig")),
        ("windows.csv", format_table("{term};{code}", "term;code\r\n", "\r\n").encode("cp1252")),
        ("unicode.txt", format_table("{term}\t{code}", "term\tcode\r\n", "\r\n").encode("utf-16")),
        ("hinted.csv", format_table("{term};{code}", "sep=;\nterm;code\n")),
        ("mac.csv", format_table("{term},{code}", "term,code\r", "\r")),
        ("titled.csv", format_table("{term},{code}", "Study terms,\n,\nterm,code\n")),
        ("padded.csv", format_table(" {term} , {code} ,,\n,,,", "term, code,,\n")),
        ("quoted.csv", format_table('"{term}","{code}"', '"term","code"\n')),
        ("swapped.csv", format_table("{code},x,{term}", "code,note,term\n")),
        ("indexed.csv", format_table("1,{term},{code}", ",term,code\n")),
        ("omop.tsv", format_table("{code}\t{term}\tCondition", "concept_id\tconcept_name\tdomain_id\n")),
        ("own-names.csv", format_table("{term},{code}", "Diagnosis,ICD-10\n")),
        ("own-code.csv", format_table("{term},{code},x", "Term,ICD-10 code,Comment\n")),
        ("fenced.csv", format_table("{term},{code}", "```csv\nterm,code\n") + "```\n"),
        ("headless.csv", format_table("{term},{code}")),
        ("headless.txt", format_table("{term}\t{code}")),
        ("blank-term.csv", format_table("{term},{code}", "term,code\n,X1\n")),
        ("packed.csv.gz", gzip.compress(format_table("{term},{code}", "term,code\n").encode())),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and "\r" not in value else "",
)
def test_read_table_accepts_any_dialect(write_file, name, content):
    assert find_entries(write_file(name, content), NOTE) == CODED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", format_table("{term}")),
        ("spaced.txt", format_table("  {term}\t\r\n")),
        ("column.csv", format_table("{term}", "term\n")),
        ("column.csv", format_table('"{term}"')),
        ("column.csv", format_table("{term},", "term,code\n")),
        ("column.csv", format_table("{term},,")),
    ],
)
def test_read_table_gives_list_no_codes(write_file, name, content):
    assert find_entries(write_file(name, content), NOTE) == UNCODED


def test_read_table_keeps_commas_in_plain_list(write_file):
    path = write_file("terms.txt", "diabetes, type 2\npain, chest\n")
    assert find_texts(path, "Diabetes, type 2 with pain") == ["Diabetes, type 2"]


def test_read_table_ignores_quotes_in_plain_list(write_file):
    assert find_entries(write_file("terms.txt", '"bull neck\nfever\n2" wound\n'), NOTE) == [("fever", None)]


def build_workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("xl/sharedStrings.xml"), "<t>fever</t>")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.txt", "\n \n", "empty"),
        ("header.csv", "term,code\n", "empty"),
        ("comma.csv", "term,code\nfever,R50\npain, chest,R07\n", "line 3.*quotes"),
        ("quote.csv", 'term,code\n"fever,R50\ncough,R05\nrash,R21\n', "quote"),
        ("quote.csv", 'term,code\n"fever,R50\ncough,R05', "quote"),
        ("quote.csv", 'term,code\nfever,"R50\ncough,R05\nrash,R21\n', "quote"),
        ("code-first.csv", "R50,fever\nR05,cough\n", "header"),
        ("codes.csv", "Code\nR50\nR05\n", "no terms"),
        ("wide.csv", "fever,R50,sign\ncough,R05,sign\n", "header"),
        ("one-line.txt", "fever " * 500, "one term a line"),
        ("oneline.txt", "cough, fever, rash\n", "several terms"),
        ("pair.txt", "cough; fever", "several terms"),
        ("mode.csv", "term,match\nfever,\nrash,exlude\n", "line 3.*exlude"),
        ("exclusions.csv", "term,match\nfever,exclude\n", "empty"),
        (
            "note.txt",
            "She came to the clinic with a cough that began a week ago and has not settled.",
            "sentences",
        ),
        ("notes.csv", "id,text\n1,No fever.\n2,Has a cough.\n", "header"),
        ("ontology.owl", '<?xml version="1.0"?>\n<rdf:RDF>\n</rdf:RDF>\n', "OWL"),
        ("terms.txt", '{"terms": ["fever"]}', "JSON"),
        ("terms.pdf", "%PDF-1.7\nfever", "PDF"),
        ("MRSTY.RRF", "C0015967|T184|A2.2.2|Sign or Symptom|AT1||\n", "MRCONSO"),
        ("terms.json", '["fever", "cough"]', "one term a line"),
        ("terms.xlsx", build_workbook(), "CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_read_terminology_refuses_ambiguous_file_with_cause(write_file, name, content, cause):
    with pytest.raises(NegscopeError, match=f"{name}.*{cause}"):
        read_terms(write_file(name, content))


def test_read_terminology_names_missing_file(tmp_path):
    with pytest.raises(NegscopeError, match=r"absent\.txt"):
        read_terms(tmp_path / "absent.txt")


def test_read_table_splits_leading_codes_of_plain_list(write_file):
    path = write_file("terms.txt", "386661006 Fever\nHP:0012735 Cough\n")
    assert find_entries(path, "fever, cough") == [("Fever", "386661006"), ("Cough", "HP:0012735")]


def test_read_table_applies_match_column(write_file):
    rows = "term,code,Match\ndiabetes,E11,\ndiabetes insipidus,,Exclude\nnodule,R91,exact\n"
    text = "diabetes insipidus, diabetic, nodules, nodular, NODULE"
    assert find_texts(write_file("terms.csv", rows), text) == ["diabetic", "NODULE"]


def test_read_table_does_not_take_match_column_as_code(write_file):
    assert find_codes(write_file("terms.csv", "term,match\nfever,exact\n"), "fever") == [None]


def test_write_table_round_trips_and_escapes_formulas(write_file):
    content = (
        "term,code,concept,match,xrefs\n"
        '"pain, chest",R07,chest pain,,ICD10CM:R07.9 MESH:D002637\n'
        "'=CP,R07,chest pain,exact,\n"
        "pain scale,,,exclude,\n"
    )
    terminology, stream = read_terminology(write_file("terms.csv", content)), io.StringIO()
    write_table(terminology, stream)
    assert terminology.terms == ["pain, chest", "=CP", "pain scale"]
    assert stream.getvalue() == content
