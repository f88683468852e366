"""RIPPER (Cohen 1995) for two classes, with set-valued features (Cohen 1996).

An example is a set of item ids, and a rule is a list of items that an example must all hold. So a nominal
feature gives one item for its value, a set-valued feature one for each member, and a number one for each
threshold that it passes.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import accumulate
from math import log2
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.jit import kernel

Conditions = tuple[int, ...]
Bitset = int  # a set of examples, one bit each

GROW_FRACTION = 2 / 3
MAX_EXTRA_BITS = 64  # adding rules stops this far above the shortest description so far
REDUNDANCY = 0.5  # Cohen's discount on the length of a rule, since items are redundant


class Rule(NamedTuple):
    conditions: Conditions
    # The training examples that this rule covers and no earlier rule does.
    positives: int
    negatives: int


def fit_ripper(items: Array, bounds: Array, positive: Array, passes: int = 2, seed: int = 0) -> list[Rule]:
    """Learn rules for the positive class, with `passes` rounds of optimisation.

    items: int32 (all items,), small ids with no repeat inside an example; bounds: int (examples + 1,),
    where each example starts in `items`; positive: bool (examples,).
    """
    search = _RuleSearch(items, bounds, positive, seed)
    rules = search.add_rules([])
    for _ in range(passes):
        rules = search.add_rules(search.optimize_rules(rules))
    fitted_rules, uncovered = [], search.all_examples
    for rule in rules:
        fitted_rules.append(Rule(rule, *search.count_classes(search.get_coverage(rule) & uncovered)))
        uncovered &= ~search.get_coverage(rule)
    return fitted_rules


class _RuleSearch:
    """The steps of RIPPER over one training set."""

    def __init__(self, items: Array, bounds: Array, positive: Array, seed: int) -> None:
        self.items, self.bounds, self.is_positive = items, bounds.astype(np.int64), positive
        self.size = len(positive)
        self.all_examples: Bitset = (1 << self.size) - 1
        self.positive = _to_bitset(positive)
        self.positive_count = self.positive.bit_count()
        self.rng = np.random.default_rng(seed)
        frequencies = np.bincount(items, minlength=1)
        self.id_count, self.condition_count = len(frequencies), int(np.count_nonzero(frequencies))
        self._examples_by_item: dict[int, Bitset] = {}
        self._coverage_by_rule: dict[Conditions, Bitset] = {}

    def add_rules(self, rules: list[Conditions]) -> list[Conditions]:
        """IREP*: grow and prune rules for the positives left, until the description gets too long."""
        rules = list(rules)
        covered = self.get_union_coverage(rules)
        theory_length = sum(map(self.compute_rule_length, rules))
        min_length = theory_length + self.compute_exceptions_length(covered)
        while self.positive & ~covered:
            growing, pruning = self.split_examples(self.all_examples & ~covered)
            rule = self.prune_for_precision(self.grow_rule((), growing), pruning)
            positives, negatives = self.count_classes(self.get_coverage(rule) & ~covered)
            if not rule or positives <= negatives:
                break
            rules.append(rule)
            covered |= self.get_coverage(rule)
            theory_length += self.compute_rule_length(rule)
            length = theory_length + self.compute_exceptions_length(covered)
            if length > min_length + MAX_EXTRA_BITS:
                break
            min_length = min(min_length, length)
        return self.compress_rules(rules)[0]

    def optimize_rules(self, rules: list[Conditions]) -> list[Conditions]:
        """Replace each rule by the shortest of itself, a regrown replacement and a revision grown from it."""
        rules = list(rules)
        for index, rule in enumerate(rules):
            before, after = rules[:index], rules[index + 1 :]
            growing, pruning = self.split_examples(self.all_examples & ~self.get_union_coverage(before))
            pruning &= ~self.get_union_coverage(after)  # no change to this rule alters those examples' class
            candidates = [
                self.prune_for_accuracy(self.grow_rule(start, growing), pruning) for start in ((), rule)
            ]
            variants = list(dict.fromkeys(variant for variant in (rule, *candidates) if variant))
            if len(variants) > 1:
                rules[index] = min(
                    variants, key=lambda variant: self.compress_rules([*before, variant, *after])[1]
                )
        return rules

    def split_examples(self, examples: Bitset) -> tuple[Bitset, Bitset]:
        """Return a random stratified split into a growing set and a pruning set."""
        chosen = np.zeros(self.size, np.bool_)
        for one_class in (examples & self.positive, examples & ~self.positive):
            indexes = self._to_indexes(one_class)
            count = int(np.ceil(len(indexes) * GROW_FRACTION))
            chosen[self.rng.choice(indexes, count, replace=False, shuffle=False)] = True
        growing = _to_bitset(chosen)
        return growing, examples & ~growing

    def grow_rule(self, start: Conditions, growing: Bitset) -> Conditions:
        covered = self._to_indexes(growing & self.get_coverage(start))
        return (
            *start,
            *_grow_conditions(self.items, self.bounds, self.is_positive, covered, self.id_count).tolist(),
        )

    def prune_for_precision(self, rule: Conditions, pruning: Bitset) -> Conditions:
        """Return the shortest prefix of `rule` with the best Laplace-corrected precision."""
        values = [(p + 1) / (p + n + 2) for p, n in self._count_prefix_classes(rule, pruning)]
        # With no positive to judge by, covering nothing would look best.
        return rule[: values.index(max(values)) + 1] if rule and pruning & self.positive else rule

    def prune_for_accuracy(self, rule: Conditions, pruning: Bitset) -> Conditions:
        """Return the shortest prefix of `rule` with the fewest errors."""
        values = [p - n for p, n in self._count_prefix_classes(rule, pruning)]
        return rule[: values.index(max(values)) + 1] if rule else rule

    def compress_rules(self, rules: list[Conditions]) -> tuple[list[Conditions], float]:
        """Delete, last to first, the rules that lengthen the description. Return the rest and its length."""
        earlier = list(accumulate(map(self.get_coverage, rules), or_, initial=0))
        exceptions = self.compute_exceptions_length(earlier.pop())
        kept: list[Conditions] = []
        later: Bitset = 0
        for rule in reversed(rules):
            without = self.compute_exceptions_length(earlier.pop() | later)
            if without < exceptions + self.compute_rule_length(rule):
                exceptions = without
            else:
                kept.append(rule)
                later |= self.get_coverage(rule)
        return kept[::-1], exceptions + sum(map(self.compute_rule_length, kept))

    def compute_rule_length(self, rule: Conditions) -> float:
        """Return the bits that encode the number of conditions and their identities."""
        count = len(rule)
        count_bits = log2(count) + 2 * log2(log2(count)) if count > 1 else 0
        probability = count / self.condition_count
        return REDUNDANCY * (count_bits + _compute_subset_length(self.condition_count, count, probability))

    def compute_exceptions_length(self, covered: Bitset) -> float:
        """Return the bits that encode the errors (Quinlan 1995); half are expected on the larger side."""
        true_positives, false_positives = self.count_classes(covered)
        inside = true_positives + false_positives
        sides = [(inside, false_positives), (self.size - inside, self.positive_count - true_positives)]
        (small, small_errors), (large, large_errors) = sorted(sides)
        return (
            log2(self.size + 1)
            + _compute_subset_length(large, large_errors, (small_errors + large_errors) / 2 / max(large, 1))
            + _compute_subset_length(small, small_errors, small_errors / max(small, 1))
        )

    def count_classes(self, examples: Bitset) -> tuple[int, int]:
        positives = (examples & self.positive).bit_count()
        return positives, examples.bit_count() - positives

    def get_coverage(self, rule: Conditions) -> Bitset:
        if rule not in self._coverage_by_rule:
            self._coverage_by_rule[rule] = reduce(and_, map(self._get_item_examples, rule), self.all_examples)
        return self._coverage_by_rule[rule]

    def get_union_coverage(self, rules: Sequence[Conditions]) -> Bitset:
        return reduce(or_, map(self.get_coverage, rules), 0)

    def _count_prefix_classes(self, rule: Conditions, examples: Bitset) -> Iterable[tuple[int, int]]:
        for item in rule:
            examples &= self._get_item_examples(item)
            yield self.count_classes(examples)

    def _get_item_examples(self, item: int) -> Bitset:
        if item not in self._examples_by_item:
            has_item = np.zeros(self.size, np.bool_)
            has_item[np.searchsorted(self.bounds, np.flatnonzero(self.items == item), side="right") - 1] = (
                True
            )
            self._examples_by_item[item] = _to_bitset(has_item)
        return self._examples_by_item[item]

    def _to_indexes(self, examples: Bitset) -> Array:
        packed = np.frombuffer(examples.to_bytes((self.size + 7) // 8, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(np.bool_))


def _to_bitset(flags: Array) -> Bitset:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _compute_subset_length(size: int, chosen: int, probability: float) -> float:
    """Return the bits that encode `chosen` of `size` elements, each with the given `probability`."""
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return -chosen * log2(probability) - (size - chosen) * log2(1 - probability)


@kernel
def _grow_conditions(items: Array, bounds: Array, positive: Array, covered: Array, id_count: int) -> Array:
    """Add the item with the most FOIL gain until no negative is covered or no item gains.

    covered: int64 (examples,), the growing examples that the rule covers so far; it is overwritten.
    """
    counts = np.empty((2, id_count), np.int32)
    conditions = np.empty(id_count, np.int32)
    length, size = 0, len(covered)
    while True:
        counts[:] = 0
        positives = 0
        for index in range(size):
            example = covered[index]
            side = 1 if positive[example] else 0
            positives += side
            for offset in range(bounds[example], bounds[example + 1]):
                counts[side, items[offset]] += 1
        if positives == 0 or positives == size:
            break
        information = np.log2(positives / size)
        best, best_gain = -1, 1e-9
        for item in range(id_count):
            positive_count = counts[1, item]
            if -positive_count * information > best_gain:  # upper bound on the gain
                gain = positive_count * (
                    np.log2(positive_count / (positive_count + counts[0, item])) - information
                )
                if gain > best_gain:
                    best, best_gain = item, gain
        if best < 0:
            break
        conditions[length] = best
        length += 1
        remaining = 0
        for index in range(size):
            example = covered[index]
            for offset in range(bounds[example], bounds[example + 1]):
                if items[offset] == best:
                    covered[remaining] = example
                    remaining += 1
                    break
        size = remaining
    return conditions[:length]
