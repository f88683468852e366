import gzip

import pytest

from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_entries

ONTOLOGY = r"""format-version: 1.2
ontology: demo

[Term]
id: DEMO:0001
name: Cough ! a comment

[Term]
id: DEMO:0002
name: Pyrexia
synonym: "Fever" EXACT []
synonym: "\"Hot\" body" EXACT layperson []
synonym: "Warmth" RELATED []
xref: UMLS_CUI:C0015967 {source="demo"}
xref: OTHER:1
is_a: DEMO:0000 ! Sign

[Term]
id: DEMO:0003
name: Ague
is_obsolete: true

[Term]
id: DEMO:0004
name: Hyperpyrexia
is_a: DEMO:0002

[Typedef]
id: part_of
name: part of
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.obo", ONTOLOGY),
        ("terms.txt", ONTOLOGY.replace("\n", "\r\n")),
        ("mac.obo", ONTOLOGY.replace("\n", "\r")),
        ("terms.obo.gz", gzip.compress(ONTOLOGY.encode("utf-8-sig"))),
    ],
    ids=["plain", "crlf", "cr", "gzip"],
)
def test_read_obo_keeps_names_and_exact_synonyms(write_file, name, content):
    terminology = read_terminology(write_file(name, content))
    assert terminology.terms == ["Cough", "Pyrexia", "Fever", '"Hot" body', "Hyperpyrexia"]
    assert terminology.concepts["DEMO:0002"] == ("DEMO:0002", "Pyrexia", ("UMLS:C0015967",))


def test_read_obo_links_descendants(write_file):
    terms = read_terms(write_file("terms.obo", ONTOLOGY), "fever")
    assert find_entries(terms, "cough, hyperpyrexia") == [("Hyperpyrexia", "DEMO:0002")]


def test_read_obo_keeps_only_phenotypes_of_hpo(write_file):
    rows = [(1, "All", 0), (118, "Phenotypic abnormality", 1), (2, "Fever", 118), (3, "Progressive", 1)]
    content = "".join(
        f"[Term]\nid: HP:{code:07}\nname: {name}\nis_a: HP:{parent:07}\n\n" for code, name, parent in rows
    )
    assert find_entries(write_file("hp.obo", content), "All: progressive fever") == [("Fever", "HP:0000002")]
