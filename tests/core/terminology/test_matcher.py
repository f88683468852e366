import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negscope_core.terminology.terms import read_terms
from tests.core.terminology.matching import find_entries, find_matches, find_texts


def assert_marked_matches(terms, marked):
    """`marked` has each expected match in square brackets."""
    expected = [part.partition("]")[0] for part in marked.split("[")[1:]]
    assert find_texts(terms, marked.replace("[", "").replace("]", "")) == expected


@pytest.mark.parametrize(
    "text", ["CHEST PAIN", "chest  pain", "chest\r\n  pain", "chest\xa0pain", "Chest\tPain"]
)
def test_find_terms_ignores_case_and_white_space(text):
    assert find_texts(["chest pain"], f"😀 Has {text}.") == [text]


def test_find_terms_matches_whole_words():
    assert_marked_matches(["pain", "mi", "b1"], "Spain, painful, mild, b12, chestpain; [MI]/[pain].")


def test_find_terms_prefers_longest_term():
    assert_marked_matches(
        ["pain", "chest", "chest pain", "chest pain at rest"], "[chest pain] at night; [pain]"
    )


def test_find_terms_treats_punctuation_as_literal():
    assert_marked_matches(["c. diff", "her2+", "a.*b"], "[C. diff], [HER2+], HER2-, axb")


def test_find_terms_prefers_listed_form():
    terms = {"seizure": "one", "seizures": "many"}
    assert find_entries(terms, "seizures, seizure") == [("seizures", "many"), ("seizure", "one")]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        *(
            ("effusion", "effusions"),
            ("opacity", "opacities"),
            ("mass", "masses"),
            ("palpitations", "palpitation"),
        ),
        *(("pulmonary embolism", "pulmonary emboli"), ("metastasis", "metastases"), ("bulla", "bullae")),
        *(("pneumothorax", "pneumothoraces"), ("granuloma", "granulomata"), ("diverticula", "diverticulum")),
        *(("edema", "oedema"), ("haemorrhage", "hemorrhages"), ("tumor", "tumours"), ("anemia", "anaemic")),
        *(("atelectasis", "atelectatic"), ("emphysema", "emphysematous"), ("nodule", "nodular")),
        *(("kidney stone", "renal stones"), ("vomiting", "vomited"), ("UTI", "UTIs"), ("HTN", "htn")),
        *(("Crohn's disease", "Crohn disease"), ("Crohn disease", "Crohn’s disease"), ("crohn's", "Crohn’s")),
        *(("Graves disease", "Graves' disease"), ("end-stage", "end stage"), ("COVID 19", "covid-19")),
        *(
            ("pre-eclampsia", "preeclampsia"),
            ("preeclampsia", "pre-eclampsia"),
            ("airspace disease", "air space disease"),
        ),
        *(("colon cancer", "cancer of the sigmoid colon"), ("cancer of the colon", "colonic cancer")),
        *(("knee pain", "pain in her left knee"), ("rib fracture", "fractured ribs")),
        *(("diabetes, type 2", "type 2 diabetes"), ("ankle swelling", "swollen left ankle")),
        *(("enlarged heart", "heart is mildly enlarged"), ("enlarged heart", "Heart size is enlarged")),
        *(("enlarged heart", "cardiac enlargement"), ("enlarged heart", "enlargement of the heart")),
        *(("enlarged heart", "cardiac silhouette remains enlarged"), ("enlarged heart", "Heart: enlarged")),
        *(("tortuous aorta", "aorta is calcified and tortuous"), ("engorged veins", "veins are engorged")),
        *(("enlarged heart", "heart size has increased"), ("enlarged heart", "Borderline heart size")),
        *(("enlarged heart", "cardiomediastinal silhouette is enlarged"), ("scarring", "scarred")),
        *(("enlarged spleen", "increase in the size of the spleen"), ("pneumonia", "bronchopneumonia")),
        *(("liver enlargement", "liver size is borderline"), ("pleural effusion", "pleural fluid")),
        ("enlarged heart", "heart, which is at least mildly enlarged"),
        ("difficulty walking", "trouble with walking"),
        ("decreased appetite", "reduction in appetite"),
        *(
            ("colon cancer", "colon and ovarian cancer"),
            ("breast cancer", "breast, colon, or ovarian cancers"),
        ),
    ],
)
def test_find_terms_matches_other_form(term, text):
    assert find_texts([term], f"Noted: {text}.") == [text]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        *(("small cell lung cancer", "non-small cell lung cancer"), ("smoker", "non smoker")),
        *(
            ("diabetes", "pre-diabetes"),
            ("hypertension", "anti-hypertensive"),
            ("tender abdomen", "non-tender abdomen"),
        ),
        *(
            ("enlarged heart", "heart rate has increased"),
            ("enlarged heart", "heart size is borderline normal"),
        ),
        ("dry skin", "Skin is warm and dry."),
        *(("mass", "mild mass effect"), ("emphysema", "subcutaneous emphysema")),
        *(
            ("fracture", "fractured sternotomy wires"),
            ("chest tightness", "chest pain and tightness in the calf"),
        ),
        *(("cyst", "cystic duct"), ("narcosis", "narcotic"), ("hives", "hive"), ("Down's", "sat down")),
        *(("back pain", "pain in the back of the hand"), ("back pain", "goes to the back and chest pain")),
        *(("bone cancer", "breast cancer in the bone"), ("liver cancer", "metastatic cancer to the liver")),
        *(
            ("chest pain", "chest, abdominal pain"),
            ("chest pain", "chest - pain"),
            ("CRPS", "CRP"),
            ("MCI", "13 mCi"),
        ),
        *(("enlarged heart", "heart is normal. Enlarged liver"), ("enlarged heart", "heart: enlarged liver")),
        *(
            ("chest pain", "Tender over the chest\n\nPain is controlled."),
            ("chest pain", "pain in the\n\nchest"),
        ),
        *(
            ("heart failure", "Organ: Heart\n\nFailure to thrive"),
            ("heart failure", "Organ: Heart\nFailure to thrive"),
        ),
        *(("back pain", "Location: lower back\nPain: 7/10"), ("chest pain", "Rash on the chest  Pain: none")),
        *(
            ("chest pain", "RASH ALL OVER THE FRONT OF THE CHEST\nPAIN: NONE"),
            ("hepatitis A", "hepatitis a year ago"),
        ),
    ],
)
def test_find_terms_rejects_similar_text(term, text):
    assert find_texts([term], text) == []


