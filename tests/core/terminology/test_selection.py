import pytest

from negscope_core.errors import UsageError
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.selection import resolve_concept, select_concepts
from negscope_core.terminology.terms import Terms, read_terms
from tests.core.terminology.matching import find_codes, find_entries


@pytest.fixture
def terminology():
    terminology = Terminology()
    for code, parent, xrefs, *terms in [
        ("D:1", None, ("ICD10CM:I10",), "hypertension", "HTN"),
        ("D:2", "D:1", (), "essential hypertension"),
        ("D:3", "D:2", (), "resistant essential hypertension", "REH"),
        ("D:4", None, (), "pulmonary hypertension", "PH"),
        ("D:5", None, (), "portal hypertension", "PH"),
        ("D:6", None, (), "obesity with hypertension"),
    ]:
        terminology.concepts[code] = Concept(code, terms[0], xrefs)
        for term in terms:
            terminology.add_term(term, code)
        if parent:
            terminology.add_child(parent, code)
    terminology.add_term("HTN clinic", None, "exclude")
    return terminology


@pytest.mark.parametrize(
    "query", ["D:1", "d_1", " Hypertension ", "htn", "I10", "ICD10CM:I10", "hypertensive"]
)
def test_resolve_concept_accepts_code_name_term_or_xref(terminology, query):
    assert resolve_concept(terminology, query).code == "D:1"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("hypertenson", r"nearest are hypertension \(D:1\)"),
        ("PH", "several.*D:4.*D:5"),
        ("zzz", "no concept"),
    ],
)
def test_resolve_concept_lists_candidates(terminology, query, message):
    with pytest.raises(UsageError, match=message):
        resolve_concept(terminology, query)


def test_select_concepts_gives_descendants_selected_code(terminology):
    terms = Terms(select_concepts(terminology, ["hypertension"]))
    assert find_entries(terms, "HTN; REH") == [("HTN", "D:1"), ("REH", "D:1")]
    assert list(terms.iter_concepts()) == [terminology.concepts["D:1"]]


def test_select_concepts_excludes_longer_terms_of_other_concepts(terminology):
    terms = Terms(select_concepts(terminology, ["hypertension"]))
    assert find_codes(terms, "pulmonary hypertension; portal hypertension; HTN clinic") == []
    assert find_codes(terms, "obesity with hypertension") == ["D:1"]


def test_select_concepts_gives_mention_for_each_overlapping_concept(terminology):
    terms = Terms(select_concepts(terminology, ["essential hypertension", "hypertension", "D:1"]))
    assert find_codes(terms, "essential hypertension") == ["D:2", "D:1"]


def test_select_concepts_infers_no_exclusion_without_hierarchy():
    terms = read_terms({"fever": "R50", "pyrexia": "R50", "high fever": "X1", "rash": ""}, ["R50", "rash"])
    assert find_codes(terms, "pyrexia, high fever, rash") == ["R50", "R50", None]
