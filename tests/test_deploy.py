"""No image is built and no cloud is called: these lint the files and try their command lines."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from cronsim import CronSim

from negscope_pipelines.cli import run_command

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
CRON_JOB = yaml.safe_load((DEPLOY / "kubernetes/cronjob.yaml").read_text())


def run_linter(linter, *files):
    program = shutil.which(linter, path=PATH) or pytest.skip(f"needs {linter}")
    process = subprocess.run([program, *files], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


@pytest.fixture
def parse_job(monkeypatch):
    """What a command line would run."""

    def parse_arguments(arguments):
        calls = []
        monkeypatch.setattr("negscope_pipelines.driver.run_job", lambda *call: calls.append(call))
        assert run_command(list(arguments)) == 0
        return calls[0]

    return parse_arguments


def test_dockerfile_passes_hadolint():
    run_linter("hadolint", DEPLOY / "Dockerfile")


def test_scripts_pass_shellcheck():
    run_linter("shellcheck", *DEPLOY.rglob("*.sh"))


def test_dockerfile_copies_every_package():
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    copied = " ".join(lines).split()
    assert all((ROOT / name).exists() for name in copied)
    packages = json.loads(
        re.search(r"^packages = (.+)", (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    )
    assert {package.split("/")[0] for package in packages} <= set(copied)


def test_cron_job_matches_kubernetes_schema_and_annotates_its_volume(parse_job):
    import kubernetes_validate

    kubernetes_validate.validate(CRON_JOB, "1.33", strict=True)
    (container,) = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    inputs, job, runner_options = parse_job(container["args"])
    volume = container["volumeMounts"][0]["mountPath"]
    assert all(path.startswith(f"{volume}/") for path in (*inputs, job.output_directory, job.model.terms))
    assert runner_options.worker_count == int(container["resources"]["requests"]["cpu"])


def test_schedules_are_nightly():
    schedules = [
        CRON_JOB["spec"]["schedule"],
        re.search(r'--schedule "(.+)"', (DEPLOY / "dataflow/schedule.sh").read_text())[1],
        " ".join((DEPLOY / "cron/crontab").read_text().splitlines()[-1].split()[:5]),
    ]
    assert {CronSim(schedule, datetime.now()).explain() for schedule in schedules} == {"At 02:30 every day"}


def test_template_and_launch_request_match_dataflow_api():
    from google.cloud import dataflow_v1beta3 as api

    metadata = api.TemplateMetadata.from_json((DEPLOY / "dataflow/metadata.json").read_text())
    request = api.LaunchFlexTemplateRequest.from_json((DEPLOY / "dataflow/nightly.json").read_text())
    given = dict(request.launch_parameter.parameters)
    for parameter in metadata.parameters:
        if parameter.name in given or not parameter.is_optional:
            value = given.pop(parameter.name)
            assert all(re.fullmatch(pattern, value) for pattern in parameter.regexes)
    assert not given


def test_launcher_forwards_every_parameter(parse_job):
    names = [
        item["name"] for item in json.loads((DEPLOY / "dataflow/metadata.json").read_text())["parameters"]
    ]
    dataflows = ["--runner=DataflowRunner", "--project=p", "--job_name=j", "--template_location=gs://b/t"]
    translate = runpy.run_path(str(DEPLOY / "dataflow/launch.py"))["build_annotate_arguments"]
    inputs, job, runner_options = parse_job(translate([f"--{name}={name},2" for name in names] + dataflows))
    assert (inputs, job.output_directory, job.model.terms) == (["input", "2"], "output,2", "terms,2")
    assert (job.read_options.text_fields, job.read_options.keep) == (("text_field", "2"), ("keep", "2"))
    assert runner_options.runner == "DataflowRunner" and set(dataflows[1:]) < set(runner_options.beam_options)


def test_cron_script_refreshes_results_and_prints_only_errors(tmp_path):
    def run_nightly_script(notes):
        command = ["sh", DEPLOY / "cron/nightly.sh", notes, tmp_path / "out", "--workers", "1"]
        process = subprocess.run(command, env={**os.environ, "PATH": PATH}, capture_output=True, text=True)
        return process.returncode, process.stdout + process.stderr

    assert run_nightly_script(ROOT / "examples/notes.jsonl") == (0, "")
    assert (tmp_path / "out/report.html").exists() and (tmp_path / "out/export/findings.parquet").exists()
    status, mail = run_nightly_script(tmp_path / "absent")
    assert status == 1 and "no such file" in mail
