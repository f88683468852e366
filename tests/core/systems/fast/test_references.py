import pytest

from negscope_core import Model
from negscope_core.training.fast.fitting import train_system
from tests.core.samples import parse_examples, slice_spans


@pytest.fixture(scope="module")
def full_stop_model():
    """A model trained only on scopes that run to the full stop, including brackets."""
    ends = ("(mild)", r"\[a\]", "(12)", "(left, 2)", "(one) (two)")
    snippets = (f"> No effect {end}.\n".replace("\\", "") + f"N {{No}} effect {end}" for end in ends)
    return Model(train_system(parse_examples("\n\n".join(snippets)) * 20))


def get_scope_text(model, text):
    (item,) = model.annotate(text).annotations
    return slice_spans(text, [item.scope])[0]


@pytest.mark.parametrize(
    "reference",
    ["[12]", "[3, 7-9]", "[1] [2]", "(Fig. 2)", "(TABLE 1)", "(see below)", "(Ruiz et al.)", "(Ruiz, 2003)"],
)
def test_trim_references_removes_final_reference(full_stop_model, reference):
    assert get_scope_text(full_stop_model, f"No effect {reference}.") == "No effect"


@pytest.mark.parametrize("words", ["(mild)", "(12)", "[a]", "(left, 2)", "[12] (mild)"])
def test_trim_references_keeps_other_brackets_and_inner_references(full_stop_model, words):
    assert get_scope_text(full_stop_model, f"No effect {words}.") == f"No effect {words}"


def test_trim_references_keeps_scope_of_cue_inside_reference(full_stop_model):
    assert "no effect" in get_scope_text(full_stop_model, "(See no effect).")
