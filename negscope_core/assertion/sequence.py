"""The status classifier's input: a sequence of row ids for a document's tokens and layout."""

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.text.hashing import NOT_FOUND, get_bucket, hash_word, lookup_key, prefetch_slot
from negscope_core.text.tokens import (
    HAS_DIGIT,
    JOINED,
    LETTERS,
    MAYBE_WRAP,
    PARAGRAPH,
    WIDE,
    hash_char_range,
)

# Reserved row ids. Saved classifiers depend on every value here.
BOUNDARY_ROW, WIDE_ROW, MAYBE_WRAP_ROW, LINE_ROW, ITEM_ROW, PARAGRAPH_ROW = range(6)
SIGNS = "-+?"  # each has four rows, by the spaces around it: "-fever" differs from "- fever"
FIRST_SIGN_ROW = PARAGRAPH_ROW + 1
FIRST_OOV_ROW = FIRST_SIGN_ROW + 4 * len(SIGNS)
_OOV_MARK, _OOV_ALPHANUMERIC, _OOV_SHORT_NUMBER, _OOV_LONG_NUMBER, _OOV_SHORT_WORD, _OOV_SUFFIX = range(
    FIRST_OOV_ROW, FIRST_OOV_ROW + 6
)
_SUFFIX_LENGTH, _SUFFIX_BITS, _MAX_SHORT_LENGTH = 3, 8, 4
RESERVED_ROW_COUNT = _OOV_SUFFIX + (1 << _SUFFIX_BITS)

_PREFETCH_DISTANCE = 24  # tokens
_DASH, _PLUS, _QUESTION = map(hash_word, SIGNS)
_DOT, _COLON = map(hash_word, ".:")


@inline_kernel
def get_oov_row(chars: Array, tokens: Tokens, token: int) -> int:
    """Return the row for a token that is not in the vocabulary, from its shape, length and suffix."""
    shape, end = tokens.shape[token], tokens.end[token]
    is_short = end - tokens.start[token] <= _MAX_SHORT_LENGTH
    if shape == HAS_DIGIT:
        return _OOV_SHORT_NUMBER if is_short else _OOV_LONG_NUMBER
    if shape & HAS_DIGIT:
        return _OOV_ALPHANUMERIC
    if not shape & LETTERS:
        return _OOV_MARK
    if is_short:
        return _OOV_SHORT_WORD
    return _OOV_SUFFIX + get_bucket(hash_char_range(chars, end - _SUFFIX_LENGTH, end), _SUFFIX_BITS)


@inline_kernel
def _get_sign_row(tokens: Tokens, token: int, document_stop: int) -> int:
    key = tokens.key[token]
    sign = 0 if key == _DASH else 1 if key == _PLUS else 2
    joins_next = token + 1 < document_stop and tokens.gap[token + 1] == JOINED
    return FIRST_SIGN_ROW + 4 * sign + 2 * joins_next + (tokens.gap[token] == JOINED)


@inline_kernel
def encode_tokens(
    word_rows: Array,
    chars: Array,
    tokens: Tokens,
    token_range: tuple[int, int],
    document_stop: int,
    rows: Array,
    positions: Array,
) -> int:
    """Encode the n tokens of `token_range` between two BOUNDARY_ROWs, and return the sequence's length.

    Letter case and hard wraps are not encoded. Other line breaks and runs of spaces get a row of their own.

    word_rows: a hash table from token key to row id.
    rows: int32 (2n + 1,), output; positions: int32 (n,), output: each token's index in `rows`.
    """
    first, stop = token_range
    rows[0], length = BOUNDARY_ROW, 1
    for token in range(first, stop):
        prefetch_slot(word_rows, tokens.key[as_uint64(min(token + _PREFETCH_DISTANCE, stop - 1))])
        key, gap = tokens.key[as_uint64(token)], tokens.gap[as_uint64(token)]
        if gap >= WIDE and token > first:
            previous_key = tokens.key[token - 1]
            if gap >= MAYBE_WRAP:
                rows[length] = PARAGRAPH_ROW - (PARAGRAPH - gap)
                length += 1
            elif gap == WIDE and previous_key != _DOT and previous_key != _COLON:
                rows[length] = WIDE_ROW
                length += 1
        row = lookup_key(word_rows, key)
        if row == NOT_FOUND:
            is_sign = key in (_DASH, _PLUS, _QUESTION)
            row = (
                _get_sign_row(tokens, token, document_stop) if is_sign else get_oov_row(chars, tokens, token)
            )
        rows[as_uint64(length)], positions[as_uint64(token - first)] = row, length
        length += 1
    rows[length] = BOUNDARY_ROW
    return length + 1
