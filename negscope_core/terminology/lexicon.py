"""The table from a token's key to its word, which all forms of the word share, and its grammatical roles."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array, Batch, Tokens
from negscope_core.data.records import Document
from negscope_core.terminology import grammar
from negscope_core.terminology.word_forms import get_word_forms
from negscope_core.text.hashing import NOT_FOUND, create_hash_table, index_keys
from negscope_core.text.tokens import tokenize

LEXICON_DTYPE = np.dtype(
    [
        ("word", np.int32),  # NOT_FOUND if no term has the word
        ("state_noun", np.int32),  # for a state adjective, the word of its noun; otherwise NOT_FOUND
        ("roles", np.int32),  # bits of `grammar`
    ]
)


class Lexicon(NamedTuple):
    table: Array  # int64 (slots, 2): token key to row
    rows: Array  # LEXICON_DTYPE (forms + 1,): the last row, at index NOT_FOUND, is for unknown tokens
    keys: Array  # int64 (forms,)


def tokenize_phrases(phrases: Sequence[str]) -> tuple[str, Tokens]:
    """Return a text that holds all `phrases`, and its tokens, with each phrase as a document."""
    text = "\0".join(phrases)
    chars = Batch.from_documents([Document("", text)]).chars
    bounds = np.zeros(len(phrases) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, phrases), np.int32, len(phrases)) + 1, out=bounds[1:])
    return text, tokenize(chars, bounds)


def collect_words(text: str, tokens: Tokens, indexes: Array) -> dict[int, str]:
    """Return the word of each distinct key among the tokens at indexes: int64 (n,)."""
    indexes = indexes[np.unique(tokens.key[indexes], return_index=True)[1]]
    columns = (column[indexes].tolist() for column in (tokens.key, tokens.start, tokens.end))
    return {key: _normalize_word(text[start:end]) for key, start, end in zip(*columns, strict=True)}


def build_lexicon(words: set[str], is_upper_case: bool) -> Lexicon:
    """Build the lexicon of `words`. `is_upper_case`: whether the list is typed in capitals."""
    word_ids = assign_word_ids(words)
    roles: dict[str, int] = {}
    finding_acronyms = (grammar.AMBIGUOUS_ACRONYM, "" if is_upper_case else grammar.FINDING_ACRONYMS)
    states = (grammar.PREDICATE_ADJECTIVE, " ".join(grammar.NOUN_BY_STATE))
    for role, text in (*grammar.WORDS_BY_ROLE.items(), finding_acronyms, states):
        for word in text.split():
            roles[word] = roles.get(word, 0) | role
    # Forms that differ only in accents share a key, and the last one wins: `word_ids` ends with `words`.
    forms = [*(form for form in roles if form not in word_ids), *word_ids]
    rows = np.empty(len(forms) + 1, LEXICON_DTYPE)
    rows["word"] = [*(word_ids.get(form, NOT_FOUND) for form in forms), NOT_FOUND]
    nouns = map(grammar.get_state_noun, forms)
    rows["state_noun"] = [
        *(word_ids.get(noun, NOT_FOUND) if noun else NOT_FOUND for noun in nouns),
        NOT_FOUND,
    ]
    rows["roles"] = [*(roles.get(form, 0) for form in forms), 0]
    tokens = tokenize_phrases(forms)[1]
    keys = tokens.key[tokens.first[:-1]]
    table = create_hash_table(len(keys))
    index_keys(table, keys)
    return Lexicon(table, rows, keys)


def assign_word_ids(words: Iterable[str]) -> dict[str, int]:
    """Map each form of `words` to an id. Two of `words` share an id if one is a form of the other."""
    generated: dict[str, int] = {}
    listed: dict[str, int] = {}
    for new_id, word in enumerate(sorted(words)):
        forms = get_word_forms(word)
        word_id = generated.get(word)
        if word_id is None:
            word_id = next((listed[form] for form in forms if form in listed), new_id)
        listed[word] = word_id
        for form in forms:
            generated.setdefault(form, word_id)
    return {form: word_id for form, word_id in generated.items() if form not in listed} | listed


def _normalize_word(word: str) -> str:
    """Return `word` in lower case, unless that would change its token key."""
    return word.lower() if word.isascii() or len(word.lower()) == len(word) else word
