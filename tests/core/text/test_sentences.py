import pytest
from hypothesis import given

from negscope_core.text.sentences import MAX_SENTENCE_TOKENS
from tests.core.samples import BATCHES, slice_spans, split_texts


def get_sentence_texts(text):
    return slice_spans(text, split_texts(text).get_sentence_spans()[:, 1:].tolist())


@pytest.mark.parametrize(
    "expected",
    [
        ["No fever.", " ", "Has a cough."],
        ["no fever.", " ", "has a cough"],
        ["NO FEVER.", "  ", "HAS A COUGH."],
        ["No fever.", "", "Has a cough."],
        ["No fever!", " ", "Coughs."],
        ["(No fever.)", " ", "Coughs."],
        ["No fever", "\n\n", "cough"],
        ["No fever", "\r\n \r\n", "cough"],
        ["Fever: no", "\n", "Cough: yes"],
        ["- no fever", "\n", "- cough"],
        ["1. No fever", "\n", "2. Cough"],
        ["No rash, itch, etc.", " ", "She coughs."],
    ],
    ids=str,
)
def test_split_sentences_splits_at_unambiguous_boundary(expected):
    assert get_sentence_texts("".join(expected)) == [expected[0], expected[2]]


@pytest.mark.parametrize(
    "text",
    [
        "Not seen by Dr. Okoro for fever.",
        "No temperature over 38.5 or rigors.",
        "No growth of E. coli or S. aureus.",
        "Atelectasis vs. pneumonia.",
        "No red flags, e.g. weight loss.",
        "Took it p.r.n. for pain.",
        "Used a No. 11 blade.",
        "No visit on [**Hospital 1. West**] for fever.",
        "Denies fever, chills or\nnight sweats.",
        "Any chest pain? No.",
        "Q: Any chest pain?\nA: No.",
        "Denies:\n- fever\n- chills",
    ],
)
def test_split_sentences_ignores_abbreviations_wraps_and_lists(text):
    assert get_sentence_texts(text) == [text]


@pytest.mark.parametrize("text", ["", " \n\t", "\0", "\ufeff"])
def test_split_sentences_returns_none_for_blank_text(text):
    assert get_sentence_texts(text) == []


@pytest.mark.parametrize("piece", ["word ", "word, ", "word and\n", "- item\n"])
def test_split_sentences_limits_sentence_length(piece):
    ranges = split_texts("Denies:\n" + piece * 2000).sentences
    assert (ranges[:, 1] - ranges[:, 0]).max() <= MAX_SENTENCE_TOKENS


@given(BATCHES)
def test_split_sentences_covers_tokens_independently_of_batch(texts):
    batch = split_texts(*texts)
    assert [token for span in batch.sentences for token in range(*span)] == list(range(len(batch.tokens.key)))
    alone = [
        [document, start, end]
        for document, text in enumerate(texts)
        for _, start, end in split_texts(text).get_sentence_spans().tolist()
    ]
    assert batch.get_sentence_spans().tolist() == alone
