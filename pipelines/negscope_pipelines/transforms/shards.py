"""The Beam graph of a job: Read, the model's stages, and WriteShard.

One element is one shard, so the graph depends on neither fusion nor the order of elements.
"""

from collections.abc import Iterator

import apache_beam as beam
from apache_beam.metrics import Metrics

from negscope_pipelines.config import Job
from negscope_pipelines.monitoring.redaction import redact_exceptions
from negscope_pipelines.output.commit import commit_shard
from negscope_pipelines.planning.units import WorkUnit
from negscope_pipelines.transforms.in_process import process_unit
from negscope_pipelines.transforms.read import read_unit
from negscope_pipelines.transforms.stages import BatchElement, create_stage_steps


class AnnotateUnits(beam.PTransform):
    """From work units to the names of committed shards."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def create_steps(self) -> list[beam.PTransform]:
        return [
            "Read" >> beam.ParDo(_ReadFn(self._job)),
            *create_stage_steps(self._job.model, self._job.gold_cues),
            "WriteShard" >> beam.ParDo(_WriteShardFn(self._job)),
        ]

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        for step in self.create_steps():
            elements |= step
        return elements


class ProcessUnitFn(beam.DoFn):
    """All of `AnnotateUnits` in one step, for Dask, which keeps the output of every step in memory."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(self, unit: WorkUnit) -> Iterator[str]:
        with redact_exceptions():
            yield from (manifest.name for manifest in process_unit(unit, self._job))


class _ReadFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def process(self, unit: WorkUnit) -> Iterator[BatchElement]:
        with redact_exceptions():
            for shard, documents in read_unit(unit, self._job):
                yield BatchElement.from_documents(documents, shard)


class _WriteShardFn(beam.DoFn):
    """Idempotent: a retried element replaces its shard with the same bytes."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def process(self, element: BatchElement) -> Iterator[str]:
        with redact_exceptions():
            manifest = commit_shard(self._job, element.metadata, element.batches)
        counts = {key: count for key, count in manifest.counts.items() if not key.startswith("cue/")}
        counts |= {"annotated": manifest.annotated_count, "rejected": manifest.rejected_count, "shards": 1}
        for name, count in counts.items():
            Metrics.counter("negscope", name).inc(count)
        yield manifest.name
