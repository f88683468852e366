"""Evaluation without a pipeline, for tuning and cross-validation: `score(evaluate(model, documents))`."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from negscope_core.corpora.folds import split_folds
from negscope_core.data.batch import batch_documents
from negscope_core.data.records import Document
from negscope_core.evaluate.compare import NounsAndVerbs, compare_batch
from negscope_core.evaluate.counts import Counts
from negscope_core.evaluate.operators import PAPER_OPERATORS, Operator
from negscope_core.model import Model
from negscope_core.systems import System


def evaluate(
    model: Model,
    documents: Iterable[Document],
    gold_cues: bool = False,
    operators: Sequence[Operator] = PAPER_OPERATORS,
    nouns_and_verbs: NounsAndVerbs | None = None,
) -> Counts:
    """Annotate gold documents and compare with their labels. PCS-2 requires `nouns_and_verbs`."""
    counts = Counts()
    for group in batch_documents(documents):
        counts += compare_batch(model, model.run(group, gold_cues), operators, nouns_and_verbs)
    return counts


def cross_validate(
    train: Callable[[Sequence[Document]], System],
    documents: Sequence[Document],
    k: int,
    gold_cues: bool = False,
) -> Counts:
    """Return the sum of the counts of `k` folds, split by note."""
    return sum((evaluate(*fold, gold_cues) for fold in train_fold_models(train, documents, k)), Counts())


def train_fold_models(
    train: Callable[[Sequence[Document]], System],
    documents: Sequence[Document],
    k: int,
    map_function: Callable[..., Iterable[System]] = map,
) -> Iterator[tuple[Model, list[Document]]]:
    """Yield each fold's model with its held-out documents. `map_function` may train in parallel."""
    folds = split_folds(documents, k)
    systems = map_function(train, [training for training, _ in folds])
    for system, (_, test) in zip(systems, folds, strict=True):
        yield Model(system), test
