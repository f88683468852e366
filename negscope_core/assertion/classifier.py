"""The status classifier: encoder features and the scope tagger's flags to a calibrated label distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from negscope_core.assertion.encoder import Encoder, encode_mentions, locate_contexts
from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, LABEL_FLAGS, LABEL_STATUS, LABELS, STATUSES
from negscope_core.assertion.sequence import RESERVED_ROW_COUNT
from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.data.records import FLAG_BY_KIND
from negscope_core.errors import ModelError
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.dense import apply_layer, pack_layer
from negscope_core.learn.simd import LANES
from negscope_core.storage.bundle import get_array
from negscope_core.text.hashing import create_hash_table, find_slot

KIND_COUNT = len(FLAG_BY_KIND)
# Scope features: whether each kind flags the mention, its confidence, and negation of a word's stem.
NEGATED_STEM_FEATURE = 2 * KIND_COUNT
SCOPE_FEATURE_COUNT = NEGATED_STEM_FEATURE + 1
ARRAY_PREFIX = "status."
_LABEL_COUNT, _STATUS_COUNT = len(LABELS), len(STATUSES)
_CHUNK_SIZE = 1024  # mentions whose features are held at once


class Head(NamedTuple):
    """logits = relu(inputs @ hidden + hidden_bias) @ output + scope features @ scope + output_bias.

    The inputs are the encoder's features, then the scope features.
    """

    hidden: Array  # float32 (inputs, hidden units)
    hidden_bias: Array  # float32 (hidden units,)
    output: Array  # float32 (hidden units, labels)
    scope: Array  # float32 (SCOPE_FEATURE_COUNT, labels)
    output_bias: Array  # float32 (labels,)


class Predictions(NamedTuple):
    flags: Array  # uint8 (mentions,): a value of LABEL_FLAGS
    confidence: Array  # float32 (mentions,): the probability of the status that `flags` gives
    affirmed_probability: Array  # float32 (mentions,): over 0.5 exactly when that status is affirmed
    probabilities: Array  # float32 (mentions, labels)


@dataclass(frozen=True)
class StatusClassifier:
    """Field names, with ARRAY_PREFIX, are the keys of a bundle's arrays."""

    word_keys: Array  # int64 (words,)
    word_rows: Array  # uint16 (words,)
    tables: Array  # this and the next: see `Encoder`
    span_vectors: Array
    head: Head
    # int8 (samples, inputs) and float32 column scales: the head's inputs for mentions in invented text,
    # on which fine-tuning keeps the predictions of the base model.
    rehearsal_inputs: Array
    rehearsal_scales: Array

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> Self | None:
        """The reverse of `export`, or None if `arrays` holds no classifier."""
        if f"{ARRAY_PREFIX}tables" not in arrays:
            return None

        def get_part(name: str, dtype: type, *shape: int | None) -> Array:
            return get_array(arrays, ARRAY_PREFIX + name, dtype, *shape)

        tables = get_part("tables", np.int16, 2, None, 3, None)
        row_count, unit_count = tables.shape[1], tables.shape[3]
        span_vectors = get_part("span_vectors", np.int8, row_count, None)
        word_rows = get_part("word_rows", np.uint16, None)
        if unit_count % LANES or span_vectors.shape[1] % LANES:
            raise ModelError(f"the status classifier's unit count and span size must be multiples of {LANES}")
        if word_rows.max(initial=RESERVED_ROW_COUNT - 1) >= row_count:
            raise ModelError(f"the status classifier's words refer to more than its {row_count} rows")
        input_count = 4 * unit_count + 2 * span_vectors.shape[1] + SCOPE_FEATURE_COUNT
        hidden = get_part("head.hidden", np.float32, input_count, None)
        head = Head(
            hidden,
            get_part("head.hidden_bias", np.float32, hidden.shape[1]),
            get_part("head.output", np.float32, hidden.shape[1], _LABEL_COUNT),
            get_part("head.scope", np.float32, SCOPE_FEATURE_COUNT, _LABEL_COUNT),
            get_part("head.output_bias", np.float32, _LABEL_COUNT),
        )
        return cls(
            get_part("word_keys", np.int64, len(word_rows)),
            word_rows,
            tables,
            span_vectors,
            head,
            get_part("rehearsal_inputs", np.int8, None, input_count),
            get_part("rehearsal_scales", np.float32, input_count),
        )

    def export(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "head"}
        arrays |= {f"head.{name}": array for name, array in self.head._asdict().items()}
        return {ARRAY_PREFIX + name: array for name, array in arrays.items()}

    def classify(self, batch: Batch, spans: Array, scope_confidences: Array) -> Predictions:
        """Classify spans of a batch that has been split into sentences.

        spans: int32 (mentions, 4), as in `Mentions`, in any order.
        scope_confidences: float32 (mentions, KIND_COUNT): for each kind of FLAG_BY_KIND, the highest
        confidence of a model annotation that flags the mention, or 0.
        """
        return Predictions(
            *_classify_spans(*self._kernel_arrays, batch.chars, batch.tokens, spans, scope_confidences)
        )

    def extract_features(self, batch: Batch, spans: Array, scope_confidences: Array) -> Array:
        """Return the head's inputs: float32 (mentions, inputs). The arguments are those of `classify`."""
        encoder, order = Encoder(*self._kernel_arrays[:3]), _sort_by_start(spans)
        inputs = _build_inputs(encoder, batch.chars, batch.tokens, spans, order, scope_confidences)
        return inputs[np.argsort(order)]

    @cached_property
    def _kernel_arrays(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        """The fields of `Encoder`, the head's two packed layers, and its scope weights."""
        word_table = create_hash_table(len(self.word_keys))
        _fill_word_table(word_table, self.word_keys, self.word_rows)
        head = self.head
        layers = pack_layer(head.hidden, head.hidden_bias), pack_layer(head.output, head.output_bias)
        return word_table, self.tables, self.span_vectors, *layers, head.scope


@kernel
def _fill_word_table(table: Array, keys: Array, rows: Array) -> None:
    """Map keys: int64 (words,) to rows: uint16 (words,)."""
    for word in range(len(keys)):
        slot = find_slot(table, keys[word])
        table[slot, 0], table[slot, 1] = keys[word], rows[word]


@kernel
def build_scope_features(tokens: Tokens, spans: Array, contexts: Array, scope_confidences: Array) -> Array:
    """Return float32 (mentions, SCOPE_FEATURE_COUNT)."""
    features = np.empty((len(spans), SCOPE_FEATURE_COUNT), np.float32)
    for mention in range(len(spans)):
        for kind in range(KIND_COUNT):
            features[mention, kind] = scope_confidences[mention, kind] > 0
            features[mention, KIND_COUNT + kind] = scope_confidences[mention, kind]
        # The encoder sees whole tokens, so it cannot tell "tender" from the "nontender" around it.
        features[mention, NEGATED_STEM_FEATURE] = (
            scope_confidences[mention, 0] > 0 and tokens.start[contexts[mention, 0]] < spans[mention, 1]
        )
    return features


@kernel
def _sort_by_start(spans: Array) -> Array:
    """Return int64 (mentions,): indexes in order of start. A Shell sort compiles faster than `np.argsort`."""
    order = np.empty(len(spans), np.int64)
    for index in range(len(order)):
        order[index] = index
    gap = len(order)
    while gap > 1:
        gap = gap // 3 + 1
        for index in range(gap, len(order)):
            mention, slot = order[index], index
            while slot >= gap and spans[order[slot - gap], 1] > spans[mention, 1]:
                order[slot] = order[slot - gap]
                slot -= gap
            order[slot] = mention
    return order


@kernel
def _select_rows(values: Array, indexes: Array) -> Array:
    """Return `values[indexes]` for values: (rows, columns). It compiles faster than numba's indexing."""
    selected = np.empty((len(indexes), values.shape[1]), values.dtype)
    for row in range(len(indexes)):
        for column in range(values.shape[1]):
            selected[row, column] = values[indexes[row], column]
    return selected


@kernel
def _build_inputs(
    encoder: Encoder, chars: Array, tokens: Tokens, spans: Array, order: Array, scope_confidences: Array
) -> Array:
    """Return float32 (n, inputs) for order: int64 (n,), indexes of `spans` that are sorted by start."""
    sorted_spans, confidences = _select_rows(spans, order), _select_rows(scope_confidences, order)
    contexts = locate_contexts(tokens, sorted_spans)
    scope_features = build_scope_features(tokens, sorted_spans, contexts, confidences)
    feature_count = 4 * encoder.tables.shape[3] + 2 * encoder.span_vectors.shape[1]
    inputs = np.empty((len(contexts), feature_count + SCOPE_FEATURE_COUNT), np.float32)
    encode_mentions(encoder, chars, tokens, contexts, inputs)
    for mention in range(len(inputs)):
        for feature in range(SCOPE_FEATURE_COUNT):
            inputs[mention, feature_count + feature] = scope_features[mention, feature]
    return inputs


@inline_kernel
def _apply_softmax(logits: Array, inputs: Array, scope_weights: Array, probabilities: Array) -> None:
    """Fill probabilities: float32 (labels,) for one mention, whose head has inputs: float32 (inputs,)."""
    for feature in range(SCOPE_FEATURE_COUNT):
        value = inputs[len(inputs) - SCOPE_FEATURE_COUNT + feature]
        if value:
            for label in range(_LABEL_COUNT):
                logits[label] += value * scope_weights[feature, label]
    largest, total = logits[0], np.float32(0)
    for label in range(_LABEL_COUNT):
        largest = max(largest, logits[label])
    for label in range(_LABEL_COUNT):
        probabilities[label] = np.exp(logits[label] - largest)
        total += probabilities[label]
    for label in range(_LABEL_COUNT):
        probabilities[label] /= total


@kernel
def decide_labels(probabilities: Array) -> tuple[Array, Array, Array]:
    """Return the first three fields of `Predictions` for probabilities: float32 (mentions, labels).

    The choice is hierarchical: affirmed or not, then the status, then the label.
    """
    flags = np.empty(len(probabilities), np.uint8)
    confidence, affirmed = np.empty(len(flags), np.float32), np.zeros(len(flags), np.float32)
    by_status = np.empty(_STATUS_COUNT, np.float32)
    for mention in range(len(flags)):
        by_status.fill(0)
        for label in range(_LABEL_COUNT):
            by_status[LABEL_STATUS[label]] += probabilities[mention, label]
        for status in range(AFFIRMED_STATUS_COUNT):
            affirmed[mention] = min(affirmed[mention] + by_status[status], 1)
        best, best_score = 0, (np.float32(-1), np.float32(-1))
        for label in range(_LABEL_COUNT):
            score = by_status[LABEL_STATUS[label]], probabilities[mention, label]
            if (LABEL_STATUS[label] < AFFIRMED_STATUS_COUNT) == (
                affirmed[mention] > 0.5
            ) and score > best_score:
                best, best_score = label, score
        flags[mention], confidence[mention] = LABEL_FLAGS[best], min(best_score[0], np.float32(1))
    return flags, confidence, affirmed


@kernel
def _classify_spans(
    word_rows: Array,
    tables: Array,
    span_vectors: Array,
    hidden_layer: Array,
    output_layer: Array,
    scope_weights: Array,
    chars: Array,
    tokens: Tokens,
    spans: Array,
    scope_confidences: Array,
) -> tuple[Array, Array, Array, Array]:
    """See `StatusClassifier.classify`."""
    encoder, order = Encoder(word_rows, tables, span_vectors), _sort_by_start(spans)
    probabilities = np.empty((len(spans), _LABEL_COUNT), np.float32)
    for start in range(0, len(spans), _CHUNK_SIZE):
        chunk = order[start : start + _CHUNK_SIZE]
        inputs = _build_inputs(encoder, chars, tokens, spans, chunk, scope_confidences)
        logits = apply_layer(output_layer, apply_layer(hidden_layer, inputs, True), False)
        for row in range(len(chunk)):
            _apply_softmax(logits[row], inputs[row], scope_weights, probabilities[chunk[row]])
    flags, confidence, affirmed_probability = decide_labels(probabilities)
    return flags, confidence, affirmed_probability, probabilities
