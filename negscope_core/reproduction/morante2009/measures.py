"""What the paper counts and `negscope evaluate` does not: Table 1, and section 6's scores by token."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from negscope_core.data.batch import Annotations, Array, Batch, get_scopes
from negscope_core.data.records import Annotation, Document
from negscope_core.learn.tagger import load_shipped_tagger
from negscope_core.reproduction.morante2009.published import STATISTICS
from negscope_core.systems.morante2009.sentences import TaggedSentences
from negscope_core.text.sentences import split_batch

KIND = "negation"


def to_signal_documents(documents: Sequence[Document]) -> list[Document]:
    """Negation alone, with each part of a cue such as "neither ... nor" on its own, as in Table 7."""
    return [
        replace(
            document,
            annotations=[
                Annotation(KIND, (part,), item.scope)
                for item in document.annotations or ()
                if item.kind == KIND
                for part in item.cue
            ],
        )
        for document in documents
    ]


def compute_statistics(documents: Sequence[Document]) -> dict[str, float]:
    """Table 1's rows, for documents from `to_signal_documents`.

    A scope is to the left if it starts before its signal. Lengths to either side count the signal too.
    """
    batch = Batch.from_documents(documents)
    split_batch(batch)
    sentences = TaggedSentences(batch, batch.get_sentence_spans(), load_shipped_tagger())
    gold = _pack_gold(batch)
    signal_first, signal_last = sentences.locate_words(gold.spans)
    first, last = sentences.locate_words(get_scopes(gold.rows))
    lengths, leftward = np.diff(sentences.layout.bounds), first < signal_first
    bands = np.bincount(np.minimum((lengths - 1).clip(0) // 10, 4), minlength=5)
    figures = (
        len(documents),
        len(lengths),
        sum(any(map(str.isalnum, word)) for word in sentences.words),
        len(set(sentences.tags.lemmas)),
        _compute_mean(lengths),
        *(100 * bands / len(lengths)).tolist(),
        100 * len(np.unique(sentences.layout.sequence_index[signal_first])) / len(lengths),
        len(first),
        _compute_mean(last + 1 - first),
        _compute_mean((last + 1 - signal_first)[~leftward]),
        _compute_mean((signal_last + 1 - first)[leftward]),
        100 * _compute_mean(~leftward),
        100 * _compute_mean(leftward),
    )
    return dict(zip(STATISTICS, figures, strict=True))


def count_tokens(batch: Batch) -> Counter[str]:
    """The gold, predicted and right tokens of signals (`cue_`) and of sentences with signals (`scope_`).

    A sentence's token is right if it is inside, or outside, the scope of every signal as it is in the gold.
    """
    gold, predictions = (
        _group_by_sentence(batch, _pack_gold(batch)),
        _group_by_sentence(batch, batch.annotations),
    )
    counts: Counter[str] = Counter()
    for sentence in gold.keys() | predictions.keys():
        tokens = range(*batch.sentences[sentence])
        expected, predicted = gold.get(sentence, {}), predictions.get(sentence, {})
        cue_tokens = [{token for cue in side for token in cue} for side in (expected, predicted)]
        counts.update(cue_gold=len(cue_tokens[0]), cue_predicted=len(cue_tokens[1]))
        counts.update(cue_right=len(cue_tokens[0] & cue_tokens[1]))
        counts.update(scope_gold=len(tokens) * bool(expected), scope_predicted=len(tokens) * bool(predicted))
        if expected and predicted:
            cues = expected.keys() | predicted.keys()
            wrong = {
                token for cue in cues for token in set(expected.get(cue, ())) ^ set(predicted.get(cue, ()))
            }
            counts.update(scope_right=len(set(tokens) - wrong))
    return counts


def _pack_gold(batch: Batch) -> Annotations:
    return batch.pack_annotations([document.annotations or () for document in batch.documents], (KIND,))


def _group_by_sentence(batch: Batch, annotations: Annotations) -> dict[int, dict[range, range]]:
    """For each sentence, the tokens of each signal with the tokens of its scope."""

    def to_token_ranges(spans: Array) -> list[range]:
        firsts = np.searchsorted(batch.tokens.end, spans[:, 0], side="right")
        stops = np.searchsorted(batch.tokens.start, spans[:, 1])
        return list(map(range, firsts.tolist(), stops.tolist(), strict=True))

    cues, scopes = (
        to_token_ranges(annotations.spans[annotations.rows["cue_start"]]),
        to_token_ranges(get_scopes(annotations.rows)),
    )
    sentences = np.searchsorted(batch.sentences[:, 1], [cue.start for cue in cues], side="right")
    grouped: dict[int, dict[range, range]] = defaultdict(dict)
    for sentence, cue, scope in zip(sentences.tolist(), cues, scopes, strict=True):
        grouped[sentence][cue] = scope
    return grouped


def _compute_mean(values: Array) -> float:
    return float(values.mean()) if len(values) else 0.0
