import numpy as np
import pytest

from negscope_core.corpora.inline import parse_inline
from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.learn.crf import FeatureSequences, export_crf, fit_crf, to_crfsuite_items
from negscope_core.model import Model
from negscope_core.systems.desitter2003.fillers import expand_ranges
from negscope_core.systems.desitter2003.sentence_filter import build_bucket_index
from negscope_core.systems.slots.decode import Tagger, find_fillers
from negscope_core.systems.slots.features import (
    FEATURE_BITS,
    count_lowercase_words,
    extract_attributes,
    extract_feature_ids,
)
from negscope_core.systems.slots.subtokens import split_subtokens
from negscope_core.systems.slots.system import SlotSystem
from negscope_core.text.sentences import split_batch


def extract_fillers(template, text):
    documents = parse_inline((f"d{n}", template.format(n, n + 7)) for n in range(1, 21))
    actual = Model(SlotSystem.train(documents)).annotate(text).to_dict()["annotations"]
    return [(item["kind"], text[slice(*item["scope"])]) for item in actual]


def test_filler_can_be_part_of_word():
    template = "Took <dose>{}</dose><unit>mg</unit> for {} days."
    assert extract_fillers(template, "Took 250mg for 3 days.") == [("dose", "250"), ("unit", "mg")]


def test_fillers_can_nest():
    template = "A <lesion><size>{} mm</size> nodule</lesion> on slice {}."
    assert extract_fillers(template, "A 44 mm nodule on slice 3.") == [
        ("lesion", "44 mm nodule"),
        ("size", "44 mm"),
    ]


def test_adjacent_fillers_are_not_merged():
    assert extract_fillers("Doses <dose>{} mg</dose> <dose>{} mg</dose>", "Doses 50 mg 75 mg") == [
        ("dose", "50 mg"),
        ("dose", "75 mg"),
    ]


def test_filler_can_cross_period():
    template = "Meet in <room>Bldg. Nine, floor {}</room> at {}."
    assert extract_fillers(template, "Meet in Bldg. Nine, floor 40 at 5.") == [
        ("room", "Bldg. Nine, floor 40")
    ]


def test_split_subtokens_matches_tokens_of_spaced_text():
    joined, spaced = (
        split_batch(Batch.from_documents([Document("", text)])) for text in ("2.5x3CM B12", "2.5 x 3 CM B 12")
    )
    pieces, first_piece = split_subtokens(joined.chars, joined.tokens)
    assert pieces.key.tolist() == spaced.tokens.key.tolist()
    assert pieces.shape.tolist() == spaced.tokens.shape.tolist()
    assert first_piece.tolist() == [0, 4, 6]


@pytest.mark.parametrize("seed", range(3))
def test_find_fillers_matches_crfsuite(seed):
    random = np.random.default_rng(seed)
    texts = [" ".join(random.choice(["Dose", ":", "5", "mg", "of", "tea", "\nRoom"], 12)) for _ in range(30)]
    batch = split_batch(Batch.from_documents([Document("", text) for text in texts]))
    first = batch.tokens.first
    ranges = np.stack([first[:-1], first[1:]], axis=1)
    traits = extract_attributes(batch.chars, batch.tokens, count_lowercase_words(batch.tokens), 1)
    tokens, bounds = expand_ranges(ranges)
    features, ids = np.unique(extract_feature_ids(traits, first, tokens), return_inverse=True)
    chains = FeatureSequences(ids.reshape(len(tokens), -1), bounds)
    crf = fit_crf(chains, random.integers(0, 3, len(tokens)), c2=5, max_iterations=10)
    weights = export_crf(crf, len(features), 3)
    state = np.concatenate([np.zeros((1, 3), np.float32), weights.state])
    each_label_begins_a_slot = np.array([[0, 0], [1, 0], [0, 1]], np.int8)
    tagger = Tagger(
        build_bucket_index(features, FEATURE_BITS), state, weights.transition, each_label_begins_a_slot
    )
    fillers, _ = find_fillers(traits, first, ranges, tagger)
    ours = np.zeros(len(tokens), int)
    ours[fillers[:, 1]] = fillers[:, 0] + 1
    assert ours.tolist() == [
        int(label) for items in to_crfsuite_items(chains) for label in crf.predict_single(items)
    ]
