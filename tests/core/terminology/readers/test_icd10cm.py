import pytest

from negscope_core import NegscopeError
from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_codes, find_entries

TABULAR_LIST = """<?xml version="1.0" encoding="utf-8"?>
<ICD10CM.tabular><chapter>
<section id="I10-I50"><desc>Circulatory diseases (I10-I50)</desc>
  <diag><name>I10</name><desc>Essential (primary) hypertension</desc>
    <includes><note>high blood pressure</note><note>any condition in I11</note></includes>
    <excludes1><note>eclampsia (O15)</note></excludes1></diag>
  <diag><name>I48</name><desc>Atrial fibrillation and flutter</desc>
    <diag><name>I48.0</name><desc>Paroxysmal atrial fibrillation</desc></diag>
    <diag><name>I48.91</name><desc>Unspecified atrial fibrillation</desc></diag></diag>
  <diag><name>I50</name><desc>Heart failure</desc>
    <diag><name>I50.1</name><desc>Left ventricular failure, unspecified</desc></diag>
    <diag><name>I50.9</name><desc>Heart failure, unspecified</desc></diag></diag>
</section>
<section id="Y92"><desc>Places (Y92)</desc><diag><name>Y92</name><desc>Kitchen</desc></diag></section>
</chapter></ICD10CM.tabular>
"""


def test_read_tabular_list_strips_coding_language(write_file):
    text = (
        "Essential hypertension, high blood pressure, eclampsia, heart failure, kitchen, atrial fibrillation"
    )
    assert find_codes(write_file("icd.xml", TABULAR_LIST), text) == ["I10", "I10", "I50.9", "I48.91"]


def test_read_tabular_list_selects_category(write_file):
    path = write_file("icd.xml", TABULAR_LIST)
    assert find_codes(read_terms(path, "heart failure"), "left ventricular failure") == ["I50"]
    assert find_codes(read_terms(path, "I4891"), "paroxysmal atrial fibrillation") == ["I48.91"]


def test_read_tabular_list_refuses_truncated_file(write_file):
    with pytest.raises(NegscopeError, match="not well-formed"):
        read_terms(write_file("icd.xml", TABULAR_LIST[:300]))


@pytest.mark.parametrize(
    "content",
    [
        "R50.9 Fever\nR05.9 Cough\n",
        "R509    Fever, unspecified\r\nR059    Cough, unspecified\r\n",
        f"00001 R509    1 {'Fev':60} Fever, unspecified\n00002 R059    1 {'Cgh':60} Cough, unspecified\n",
    ],
    ids=["typed", "codes", "order"],
)
def test_read_code_list_accepts_each_layout(write_file, content):
    path = write_file("codes.txt", content)
    assert find_entries(path, "fever, cough") == [("Fever", "R50.9"), ("Cough", "R05.9")]
    assert find_codes(read_terms(path, "R50"), "fever, cough") == ["R50"]


def test_read_code_list_is_not_used_for_terms_that_resemble_codes(write_file):
    path = write_file("terms.txt", "T12 fracture\nB12 deficiency\n")
    assert find_entries(path, "hip fracture, B12 deficiency") == [("B12 deficiency", None)]
