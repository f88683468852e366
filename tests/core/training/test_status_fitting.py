import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.assertion.classifier import SCOPE_FEATURE_COUNT
from negscope_core.assertion.labels import LABELS
from negscope_core.training import status_examples, status_fitting
from negscope_core.training.status_examples import (
    Layout,
    Phrases,
    StatusExamples,
    augment_examples,
    iter_windows,
)
from negscope_core.training.status_fitting import fit_network, pack_windows
from negscope_core.training.status_network import StatusNetwork

LAYOUT = Layout(boundary=0, wide=1, maybe_wrap=2, line=3, paragraph=5, comma=6)
CUE, FILLER, FINDING, REPLACEMENT = range(7, 11)
FINDINGS = Phrases(np.full(4, REPLACEMENT), np.array([0, 1, 4]))
VECTORS = np.random.default_rng(0).normal(size=(11, 8)).astype(np.float32)


def create_examples(document_count, seed=0):
    """A finding of one or two words is negated if its document starts with CUE."""
    rng = np.random.default_rng(seed)
    words, bounds, spans, labels = [], [0], [], []
    for _ in range(document_count):
        is_negated = rng.random() < 0.5
        words.append(CUE if is_negated else FILLER)
        for length in rng.integers(1, 3, size=2):
            words += rng.choice([FILLER, LAYOUT.line], rng.integers(1, 5)).tolist()
            spans.append((len(words), len(words) + length - 1))
            labels.append(LABELS.index("N" if is_negated else "P"))
            words += [FINDING] * length
        words.append(LAYOUT.boundary)
        bounds.append(len(words))
    return StatusExamples(
        np.array(words),
        np.array(bounds),
        np.ones(document_count),
        np.array(spans),
        np.eye(len(LABELS), dtype=np.float32)[labels],
        np.ones(len(spans), np.float32),
        np.ones(len(spans), bool),
        np.zeros((len(spans), SCOPE_FEATURE_COUNT), np.float32),
    )


def pack_examples(examples):
    return pack_windows(
        examples, list(iter_windows(examples, np.arange(len(examples.bounds) - 1), 50, (20, 5)))
    )[0]


@given(st.integers(0, 1000))
def test_augment_examples_keeps_spans_on_findings(seed):
    examples = create_examples(20, seed)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("FLATTEN_RATE", "WRAP_RATE", "SWAP_RATE"):
            patch.setattr(status_examples, name, 0.5)
        augmented = augment_examples(examples, LAYOUT, FINDINGS, np.random.default_rng(seed))

    np.testing.assert_array_equal(augmented.targets, examples.targets)
    assert (augmented.words[augmented.bounds[1:] - 1] == LAYOUT.boundary).all()
    covered = np.concatenate([augmented.words[first : last + 1] for first, last in augmented.spans])
    assert set(covered) - {LAYOUT.maybe_wrap, LAYOUT.wide} == {FINDING, REPLACEMENT}
    assert (covered > FILLER).sum() == (augmented.words > FILLER).sum()


def test_iter_windows_covers_each_mention_once_with_context():
    examples = create_examples(30)
    examples = examples._replace(bounds=examples.bounds[[0, -1]])
    windows = list(iter_windows(examples, np.array([0]), 40, (10, 4)))

    assert [index for window in windows for index in range(*window[2:])] == list(range(60))
    for start, stop, first_mention, stop_mention in windows:
        assert start == max(examples.spans[first_mention, 0] - 10, 0)
        assert examples.spans[stop_mention - 1, 1] < stop <= start + 40


def test_compute_gradients_matches_finite_differences():
    examples = create_examples(10)
    examples.targets[::3, LABELS.index("H")] = 1  # sets of allowed labels
    batch, network = pack_examples(examples), StatusNetwork.initialize(VECTORS, np.random.default_rng(0))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("VECTOR", "HEAD", "LEARNED"):
            patch.setattr(f"negscope_core.training.status_network.{name}_DROPOUT_RATE", 0)
        gradients = network.compute_gradients(
            batch, examples.targets, examples.weights, 0, np.random.default_rng(0)
        )

    def compute_loss():
        return -2 * np.log((network.predict(batch) * examples.targets).sum(axis=1, dtype=float)).sum()

    for weights, gradient in zip(network.weights, gradients, strict=True):
        step = 0.003 * gradient / np.linalg.norm(gradient)
        weights += step
        higher = compute_loss()
        weights -= 2 * step
        assert higher - compute_loss() == pytest.approx(2 * np.vdot(step, gradient), rel=0.1)
        weights += step


def test_fit_network_learns_distant_cue(monkeypatch):
    monkeypatch.setattr(status_fitting, "BATCH_LENGTH", 256)
    monkeypatch.setattr(status_fitting, "WARM_UP_STEPS", 5)
    word_rows = np.tile(np.arange(len(VECTORS))[:, None], 3)
    network = fit_network(create_examples(200), LAYOUT, FINDINGS, word_rows, VECTORS, step_count=150)

    held_out = create_examples(50, seed=1)
    assert (
        network.predict(pack_examples(held_out)).argmax(axis=1) == held_out.targets.argmax(axis=1)
    ).mean() > 0.95
