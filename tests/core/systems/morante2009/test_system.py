import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core import load
from negscope_core.data.batch import Batch
from negscope_core.data.records import Annotation, Document
from negscope_core.errors import ModelError
from negscope_core.learn.symbols import hash_symbols
from negscope_core.learn.tagger import load_shipped_tagger
from negscope_core.model import Model
from negscope_core.reproduction.morante2009.baselines import FixedLength, ListedCues, ToPunctuation
from negscope_core.systems.morante2009 import scopes, system
from negscope_core.systems.morante2009.instances import Instances
from negscope_core.systems.morante2009.sentences import TaggedSentences
from negscope_core.systems.morante2009.system import MoranteSystem

TEXT = (
    "🙂 Fine.\r\n\r\nThe patient has no  nausea, but the itch persists. "
    "The drug may cause nausea; the itch is old."
)


def get_annotation_texts(trained, text):
    actual = Model(trained).annotate(text).annotations
    return [(a.kind, [text[slice(*part)] for part in a.cue], text[slice(*a.scope)]) for a in actual]


def test_train_takes_kinds_from_gold_and_keeps_offsets(morante):
    assert morante.kinds == ("negation", "guess")
    assert get_annotation_texts(morante, TEXT) == [
        ("negation", ["no"], "no  nausea"),
        ("guess", ["may"], "may cause nausea"),
    ]


def test_tag_scopes_allows_scope_before_cue(morante):
    assert get_annotation_texts(morante, "The nausea was not seen.") == [
        ("negation", ["not"], "The nausea was not seen")
    ]


def test_detect_cues_finds_multiword_discontinuous_and_affix_cues(morante):
    text = "It caused neither nausea nor itch. We saw nausea rather than itch, and she is afebrile."
    assert [cue for _, cue, _ in get_annotation_texts(morante, text)] == [
        ["neither", "nor"],
        ["rather than"],
        ["a"],
    ]


def test_detect_cues_uses_igtree_for_ambiguous_word(morante):
    assert np.isin(hash_symbols(["no", "not"]), morante.cue_finders[0].unambiguous).tolist() == [True, False]
    assert get_annotation_texts(morante, "We found not only nausea but also itch.") == []


def test_tag_scopes_drops_targets_of_gold_cue(morante):
    gold = Annotation("negation", ((16, 20),), (0, 20), targets=((4, 11),))
    batch = Model(morante).run(
        [Document("", "The patient has zero nausea.", annotations=[gold])], gold_cues=True
    )
    ((actual,),) = batch.unpack_annotations(batch.annotations, morante.kinds, has_targets=True)
    assert (actual.cue, actual.targets) == (gold.cue, ())
    assert actual.scope[0] <= 16 < 20 <= actual.scope[1]


@given(st.lists(st.lists(st.sampled_from(["no", "nor", "neither", "not", " ", ". ", "\n\n", "\u200b", "é"]))))
def test_annotations_do_not_depend_on_batch(morante, pieces):
    model, texts = Model(morante), ["".join(text) for text in pieces]
    for text, result in zip(texts, model.annotate_many(texts), strict=True):
        assert result == model.annotate(text)
        for item in result.annotations:
            assert 0 <= item.scope[0] <= item.cue[0][0] < item.cue[-1][1] <= item.scope[1] <= len(text)
            assert 0 <= item.confidence <= 1


def test_annotations_do_not_depend_on_batch_size(morante, monkeypatch):
    whole = Model(morante).annotate(TEXT * 3)
    monkeypatch.setattr(system, "SENTENCE_BATCH_SIZE", 2)
    monkeypatch.setattr(system, "CUE_BATCH_SIZE", 2)
    assert Model(morante).annotate(TEXT * 3) == whole


def test_train_is_deterministic(morante, invented_gold, tmp_path):
    first, second = Model(morante), Model(MoranteSystem.train(invented_gold))
    first.save(tmp_path / "first")
    second.save(tmp_path / "second")
    assert first.hash == second.hash
    assert load(tmp_path / "first").annotate(TEXT) == first.annotate(TEXT)


def test_saved_model_imports_no_training_library(morante, tmp_path):
    Model(morante).save(tmp_path)
    script = (
        "import sys, negscope_core;"
        "assert negscope_core.load(sys.argv[1]).annotate('Has no pain.').annotations;"
        "assert not {'sklearn', 'pycrfsuite'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_metalearner_trains_on_out_of_fold_predictions(invented_gold, monkeypatch):
    predict, sizes = scopes.Classifiers.predict, []

    def record_fit(self, features, bounds):
        sizes.append((len(self.ib1.ranks), len(features)))
        return predict(self, features, bounds)

    monkeypatch.setattr(scopes.Classifiers, "predict", record_fit)
    negations = [doc for doc in invented_gold if "may" not in doc.text]
    total = len(MoranteSystem.train(negations).scope_finders[0].classifiers.ib1.ranks)
    assert len(sizes) == scopes.INNER_FOLD_COUNT
    assert all(seen + held == total for seen, held in sizes)
    assert sum(held for _, held in sizes) == total


@pytest.mark.parametrize("text", ["No", "No pain."])
def test_train_accepts_single_annotation(text):
    gold = Annotation("negation", ((0, 2),), (0, len(text)))
    trained = MoranteSystem.train([Document("a", text, annotations=[gold])])
    assert get_annotation_texts(trained, text)[0][1] == ["No"]


def test_train_rejects_gold_without_cues():
    with pytest.raises(ModelError, match="cues"):
        MoranteSystem.train([Document("a", "5 mg", annotations=[Annotation("dose", (), (0, 4))])])


def test_instances_have_the_papers_features():
    text = "Cells grew, but did not divide."
    sentences = TaggedSentences(
        Batch.from_documents([Document("", text)]), np.array([[0, 0, len(text)]]), load_shipped_tagger()
    )
    instances = Instances(sentences, np.array([5]), np.array([5]))
    features = instances.extract_classifier_features()
    assert features.shape == (8, 47)
    assert features[:, -3].tolist() == [4, 3, 2, 1, 0, 0, 0, 1]  # the distance
    assert features[:, -1].tolist() == [2, 2, 2, 2, 2, 0, 1, 1]  # pre, same or post
    assert features[6, 31:33].tolist() == hash_symbols(["did", "divide"]).tolist()  # the ends of its chunk
    between = instances.extract_metalearner_features(np.zeros((3, 8), int))[:, 14:19]
    assert between[[1, 2, 3, 7]].tolist() == [
        [1, 0, 0, 1, 1],
        [0, 0, 0, 1, 1],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 0, 1],
    ]


@pytest.mark.parametrize(
    ("finder", "expected"),
    [
        (FixedLength(4), ["failed to grow ,", "instead of oil."]),
        (ToPunctuation(), ["failed to grow", "instead of oil"]),
    ],
)
def test_baselines_find_expected_cues_and_scopes(morante, finder, expected):
    baseline = replace(morante, kinds=("negation",), cue_finders=[ListedCues()], scope_finders=[finder])
    actual = get_annotation_texts(
        baseline, "The cells failed to grow , so we used water instead of oil. It was fine."
    )
    assert [cue for _, cue, _ in actual] == [["failed"], ["instead of"]]
    assert [scope for _, _, scope in actual] == expected
