import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import negscope_core
from negscope_core.assertion.classifier import KIND_COUNT, StatusClassifier, decide_labels
from negscope_core.assertion.encoder import BACKWARD_CONTEXT, BACKWARD_STRIDE, FORWARD_CONTEXT, FORWARD_STRIDE
from negscope_core.assertion.labels import LABEL_FLAGS, LABELS
from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.errors import ModelError
from negscope_core.text.sentences import split_batch
from tests.data.released.rebuild import RELEASED_DIRECTORY

PARAGRAPH = "Family history:\n- gout  (mother)\n\nNo fever, +cough. ?Zzyzxitis in 1997; r/o PE. "
LONG_NOTE = PARAGRAPH * 80  # several strides long


def classify_spans(classifier, texts, spans):
    """`spans` are (document, start, end)."""
    batch = split_batch(Batch.from_documents([Document("", text) for text in texts]))
    rows = [
        (index, batch.bounds[index] + start, batch.bounds[index] + end, -1) for index, start, end in spans
    ]
    confidences = np.zeros((len(spans), KIND_COUNT), np.float32)
    return classifier.classify(batch, np.array(rows, np.int32), confidences).probabilities


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, len(LONG_NOTE) - 1), st.integers(1, 300)), min_size=1, max_size=12))
def test_classify_ignores_other_mentions_and_documents(clinical, ranges):
    spans = [(start, min(start + length, len(LONG_NOTE))) for start, length in ranges]
    texts = ["Denies", " ", LONG_NOTE, "", "ruled out"]

    together = classify_spans(
        clinical.classifier, texts, [*((2, *span) for span in spans), (1, 0, 1), (4, 0, 5), (0, 0, 6)]
    )

    for span, probabilities in zip(spans, together, strict=False):
        np.testing.assert_array_equal(
            classify_spans(clinical.classifier, [LONG_NOTE], [(0, *span)])[0], probabilities
        )


def test_classify_gives_equal_results_across_chunks(clinical):
    spans = [(0, start, start + 2) for start in range(0, len(LONG_NOTE) - 2, 2)]
    together = classify_spans(clinical.classifier, [LONG_NOTE], spans)
    np.testing.assert_array_equal(classify_spans(clinical.classifier, [LONG_NOTE], spans[::7]), together[::7])


def test_classify_reads_bounded_context(clinical):
    before, after = (
        "word " * (FORWARD_STRIDE + FORWARD_CONTEXT),
        " word" * (BACKWARD_STRIDE + BACKWARD_CONTEXT + 1),
    )

    def classify_between(first, last):
        start = len(first + before)
        return classify_spans(
            clinical.classifier, [f"{first}{before}gout{after}{last}"], [(0, start, start + 4)]
        )

    np.testing.assert_array_equal(
        classify_between("Denies ", " resolved"), classify_between("Mother ", " likely")
    )


@given(st.text("no Fever-+?.:\n\r\t7\u00ad😀", min_size=1, max_size=30), st.data())
def test_classify_returns_distribution_for_any_span(clinical, text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    (probabilities,) = classify_spans(clinical.classifier, [text], [(0, start, end)])
    assert probabilities.min() >= 0
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)


def test_classify_ignores_letter_case_and_line_ends(clinical):
    def classify_cough(text):
        start = text.lower().index("cough")
        return classify_spans(clinical.classifier, [text], [(0, start, start + 5)])

    np.testing.assert_array_equal(
        classify_cough(PARAGRAPH.upper().replace("\n", "\r\n")), classify_cough(PARAGRAPH)
    )


def test_decide_labels_chooses_affirmed_then_status_then_label():
    rows = [{"N": 0.4, "P": 0.35, "H": 0.25}, {"P": 0.3, "U": 0.28, "N": 0.2, "NH": 0.22}]
    probabilities = np.array([[row.get(label, 0) for label in LABELS] for row in rows], np.float32)

    flags, confidence, affirmed_probability = decide_labels(probabilities)

    assert flags.tolist() == [LABEL_FLAGS[LABELS.index(label)] for label in ("P", "NH")]
    assert confidence.tolist() == pytest.approx([0.35, 0.42])
    assert affirmed_probability.tolist() == pytest.approx([0.6, 0.3])


def test_restore_returns_none_without_classifier_arrays():
    assert StatusClassifier.restore({"cues.ids": np.zeros(1)}) is None


@pytest.mark.parametrize(
    ("field", "damage", "message"),
    [
        ("word_rows", lambda array: np.full_like(array, 60_000), "refer to more than"),
        ("span_vectors", lambda array: array[:, :5], "multiples of 16"),
        ("tables", lambda array: array[..., :16], "status.head.hidden"),
    ],
)
def test_restore_rejects_arrays_that_kernels_would_overrun(clinical, field, damage, message):
    damaged = replace(clinical.classifier, **{field: damage(getattr(clinical.classifier, field))})
    with pytest.raises(ModelError, match=message):
        StatusClassifier.restore(damaged.export())


@pytest.mark.parametrize(
    "directory", sorted(RELEASED_DIRECTORY.glob("*/status_model")), ids=lambda path: path.parent.name
)
def test_released_classifier_gives_its_stored_results(directory):
    model = negscope_core.load(directory)
    records = [json.loads(line) for line in (directory / "expected.jsonl").read_text().splitlines()]
    assert sum(len(record["mentions"]) for record in records) > 20
    for record in records:
        spans = [(mention["start"], mention["end"]) for mention in record["mentions"]]
        mentions = model.annotate(record["text"], spans).mentions
        for mention, expected in zip(mentions, record["mentions"], strict=True):
            assert mention["status"] == expected["status"]
            assert mention["confidence"] == pytest.approx(expected["confidence"], abs=0.01)
