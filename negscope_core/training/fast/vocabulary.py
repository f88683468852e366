"""Building a lexicon from gold: its new words, and which words may start or continue a cue."""

from collections import Counter, defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.storage.bundle import read_bundle
from negscope_core.systems.fast.cue_decisions import CUE_CONTINUATION, DISCONTINUOUS_PART, NO_CUE
from negscope_core.systems.fast.lexicon import (
    BIGRAM_ONLY,
    BYPASS_FILTER,
    CANDIDATE,
    CONTINUES_CUE,
    KIND_MASK,
    NEVER,
    PREFIX_LENGTH,
    STARTS_LATER_PART,
    SUFFIX_LENGTHS,
    WORD_ID_MASK,
    Lexicon,
    build_entry_table,
    create_lexicon,
    get_candidate_level,
    get_word_class,
    hash_prefix,
    hash_suffix,
    lookup_words,
    pack_word_pair,
    replace_candidate_levels,
)
from negscope_core.systems.fast.parameters import TagWeights
from negscope_core.text.hashing import hash_word
from negscope_core.text.tokens import HAS_DIGIT
from negscope_core.training.fast.gold import GoldBatch

_MIN_COUNT = 3  # a rarer word stays out of the vocabulary, which trains the out-of-vocabulary entries
_MIN_BYPASS_SHARE = 0.1  # of a word's or class's occurrences that start a cue, for BYPASS_FILTER
# A word is BIGRAM_ONLY if it is this frequent, and at most this share of it is a one-word cue.
_MIN_FREQUENT_COUNT, _MAX_UNIGRAM_SHARE = 200, 0.002
_MIN_AFFIX_STEMS = 6  # distinct words with an affix, for unknown words with it to be candidates
_MAX_AFFIX_LENGTH = 100  # fits int8


class WordClasses(NamedTuple):
    lexicon: Lexicon
    tag_weights: TagWeights
    listed_classes: list[int]  # those in classes.txt, as opposed to those derived from POS tags


@cache
def load_word_classes() -> WordClasses:
    """Load the `words` bundle, from which every new model starts."""
    bundle = read_bundle(str(files("negscope_models") / "words"))
    return WordClasses(
        create_lexicon(bundle.arrays["keys"], bundle.arrays["entries"]),
        TagWeights.restore(bundle.settings, bundle.arrays),
        bundle.settings["written_classes"],
    )


def lookup_gold_words(lexicon: Lexicon, gold: GoldBatch) -> Array:
    """Return int64 (tokens,): each token's entry."""
    return lookup_words(build_entry_table(lexicon), gold.batch.chars, gold.batch.tokens, gold.batch.sentences)


def build_lexicon(gold: GoldBatch) -> Lexicon:
    """Return the lexicon of the `words` bundle, with the words and cues of `gold` added."""
    keys, counts = np.unique(gold.batch.tokens.key, return_counts=True)
    lexicon = _add_words(load_word_classes().lexicon, gold, keys[counts >= _MIN_COUNT])
    lexicon = _add_cue_candidates(lexicon, gold, _MIN_BYPASS_SHARE)
    return _add_affixes(_propagate_cues_by_word_class(lexicon, gold), gold)


def extend_lexicon(lexicon: Lexicon, gold: GoldBatch) -> Lexicon:
    """Add a site's cues to a trained lexicon. No word id changes, so the model's weights stay valid.

    The filter is not retrained, so each new cue word bypasses it.
    """
    lexicon = _add_words(lexicon, gold, np.empty(0, np.int64))
    return _add_affixes(_add_cue_candidates(lexicon, gold, min_bypass_share=0), gold)


def collect_cue_words(gold: GoldBatch) -> list[str]:
    """Return the cues that a summary may name. One seen once, or with a digit, could identify a patient."""
    chars, spans = gold.batch.chars, gold.annotations.spans
    counts = Counter(
        " ".join(" ".join(_decode_lowercase(chars, *span) for span in spans[first:stop]).split())
        for first, stop in gold.annotations.rows[["cue_start", "cue_stop"]].tolist()
    )
    return sorted(cue for cue, count in counts.items() if count > 1 and not any(map(str.isdigit, cue)))


