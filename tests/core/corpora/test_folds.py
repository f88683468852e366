import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.folds import get_note_id, split_folds
from negscope_core.data.records import Document
from negscope_core.errors import UsageError


@pytest.mark.parametrize(
    ("name", "note"), [("a", "a"), ("a:12", "a"), ("a:12:3", "a"), ("12", "12"), ("site:a:1", "site:a")]
)
def test_get_note_id_strips_numeric_suffixes(name, note):
    assert get_note_id(Document(name, "")) == note


@given(st.lists(st.integers(1, 3), min_size=5, max_size=20), st.integers(2, 5))
def test_split_folds_is_even_and_order_independent(pieces, k):
    documents = [Document(f"n{note}:{i}", "") for note, count in enumerate(pieces) for i in range(count)]
    split = split_folds(documents, k)
    held = [set(map(get_note_id, test)) for _, test in split]
    assert sorted(doc.id for _, test in split for doc in test) == sorted(doc.id for doc in documents)
    assert all(
        notes.isdisjoint(map(get_note_id, training)) for notes, (training, _) in zip(held, split, strict=True)
    )
    assert max(map(len, held)) - min(map(len, held)) <= 1
    assert held == [set(map(get_note_id, test)) for _, test in split_folds(documents[::-1], k)]


def test_split_folds_rejects_more_folds_than_notes():
    with pytest.raises(UsageError, match="2 folds of 1 notes"):
        split_folds([Document("n:1", ""), Document("n:2", "")], 2)
