"""Writes evaluation.json for reviewed sheets."""

from collections.abc import Sequence
from typing import Any

from negscope_core.corpora.sheet_reader import Sheet
from negscope_core.errors import OutputError
from negscope_core.evaluate.review_scores import score_sheets
from negscope_core.evaluate.review_summary import format_methods, iter_limitations
from negscope_core.storage import filesystem
from negscope_pipelines.output.json_files import read_json, write_json
from negscope_pipelines.output.layout import EVALUATION_FILE


def write_review_evaluation(
    sheets: Sequence[Sheet], output_directory: str, overwrite: bool
) -> dict[str, Any]:
    scores = score_sheets(sheets)
    design = sheets[0].design
    evaluation = {
        "run": None,  # the scores belong to the sample, and outlast later runs
        "model": {"name": design.model, "hash": design.model_hash},
        **scores,
        "limitations": list(iter_limitations(scores)),
        "methods": format_methods(scores),
    }
    location = f"{filesystem.make_absolute(output_directory)}/{EVALUATION_FILE}"
    if not overwrite and filesystem.stat_file(location) and "review" not in read_json(location):
        raise OutputError(
            f"{location} holds the scores of gold files; choose another -o, or pass --overwrite"
        )
    write_json(location, evaluation)
    return evaluation
