from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core import NegscopeError
from negscope_core.assertion.labels import LABELS, STATUS_OF_LABEL, get_label_flags
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document
from negscope_core.terminology.terms import read_terms
from tests.core.samples import (
    EchoSystem,
    FixedClassifier,
    annotate_with_gold,
    find_span,
    get_flags,
    parse_examples,
)


def flag_mention(labelled, words, system=None, as_term=False):
    (document,) = parse_examples(labelled)
    if as_term:
        return annotate_with_gold([document], system, terms=read_terms([words]))[0]["mentions"][0]
    start, end = find_span(document.text, words)
    return annotate_with_gold([replace(document, mentions=[{"start": start, "end": end}])], system)[0][
        "mentions"
    ][0]


UNCHANGED = "> No change in the left effusion.\nN {No} [change] in the left effusion"


@pytest.mark.parametrize("as_term", [False, True])
@pytest.mark.parametrize(
    ("labelled", "words", "expected"),
    [
        ("> No chest pain.\nN {No} [chest pain]", "chest pain", {"negated"}),
        ("> No chest pain.\nN {No} [chest pain]", "pain", {"negated"}),
        ("> No pain at rest.\nN {No} [pain] at rest", "pain at rest", {"negated"}),
        ("> No pain. Cough.\nN {No} [pain]", "Cough", set()),
        (UNCHANGED, "effusion", set()),
        ("> She is afebrile.\nN {a}[febrile]", "afebrile", set()),
        ("> Has lack of appetite.\nN {lack} of [appetite]", "lack of appetite", set()),
        ("> Stones without colic.\nN {without} [colic]", "Stones without colic", set()),
        ("> Possible gout.\nU {Possible} [gout]", "gout", {"uncertain"}),
        ("> Call if dizzy.\nC {if} [dizzy]", "dizzy", {"hypothetical"}),
        ("> Aunt has gout.\nF {Aunt} has [gout]", "gout", {"other_person"}),
        ("> No prior gout.\nN {No} prior [gout]\nH {prior} [gout]", "gout", {"negated", "historical"}),
        ("> No prior gout.\nN {No} prior [gout]\nH {prior} [gout]", "prior gout", {"negated"}),
    ],
)
def test_flags_require_target_with_cue_outside_mention(labelled, words, expected, as_term):
    assert get_flags(flag_mention(labelled, words, as_term=as_term)) == expected


@pytest.mark.parametrize("cue", ["no", "Not", "without", "DENIES"])
def test_leading_cue_negates_input_mention_but_not_term(cue):
    labelled = f"> Today {cue} headache.\nN {{{cue}}} [headache]"
    assert flag_mention(labelled, f"{cue} headache")["negated"]
    assert flag_mention(labelled, f" {cue} headache")["negated"]
    assert not flag_mention(labelled, f"{cue} headache", as_term=True)["negated"]


@pytest.mark.parametrize("labelled", ["> nontender\nN {non}[tender]", "> never smoker\nN {never} [smoker]"])
def test_leading_cue_must_be_listed_word(labelled):
    assert not flag_mention(labelled, parse_examples(labelled)[0].text)["negated"]


def test_flags_use_scope_without_targets():
    assert flag_mention(UNCHANGED, "effusion", EchoSystem(has_targets=False))["negated"]


def test_flags_omit_kinds_that_model_lacks():
    mention = flag_mention(
        "> Took 5 mg.\nkind D dose\nD {Took} [5 mg]", "5 mg", EchoSystem(("dose", "uncertainty"))
    )
    assert mention == {
        "start": 5,
        "end": 9,
        "status": "present",
        "affirmed": True,
        "confidence": None,
        "uncertain": False,
        "section": None,
        "because": [],
    }


def test_because_lists_section_and_cue():
    mention = flag_mention("> No rash.\n> FH: gout, no asthma\nN {No} [rash]\nN {no} [asthma]", "asthma")
    assert (get_flags(mention), mention["because"]) == ({"negated", "other_person"}, [1, 2])


def test_input_mentions_keep_order_and_keys_before_terms():
    (document,) = parse_examples("> No chest pain. Cough.\nN {No} [chest pain]")
    document.mentions = [
        {"start": 15, "end": 20, "cui": "C1", "negated": True, "because": "stale"},
        {"start": 3, "end": 13, "tags": [1, {"a": None}]},
        {"start": 9, "end": 13},
        {"start": 9, "end": 13},
    ]
    mention = annotate_with_gold([document], terms=read_terms({"cough": "R05", "pain": None}))[0]["mentions"]
    assert [(item["start"], item["negated"], item["because"]) for item in mention] == [
        *[(15, False, []), (3, True, [0]), (9, True, [0]), (9, True, [0])],
        *[(9, True, [0]), (15, False, [])],
    ]
    assert (mention[0]["cui"], mention[1]["tags"]) == ("C1", [1, {"a": None}])
    assert [(item["term"], item["code"]) for item in mention[4:]] == [("pain", None), ("cough", "R05")]


