import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.marked import parse_marked
from negscope_core.data.records import Annotation, Document
from negscope_core.evaluate.counts import BUCKET_COUNT, MAX_ERRORS, Counts
from negscope_core.evaluate.in_process import cross_validate, evaluate
from negscope_core.evaluate.printing import format_scores
from negscope_core.evaluate.scores import score
from negscope_core.model import Model


class StubSystem:
    """A system that predicts fixed annotations, by document id."""

    kinds = ("negation", "uncertainty", "dose")
    has_targets = True
    cue_words = ("no", "not", "no longer", "possible")

    def __init__(self, predictions, dropped_sentences=()):
        self.predictions, self.dropped_sentences = predictions, dropped_sentences

    def filter_sentences(self, batch):
        batch.kept = np.ones(len(batch.sentences), bool)
        batch.kept[list(self.dropped_sentences)] = False

    def detect_cues(self, batch):
        batch.cues = batch.pack_annotations(
            [self.predictions.get(doc.id, []) for doc in batch.documents], self.kinds
        )

    def tag_scopes(self, batch):
        batch.annotations = batch.cues


def parse_annotations(text, *quotes):
    kinds = "kind N negation\nkind U uncertainty\nkind H historical\n"
    return next(parse_marked(kinds + "\n".join([f"> {text}", *quotes]), "test")).annotations


def score_text(text, gold, predicted, **options):
    model = Model(StubSystem({"n": parse_annotations(text, *predicted)}))
    return score(
        evaluate(model, [Document("n", text, annotations=parse_annotations(text, *gold))], **options)
    )


def make_corpus(count, error_period=4):
    """Documents with one negation each, and a model that truncates every `error_period`-th scope."""
    text = "No fever or rash."
    right, short = (
        parse_annotations(text, "N {No} [fever] or [rash]"),
        parse_annotations(text, "N {No} [fever]"),
    )
    documents = [Document(f"n{number}", text, annotations=right) for number in range(count)]
    predictions = {doc.id: right if number % error_period else short for number, doc in enumerate(documents)}
    return Model(StubSystem(predictions)), documents


def test_score_matches_a_worked_example():
    scores = score_text(
        "No fever or rash. Not tender. Denies pain. No. 5 blade.",
        ["N {No} [fever] or [rash]", "N {Not} [tender]", "N {Denies} [pain]"],
        ["N {No} [fever]", "N {Not} [tender]", "N {No}. 5"],
    )
    row = scores["kinds"]["negation"]
    assert (row["gold"], row["predicted"], row["cue_f1"], row["pcs"]) == (3, 3, 66.67, 33.33)
    assert (row["token_precision"], row["token_recall"]) == (57.14, 50)  # 4 of 7 and of 8
    assert (row["target_precision"], row["target_recall"]) == (100, 50)
    assert sorted(error["error"] for error in scores["errors"]) == ["missed", "scope", "spurious"]
    assert {row["cue"]: row["pcs"] for row in scores["cues"]} == {"no": 0, "not": 100, "(other)": 0}


def test_score_trimmed_pcs_ignores_edge_punctuation():
    row = score_text("No fever.", ["N {No} fever"], ["N {No} fever."])["overall"]
    assert (row["pcs"], row["pcs_trimmed"]) == (0, 100)


def test_score_compares_cues_as_token_sets():
    gold = ["N {no longer} smokes"]
    assert score_text("She no longer smokes", gold, ["N {no} {longer} smokes"])["overall"]["pcs"] == 100
    row = score_text("She no longer smokes", gold, ["N {no} longer smokes"])["overall"]
    assert (row["cue_f1"], row["pcs"]) == (0, 0)


def test_score_pcs2_compares_only_nouns_and_verbs():
    def find_content_tokens(batch):
        return np.array([False, True, False, False, True])

    text, gold = "No fever now or rash", ["N {No} fever now"]
    assert (
        score_text(text, gold, ["N {No} fever"], nouns_and_verbs=find_content_tokens)["overall"]["pcs2"]
        == 100
    )
    assert (
        score_text(text, gold, ["N {No} fever now or rash"], nouns_and_verbs=find_content_tokens)["overall"][
            "pcs2"
        ]
        == 0
    )
    assert "pcs2" not in score_text(text, gold, gold)["overall"]


def test_evaluate_gold_cues_replace_predicted_cues():
    assert score_text("No fever", ["N {No} fever"], [])["overall"]["cue_f1"] == 0
    assert score_text("No fever", ["N {No} fever"], [], gold_cues=True)["overall"]["cue_f1"] == 100


def test_score_omits_unlabeled_kinds_and_counts_unpredicted_kinds():
    scores = score_text(
        "No fever, possible gout, prior stroke",
        ["N {No} fever", "H {prior} stroke"],
        ["N {No} fever", "U {possible} gout"],
    )
    assert scores["unscored_kinds"] == {"uncertainty": 1}
    assert (scores["overall"]["cue_precision"], scores["overall"]["cue_recall"]) == (100, 50)
    assert (scores["error_count"], [error["kind"] for error in scores["errors"]]) == (1, ["historical"])


def test_score_excludes_section_annotations():
    text = "No fever\nNegatives: rash"
    gold = parse_annotations(text.replace("\n", " "), "N {No} fever")
    heading = Annotation("negation", ((9, 18),), (9, 24), (), source="section")
    counts = evaluate(Model(StubSystem({"n": [*gold, heading]})), [Document("n", text, annotations=gold)])
    assert score(counts)["overall"]["scope_f1"] == 100


