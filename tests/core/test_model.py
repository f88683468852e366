import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import negscope_core
from negscope_core.assertion.rules import Rules
from negscope_core.data.records import FLAG_BY_KIND, Document
from negscope_core.terminology.terms import read_terms
from tests.core.samples import BATCHES, slice_spans

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTES = [json.loads(line)["text"] for line in (EXAMPLES / "notes.jsonl").read_bytes().splitlines()]


@pytest.fixture(scope="module")
def model(clinical):
    return negscope_core.Model(
        clinical.system, classifier=clinical.classifier, terms=read_terms(EXAMPLES / "terms.csv")
    )


def test_annotate_returns_output_record_without_id(clinical):
    record = clinical.annotate("Denies chest pain or fever.").to_dict()
    assert 0.5 < record["annotations"][0].pop("confidence") <= 1
    assert record == {
        "annotations": [
            {"kind": "negation", "cue": [[0, 6]], "scope": [0, 26], "targets": [[7, 17], [21, 26]]}
        ],
        "mentions": [],
    }


def test_load_returns_kinds_of_each_shipped_model():
    assert negscope_core.load().kinds == tuple(FLAG_BY_KIND)
    result = negscope_core.load("biomedical", terms=["kinase"]).annotate("It does not bind the kinase.")
    assert result.mentions == [
        {
            "start": 21,
            "end": 27,
            "term": "kinase",
            "code": None,
            "status": "negated",
            "affirmed": False,
            "confidence": result.annotations[0].confidence,
            "negated": True,
            "uncertain": False,
            "section": None,
            "because": [0],
        }
    ]


def test_annotate_accepts_empty_input(model):
    assert model.annotate("").to_dict() == {"annotations": [], "mentions": []}
    assert list(model.annotate_many([])) == []


@pytest.mark.parametrize(
    "before", ["😀👩\u200d⚕\ufe0f", "\ud83d", "\0\0", "\ufeff", "İß e\u0301", "a\r\nb\r\n"], ids=ascii
)
def test_annotate_offsets_count_code_points(model, before):
    text = f"{before}\n\nDenies fever."
    result = model.annotate(text)
    (annotation,), (mention,) = result.annotations, result.mentions
    spans = [*annotation.cue, annotation.scope, *annotation.targets, (mention["start"], mention["end"])]
    assert slice_spans(text, spans) == ["Denies", "Denies fever", "fever", "fever"]


@given(texts=BATCHES)
@example(texts=NOTES)
@example(texts=["Denies", "fever", "FH:", "gout", "neither", "nor"])
def test_annotate_many_matches_annotate(model, texts):
    assert list(model.annotate_many(texts)) == [model.annotate(text) for text in texts]


@given(texts=BATCHES)
@example(texts=NOTES)
@example(
    texts=["no " * 3000, "no fever, " * 1000, "-" * 999, "(-)" * 999, "neither a nor " * 500, "x" * 9999]
)
def test_annotate_nests_disjoint_cues_and_targets_in_scope(model, texts):
    for result in model.annotate_many(texts):
        for annotation in result.annotations:
            edges = [edge for span in sorted(annotation.cue + annotation.targets) for edge in span]
            edges = [0, annotation.scope[0], *edges, annotation.scope[1], len(result.text)]
            assert edges == sorted(edges)
            assert all(start < end for start, end in annotation.cue + annotation.targets)
            assert 0 <= annotation.confidence <= 1


def test_annotate_many_is_lazy_and_ordered(model):
    infinite_texts = (f"{number} {'word ' * 2000}" for number in count())
    assert [
        int(result.text.split()[0]) for result in islice(model.annotate_many(infinite_texts), 70)
    ] == list(range(70))
    assert next(model.annotate_many("" for _ in count())).text == ""


def test_annotate_many_pairs_texts_with_mentions(clinical):
    results = clinical.annotate_many(["No rash", "Well", "Rash"], [[(3, 7)], None, [(0, 4)]])
    assert [[item["negated"] for item in result.mentions] for result in results] == [[True], [], [False]]
    with pytest.raises(ValueError, match="shorter"):
        list(clinical.annotate_many(["No rash", "Rash"], [[(3, 7)]]))


@pytest.mark.parametrize("text", [None, float("nan"), b"No fever", ["No fever"]])
def test_annotate_rejects_non_string(clinical, text):
    with pytest.raises(TypeError, match="must be a str"):
        clinical.annotate(text)


def test_annotate_many_rejects_single_string(clinical):
    with pytest.raises(TypeError, match="use annotate"):
        list(clinical.annotate_many("No fever"))


def test_annotate_many_matches_rendered_batch(model):
    lines = model.render(model.run([Document("n", text) for text in NOTES])).splitlines()
    assert [json.loads(line) for line in lines] == [
        {"id": "n", **result.to_dict()} for result in model.annotate_many(NOTES)
    ]


def test_annotate_is_thread_safe(model):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.annotate, NOTES * 10)) == list(model.annotate_many(NOTES)) * 10


def test_result_repr_omits_text(model):
    assert "Zebedee" not in repr(model.annotate("No Zebedee."))


def test_load_imports_neither_beam_nor_learners():
    program = f"""
import sys, negscope_core
for name in ("clinical", "biomedical"):
    assert negscope_core.load(name, terms={str(EXAMPLES / "terms.csv")!r}).annotate("No fever.").mentions
print(*sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not {"apache_beam", "sklearn", "pycrfsuite", "pandas", "torch"} & set(process.stdout.split())


def resolve_because(result):
    """Return the mentions with annotations in place of their indexes, which differ between modes."""
    annotations = result.annotations
    return [item | {"because": [annotations[index] for index in item["because"]]} for item in result.mentions]


@pytest.fixture(scope="module", params=["clinical", "rules", "biomedical"])
def model_pair(request, clinical):
    base = negscope_core.load("biomedical") if request.param == "biomedical" else clinical
    rules = Rules(
        (("fever . no", "negation"), ("or", "uncertainty"), ("not", "none")), (("plan", "historical"),)
    )
    options = {
        "terms": read_terms(["fever", "pain", "pneumonia", "? no"]),
        "rules": rules if request.param == "rules" else None,
    }
    return [
        negscope_core.Model(base.system, classifier=base.classifier, mentions_only=mentions_only, **options)
        for mentions_only in (False, True)
    ]


@given(
    texts=st.one_of(
        BATCHES, st.lists(st.lists(st.sampled_from(NOTES), max_size=8).map("\n".join), max_size=3)
    ),
    seed=st.randoms(),
)
@example(texts=[*NOTES, "\n\n".join(NOTES)], seed=random.Random(0))
def test_mentions_only_matches_full_run(model_pair, texts, seed):
    spans = [
        [sorted(seed.sample(range(len(text) + 1), 2))] if text and seed.random() < 0.5 else None
        for text in texts
    ]
    expected, actual = ([*map(resolve_because, model.annotate_many(texts, spans))] for model in model_pair)
    assert actual == expected


def test_mentions_only_skips_other_sentences_and_documents():
    model = negscope_core.load(terms=["fever"], mentions_only=True)
    with_mention, without_mention = model.annotate_many(["No rash. No fever. No cough.", "FH: no gout."])
    assert [annotation.scope for annotation in with_mention.annotations] == [(9, 17)]
    assert without_mention.to_dict() == {"annotations": [], "mentions": []}
