from negscope_core.data.records import Annotation, Document
from negscope_core.training.sampling import select_least_confident


def make_negation(text, words, confidence, source=None):
    start = text.index(words)
    scope = (start, start + len(words))
    return Annotation("negation", ((start, start + 2),), scope, ((start + 3, scope[1]),), confidence, source)


def make_note(name, text, **confidences):
    annotations = [make_negation(text, f"No {word}", confidence) for word, confidence in confidences.items()]
    return Document(name, text, annotations=annotations)


def test_select_least_confident_sorts_sentences_and_shifts_offsets():
    notes = [
        make_note("a", "No fever. She has No rash today.", fever=0.9, rash=0.2),
        make_note("b", "No gout.", gout=0.5),
    ]
    first, second = select_least_confident(iter(notes), 2)
    assert first == make_note("a:10", "She has No rash today.", rash=0.2)
    assert second.id == "b:0"


def test_select_least_confident_keeps_every_annotation_of_a_sentence():
    (sentence,) = select_least_confident([make_note("a", "No fever, No rash.", fever=0.99, rash=0.2)], 5)
    assert len(sentence.annotations) == 2


def test_select_least_confident_deduplicates_sentences():
    notes = [make_note(f"n{number}", "No fever.", fever=0.1) for number in range(5)] + [
        make_note("z", "No gout.", gout=0.8)
    ]
    assert [sentence.text for sentence in select_least_confident(notes, 3)] == ["No fever.", "No gout."]


def test_select_least_confident_merges_sentences_of_one_scope_and_ignores_headings():
    text = "She is well.\n\nNo fever\n\nor rash. Seen today."
    annotations = [
        make_negation(text, "No fever\n\nor", 0.4),
        make_negation(text, "Seen today", 0.1, "section"),
    ]
    assert [
        doc.text for doc in select_least_confident([Document("a", text, annotations=annotations)], 5)
    ] == ["No fever\n\nor rash."]
