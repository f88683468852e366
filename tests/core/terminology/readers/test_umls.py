import gzip

import pytest

from negscope_core import NegscopeError
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_codes

MRCONSO = "".join(
    f"{cui}|{language}|{status}|L1|PF|S1|Y|A1||||{source}|PT|{code}|{text}|0|{suppress}||\n"
    for cui, language, status, source, code, text, suppress in [
        ("C0000001", "ENG", "S", "ICD10CM", "R50.9", "Pyrexia", "N"),
        ("C0000001", "ENG", "P", "MSH", "D005334", "Fever", "N"),
        ("C0000001", "SPA", "P", "MSHSPA", "D005334", "Fiebre", "N"),
        ("C0000001", "ENG", "S", "RCD", "X1", "Ague", "O"),
        ("C0000002", "ENG", "P", "MSH", "D001241", "Aspirin", "N"),
        ("C0000003", "ENG", "P", "NCI", "C1", "Hyperpyrexia", "N"),
        ("C0000004", "ENG", "P", "NCI", "C2", "Right", "N"),
    ]
)
TEXT = "fever, pyrexia, fiebre, ague, aspirin, hyperpyrexia, right"


def test_read_mrconso_keeps_current_english_strings(write_file):
    terms = read_terms(write_file("MRCONSO.RRF.gz", gzip.compress(MRCONSO.encode())))
    assert find_codes(terms, TEXT) == ["C0000001", "C0000001", "C0000002", "C0000003"]
    assert next(terms.iter_concepts())[1:] == ("Fever", ("UMLS:C0000001", "ICD10CM:R50.9", "MESH:D005334"))


def test_read_mrconso_uses_semantic_types_and_relations(write_file):
    path = write_file("MRCONSO.RRF", MRCONSO)
    write_file("MRSTY.RRF", "C0000001|T184|||||\nC0000002|T121|||||\nC0000003|T184|||||\n")
    write_file("MRREL.RRF", "C0000001|A1|SCUI|CHD|C0000003|A2|SCUI|isa|R1||NCI|NCI|||N||\n")
    assert find_codes(path, TEXT) == ["C0000001", "C0000001", "C0000003"]
    assert find_codes(read_terms(path, "fever"), TEXT) == ["C0000001"] * 3


def test_read_mrconso_refuses_truncated_row(write_file):
    with pytest.raises(NegscopeError, match="row 8 has 2 columns"):
        read_terms(write_file("MRCONSO.RRF", MRCONSO + "C0000005|ENG"))
