import json
from pathlib import Path

import numpy as np
import pytest

import negscope_core
from negscope_core import Model
from negscope_core.errors import ModelError
from negscope_core.storage.bundle import read_bundle, write_bundle
from negscope_core.systems.fast.system import FastSystem
from negscope_core.training.fast import fitting
from negscope_core.training.fast.adaptation import adapt_system

RELEASED_MODEL = Path(__file__).parents[3] / "data" / "released" / "0.1.0" / "model"
TEMPLATE_KEYS = ("cue_templates", "scope_templates", "tag_templates")


@pytest.fixture(scope="module")
def released():
    return read_bundle(RELEASED_MODEL)


def annotate_documents(system, documents):
    return list(Model(system).annotate_many([document.text for document in documents]))


def test_restore_gives_0_1_0_bundle_its_templates_and_keeps_its_keys(released):
    settings, arrays = FastSystem.restore(released.settings, released.arrays).export()
    assert released.settings.keys().isdisjoint(TEMPLATE_KEYS)
    assert [len(settings.pop(key)) for key in TEMPLATE_KEYS] == [69, 66, 11]
    assert json.loads(json.dumps(settings)) == released.settings
    np.testing.assert_equal(arrays, released.arrays)


def test_restore_does_not_depend_on_template_order(fast_system, test_documents):
    settings, arrays = fast_system.export()
    reordered = FastSystem.restore(settings | {key: settings[key][::-1] for key in TEMPLATE_KEYS}, arrays)
    assert annotate_documents(reordered, test_documents) == annotate_documents(fast_system, test_documents)


def test_saved_model_keeps_templates_that_it_was_trained_with(train_documents, test_documents, tmp_path):
    templates = fitting.SCOPE_TEMPLATES[::-2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "SCOPE_TEMPLATES", templates)
        system = fitting.fit_system(train_documents[::4])
    Model(system).save(tmp_path)
    loaded = negscope_core.load(tmp_path).system
    assert annotate_documents(loaded, test_documents) == annotate_documents(system, test_documents)
    assert adapt_system(loaded, test_documents[:5]).scope_weights.templates == templates


@pytest.mark.parametrize(
    ("templates", "message"),
    [
        ([[70, "side lemma"]], r"template 70 \(side lemma\).*upgrade"),
        ([[1, "side word"]], "template 1"),
        ([["side word"]], "not a list of"),
        (5, "not a list of"),
    ],
)
def test_load_rejects_unsupported_template(released, tmp_path, templates, message):
    write_bundle(
        tmp_path / "site", "fast", released.settings | {"scope_templates": templates}, released.arrays
    )
    with pytest.raises(ModelError, match=f"site: .*{message}"):
        negscope_core.load(tmp_path / "site")


def test_restore_rejects_every_array_with_wrong_dtype_or_shape(released):
    for key, array in released.arrays.items():
        for invalid in (array.astype(np.float64), array[None]):
            with pytest.raises(ModelError, match=key):
                FastSystem.restore(released.settings, released.arrays | {key: invalid})


@pytest.mark.parametrize(
    ("key", "corrupt"),
    [
        ("scopes.ids", lambda ids: ids + (1 << 22)),
        ("cues.ids", lambda ids: -ids),
        ("lexicon.keys", lambda keys: keys + 1),
        ("lexicon.entries", lambda entries: entries + 1),
        ("lexicon.cue_kinds", lambda bits: bits | 1 << 5),
        ("weights.calibration", lambda calibration: calibration[1:]),
    ],
)
def test_restore_rejects_index_out_of_bounds(released, key, corrupt):
    with pytest.raises(ModelError, match=key):
        FastSystem.restore(released.settings, released.arrays | {key: corrupt(released.arrays[key])})