@st.composite
def labelled_documents(draw):
    def draw_span(low=0, high=40):
        start = draw(st.integers(low, high - 1))
        return start, draw(st.integers(start + 1, high))

    scopes = [draw_span() for _ in range(draw(st.integers(0, 8)))]
    annotations = [
        Annotation(
            draw(st.sampled_from(list(FLAG_BY_KIND))),
            (draw_span(*scope),),
            scope,
            tuple(draw_span(*scope) for _ in range(draw(st.integers(0, 2)))),
        )
        for scope in scopes
    ]
    mentions = [dict(zip(("start", "end"), draw_span(), strict=True)) for _ in range(draw(st.integers(0, 5)))]
    return Document("", "x" * 40, mentions, annotations=annotations)


@given(st.lists(labelled_documents(), min_size=1, max_size=3), st.booleans())
def test_flags_match_reference_for_overlapping_spans(documents, has_targets):
    def overlaps_any(mention, spans):
        return any(start < mention["end"] and mention["start"] < end for start, end in spans)

    for record in annotate_with_gold(documents, EchoSystem(has_targets=has_targets)):
        for mention in record["mentions"]:
            reasons = {
                number: FLAG_BY_KIND[item["kind"]]
                for number, item in enumerate(record["annotations"])
                if overlaps_any(mention, item.get("targets", [item["scope"]]))
                and not overlaps_any(mention, item["cue"])
            }
            assert (mention["because"], get_flags(mention)) == (list(reasons), set(reasons.values()))


@pytest.mark.parametrize(
    "span",
    [(3, 8), [3, 8], (3.0, 8.0), np.array([3, 8]), (3, 8, "PROBLEM"), {"start": np.int32(3), "end": 8}],
    ids=repr,
)
def test_annotate_accepts_span_types(clinical, span):
    (mention,) = clinical.annotate("No fever", [span]).mentions
    assert (mention["start"], mention["end"], mention["negated"]) == (3, 8, True)


@pytest.mark.parametrize(
    "span",
    [
        *[(3, 10), (-1, 2), (5, 5), (8, 3), (0, 2**70), (0.5, 2), ("3", "8"), (None, 2), (False, True)],
        *[(float("nan"), 2), {"start": 3}, {"begin": 3, "end": 8}, (3,), 3, None, "secret"],
    ],
    ids=repr,
)
def test_annotate_rejects_invalid_span_without_quoting_text(clinical, span):
    with pytest.raises(NegscopeError, match="mention") as error:
        clinical.annotate("No secret", [span])
    assert "secret" not in str(error.value)


def test_annotate_leaves_input_mentions_unchanged(clinical):
    input_mention = {"start": 3.0, "end": 8}
    clinical.annotate("No fever", [input_mention])
    assert repr(input_mention) == "{'start': 3.0, 'end': 8}"


def classify_gout(classifier, **keys):
    (document,) = parse_examples("> No prior gout.\nN {No} prior [gout]\nH {prior} [gout]")
    document.mentions = [{"start": 9, "end": 13, **keys}]
    return annotate_with_gold([document], classifier=classifier)[0]["mentions"][0]


@pytest.mark.parametrize("label", LABELS)
def test_classifier_sets_flags_and_because_keeps_agreeing_annotations(label):
    flags, status = get_label_flags(label), STATUS_OF_LABEL[label]
    assert classify_gout(FixedClassifier([flag for flag in flags if flags[flag]])) == {
        "start": 9,
        "end": 13,
        "status": status,
        "affirmed": status in ("present", "historical", "resolved"),
        "confidence": 0.75,
        "affirmed_probability": 0.25,
        **flags,
        "section": None,
        "because": [index for index, flag in enumerate(("negated", "historical")) if flags[flag]],
    }


def test_classifier_receives_confidences_of_model_annotations_only():
    text, classifier = "FH: no gout", FixedClassifier()
    denial = Annotation("negation", ((4, 6),), (4, 11), ((7, 11),), 0.5)
    annotate_with_gold(
        [Document("", text, [{"start": 7, "end": 11}], annotations=[denial])], classifier=classifier
    )
    assert classifier.scope_confidences.tolist() == [[0.5, 0, 0, 0, 0]]


@pytest.mark.parametrize("classifier", [None, FixedClassifier(["negated"])])
def test_input_mention_keys_are_prefixed_on_collision(classifier):
    mention = classify_gout(classifier, status="final", mention_status=1, confidence=0.3, resolved="2020")
    assert mention["status"] == "negated" and not mention.get("resolved")
    assert {key: value for key, value in mention.items() if key.startswith("mention_")} == {
        "mention_mention_status": "final",
        "mention_status": 1,
        "mention_confidence": 0.3,
        "mention_resolved": "2020",
    }


def test_input_mention_from_earlier_run_is_replaced():
    earlier = classify_gout(FixedClassifier(["generic"]), status="final")
    assert classify_gout(None, **earlier) == classify_gout(None, status="final")
