import gzip
import pickle
from dataclasses import replace
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

from negscope_core.readers.discovery import find_sources
from negscope_core.readers.source import ReadOptions
from negscope_pipelines.config import Job, RunnerOptions
from negscope_pipelines.driver import run_job
from negscope_pipelines.model_spec import ModelSpec
from negscope_pipelines.output.preparation import prepare_output_directory
from negscope_pipelines.planning.plan import make_plan
from negscope_pipelines.transforms.shards import AnnotateUnits
from tests.pipelines.archives import SHARD_BYTES, encode_jsonl, make_notes


@pytest.fixture
def job_and_units(in_tmp_path):
    """A job whose output directory is ready, and in `reference`, what it must write."""
    notes = [{**note, "ward": "\ud83d"} for note in make_notes(0, 150)]
    Path("notes.jsonl.gz").write_bytes(gzip.compress(encode_jsonl(notes) + b"oops\n"))
    Path("terms.txt").write_text("fever")
    model = ModelSpec(terms="terms.txt").with_absolute_paths().pin_identity()
    job = Job(str(Path("out").absolute()), model, ReadOptions(keep=("ward",), shard_bytes=SHARD_BYTES))
    run_job(["notes.jsonl.gz"], replace(job, output_directory="reference"), RunnerOptions(worker_count=1))
    plan = make_plan(*find_sources(["notes.jsonl.gz"]), job, worker_count=2)
    prepare_output_directory(job, plan.inventory, adds_shards=True)
    return job, plan.units


def read_shard_files(directory):
    paths = [
        path
        for name in ("annotations", "rejects", "state/shards")
        for path in Path(directory, name).iterdir()
    ]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def test_annotate_units_tolerates_reshuffle_between_all_steps(job_and_units):
    job, units = job_and_units
    with beam.Pipeline("FnApiRunner", PipelineOptions([], direct_running_mode="in_memory")) as pipeline:
        elements = pipeline | beam.Create(units)
        for number, step in enumerate(AnnotateUnits(job).create_steps()):
            elements = elements | f"Reshuffle{number}" >> beam.Reshuffle() | step
    assert len(read_shard_files("out")) > 10
    assert read_shard_files("out") == read_shard_files("reference")


def test_annotate_units_steps_leave_their_input_unchanged(job_and_units):
    job, elements = job_and_units
    for step in AnnotateUnits(job).create_steps():
        do_fn, outputs = step.transform.fn, []
        do_fn.setup()
        for element in elements:
            original = pickle.dumps(element)
            outputs += do_fn.process(element)
            assert pickle.dumps(element) == original, step.label
        elements = outputs
    assert read_shard_files("out") == read_shard_files("reference")
