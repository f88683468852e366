import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.treebanks import read_treebanks
from negscope_core.learn.lemmas import get_lemma
from negscope_core.learn.tagger import Tagger, find_chunk_starts, find_word_spans, load_shipped_tagger
from negscope_models.tagger.recipe import measure_accuracy, select_test_articles


def split_words(text):
    return [text[start:end] for start, end in find_word_spans(text, 0, len(text))]


def test_find_word_spans_follows_genia():
    text = "IL-2 cannot bind CD4+ cells (p<0.05), i.e. it doesn’t and/or Tat's."
    assert (
        " ".join(split_words(text))
        == "IL-2 can not bind CD4+ cells ( p < 0.05 ) , i.e. it does n’t and/or Tat 's ."
    )


@given(st.text())
def test_tagger_covers_every_character(text):
    actual = split_words(text)
    assert "".join(actual) == "".join(text.split())
    assert [len(column) for column in load_shipped_tagger().tag([actual, []])] == [len(actual)] * 3


def test_tagger_returns_lemmas_pos_tags_and_chunks():
    tags = load_shipped_tagger().tag([split_words("These mice were not protected from the infections.")])
    assert " ".join(tags.lemmas) == "these mouse be not protect from the infection ."
    assert " ".join(tags.pos) == "DT NNS VBD RB VBN IN DT NNS ."
    assert " ".join(tags.chunks) == "B-NP I-NP B-VP I-VP I-VP B-PP B-NP I-NP O"


@pytest.mark.parametrize(
    "case",
    [
        *("lacking VBG lack", "failed VBD fail", "ruled VBN rule", "occurred VBD occur", "denies VBZ deny"),
        *("analyses NNS analysis", "nuclei NNS nucleus", "larger JJR large", "binding NN binding"),
        *("zorbulated VBN zorbulate", "s NNS s"),
    ],
)
def test_get_lemma_uses_word_and_tag(case):
    word, pos, expected = case.split()
    assert get_lemma(word, pos, load_shipped_tagger().base_forms) == expected


def test_find_chunk_starts_at_b_o_and_type_change():
    assert find_chunk_starts(["I-NP", "I-NP", "B-NP", "I-VP", "O", "O"]) == [0, 2, 3, 4, 5]


def test_tagger_round_trips_through_export():
    sentence = [("cells", "NNS", "B-NP"), ("grow", "VBP", "B-VP")]
    tagger = Tagger.restore(*Tagger.fit([sentence] * 3).export())
    assert tagger.tag([["cells", "grow"]]) == (["cell", "grow"], ["NNS", "VBP"], ["B-NP", "B-VP"])


def test_shipped_tagger_is_accurate_on_held_out_articles(shared_data):
    articles = list(read_treebanks(shared_data / "treebanks"))
    for treebank in ("craft", "genia"):
        _, pos, chunk_f1 = measure_accuracy(load_shipped_tagger(), select_test_articles(articles, treebank))
        assert pos >= 97
        assert chunk_f1 >= 90
