"""Finding the documents that are plainly not in a model's language.

A statistical language identifier mistakes terse clinical shorthand for other languages, so this counts marker
words and letters of other scripts, and accepts every document that has too few of them.
"""

import unicodedata
from collections.abc import Iterable

import numpy as np

from negscope_core.data.batch import Array, Batch
from negscope_core.jit import as_int64, inline_kernel, kernel
from negscope_core.text.hashing import NOT_FOUND, create_hash_table, find_slot, hash_word, lookup_key
from negscope_core.text.language_markers import ENGLISH, OTHER_LANGUAGES
from negscope_core.text.tokens import HAS_DIGIT, HAS_LOWER, LETTERS

FOREIGN_LANGUAGE = "not in the model's language"

_MARKERS = [(ENGLISH, ""), *OTHER_LANGUAGES.values()]
_LANGUAGE_COUNT = len(_MARKERS)
# A table value has a bit for each language with that marker, and these.
_STRONG, _SUPPORTED = 1 << _LANGUAGE_COUNT, 2 << _LANGUAGE_COUNT
_MIN_SUPPORTED_MARKERS = 4  # this many, with no more foreign ones, accept a document without reading on
_MIN_SCORE_PER_WORD = 0.15  # a strong marker scores 2 and a weak one 1
_MIN_WEAK_SCORE = 5  # without a strong marker; fewer can be names, such as de la Cruz
_MIN_SHORT_SCORE_PER_WORD = 0.5  # for a score of 2 from one strong marker
_FIRST_NON_LATIN, _LATIN_EXTENDED = 0x370, (0x1E00, 0x1F00)
_LAST_GREEK = "\u03ff"  # a lone Greek letter is a symbol in any language
_MIN_NON_LATIN_LETTERS = 6


class LanguageChecker:
    """A model supports the languages of its cues, so a site's own model needs no setting."""

    def __init__(self, cues: Iterable[str]) -> None:
        text = unicodedata.normalize("NFKD", " ".join(cues).casefold())
        words = set("".join(char for char in text if not unicodedata.combining(char)).split())
        is_supported = [not words.isdisjoint(strong.split()) for strong, _ in _MARKERS]
        if not any(is_supported):
            is_supported = [not words.isdisjoint(weak.split()) for _, weak in _MARKERS]
        self._supports_non_latin = any(
            _is_non_latin.py_func(ord(word[0]))  # type: ignore[attr-defined]
            for word in words
            if word.isalpha() and (len(word) > 2 or word > _LAST_GREEK)
        )
        # Nothing can be told of a model without cues, or in an unlisted language.
        self._is_enabled = any(is_supported)
        bits_by_word: dict[str, int] = {}
        for index, (strong, weak) in enumerate(_MARKERS):
            for markers, strength in ((strong, _STRONG), (weak, 0)):
                for word in markers.split():
                    bits = _SUPPORTED if is_supported[index] else 1 << index | strength
                    bits_by_word[word] = bits_by_word.get(word, 0) | bits
        self._table = create_hash_table(4 * len(bits_by_word))
        for word, bits in bits_by_word.items():
            self._table[find_slot.py_func(self._table, hash_word(word))] = hash_word(word), bits  # type: ignore[attr-defined]

    def find_foreign_documents(self, batch: Batch) -> tuple[int, ...]:
        """Return the indexes of the documents of a tokenized batch that are in another language."""
        if not self._is_enabled:
            return ()
        tokens = batch.tokens
        indexes = _find_foreign_documents(
            self._table,
            self._supports_non_latin,
            batch.chars,
            tokens.start,
            tokens.end,
            tokens.key,
            tokens.shape,
            tokens.first,
        )
        return () if indexes is None else tuple(indexes.tolist())


@inline_kernel
def _is_non_latin(char: int) -> bool:
    return (
        char >= _FIRST_NON_LATIN
        and not _LATIN_EXTENDED[0] <= char < _LATIN_EXTENDED[1]
        and not 0xFB00 <= char <= 0xFFFF
    )


@kernel
def _find_foreign_documents(
    table: Array,
    supports_non_latin: bool,
    chars: Array,
    starts: Array,
    ends: Array,
    keys: Array,
    shapes: Array,
    first: Array,
) -> Array | None:
    """Return int32 (foreign documents,), or None for none. The last five arrays are those of `Tokens`."""
    indexes, count = np.empty(len(first) - 1, np.int32), 0
    scores = np.empty(_LANGUAGE_COUNT, np.int64)
    for document in range(len(first) - 1):
        scores[:] = 0
        word_count = supported_count = foreign_count = strong_count = letter_count = non_latin_count = 0
        for token in range(first[document], first[document + 1]):
            if not shapes[token] & LETTERS or shapes[token] & HAS_DIGIT:
                continue
            length = ends[token] - starts[token]
            word_count, letter_count = word_count + 1, letter_count + length
            # Both ends, so that a unit such as μg is Latin.
            if _is_non_latin(as_int64(chars[starts[token]])) and _is_non_latin(
                as_int64(chars[ends[token] - 1])
            ):
                non_latin_count += length
            bits = lookup_key(table, keys[token])
            if bits == NOT_FOUND:
                continue
            if bits & _SUPPORTED:
                supported_count += 1
                if supported_count >= max(_MIN_SUPPORTED_MARKERS, foreign_count, non_latin_count):
                    break
            elif shapes[token] & HAS_LOWER or (bits & _STRONG and length > 3):  # PAS, LA and HAR are acronyms
                foreign_count += 1
                strong_count += bits & _STRONG != 0
                for language in range(_LANGUAGE_COUNT):
                    scores[language] += (bits >> language & 1) * (1 + (bits & _STRONG != 0))
        else:
            score = 0
            for language_score in scores:
                score = max(score, as_int64(language_score))
            min_density = _MIN_SCORE_PER_WORD if score > 2 else _MIN_SHORT_SCORE_PER_WORD
            is_foreign = (strong_count > 0 or score >= _MIN_WEAK_SCORE) and score >= min_density * word_count
            is_other_script = non_latin_count >= max(_MIN_NON_LATIN_LETTERS, letter_count // 2)
            if (is_foreign and score > 4 * supported_count) or (is_other_script and not supports_non_latin):
                indexes[count] = document
                count += 1
    return indexes[:count] if count else None
