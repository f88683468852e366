"""Write evaluation.json from the counts that a run's scorer left in its shard manifests."""

from dataclasses import asdict
from typing import Any

from negscope_core.corpora.gold import Corpus
from negscope_core.evaluate.counts import Counts
from negscope_core.evaluate.scores import score
from negscope_core.storage import filesystem
from negscope_pipelines.config import Job
from negscope_pipelines.output.json_files import write_json
from negscope_pipelines.output.layout import EVALUATION_FILE
from negscope_pipelines.output.summary import RunResult

_MAX_LISTED_PROBLEMS = 100


def write_evaluation(result: RunResult, job: Job, corpus: Corpus) -> dict[str, Any]:
    first_problems = [asdict(problem) for problem in corpus.problems[:_MAX_LISTED_PROBLEMS]]
    evaluation = {
        "run": result.summary["run"],
        "model": {key: result.summary["model"][key] for key in ("name", "hash")},
        "gold_cues": job.gold_cues,
        "gold_problems": {"count": len(corpus.problems), "first": first_problems},
        **score(Counts.from_dict(result.scores), intervals=True),
    }
    write_json(f"{filesystem.make_absolute(job.output_directory)}/{EVALUATION_FILE}", evaluation)
    return evaluation
