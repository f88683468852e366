"""The synthetic training text, and its augmentation."""

import gzip
import json
import re

import pytest

from negscope_core.corpora.gold import read_gold
from negscope_models.clinical import corpora
from negscope_models.clinical.augmentation import augment_documents
from negscope_models.clinical.cue_substitution import substitute_cues
from tests.core.samples import parse_examples, slice_spans


@pytest.fixture(scope="module")
def synthetic_corpus():
    return read_gold(corpora.MODEL_DIRECTORY / "text")


def test_synthetic_corpus_has_no_label_errors(synthetic_corpus):
    assert len(synthetic_corpus.documents) > 5000
    assert not synthetic_corpus.problems


def test_synthetic_corpus_excludes_hard_cases(synthetic_corpus, hard_cases):
    """Sentences as short as "No fever." coincide by chance, and are allowed."""
    texts = {tuple(document.text.lower().split()) for document in synthetic_corpus.documents}
    cases = {tuple(case.text.lower().split()) for case in hard_cases}
    assert not [words for words in texts & cases if len(words) > 4]


def test_augment_documents_keeps_cues_and_targets_in_scope(synthetic_corpus):
    def list_cue_words(document):
        parts = (part for item in document.annotations for part in slice_spans(document.text, item.cue))
        return [part.lower().split() for part in parts]

    originals = {document.id: document for document in synthetic_corpus.documents[::8]}
    copies = augment_documents(list(originals.values()))
    assert len(copies) > len(originals) / 3
    for copy in copies:
        expected = list_cue_words(originals[copy.id])
        assert list_cue_words(copy)[: len(expected)] == expected
        for item in copy.annotations:
            assert all(item.scope[0] <= start < end <= item.scope[1] for start, end in item.targets)
            assert all(text == text.strip() for text in slice_spans(copy.text, [item.scope, *item.targets]))


def test_augment_documents_labels_every_item_of_extended_list():
    (negation,) = parse_examples("> No fever, cough, rash.\nN {No} [fever], [cough], [rash]")
    copies = augment_documents([negation], copy_count=60)
    assert max(len(copy.annotations[0].targets) for copy in copies) > 6
    for copy in copies:
        (item, *_), text = copy.annotations, copy.text.lower()
        words = re.findall(r"\w+", text[slice(*item.scope)])[1:]
        assert slice_spans(text, item.targets) == [word for word in words if word not in ("and", "or")]


def test_substitute_cues_keeps_targets_except_in_double_negation():
    (negation,) = parse_examples("> She denies fever or rash. Well.\nN {denies} [fever] or [rash]")
    copies = list(substitute_cues([negation] * 200))
    assert len({copy.text for copy in copies}) > 30
    for copy in copies:
        (item,) = copy.annotations
        cue, scope = slice_spans(copy.text, [*item.cue, item.scope])
        assert re.fullmatch(r"denie[sd]|no|not|never|no longer|without|\w+n'?t", cue)
        assert scope.startswith(cue) and scope.endswith("fever or rash")
        is_double_negation = re.search("den[yi]|without|free", scope.removeprefix(cue))
        assert slice_spans(copy.text, item.targets) == ([] if is_double_negation else ["fever", "rash"])


def test_substitute_cues_replaces_following_cue_but_not_nested_cue():
    after, shared = parse_examples(
        "> Edema is absent today.\nN [Edema] is {absent} today\n\n"
        "> Possible no rash.\nU {Possible} no [rash]\nN {no} [rash]"
    )
    copies = list(substitute_cues([after, shared] * 50))
    assert len(copies) == 50
    for copy in copies:
        (item,) = copy.annotations
        assert slice_spans(copy.text, [item.scope, *item.targets]) == [copy.text[:-1], "Edema"]


def test_load_pseudo_labeled_sentences_joins_offsets_with_text(tmp_path, monkeypatch):
    (tmp_path / "mtsamples").mkdir()
    (tmp_path / "mtsamples" / "notes.jsonl").write_text(
        json.dumps({"id": "other", "text": "Well. No fever."})
    )
    label = {"kind": "negation", "cue": [[0, 2]], "scope": [0, 8], "targets": [[3, 8]]}
    monkeypatch.setattr(corpora, "TEACHER_LABELS", tmp_path / "labels.gz")
    corpora.TEACHER_LABELS.write_bytes(gzip.compress(json.dumps(["other", 6, 15, [label]]).encode()))

    (sentence,) = corpora.load_pseudo_labeled_sentences(tmp_path)
    assert (sentence.id, slice_spans(sentence.text, sentence.annotations[0].targets)) == (
        "other:6",
        ["fever"],
    )


def test_pseudo_labels_exclude_scored_notes(shared_data):
    pseudo_labeled_ids = {
        sentence.id.rpartition(":")[0] for sentence in corpora.load_pseudo_labeled_sentences(shared_data)
    }
    assert len(pseudo_labeled_ids) > 1000
    assert pseudo_labeled_ids.isdisjoint(note.id for note in corpora.load_labeled_notes(shared_data))
