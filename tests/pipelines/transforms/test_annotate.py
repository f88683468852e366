from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms import trigger, window

from negscope_core.data.batch import Batch
from negscope_core.errors import ModelError
from negscope_core.text.language import FOREIGN_LANGUAGE
from negscope_pipelines import Annotate
from tests.pipelines.archives import SPANISH_TEXT

TEXT = "Denies chest pain or fever."
TERMS = Path(__file__).parents[3] / "examples/terms.csv"


# Both engines run in this process. Beam's default would download a program and open ports.
def create_batch_pipeline():
    return beam.Pipeline("FnApiRunner", PipelineOptions([], direct_running_mode="in_memory"))


def create_streaming_pipeline():
    return beam.Pipeline("BundleBasedDirectRunner", PipelineOptions([], streaming=True))


def describe_window(record, time=beam.DoFn.TimestampParam, within=beam.DoFn.WindowParam):
    return record["id"], int(time), int(within.start), "rejected" in record


def test_annotate_accepts_dict_row_and_pair(clinical):
    elements = [{"id": "a", "text": TEXT}, beam.Row(id=7, text=TEXT), ("c", TEXT)]
    with create_batch_pipeline() as pipeline:
        records = pipeline | beam.Create([0]) | beam.FlatMap(lambda _: elements) | Annotate()
        assert_that(records, equal_to([{"id": id, **clinical.annotate(TEXT).to_dict()} for id in "a7c"]))


def test_annotate_generates_id_from_text():
    with create_batch_pipeline() as pipeline:
        ids = (
            pipeline | beam.Create([TEXT, "Well.", TEXT]) | Annotate() | beam.Map(lambda record: record["id"])
        )
        assert_that(ids | beam.combiners.Count.PerElement() | beam.Values(), equal_to([2, 1]))


def test_annotate_applies_fields_terms_mentions_and_snippets():
    element = {"key": "a", "ward": 4, "body": TEXT, "mentions": [{"start": 13, "end": 17}]}
    step = Annotate(terms=TERMS, text_field="body", id_field="key", keep=["ward"], snippets=True)

    def summarize_record(record):
        return record["id"], record["ward"], [(item["text"], item["negated"]) for item in record["mentions"]]

    with create_batch_pipeline() as pipeline:
        actual = pipeline | beam.Create([element]) | step | beam.Map(summarize_record)
        assert_that(actual, equal_to([("a", 4, [("pain", True), ("chest pain", True), ("fever", True)])]))


def test_annotate_rejects_invalid_element_without_its_text():
    elements = [
        {"id": "a", "text": [TEXT]},
        {"id": "b", "body": TEXT},
        {"id": "c", "text": TEXT, "mentions": [{"start": 0, "end": 99}]},
        {"id": "d", "text": None},
    ]
    pipeline = create_batch_pipeline()
    expected = [
        {"id": "a", "rejected": "text is not a string"},
        {"id": "b", "rejected": "no text field"},
        {"id": "c", "rejected": "a mention lies outside its text"},
        {"id": "d", "annotations": [], "mentions": []},
    ]
    assert_that(pipeline | beam.Create(elements) | Annotate(), equal_to(expected))
    counters = pipeline.run().metrics().query()["counters"]
    assert {counter.key.metric.name: counter.result for counter in counters} == {
        "annotated": 1,
        "rejected": 3,
    }


def test_annotate_dead_letters_separates_rejects():
    with create_batch_pipeline() as pipeline:
        records, rejects = (
            pipeline
            | beam.Create([("c", SPANISH_TEXT), ("a", TEXT), ("b", 404)])
            | Annotate(dead_letters=True)
        )
        assert_that(records | beam.Map(lambda record: record["id"]), equal_to(["a"]), label="Records")
        expected = [
            {"id": "b", "rejected": "text is not a string"},
            {"id": "c", "rejected": FOREIGN_LANGUAGE},
        ]
        assert_that(rejects, equal_to(expected), label="Rejects")


def test_annotate_batches_and_keeps_timestamps_and_windows(monkeypatch):
    sizes, from_documents = [], Batch.from_documents
    monkeypatch.setattr(
        Batch,
        "from_documents",
        lambda documents: (
            sizes.append(sum(TEXT in item.text for item in documents)) or from_documents(documents)
        ),
    )
    with create_batch_pipeline() as pipeline:
        actual = (
            pipeline
            | beam.Create(range(200))
            | beam.Map(lambda time: window.TimestampedValue((time, TEXT * 160), time))
            | beam.WindowInto(window.SlidingWindows(20, 10))
            | Annotate()
            | beam.Map(describe_window)
        )
        expected = [
            (str(time), time, time // 10 * 10 - back, False) for time in range(200) for back in (0, 10)
        ]
        assert_that(actual, equal_to(expected))
    assert sum(sizes) == 400 and 200 < max(sizes) < 400


def test_annotate_processes_unbounded_stream():
    def make_note(id, time, text=TEXT):
        return window.TimestampedValue({"id": id, "text": text}, time)

    stream = (
        test_stream.TestStream()
        .add_elements([make_note("a", 1), make_note("b", 12), make_note("bad", 2, 404)])
        .advance_watermark_to(15)
        .add_elements([make_note("late", 3), make_note("c", 16)])
        .advance_watermark_to_infinity()
    )
    with create_streaming_pipeline() as pipeline:
        windows = beam.WindowInto(
            window.FixedWindows(10),
            trigger=trigger.AfterWatermark(late=trigger.AfterCount(1)),
            accumulation_mode=trigger.AccumulationMode.DISCARDING,
            allowed_lateness=100,
        )
        panes = (
            pipeline
            | stream
            | windows
            | Annotate()
            | beam.Map(describe_window)
            | beam.GroupBy(lambda _: 0)
            | beam.MapTuple(lambda _, pane: sorted(pane))
            | beam.Filter(bool)
        )
        expected = [
            [("a", 1, 0, False), ("bad", 2, 0, True)],
            [("late", 3, 0, False)],
            [("b", 12, 10, False), ("c", 16, 10, False)],
        ]
        assert_that(panes, equal_to(expected))


def test_annotate_refuses_missing_model_at_construction():
    with pytest.raises(ModelError, match="no model at"):
        Annotate("nowhere")
