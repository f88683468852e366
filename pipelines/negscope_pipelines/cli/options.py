"""The options that `annotate` and `evaluate` share."""

from typing import Annotated

from typer import Option

from negscope_core.errors import UsageError

# Unknown options are left among the arguments, for `split_beam_options`.
PASS_BEAM_OPTIONS = {"ignore_unknown_options": True}

Output = Annotated[str, Option("--output", "-o", metavar="OUT", help="The output directory or URL.")]
ModelName = Annotated[str, Option(metavar="NAME|PATH", help="clinical, biomedical, or a trained model.")]
TermsFile = Annotated[
    str | None,
    Option(
        metavar="FILE|findings", help="A list or table of terms, a terminology, or the built-in vocabulary."
    ),
]
Concepts = Annotated[
    list[str] | None,
    Option("--concept", metavar="NAME|CODE", help="A concept to find, with its subtypes; repeatable."),
]
RulesFile = Annotated[str | None, Option(metavar="FILE", help="A site's own cues and headings.")]
Workers = Annotated[int | None, Option(min=1, metavar="N", help="Processes.  [default: every core]")]
RunnerName = Annotated[str, Option(metavar="NAME", help="local, dask, dataflow, or another Beam runner.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="The Dask scheduler.")]
Snippets = Annotated[
    bool, Option("--snippets", help="Add the words of each scope and mention: patient text.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Discard the results that are in OUT.")]
Keep = Annotated[list[str] | None, Option(metavar="F", help="A field to carry through; repeatable.")]
InputFormat = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="Such as csv, tsv, jsonl or hl7; a table may then lack a header.  [default: by suffix]",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan and a time estimate, and stop.")]

_OUTPUT_KEYS = ("id", "field", "annotations", "mentions")


def parse_keep_fields(keep: list[str] | None) -> tuple[str, ...]:
    if reserved_names := [name for name in keep or () if name in _OUTPUT_KEYS]:
        raise UsageError(f"--keep {reserved_names[0]}: the output has a key of that name already")
    return tuple(dict.fromkeys(keep or ()))
