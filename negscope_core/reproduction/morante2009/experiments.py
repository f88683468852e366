"""Section 6's experiments on one split: train once, then score each variant on the same test documents."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.evaluate.compare import compare_batch
from negscope_core.learn.tagger import load_shipped_tagger
from negscope_core.model import Model
from negscope_core.reproduction.morante2009.baselines import FixedLength, ListedCues, ToPunctuation
from negscope_core.reproduction.morante2009.measures import compute_statistics, count_tokens
from negscope_core.systems import System
from negscope_core.systems.morante2009.scopes import CLASSIFIER_NAMES, Metalearner, SingleClassifier
from negscope_core.systems.morante2009.sentences import find_nouns_and_verbs
from negscope_core.systems.morante2009.system import MoranteSystem
from negscope_core.text.sentences import split_batch
from negscope_core.training.fast.fitting import fit_system

Results = dict[str, dict[str, Any]]  # JSON counts, by variant


def evaluate_paper_system(training: Sequence[Document], test: Sequence[Document]) -> Results:
    system = MoranteSystem.train(training)
    classifiers = cast(Metalearner, system.scope_finders[0]).classifiers
    fixed_length = FixedLength(round(compute_statistics(training)["Average length to the right"]))
    variants = {
        "metalearner": system,
        **{n: replace(system, scope_finders=[SingleClassifier(classifiers, n)]) for n in CLASSIFIER_NAMES},
        "word list": replace(system, cue_finders=[ListedCues()], scope_finders=[fixed_length]),
        "fixed length": replace(system, scope_finders=[fixed_length]),
        "to punctuation": replace(system, scope_finders=[ToPunctuation()]),
    }
    return _score_variants(variants, test, also_with_gold_cues=["metalearner", *CLASSIFIER_NAMES])


def evaluate_fast_system(training: Sequence[Document], test: Sequence[Document]) -> Results:
    system = fit_system(training)  # no table shows confidence
    return _score_variants({"fast": system}, test, also_with_gold_cues=["fast"])


def get_gold_cue_variant(variant: str) -> str:
    return f"{variant}, gold cues"


def _score_variants(
    variants: Mapping[str, System], test: Sequence[Document], also_with_gold_cues: Sequence[str]
) -> Results:
    batch = Batch.from_documents(test)
    split_batch(batch)
    content_tokens = find_nouns_and_verbs(load_shipped_tagger(), batch)
    results = {}
    for name, gold_cues in [*((name, False) for name in variants), *((n, True) for n in also_with_gold_cues)]:
        model = Model(variants[name])
        batch = model.run(test, gold_cues)
        results[get_gold_cue_variant(name) if gold_cues else name] = {
            "counts": compare_batch(model, batch, (), lambda _: content_tokens).to_dict(),
            "tokens": count_tokens(batch),
        }
    return results
