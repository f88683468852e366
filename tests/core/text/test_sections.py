import pytest
from hypothesis import given

from negscope_core.data.records import Document
from tests.core.samples import BATCHES, EchoSystem, annotate_with_gold, find_span, slice_spans


def get_flagging_sections(text, system=None):
    """Each section's kind and words. The system finds nothing, so there is no other annotation."""
    (record,) = annotate_with_gold([Document("", text)], system)
    return [(item["kind"], text[slice(*item["scope"])]) for item in record["annotations"]]


def get_section_names(text, *phrases):
    mentions = [dict(zip(("start", "end"), find_span(text, phrase), strict=True)) for phrase in phrases]
    return [
        mention["section"] for mention in annotate_with_gold([Document("", text, mentions)])[0]["mentions"]
    ]


NOTE = """Seen for a bruise.

CHIEF COMPLAINT:  Cough.

Family History
Father had gout.

SOCIAL HISTORY:
Tobacco: cigars.

REVIEW OF SYSTEMS:
General: fatigue.
Allergy: hives.

PHYSICAL EXAM
Vitals: febrile.
Lungs: wheeze.

Assessment and Plan:
1. Pneumonia.

PE: heparin."""


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r", "  ", " ", ","], ids=ascii)
def test_section_names_survive_replaced_line_breaks(line_break):
    expected = {
        "bruise": None,
        "Cough": "chief_complaint",
        "gout": "family_history",
        "cigars": "social_history",
        "fatigue": "review_of_systems",
        "hives": "review_of_systems",
        "febrile": "physical_exam",
        "wheeze": "physical_exam",
        "Pneumonia": "assessment_and_plan",
        "heparin": "assessment_and_plan",
    }
    assert get_section_names(NOTE.replace("\n", line_break), *expected) == list(expected.values())


@pytest.mark.parametrize(
    "following",
    [
        "\n\nShe presents today with a cough.",
        "\n\n# Cough\n- codeine",
        "\n---\ncough",
        "\nLives alone, with a cough",
        " The patient has a cough.",
        "\nWaking at night with a cough that began in the spring and has not eased with rest",
        "    Has had a cough for several days now.",
        " Hospital Course She had a cough.",
        " social history: cough",
    ],
)
def test_family_history_ends_before_text_about_the_patient(following):
    text = f"Family History:\nMother with gout.{following}"
    assert get_section_names(text, "gout") == ["family_history"]
    assert get_section_names(text.lower() if "#" in text else text, "cough") != ["family_history"]


@pytest.mark.parametrize(
    "text",
    [
        "Family History:\nMother with gout.\n\nHer father has had a cough since he was a young man.",
        "Family History:\n1. Gout in two people\n\n2. A cough that has been passed down for generations",
        "Family History: The patient's aunt has gout. She died of a cough.",
        "FH: 2 brothers with a cough",
        "FH: 1. cough",
        "FAMILY HISTORY: , Gout and cough.,SOCIAL HISTORY: ,Single.",
    ],
)
def test_family_history_continues_with_relatives_and_lists(text):
    assert get_section_names(text, "cough") == ["family_history"]


@pytest.mark.parametrize("value", ["32 cm", "32cm", "heard"])
def test_obstetric_fh_field_opens_no_section(value):
    assert get_section_names(f"FH: {value}\nMild edema.", "edema") == [None]


@pytest.mark.parametrize("heading", ["INDICATION:", "Clinical history:", "Reason for exam -"])
def test_indication_ends_with_its_line(heading):
    text = f"CHEST FILM\n{heading} Fever.\nThere is an effusion.\nIMPRESSION: Pneumonia."
    assert get_section_names(text, "Fever", "effusion", "Pneumonia") == ["indication", None, "impression"]


def test_section_annotation_has_heading_as_cue():
    text = "Family history: asthma.\nPlan: rest."
    (item,) = annotate_with_gold([Document("", text)])[0]["annotations"]
    assert (item["kind"], item["source"], item["targets"]) == ("other_person", "section", [])
    assert slice_spans(text, [*item["cue"], item["scope"]]) == ["Family history", "Family history: asthma."]


@pytest.mark.parametrize("transform", [str, str.upper, str.lower, lambda text: text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("kind", "section", "after"),
    [
        ("other_person", "Family History: gout, asthma.", " Social History: smokes."),
        ("other_person", "Family History\nGout.\n\nAsthma.", "\n\nPhysical Exam\nWheeze."),
        ("other_person", "FH:\nMother: gout\nFather: asthma", "\nROS: cough"),
        ("other_person", "Family history (per chart): gout", "\nAllergies: latex"),
        ("historical", "PMH:\n1. Gout\n2. Asthma", "\n\nMedications:\n1. Allopurinol"),
        ("historical", "Past Medical History:\n- gout\n- asthma", "\n\nWound Review:\nClean."),
        ("historical", "Past surgical history - hernia repair", "\nImpression - cellulitis"),
        ("historical", "PMHx: gout", "\n\nHe now has a fever."),
        ("hypothetical", "Return precautions:\nfever\nvomiting", "\nFollow-up: two weeks"),
    ],
)
def test_section_ends_at_next_heading(kind, section, after, transform):
    assert get_flagging_sections(transform(f"Seen today.\n\n{section}{after}")) == [
        (kind, transform(section))
    ]


def test_section_ends_at_flagging_heading():
    assert get_flagging_sections("PMH: gout\nFH: asthma") == [
        ("historical", "PMH: gout"),
        ("other_person", "FH: asthma"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "We went over her family history and she has a cough.",
        "History of present illness: cough.",
        "Past medical history was reviewed. She has a cough.",
        "Family history:\nPlan: treat the cough.",
        "Family history:",
    ],
)
def test_section_needs_flagging_heading_and_body(text):
    assert get_flagging_sections(text) == []


def test_section_ends_at_heading_of_missing_kind():
    assert get_flagging_sections("PMH: gout\nFH: asthma", EchoSystem(("historical",))) == [
        ("historical", "PMH: gout")
    ]


def test_sections_exceed_initial_capacity():
    assert len(get_flagging_sections("PMH: gout\nFH: gout\n" * 500)) == 1000


@given(BATCHES)
def test_section_ends_with_its_document(texts):
    documents = [Document("", text) for text in ["FH: gout", *texts]]
    assert annotate_with_gold(documents) == [annotate_with_gold([document])[0] for document in documents]
