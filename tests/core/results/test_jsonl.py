import json
import re
from dataclasses import replace

import pytest
from hypothesis import given

from negscope_core.data.records import Annotation, Document
from negscope_core.terminology.terms import read_terms
from tests.core.samples import BATCHES, EchoSystem, annotate_with_gold, parse_examples


def test_render_writes_documented_record():
    (document,) = parse_examples("> Denies chest pain or fever.\nN {Denies} [chest pain] or [fever]")
    annotations = [replace(document.annotations[0], confidence=0.99)]
    assert annotate_with_gold(
        [Document("n1", document.text, [{"start": 7, "end": 17}], annotations=annotations)]
    ) == [
        json.loads("""{"id": "n1",
            "annotations": [{"kind": "negation", "cue": [[0, 6]], "scope": [0, 26],
                             "targets": [[7, 17], [21, 26]], "confidence": 0.99}],
            "mentions": [{"start": 7, "end": 17, "status": "negated", "affirmed": false, "confidence": 0.99,
                          "negated": true, "uncertain": false, "historical": false, "hypothetical": false,
                          "other_person": false, "section": null, "because": [0]}]}""")
    ]


def test_render_writes_id_and_passthrough_fields():
    passthrough_fields = {"field": "hpi", "ward": None, 'a "b"\n': [1.5, "é\u2028"]}
    assert annotate_with_gold(
        [Document("", ""), Document('"\\\n😀', "Well.", passthrough_fields=passthrough_fields)]
    ) == [
        {"id": "", "annotations": [], "mentions": []},
        {"id": '"\\\n😀', **passthrough_fields, "annotations": [], "mentions": []},
    ]


def test_render_writes_slot_without_cue_or_targets():
    kind = 'dose "µg"\\'
    (record,) = annotate_with_gold(
        [Document("", "5 mg", annotations=[Annotation(kind, (), (0, 4))])], EchoSystem((kind,), False)
    )
    assert record["annotations"] == [{"kind": kind, "cue": [], "scope": [0, 4], "confidence": 1}]


@pytest.mark.parametrize("confidence", [0, 0.0004, 0.007, 0.05, 0.1234, 0.9994, 0.9996, 1])
def test_render_rounds_confidence_to_three_decimals(confidence):
    document = Document("", "no", annotations=[Annotation("negation", ((0, 2),), (0, 2), (), confidence)])
    assert annotate_with_gold([document])[0]["annotations"][0]["confidence"] == round(confidence, 3)


def test_render_writes_offsets_of_every_length():
    spans = [(10**digits - 1, 10**digits) for digits in range(7)]
    document = Document("", "x" * 10**6, [{"start": start, "end": end} for start, end in spans])
    record = annotate_with_gold([Document("", "before"), document])[1]
    assert [(item["start"], item["end"]) for item in record["mentions"]] == spans


def test_render_omits_note_text_without_snippets():
    documents, terms = parse_examples("> No GOUT, Zebedee.\nN {No} [GOUT], Zebedee"), read_terms(["gout"])
    assert not re.search("GOUT|Zebedee", str(annotate_with_gold(documents, terms=terms)))
    (record,) = annotate_with_gold(documents, snippets=True, terms=terms)
    assert (record["annotations"][0]["text"], record["mentions"][0]["text"]) == ("No GOUT, Zebedee", "GOUT")


@given(BATCHES)
def test_render_replaces_lone_surrogates_in_snippets(texts):
    documents = [
        Document("", f"{text}.", [{"start": 0, "end": len(text) + 1, "text": "old"}]) for text in texts
    ]
    snippets = [record["mentions"][0]["text"] for record in annotate_with_gold(documents, snippets=True)]
    assert snippets == [re.sub("[\ud800-\udfff]", "\ufffd", document.text) for document in documents]


def test_render_allocates_for_large_output():
    code = "😀" * 300
    (record,) = annotate_with_gold(
        [Document("", "😀 " * 2000)], snippets=True, terms=read_terms({"😀": code})
    )
    assert [(item["code"], item["text"]) for item in record["mentions"]] == [(code, "😀")] * 2000
