"""Double classification as a system: its options, training, stages and printed rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import indent
from typing import Any, ClassVar, Self

import numpy as np

from negscope_core.data.batch import Array, Batch
from negscope_core.data.records import Document
from negscope_core.errors import UsageError
from negscope_core.learn.ripper import Rule
from negscope_core.systems.desitter2003.fillers import (
    build_filler_mask,
    collect_slots,
    locate_gold_fillers,
    to_annotations,
)
from negscope_core.systems.desitter2003.sentence_filter import (
    SentenceFilter,
    get_document_indexes,
    mark_relevant_sentences,
    merge_split_sentences,
    select_best_sentences,
    set_kept_sentences,
)
from negscope_core.systems.desitter2003.word_rules import RuleArrays, apply_rules, learn_rules, pack_rules
from negscope_core.systems.desitter2003.words import VARIANTS, describe_item, read_words
from negscope_core.text.sentences import split_batch


@dataclass
class DeSitterSystem:
    name: ClassVar[str] = "desitter2003"
    stores_words: ClassVar[bool] = True

    kinds: tuple[str, ...]
    features: str
    best: int | None
    sentence_filter: SentenceFilter | None
    rules: list[list[Rule]]  # for each kind
    conditions: dict[int, str]  # how each item that a rule tests is printed
    has_targets: bool = False
    cue_words: tuple[str, ...] = ()

    @classmethod
    def train(
        cls,
        documents: Sequence[Document],
        features: str = "attributes",
        best: int | None = None,
        filler_sentences_only: bool = False,
        single_level: bool = False,
        slots: Sequence[str] | None = None,
    ) -> Self:
        """Learn a filter and rules for each of `slots`, by default every one in the documents.

        features: one of `VARIANTS`.
        best: pass on only this many of a document's relevant sentences.
        filler_sentences_only: hide the filter's false positives from the rules, as the paper seems to.
        single_level: the paper's baseline, with no filter.
        """
        if features not in VARIANTS:
            raise UsageError(
                f"there are no features called {features!r}; choose one of {', '.join(VARIANTS)}"
            )
        if best is not None and (best < 1 or single_level):
            raise UsageError(
                f"best={best}: the number of best sentences must be at least 1, and None with single_level"
            )
        kinds = tuple(slots or collect_slots(documents))
        batch = split_batch(Batch.from_documents(documents))
        tokens, sentences = batch.tokens, merge_split_sentences(batch.tokens, batch.sentences)
        if single_level:
            sentence_filter, examples = None, np.ones((len(kinds), len(sentences)), np.bool_)
        else:
            fillers = locate_gold_fillers(batch, kinds, tokens.start, tokens.end)
            examples = mark_relevant_sentences(
                build_filler_mask(fillers, len(kinds), len(tokens.start)), sentences
            )
            sentence_filter = SentenceFilter.fit(tokens, sentences, examples)
            if not filler_sentences_only:
                examples |= sentence_filter.compute_log_odds(tokens, sentences) > 0
        used = examples.any(axis=0)
        words, names = read_words(batch, sentences[used])
        inside = build_filler_mask(
            locate_gold_fillers(batch, kinds, words.start, words.end), len(kinds), len(words.start)
        )
        rules = [
            learn_rules(words, np.flatnonzero(examples[slot, used]), inside[slot], VARIANTS[features])
            for slot in range(len(kinds))
        ]
        tested = sorted({item for slot_rules in rules for rule in slot_rules for item in rule.conditions})
        return cls(
            kinds, features, best, sentence_filter, rules, {i: describe_item(i, names) for i in tested}
        )

    def filter_sentences(self, batch: Batch) -> None:
        sentences = merge_split_sentences(batch.tokens, batch.sentences)
        if self.sentence_filter is None:
            filter_probability = np.ones((len(self.kinds), len(sentences)), np.float32)
        else:
            log_odds = self.sentence_filter.compute_log_odds(batch.tokens, sentences)
            passed = select_best_sentences(log_odds, get_document_indexes(batch.tokens, sentences), self.best)
            filter_probability = passed / (1 + np.exp(-log_odds.clip(0, 30)))
        kept = filter_probability.max(axis=0) > 0
        set_kept_sentences(batch, sentences, kept)
        batch.system_state = sentences[kept], np.ascontiguousarray(filter_probability[:, kept])

    def detect_cues(self, batch: Batch) -> None:
        """Fillers have no cues."""

    def tag_scopes(self, batch: Batch) -> None:
        sentences, filter_probability = batch.system_state
        words, _ = read_words(batch, sentences)
        fillers, confidence = apply_rules(
            words, filter_probability, self._rule_arrays, VARIANTS[self.features]
        )
        batch.annotations = to_annotations(batch, fillers, confidence, words.start, words.end)

    def hypothesis(self, slot: str) -> str:
        """A slot's rules, as in the paper's Figure 2."""
        rules = self.rules[self.kinds.index(slot)]
        lines = [f"i :- {', '.join(self.conditions[item] for item in rule.conditions)}." for rule in rules]
        return "\n".join([*lines, "default o."])

    def card_section(self) -> str:
        """Every slot's rules, for the model card."""
        # Indented, since no word of the training text can end such a block as it could a fenced one.
        slots = [f"### {slot}\n\n{indent(self.hypothesis(slot), '    ')}" for slot in self.kinds]
        return "\n\n".join(["## Rules", "A word is in a filler (`i`) if it meets any rule in full.", *slots])

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        item_indexes = {item: number for number, item in enumerate(self.conditions)}
        settings = {
            "kinds": list(self.kinds),
            "features": self.features,
            "best": self.best,
            "conditions": list(self.conditions.values()),
            "rules": [
                [[[item_indexes[item] for item in rule.conditions], *rule[1:]] for rule in rules]
                for rules in self.rules
            ],
        }
        arrays = {} if self.sentence_filter is None else self.sentence_filter.export()
        return settings, arrays | {"items": np.array(list(self.conditions), np.int64)}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        items = arrays["items"].tolist()
        return cls(
            tuple(settings["kinds"]),
            settings["features"],
            settings["best"],
            SentenceFilter.restore(arrays) if "filter.weights" in arrays else None,
            [
                [Rule(tuple(items[number] for number in numbers), *counts) for numbers, *counts in rules]
                for rules in settings["rules"]
            ],
            dict(zip(items, settings["conditions"], strict=True)),
        )

    @cached_property
    def _rule_arrays(self) -> RuleArrays:
        return pack_rules(self.rules)
