import pandas as pd
import pytest

import negscope_core
from negscope_core.terminology.terms import read_terms
from tests.core.samples import FixedClassifier


def test_annotate_column_joins_on_index():
    notes = pd.DataFrame(
        {"patient": [1, 2, 3], "text": ["Has fever.", None, "Denies chest pain or fever."]}, index=list("xyz")
    )
    model = negscope_core.load(terms={"fever": "R50", "chest pain": "R07"})
    joined = notes.join(model.annotate_column(notes["text"]), how="inner")
    assert joined[["patient", "finding", "code", "status", "negated"]].values.tolist() == [
        [1, "fever", "R50", "present", False],
        [3, "chest pain", "R07", "negated", True],
        [3, "fever", "R50", "negated", True],
    ]


def test_annotate_column_returns_targets_without_terms(clinical):
    frame = clinical.annotate_column(pd.Series(["Denies chest pain or fever."] * 1500))
    assert frame["finding"].tolist() == ["chest pain", "fever"] * 1500
    assert frame.index.tolist() == sorted([*range(1500)] * 2)


def test_annotate_column_keeps_columns_when_empty(clinical):
    frame = clinical.annotate_column(pd.Series([float("nan")]))
    assert frame.empty and {"finding", "status", "negated"} <= set(frame)


def test_annotate_column_rejects_data_frame(clinical):
    with pytest.raises(TypeError, match="one column"):
        clinical.annotate_column(pd.DataFrame({"text": ["No fever."]}))


@pytest.mark.parametrize("texts", [["Plan: fever clinic."], []])
def test_annotate_column_has_classifier_columns(clinical, texts):
    model = negscope_core.Model(
        clinical.system,
        classifier=FixedClassifier(["generic"]),
        terms=read_terms(["fever"]),
        mentions_only=True,
    )
    frame = model.annotate_column(pd.Series(texts, dtype=object))
    columns = ["status", "affirmed", "generic", "resolved", "confidence", "affirmed_probability", "section"]
    assert frame[columns].values.tolist() == [
        ["generic", False, True, False, 0.75, 0.25, "assessment_and_plan"]
    ] * len(texts)


def test_annotate_column_rejects_mentions_only_without_terms():
    with pytest.raises(negscope_core.NegscopeError, match="terms"):
        negscope_core.load(mentions_only=True).annotate_column(pd.Series(["No fever."]))
