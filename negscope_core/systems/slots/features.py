"""What the CRF sees of a token. Training and inference both get their feature ids from `write_features`."""

import numpy as np

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import inline_kernel, kernel
from negscope_core.systems.desitter2003.sentence_filter import WORD_BITS
from negscope_core.text.characters import UPPER
from negscope_core.text.hashing import HASH_SEED, NOT_FOUND, find_slot, get_bucket, update_hash
from negscope_core.text.lines import count_field_name_tokens
from negscope_core.text.tokens import (
    HAS_DIGIT,
    HAS_LOWER,
    JOINED,
    LETTERS,
    PARAGRAPH,
    PUNCTUATION,
    SPACE,
    WRAP,
    get_char_class,
    hash_char_range,
)

FEATURE_BITS = 22

# A token's attributes. None names a slot, a language or a kind of text.
(
    WORD,
    SHAPE,  # case, the length of a number or an initial, or the mark itself
    GAP,  # the white space before it
    PREFIX,
    SUFFIX,
    LOWERCASE_FREQUENCY,  # how many training documents have the word in lower case: names are seldom so
    FIELD,  # the "Place:" that it stands under
    IN_FIELD,  # how far into the field's value, in lines and in tokens
    LINE_FIRST_WORD,  # its line's first word
    PREVIOUS_LINE_FIRST_WORD,
    LINE_FORM,  # its line's length, and whether the line is indented
    LINE_NUMBER,
    WORD_BEFORE,  # the nearest word of letters, past numbers and marks
    WORD_AFTER,
    FIRST_FIELD,  # where the document first had this word, such as a name in a header
    FIRST_BEFORE,
    FIRST_AFTER,
    ATTRIBUTE_COUNT,
) = range(18)

# A feature is a conjunction of (attribute, offset) pairs. Its index is stored in bundles: append only.
_CONJUNCTIONS = [
    [],
    *([(WORD, offset)] for offset in range(-3, 4)),
    *([(WORD, offset), (WORD, offset + 1)] for offset in range(-2, 2)),
    *([(SHAPE, offset), (GAP, offset)] for offset in range(-2, 3)),
    *([(SHAPE, offset), (LOWERCASE_FREQUENCY, offset)] for offset in range(-1, 2)),
    [(WORD, 0), (SHAPE, 0)],
    [(WORD, 0), (GAP, 0), (GAP, 1)],
    [(WORD, -1), (SHAPE, 0)],
    [(SHAPE, 0), (WORD, 1)],
    [(SHAPE, 0), (GAP, 0), (GAP, 1)],
    [(SHAPE, -1), (SHAPE, 0), (SHAPE, 1)],
    [(SHAPE, -2), (SHAPE, -1), (SHAPE, 0)],
    [(SHAPE, 0), (SHAPE, 1), (SHAPE, 2)],
    [(PREFIX, 0)],
    [(SUFFIX, 0)],
    [(FIELD, 0), (SHAPE, 0)],
    [(FIELD, 0), (IN_FIELD, 0)],
    [(FIELD, 0), (SHAPE, -1), (SHAPE, 0)],
    [(LINE_FIRST_WORD, 0)],
    [(PREVIOUS_LINE_FIRST_WORD, 0), (GAP, 0)],
    [(LINE_FORM, 0), (SHAPE, 0)],
    [(LINE_NUMBER, 0)],
    [(WORD_BEFORE, 0)],
    [(WORD_BEFORE, -1)],
    [(WORD_AFTER, 0)],
    [(WORD_AFTER, 1)],
    [(FIRST_FIELD, 0), (SHAPE, 0)],
    [(FIRST_FIELD, 0), (FIRST_BEFORE, 0)],
    [(FIRST_FIELD, -1), (FIRST_FIELD, 0)],
    [(FIRST_FIELD, 0), (FIRST_FIELD, 1)],
    [(FIRST_BEFORE, 0), (SHAPE, 0)],
    [(FIRST_AFTER, 0), (SHAPE, 0)],
]
FEATURE_COUNT = len(_CONJUNCTIONS)
_PARTS = np.array([part for conjunction in _CONJUNCTIONS for part in conjunction], np.int64)
_PART_BOUNDS = np.cumsum([0, *map(len, _CONJUNCTIONS)])


