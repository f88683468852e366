from pathlib import Path

import pytest

from negscope_core.errors import InputError
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.readers.vocabulary import VOCABULARY_FILE
from negscope_core.terminology.selection import select_concepts
from negscope_core.terminology.terms import Terms
from negscope_models.findings import recipe
from negscope_models.findings.supplement import read_supplement
from tests.core.terminology.matching import find_codes

DIRECTORY = Path(recipe.__file__).parent


@pytest.fixture(scope="module")
def vocabulary():
    return read_terminology("findings")


@pytest.mark.parametrize(
    ("query", "included", "excluded"),
    [
        (
            "diabetes",
            "T2DM; diabetic neuropathy; DKA",
            "diabetes insipidus; gestational diabetes; pre-diabetes",
        ),
        ("thrombosis", "DVT; blood clots; portal vein thrombosis", "thrombocytopenia"),
        ("smoking", "smoker; tobacco use; smokes", "smoke detector; smokes marijuana; secondhand smoke"),
        ("colon cancer", "adenocarcinoma of the colon; colon CA", "colon polyp; rectal cancer"),
        ("heart failure", "CHF; HFpEF; cardiac failure", "cardiac arrest; renal failure"),
        ("COPD", "emphysema; chronic bronchitis", "a cold; subcutaneous emphysema"),
        ("stroke", "CVA; lacunar infarct", "heat stroke; stroke volume; CVA tenderness; mini-stroke"),
        ("hypertension", "htn; high blood pressure", "pulmonary hypertension; intracranial hypertension"),
        ("I48.91", "afib; A-fib; AF", "atrial flutter"),
    ],
)
def test_vocabulary_expands_common_names(vocabulary, query, included, excluded):
    terms = Terms(select_concepts(vocabulary, [query]))
    assert len(find_codes(terms, included)) == included.count(";") + 1
    assert find_codes(terms, excluded) == []


def test_vocabulary_is_small_and_has_every_supplement_term(vocabulary):
    assert (DIRECTORY / VOCABULARY_FILE).stat().st_size < 3_000_000
    supplement = read_supplement(DIRECTORY / "supplement")
    expected = {*supplement.exclusions, *(term for concept in supplement.concepts for term in concept.terms)}
    assert {term.lower() for term in expected} <= {term.lower() for term in vocabulary.terms}


def build_terminology(*rows):
    terminology = Terminology()
    for code, parent, xrefs, *terms in rows:
        terminology.concepts[code] = Concept(code, terms[0], xrefs)
        for term in terms:
            terminology.add_term(term, code)
        if parent:
            terminology.add_child(parent, code)
    return terminology


def build_sample_vocabulary(directory, supplement):
    (directory / "sample.txt").write_text(supplement)
    diseases = build_terminology(
        ("DOID:1", None, ("ICD10CM:I10-I15",), "hypertension", "HYP", "pressure"),
        ("DOID:2", "DOID:1", (), "pulmonary hypertension"),
        ("DOID:3", None, (), "anemia"),
        ("DOID:4", None, (), "aplastic anemia"),
    )
    symptoms = build_terminology(("SYMP:1", None, (), "anaemia", "thin blood"))
    icd = build_terminology(
        ("I10", None, ("ICD10CM:I10",), "Essential hypertension"),
        ("M62.82", None, ("ICD10CM:M62.82",), "Rhabdomyolysis"),
    )
    return recipe.build_vocabulary([diseases, symptoms], icd, read_supplement(directory))


def test_build_vocabulary_merges_sources_and_applies_supplement(tmp_path):
    supplement = (
        'hypertension @I10 = HTN\npulmonary hypertension <<\n"fall" < anemia\n- pressure\n! HTN clinic\n'
    )
    vocabulary = build_sample_vocabulary(tmp_path, supplement)
    assert dict(zip(vocabulary.terms, vocabulary.codes, strict=True)) == {
        **{"hypertension": "DOID:1", "HTN": "DOID:1", "pulmonary hypertension": "DOID:2", "HTN clinic": None},
        **{"anemia": "DOID:3", "anaemia": "DOID:3", "thin blood": "DOID:3", "aplastic anemia": "DOID:4"},
        **{"fall": "FINDING:fall", "rhabdomyolysis": "FINDING:rhabdomyolysis"},
    }
    assert vocabulary.children == {"DOID:3": ["DOID:4", "FINDING:fall"]}
    assert vocabulary.concepts["DOID:1"].xrefs == ("ICD10CM:I10",)
    assert {vocabulary.terms[row]: mode for row, mode in vocabulary.modes.items()} == {
        "fall": "exact",
        "HTN clinic": "exclude",
    }


@pytest.mark.parametrize(
    ("supplement", "message"),
    [
        ("gout @M99", "unknown codes: ICD10CM:M99"),
        ("gout < arthritis", "unknown parents: arthritis"),
        ("gout = podagra\ntoe gout = podagra", "two concepts"),
        ("gout = podagra = toe gout", "line 1"),
    ],
)
def test_build_vocabulary_refuses_invalid_supplement(tmp_path, supplement, message):
    with pytest.raises(InputError, match=message):
        build_sample_vocabulary(tmp_path, supplement)
