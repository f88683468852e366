"""Classification of line breaks: a hard wrap, a possible wrap, or the start of a list item or field."""

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel
from negscope_core.text.hashing import build_word_table, hash_word, lookup_key
from negscope_core.text.tokens import (
    HAS_DIGIT,
    HAS_LOWER,
    HAS_UPPER,
    ITEM,
    JOINED,
    LETTERS,
    LINE,
    MAYBE_WRAP,
    PUNCTUATION,
    WRAP,
)

COLON, DOT, DASH, CLOSE, SLASH, QUESTION = map(hash_word, ":.-)/?")

_MIN_LINE_WIDTH, MAX_LINE_WIDTH = 40, 135  # the columns at which a text may have been wrapped
_MIN_MAYBE_WRAP_WIDTH = 58
_WIDTH_TOLERANCE = 6  # masks put in after wrapping change a line's length
_MAX_FIELD_NAME_TOKENS = 7

_NON_FINAL, _CONJUNCTION, _BULLET = range(3)
_WORD_CLASSES = build_word_table(
    ", the an with for to in at by from any was were is are has have had been be her his their that which as",
    "of or and nor but",
    "- -- • * ** + > # ☐ ☒ [ | → ~",
)


@inline_kernel
def count_bullet_tokens(tokens: Tokens, token: int, stop: int) -> int:
    """Return the token count of the list marker at `token`, or 0 if there is none."""
    if tokens.shape[token] == PUNCTUATION:
        return as_int64(lookup_key(_WORD_CLASSES, tokens.key[token]) == _BULLET)
    is_ordinal = tokens.end[token] - tokens.start[token] <= (2 if tokens.shape[token] == HAS_DIGIT else 1)
    if is_ordinal and token + 2 < stop and tokens.gap[token + 1] == JOINED:
        is_closed = tokens.key[token + 1] == CLOSE or (
            tokens.key[token + 1] == DOT and tokens.shape[token] == HAS_DIGIT
        )
        return 2 if is_closed and tokens.gap[token + 2] < WRAP else 0
    return 0


@inline_kernel
def count_field_name_tokens(tokens: Tokens, token: int, stop: int) -> int:
    """Return the token count of the short field name that starts at `token`, without its colon; or 0."""
    if tokens.shape[token] & LETTERS:
        for colon in range(token + 1, min(token + 1 + _MAX_FIELD_NAME_TOKENS, stop)):
            if tokens.gap[colon] >= WRAP or tokens.key[colon] == DOT:
                break
            if tokens.key[colon] == COLON:
                is_time = (
                    tokens.shape[colon - 1] == HAS_DIGIT
                    and colon + 1 < stop
                    and tokens.gap[colon + 1] == JOINED
                )
                return 0 if is_time else colon - token
    return 0


@inline_kernel
def _measure_line(tokens: Tokens, line_start: int, token: int, stop: int) -> tuple[int, int]:
    """Return the length of the tokens from `line_start` to `token`, without and with the next word."""
    last = token
    while last + 1 < stop and tokens.gap[last + 1] == JOINED:
        last += 1
    length = tokens.end[token - 1] - tokens.start[line_start]
    return length, length + 1 + tokens.end[last] - tokens.start[token]


@inline_kernel
def _estimate_wrap_column(tokens: Tokens, first: int, stop: int, votes: Array) -> int:
    """Return a document's hard wrap column, or 0. Each break votes for the columns consistent with it."""
    line_start, break_count = first, 0
    for token in range(first + 1, stop):
        if tokens.gap[as_uint64(token)] >= LINE:
            length, extended_length = _measure_line(tokens, line_start, token, stop)
            if length >= _MIN_LINE_WIDTH // 2:
                for column in range(0 if break_count else MAX_LINE_WIDTH + 1):
                    votes[column] = 0
                break_count += 1
                # Differences, summed below. A line counts against every column that it overruns.
                votes[0] -= 1
                votes[min(length, MAX_LINE_WIDTH)] += 1
                if tokens.gap[token] == LINE and tokens.key[token - 1] != DOT:
                    votes[min(length, MAX_LINE_WIDTH)] += 2
                    votes[min(extended_length, MAX_LINE_WIDTH)] -= 2
            line_start = token
    best_column, best_votes, vote_sum = 0, 5, 0
    for column in range(MAX_LINE_WIDTH if break_count >= 3 else 0):
        vote_sum += votes[column]
        if column >= _MIN_LINE_WIDTH and vote_sum > best_votes:
            best_column, best_votes = column, vote_sum
    return best_column


@inline_kernel
def classify_breaks(tokens: Tokens, first: int, stop: int, votes: Array) -> None:
    """Relabel each LINE gap of one document. votes: int64 (MAX_LINE_WIDTH + 1,), a scratch buffer."""
    column = _estimate_wrap_column(tokens, first, stop, votes)
    line_start, follows_short_line = first, False
    for token in range(first + 1, stop):
        if tokens.gap[as_uint64(token)] < LINE:
            continue
        is_short = False
        if tokens.gap[token] == LINE:
            length, extended_length = _measure_line(tokens, line_start, token, stop)
            is_short = extended_length < _MIN_LINE_WIDTH // 2
            is_full = column > 0 and extended_length > column - _WIDTH_TOLERANCE
            is_unfinished = 0 <= lookup_key(_WORD_CLASSES, tokens.key[token - 1]) <= _CONJUNCTION
            is_bullet = count_bullet_tokens(tokens, token, stop) > 0
            # In a wrapped text a number with its full stop may just end a sentence.
            is_bullet &= not (is_full and tokens.shape[token] == HAS_DIGIT and tokens.key[token - 1] != DOT)
            first_word = line_start + count_bullet_tokens(tokens, line_start, stop)
            if is_bullet or (
                count_field_name_tokens(tokens, token, stop) > 0
                and not (is_unfinished and extended_length > _MIN_LINE_WIDTH)
            ):
                tokens.gap[token] = ITEM
            elif (
                is_unfinished
                or (is_full and tokens.key[token - 1] != COLON)
                or lookup_key(_WORD_CLASSES, tokens.key[token]) == _CONJUNCTION
            ):
                tokens.gap[token] = WRAP
            elif (column == 0 and extended_length > _MIN_MAYBE_WRAP_WIDTH and length < MAX_LINE_WIDTH) or (
                tokens.shape[token] == HAS_LOWER
                and tokens.shape[first_word] & HAS_UPPER
                and tokens.key[token - 1] != COLON
                and not (is_short and follows_short_line)  # a run of short lines is a list
            ):
                tokens.gap[token] = MAYBE_WRAP
        line_start, follows_short_line = token, is_short and tokens.gap[token] == LINE
