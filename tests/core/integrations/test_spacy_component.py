import pickle
import shutil
import subprocess
import sys

import pytest

from negscope_core.storage.bundle import resolve_model_location

spacy = pytest.importorskip("spacy")

TEXT = "Has a cough. Denies chest pain or fever."
EXPECTED = [("cough", False), ("chest pain", True), ("fever", True)]
PATTERNS = [{"label": "SIGN" if term == "fever" else "SYMPTOM", "pattern": term} for term, _ in EXPECTED]


def build_pipeline(**config):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns(PATTERNS)
    nlp.add_pipe("negscope", config=config)
    return nlp


def get_negex_values(doc):
    return [(ent.text, ent._.negex) for ent in doc.ents]


@pytest.fixture(scope="module")
def nlp():
    return build_pipeline()


def test_component_sets_negspacy_attribute(nlp):
    assert get_negex_values(nlp(TEXT)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "attribute"),
    [
        ("Denies fever.", "is_negated"),
        ("Possible fever.", "is_uncertain"),
        ("He has a history of chest pain.", "is_historical"),
        ("Return if he develops fever.", "is_hypothetical"),
        ("Her mother had chest pain.", "is_family"),
    ],
)
def test_component_sets_medspacy_attributes(nlp, text, attribute):
    (ent,) = nlp(text).ents
    names = ["is_negated", "is_uncertain", "is_historical", "is_hypothetical", "is_family"]
    assert [name for name in names if ent._.get(name)] == [attribute]


def test_component_handles_overlapping_and_empty_spans(nlp):
    doc = nlp.make_doc(TEXT)
    doc.spans["medspacy_spans"] = [doc[2:3], doc[5:7], doc[6:7], doc[6:6]]
    flagged = nlp.get_pipe("negscope")(doc).spans["medspacy_spans"]
    assert [span._.is_negated for span in flagged] == [False, True, True, False]


def test_component_accepts_negspacy_options():
    doc = build_pipeline(ent_types=["SIGN"], extension_name="denied")(TEXT)
    assert [ent._.denied for ent in doc.ents] == [False, False, True]


def test_span_keys_limit_flagging():
    nlp = build_pipeline(span_keys=["sc", "absent"], ent_types=None)
    doc = nlp.make_doc(TEXT)
    doc.spans["sc"], doc.spans["other"] = [doc[5:7]], [doc[6:7]]
    nlp.get_pipe("negscope")(doc)
    assert [doc.spans[key][0]._.negex for key in ("sc", "other")] == [True, False]


def test_component_sets_none_for_missing_flag():
    assert build_pipeline(model="biomedical")(TEXT).ents[0]._.is_family is None


@pytest.mark.parametrize("processes", [1, 2])
def test_pipe_keeps_order_and_flags(nlp, processes):
    nlp(TEXT)
    docs = nlp.pipe([TEXT, "", "Nothing here."] * 5, n_process=processes, batch_size=4)
    assert [get_negex_values(doc) for doc in docs] == [EXPECTED, [], []] * 5


def test_flags_survive_docbin(nlp):
    packed = spacy.tokens.DocBin(docs=[nlp(TEXT)], store_user_data=True).to_bytes()
    (doc,) = spacy.tokens.DocBin(store_user_data=True).from_bytes(packed).get_docs(spacy.blank("en").vocab)
    assert get_negex_values(doc) == EXPECTED


def test_component_is_picklable_after_use(nlp):
    nlp(TEXT)
    assert get_negex_values(pickle.loads(pickle.dumps(nlp))(TEXT)) == EXPECTED


def test_saved_pipeline_loads_without_original_files(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(resolve_model_location("clinical"), site / "model")
    (site / "rules.toml").write_text("[cues]\nnegation = ['zilch']")
    build_pipeline(model=str(site / "model"), rules=str(site / "rules.toml")).to_disk(tmp_path / "saved")
    shutil.rmtree(site)
    script = "import spacy; print([e._.negex for e in spacy.load('saved')('Has a cough. Zilch fever.').ents])"
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout == "[False, True]\n", process.stderr


def test_component_sets_status_confidence_and_section(nlp):
    (ent,) = nlp("ROS: Denies fever.").ents
    assert (ent._.negscope_status, ent._.is_affirmed, ent._.negscope_section) == (
        "negated",
        False,
        "review_of_systems",
    )
    assert 0.5 < ent._.negscope_confidence <= 1


def test_component_keeps_flag_of_earlier_component(nlp):
    doc = nlp.get_pipe("entity_ruler")(nlp.make_doc(TEXT))
    doc.ents[0]._.is_family = True
    cough, chest_pain, _ = nlp.get_pipe("negscope")(doc).ents
    assert (cough._.is_family, chest_pain._.is_family) == (True, False)
    assert (cough._.negscope_status, cough._.is_affirmed, cough._.negscope_confidence) == (
        "other_person",
        False,
        None,
    )
