"""`Annotate`: negscope's stages as one step of a user's own Beam pipeline."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import xxhash
from apache_beam.metrics import Metrics
from apache_beam.utils.windowed_value import WindowedValue

from negscope_core.data.batch import BATCH_CHARS, Batch
from negscope_core.data.records import Document, Reject
from negscope_core.errors import UsageError
from negscope_core.readers import in_memory
from negscope_core.readers.fields import Fields
from negscope_core.readers.rows import MISSING, Rows, to_records
from negscope_core.readers.source import ReadOptions
from negscope_core.storage.filesystem import Location
from negscope_core.text.language import FOREIGN_LANGUAGE
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.monitoring.redaction import redact_exceptions
from negscope_pipelines.output.json_files import parse_json
from negscope_pipelines.transforms.stages import BatchElement, create_stage_steps

_OUTPUT_KEYS = ("id", "annotations", "mentions", "rejected")
_ELEMENT_OVERHEAD_CHARS = 64  # counted for each element, so that empty texts also fill the buffer


class Annotate(beam.PTransform):
    """From notes to output records: one dict for each element, with its timestamp, window and pane.

    An element is a dict or row with a text and perhaps an id and `mentions`, an (id, text) pair, or a text.
    One that cannot be annotated comes out as `{"id": ..., "rejected": reason}`. With `dead_letters`, the
    result is a pair of collections: the annotated records, and the rejects.
    """

    def __init__(
        self,
        model: Location = "clinical",
        *,
        terms: Location | None = None,
        concepts: Sequence[str] = (),
        rules: Location | None = None,
        text_field: str = "text",
        id_field: str = "id",
        keep: Sequence[str] = (),
        snippets: bool = False,
        mentions_only: bool = False,
        dead_letters: bool = False,
    ) -> None:
        super().__init__()
        keep = [keep] if isinstance(keep, str) else keep
        if reserved_names := [name for name in keep if name in _OUTPUT_KEYS]:
            raise UsageError(f"cannot keep {reserved_names[0]!r}: the output has a key of that name already")
        terms_file, rules_file = (None if path is None else os.fspath(path) for path in (terms, rules))
        self._model = ModelSpec(
            os.fspath(model),
            terms_file,
            rules_file,
            mentions_only=mentions_only,
            concepts=(concepts,) if isinstance(concepts, str) else tuple(concepts),
        ).pin_identity()
        self._fields = Fields(
            (("text", text_field),), id_field, tuple((name, name) for name in keep), "mentions"
        )
        self._snippets = snippets
        self._dead_letters = dead_letters

    def expand(self, notes: beam.PCollection) -> Any:
        elements = notes | "Batch" >> beam.ParDo(_BatchDocumentsFn(self._fields)).with_output_types(
            BatchElement
        )
        for step in create_stage_steps(self._model):
            elements |= step
        unbatch = beam.ParDo(_UnbatchRecordsFn(self._model, self._snippets)).with_output_types(dict[str, Any])
        records = elements | "Unbatch" >> unbatch
        if not self._dead_letters:
            return records
        # Filters, not tagged outputs, which Beam's Dask runner mixes up.
        return (
            records | "Annotated" >> beam.Filter(lambda record: "rejected" not in record),
            records | "Rejects" >> beam.Filter(lambda record: "rejected" in record),
        )


class _BatchDocumentsFn(beam.DoFn):
    """Batches within a bundle, so that no element waits for later input.

    The metadata has a WindowedValue for each input element: its Reject, or None if it is in the batches.
    """

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._text_field = fields.texts[0][1]

    def start_bundle(self) -> None:
        self._buffer: list[WindowedValue] = []
        self._buffer_size = 0

    def process(
        self,
        element: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
        pane: Any = beam.DoFn.PaneInfoParam,
    ) -> Iterator[Any]:
        row = self._convert_to_row(element)
        self._buffer.append(WindowedValue(row, timestamp, (window,), pane))
        text = row.get(self._text_field)
        self._buffer_size += _ELEMENT_OVERHEAD_CHARS + (len(text) if isinstance(text, str) else 0)
        if self._buffer_size >= BATCH_CHARS:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        buffer = self._buffer
        self.start_bundle()
        if buffer:
            with redact_exceptions():
                records = self._validate_rows([item.value for item in buffer])
                metadata = [
                    item.with_value(record if isinstance(record, Reject) else None)
                    for item, record in zip(buffer, records, strict=True)
                ]
                documents = [record for record in records if isinstance(record, Document)]
                element = BatchElement.from_documents(documents, metadata)
            # The earliest timestamp holds the watermark back for all of them.
            yield min(buffer, key=lambda item: item.timestamp_micros).with_value(element)

    def _convert_to_row(self, element: Any) -> Mapping[str, Any]:
        if isinstance(element, Mapping):
            return element
        if hasattr(element, "_asdict"):
            return element._asdict()
        if isinstance(element, tuple) and len(element) == 2:
            return {str(self._fields.id): element[0], self._text_field: element[1]}
        return {self._text_field: element}

    def _validate_rows(self, elements: list[Mapping[str, Any]]) -> list[Document | Reject]:
        columns = {name: [element.get(name) for element in elements] for name in self._fields.names}
        texts = columns[self._text_field] = [element.get(self._text_field, MISSING) for element in elements]

        def generate_id(row: int) -> str:
            return xxhash.xxh3_64_hexdigest(str(texts[row]).encode(errors="surrogatepass"))

        rows = Rows(in_memory.create_memory_source("text", []), len(elements), str, generate_id, columns)
        return to_records(rows, self._fields, ReadOptions())


class _UnbatchRecordsFn(beam.DoFn):
    def __init__(self, model: ModelSpec, snippets: bool) -> None:
        self._model = model
        self._snippets = snippets
        self._annotated_counter = Metrics.counter("negscope", "annotated")
        self._rejected_counter = Metrics.counter("negscope", "rejected")

    def process(self, element: BatchElement) -> Iterator[Any]:
        with redact_exceptions():
            records = iter([record for batch in element.batches for record in self._build_records(batch)])
        for item in element.metadata:
            reject = item.value
            record = {"id": reject.id, "rejected": reject.reason} if reject else next(records)
            (self._rejected_counter if "rejected" in record else self._annotated_counter).inc()
            yield item.with_value(record)

    def _build_records(self, batch: Batch) -> list[dict[str, Any]]:
        records = list(map(parse_json, self._model.load().render(batch, self._snippets).splitlines()))
        for index in batch.foreign_documents:
            records[index] = {"id": records[index]["id"], "rejected": FOREIGN_LANGUAGE}
        return records
