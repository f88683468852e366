from hypothesis import given
from hypothesis import strategies as st

from negscope_core.text.phrases import build_phrase_table, find_phrases
from tests.core.samples import split_texts

PHRASES = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(" ".join)
TEXTS = st.lists(st.sampled_from("abcd"), max_size=20).map(" ".join)


def search_naively(phrases, text):
    position = 0
    while position < len(text):
        longest = max(
            (phrase for phrase in phrases if text.startswith(phrase, position)), key=len, default=""
        )
        if longest:
            yield position, position + len(longest), phrases.index(longest)
        position += max(len(longest), 1) + 1


@given(st.lists(PHRASES, min_size=1, max_size=8), st.lists(TEXTS, min_size=1, max_size=3))
def test_find_phrases_gives_leftmost_longest_within_each_text(phrases, texts):
    batch = split_texts(*texts)
    expected = [
        [document, base + start, base + end, phrase]
        for document, (text, base) in enumerate(zip(texts, batch.bounds, strict=False))
        for start, end, phrase in search_naively(phrases, text)
    ]
    assert find_phrases(build_phrase_table(phrases)[0], batch.tokens).tolist() == expected


def test_build_phrase_table_maps_duplicates_to_first():
    assert build_phrase_table(["chest pain", "chest", "CHEST  PAIN", "Chest"])[1].tolist() == [0, 1, 0, 1]


def test_build_phrase_table_fits_phrases_without_shared_words():
    phrases = [" ".join(f"w{phrase}x{word}" for word in range(10)) for phrase in range(5000)]
    assert find_phrases(build_phrase_table(phrases)[0], split_texts(*phrases).tokens)[:, 3].tolist() == list(
        range(5000)
    )
