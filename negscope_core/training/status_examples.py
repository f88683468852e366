"""Training examples for the status classifier as flat arrays: augmentation and windowing."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array

FLATTEN_RATE, WRAP_RATE, SWAP_RATE = 0.08, 0.1, 0.12


class StatusExamples(NamedTuple):
    words: Array  # int32 (positions,): word ids; each document ends with `Layout.boundary`
    bounds: Array  # int64 (documents + 1,): ranges of `words`
    sampling_rates: Array  # float32 (documents,): expected number of uses in an epoch
    spans: Array  # int64 (mentions, 2): first and last position, sorted by the first
    targets: Array  # float32 (mentions, labels): probabilities, or 1 for each allowed label
    weights: Array  # float32 (mentions,)
    swappable: Array  # bool (mentions,): whether the label holds for any other finding in its position
    scope_features: Array  # float32 (mentions, features); NaN where the scope tagger was trained on the label

    def select_mentions(self, is_selected: Array) -> Self:
        return type(self)(*self[:3], *(column[is_selected] for column in self[3:]))


class Layout(NamedTuple):
    """The word ids that augmentation inserts or removes."""

    boundary: int
    wide: int
    maybe_wrap: int
    line: int
    paragraph: int
    comma: int


class Phrases(NamedTuple):
    words: Array  # int32 (positions,)
    bounds: Array  # int64 (phrases + 1,)


class Window(NamedTuple):
    """A range of positions, and the range of mentions that have enough context in it."""

    start: int
    stop: int
    first_mention: int
    stop_mention: int


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Concatenate `arange(start, start + length)` for each start and length."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def augment_examples(
    examples: StatusExamples, layout: Layout, findings: Phrases, rng: np.random.Generator
) -> StatusExamples:
    """Flatten or wrap the lines of some documents, and replace some mentions with one of `findings`."""
    words, spans = examples.words.copy(), examples.spans
    document_lengths = np.diff(examples.bounds)
    mode = np.repeat(rng.random(len(document_lengths), np.float32), document_lengths)
    noise = rng.random(len(words), np.float32)
    is_break = (words >= layout.maybe_wrap) & (words <= layout.paragraph)
    counts = np.ones(len(words), np.int64)  # of output positions

    # Exports turn line breaks into two spaces, one space or commas.
    is_flattened = is_break & (mode < FLATTEN_RATE)
    words[is_flattened] = np.where(mode[is_flattened] < 0.2 * FLATTEN_RATE, layout.comma, layout.wide)
    follows_word = np.roll(examples.words, 1) > layout.paragraph
    counts[is_flattened & (mode > 0.6 * FLATTEN_RATE) & follows_word] = 0
    # In wrapped text, some true breaks are taken for wraps and some wraps for possible breaks.
    # Joining wrapped lines also leaves runs of spaces.
    is_wrapped = mode > 1 - WRAP_RATE
    counts[is_wrapped & (words <= layout.line) & (words != layout.boundary) & (noise < 0.15)] = 0
    adds_break = is_wrapped & (words > layout.paragraph) & (noise < 0.04)

    swapped = np.flatnonzero(examples.swappable & (rng.random(len(spans)) < SWAP_RATE))
    swapped = swapped[spans[swapped, 0] > np.r_[-1, np.maximum.accumulate(spans[swapped, 1])[:-1]]]
    removed = expand_ranges(spans[swapped, 0], spans[swapped, 1] + 1 - spans[swapped, 0])
    phrases = rng.integers(len(findings.bounds) - 1, size=len(swapped))
    phrase_lengths = np.diff(findings.bounds)[phrases]
    counts[removed], adds_break[removed] = 0, False
    is_removed = counts == 0
    counts[spans[swapped, 0]] = phrase_lengths
    counts += adds_break

    offsets = np.r_[0, np.cumsum(counts)]
    new_words, new_spans = np.repeat(words, counts), offsets[spans]
    new_words[offsets[:-1][adds_break] + 1] = np.where(
        noise[adds_break] < 0.02, layout.maybe_wrap, layout.wide
    )
    new_words[expand_ranges(new_spans[swapped, 0], phrase_lengths)] = findings.words[
        expand_ranges(findings.bounds[phrases], phrase_lengths)
    ]
    new_spans[swapped, 1] = new_spans[swapped, 0] + phrase_lengths - 1
    is_kept = ~is_removed[spans].any(axis=1)
    is_kept[swapped] = True
    return examples._replace(
        words=new_words, bounds=offsets[examples.bounds], spans=new_spans
    ).select_mentions(is_kept)


def iter_windows(
    examples: StatusExamples, documents: Array, max_length: int, context: tuple[int, int]
) -> Iterator[Window]:
    """Cover the mentions of `documents` with windows of about `max_length` positions at most.

    `context` is the number of positions that a mention needs before and after its first one.
    """
    before, after = context
    firsts = np.ascontiguousarray(examples.spans[:, 0])
    mention_bounds, bounds = np.searchsorted(firsts, examples.bounds).tolist(), examples.bounds.tolist()
    for document in documents.tolist():
        mention, document_stop = mention_bounds[document], mention_bounds[document + 1]
        while mention < document_stop:
            start = max(bounds[document], int(firsts[mention]) - before)
            stop_mention = document_stop
            if bounds[document + 1] - start > max_length:
                stop_mention = min(int(firsts.searchsorted(start + max_length - after)), document_stop)
            stop = max(
                int(firsts[stop_mention - 1]) + after, examples.spans[mention:stop_mention, 1].max() + 1
            )
            yield Window(start, min(int(stop), bounds[document + 1] - 1), mention, stop_mention)
            mention = stop_mention


def sample_documents(examples: StatusExamples, rng: np.random.Generator) -> Array:
    """Draw the document indexes of one epoch."""
    counts = (examples.sampling_rates + rng.random(len(examples.sampling_rates))).astype(np.int64)
    return np.repeat(np.arange(len(counts)), counts)
