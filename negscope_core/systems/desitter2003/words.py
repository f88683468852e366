"""The paper's words and their feature vectors (section 2.2), as sets of items for RIPPER."""

from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.symbols import hash_symbols
from negscope_core.learn.tagger import load_shipped_tagger
from negscope_core.systems.desitter2003.fillers import expand_ranges
from negscope_core.text.hashing import hash_word
from negscope_core.text.sentences import MAX_SENTENCE_TOKENS
from negscope_core.text.tokens import JOINED, PUNCTUATION

ATTRIBUTES = (
    *("CLASS_BEFORE", "WORD", "TAG", "WORDS_BEFORE", "TAGS_BEFORE", "WORDS_AFTER", "TAGS_AFTER"),
    *("CAPITALISED", "ALL_CAPITALS", "HAS_DIGIT", "PLACE<", "PLACE>"),
)
CLASS_BEFORE, WORD, TAG, WORDS_BEFORE, TAGS_BEFORE, WORDS_AFTER, TAGS_AFTER = range(7)
CAPITALISED, ALL_CAPITALS, HAS_DIGIT, POSITION_AT_MOST, POSITION_AT_LEAST = range(7, 12)

# An item is an int64: an attribute, then a value, which is a small number or the hash of a word or tag.
VALUE_BITS = 56
_VALUE_MASK = (1 << VALUE_BITS) - 1
MAX_ITEMS = 2 * MAX_SENTENCE_TOKENS + 32
_POSITION_THRESHOLDS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30)  # the thresholds that a rule may test
_INNER_PUNCTUATION = tuple(map(hash_word, ".@_"))


class Features(NamedTuple):
    window: int  # words on each side
    class_before: bool
    attributes: bool


VARIANTS = {
    "default": Features(3, class_before=False, attributes=False),
    "class-before": Features(3, class_before=True, attributes=False),
    "context": Features(MAX_SENTENCE_TOKENS, class_before=True, attributes=False),
    "attributes": Features(3, class_before=True, attributes=True),
}


class Words(NamedTuple):
    """The words of some sentences, concatenated."""

    start: Array  # int32 (words,): offsets into `Batch.chars`
    end: Array  # int32 (words,)
    word: Array  # int64 (words,): values
    tag: Array  # int64 (words,): values
    flags: Array  # bool (words, 3): starts with a capital, is all capitals, has a digit
    bounds: Array  # int64 (sentences + 1,)


def read_words(batch: Batch, sentences: Array) -> tuple[Words, dict[int, str]]:
    """Cut and POS-tag sentences: int32 (sentences, 2). Also gives each value's word or tag."""
    tokens, token_bounds = expand_ranges(sentences)
    starts_word = ~_find_word_continuations(batch.tokens)[tokens]
    starts_word[token_bounds[:-1]] = True
    start, end = batch.tokens.start[tokens[starts_word]], batch.tokens.end[tokens[np.roll(starts_word, -1)]]
    bounds = np.searchsorted(np.flatnonzero(starts_word), token_bounds)
    text = "\0".join(document.text for document in batch.documents)
    words = [text[first:stop] for first, stop in zip(start.tolist(), end.tolist(), strict=True)]
    edges = bounds.tolist()
    tags = load_shipped_tagger().tag([words[edges[i] : edges[i + 1]] for i in range(len(sentences))]).pos
    tags = [tag if tag[0].isalpha() or tag == "$" else "Punc" for tag in tags]
    name_indexes = {name: number for number, name in enumerate(dict.fromkeys(words + tags))}
    names = list(name_indexes)
    values = (hash_symbols(names) & np.uint64(_VALUE_MASK)).astype(np.int64)
    flags = np.array(
        [(name[0].isupper(), name.isupper(), any(map(str.isdigit, name))) for name in names], bool
    )
    word, tag = (np.array([*map(name_indexes.get, column)], np.int64) for column in (words, tags))
    tagged_words = Words(start, end, values[word], values[tag], flags.reshape(-1, 3)[word], bounds)
    return tagged_words, dict(zip(values.tolist(), names, strict=True))


def _find_word_continuations(tokens: Tokens) -> Array:
    """bool (tokens,): continues the word before it, for the paper leaves addresses and host names whole."""
    attached = (tokens.gap == JOINED) & (tokens.shape != PUNCTUATION)
    inner = np.isin(tokens.key, _INNER_PUNCTUATION) & (tokens.gap == JOINED)
    inner &= np.roll(attached, -1) & np.roll(tokens.shape != PUNCTUATION, 1)
    return inner | np.roll(inner, 1)


def describe_item(item: int, names: dict[int, str]) -> str:
    """A condition as Figure 2 prints it."""
    attribute, value = item >> VALUE_BITS, item & _VALUE_MASK
    if attribute == CLASS_BEFORE:
        return f"CLASS_BEFORE={'oi'[value]}"
    if attribute >= CAPITALISED:
        return f"{ATTRIBUTES[attribute]}={value if attribute >= POSITION_AT_MOST else ('no', 'yes')[value]}"
    name = names[value]
    return f"{ATTRIBUTES[attribute]} {name if name.isalpha() else repr(name)}"


@inline_kernel
def get_class_item(previous_is_in: bool) -> int:
    return (CLASS_BEFORE << VALUE_BITS) | int(previous_is_in)


@inline_kernel
def _add_item(items: Array, count: int, attribute: int, value: int) -> int:
    items[count] = (attribute << VALUE_BITS) | value
    return count + 1


@inline_kernel
def write_items(words: Words, sentence: int, word: int, features: Features, items: Array) -> int:
    """Write all items but CLASS_BEFORE into items: int64 (MAX_ITEMS,), with duplicates. Return the count."""
    first, stop = words.bounds[sentence], words.bounds[sentence + 1]
    count = _add_item(items, 0, WORD, words.word[word])
    count = _add_item(items, count, TAG, words.tag[word])
    for other in range(max(first, word - features.window), min(stop, word + features.window + 1)):
        if other != word:
            count = _add_item(items, count, WORDS_BEFORE if other < word else WORDS_AFTER, words.word[other])
            count = _add_item(items, count, TAGS_BEFORE if other < word else TAGS_AFTER, words.tag[other])
    if features.attributes:
        for flag in range(3):
            count = _add_item(items, count, CAPITALISED + flag, int(words.flags[word, flag]))
        for threshold in _POSITION_THRESHOLDS:
            if word - first < threshold:
                count = _add_item(items, count, POSITION_AT_MOST, threshold)
            else:
                count = _add_item(items, count, POSITION_AT_LEAST, threshold + 1)
    return count


@kernel
def build_training_examples(
    words: Words, sentences: Array, inside: Array, features: Features
) -> tuple[Array, Array]:
    """Return the items of each word in sentences: int (n,), and their bounds. inside: bool (words,)."""
    items, bounds = [0 for _ in range(0)], [0]
    word_items = np.empty(MAX_ITEMS, np.int64)
    for sentence in sentences:
        for word in range(words.bounds[sentence], words.bounds[sentence + 1]):
            if features.class_before:
                items.append(get_class_item(word > words.bounds[sentence] and inside[word - 1]))
            for index in range(write_items(words, sentence, word, features, word_items)):
                earlier = 0
                while word_items[earlier] != word_items[index]:
                    earlier += 1
                if earlier == index:
                    items.append(word_items[index])
            bounds.append(len(items))
    return np.array(items), np.array(bounds)
