"""Compares an annotated batch with its documents' gold labels. docs/evaluation.md states the rules."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from negscope_core.assertion.labels import get_status
from negscope_core.corpora.folds import get_note_id, hash_name
from negscope_core.corpora.jsonl import serialize_annotation
from negscope_core.data.batch import Array, Batch
from negscope_core.data.records import BIT_BY_FLAG, Annotation, Document, Span
from negscope_core.evaluate.counts import BUCKET_COUNT, CALIBRATION_BIN_COUNT, CONFIDENCE_SCALE, Counts, Key
from negscope_core.evaluate.operators import (
    PAPER_OPERATORS,
    Operator,
    SpanComparison,
    compare_spans,
    sum_comparisons,
)
from negscope_core.model import Model
from negscope_core.text.tokens import PUNCTUATION

OTHER_CUES = "(other)"

# Returns bool (tokens,): which of a batch's tokens are nouns or verbs, the only ones that PCS-2 compares.
NounsAndVerbs = Callable[[Batch], Array]

_FLAG_VALUES = [
    {flag: bool(mask & bit) for flag, bit in BIT_BY_FLAG.items()} for mask in range(1 << len(BIT_BY_FLAG))
]
_STATUS_BY_MASK = [get_status(flags) for flags in _FLAG_VALUES]

# The counters of each type of row. These names are stored in shard manifests.
_DOCUMENT_COUNTERS = ("documents", "sentences", "dropped", "bearing", "bearing_kept")
_PAIR_COUNTERS = ("gold", "predicted", "right", "right_trimmed")
_CONTENT_COUNTERS = ("content_gold", "content_right")
_CUE_COUNTERS = ("cue_gold", "cue_predicted", "cue_right")
_TOKEN_COUNTERS = ("token_gold", "token_predicted", "token_right")
_TARGET_COUNTERS = ("target_gold", "target_predicted", "target_right")
_FLAG_COUNTERS = ("labelled", "gold", "predicted", "right")


def compare_batch(
    model: Model,
    batch: Batch,
    operators: Sequence[Operator] = PAPER_OPERATORS,
    nouns_and_verbs: NounsAndVerbs | None = None,
) -> Counts:
    """Count the correct and incorrect predictions in a batch that has passed every stage of `model`."""
    return _BatchComparison(model, batch, nouns_and_verbs).count_batch(operators)


class _BatchComparison:
    def __init__(self, model: Model, batch: Batch, nouns_and_verbs: NounsAndVerbs | None) -> None:
        self.model, self.batch, self.nouns_and_verbs = model, batch, nouns_and_verbs
        self.token_starts: list[int] = batch.tokens.start.tolist()
        self.token_ends: list[int] = batch.tokens.end.tolist()
        self.is_punctuation: list[bool] = (batch.tokens.shape == PUNCTUATION).tolist()
        self.sentence_starts: list[int] = batch.sentences[:, 0].tolist()
        self.is_kept: list[bool] = batch.kept.tolist()
        self.cue_vocabulary = {word for cue in model.system.cue_words for word in cue.split()}
        self.flags = model.flags
        # By (group, name, counters): rows for `Counts.add_rows`, which sums each list once per batch.
        self.rows: defaultdict[tuple[str, str, Key], list[tuple[int, ...]]] = defaultdict(list)
        self.cue_results: Counter[tuple[str, str, bool, bool, bool]] = Counter()
        self.calibration_rows: defaultdict[tuple[str, int], list[tuple[int, bool, int]]] = defaultdict(list)
        self.errors: list[tuple[int, dict[str, Any]]] = []
        # The current document:
        self.document = Document("", "")
        self.offset = self.bucket = 0
        self.has_targets = False

    def count_batch(self, operators: Sequence[Operator]) -> Counts:
        batch, model = self.batch, self.model
        predictions = batch.unpack_annotations(batch.annotations, model.kinds, model.system.has_targets)
        sentence_bounds = np.searchsorted(batch.sentences[:, 0], batch.tokens.first).tolist()
        first_mentions = np.searchsorted(batch.mentions.spans[:, 0], np.arange(len(batch.documents))).tolist()
        flag_masks, offsets = batch.mentions.flags.tolist(), batch.bounds.tolist()
        span_comparisons: list[SpanComparison] = []
        for index, document in enumerate(batch.documents):
            self.document, self.offset = document, offsets[index]
            self.bucket = hash_name(get_note_id(document)) % BUCKET_COUNT
            gold = [item for item in document.annotations or () if item.source != "section"]
            self._count_sentences(self.is_kept[sentence_bounds[index] : sentence_bounds[index + 1]], gold)
            if document.annotations is not None:
                predicted = [item for item in predictions[index] if item.source != "section"]
                self.has_targets = not gold or any(item.targets is not None for item in gold)
                for pair in self._match_annotations(gold, predicted):
                    self._count_pair(*pair)
                self._count_filler_tokens(gold, predicted)
                span_comparisons += compare_spans(document.text, gold, predicted, operators)
            # A document's input mentions precede its term matches.
            for position, mention in enumerate(document.mentions or (), first_mentions[index]):
                self._count_mention(mention, flag_masks[position])
        counts = self._build_counts()
        for key, count in sum_comparisons(span_comparisons, operators).items():
            counts.plain["operator", *key] = count
        return counts

    def _build_counts(self) -> Counts:
        counts = Counts()
        for (group, name, counters), rows in self.rows.items():
            counts.add_rows(group, name, counters, rows)
        for (kind, cue, in_gold, in_prediction, is_correct), count in self.cue_results.items():
            values = in_gold, in_prediction, in_gold and in_prediction, is_correct
            for counter, value in zip(("gold", "predicted", "cue_right", "right"), values, strict=True):
                counts.plain["cue", kind, cue, counter] += value * count
        for (kind, bin_index), bin_rows in self.calibration_rows.items():
            sums = np.sum(bin_rows, axis=0).tolist()
            for counter, total in zip(("count", "right", "confidence"), sums, strict=True):
                counts.plain["bin", kind, str(bin_index), counter] = total
        counts.add_errors(self.errors)
        return counts

    def _count_sentences(self, is_kept: list[bool], gold: list[Annotation]) -> None:
        """Count the document's sentences, and those with a gold cue or filler that the filter kept."""
        spans = [span for item in gold if item.kind in self.model.kinds for span in item.cue or [item.scope]]
        sentences = {bisect_right(self.sentence_starts, token) - 1 for token in self._collect_tokens(spans)}
        sentences.discard(-1)
        kept_count = sum(self.is_kept[sentence] for sentence in sentences)
        self.rows["all", "", _DOCUMENT_COUNTERS].append(
            (self.bucket, 1, len(is_kept), is_kept.count(False), len(sentences), kept_count)
        )

    def _match_annotations(
        self, gold: list[Annotation], predicted: list[Annotation]
    ) -> Iterator[tuple[Annotation | None, Annotation | None]]:
        """Pair annotations of one kind whose cues, or fillers, are the same tokens. Equal scopes go first."""
        groups: dict[Any, tuple[list[Annotation], list[Annotation]]] = {}
        for side, items in enumerate((gold, predicted)):
            for item in items:
                key = item.kind, bool(item.cue), self._collect_tokens(item.cue or [item.scope])
                groups.setdefault(key, ([], []))[side].append(item)
        for sides in groups.values():
            if len(sides[0]) + len(sides[1]) > 2:
                scopes = [{self._get_tokens(item.scope) for item in items} for items in sides]
                shared = scopes[0] & scopes[1]
                for items in sides:
                    items.sort(key=lambda item: (self._get_tokens(item.scope) not in shared, item.scope))
            yield from zip_longest(*sides)

    def _count_pair(self, gold: Annotation | None, predicted: Annotation | None) -> None:
        item = gold or predicted
        assert item is not None
        kind, bucket, in_gold, in_prediction = item.kind, self.bucket, gold is not None, predicted is not None
        gold_tokens = self._get_tokens(gold.scope) if gold else range(0)
        predicted_tokens = self._get_tokens(predicted.scope) if predicted else range(0)
        is_paired = in_gold and in_prediction
        is_correct = is_paired and gold_tokens == predicted_tokens
        is_correct_trimmed = is_correct or (
            is_paired and self._trim_punctuation(gold_tokens) == self._trim_punctuation(predicted_tokens)
        )
        self.rows["kind", kind, _PAIR_COUNTERS].append(
            (bucket, in_gold, in_prediction, is_correct, is_correct_trimmed)
        )
        if gold and self.nouns_and_verbs:
            differing = list(set(gold_tokens) ^ set(predicted_tokens))
            has_same_content = is_correct or (is_paired and not self._content_tokens[differing].any())
            self.rows["kind", kind, _CONTENT_COUNTERS].append((bucket, 1, has_same_content))
        if item.cue:
            self.rows["kind", kind, _CUE_COUNTERS].append((bucket, in_gold, in_prediction, is_paired))
            self._count_overlap(kind, _TOKEN_COUNTERS, set(gold_tokens), set(predicted_tokens))
            self.cue_results[kind, self._get_cue_name(item), in_gold, in_prediction, is_correct] += 1
        has_correct_targets = self._count_targets(kind, gold, predicted)
        if predicted and (confidence := predicted.confidence) is not None:
            bin_index = min(int(confidence * CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
            self.calibration_rows[kind, bin_index].append(
                (1, is_correct, round(confidence * CONFIDENCE_SCALE))
            )
        if not (is_correct and has_correct_targets):
            error_type = (
                "targets" if is_correct else "scope" if is_paired else "missed" if gold else "spurious"
            )
            sides = _serialize_offsets(gold), _serialize_offsets(predicted)
            self._record_error(error_type, kind, *sides, item.cue or item.scope)

    def _count_targets(self, kind: str, gold: Annotation | None, predicted: Annotation | None) -> bool:
        """Return False if targets are labelled and differ."""
        is_labeled = gold.targets is not None if gold else self.has_targets
        if not (is_labeled and self.model.system.has_targets):
            return True
        gold_targets = set(map(self._get_tokens, (gold and gold.targets) or ()))
        predicted_targets = set(map(self._get_tokens, (predicted and predicted.targets) or ()))
        self._count_overlap(kind, _TARGET_COUNTERS, gold_targets, predicted_targets)
        return gold_targets == predicted_targets

    def _count_filler_tokens(self, gold: list[Annotation], predicted: list[Annotation]) -> None:
        """Fillers have no cue to pair them by, so their tokens are pooled by kind."""
        for kind in {item.kind for item in gold + predicted if not item.cue}:
            gold_tokens, predicted_tokens = (
                self._collect_tokens(item.scope for item in items if item.kind == kind and not item.cue)
                for items in (gold, predicted)
            )
            self._count_overlap(kind, _TOKEN_COUNTERS, gold_tokens, predicted_tokens)

    def _count_overlap(self, kind: str, counters: Key, gold: Any, predicted: Any) -> None:
        row = self.bucket, len(gold), len(predicted), len(gold & predicted)
        self.rows["kind", kind, counters].append(row)

    def _count_mention(self, gold: dict[str, Any], flag_mask: int) -> None:
        predicted_flags, is_flag_wrong = _FLAG_VALUES[flag_mask], False
        for flag in self.flags:
            if flag in gold:
                expected, actual = gold[flag], predicted_flags[flag]
                row = self.bucket, 1, expected, actual, expected and actual
                self.rows["flag", flag, _FLAG_COUNTERS].append(row)
                if expected != actual:
                    is_flag_wrong = True
                    self._record_mention_error("flag", flag, gold, expected, actual)
        if "status" in gold:
            status = _STATUS_BY_MASK[flag_mask]
            self.rows["status", gold["status"], (status,)].append((self.bucket, 1))
            if status != gold["status"] and not is_flag_wrong:
                self._record_mention_error("status", "status", gold, gold["status"], status)

    def _record_mention_error(
        self, error_type: str, kind: str, mention: dict[str, Any], expected: Any, actual: Any
    ) -> None:
        span = [mention["start"], mention["end"]]
        gold, predicted = ({"mention": span, "value": value} for value in (expected, actual))
        self._record_error(error_type, kind, gold, predicted, span)

    def _record_error(self, error_type: str, kind: str, gold: Any, predicted: Any, offsets: Any) -> None:
        document_id = self.document.id
        error = {"id": document_id, "error": error_type, "kind": kind, "gold": gold, "predicted": predicted}
        self.errors.append((hash_name(f"{document_id} {kind} {offsets}"), error))
        self.rows["error", kind, ("errors",)].append((self.bucket, 1))

    def _get_tokens(self, span: Span) -> range:
        """Return the indexes of the tokens that `span` overlaps; an affix counts as its word."""
        start, end = self.offset + span[0], self.offset + span[1]
        return range(bisect_right(self.token_ends, start), bisect_left(self.token_starts, end))

    def _collect_tokens(self, spans: Iterable[Span]) -> frozenset[int]:
        return frozenset([token for span in spans for token in self._get_tokens(span)])

    def _trim_punctuation(self, tokens: range) -> range:
        words = [token for token in tokens if not self.is_punctuation[token]]
        return range(words[0], words[-1] + 1) if words else tokens

    def _get_cue_name(self, item: Annotation) -> str:
        """Only words in the model's cue vocabulary are named, because any other could identify a patient."""
        words = " ".join([self.document.text[start:end] for start, end in item.cue]).lower().split()
        return " ".join(words) if self.cue_vocabulary.issuperset(words) else OTHER_CUES

    @cached_property
    def _content_tokens(self) -> Array:
        assert self.nouns_and_verbs is not None
        return self.nouns_and_verbs(self.batch)


def _serialize_offsets(item: Annotation | None) -> dict[str, Any] | None:
    if item is None:
        return None
    return {name: value for name, value in serialize_annotation(item).items() if name != "kind"}
