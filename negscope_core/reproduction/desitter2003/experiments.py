"""The cross-validated runs behind the tables. Each trains on one fold and counts on its test postings."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from negscope_core.corpora.folds import get_note_id, split_folds
from negscope_core.data.records import Document
from negscope_core.evaluate.operators import OperatorCounts, count_operators
from negscope_core.model import Model
from negscope_core.systems import System
from negscope_core.systems.desitter2003.fillers import collect_slots
from negscope_core.systems.desitter2003.system import DeSitterSystem

FOLD_COUNT, RARE_SLOT_FOLD_COUNT = 10, 5
MIN_FILLER_COUNT = 50  # a slot with fewer fillers than this is rare
BEST_SENTENCE_COUNTS = (1, 2, 3, None)

train_as_published = partial(DeSitterSystem.train, features="class-before", filler_sentences_only=True)


@dataclass(frozen=True, slots=True)
class Experiments:
    documents: Sequence[Document]
    workers: int

    def count_by_fold(
        self, train: Callable[[Sequence[Document]], System], group: Callable[[Document], str] = get_note_id
    ) -> list[OperatorCounts]:
        return self._map_folds(partial(_train_and_count, train), FOLD_COUNT, group)

    def count_total(self, train: Callable[[Sequence[Document]], System]) -> OperatorCounts:
        return sum(self.count_by_fold(train), Counter())

    def count_published_system(self) -> dict[int | None, OperatorCounts]:
        """Every slot's counts, for each number of best sentences."""
        fillers = Counter(item.kind for document in self.documents for item in document.annotations or ())
        totals: dict[int | None, OperatorCounts] = {best: Counter() for best in BEST_SENTENCE_COUNTS}
        for k, rare in ((FOLD_COUNT, False), (RARE_SLOT_FOLD_COUNT, True)):
            if slots := [
                slot for slot in collect_slots(self.documents) if (fillers[slot] < MIN_FILLER_COUNT) == rare
            ]:
                for fold in self._map_folds(partial(_count_for_each_best, slots), k, get_note_id):
                    for best, counts in zip(BEST_SENTENCE_COUNTS, fold, strict=True):
                        totals[best] += counts
        return totals

    def _map_folds(self, run: Callable[..., object], k: int, group: Callable[[Document], str]) -> list:
        from sklearn.utils.parallel import Parallel, delayed

        return Parallel(self.workers)(delayed(run)(*fold) for fold in split_folds(self.documents, k, group))


def count_fillers(
    system: System, test: Sequence[Document], slots: Sequence[str] | None = None
) -> OperatorCounts:
    """Run a system as any model runs, and count for `slots`, by default all that the test documents have."""
    batch = Model(system).run(test)
    counts: OperatorCounts = Counter()
    for document, predicted in zip(
        test, batch.unpack_annotations(batch.annotations, system.kinds, False), strict=True
    ):
        gold = [item for item in document.annotations or () if slots is None or item.kind in slots]
        counts.update(count_operators(document.text, gold, predicted))
    return counts


def _train_and_count(
    train: Callable[[Sequence[Document]], System], training: Sequence[Document], test: Sequence[Document]
) -> OperatorCounts:
    return count_fillers(train(training), test)


def _count_for_each_best(
    slots: Sequence[str], training: Sequence[Document], test: Sequence[Document]
) -> list[OperatorCounts]:
    system = train_as_published(training, slots=slots)
    return [count_fillers(replace(system, best=best), test, slots) for best in BEST_SENTENCE_COUNTS]
