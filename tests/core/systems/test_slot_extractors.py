"""What both slot extractors must do, on invented announcements. Each seed has its own people and places."""

import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import negscope_core
from negscope_core.corpora.inline import parse_inline
from negscope_core.data.batch import Batch
from negscope_core.errors import ModelError
from negscope_core.evaluate.operators import ALL_OCCURRENCES, score_operators
from negscope_core.model import Model
from negscope_core.reproduction.desitter2003.experiments import count_fillers
from negscope_core.systems import get_system_class

TOPICS = ["tidal models", "sparse solvers", "Bronze Age trade", "soil bacteria", "urban noise"]
OPENINGS = [
    "Who:      {speaker}\nTime:     {stime} - {etime}\nPlace:    {location}",
    "Speaker: {speaker}\nWhere: {location}\nWhen: {day}, {stime}",
    "        {speaker}\n        {name} University\n\n        {day}, {stime} to {etime}\n        {location}",
    "Topic:    {topic}\nTime:     {stime}",
]
SENTENCES = [
    "{speaker} will talk about {topic} on {day} at {stime} in {location}.",
    "The talk runs from {stime} until {etime}.",
    "Our guest is {speaker} of {name} College.",
    "We meet in {location}, as usual.",
    "Coffee is served at {clock}.",
    "To meet the visitor, write to {person} <office@example.org>.",
    "This is joint work with {person}.",
    "Recent results on {topic} raise more questions than they answer.",
    "Everyone is welcome.",
]


def make_announcements(count, seed):
    rng = random.Random(seed)
    return parse_inline((f"talk{seed}-{number}", _make_announcement(rng)) for number in range(count))


def _make_announcement(rng):
    def make_name():
        return "".join(rng.choice("bdfgklmnrstv") + rng.choice("aeiou") for _ in range(3)).title()

    def make_person():
        return rng.choice(["{} {}", "Dr. {} {}", "{} K. {}"]).format(make_name(), make_name())

    def make_time(hour):
        return f"{hour}{rng.choice([':00', ':30', ':15'])}{rng.choice([' PM', 'pm', ''])}"

    hour, room_number = rng.randint(1, 9), rng.randint(100, 5000)
    slots = {
        "speaker": make_person(),
        "location": rng.choice([f"{make_name()} Hall {room_number}", f"Room {room_number}"]),
        "stime": make_time(hour),
        "etime": make_time(hour + 1),
    }
    body = " ".join(rng.sample(SENTENCES, 4))
    header = (
        f"<{room_number}.{hour}+@example.org>\nPostedBy: {make_person()} at {make_time(rng.randint(1, 12))}"
    )
    return f"{header}\n{rng.choice(OPENINGS)}\n\n{body}\n".format(
        **{slot: f"<{slot}>{filler}</{slot}>" for slot, filler in slots.items()},
        name=make_name(),
        person=make_person(),
        clock=make_time(rng.randint(1, 12)),
        day=rng.choice(["Monday", "Thursday", "3 May"]),
        topic=rng.choice(TOPICS),
    )


TRAINING, UNSEEN = make_announcements(100, seed=0), make_announcements(40, seed=1)
TEXTS = [document.text for document in UNSEEN]


@pytest.fixture(scope="module", params=["desitter2003", "slots"])
def model(request):
    return Model(get_system_class(request.param).train(TRAINING))


def annotate_records(model, texts):
    return [result.to_dict() for result in model.annotate_many(texts)]


def test_train_takes_slots_from_gold_and_generalizes(model):
    scores = score_operators(count_fillers(model.system, UNSEEN))[ALL_OCCURRENCES]["exact"]["kinds"]
    assert model.kinds == ("etime", "location", "speaker", "stime")
    assert (
        min(scores[slot]["f1"] for slot in model.kinds) > {"desitter2003": 70, "slots": 93}[model.system.name]
    )


def test_filler_is_scope_without_cue(model):
    text = "Who:      Dr. Ada Quill\nTime:     3:30 PM - 4:30 PM\nPlace:    Room 12"
    actual = {item["kind"]: item for item in model.annotate(text).to_dict()["annotations"]}
    assert text[slice(*actual["etime"]["scope"])] == "4:30 PM"
    assert all(item["cue"] == [] and 0 < item["confidence"] <= 1 for item in actual.values())


def test_filter_drops_sentences_without_fillers(model):
    batch = model.run(UNSEEN)
    sentences = [TEXTS[doc][start:end] for doc, start, end in batch.get_sentence_spans()[~batch.kept]]
    assert "Everyone is welcome." in sentences


def test_train_is_deterministic_and_bundle_round_trips(model, tmp_path):
    model.save(tmp_path / "first")
    again = Model(type(model.system).train(TRAINING))
    again.save(tmp_path / "second")
    assert again.hash == model.hash
    assert annotate_records(negscope_core.load(tmp_path / "first"), TEXTS) == annotate_records(model, TEXTS)


def test_batch_is_picklable_between_stages(model):
    batch = pickle.loads(
        pickle.dumps(model.filter_sentences(Batch.from_documents(UNSEEN)), pickle.HIGHEST_PROTOCOL)
    )
    assert (model.tag_scopes(batch).annotations.rows == model.run(UNSEEN).annotations.rows).all()


FRAGMENTS = ["Time:", "Who: ", "3:30", "pm", " ", "\n", "\n\n", ".", "K", "Room 4", "@", "😀", "\0", "\u200b"]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)).map("".join) | st.sampled_from(TEXTS), max_size=4))
def test_annotations_are_in_bounds_and_independent_of_batch(model, texts):
    together = annotate_records(model, texts)
    assert together == [model.annotate(text).to_dict() for text in texts]
    for text, record in zip(texts, together, strict=True):
        assert all(0 <= item["scope"][0] < item["scope"][1] <= len(text) for item in record["annotations"])


def test_filler_is_detected_after_long_token(model):
    text = "a.b!" * 20_000 + "\n\nThe talk runs from 3:30 PM until 4:30 PM."
    assert "4:30 PM" in [
        text[slice(*item["scope"])] for item in model.annotate(text).to_dict()["annotations"]
    ]


def test_train_accepts_single_document(model):
    assert type(model.system).train(parse_inline([("a", "<dose>5 mg</dose>")])).kinds == ("dose",)


@pytest.mark.parametrize("text", ["No tags here.", "an<x>t</x>ibiotics"])
def test_train_rejects_gold_without_usable_filler(model, text):
    with pytest.raises(ModelError, match="filler"):
        type(model.system).train(parse_inline([("a", text)]))
