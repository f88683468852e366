from negscope_core.systems.morante2009.serialization import flatten_arrays

CUE_KEYS = "unambiguous tree.order tree.nodes tree.majority pairs affixed margins"
CLASSIFIER_KEYS = """
    known ib1.order ib1.weights ib1.blocks ib1.ranks ib1.preferred svm.weights svm.bias
    crf.state crf.transition
"""


def test_flatten_arrays_keeps_keys_of_bundle_format_1(morante):
    cue_keys = {key for key, _ in flatten_arrays(morante.cue_finders[0], "cues0")}
    scope_keys = {key for key, _ in flatten_arrays(morante.scope_finders[0], "scopes0")}
    assert cue_keys == {f"cues0.{key}" for key in CUE_KEYS.split()}
    assert scope_keys == {
        *(f"scopes0.classifiers.{key}" for key in CLASSIFIER_KEYS.split()),
        *("scopes0.known", "scopes0.crf.state", "scopes0.crf.transition"),
    }
