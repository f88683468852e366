"""Recognition of one heading, in text with line breaks or with spaces or commas in their place."""

from typing import NamedTuple

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.text.characters import DIGIT
from negscope_core.text.hashing import NOT_FOUND, build_word_table, hash_word, lookup_key
from negscope_core.text.headings import RELATIVES
from negscope_core.text.lines import CLOSE, COLON, DASH, DOT, count_bullet_tokens
from negscope_core.text.tokens import (
    HAS_DIGIT,
    HAS_LOWER,
    HAS_UPPER,
    JOINED,
    LETTERS,
    LINE,
    MAYBE_WRAP,
    PARAGRAPH,
    PUNCTUATION,
    SPACE,
    WIDE,
    get_char_class,
)

# The type of the section that is open before a heading.
OUTSIDE_SECTION, NARRATIVE_SECTION, SHORT_SECTION = range(3)

_DASHES, _OPEN, _BRACKET, _COMMA, _COMMAS, _FH = map(hash_word, ("--", "(", "]", ",", ",,", "fh"))
_MAX_PARENTHESIS_TOKENS = 8
_MIN_PARAGRAPH_SPACES = 4  # exports that replace a line break write two spaces for it
_RELATIVE, _MODIFIER, _FETAL_FINDING = range(3)
_WORD_CLASSES = build_word_table(
    RELATIVES,
    "no not the a an of with w and or his her their in on to for per see has significant negative positive",
    "heard present audible regular appropriate s",
)


class Heading(NamedTuple):
    phrase: int  # its index in the heading table, or NOT_FOUND
    first: int  # the token range of its words
    stop: int
    body: int  # the first token after its words and punctuation
    is_inline: bool  # the body starts on its line
    is_item: bool  # it is numbered or bulleted


@inline_kernel
def get_effective_gap(tokens: Tokens, token: int) -> int:
    """Return the gap before `token`, counting a comma or spaces that replaced a line break as that break."""
    gap = tokens.gap[as_uint64(token)]
    if gap > WIDE:
        return gap
    previous = tokens.key[as_uint64(token - 1)]
    if previous == _COMMA and tokens.gap[token - 1] != PARAGRAPH:
        follows_mark = tokens.key[token - 2] == COLON or (tokens.key[token - 2] == DOT and gap != SPACE)
        is_number = tokens.shape[token] == HAS_DIGIT and tokens.shape[token - 2] == HAS_DIGIT
        return LINE if follows_mark or (gap == JOINED and not is_number) else gap
    is_wide = tokens.start[token] - tokens.end[token - 1] >= _MIN_PARAGRAPH_SPACES
    return PARAGRAPH if previous == _COMMAS or (previous == DOT and is_wide) else gap


@inline_kernel
def is_line_end(tokens: Tokens, token: int, stop: int) -> bool:
    """Return whether the line ends before `token`."""
    if token >= stop or tokens.gap[token] >= MAYBE_WRAP or tokens.key[token] == _COMMAS:
        return True
    is_comma = tokens.key[token] == _COMMA and token + 1 < stop
    return is_comma and (tokens.gap[token + 1] == JOINED or tokens.key[token - 1] == COLON)


@inline_kernel
def skip_commas(tokens: Tokens, token: int, stop: int) -> int:
    return token + (token < stop and tokens.key[token] in (_COMMA, _COMMAS))


@inline_kernel
def has_relative(tokens: Tokens, first: int, stop: int) -> bool:
    """Return whether a token from `first` to `stop` names a relative."""
    token = first
    while token < stop and lookup_key(_WORD_CLASSES, tokens.key[token]) != _RELATIVE:
        token += 1
    return token < stop


@inline_kernel
def _skip_decoration(tokens: Tokens, token: int, stop: int) -> int:
    """Return the token after a parenthesis such as "(per chart)", or a mark such as "===", at `token`."""
    if token == stop or tokens.gap[token] >= MAYBE_WRAP or tokens.shape[token] != PUNCTUATION:
        return token
    key = tokens.key[token]
    for close in range(token + 1, min(token + _MAX_PARENTHESIS_TOKENS, stop) if key == _OPEN else 0):
        if tokens.key[close] == CLOSE:
            return close + 1
    is_run = tokens.end[token] - tokens.start[token] > 1 and key != _COMMAS
    is_separator = key == _DASHES and token + 1 < stop and tokens.gap[token + 1] < MAYBE_WRAP
    return token + ((is_run and not is_separator) or key == _BRACKET)


@inline_kernel
def _is_obstetric_field(chars: Array, tokens: Tokens, value: int, stop: int) -> bool:
    """Return whether "FH:" before token `value` is the fundal height or the fetal heart."""
    if value == stop or count_bullet_tokens(tokens, value, stop) > 0:
        return False
    is_number = get_char_class(chars, tokens.start[value]) == DIGIT
    is_finding = lookup_key(_WORD_CLASSES, tokens.key[value]) == _FETAL_FINDING
    return (is_number or is_finding) and not has_relative(tokens, value, min(value + 4, stop))


