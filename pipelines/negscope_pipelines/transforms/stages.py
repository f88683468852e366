"""The model's stages as Beam steps: FilterSentences, DetectCues, TagScopes and AssertMentions."""

import copyreg
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import orjson

from negscope_core.data.batch import Batch, batch_documents
from negscope_core.data.records import Document
from negscope_core.model import get_stage_names
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.monitoring.redaction import redact_exceptions


@dataclass(frozen=True, slots=True, repr=False)
class BatchElement:
    """The element of every stage. A stage emits a new one, with new batches and the same `metadata`."""

    batches: tuple[Batch, ...]
    metadata: Any

    @classmethod
    def from_documents(cls, documents: Iterable[Document], metadata: Any) -> BatchElement:
        return cls(tuple(map(Batch.from_documents, batch_documents(documents))), metadata)


class _BatchElementCoder(beam.coders.Coder):
    """Beam samples the size of elements, and would otherwise pickle a whole shard to measure it."""

    def encode(self, value: BatchElement) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def decode(self, encoded: bytes) -> BatchElement:
        return pickle.loads(encoded)

    def estimate_size(self, value: BatchElement) -> int:
        return 1 + sum(batch.chars.nbytes for batch in value.batches)

    def to_type_hint(self) -> type:
        return BatchElement


beam.coders.registry.register_coder(BatchElement, _BatchElementCoder)
# A kept value with a lone surrogate is a Fragment.
copyreg.pickle(orjson.Fragment, lambda fragment: (orjson.Fragment, (orjson.dumps(fragment),)))


class _StageFn(beam.DoFn):
    """Applies the `Model` method of this name. The model is loaded once in each process."""

    def __init__(self, model: ModelSpec, method_name: str) -> None:
        self._model = model
        self._method_name = method_name

    def setup(self) -> None:
        self._apply_stage = getattr(self._model.load(), self._method_name)

    def process(self, element: BatchElement) -> Iterator[BatchElement]:
        with redact_exceptions():
            batches = tuple(map(self._apply_stage, element.batches))
        yield BatchElement(batches, element.metadata)


def create_stage_steps(model: ModelSpec, gold_cues: bool = False) -> list[beam.PTransform]:
    """Return a labelled ParDo from BatchElement to BatchElement for each stage, in order."""
    return [
        name.title().replace("_", "") >> beam.ParDo(_StageFn(model, name))
        for name in get_stage_names(gold_cues)
    ]
