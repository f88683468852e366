"""The counts that an annotated batch adds to a run's summary."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from negscope_core.data.batch import SOURCE_SECTION, Annotations, Array, Batch
from negscope_core.data.records import BIT_BY_FLAG
from negscope_core.jit import as_int64, kernel
from negscope_core.text.characters import BLANK
from negscope_core.text.hashing import (
    HASH_SEED,
    NOT_FOUND,
    create_hash_table,
    index_keys,
    lookup_key,
    update_hash,
)
from negscope_core.text.tokens import get_char_class, get_normalized_char


def count_batch(batch: Batch, kinds: Sequence[str], cue_words: tuple[str, ...]) -> Counter[str]:
    """Return additive counts under flat keys. Only `cue_words` appear in a key, never other note text."""
    rows = batch.annotations.rows
    counts = Counter(
        characters=len(batch.chars) - len(batch.documents),
        tokens=len(batch.tokens.key),
        sentences=len(batch.sentences),
        sentences_kept=int(np.count_nonzero(batch.kept)),
        cues=len(batch.cues.rows),
        mentions=len(batch.mentions.flags),
    )
    groups = rows["kind"] + len(kinds) * (rows["source"] == SOURCE_SECTION)
    for group, count in enumerate(np.bincount(groups).tolist()):
        counts[f"{'section' if group >= len(kinds) else 'kind'}/{kinds[group % len(kinds)]}"] = count
    for flag, bit in BIT_BY_FLAG.items():
        counts[f"flag/{flag}"] = int(np.count_nonzero(batch.mentions.flags & bit))
    cue_counts = _count_cues(
        batch.chars, batch.annotations, _build_cue_table(cue_words), len(kinds), len(cue_words)
    )
    for kind, word in np.argwhere(cue_counts).tolist():
        counts[f"cue/{kinds[kind]}/{cue_words[word]}"] = int(cue_counts[kind, word])
    return +counts


@cache
def _build_cue_table(words: tuple[str, ...]) -> Array:
    table = create_hash_table(len(words))
    encoded_words = [np.frombuffer(word.encode("utf-32-le", "surrogatepass"), np.uint32) for word in words]
    index_keys(
        table,
        np.array([_hash_spelling(chars, 0, len(chars), HASH_SEED) for chars in encoded_words], np.int64),
    )
    return table


@kernel
def _hash_spelling(chars: Array, start: int, end: int, key: int) -> int:
    """Extend `key` by chars[start:end], normalized and without white space."""
    for position in range(start, end):
        if get_char_class(chars, position) < BLANK:
            key = update_hash(key, get_normalized_char(chars, position))
    return key


@kernel
def _count_cues(
    chars: Array, annotations: Annotations, table: Array, kind_count: int, word_count: int
) -> Array:
    """Return int32 (kinds, words): the count of each cue in `table`, by kind."""
    counts = np.zeros((kind_count, word_count), np.int32)
    for row in range(len(annotations.rows)):
        key = as_int64(HASH_SEED)
        for part in range(annotations.rows[row]["cue_start"], annotations.rows[row]["cue_stop"]):
            key = _hash_spelling(
                chars, as_int64(annotations.spans[part, 0]), as_int64(annotations.spans[part, 1]), key
            )
        word = lookup_key(table, key)
        if word != NOT_FOUND and annotations.rows[row]["source"] != SOURCE_SECTION:
            counts[annotations.rows[row]["kind"], word] += 1
    return counts