@inline_kernel
def write_features(attributes: Array, token: int, first: int, stop: int, ids: Array) -> None:
    """Fill ids: int32 (FEATURE_COUNT,) for a token of the document from token `first` to `stop`."""
    for feature in range(FEATURE_COUNT):
        key = update_hash(HASH_SEED, feature)
        for part in range(_PART_BOUNDS[feature], _PART_BOUNDS[feature + 1]):
            other = token + _PARTS[part, 1]
            key = update_hash(
                key, attributes[np.uint64(other), np.uint64(_PARTS[part, 0])] if first <= other < stop else 0
            )
        ids[feature] = get_bucket(key, FEATURE_BITS)


@kernel
def extract_feature_ids(attributes: Array, first: Array, tokens: Array) -> Array:
    """int32 (n, FEATURE_COUNT) for tokens: int (n,). first: int32 (documents + 1,), as in `Tokens`."""
    ids = np.empty((len(tokens), FEATURE_COUNT), np.int32)
    for row, document in enumerate(np.searchsorted(first, tokens, side="right") - 1):
        write_features(attributes, tokens[row], first[document], first[document + 1], ids[row])
    return ids


@inline_kernel
def _get_size_bin(size: int) -> int:
    """0, 1, 2 for 2 and 3, 3 for 4 to 7, and so on up to 6."""
    return (size >= 1) + (size >= 2) + (size >= 4) + (size >= 8) + (size >= 16) + (size >= 32)


@inline_kernel
def _fill_spelling_attributes(chars: Array, tokens: Tokens, token: int, row: Array) -> None:
    start, end, shape = (
        tokens.start[token],
        tokens.end[token],
        tokens.shape[token],
    )
    row[WORD] = get_bucket(tokens.key[token], WORD_BITS)
    if shape == PUNCTUATION:
        row[SHAPE] = row[WORD] << 10
    else:
        length = min(end - start, 5 if shape == HAS_DIGIT else 2)
        row[SHAPE] = shape | (length << 5) | ((get_char_class(chars, start) == UPPER) << 8)
    row[GAP] = 1 + (WRAP if WRAP <= tokens.gap[token] < PARAGRAPH else tokens.gap[token])
    row[PREFIX] = get_bucket(hash_char_range(chars, start, min(start + 3, end)), WORD_BITS)
    row[SUFFIX] = get_bucket(hash_char_range(chars, max(start, end - 3), end), WORD_BITS)


