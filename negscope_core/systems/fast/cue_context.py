"""Each cue's position in the token table, and the properties of its context that scope features use."""

import numpy as np

from negscope_core.data.batch import Annotations, Array, Tokens
from negscope_core.jit import as_uint64, inline_kernel, kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import (
    BYPASS_FILTER,
    get_candidate_level,
    get_coarse_tag,
    get_word_class,
    get_word_id,
)
from negscope_core.systems.fast.tag_disambiguation import (
    TAG_VALUES,
    TagModel,
    disambiguate_tags,
    is_finite_verb,
)
from negscope_core.systems.fast.templates import Record, define_values
from negscope_core.systems.fast.token_table import (
    LEFT,
    LOOKAHEAD,
    PADDING,
    RIGHT,
    TOKEN_ATTRIBUTES,
    TokenTable,
    copy_sentence,
    fill_lookahead,
    find_token_range,
)
from negscope_core.text.hashing import update_hash
from negscope_core.text.tokens import LINE

_MAX_DOUBLE_NEGATION_DISTANCE = 4
_LINE_BREAK_TAG = 31

CUE_CONTEXT = define_values(
    "first stop "  # the rows of its sentence
    "offset "  # a row plus this is a token's index
    "start end "  # the rows of its first part
    "last_end "  # the row after its last part
    "kind "
    "words classes "  # hashes of its word ids and of their classes
    "preceding "  # the entry of the word before it
    "governed "  # the entry of the first word after it that is no adverb or determiner
    "frame "  # a hash of those two words' tags, which show voice and word order
    "clause outer_verb double_negation"  # see the functions below
)


@kernel
def build_token_table(
    tag_model: TagModel, tokens: Tokens, words: Array, sentences: Array, cues: Annotations
) -> tuple[TokenTable, Array]:
    """Return the table of the sentences that have `cues`, and CUE_CONTEXT (cues,).

    words: int64 (tokens,), lexicon entries; sentences: int32 (sentences, 2), not empty.
    """
    contexts = np.empty(len(cues.rows), CUE_CONTEXT)
    row_count = _assign_rows(tokens, sentences, cues, contexts)
    table = TokenTable(
        np.empty(row_count, np.int64),
        np.empty(row_count, TOKEN_ATTRIBUTES),
        np.empty((2, row_count), LOOKAHEAD),
    )
    values, ids = np.empty(1, TAG_VALUES), np.empty(len(tag_model.columns), np.int32)
    first_cue = 0
    while first_cue < len(contexts):
        first, stop, offset = contexts[first_cue].first, contexts[first_cue].stop, contexts[first_cue].offset
        copy_sentence(table, tokens, words, first + offset, stop + offset, offset)
        disambiguate_tags(tag_model, values[0], ids, table.entries, first, stop)
        stop_cue = first_cue
        while stop_cue < len(contexts) and contexts[stop_cue].first == first:
            _mark_cue(table, tokens, cues, stop_cue, contexts[stop_cue])
            stop_cue += 1
        max_start, min_end = first, stop
        for cue in range(first_cue, stop_cue):
            _describe_cue(table, tokens, cues, cue, contexts[cue])
            max_start, min_end = max(max_start, contexts[cue].start), min(min_end, contexts[cue].end)
        fill_lookahead(table, LEFT, first - 1, max_start - first + 1)
        fill_lookahead(table, RIGHT, stop, stop - min_end + 1)
        first_cue = stop_cue
    return table, contexts


@inline_kernel
def _assign_rows(tokens: Tokens, sentences: Array, cues: Annotations, contexts: Array) -> int:
    """Set `first`, `stop` and `offset` in contexts: CUE_CONTEXT (cues,). Return the table's row count."""
    sentence, previous_sentence = 0, -1
    first = stop = 0
    for cue in range(len(contexts)):
        start = cues.spans[cues.rows[cue]["cue_start"], 0]
        while sentence + 1 < len(sentences) and tokens.end[sentences[sentence, 1] - 1] <= start:
            sentence += 1
        if sentence != previous_sentence:
            previous_sentence, first = sentence, stop + PADDING
            stop = first + sentences[sentence, 1] - sentences[sentence, 0]
        context = contexts[cue]
        context.first, context.stop, context.offset = first, stop, sentences[sentence, 0] - first
    return stop + PADDING


@inline_kernel
def _mark_cue(table: TokenTable, tokens: Tokens, cues: Annotations, cue: int, context: Record) -> None:
    """Set the `cue` attribute of the cue's rows, and its kind and position in `context`."""
    row, offset = cues.rows[cue], context.offset
    context.kind = row["kind"]
    for part in range(row["cue_start"], row["cue_stop"]):
        start, end = find_token_range(
            tokens, context.first + offset, context.stop + offset, cues.spans[part, 0], cues.spans[part, 1]
        )
        for token in range(start, end):
            table.attributes[token - offset].cue = context.kind + 1
        if part == row["cue_start"]:
            context.start, context.end = start - offset, end - offset
        context.last_end = max(end - offset, context.end)


