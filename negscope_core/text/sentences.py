"""Sentence splitting. No scope crosses a sentence boundary, so only unambiguous boundaries split.

A question stays with its answer, a heading with its list, and a possible wrap is left to the scope tagger.
"""

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.jit import as_int64, as_uint64, inline_kernel, kernel
from negscope_core.text.hashing import build_word_table, hash_word, lookup_key
from negscope_core.text.lines import (
    COLON,
    DOT,
    MAX_LINE_WIDTH,
    QUESTION,
    classify_breaks,
    count_bullet_tokens,
)
from negscope_core.text.tokens import (
    HAS_DIGIT,
    ITEM,
    JOINED,
    LETTERS,
    LINE,
    PARAGRAPH,
    PUNCTUATION,
    SPACE,
    WRAP,
    find_upper_bound,
    tokenize,
)

MAX_SENTENCE_TOKENS = 400  # splitting here keeps time linear on unpunctuated text

_EXCLAMATION, _NO = hash_word("!"), hash_word("no")
_NON_FINAL_ABBREVIATION, _ABBREVIATION, _OPENER, _CLOSER, _ANSWER_LABEL = range(5)
_WORD_CLASSES = build_word_table(
    "dr drs mr mrs prof vs cf fig figs ref refs approx incl esp viz",
    "al etc ms st pt pts abd hx fhx pmhx sx dx tx rx fx neg pos poss prob susp prev sig bilat bil lt rt "
    "ext ant lat med inf sup resp pulm inc dec wt temp yr yrs mo mos wk wks hr hrs min sp spp staph strep "
    "eg ie vol prn assoc occ mod sev gen sl ca",
    "the he she it they we there this no not patient his her if denies",
    ") ] \" '",
    "a ans answer response",
)


@inline_kernel
def _is_final_dot(tokens: Tokens, first: int, dot: int, next_token: int) -> bool:
    """Return whether the token `dot` ends the sentence that starts at token `first`."""
    word, gap = dot - 1, tokens.gap[next_token]
    if dot == first or tokens.gap[dot] != JOINED:
        return gap != JOINED
    length = tokens.end[word] - tokens.start[word]
    is_number = tokens.shape[word] == HAS_DIGIT and length <= 2
    if (is_number or length == 1) and (word == first or tokens.gap[word] >= LINE) and gap < LINE:
        return False  # a list's number or letter
    word_class = lookup_key(_WORD_CLASSES, tokens.key[word])
    if word_class == _NON_FINAL_ABBREVIATION or (
        tokens.key[word] == _NO and tokens.shape[next_token] == HAS_DIGIT and gap <= SPACE
    ):
        return False
    if word_class == _ABBREVIATION or (length == 1 and tokens.shape[word] & LETTERS != 0):
        return gap >= LINE or (gap != JOINED and _is_sentence_opener(tokens, next_token))
    # With the space missing, a word must follow.
    return gap != JOINED or (
        tokens.shape[next_token] & ~LETTERS == 0 and tokens.end[next_token] - tokens.start[next_token] > 1
    )


@inline_kernel
def _is_sentence_opener(tokens: Tokens, token: int) -> bool:
    return tokens.shape[token] == LETTERS or lookup_key(_WORD_CLASSES, tokens.key[token]) == _OPENER


@inline_kernel
def _is_after_sentence_end(tokens: Tokens, first: int, token: int) -> bool:
    last = token - 1
    if tokens.gap[token] == JOINED and tokens.shape[token] == PUNCTUATION:
        return False
    if last > first and lookup_key(_WORD_CLASSES, tokens.key[last]) == _CLOSER:
        last -= 1
    if tokens.key[last] == DOT:
        return _is_final_dot(tokens, first, last, token)
    return tokens.key[last] == _EXCLAMATION


@inline_kernel
def _split_document(tokens: Tokens, first: int, stop: int, sentences: Array, count: int) -> int:
    """Write one document's rows of sentences: int32 (capacity, 2) from `count`. Return the new count."""
    in_list = False
    for token in range(first + 1, stop):
        gap = tokens.gap[as_uint64(token)]
        if (
            gap <= WRAP
            and tokens.shape[as_uint64(token - 1)] != PUNCTUATION
            and token - first < MAX_SENTENCE_TOKENS
        ):
            continue
        previous = tokens.key[token - 1]
        if gap >= ITEM and count_bullet_tokens(tokens, token, stop) > 0:
            # A list belongs to an unfinished line above it, which may be its cue.
            has_heading = gap == ITEM and previous != DOT and count_bullet_tokens(tokens, first, stop) == 0
            in_list = previous == COLON or has_heading or (in_list and gap == ITEM)
            is_boundary = not in_list
        elif gap == ITEM:
            is_boundary = (
                previous != QUESTION and lookup_key(_WORD_CLASSES, tokens.key[token]) != _ANSWER_LABEL
            )
        else:
            is_boundary = gap == PARAGRAPH or _is_after_sentence_end(tokens, first, token)
        if is_boundary or token - first >= MAX_SENTENCE_TOKENS:
            sentences[count, 0], sentences[count, 1] = first, token
            first, in_list = token, False
            count += 1
    sentences[count, 0], sentences[count, 1] = first, stop
    return count + 1


@kernel
def split_sentences(tokens: Tokens, documents: Array) -> Array:
    """Return int32 (sentences, 2): token ranges that cover documents: int32 (n,), in ascending order.

    Relabels those documents' `tokens.gap` in place.
    """
    sentences = np.empty((len(tokens.start), 2), np.int32)
    votes = np.empty(MAX_LINE_WIDTH + 1, np.int64)
    count = 0
    for document in documents:
        first, stop = as_int64(tokens.first[document]), as_int64(tokens.first[document + 1])
        if first < stop:
            classify_breaks(tokens, first, stop, votes)
            count = _split_document(tokens, first, stop, sentences, count)
    return sentences[:count]


@kernel
def mark_sentences(tokens: Tokens, sentences: Array, spans: Array) -> Array:
    """Return bool (sentences,): whether each overlaps one of spans: int32 (n, 4), as in `Mentions`."""
    is_marked = np.zeros(len(sentences), np.bool_)
    for span in range(len(spans)):
        first_token = find_upper_bound(tokens.end, spans[span, 1])
        sentence = find_upper_bound(sentences[:, 1], first_token)
        while sentence < len(sentences) and tokens.start[sentences[sentence, 0]] < spans[span, 2]:
            is_marked[sentence] = True
            sentence += 1
    return is_marked


def split_batch(batch: Batch) -> Batch:
    """Set a batch's tokens, and the sentences of all its documents."""
    batch.tokens = tokenize(batch.chars, batch.bounds)
    batch.selected_documents = np.arange(len(batch.documents), dtype=np.int32)
    batch.sentences = split_sentences(batch.tokens, batch.selected_documents)
    return batch