def test_find_terms_limits_denied_predicate_to_adjective():
    assert_marked_matches(["enlarged heart"], "The heart is not [enlarged].")
    assert_marked_matches(["cough", "dry cough"], "The [cough] is no longer [dry].")


def test_find_terms_gives_predicate_to_each_subject():
    terms = ["enlarged liver", "enlarged spleen"]
    assert find_entries(terms, "Liver and spleen are not enlarged.") == [(term, None) for term in terms]
    assert_marked_matches(terms, "The [liver is large]. Large liver mass. Spleen: large cyst.")


def test_find_terms_reads_size_as_predicate():
    assert_marked_matches(["enlarged heart"], "[Heart is borderline] in size. [Heart has increased] in size.")
    assert_marked_matches(["enlarged heart"], "The [heart is large] and the lungs are clear.")


def test_find_terms_gives_site_to_second_head():
    terms = ["scarring", "pleural thickening", "thickening"]
    assert find_entries(terms, "pleural scarring or thickening") == [(term, None) for term in terms[:2]]


def test_find_terms_prefers_listed_term_to_default_exclusion():
    assert_marked_matches(["mass", "mass effect"], "A [mass] with [mass effect].")


def test_find_terms_replaces_head_with_reordered_term():
    assert find_entries(["cancer", "colon cancer"], "cancer of the colon") == [("colon cancer", None)]


def test_find_terms_counts_overlapping_terms_of_one_code_once():
    assert_marked_matches({"pitting edema": "R60", "leg edema": "R60"}, "[pitting edema] of the legs")


def test_find_terms_matches_each_conjunct():
    matches = find_entries(["colon cancer", "ovarian cancer", "cancer"], "colon and ovarian cancer")
    assert matches == [("colon cancer", None), ("ovarian cancer", None)]


@pytest.mark.parametrize(
    "marked",
    [
        "Ms. Roe wears hearing aids. All labs normal. QRS 90 ms. PE: lungs clear.",
        "MS. ROE WEARS HEARING AIDS. ALL LABS NORMAL AS OF TODAY. QRS 90 MS.",
        "As before, seen as needed.\nMS: alert and oriented.",
        "History of [MS]. Has [AIDS], [ALL] and severe [AS]. Two [PEs].",
        "HISTORY OF [MS]. SEVERE [AS] AND GOUT. PMH: GOUT, [ALL], [PE].",
        "Plan\n1. [PE]: start heparin.",
    ],
)
def test_find_terms_tells_acronyms_from_words(marked):
    assert_marked_matches(["fever", "MS", "ALL", "AIDS", "PE", "AS"], marked)


def test_find_terms_reads_list_in_capitals_as_words():
    assert_marked_matches(["MASS", "CYST", "CHEST PAIN"], "a [mass], [cysts], [chest pain]")
    assert_marked_matches(["COLD", "emphysema"], "cold hands, [COLD]")


def test_find_terms_grows_its_output():
    assert len(find_matches({"fever": "A", "Fever": "B"}, "fever " * 500)) == 1000


_TERMS = ["pain", "chest pain", "enlarged heart", "colon cancer", "AS", "Crohn's", "cancer"]
_WORDS = [*" ".join(_TERMS).split(), "in", "the", "of", "is", "not", "and", "non", *"-,:.\n", "\n\n"]
_TEXTS = st.lists(st.tuples(st.sampled_from(_WORDS), st.sampled_from([" ", " ", ""])), max_size=12).map(
    lambda parts: "".join(map("".join, parts))
)


@pytest.fixture(scope="module")
def compiled_terms():
    return read_terms(_TERMS)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(texts=st.lists(_TEXTS, min_size=1, max_size=4))
def test_find_terms_is_independent_of_batch(compiled_terms, texts):
    expected = [
        (index, *match[1:])
        for index, text in enumerate(texts)
        for match in find_matches(compiled_terms, text)
    ]
    matches = find_matches(compiled_terms, *texts)
    assert matches == expected
    assert not any("\n\n" in match[1] or "\0" in match[1] for match in matches)
