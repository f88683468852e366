from itertools import pairwise

import pytest
from hypothesis import example, given

from negscope_core.text.tokens import JOINED, PARAGRAPH, SPACE, WIDE
from tests.core.samples import BATCHES, TEXTS, slice_spans, split_texts


def get_token_spans(batch, document=0):
    tokens, base = batch.tokens, int(batch.bounds[document])
    token_range = range(tokens.first[document], tokens.first[document + 1])
    return [(tokens.start[token] - base, tokens.end[token] - base) for token in token_range]


def get_token_keys(text):
    return split_texts(text).tokens.key.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No fever, chills.", "No|fever|,|chills|."),
        ("T 38.5, B12 low", "T|38.5|,|B12|low"),
        ("doesn't smoke", "doesn't|smoke"),
        ("pain-free w/o edema", "pain|-|free|w|/|o|edema"),
        ("(-)rash", "(|-|)|rash"),
        ("seen [**2151-7-16**] by [**Name (NI) 12**].", "seen|[**2151-7-16**]|by|[**Name (NI) 12**]|."),
        ("Mr. ___ waits...", "Mr|.|___|waits|..."),
        ("no\xa0rash\u2009or\u3000itch", "no|rash|or|itch"),
        ("😀no\0rash\ud83d", "😀|no|rash|\ud83d"),
        ("Sjo\u0308gren pneu\xadmonia", "Sjo\u0308gren|pneu\xadmonia"),
    ],
)
def test_tokenize_splits_words_numbers_marks_and_masks(text, expected):
    assert slice_spans(text, get_token_spans(split_texts(text))) == expected.split("|")


def test_tokenize_splits_unclosed_mask():
    text = "[** no fever"
    assert slice_spans(text, get_token_spans(split_texts(text)))[-2:] == ["no", "fever"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Fever", "FEVER"),
        ("doesn't", "doesn’t"),
        ("doesn't", "DOESNT"),
        ("Sjögren", "sjogren"),
        ("Sjo\u0308gren", "sjögren"),
        ("ｆｅｖｅｒ", "fever"),
        ("a-b", "a–b"),
        ("[**Name 1**]", "[**2151-7-16**]"),
    ],
)
def test_tokenize_normalizes_spelling_variants(one, other):
    assert get_token_keys(one) == get_token_keys(other)


def test_tokenize_gives_distinct_words_distinct_keys():
    assert len(set(get_token_keys("no on not ton 1.5 15 😀 😁 + -"))) == 10


def test_tokenize_records_gaps():
    gaps = split_texts("a b,  c\td\r\n\r\ne").tokens.gap.tolist()
    assert gaps == [PARAGRAPH, SPACE, JOINED, WIDE, WIDE, PARAGRAPH]


@given(TEXTS)
@example(".," * 500)
def test_tokenize_covers_alphanumerics_in_order(text):
    spans = get_token_spans(split_texts(text))
    assert all(0 <= start < end <= len(text) for start, end in spans)
    assert all(before[1] <= after[0] for before, after in pairwise(spans))
    assert all(token == token.strip() for token in slice_spans(text, spans))
    covered = {position for span in spans for position in range(*span)}
    assert all(position in covered for position, character in enumerate(text) if character.isalnum())


@given(BATCHES)
@example(["fe", "ver"])
@example(["a [", "**b**]", "[**", "**]"])
@example(["don'", "t", "3.", "5", "\r", "\n.", "."])
def test_tokenize_is_independent_of_batch(texts):
    batch = split_texts(*texts)
    for document, text in enumerate(texts):
        alone, token_range = split_texts(text), slice(*batch.tokens.first[document : document + 2])
        assert get_token_spans(batch, document) == get_token_spans(alone)
        for field in ("key", "shape", "gap"):
            assert getattr(batch.tokens, field)[token_range].tolist() == getattr(alone.tokens, field).tolist()
