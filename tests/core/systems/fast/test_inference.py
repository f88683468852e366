"""The kernels against their learners. Weights are rounded, so near ties may differ."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings

from negscope_core import Model
from negscope_core.data.records import Document
from negscope_core.learn.crf import to_crfsuite_items
from negscope_core.systems.fast.scope_decoder import IN_SCOPE, OUTSIDE, STOP, TARGET_REST, TARGET_START
from negscope_core.training.fast import fitting
from negscope_core.training.fast.examples import build_cue_examples, build_scope_examples
from negscope_core.training.fast.gold import encode_gold_labels
from negscope_core.training.fast.vocabulary import lookup_gold_words
from tests.core.samples import BATCHES, slice_spans

# CRFsuite may also predict label sequences that are no scope, which the decoder never considers.
WELL_FORMED = re.compile(f"({IN_SCOPE}|{TARGET_START}{TARGET_REST}*)*{STOP}{OUTSIDE}*")


@pytest.fixture(scope="module")
def training_run(train_documents):
    """A system, and the arguments and result of the calls that trained it."""
    calls = {}

    def record_calls(patch, owner, name):
        original = getattr(owner, name)

        def call_original(*arguments, **options):
            calls[name] = arguments, original(*arguments, **options)
            return calls[name][1]

        patch.setattr(owner, name, call_original)

    with pytest.MonkeyPatch.context() as patch:
        record_calls(patch, fitting, "fit_crf")
        record_calls(patch, fitting, "build_cue_examples")
        record_calls(patch, fitting.LogisticRegression, "fit")
        return fitting.fit_system(train_documents), calls


def predict_annotations(system, documents, gold_cues=False):
    batch = Model(system).run(documents, gold_cues)
    by_document = batch.unpack_annotations(batch.annotations, system.kinds, True)
    return [[item for item in annotations if not item.source] for annotations in by_document]


def tag_gold_cues(system, documents, **crf_options):
    """Return `documents` with the scopes that the kernel predicts for their gold cues."""
    system, model = replace(system), system.scope_model
    system.scope_model = model._replace(crf=model.crf._replace(**crf_options))
    predictions = predict_annotations(system, documents, gold_cues=True)
    return [
        replace(document, annotations=items) for document, items in zip(documents, predictions, strict=True)
    ]


def test_decoder_finds_best_path_of_crfsuite(training_run, test_documents):
    system, calls = training_run
    # A discontinuous cue forces its scope, which CRFsuite cannot do.
    documents = [
        document for document in test_documents if all(len(item.cue) == 1 for item in document.annotations)
    ]
    decoded = encode_gold_labels(
        tag_gold_cues(system, documents, pruning_margin=1e9, target_bias=0.0), system.kinds
    )
    words = lookup_gold_words(system.lexicon, decoded)
    chains, labels = build_scope_examples(system.scope_weights.templates, system.tag_weights, decoded, words)
    tagger, ratios = calls["fit_crf"][1].tagger_, []
    for items, (start, end) in zip(to_crfsuite_items(chains), pairwise(chains.bounds), strict=True):
        expected, actual = tagger.tag(items), [str(label) for label in labels[start:end]]
        if WELL_FORMED.fullmatch("".join(expected)):
            ratios.append(tagger.probability(actual) / tagger.probability(expected))
    assert len(ratios) > max(200, 0.95 * (len(chains.bounds) - 1))
    assert ratios == pytest.approx([1] * len(ratios), abs=0.05)


def test_decoder_pruning_changes_almost_no_scope(training_run, test_documents):
    def list_scopes(**crf_options):
        documents = tag_gold_cues(training_run[0], test_documents, **crf_options)
        return [(item.scope, item.targets) for document in documents for item in document.annotations]

    pairs = zip(list_scopes(), list_scopes(pruning_margin=1e9), strict=True)
    assert np.mean([pruned == exact for pruned, exact in pairs]) > 0.99


def test_detect_cues_matches_scikit_learn_probabilities(training_run, train_documents):
    system, calls = training_run
    (regression, samples, _), _ = calls["fit"]
    training_ids, _ = calls["build_cue_examples"][1]
    probabilities = dict(zip(map(bytes, training_ids), regression.predict_proba(samples)[:, 1], strict=False))

    batch = Model(system).run(train_documents)
    # Where every cue is one word and is detected, the accepted decisions are the cues, in order.
    confidences, documents = [], []
    for document, cues in zip(
        train_documents, batch.unpack_annotations(batch.cues, system.kinds, False), strict=True
    ):
        is_correct = {(item.kind, item.cue) for item in cues} == {
            (item.kind, item.cue) for item in document.annotations
        }
        if is_correct and all("-".join(slice_spans(document.text, item.cue)).isalpha() for item in cues):
            documents.append(document)
            confidences += [item.confidence for item in cues]
    gold = encode_gold_labels(documents, system.kinds)
    words = lookup_gold_words(system.lexicon, gold)
    ids, is_cue = build_cue_examples(system.cue_weights.templates, system.cue_model.candidates, gold, words)
    assert len(confidences) > 50
    assert confidences == pytest.approx([probabilities[bytes(row)] for row in ids[is_cue]], abs=0.01)


def test_build_cue_examples_skips_bracket_that_inference_skips(clinical):
    def count_decisions(text):
        system = clinical.system
        gold = encode_gold_labels([Document("", text, annotations=[])], system.kinds)
        words = lookup_gold_words(system.lexicon, gold)
        return len(
            build_cue_examples(system.cue_weights.templates, system.cue_model.candidates, gold, words)[1]
        )

    assert count_decisions("[ ] knee") > 0
    assert count_decisions("[ ankle elbow wrist ] knee") == 0


@settings(max_examples=15)
@given(BATCHES)
def test_annotations_do_not_depend_on_other_lanes(clinical, texts):
    documents = [Document("", text) for text in texts]
    expected = [predict_annotations(clinical.system, [document])[0] for document in documents]
    assert predict_annotations(clinical.system, documents * 12) == expected * 12


def test_tag_scopes_retries_when_scopes_exceed_initial_capacity(clinical):
    documents = [Document("", "No " + "fever, " * 60 + "or cough.")]
    (expected,) = predict_annotations(clinical.system, documents)
    assert len(expected[0].targets) == 61
    assert predict_annotations(clinical.system, documents * 20) == [expected] * 20
