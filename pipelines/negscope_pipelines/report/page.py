"""Collect what the page shows, and fill its template. Its size does not depend on the number of notes."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from negscope_core.data.records import FLAG_BY_KIND
from negscope_core.results.arrow import Record
from negscope_core.results.cohort.concepts import NO_CONCEPT_NAME
from negscope_core.results.display.highlight import escape_unprintable
from negscope_core.results.display.html import load_stylesheet
from negscope_core.results.findings import AFFIRMED_STATUSES, STATUSES
from negscope_core.storage import filesystem
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import join_input_documents
from negscope_pipelines.output.json_files import read_json
from negscope_pipelines.output.layout import EVALUATION_FILE
from negscope_pipelines.output.line_counts import select_counts
from negscope_pipelines.output.settings import read_settings
from negscope_pipelines.output.snippets import reconstruct_text
from negscope_pipelines.report.counts import count_report_data
from negscope_pipelines.report.examples import Examples, add_error_excerpts, select_examples

_MAX_CONCEPTS = 1000
_MAX_CUES_PER_KIND = 8
_MAX_RUNS = 14
_MAX_LABEL_LENGTH = 200


def render_report(output: OutputFolder, inputs: list[str]) -> tuple[str, bool]:
    """Return the page, and whether it contains note text."""
    counts, report_counts, evaluation = output.counts(), count_report_data(output), _read_evaluation(output)
    kinds = output.summary["model"]["kinds"]
    concept_rows = report_counts.concept_rows[:_MAX_CONCEPTS]
    contains_text = bool(inputs or output.settings["snippets"])
    examples = Examples()
    if contains_text:
        concepts = [row.concept for row in concept_rows]
        examples = select_examples(_iter_notes(output, inputs), concepts, has_whole_notes=bool(inputs))
        if evaluation:
            evaluation["errors"] = add_error_excerpts(evaluation["errors"], _iter_notes(output, inputs))
    history = output.history()
    script = _read_asset("page.js")
    page = _load_template().render(
        name=output.location.rpartition("/")[2],
        summary=output.summary,
        settings=output.settings,
        record_count=output.record_count,
        counts=counts,
        kinds=dict.fromkeys(kinds, 0) | select_counts("kind/", counts),
        headings=select_counts("section/", counts),
        cues={
            kind: dict([*select_counts(f"cue/{kind}/", counts).items()][:_MAX_CUES_PER_KIND])
            for kind in kinds
        },
        rejects=select_counts("reject/", counts),
        confidence=report_counts.confidence_histogram.tolist(),
        statuses=STATUSES,
        affirmed_statuses=AFFIRMED_STATUSES,
        concept_rows=concept_rows,
        concept_count=len(report_counts.concept_rows),
        no_concept_name=NO_CONCEPT_NAME,
        patient_field=report_counts.patient_field,
        patient_count=report_counts.patient_count,
        runs=history[-_MAX_RUNS:],
        changes=_compare_runs(*history[-2:]) if len(history) > 1 else [],
        evaluation=evaluation,
        validation=_select_validation(output, evaluation),
        contains_text=contains_text,
        examples=examples,
        example_keys={(item.concept_row, item.status) for item in examples.excerpts},
        tones=FLAG_BY_KIND,
        style=Markup(load_stylesheet() + _read_asset("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return page, contains_text


def render_review_report(directory: str) -> str | None:
    """Return the page for a directory that has the scores of review sheets and no run, or else None."""
    validation = _read_review_evaluation(directory)
    if validation is None or read_settings(directory) is not None:
        return None
    template = _load_template("validation_page.html")
    style = Markup(_read_asset("page.css"))
    return template.render(name=directory.rpartition("/")[2], validation=validation, style=style)


def _select_validation(output: OutputFolder, evaluation: Record | None) -> Record | None:
    """Return the scores of statuses, from gold mentions or from a sample that this run's model labelled."""
    if evaluation and "confusion" in evaluation:
        return evaluation
    scores = _read_review_evaluation(output.location)
    return scores if scores and output.summary["model"]["hash"].startswith(scores["model"]["hash"]) else None


def _read_review_evaluation(directory: str) -> Record | None:
    location = f"{directory}/{EVALUATION_FILE}"
    evaluation = read_json(location) if filesystem.stat_file(location) else {}
    return evaluation if "review" in evaluation else None


def _read_evaluation(output: OutputFolder) -> dict[str, Any] | None:
    location = f"{output.location}/{EVALUATION_FILE}"
    evaluation = read_json(location) if filesystem.stat_file(location) else None
    return evaluation if evaluation and evaluation.get("run") == output.summary["run"] else None


def _iter_notes(output: OutputFolder, inputs: list[str]) -> Iterator[tuple[Record, str]]:
    if inputs:
        return ((record, note.text) for record, note in join_input_documents(output, inputs, partial=True))
    return ((record, reconstruct_text(record)) for record in output.records())


def _compare_runs(previous: Record, current: Record) -> list[tuple[str, float, float]]:
    previous_measures = _collect_measures(previous)
    return [
        (name, previous_measures.get(name, 0), value) for name, value in _collect_measures(current).items()
    ]


def _collect_measures(summary: Record) -> dict[str, float]:
    counts = summary["counts"]
    measures: dict[str, float] = {f"Records {name}": count for name, count in summary["documents"].items()}
    if counts["mentions"]:
        measures["Mentions"] = counts["mentions"]
    for kind, count in summary["kinds"].items():
        measures[f"{kind.capitalize()}, per 100 sentences"] = 100 * count / max(counts["sentences"], 1)
    return measures


def _read_asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _format_value(value: Any) -> Any:
    """Every value on the page passes through here before it is escaped."""
    if isinstance(value, int):
        return f"{value:,}"
    return escape_unprintable(value[:_MAX_LABEL_LENGTH]) if type(value) is str else value


def _load_template(name: str = "page.html") -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_asset),
        autoescape=True,
        finalize=_format_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
