"""The status classifier's encoder: a gated scan in each direction, whose states are a mention's features.

A position's gate and value are sums of three table rows (the previous, current and next token), and
`state += gate * (value - state)`. Scans start at fixed token indexes of a document, so a mention's features
depend only on a bounded range of tokens around it and never on other mentions.
"""

from typing import NamedTuple

import numpy as np

from negscope_core.assertion.sequence import encode_tokens
from negscope_core.data.batch import Array, Tokens
from negscope_core.intrinsics import prefetch_item
from negscope_core.jit import as_uint64, inline_kernel, kernel
from negscope_core.learn.simd import (
    LANES,
    add_byte_pairs,
    convert_to_floats,
    load_int8_vector,
    load_int16_vector,
    store_int16_vector,
    store_vector,
    update_state,
)
from negscope_core.text.tokens import find_upper_bound

# In tokens: a scan starts at a multiple of its stride, at least its context away from the mention's start.
FORWARD_STRIDE, FORWARD_CONTEXT = 512, 224
BACKWARD_STRIDE, BACKWARD_CONTEXT = 192, 56
MAX_SPAN_TOKENS = 32  # a longer span is classified by its first tokens
_MAX_RANGE_TOKENS = FORWARD_STRIDE + FORWARD_CONTEXT + BACKWARD_STRIDE + BACKWARD_CONTEXT + 1
_FORWARD, _BACKWARD = range(2)
_PREFETCH_DISTANCE = 10  # positions
_PREFETCH_STRIDE = 28  # items: under a cache line, and two of them exceed the 3 * LANES of an iteration


class Encoder(NamedTuple):
    """`units` and `span size` are multiples of LANES. The head includes the scales of the int8 values."""

    word_rows: Array  # hash table from token key to row id
    tables: Array  # int16 (2 directions, rows, 3 neighbours, units): the `pairs` of `update_state`
    span_vectors: Array  # int8 (rows, span size)


@inline_kernel
def _scan_rows(encoder: Encoder, direction: int, rows: Array, origin: int, last: int, states: Array) -> None:
    """Scan from a zero state at position `origin` to `last`. states: int16 (positions, units), output."""
    tables, units, step = encoder.tables, encoder.tables.shape[3], 1 - 2 * direction
    row_size = 3 * units
    table_offset = direction * tables.shape[1] * row_size
    for unit in range(units):
        states[origin, unit] = 0
    previous = table_offset + rows[origin] * row_size
    current = table_offset + rows[origin + step] * row_size if origin != last else 0
    for position in range(origin + step, last + step, step):
        following = table_offset + rows[as_uint64(position + step)] * row_size
        upcoming = position + step * min(_PREFETCH_DISTANCE, (last - position) * step)
        upcoming_offset = table_offset + rows[as_uint64(upcoming)] * row_size
        left, right = (following, previous) if direction else (previous, following)
        for unit in range(0, units, LANES):
            # Prefetches that are spread over the loop stall less than six in a row.
            prefetch_item(tables, upcoming_offset)
            prefetch_item(tables, upcoming_offset + _PREFETCH_STRIDE)
            upcoming_offset += 2 * _PREFETCH_STRIDE
            pairs = add_byte_pairs(
                load_int16_vector(tables, left + unit), load_int16_vector(tables, right + 2 * units + unit)
            )
            pairs = add_byte_pairs(pairs, load_int16_vector(tables, current + units + unit))
            state = load_int16_vector(states, (position - step) * units + unit)
            store_int16_vector(states, position * units + unit, update_state(state, pairs))
        previous, current = current, following


@inline_kernel
def _copy_state(states: Array, position: int, features: Array, mention: int, slot: int) -> None:
    units = states.shape[1]
    for unit in range(0, units, LANES):
        state = convert_to_floats(load_int16_vector(states, position * units + unit))
        store_vector(features, mention * features.shape[1] + slot * units + unit, state)


@inline_kernel
def _copy_span_vector(encoder: Encoder, row: int, features: Array, mention: int, slot: int) -> None:
    size = encoder.span_vectors.shape[1]
    offset = mention * features.shape[1] + 4 * encoder.tables.shape[3] + slot * size
    for column in range(0, size, LANES):
        vector = convert_to_floats(load_int8_vector(encoder.span_vectors, row * size + column))
        store_vector(features, offset + column, vector)


class _Workspace(NamedTuple):
    rows: Array  # int32 (positions,)
    positions: Array  # int32 (tokens,): each token's index in `rows`
    states: Array  # int16 (positions, units)


# Columns of the array that `locate_contexts` returns. All are token indexes of the batch.
_FIRST, _LAST, _CONTEXT_FIRST, _CONTEXT_STOP, _DOCUMENT_STOP = range(5)