def test_score_filter_recall_covers_sentences_with_gold_cues():
    text = "No fever. She walks. No rash. She talks. She eats."
    document = Document("n", text, annotations=parse_annotations(text, "N {No} fever", "N {No} rash"))
    scores = score(evaluate(Model(StubSystem({}, dropped_sentences=[0, 1, 3])), [document]))
    assert scores["filter"] == {"sentences": 5, "cue_bearing": 2, "recall": 50, "dropped": 60}


def test_score_covers_flags_in_both_gold_and_model():
    text = "No fever. Has rash. Has gout."
    mentions = [
        {"start": 3, "end": 8, "negated": True, "historical": True},
        {"start": 14, "end": 18, "negated": True},
        {"start": 24, "end": 28, "uncertain": False},
    ]
    model = Model(StubSystem({"n": parse_annotations(text, "N {No} [fever]")}))
    scores = score(evaluate(model, [Document("n", text, mentions)]))
    assert list(scores["mentions"]) == ["negated", "uncertain"]
    negated = scores["mentions"]["negated"]
    assert (negated["labelled"], negated["precision"], negated["recall"]) == (2, 100, 50)
    assert scores["kinds"] == scores["unscored_kinds"] == {}
    assert [error["gold"] for error in scores["errors"]] == [{"mention": [14, 18], "value": True}]


def test_score_fillers_uses_spans_and_operators():
    text = "Take 5 mg daily, then 10 mg"
    gold = [Annotation("dose", (), (5, 9)), Annotation("dose", (), (22, 27))]
    model = Model(StubSystem({"n": [Annotation("dose", (), (5, 15)), gold[1]]}))
    scores = score(evaluate(model, [Document("n", text, annotations=gold)]))
    assert "cue_f1" not in scores["overall"]
    assert (scores["overall"]["scope_f1"], scores["overall"]["token_precision"]) == (50, 80)
    assert scores["operators"]["all_occurrences"]["contain(2)"]["macro"]["f1"] == 100
    assert "contain(2)" in format_scores(scores)


def test_score_calibration_error_compares_confidence_with_accuracy():
    model, documents = make_corpus(8)
    for name, (item,) in model.system.predictions.items():
        model.system.predictions[name] = [replace(item, confidence=0.95)]
    calibration = score(evaluate(model, documents))["calibration"]
    assert calibration["ece"] == pytest.approx(0.2)
    assert [(row["from"], row["count"], row["accuracy"]) for row in calibration["bins"]] == [(0.9, 8, 0.75)]


def test_score_interval_matches_the_binomial_with_bounded_memory():
    counts = evaluate(*make_corpus(2400))
    scores = score(counts, intervals=True)
    low, high = scores["overall"]["intervals"]["pcs"]
    assert low < 75 < high
    assert high - low == pytest.approx(2 * 196 * (0.75 * 0.25 / 2400) ** 0.5, rel=0.2)
    assert set(map(len, counts.bucketed.values())) == {BUCKET_COUNT}
    assert (scores["error_count"], len(scores["errors"])) == (600, MAX_ERRORS)


def test_score_omits_intervals_for_a_single_note():
    model, documents = make_corpus(8)
    sentences = [replace(doc, id=f"note:{number}") for number, doc in enumerate(documents)]
    assert "intervals" not in score(evaluate(model, sentences), intervals=True)["overall"]


@given(st.permutations(range(12)), st.integers(0, 12))
def test_counts_merge_independently_of_sharding(order, cut):
    model, documents = make_corpus(12)
    shuffled = [documents[index] for index in order]
    first, second = (Counter(evaluate(model, part).to_dict()) for part in (shuffled[:cut], shuffled[cut:]))
    merged = Counts.from_dict(first + second)
    assert score(merged) == score(evaluate(model, documents))


def test_counts_contain_no_word_outside_the_cue_vocabulary():
    text = "Zanzibar fever"
    counts = evaluate(
        Model(StubSystem({})),
        [Document("n", text, annotations=parse_annotations(text, "N {Zanzibar} fever"))],
    )
    assert "zanzibar" not in json.dumps([counts.to_dict(), score(counts)]).lower()


def test_cross_validate_scores_each_document_once_when_held_out():
    def train_lookup(documents):
        return StubSystem({document.id: document.annotations for document in documents})

    row = score(cross_validate(train_lookup, make_corpus(9)[1], 3))["overall"]
    assert (row["gold"], row["predicted"]) == (9, 0)


def test_score_interval_is_not_degenerate_without_errors():
    model, documents = make_corpus(29, error_period=29)
    low, high = score(evaluate(model, documents[1:]), intervals=True)["overall"]["intervals"]["pcs"]
    assert (low, high) == (pytest.approx(87.66, abs=1), 100)


def test_score_reports_the_confusion_matrix_and_affirmed_measures():
    text = "No fever or rash. Has gout. Pain clinic."
    spans = {"negated": (3, 8), "historical": (12, 16), "present": (22, 26), "generic": (28, 32)}
    mentions = [{"start": start, "end": end, "status": status} for status, (start, end) in spans.items()]
    model = Model(StubSystem({"n": parse_annotations(text, "N {No} [fever] or [rash]")}))
    scores = score(evaluate(model, [Document("n", text, mentions)]))
    assert scores["confusion"] == {
        "present": {"present": 1},
        "historical": {"negated": 1},
        "negated": {"negated": 1},
        "generic": {"present": 1},
    }
    assert [scores["affirmed"][name]["value"] for name in ("ppv", "sensitivity")] == [0.5, 0.5]
    assert sorted(error["gold"]["value"] for error in scores["errors"]) == ["generic", "historical"]
    assert "| PPV " in format_scores(scores)
