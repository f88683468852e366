import os
import sys

import apache_beam as beam
import pytest
from apache_beam.runners.dataflow.internal import apiclient

from negscope_core.storage import filesystem
from negscope_pipelines.runners.remote import RemoteRunner
from tests.pipelines.archives import encode_jsonl, make_notes, read_output_ids, read_summary, run_annotate

OFFLINE_DATAFLOW = (
    *("--runner", "dataflow", "--project", "demo", "--region=us-central1", "--temp_location=gs://demo/temp"),
    *(
        "--no_auth",
        "--dataflow_endpoint=http://127.0.0.1",
        "--experiments=disable_logging_submission_environment",
    ),
)


def install_loopback_check():
    def check_host_is_loopback(event, arguments):
        host = (
            arguments[0] if event == "socket.getaddrinfo" else event == "socket.connect" and arguments[1][0]
        )
        if host and host != "127.0.0.1":
            os._exit(9)

    sys.addaudithook(check_host_is_loopback)


@pytest.fixture
def paths(bucket):
    filesystem.write_bytes(f"{bucket}/notes.jsonl", encode_jsonl(make_notes(0, 60)))
    return f"{bucket}/notes.jsonl", "-o", f"{bucket}/out"


def test_remote_runner_validates_dataflow_job_offline(paths):
    def record_job():
        install_loopback_check()
        build = apiclient.Job.__init__

        def record_steps(self, options, graph):
            build(self, options, graph)
            steps = [step.unique_name for step in graph.components.transforms.values()]
            filesystem.write_bytes(
                "job.txt", "\n".join([options.get_all_options()["project"], *steps]).encode()
            )

        apiclient.Job.__init__ = record_steps

    result = run_annotate(*paths, *OFFLINE_DATAFLOW, "--dry_run=true", before=record_job)
    assert (result.status, result.events[-1]["event"]) == (0, "validated")
    assert "--sdk_container_image" in result.events[0]["message"]
    steps = {line.rpartition("/")[2] for line in filesystem.read_bytes("job.txt").decode().splitlines()}
    assert steps >= {
        "demo",
        "Read",
        "FilterSentences",
        "DetectCues",
        "TagScopes",
        "AssertMentions",
        "WriteShard",
    }
    assert filesystem.list_files(paths[2]) == []


def test_remote_runner_template_writes_summary_and_counters(paths):
    def run_job_locally():
        """As the service would, once the launcher has handed the job over."""
        install_loopback_check()

        def run(self, job, plan, metadata):
            self._runner = beam.runners.create_runner("FnApiRunner")
            counters = self.build_pipeline(job, plan, metadata).run().metrics().query()["counters"]
            filesystem.write_bytes(
                "counters.json", encode_jsonl([{c.key.metric.name: c.committed for c in counters}])
            )

        RemoteRunner.run = run

    assert (
        run_annotate(
            *paths, *OFFLINE_DATAFLOW, "--template_location=gs://demo/job", before=run_job_locally
        ).status
        == 0
    )
    assert read_summary(paths[2])["documents"]["annotated"] == len(read_output_ids(paths[2])) == 60
    assert b'"annotated": 60' in filesystem.read_bytes("counters.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("notes.jsonl", "-o", "gs://demo/out", *OFFLINE_DATAFLOW), "notes.jsonl is a local path"),
        (("gs://demo/in", "-o", "out", *OFFLINE_DATAFLOW), "out is a local path"),
        (
            ("gs://demo/in", "-o", "gs://demo/out", "--terms", "t.csv", *OFFLINE_DATAFLOW),
            "t.csv is a local path",
        ),
        (("gs://demo/in", "-o", "gs://demo/out", "--runner", "dataflow"), "needs --project, --region"),
        (
            ("gs://demo/in", "-o", "gs://demo/out", *OFFLINE_DATAFLOW, "--max_num_worker=3"),
            "--max_num_worker",
        ),
    ],
)
def test_remote_runner_refuses_invalid_job_before_submission(bucket, arguments, message):
    result = run_annotate(*arguments, before=install_loopback_check)
    assert result.status == 2 and message in result.message
