from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import negscope_core
from negscope_core import Model
from negscope_core.assertion.rules import Rules
from negscope_core.data.records import Annotation, Document
from negscope_core.errors import ModelError
from negscope_core.training.fast.fitting import train_system
from tests.core.samples import parse_examples, slice_spans

FINDINGS = ("fever", "chest pain", "edema", "cough", "skin rash", "nausea")
SENTENCE_TEMPLATES = """\
> She has no {0}, but the {1} persists.
N {{no}} [{0}]

> The {0} was ruled out.
N The [{0}] was {{ruled out}}

> He has neither {0} nor {1}.
N {{neither}} [{0}] {{nor}} [{1}]

> We saw not only {0} but also {1}.

> She has {0} and {1}.

> The nurse blames {0} for the {1}.
B {{blames}} [{0}]

"""
STEMS = ("tender", "distended", "focal", "labored", "toxic", "icteric", "pitting")


@pytest.fixture(scope="module")
def template_documents():
    content = "kind B blame\n" + "".join(
        SENTENCE_TEMPLATES.format(*pair) for pair in product(FINDINGS, FINDINGS[:2])
    )
    content += "".join(f"> It is non{stem}.\nN {{non}}[{stem}]\n\n> It is {stem}.\n\n" * 3 for stem in STEMS)
    return parse_examples(content + "> It is painless.\nN [pain]{less}\n\n" * 4)


@pytest.fixture(scope="module")
def template_model(template_documents):
    return Model(train_system(template_documents))


def predict_annotations(model, text):
    return [
        (item.kind, slice_spans(text, item.cue), slice_spans(text, item.targets or ()))
        for item in model.annotate(text).annotations
    ]


def test_train_system_takes_kinds_from_gold(template_model):
    assert template_model.kinds == ("negation", "blame")
    assert predict_annotations(template_model, "The nurse blames asthma for the wheezing.") == [
        ("blame", ["blames"], ["asthma"])
    ]


@pytest.mark.parametrize(
    ("text", "cue", "targets"),
    [
        ("She has no headache, but the vomiting persists.", ["no"], ["headache"]),
        ("The pneumonia was ruled out.", ["ruled out"], ["pneumonia"]),
        ("He has neither asthma nor eczema.", ["neither", "nor"], ["asthma", "eczema"]),
        ("It is nontender.", ["non"], ["tender"]),
        ("It is nonblanchable.", ["non"], ["blanchable"]),
        ("It is painless.", ["less"], ["pain"]),
    ],
)
def test_train_system_learns_word_phrase_discontinuous_and_affix_cues(template_model, text, cue, targets):
    assert predict_annotations(template_model, text) == [("negation", cue, targets)]


def test_train_system_learns_to_reject_pseudo_cue(template_model):
    assert predict_annotations(template_model, "We saw not only asthma but also eczema.") == []


def test_train_system_is_deterministic(fast_system, train_documents):
    np.testing.assert_equal(train_system(train_documents).export(), fast_system.export())


def test_saved_model_gives_same_results(fast_system, test_documents, tmp_path):
    Model(fast_system).save(tmp_path)
    texts = [document.text for document in test_documents]
    assert list(negscope_core.load(tmp_path).annotate_many(texts)) == list(
        Model(fast_system).annotate_many(texts)
    )


def test_export_contains_no_word_except_repeated_cues(template_model):
    settings, arrays = template_model.system.export()
    assert set(settings["cue_words"]) == {"no", "ruled out", "neither nor", "blames", "non", "less"}
    assert all(array.dtype.kind in "biuf" for array in arrays.values())
    assert "nurse" not in str(settings)


def test_train_system_without_targets_flags_by_scope(template_documents):
    without_targets = [
        replace(document, annotations=[replace(item, targets=None) for item in document.annotations])
        for document in template_documents
    ]
    result = Model(train_system(without_targets)).annotate("She has no cough.", [(11, 16)])
    assert (result.annotations[0].targets, result.mentions[0]["negated"]) == (None, True)


def test_train_system_ignores_unlabeled_documents(template_documents, template_model):
    unlabeled = [Document(str(number), "She has no cough.") for number in range(50)]
    np.testing.assert_equal(
        train_system(template_documents + unlabeled).export(), template_model.system.export()
    )


def test_train_system_accepts_one_example():
    model = Model(train_system(parse_examples("> No fever.\nN {No} [fever]")))
    assert [cue for _, cue, _ in predict_annotations(model, "No fever.")] == [["No"]]


@pytest.mark.parametrize("annotations", [None, [], [Annotation("dose", (), (0, 4))]])
def test_train_system_rejects_gold_without_cues(annotations):
    with pytest.raises(ModelError, match="cue"):
        train_system([Document("a", "5 mg", annotations=annotations)])


def test_confidence_is_higher_for_correct_predictions(fast_system, test_documents):
    batch, by_outcome = Model(fast_system).run(test_documents), {True: [], False: []}
    for document, predicted in zip(
        test_documents, batch.unpack_annotations(batch.annotations, fast_system.kinds, True), strict=True
    ):
        gold = {(item.kind, item.cue, item.scope) for item in document.annotations}
        for item in predicted:
            if item.source is None:
                by_outcome[(item.kind, item.cue, item.scope) in gold].append(item.confidence)
    assert all(0 < confidence < 1 for confidence in by_outcome[True] + by_outcome[False])
    assert np.mean(by_outcome[True]) > np.mean(by_outcome[False]) + 0.1


def test_filter_drops_only_sentences_without_cue_candidates(template_documents):
    model = Model(
        train_system(template_documents + parse_examples("> The wound was closed in layers.\n\n" * 20))
    )
    text = "The wound was closed in layers. The wound was closed in no layers. She has cough and fever."
    assert model.run([Document("", text)]).kept.tolist() == [False, True, True]


def test_filter_keeps_sentence_with_site_cue(template_model):
    drops_all = replace(template_model.system, filter_threshold=1 << 50)
    text = "She has no cough. She has zilch fever."
    assert predict_annotations(Model(drops_all), text) == []
    batch = Model(drops_all, rules=Rules(cues=(("zilch", "negation"),))).run([Document("", text)])
    assert batch.kept.tolist() == [False, True]
    assert len(batch.annotations.rows) == 1


def test_section_flags_mention_in_dropped_sentence(fast_system):
    result = Model(replace(fast_system, filter_threshold=1 << 50)).annotate(
        "Family history: gout.", [(16, 20)]
    )
    assert result.mentions[0]["other_person"]
