"""Rebuild the word classes: `python -m negscope_models.words.recipe DATA`."""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from negscope_core.corpora.treebanks import read_treebanks
from negscope_core.data.batch import Array
from negscope_core.learn.tagger import find_word_spans, load_shipped_tagger
from negscope_core.storage.bundle import write_bundle
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.lexicon import (
    CLASS_COUNT,
    OOV_KEYS,
    SUFFIX_LENGTHS,
    create_lexicon,
    hash_suffix,
    hash_words,
    pack_entries,
)
from negscope_models.clinical import corpora
from negscope_models.words.tag_training import fit_tag_weights

type TaggedSentence = list[tuple[str, str]]  # words and their Penn Treebank POS tags

MODEL_DIRECTORY = Path(__file__).parent
CLUSTER_COUNT, DIMENSIONS, CONTEXT_WORD_COUNT = 250, 100, 3000
MIN_CLUSTER_WORD_COUNT = 4
MIN_SUFFIX_WORDS, MAX_SUFFIX_WORD_COUNT = 8, 20  # a suffix's class comes from enough rare words
_MIN_SECOND_TAG_SHARE = 0.15
_TAGGER_BATCH_SIZE = 5000

_COARSE_TAG_BY_POS = {
    **dict.fromkeys(("NN", "NNS", "NNP", "FW"), "NOUN"),
    **dict.fromkeys(("JJ", "JJR", "JJS"), "ADJECTIVE"),
    **dict.fromkeys(("RB", "RBR", "RBS", "RP"), "ADVERB"),
    **dict.fromkeys(("VBZ", "VBP", "VBD", "MD"), "FINITE"),
    **{"VBN": "PARTICIPLE", "VBG": "GERUND", "VB": "VERB", "IN": "PREPOSITION", "CD": "NUMBER"},
}
_COARSE_TAG_BY_OOV_NAME = {"year": "NUMBER", "number": "NUMBER", "mark": "MARK"}
# Classes whose coarse tag depends on the context: those with a verb's POS tag, and some in classes.txt.
_AMBIGUOUS_CLASS = re.compile(
    "VB|/(FINITE|VERB|PARTICIPLE|GERUND)|^(show|seen|improved|thought|suspected|resolved|excluded|change)$"
)


class WordClass(NamedTuple):
    name: str
    coarse_tag: str  # a name in `coarse_tags`


def read_listed_classes() -> dict[str, WordClass]:
    """Return the class of each word in classes.txt."""
    content = (MODEL_DIRECTORY / "classes.txt").read_text("utf-8")
    lines = re.findall(r"^([\w-]+) ([A-Z]+): (.*(?:\n .*)*)", content, re.MULTILINE)
    return {word: WordClass(name, tag) for name, tag, words in lines for word in words.split()}


def derive_word_class(pos_counts: Counter[str]) -> WordClass:
    """Return a class named by the most frequent POS tag and, if it is frequent too, the second."""
    merged: Counter[str] = Counter()
    for pos, count in pos_counts.items():
        merged[pos if pos in _COARSE_TAG_BY_POS and pos not in ("NNP", "FW") else "NN"] += count
    (first, _), *others = merged.most_common(2)
    tag = _COARSE_TAG_BY_POS[first]
    second = [
        _COARSE_TAG_BY_POS[pos] for pos, count in others if count > _MIN_SECOND_TAG_SHARE * merged.total()
    ]
    return WordClass("/".join([first, *(other for other in second if other != tag)]), tag)


def derive_suffix_classes(
    words: Iterable[str], pos_counts: Mapping[str, Counter[str]]
) -> dict[str, WordClass]:
    by_suffix: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for word in words:
        for length in SUFFIX_LENGTHS:
            if len(word) > length + 1 and pos_counts[word].total() < MAX_SUFFIX_WORD_COUNT:
                by_suffix[word[-length:]][pos_counts[word].most_common(1)[0][0]] += 1
    return {
        suffix: derive_word_class(counts)
        for suffix, counts in by_suffix.items()
        if counts.total() >= MIN_SUFFIX_WORDS
    }