@inline_kernel
def _describe_cue(table: TokenTable, tokens: Tokens, cues: Annotations, cue: int, context: Record) -> None:
    """Fill the rest of `context`, once every cue of its sentence is marked."""
    start, end = context.start, context.end
    part, token = cues.rows[cue]["cue_start"], start + context.offset
    is_affix = cues.spans[part, 1] - cues.spans[part, 0] < tokens.end[token] - tokens.start[token]
    context.words = context.classes = is_affix
    for row in range(start, start if is_affix else end):
        context.words = update_hash(context.words, get_word_id(table.entries[row]))
        context.classes = update_hash(context.classes, get_word_class(table.entries[row]))
    context.preceding, context.governed = table.entries[start - 1], _find_governed_word(table, end)
    context.frame = update_hash(
        get_coarse_tag(context.preceding) if table.attributes[start].gap < LINE else _LINE_BREAK_TAG,
        get_coarse_tag(context.governed) if table.attributes[end].gap < LINE else _LINE_BREAK_TAG,
    )
    context.clause = _describe_clause(table, start, context.governed)
    context.outer_verb = _find_outer_verb(table.entries, context.first, start)
    context.double_negation = _find_double_negation_class(table, end)


@inline_kernel
def _get_tag(entries: Array, row: int) -> int:
    return get_coarse_tag(entries[as_uint64(row)])


@inline_kernel
def _find_governed_word(table: TokenTable, row: int) -> int:
    """Return the entry of the first word from `row` that is no adverb, determiner, hyphen or "been"."""
    while True:
        tag = _get_tag(table.entries, row)
        is_skipped = (
            (tag == coarse_tags.ADVERB) | (tag == coarse_tags.DETERMINER) | (tag == coarse_tags.HYPHEN)
        )
        if tag == coarse_tags.PARTICIPLE and table.attributes[row + 1].gap < LINE:
            verb_row = row + 1 + (_get_tag(table.entries, row + 1) == coarse_tags.ADVERB)
            is_skipped = _get_tag(table.entries, verb_row) == coarse_tags.PARTICIPLE
        if not is_skipped:
            return table.entries[row]
        row += 1


@inline_kernel
def _find_double_negation_class(table: TokenTable, end: int) -> int:
    """Return the class of a usual cue word from row `end` that is no cue here ("not free of"), or 0."""
    for row in range(end, end + _MAX_DOUBLE_NEGATION_DISTANCE):
        entry, attributes = table.entries[row], table.attributes[row]
        if get_coarse_tag(entry) <= coarse_tags.THAT or attributes.cue != 0 or attributes.gap >= LINE:
            break
        if get_candidate_level(entry) == BYPASS_FILTER:
            return get_word_class(entry)
        if get_coarse_tag(entry) == coarse_tags.NOUN:
            break
    return 0


@inline_kernel
def _describe_clause(table: TokenTable, start: int, governed: int) -> int:
    """Return the clause before row `start` as bits.

    From the lowest: the tag that opens it (5 bits); its verb (2 bits: none, earlier, adjacent, the cue
    itself); whether it has a subject; whether the `governed` word is a participle.
    """
    row, verb = start - 1, 0
    while _get_tag(table.entries, row) > coarse_tags.THAT and table.attributes[row + 1].gap < LINE:
        if verb == 0 and is_finite_verb(_get_tag(table.entries, row)):
            skips_adverb = row == start - 2 and _get_tag(table.entries, row + 1) == coarse_tags.ADVERB
            verb = 2 if row == start - 1 or skips_adverb else 1
        row -= 1
    has_subject = row < start - 1 - (verb == 2)
    if verb == 0 and is_finite_verb(_get_tag(table.entries, start)):
        verb = 3
    voice = verb + 4 * has_subject + 8 * (get_coarse_tag(governed) == coarse_tags.PARTICIPLE)
    return 32 * voice + _get_tag(table.entries, row)


@inline_kernel
def _find_outer_verb(entries: Array, first: int, start: int) -> int:
    """Return bit 0 if the enclosing clause has a verb before row `start`, and bit 1 if the cue's is embedded.

    Where the enclosing clause has had no verb, that verb will end the scope.
    """
    has_verb = is_embedded = False
    for row in range(start - 1, first - 1, -1):
        tag = _get_tag(entries, row)
        if is_embedded and (tag == coarse_tags.THAT or coarse_tags.STOP <= tag <= coarse_tags.COLON):
            break
        has_verb |= is_finite_verb(tag)
        if not is_embedded and coarse_tags.RELATIVE <= tag <= coarse_tags.THAT:
            has_verb, is_embedded = False, True
    return has_verb + 2 * is_embedded
