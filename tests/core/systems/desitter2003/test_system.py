import numpy as np
import pytest

from negscope_core.corpora.inline import parse_inline
from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.errors import UsageError
from negscope_core.model import Model, load
from negscope_core.systems.desitter2003.sentence_filter import (
    SentenceFilter,
    merge_split_sentences,
    select_best_sentences,
)
from negscope_core.systems.desitter2003.system import DeSitterSystem
from negscope_core.systems.desitter2003.words import (
    VARIANTS,
    build_training_examples,
    describe_item,
    read_words,
)
from negscope_core.text.sentences import split_batch
from negscope_core.training.trainer import Trainer

OFFER = "We are hiring. We pay <salary>${}</salary> a year. Parking is free. Apply by post. Ask for Jo."
OFFERS = parse_inline((f"job{number}", OFFER.format(100 + number)) for number in range(30))


def split_text(text):
    batch = split_batch(Batch.from_documents([Document("", text)]))
    return batch, merge_split_sentences(batch.tokens, batch.sentences)


def get_feature_vector(text, position, variant):
    """One word's conditions, when only the word before it is in a filler."""
    words, names = read_words(*split_text(text))
    inside = np.arange(len(words.start)) == position - 1
    items, bounds = build_training_examples(words, np.array([0]), inside, VARIANTS[variant])
    return [describe_item(item, names) for item in items[bounds[position] : bounds[position + 1]].tolist()]


def get_fillers(system, text):
    return [text[slice(*item["scope"])] for item in Model(system).annotate(text).to_dict()["annotations"]]


SENTENCE = "We have openings for Visual Basic developers."


def test_class_before_features_match_example_3():
    assert {
        item for item in get_feature_vector(SENTENCE, 6, "class-before") if not item.startswith("TAGS_BEFORE")
    } == {
        *("WORDS_BEFORE for", "WORDS_BEFORE Visual", "WORDS_BEFORE Basic", "WORDS_AFTER '.'"),
        *("TAGS_AFTER Punc", "WORD developers", "TAG NNS", "CLASS_BEFORE=i"),
    }


def test_feature_variants_match_paper():
    default, class_before, context, attributes = (
        set(get_feature_vector(SENTENCE, 4, name)) for name in VARIANTS
    )
    assert class_before - default == {"CLASS_BEFORE=i"}
    assert context - class_before == {"WORDS_BEFORE We", "TAGS_BEFORE PRP"}
    assert attributes - class_before > {
        "CAPITALISED=yes",
        "ALL_CAPITALS=no",
        "HAS_DIGIT=no",
        "PLACE<=5",
        "PLACE>=5",
    }


def test_training_examples_deduplicate_items():
    assert get_feature_vector("very very very good", 3, "default").count("WORDS_BEFORE very") == 1


def test_read_words_keeps_addresses_and_initials_whole():
    text = "Ask Jo K. Quill at jo@example.org. Thanks"
    words, _ = read_words(*split_text(text))
    assert [text[start:end] for start, end in zip(words.start, words.end, strict=True)][6] == "jo@example.org"
    assert words.bounds.tolist() == [0, 8, 9]


def test_sentence_filter_undersamples_negatives():
    batch, sentences = split_text("We pay well. " + "Parking is free. " * 40)
    fitted = SentenceFilter.fit(batch.tokens, sentences, np.arange(41)[None] == 0)
    assert fitted.priors.tolist() == [0]
    assert np.flatnonzero(fitted.compute_log_odds(batch.tokens, sentences) > 0).tolist() == [0]


@pytest.mark.parametrize(("count", "passed"), [(1, [2, 4]), (2, [0, 2, 4]), (None, [0, 2, 3, 4])])
def test_select_best_sentences_ranks_within_document(count, passed):
    odds, documents = np.array([[2.0, -1, 3, 1, 0.5, -2]]), np.array([0, 0, 0, 0, 2, 2])
    assert np.flatnonzero(select_best_sentences(odds, documents, count)).tolist() == passed


@pytest.mark.parametrize("features", VARIANTS)
def test_train_fits_every_feature_variant(features):
    assert get_fillers(DeSitterSystem.train(OFFERS, features), "Parking is free. We pay $75 a year.") == [
        "$75"
    ]


def test_options_round_trip_through_bundle(tmp_path):
    text = "We pay $75 a year. We pay $80 a year. Ask for Jo."
    Model(DeSitterSystem.train(OFFERS, best=1)).save(tmp_path / "best")
    Model(DeSitterSystem.train(OFFERS, single_level=True)).save(tmp_path / "single")
    assert get_fillers(load(tmp_path / "best").system, text) == ["$75"]
    assert get_fillers(load(tmp_path / "single").system, text) == ["$75", "$80"]
    assert load(tmp_path / "single").run([Document("", text)]).kept.all()


def test_hypothesis_matches_figure_2_and_appears_in_card():
    documents = parse_inline((f"d{n}", f"a{n} <unit>%</unit> b{n} c{n}, d{n}; e{n}") for n in range(30))
    system = DeSitterSystem.train(documents, "default")
    assert system.hypothesis("unit") == "i :- WORD '%'.\ndefault o."
    card = Trainer("desitter2003").render_card("units", system, documents, "")
    assert "WORD '%'" in card
    assert "stores words" in card


@pytest.mark.parametrize("options", [{"features": "all"}, {"best": 0}, {"best": 1, "single_level": True}])
def test_train_rejects_invalid_options(options):
    with pytest.raises(UsageError):
        DeSitterSystem.train(OFFERS, **options)
