"""Count what a model got right in each batch of gold documents, while the pipeline annotates them."""

from dataclasses import dataclass, replace
from functools import partial

from negscope_core.data.batch import Batch
from negscope_core.evaluate.compare import compare_batch
from negscope_core.evaluate.operators import Operator
from negscope_core.model import Model
from negscope_core.version import __version__
from negscope_pipelines.config import Job


@dataclass(frozen=True, slots=True)
class Scorer:
    operators: tuple[Operator, ...]
    pcs2: bool

    def __call__(self, model: Model, batch: Batch) -> dict[str, int]:
        find_content_words = None
        if self.pcs2:
            from negscope_core.learn.tagger import load_shipped_tagger
            from negscope_core.systems.morante2009.sentences import find_nouns_and_verbs

            find_content_words = partial(find_nouns_and_verbs, load_shipped_tagger())
        return compare_batch(model, batch, self.operators, find_content_words).to_dict()

    def attach_to_job(self, job: Job) -> Job:
        measures = [operator.name for operator in self.operators] + ["PCS-2"] * self.pcs2
        return replace(job, scorer=self, scorer_key=f"evaluate {__version__}: {' '.join(measures)}")