@inline_kernel
def _fill_line_attributes(tokens: Tokens, first: int, stop: int, attributes: Array) -> None:
    line = first
    number = field = lines_in_field = first_word = 0
    while line < stop:
        end = line + 1
        while end < stop and tokens.gap[end] < WRAP:
            end += 1
        value, name_length = line, count_field_name_tokens(tokens, line, stop)
        if name_length:
            field, lines_in_field, value = attributes[line + name_length - 1, WORD], 0, line + name_length + 1
        elif tokens.gap[line] == PARAGRAPH:
            field = lines_in_field = 0
        indented = line > first and tokens.start[line] - tokens.end[line - 1] > 4
        form = 4 * _get_size_bin(end - line) + 2 * indented + (tokens.gap[line] == PARAGRAPH)
        previous_first_word, first_word = first_word, attributes[line, WORD]
        for token in range(line, end):
            row = attributes[token]
            row[FIELD] = field if token >= value else -1
            row[IN_FIELD] = 8 * min(lines_in_field, 2) + min(_get_size_bin(token - value), 4)
            row[LINE_FIRST_WORD], row[PREVIOUS_LINE_FIRST_WORD] = first_word, previous_first_word
            row[LINE_FORM], row[LINE_NUMBER] = form, _get_size_bin(number // 2)
        line, number, lines_in_field = end, number + 1, lines_in_field + 1


@inline_kernel
def _fill_neighbor_attributes(tokens: Tokens, first: int, stop: int, attributes: Array) -> None:
    before = after = 0
    for token in range(first, stop):
        mirrored = stop - 1 - (token - first)
        attributes[token, WORD_BEFORE], attributes[mirrored, WORD_AFTER] = before, after
        before = attributes[token, WORD] if tokens.shape[token] & LETTERS else before
        after = attributes[mirrored, WORD] if tokens.shape[mirrored] & LETTERS else after


@inline_kernel
def _fill_repeat_attributes(
    tokens: Tokens, first: int, stop: int, word_indexes: Array, first_occurrence: Array, attributes: Array
) -> None:
    """first_occurrence: int32 (words,), 1 + the word's first token index in the document."""
    for token in range(first, stop):
        row = attributes[token]
        if first_occurrence[word_indexes[token]] <= first:
            # Digits inside a date, a code or an address would hide the first real use of a number.
            if tokens.shape[token] != HAS_DIGIT or tokens.gap[token] >= SPACE:
                first_occurrence[word_indexes[token]] = token + 1
        elif tokens.shape[token] != PUNCTUATION:
            other = first_occurrence[word_indexes[token]] - 1
            row[FIRST_FIELD] = attributes[other, FIELD] + 2
            row[FIRST_BEFORE] = attributes[other - 1, WORD] if other > first else 0
            row[FIRST_AFTER] = attributes[other + 1, WORD]


@kernel
def _index_words(keys: Array) -> tuple[Array, int]:
    """int32 (tokens,): each word's number among the batch's, so that a short text needs only short tables."""
    size = 16
    while size < 2 * min(len(keys), 1 << WORD_BITS):
        size *= 2
    table, word_indexes, count = np.full((size, 2), NOT_FOUND), np.empty(len(keys), np.int32), 0
    for token in range(len(keys)):
        key = update_hash(HASH_SEED, get_bucket(keys[token], WORD_BITS))
        slot = find_slot(table, key)
        if table[slot, 0] == NOT_FOUND:
            table[slot, 0], table[slot, 1] = key, count
            count += 1
        word_indexes[token] = table[slot, 1]
    return word_indexes, count


@kernel
def extract_attributes(
    chars: Array, tokens: Tokens, document_frequency: Array, is_training_data: int
) -> Array:
    """Return int32 (tokens, ATTRIBUTE_COUNT).

    document_frequency: uint8 (2**WORD_BITS,), from `count_lowercase_words`. `is_training_data` is 1 if it
    already counts these documents; otherwise each is added, so that training and inference agree.
    """
    attributes = np.zeros((len(tokens.start), ATTRIBUTE_COUNT), np.int32)
    word_indexes, word_count = _index_words(tokens.key)
    first_occurrence, last_lowercase_document = np.zeros(word_count, np.int32), np.zeros(word_count, np.int32)
    for document in range(len(tokens.first) - 1):
        first, stop = tokens.first[document], tokens.first[document + 1]
        for token in range(first, stop):
            _fill_spelling_attributes(chars, tokens, token, attributes[token])
            if _is_plain_word(tokens, token):
                last_lowercase_document[word_indexes[token]] = document + 1
        for token in range(first, stop):
            is_new = is_training_data == 0 and last_lowercase_document[word_indexes[token]] == document + 1
            count = document_frequency[attributes[token, WORD]] + is_new
            attributes[token, LOWERCASE_FREQUENCY] = min(_get_size_bin(count), 4)
        _fill_line_attributes(tokens, first, stop, attributes)
        _fill_neighbor_attributes(tokens, first, stop, attributes)
        _fill_repeat_attributes(tokens, first, stop, word_indexes, first_occurrence, attributes)
    return attributes


@inline_kernel
def _is_plain_word(tokens: Tokens, token: int) -> bool:
    """In lower case, and no part of an address."""
    return tokens.shape[token] == HAS_LOWER and tokens.gap[token] != JOINED


@kernel
def count_lowercase_words(tokens: Tokens) -> Array:
    """uint8 (2**WORD_BITS,): how many documents, up to 8, have each word in lower case."""
    counts, last = np.zeros(1 << WORD_BITS, np.uint8), np.full(1 << WORD_BITS, -1, np.int32)
    for document in range(len(tokens.first) - 1):
        for token in range(tokens.first[document], tokens.first[document + 1]):
            word = get_bucket(tokens.key[token], WORD_BITS)
            if _is_plain_word(tokens, token) and last[word] != document:
                counts[word], last[word] = min(counts[word] + 1, 8), document
    return counts
