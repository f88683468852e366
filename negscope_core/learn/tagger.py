"""A lemma, POS and chunk tagger for biomedical English, in the role of the GENIA tagger."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.data.records import Span
from negscope_core.learn.lemmas import BASE_TAGS, get_lemma, make_base_form_key
from negscope_core.learn.perceptron import Perceptron
from negscope_core.learn.symbols import (
    Sequences,
    combine_symbols,
    encode_symbol,
    hash_by_column,
    hash_symbols,
)
from negscope_core.storage.bundle import read_bundle

FEATURE_BITS = 21
EPOCHS = 8

# Penn Treebank words as GENIA cuts them: "IL-2", "and/or", "CD4+" and "0.05" stay whole.
_WORD = re.compile(
    r"""\bcan(?=not\b) | \w+?(?=n['’]t\b) | n['’]t\b | ['’](?:s|re|ve|ll|d|m)\b | \b(?:[a-z]\.){2,}
      | \w+ (?: (?: [-‐‑/+]{1,2} | (?<=\d)[.,:](?=\d) ) \w+ )* \+* | \S""",
    re.VERBOSE | re.IGNORECASE,
)
_SHAPES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (("[a-z]+", "a"), ("[A-Z]+", "A"), (r"\d+", "0"))
]


class Tags(NamedTuple):
    """One item for each word of the sentences that were tagged, concatenated."""

    lemmas: list[str]
    pos: list[str]
    chunks: list[str]


def find_word_spans(text: str, start: int, end: int) -> list[Span]:
    """Return the word spans of `text[start:end]`, tokenized as the tagger expects."""
    return [match.span() for match in _WORD.finditer(text, start, end)]


def find_chunk_starts(tags: Sequence[str]) -> list[int]:
    """Return the indexes where chunks start. A word outside any chunk counts as a chunk of its own."""
    return [i for i, tag in enumerate(tags) if tag[0] != "I" or i == 0 or tags[i - 1][2:] != tag[2:]]


@dataclass(frozen=True)
class Tagger:
    """Two structured perceptrons: one for POS tags, then one for IOB chunk tags."""

    pos_tags: Sequence[str]
    chunk_tags: Sequence[str]
    pos_model: Perceptron
    chunk_model: Perceptron
    base_forms: frozenset[str]

    @classmethod
    def fit(cls, sentences: Sequence[Sequence[tuple[str, str, str]]]) -> Self:
        """Learn from sentences of (word, POS tag, chunk tag)."""
        words, pos, chunks = zip(*(item for sentence in sentences for item in sentence), strict=True)
        layout, attributes = _build_layout(sentences), _extract_attributes(words)

        def fit_perceptron(features: Array, tags: Sequence[str]) -> tuple[list[str], Perceptron]:
            names, labels = np.unique(tags, return_inverse=True)
            model = Perceptron.fit(
                features, layout.bounds, labels.astype(np.int32), 1 << FEATURE_BITS, EPOCHS
            )
            return names.tolist(), model

        pos_tags, pos_model = fit_perceptron(_extract_pos_features(attributes, layout), pos)
        chunk_tags, chunk_model = fit_perceptron(
            _extract_chunk_features(attributes, hash_symbols(pos), layout), chunks
        )
        bases = Counter(
            make_base_form_key(*pair) for pair in zip(words, pos, strict=True) if pair[1] in BASE_TAGS
        )
        attested = frozenset(key for key in bases if key[:-3].isalpha() and len(key) > 5)
        return cls(pos_tags, chunk_tags, pos_model, chunk_model, attested)

    def tag(self, sentences: Sequence[Sequence[str]]) -> Tags:
        words = [word for sentence in sentences for word in sentence]
        layout, attributes = _build_layout(sentences), _extract_attributes(words)
        pos_ids = self.pos_model.predict(_extract_pos_features(attributes, layout), layout.bounds)
        features = _extract_chunk_features(attributes, hash_symbols(self.pos_tags)[pos_ids], layout)
        chunks = [self.chunk_tags[i] for i in self.chunk_model.predict(features, layout.bounds).tolist()]
        pos = [self.pos_tags[i] for i in pos_ids.tolist()]
        pairs = list(zip(words, pos, strict=True))
        lemmas = {pair: get_lemma(*pair, self.base_forms) for pair in set(pairs)}
        return Tags([lemmas[pair] for pair in pairs], pos, chunks)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {"base_forms": np.frombuffer(" ".join(sorted(self.base_forms)).encode(), np.uint8)}
        for name, model in (("pos", self.pos_model), ("chunk", self.chunk_model)):
            arrays[f"{name}.used"] = np.packbits(model.feature_rows > 0)
            arrays[f"{name}.state"], arrays[f"{name}.transition"] = model.state, model.transition
        return {"pos_tags": list(self.pos_tags), "chunk_tags": list(self.chunk_tags)}, arrays

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        def restore_model(name: str) -> Perceptron:
            used = np.unpackbits(arrays[f"{name}.used"])
            feature_rows = used.cumsum(dtype=np.int32) * used
            return Perceptron(feature_rows, arrays[f"{name}.state"], arrays[f"{name}.transition"])

        base_forms = frozenset(arrays["base_forms"].tobytes().decode().split())
        return cls(
            settings["pos_tags"],
            settings["chunk_tags"],
            restore_model("pos"),
            restore_model("chunk"),
            base_forms,
        )


def get_tagger_directory() -> str:
    return str(files("negscope_models") / "tagger")


@cache
def load_shipped_tagger() -> Tagger:
    bundle = read_bundle(get_tagger_directory())
    return Tagger.restore(bundle.settings, bundle.arrays)


def _build_layout(sentences: Iterable[Sequence[Any]]) -> Sequences:
    return Sequences(np.array(list(accumulate(map(len, sentences), initial=0)), np.int64))


_ATTRIBUTE_COUNT = 13
_LOWER, _SHAPE, _SUFFIX_3 = range(3)


@lru_cache(maxsize=1 << 16)
def _hash_word_attributes(word: str) -> bytes:
    word = word.replace("’", "'")
    shape, lower = word, word.lower()
    for pattern, replacement in _SHAPES:
        shape = pattern.sub(replacement, shape)
    affixes = [lower[-3:], lower[-1:], lower[-2:], lower[-4:], lower[-5:], *(lower[:n] for n in range(1, 5))]
    return b"".join(map(encode_symbol, [lower, shape, *affixes, word, lower.rpartition("-")[2]]))


def _extract_attributes(words: Sequence[str]) -> Array:
    """Return uint64 (attributes, words): the context-free attributes of each word."""
    return np.frombuffer(b"".join(map(_hash_word_attributes, words)), "<u8").reshape(-1, _ATTRIBUTE_COUNT).T


def _extract_pos_features(attributes: Array, layout: Sequences) -> Array:
    word = {offset: layout.shift_values(attributes[_LOWER], offset) for offset in range(-2, 3)}
    shape = {offset: layout.shift_values(attributes[_SHAPE], offset) for offset in (-1, 0, 1)}
    suffix = {offset: layout.shift_values(attributes[_SUFFIX_3], offset) for offset in (-1, 0, 1)}
    return _hash_columns(
        *attributes,
        *(word[-2], word[-1], word[1], word[2]),
        *(shape[-1], shape[1], suffix[-1], suffix[1]),
        *(combine_symbols(word[i], word[i + 1]) for i in range(-2, 2)),
        combine_symbols(word[-1], word[1]),
        combine_symbols(word[-1], suffix[0]),
        combine_symbols(suffix[0], word[1]),
        combine_symbols(shape[-1], shape[0], shape[1]),
    )


def _extract_chunk_features(attributes: Array, pos_symbols: Array, layout: Sequences) -> Array:
    word = {offset: layout.shift_values(attributes[_LOWER], offset) for offset in range(-2, 3)}
    pos = {offset: layout.shift_values(pos_symbols, offset) for offset in range(-3, 4)}
    return _hash_columns(
        *word.values(),
        *pos.values(),
        *(attributes[_SHAPE], attributes[_SUFFIX_3]),
        *(combine_symbols(word[i], word[i + 1]) for i in (-1, 0)),
        *(combine_symbols(pos[i], pos[i + 1]) for i in range(-2, 2)),
        *(combine_symbols(pos[i], pos[i + 1], pos[i + 2]) for i in range(-3, 2)),
        *(combine_symbols(word[0], pos[i]) for i in (-1, 0, 1)),
        *(combine_symbols(word[i], pos[0]) for i in (-1, 1)),
        combine_symbols(*(pos[i] for i in range(-1, 4))),
    )


def _hash_columns(*columns: Array) -> Array:
    return (hash_by_column(np.stack(columns, axis=1)) >> np.uint64(64 - FEATURE_BITS)).astype(np.int32)
