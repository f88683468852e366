"""The parameters of a run. They are small and picklable, because every worker gets a copy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from negscope_core.readers.source import ReadOptions
from negscope_pipelines.model_spec import ModelSpec

if TYPE_CHECKING:
    from negscope_core.data.batch import Batch
    from negscope_core.model import Model


@dataclass(frozen=True, slots=True)
class Job:
    """What to compute, and where to write it. `output.settings` lists the fields that a rerun must repeat."""

    output_directory: str
    model: ModelSpec = field(default_factory=ModelSpec)
    read_options: ReadOptions = field(default_factory=ReadOptions)
    snippets: bool = False
    overwrite: bool = False
    gold_cues: bool = False  # run `Model.use_gold_cues` instead of `detect_cues`
    # Called with each finished batch. Its values are summed, and stored in the shard manifests.
    scorer: Callable[[Model, Batch], Mapping[str, float]] | None = None
    scorer_key: str | None = None  # identifies `scorer` and its options in the settings
    run_id: str = ""  # set by the driver


@dataclass(frozen=True, slots=True)
class RunnerOptions:
    """Where a job runs. None of this changes its output."""

    runner: str = "local"
    worker_count: int | None = None  # None: every core, or every thread of a Dask cluster
    scheduler: str | None = None
    beam_options: tuple[str, ...] = ()