@kernel
def locate_contexts(tokens: Tokens, spans: Array) -> Array:
    """Return int64 (mentions, 5): the tokens of each span and of its context.

    spans: int32 (mentions, 3 or more): document, start and end. A span without a token takes the nearest.
    """
    contexts = np.empty((len(spans), 5), np.int64)
    for mention in range(len(spans)):
        origin, stop = tokens.first[spans[mention, 0]], tokens.first[spans[mention, 0] + 1]
        index = min(find_upper_bound(tokens.end[origin:stop], spans[mention, 1]), max(stop - origin - 1, 0))
        first = last = origin + index
        while last + 1 < min(stop, first + MAX_SPAN_TOKENS) and tokens.start[last + 1] < spans[mention, 2]:
            last += 1
        before = max(index - FORWARD_CONTEXT, 0) // FORWARD_STRIDE * FORWARD_STRIDE
        after = ((index + BACKWARD_CONTEXT) // BACKWARD_STRIDE + 1) * BACKWARD_STRIDE + 1
        contexts[mention, _FIRST], contexts[mention, _LAST] = first, last
        contexts[mention, _CONTEXT_FIRST] = origin + before
        contexts[mention, _CONTEXT_STOP], contexts[mention, _DOCUMENT_STOP] = min(origin + after, stop), stop
    return contexts


@inline_kernel
def _find_group_stop(contexts: Array, mention: int, stop: int, column: int) -> int:
    """Return the end of the run of mentions from `mention` with equal `column` in the same document."""
    end = mention + 1
    while (
        end < stop
        and contexts[end, column] == contexts[mention, column]
        and contexts[end, _DOCUMENT_STOP] == contexts[mention, _DOCUMENT_STOP]
    ):
        end += 1
    return end


@inline_kernel
def _encode_group(
    encoder: Encoder, chars: Array, tokens: Tokens, contexts: Array, workspace: _Workspace, features: Array
) -> None:
    """Fill the features of mentions whose forward scans start at the same token."""
    rows, positions, states = workspace
    origin, document_stop = contexts[0, _CONTEXT_FIRST], contexts[0, _DOCUMENT_STOP]
    token_range = origin, contexts[-1, _CONTEXT_STOP]
    length = encode_tokens(encoder.word_rows, chars, tokens, token_range, document_stop, rows, positions)
    last_token = origin
    for mention in range(len(contexts)):
        last_token = max(last_token, contexts[mention, _LAST])
    _scan_rows(encoder, _FORWARD, rows, 0, positions[last_token - origin], states)
    for mention in range(len(contexts)):
        first, last = (
            positions[contexts[mention, _FIRST] - origin],
            positions[contexts[mention, _LAST] - origin],
        )
        _copy_state(states, first - 1, features, mention, 0)
        _copy_state(states, last, features, mention, 1)
        _copy_span_vector(encoder, rows[last], features, mention, 0)
        _copy_span_vector(encoder, rows[first], features, mention, 1)
    group = 0
    while group < len(contexts):
        group_stop = _find_group_stop(contexts, group, len(contexts), _CONTEXT_STOP)
        stop = contexts[group, _CONTEXT_STOP]
        # Inside a document the context's last token is only a neighbour, as its own may not be encoded.
        end = length - 1 if stop == document_stop else positions[stop - 1 - origin]
        _scan_rows(encoder, _BACKWARD, rows, end, positions[contexts[group, _FIRST] - origin], states)
        for mention in range(group, group_stop):
            _copy_state(states, positions[contexts[mention, _FIRST] - origin], features, mention, 2)
            _copy_state(states, positions[contexts[mention, _LAST] - origin] + 1, features, mention, 3)
        group = group_stop


@kernel
def encode_mentions(encoder: Encoder, chars: Array, tokens: Tokens, contexts: Array, features: Array) -> None:
    """Fill the first 4 * units + 2 * span size columns of features: float32 (mentions, columns).

    contexts: from `locate_contexts`, sorted by first token.
    The features are the forward states before the span and at its end, the backward states at its start and
    after it, and the vectors of its last and first token. They are 0 in a document without tokens.
    """
    token_count = min(len(tokens.start), _MAX_RANGE_TOKENS)
    workspace = _Workspace(
        np.empty(2 * token_count + 1, np.int32),
        np.empty(token_count, np.int32),
        np.empty((2 * token_count + 1, encoder.tables.shape[3]), np.int16),
    )
    group = 0
    while group < len(contexts):
        stop = _find_group_stop(contexts, group, len(contexts), _CONTEXT_FIRST)
        if contexts[group, _FIRST] == contexts[group, _DOCUMENT_STOP]:
            features[group:stop] = 0
        else:
            _encode_group(encoder, chars, tokens, contexts[group:stop], workspace, features[group:stop])
        group = stop
