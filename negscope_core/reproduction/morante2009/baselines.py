"""The baselines of Morante and Daelemans (2009), and one more. Each replaces a finder in their system."""

from typing import NamedTuple

import numpy as np

from negscope_core.learn.symbols import hash_symbols
from negscope_core.systems.morante2009.cues import Cue
from negscope_core.systems.morante2009.instances import Instances
from negscope_core.systems.morante2009.scopes import Scopes
from negscope_core.systems.morante2009.sentences import TaggedSentences

PAPER_SIGNALS = (
    *("absence", "absent", "fail", "failure", "impossible", "instead of", "lack", "loss", "miss", "negative"),
    *("neither", "never", "no", "none", "nor", "not", "rather than", "unable", "with the exception of"),
    "without",
)
PUNCTUATION = (".", ",", ";", ":", "!", "?", "(", ")")


class ListedCues:
    """Section 6.1: wherever the lemmas spell one of the paper's twenty expressions, that is a cue."""

    def find(self, sentences: TaggedSentences) -> list[Cue]:
        cues: list[Cue] = []
        for expression in PAPER_SIGNALS:
            lemmas = hash_symbols(expression.split())
            matches = [
                sentences.layout.shift_values(sentences.lemma, i) == lemma for i, lemma in enumerate(lemmas)
            ]
            first = np.flatnonzero(np.all(matches, axis=0))
            spans = zip(
                sentences.start[first].tolist(), sentences.end[first + len(lemmas) - 1].tolist(), strict=True
            )
            cues += [(span,) for span in spans]
        return sorted(cues)


class FixedLength(NamedTuple):
    """Section 6.2: a scope is so many words from its signal on, or as many as the sentence has left."""

    words: int

    def find(self, instances: Instances) -> Scopes:
        end = np.minimum(instances.first + self.words, instances.sentences.layout.end[instances.first])
        return Scopes(instances.first, np.maximum(end - 1, instances.last))


class ToPunctuation:
    """A scope runs from its signal to the word before the next punctuation mark."""

    def find(self, instances: Instances) -> Scopes:
        sentences = instances.sentences
        stops = np.union1d(np.flatnonzero(sentences.has_lemma(PUNCTUATION)), sentences.layout.bounds)
        return Scopes(instances.first, stops[np.searchsorted(stops, instances.last, side="right")] - 1)
