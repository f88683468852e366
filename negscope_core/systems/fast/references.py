"""Bracketed references, such as "[12]", "(Smith et al., 2003)" and "(Fig. 2)". No scope ends in one.

This is a rule because abstracts and notes have too few references to learn from, and papers have many.
"""

from negscope_core.data.batch import Array, Tokens
from negscope_core.jit import inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import get_coarse_tag
from negscope_core.text.hashing import NOT_FOUND, build_word_table, hash_word, lookup_key
from negscope_core.text.tokens import HAS_DIGIT, PUNCTUATION

_REFERENCE_WORDS = build_word_table(
    "fig figs figure figures table tables see data additional supplementary ref refs"
)
_SQUARE_BRACKET, _ET, _AL, _COMMA = map(hash_word, ("[", "et", "al", ","))


@inline_kernel
def _is_reference(tokens: Tokens, opening: int, closing: int) -> bool:
    """Return whether the brackets at the token indexes `opening` and `closing` enclose a reference."""
    is_numeric, has_authors = tokens.key[opening] == _SQUARE_BRACKET, False
    for token in range(opening + 1, closing):
        is_numeric &= (tokens.shape[token] == HAS_DIGIT) | (tokens.shape[token] == PUNCTUATION)
        has_authors |= (tokens.key[token] == _ET) & (tokens.key[token + 1] == _AL)
    last = closing - 1
    ends_in_year = tokens.shape[last] == HAS_DIGIT and tokens.end[last] - tokens.start[last] == 4
    has_authors |= ends_in_year and tokens.key[last - 1] == _COMMA
    return is_numeric or has_authors or lookup_key(_REFERENCE_WORDS, tokens.key[opening + 1]) != NOT_FOUND


@inline_kernel
def trim_references(entries: Array, tokens: Tokens, offset: int, min_end: int, end: int) -> int:
    """Return the row `end`, moved back over any references, but not before `min_end`.

    entries: int64 (rows,), from a token table. A row plus `offset` is a token's index.
    """
    while end > min_end and get_coarse_tag(entries[end - 1]) == coarse_tags.CLOSE:
        opening = end - 2
        while opening >= min_end and get_coarse_tag(entries[opening]) != coarse_tags.OPEN:
            opening -= 1
        if opening < min_end or not _is_reference(tokens, opening + offset, end - 1 + offset):
            break
        end = opening
    return end
