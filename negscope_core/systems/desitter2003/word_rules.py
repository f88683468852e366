"""The second loop (section 2.2): for each slot, RIPPER's rules tag each word as in or out of a filler."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import inline_kernel, kernel
from negscope_core.learn.ripper import Rule, fit_ripper
from negscope_core.systems.desitter2003.fillers import expand_ranges
from negscope_core.systems.desitter2003.words import (
    MAX_ITEMS,
    Features,
    Words,
    build_training_examples,
    get_class_item,
    write_items,
)
from negscope_core.text.hashing import create_hash_table, index_keys, lookup_key


def learn_rules(words: Words, sentences: Array, inside: Array, features: Features) -> list[Rule]:
    """Rules whose conditions are items. sentences: int (n,), those to learn from; inside: bool (words,)."""
    items, bounds = build_training_examples(words, sentences, inside, features)
    distinct, ids = np.unique(items, return_inverse=True)
    examples, _ = expand_ranges(np.stack([words.bounds[sentences], words.bounds[sentences + 1]], axis=1))
    rules = fit_ripper(ids.astype(np.int32), bounds, inside[examples])
    return [rule._replace(conditions=tuple(distinct[list(rule.conditions)].tolist())) for rule in rules]


class RuleArrays(NamedTuple):
    """Every slot's rules, concatenated."""

    table: Array  # from an item that some rule tests to its number
    conditions: Array  # int64 (conditions,): those numbers
    rule_bounds: Array  # int64 (rules + 1,), among the conditions
    slot_bounds: Array  # int64 (slots + 1,), among the rules
    precision: Array  # float32 (rules,): on the training words, Laplace-corrected


def pack_rules(by_slot: Sequence[Sequence[Rule]]) -> RuleArrays:
    rules = [rule for slot_rules in by_slot for rule in slot_rules]
    items = [item for rule in rules for item in rule.conditions]
    distinct, conditions = np.unique(np.array(items, np.int64), return_inverse=True)
    table = create_hash_table(4 * len(distinct))
    index_keys(table, distinct)
    return RuleArrays(
        table,
        conditions,
        np.array([*accumulate((len(rule.conditions) for rule in rules), initial=0)]),
        np.array([*accumulate(map(len, by_slot), initial=0)]),
        np.array(
            [(rule.positives + 1) / (rule.positives + rule.negatives + 2) for rule in rules], np.float32
        ),
    )


@inline_kernel
def _mark_item(rules: RuleArrays, last_word_by_item: Array, item: int, word: int) -> None:
    last_word_by_item[lookup_key(rules.table, item)] = word  # an item that no rule tests has index -1


@inline_kernel
def _match_first_rule(rules: RuleArrays, slot: int, last_word_by_item: Array, word: int) -> float:
    """The precision of the slot's first rule whose items the word all holds, or 0."""
    for rule in range(rules.slot_bounds[slot], rules.slot_bounds[slot + 1]):
        condition, stop = rules.rule_bounds[rule], rules.rule_bounds[rule + 1]
        while condition < stop and last_word_by_item[rules.conditions[condition]] == word:
            condition += 1
        if condition == stop:
            return rules.precision[rule]
    return 0.0


@kernel
def apply_rules(
    words: Words, filter_probability: Array, rules: RuleArrays, features: Features
) -> tuple[Array, Array]:
    """The runs of words tagged in, as int64 (fillers, 3): slot, first word and stop; and their confidences.

    filter_probability: float32 (slots, sentences), 0 for a sentence that the filter dropped.
    """
    fillers = [0 for _ in range(0)]
    confidence = [0.0 for _ in range(0)]
    items = np.empty(MAX_ITEMS, np.int64)
    last_word_by_item = np.full(len(rules.conditions) + 1, -1)  # the last word that held each item
    length, total = np.zeros(len(filter_probability), np.int64), np.zeros(len(filter_probability))
    for sentence in range(len(words.bounds) - 1):
        stop = words.bounds[sentence + 1]
        for word in range(words.bounds[sentence], stop + 1):  # one step more, to close open fillers
            for index in range(write_items(words, sentence, word, features, items) if word < stop else 0):
                _mark_item(rules, last_word_by_item, items[index], word)
            for slot in range(len(filter_probability)):
                precision = 0.0
                if word < stop and filter_probability[slot, sentence] > 0:
                    _mark_item(rules, last_word_by_item, get_class_item(length[slot] > 0), word)
                    _mark_item(rules, last_word_by_item, get_class_item(length[slot] == 0), -1)
                    precision = _match_first_rule(rules, slot, last_word_by_item, word)
                if precision > 0:
                    length[slot] += 1
                    total[slot] += precision
                elif length[slot] > 0:
                    fillers.extend((slot, word - length[slot], word))
                    confidence.append(filter_probability[slot, sentence] * total[slot] / length[slot])
                    length[slot], total[slot] = 0, 0
    return np.array(fillers).reshape(-1, 3), np.array(confidence).astype(np.float32)
