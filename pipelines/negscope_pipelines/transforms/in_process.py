"""The pipeline's steps as plain calls, without Beam."""

import time
from collections.abc import Iterator

from negscope_core.data.batch import Batch, batch_documents
from negscope_core.data.records import Document
from negscope_pipelines.config import Job
from negscope_pipelines.output.commit import commit_shard, render_batches
from negscope_pipelines.output.manifests import ShardManifest
from negscope_pipelines.planning.units import WorkUnit
from negscope_pipelines.transforms.read import read_unit

_MEASUREMENT_SECONDS = 0.5


def process_unit(unit: WorkUnit, job: Job) -> Iterator[ShardManifest]:
    """Yield the manifest of each shard once it is committed."""
    for shard, documents in read_unit(unit, job):
        yield commit_shard(job, shard, _annotate_documents(documents, job))


def load_kernels(job: Job, includes_markup: bool = False) -> None:
    """Compile or load the model's kernels now, so that each worker does not have to.

    The markup decoders add a sixth to the compilation, and a small job may never need them.
    """
    text = "Denies chest pain or fever.\nFamily history: stroke" + " &amp; gout" * includes_markup
    document = Document("", text, [{"start": 7, "end": 17}], annotations=[])
    render_batches(job, _annotate_documents([document], job))


def measure_seconds_per_character(units: list[WorkUnit], job: Job) -> float:
    """Time the first notes of `units`. Nothing is written."""
    read_seconds = annotate_seconds = 0.0
    read_characters = annotated_characters = 0
    start_time = time.perf_counter()
    for _, documents in (shard for unit in units for shard in read_unit(unit, job)):
        read_seconds = time.perf_counter() - start_time - annotate_seconds
        read_characters += sum(len(document.text) + 1 for document in documents)
        for batch in _annotate_documents(documents, job):
            render_batches(job, [batch])
            annotated_characters += sum(len(document.text) + 1 for document in batch.documents)
            annotate_seconds = time.perf_counter() - start_time - read_seconds
            if annotate_seconds > _MEASUREMENT_SECONDS:
                break
        if read_seconds + annotate_seconds > _MEASUREMENT_SECONDS:
            break
    return read_seconds / max(read_characters, 1) + annotate_seconds / max(annotated_characters, 1)


def _annotate_documents(documents: list[Document], job: Job) -> Iterator[Batch]:
    model = job.model.load()
    return (model.run(group, job.gold_cues) for group in batch_documents(documents))
