"""A linear classifier that tells finite verbs from participles, nouns and adjectives, to find clause ends."""

from typing import NamedTuple

from negscope_core.data.batch import Array
from negscope_core.jit import as_uint64, inline_kernel
from negscope_core.systems.fast import coarse_tags
from negscope_core.systems.fast.feature_hashing import FEATURE_BITS, compile_feature_hasher
from negscope_core.systems.fast.lexicon import (
    get_coarse_tag,
    get_word_class,
    get_word_cluster,
    get_word_id,
    replace_coarse_tag,
)
from negscope_core.systems.fast.templates import Record, Templates, define_values

PREDICTED_TAGS = (
    coarse_tags.NOUN,
    coarse_tags.ADJECTIVE,
    coarse_tags.FINITE,
    coarse_tags.PARTICIPLE,
    coarse_tags.GERUND,
    coarse_tags.VERB,
)
TAG_FEATURE_BITS = 16
TAG_ID_SHIFT = FEATURE_BITS - TAG_FEATURE_BITS

# `anchor` is the word on the left or, if that is an adverb, the one before it.
TAG_VALUES = define_values(
    """
    zero word word_class after_verb anchor_word anchor_class anchor_tag
    left_cluster left_tag left2_tag right_class right_cluster right_tag right2_tag
    """
)

# Never edit these: bundles of 0.1.0 use them without recording them.
TAG_TEMPLATES_0_1_0: Templates = (
    (0, "zero word"),
    (1, "zero word_class anchor_class"),
    (2, "zero word_class right_class"),
    (3, "zero word_class anchor_tag right_tag"),
    (4, "zero word_class left2_tag left_tag"),
    (5, "zero word_class right_tag right2_tag"),
    (6, "zero word_class after_verb anchor_tag"),
    (7, "zero anchor_word"),
    (8, "zero left_cluster"),
    (9, "zero right_cluster"),
    (10, "zero word right_tag"),
)
TAG_TEMPLATES = TAG_TEMPLATES_0_1_0  # every supported template; new models use all
hash_tag_features = compile_feature_hasher(TAG_TEMPLATES, TAG_VALUES)


class TagModel(NamedTuple):
    columns: Array  # from `assign_columns`
    template_count: int
    is_ambiguous: Array  # bool (CLASS_COUNT,), by word class
    weights: Array  # int16 (2 ** TAG_FEATURE_BITS, len(PREDICTED_TAGS))


@inline_kernel
def extract_tag_values(values: Record, entries: Array, index: int, after_verb: bool) -> None:
    """Fill a TAG_VALUES record. entries: int64 (rows,), padded, with final tags before `index`."""
    entry, left, left2, right = entries[index], entries[index - 1], entries[index - 2], entries[index + 1]
    anchor = left2 if get_coarse_tag(left) == coarse_tags.ADVERB else left
    values.zero, values.after_verb = 0, after_verb
    values.word, values.word_class = get_word_id(entry), get_word_class(entry)
    values.anchor_word, values.anchor_class = get_word_id(anchor), get_word_class(anchor)
    values.anchor_tag, values.left2_tag = get_coarse_tag(anchor), get_coarse_tag(left2)
    values.left_cluster, values.left_tag = get_word_cluster(left), get_coarse_tag(left)
    values.right_class, values.right_cluster = get_word_class(right), get_word_cluster(right)
    values.right_tag, values.right2_tag = get_coarse_tag(right), get_coarse_tag(entries[index + 2])


@inline_kernel
def is_finite_verb(tag: int) -> bool:
    return (tag == coarse_tags.AUXILIARY) | (tag == coarse_tags.FINITE)


@inline_kernel
def update_after_verb(after_verb: bool, tag: int) -> bool:
    """Return whether the current clause has a finite verb, once a word with `tag` is added to it."""
    return is_finite_verb(tag) | after_verb & ((tag < coarse_tags.BUT) | (tag > coarse_tags.THAT))


@inline_kernel
def disambiguate_tags(
    model: TagModel, values: Record, ids: Array, entries: Array, first: int, stop: int
) -> None:
    """Predict each ambiguous word's tag in the sentence `first:stop` of entries: int64 (rows,), in place.

    `values`, a TAG_VALUES record, and ids: int32 (templates,) are buffers.
    """
    after_verb = False
    for row in range(first, stop):
        entry = entries[as_uint64(row)]
        if model.is_ambiguous[get_word_class(entry)]:
            extract_tag_values(values, entries, row, after_verb)
            hash_tag_features(values, model.columns, ids)
            best_tag, best_score = 0, -(1 << 30)
            for label in range(len(PREDICTED_TAGS)):
                score = 0
                for template in range(model.template_count):
                    score += model.weights[as_uint64(ids[template] >> TAG_ID_SHIFT), label]
                best_tag = PREDICTED_TAGS[label] if score > best_score else best_tag
                best_score = max(score, best_score)
            entries[row] = entry = replace_coarse_tag(entry, best_tag)
        after_verb = update_after_verb(after_verb, get_coarse_tag(entry))