def collect_part_pairs(gold: GoldBatch, words: Array) -> Array:
    """Return `FastSystem.part_pairs` for `gold`, whose tokens' entries are `words`."""
    pairs = [
        pack_word_pair.py_func(*words[gold.span_tokens[[first, part], 0]].tolist())  # type: ignore[attr-defined]
        for first, stop in gold.annotations.rows[["cue_start", "cue_stop"]].tolist()
        for part in range(first + 1, stop)
        if gold.span_tokens[part, 0] < len(words)
    ]
    return np.unique(np.array(pairs, np.int64))


def _decode_lowercase(chars: Array, start: int, end: int) -> str:
    return chars[start:end].tobytes().decode("utf-32-le", "replace").lower()


def _append_words(lexicon: Lexicon, keys: Array, source_ids: Array) -> Lexicon:
    """Append a word for each of `keys`, with the properties of the word in `source_ids`."""
    word_ids = len(lexicon.keys) + np.arange(len(keys))
    return Lexicon(
        np.concatenate([lexicon.keys, keys]),
        np.concatenate([lexicon.entries, lexicon.entries[source_ids] & ~WORD_ID_MASK | word_ids]),
        np.concatenate([lexicon.cue_bits, lexicon.cue_bits[source_ids]]),
        np.concatenate([lexicon.affix_lengths, lexicon.affix_lengths[source_ids]]),
        lexicon.bigrams,
    )


def _add_words(lexicon: Lexicon, gold: GoldBatch, keys: Array) -> Lexicon:
    """Add `keys` and every word of a cue, where `lexicon` lacks them."""
    tokens = gold.batch.tokens
    is_new = (np.isin(tokens.key, keys) | (gold.token_labels != NO_CUE)) & ~np.isin(tokens.key, lexicon.keys)
    # Numbers other than 0 stay out of the vocabulary, so that a cue such as "in 2011" matches any year.
    is_new &= (tokens.shape != HAS_DIGIT) | (tokens.key == hash_word("0"))
    new_keys, first_indexes = np.unique(tokens.key[is_new], return_index=True)
    return _append_words(
        lexicon, new_keys, lookup_gold_words(lexicon, gold)[is_new][first_indexes] & WORD_ID_MASK
    )


def _add_cue_candidates(lexicon: Lexicon, gold: GoldBatch, min_bypass_share: float) -> Lexicon:
    """Set the cue bits, candidate levels and bigrams that the cues of `gold` need. No level is lowered."""
    words, labels = lookup_gold_words(lexicon, gold), gold.token_labels
    word_ids, starts_part = words & WORD_ID_MASK, (labels >= 0) | (labels == DISCONTINUOUS_PART)
    cue_bits = lexicon.cue_bits.copy()
    np.bitwise_or.at(cue_bits, word_ids[labels >= 0], 1 << labels[labels >= 0])
    cue_bits[word_ids[labels == DISCONTINUOUS_PART]] |= STARTS_LATER_PART
    cue_bits[word_ids[labels == CUE_CONTINUATION]] |= CONTINUES_CUE

    is_unigram = starts_part & (np.append(labels[1:], 0) != CUE_CONTINUATION)
    counts, start_counts, unigram_counts = (
        np.bincount(selected, minlength=len(lexicon.keys))
        for selected in (word_ids, word_ids[starts_part], word_ids[is_unigram])
    )
    old_levels = get_candidate_level.py_func(lexicon.entries)  # type: ignore[attr-defined]
    is_frequent = (counts >= _MIN_FREQUENT_COUNT) & (start_counts < _MIN_BYPASS_SHARE * counts)
    needs_bigram = (is_frequent | (old_levels == BIGRAM_ONLY)) & (
        unigram_counts <= _MAX_UNIGRAM_SHARE * counts
    )
    conditions = [start_counts == 0, needs_bigram, start_counts >= min_bypass_share * counts]
    levels = np.maximum(np.select(conditions, [NEVER, BIGRAM_ONLY, BYPASS_FILTER], CANDIDATE), old_levels)

    next_words = np.append(words[1:], 0)
    next_words[gold.batch.sentences[:, 1] - 1] = 0
    starts_bigram = starts_part & (levels[word_ids] == BIGRAM_ONLY)
    bigrams = pack_word_pair.py_func(words[starts_bigram], next_words[starts_bigram])  # type: ignore[attr-defined]
    return lexicon._replace(
        entries=replace_candidate_levels(lexicon.entries, levels),
        cue_bits=cue_bits,
        bigrams=np.union1d(lexicon.bigrams, bigrams),
    )