@inline_kernel
def _is_delimited(tokens: Tokens, first: int, end: int, has_colon: bool, body: int, context: int) -> bool:
    """Return whether the phrase from token `first` to `end`, in the middle of a line, is a heading.

    context: the type of the open section.
    """
    in_section, in_short_section = context != OUTSIDE_SECTION, context == SHORT_SECTION
    shape, previous_shape, is_wide = tokens.shape[first], tokens.shape[first - 1], tokens.gap[first] == WIDE
    is_multiword, previous = end - first > 1, tokens.key[first - 1]
    if previous_shape == PUNCTUATION or is_wide:
        # In "60M, PMH: gout, presents with fever" it is a cue, whose end the scope tagger finds.
        if (previous == _COMMA and not in_section) or (tokens.gap[first] == JOINED and previous != DOT):
            return False
    elif lookup_key(_WORD_CLASSES, previous) == _MODIFIER:
        return False
    elif in_short_section and has_colon:
        return is_multiword or shape & HAS_UPPER != 0
    elif (
        not (
            is_multiword
            or previous_shape & HAS_UPPER == 0
            or (shape == HAS_UPPER and previous_shape & HAS_LOWER)
        )
        or shape & HAS_UPPER == 0
    ):
        return False
    if has_colon:
        return True
    is_upper = shape == HAS_UPPER and tokens.end[end - 1] - tokens.start[first] > 2
    is_set_apart = is_wide and in_short_section and shape & HAS_UPPER != 0
    if tokens.key[body] == DOT:  # scanned reports end each line with one
        return previous == DOT and is_upper and is_multiword
    if tokens.gap[body] == WIDE:
        return is_set_apart or previous == DOT or (is_wide and (is_multiword or is_upper))
    starts_body = tokens.shape[body] == LETTERS or (
        is_upper and is_multiword and tokens.shape[body] & HAS_LOWER
    )
    return starts_body and (is_upper or is_set_apart or (is_multiword and tokens.shape[end - 1] == LETTERS))


@inline_kernel
def parse_heading(
    chars: Array,
    tokens: Tokens,
    token: int,
    stop: int,
    gap: int,
    match: tuple[int, int, int],
    is_flagging: bool,
    current: Heading,
    context: int,
) -> Heading:
    """Return the heading at `token`, with `phrase` NOT_FOUND if its punctuation and layout make it none.

    match: a listed phrase and its token range, which starts after any list marker at `token`.
    """
    phrase, first, end = match
    body = _skip_decoration(tokens, end, stop)
    is_item = first > token and (body == end or tokens.key[end] == _OPEN)
    is_alone = is_line_end(tokens, body, stop)
    has_colon = not is_alone and tokens.key[body] == COLON
    has_dash = (
        not is_alone
        and tokens.key[body] in (DASH, _DASHES)
        and (body + 1 == stop or tokens.gap[body + 1] != JOINED)
    )
    is_capitalized, is_multiword = tokens.shape[first] & HAS_UPPER != 0, end - first > 1
    starts_line = tokens.gap[token] >= LINE or (gap >= MAYBE_WRAP and (is_capitalized or not is_alone))
    if is_alone:
        # A lone word in a list, or at the end of a wrapped sentence, is no heading.
        is_heading = starts_line and (not is_item or is_flagging or current.is_item)
        follows_sentence = gap < MAYBE_WRAP and tokens.key[token - 1] == DOT
        is_heading |= follows_sentence and is_capitalized and is_multiword
    elif starts_line:
        # "o/e chest clear" is typed without a colon.
        is_heading = has_colon or has_dash or (gap >= LINE and is_multiword and not (is_item or is_flagging))
        is_heading |= (
            gap >= LINE and tokens.gap[body] == WIDE and (is_multiword or tokens.shape[first] == HAS_UPPER)
        )
        is_heading |= (
            gap >= LINE
            and tokens.shape[body] == LETTERS
            and (
                tokens.shape[end - 1] == (LETTERS if is_multiword else HAS_UPPER)
                or (is_multiword and tokens.shape[end - 1] == HAS_UPPER)
            )
            and tokens.end[end - 1] - tokens.start[first] > 2
            and not is_item
        )
    else:
        has_colon |= has_dash and (gap == WIDE or tokens.shape[token - 1] == PUNCTUATION)
        is_heading = _is_delimited(tokens, first, end, has_colon, body, context)
    body += has_colon or has_dash
    is_inline = not is_line_end(tokens, body, stop)
    body = skip_commas(tokens, body, stop)
    if tokens.key[first] == _FH and _is_obstetric_field(chars, tokens, body, stop):
        is_heading = False
    return Heading(phrase if is_heading else NOT_FOUND, first, end, body, is_inline, is_item)
