"""Commit a new shard. Its manifest is written last, and the next run removes files that have none."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from negscope_core.data.records import Reject
from negscope_core.errors import OutputError
from negscope_pipelines.config import Job
from negscope_pipelines.output.manifests import ShardManifest
from negscope_pipelines.output.note_index import NoteIndex
from negscope_pipelines.output.settings import read_owner_run_id
from negscope_pipelines.output.shard_files import write_manifest, write_shard_file

if TYPE_CHECKING:
    from negscope_core.data.batch import Batch


@dataclass(frozen=True, slots=True, repr=False)
class PendingShard:
    """The parts of a shard that are known once its input has been read."""

    manifest: ShardManifest
    rejects: list[Reject]  # in the order of the manifest's sources
    index: NoteIndex


@dataclass(slots=True, repr=False)
class RenderedBatches:
    chunks: list[bytes] = field(default_factory=list)  # JSONL
    counts: Counter[str] = field(default_factory=Counter)
    scores: Counter[str] = field(default_factory=Counter)
    foreign_ids: dict[int, str] = field(default_factory=dict)  # of documents with no line, by their index


def render_batches(job: Job, batches: Iterable[Batch]) -> RenderedBatches:
    """Documents in another language than the model's are omitted, except in an evaluation."""
    from negscope_core.results.counts import count_batch

    model, rendered = job.model.load(), RenderedBatches()
    document_count = 0
    for batch in batches:
        first_document, document_count = document_count, document_count + len(batch.documents)
        if batch.foreign_documents and job.scorer is None:
            documents = dict(enumerate(batch.documents))
            for index in batch.foreign_documents:
                rendered.foreign_ids[first_document + index] = documents.pop(index).id
            if not documents:
                continue
            batch = model.run(list(documents.values()), job.gold_cues)
        rendered.chunks.append(model.render(batch, job.snippets))
        rendered.counts.update(count_batch(batch, model.kinds, model.system.cue_words))
        if job.scorer is not None:
            rendered.scores.update(job.scorer(model, batch))
    return rendered


def commit_shard(job: Job, shard: PendingShard, batches: Iterable[Batch]) -> ShardManifest:
    """Write `shard` with its finished `batches`, and return its manifest. Neither argument is changed."""
    rendered = render_batches(job, batches)
    if rendered.foreign_ids:
        shard = _reject_foreign_documents(shard, rendered.foreign_ids)
    if read_owner_run_id(job.output_directory) != job.run_id:
        raise OutputError(f"another run has taken over {job.output_directory}, or this worker cannot see it")
    manifest = replace(
        shard.manifest,
        counts={
            **shard.manifest.counts,
            **Counter(f"reject/{reject.reason}" for reject in shard.rejects),
            **rendered.counts,
        },
        scores=dict(rendered.scores),
        file_sizes={},
        file_digests={},
    )
    contents = {
        "rejects": [b"".join(map(_format_reject, shard.rejects))],
        "annotations": rendered.chunks,
        "index": [shard.index.tobytes()],
    }
    for kind, chunks in contents.items():
        write_shard_file(job.output_directory, manifest, kind, chunks)
    write_manifest(job.output_directory, manifest)
    return manifest


def _reject_foreign_documents(shard: PendingShard, foreign_ids: dict[int, str]) -> PendingShard:
    from negscope_core.text.language import FOREIGN_LANGUAGE

    sources, rejects = [], []
    for (source, lines), (_, reject_lines) in zip(
        shard.manifest.iter_line_ranges(), shard.manifest.iter_line_ranges("rejects"), strict=True
    ):
        ids = [foreign_ids[line] for line in lines if line in foreign_ids]
        rejects += shard.rejects[reject_lines.start : reject_lines.stop]
        rejects += (Reject(source.location, "note", FOREIGN_LANGUAGE, note_id) for note_id in ids)
        sources.append(
            replace(
                source, annotated_count=len(lines) - len(ids), rejected_count=len(reject_lines) + len(ids)
            )
        )
    return PendingShard(
        replace(shard.manifest, sources=sources), rejects, np.delete(shard.index, list(foreign_ids))
    )


def _format_reject(reject: Reject) -> bytes:
    id_field = {} if reject.id is None else {"id": reject.id}
    line = {"source": reject.source, "position": reject.position, **id_field, "reason": reject.reason}
    return json.dumps(line, separators=(",", ":")).encode() + b"\n"