def _propagate_cues_by_word_class(lexicon: Lexicon, gold: GoldBatch) -> Lexicon:
    """Make every word of a listed class, such as relatives, a candidate if the class is often a cue."""
    word_ids = lookup_gold_words(lexicon, gold) & WORD_ID_MASK
    entries, cue_bits = lexicon.entries.copy(), lexicon.cue_bits.copy()
    classes = get_word_class.py_func(entries)  # type: ignore[attr-defined]
    is_rare = np.bincount(word_ids, minlength=len(entries)) < _MIN_FREQUENT_COUNT
    for word_class in load_word_classes().listed_classes:
        is_member, labels = classes == word_class, gold.token_labels[classes[word_ids] == word_class]
        if (labels == CUE_CONTINUATION).sum() >= _MIN_COUNT:
            cue_bits[is_member] |= CONTINUES_CUE
        for kind, count in Counter(labels[labels >= 0].tolist()).items():
            if count >= max(_MIN_BYPASS_SHARE * len(labels), _MIN_COUNT):
                cue_bits[is_member] |= 1 << kind
                entries[is_member & is_rare] = replace_candidate_levels(
                    entries[is_member & is_rare], BYPASS_FILTER
                )
    return lexicon._replace(entries=entries, cue_bits=cue_bits)


def _add_affixes(lexicon: Lexicon, gold: GoldBatch) -> Lexicon:
    """Set each cue word's commonest affix length, and add a word for each affix that has many stems."""
    tokens, word_ids = gold.batch.tokens, lookup_gold_words(lexicon, gold) & WORD_ID_MASK
    length_counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    stems: defaultdict[tuple[str, int, int], set[int]] = defaultdict(set)
    for kind, part in gold.annotations.rows[["kind", "cue_start"]].tolist():
        (start, end), token = gold.annotations.spans[part].tolist(), gold.span_tokens[part, 0]
        sign = 1 if end < tokens.end[token] else -1 if start > tokens.start[token] else 0
        length = sign * min(end - start, _MAX_AFFIX_LENGTH)
        length_counts[word_ids[token]][length] += 1
        if length in (PREFIX_LENGTH, -max(SUFFIX_LENGTHS)):
            stems[_decode_lowercase(gold.batch.chars, start, end), length, kind].add(word_ids[token])
    lexicon = lexicon._replace(affix_lengths=lexicon.affix_lengths.copy())
    for word_id, counts in length_counts.items():
        lexicon.affix_lengths[word_id] = counts.most_common(1)[0][0]
    for (affix, length, kind), stem_ids in stems.items():
        if len(stem_ids) >= _MIN_AFFIX_STEMS:
            key = hash_prefix(affix) if length > 0 else hash_suffix(affix)
            if key not in lexicon.keys:
                lexicon = _append_words(lexicon, np.array([key]), np.array([max(stem_ids)]))
            is_affix = lexicon.keys == key
            lexicon.affix_lengths[is_affix] = length
            lexicon.cue_bits[is_affix] = lexicon.cue_bits[is_affix] & KIND_MASK | 1 << kind
            lexicon.entries[is_affix] = replace_candidate_levels(lexicon.entries[is_affix], BYPASS_FILTER)
    return lexicon
