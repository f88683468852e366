import numpy as np
import pytest

import negscope_core
from negscope_core import Model
from negscope_core.training.fast.adaptation import adapt_system
from tests.core.samples import parse_examples, slice_spans

FINDINGS = ("fever", "chest pain", "edema", "cough", "skin rash", "nausea", "wheeze", "back pain")


def make_site_documents(template):
    return parse_examples(
        "kind A allergy\n" + "".join(template.format(finding) + "\n\n" for finding in FINDINGS)
    )


NEW_CUE = "> Seen today, zilch {0}.\nN {{zilch}} [{0}]"


def predict_annotations(system, text):
    return [
        (item.kind, *slice_spans(text, item.cue + item.targets))
        for item in Model(system).annotate(text).annotations
    ]


@pytest.fixture(scope="module")
def adapted(clinical):
    return adapt_system(clinical.system, make_site_documents(NEW_CUE))


def test_adapt_system_learns_new_cue_without_changing_base(clinical, adapted):
    assert predict_annotations(adapted, "Seen today, zilch headache.") == [("negation", "zilch", "headache")]
    assert predict_annotations(clinical.system, "Seen today, zilch headache.") == []
    np.testing.assert_equal(clinical.system.export(), negscope_core.load("clinical").system.export())


def test_adapt_system_keeps_other_predictions(clinical, adapted, test_documents):
    def list_predictions(system):
        results = Model(system).annotate_many([document.text for document in test_documents])
        return [[(item.kind, item.cue, item.targets) for item in result.annotations] for result in results]

    pairs = zip(list_predictions(clinical.system), list_predictions(adapted), strict=True)
    is_unchanged = [before == after for before, after in pairs]
    assert np.mean(is_unchanged) > 0.97


def test_adapt_system_is_deterministic(clinical, adapted):
    np.testing.assert_equal(
        adapt_system(clinical.system, make_site_documents(NEW_CUE)).export(), adapted.export()
    )


def test_adapt_system_unlearns_pseudo_cue(clinical):
    system = adapt_system(clinical.system, make_site_documents("> No flow state, no {0}.\nN {{no}} [{0}]"))
    assert len(predict_annotations(clinical.system, "No flow state.")) == 1
    assert predict_annotations(system, "No flow state, no headache.") == [("negation", "no", "headache")]
    assert predict_annotations(system, "No fever.") == [("negation", "No", "fever")]


def test_adapt_system_adds_kind_that_is_saved(clinical, tmp_path):
    Model(
        adapt_system(clinical.system, make_site_documents("> Latex provokes {0}.\nA {{provokes}} [{0}]"))
    ).save(tmp_path)
    system = negscope_core.load(tmp_path).system
    assert system.kinds == (*clinical.kinds, "allergy")
    assert predict_annotations(system, "Latex provokes hives.") == [("allergy", "provokes", "hives")]


def test_adapt_system_keeps_kind_that_site_did_not_label(clinical):
    system = adapt_system(clinical.system, make_site_documents("> Possible {0}. No rash.\nN {{No}} [rash]"))
    assert predict_annotations(system, "Possible edema.") == [("uncertainty", "Possible", "edema")]