def assign_clusters(sentences: Sequence[Sequence[str]], words: Sequence[str]) -> dict[str, int]:
    """Run k-means on the PPMI of each word's neighbours. `words` are in descending order of frequency."""
    word_ids = {word: index for index, word in enumerate(words)}
    stream = np.array([word_ids.get(word, -1) for sentence in sentences for word in (*sentence, ".", ".")])
    rows, columns, weights = [], [], []
    for block, (shift, weight) in enumerate(((1, 1.0), (-1, 1.0), (2, 0.5), (-2, 0.5))):
        neighbors = np.roll(stream, shift)
        is_counted = (stream >= 0) & (neighbors >= 0) & (neighbors < CONTEXT_WORD_COUNT)
        rows.append(stream[is_counted])
        columns.append(neighbors[is_counted] + block * CONTEXT_WORD_COUNT)
        weights.append(np.full(is_counted.sum(), weight))
    counts = coo_matrix((np.concatenate(weights), (np.concatenate(rows), np.concatenate(columns))))
    counts.sum_duplicates()
    word_totals, context_totals = (np.bincount(indexes, counts.data) for indexes in (counts.row, counts.col))
    context_shares = context_totals**0.75 / (context_totals**0.75).sum()
    counts.data = np.maximum(np.log(counts.data / word_totals[counts.row] / context_shares[counts.col]), 0)
    vectors, singular_values, _ = randomized_svd(normalize(counts.tocsr()), DIMENSIONS, random_state=0)
    clusters = KMeans(CLUSTER_COUNT, n_init=1, random_state=0).fit_predict(
        normalize(vectors * singular_values**0.5), sample_weight=np.log1p(word_totals)
    )
    return dict(zip(words, clusters.tolist(), strict=True))


def iter_tagged_sentences(data: Path) -> Iterable[TaggedSentence]:
    """Yield the treebanks with their gold tags, then the unlabelled notes with the tagger's."""
    for article in read_treebanks(data / "treebanks", join_hyphens=False):
        yield from ([(item.word, item.pos) for item in sentence] for sentence in article.sentences)
    texts = sorted({item.text for item in corpora.split_into_sentences(corpora.load_unlabeled_notes(data))})
    sentences = ([text[start:end] for start, end in find_word_spans(text, 0, len(text))] for text in texts)
    for batch in batched(sentences, _TAGGER_BATCH_SIZE, strict=False):
        group = [[word.lower() if word.isupper() else word for word in words] for words in batch]
        pos_tags = iter(load_shipped_tagger().tag(group).pos)
        yield from ([(word, next(pos_tags)) for word in words] for words in group)


def build_word_classes(tagged: Sequence[TaggedSentence]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the settings and arrays of the `words` bundle."""
    pos_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sentences = [["0" if word[0].isdigit() else word.lower() for word, _ in sentence] for sentence in tagged]
    for normalized, sentence in zip(sentences, tagged, strict=True):
        for word, (_, pos) in zip(normalized, sentence, strict=True):
            pos_counts[word][pos] += 1
    by_frequency = sorted(pos_counts, key=lambda word: (-pos_counts[word].total(), word))
    clustered = [word for word in by_frequency if pos_counts[word].total() >= MIN_CLUSTER_WORD_COUNT]
    clusters = assign_clusters(sentences, clustered)

    alphabetic = [word for word in by_frequency if re.fullmatch("[a-z]+", word)]
    listed = read_listed_classes()
    words = {word: derive_word_class(pos_counts[word]) for word in alphabetic if pos_counts[word].total() > 1}
    words |= listed
    suffixes = derive_suffix_classes(alphabetic, pos_counts)
    oov_classes = [WordClass(name, _COARSE_TAG_BY_OOV_NAME.get(name, "NOUN")) for name in OOV_KEYS]
    classes = [*oov_classes, *suffixes.values(), *words.values()]
    keys = [*OOV_KEYS.values(), *map(hash_suffix, suffixes), *hash_words(list(words)).tolist()]
    class_names = ["edge", *sorted({item.name for item in classes})]
    entries = pack_entries(
        np.array([class_names.index(item.name) for item in classes]),
        np.array([0] * (len(keys) - len(words)) + [1 + clusters.get(word, -1) for word in words]),
        np.array([getattr(coarse_tags, item.coarse_tag) for item in classes]),
    )
    lexicon = create_lexicon(np.array(keys, np.int64), entries)

    is_ambiguous = np.zeros(CLASS_COUNT, np.bool_)
    is_ambiguous[: len(class_names)] = [bool(_AMBIGUOUS_CLASS.search(name)) for name in class_names]
    coarse_tagged = [
        [(word, getattr(coarse_tags, _COARSE_TAG_BY_POS.get(pos, "MARK"))) for word, pos in sentence]
        for sentence in tagged
    ]
    settings, arrays = fit_tag_weights(lexicon, is_ambiguous, coarse_tagged).export()
    settings["written_classes"] = sorted({class_names.index(item.name) for item in listed.values()})
    return settings, {"keys": lexicon.keys, "entries": entries, **arrays}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds treebanks and mtsamples")
    settings, arrays = build_word_classes(list(iter_tagged_sentences(parser.parse_args().data)))
    write_bundle(MODEL_DIRECTORY, "words", settings, arrays)
    print(f"{len(arrays['keys']):,} words and suffixes")


if __name__ == "__main__":
    main()
