"""`negscope annotate`."""

from typing import Annotated

from typer import Argument, Exit, Option

from negscope_core.errors import UsageError
from negscope_pipelines.cli import options
from negscope_pipelines.cli.exit_status import EXIT_RECORDS_REJECTED


def annotate(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, directories, globs or URLs.")],
    output: options.Output,
    model: options.ModelName = "clinical",
    concepts: options.Concepts = None,
    terms: options.TermsFile = None,
    rules: options.RulesFile = None,
    mentions_only: Annotated[
        bool,
        Option("--mentions-only", help="Annotate only what the mentions need: the same statuses, faster."),
    ] = False,
    text_field: Annotated[
        list[str] | None, Option(metavar="F", help="The field to annotate; repeat it for several.")
    ] = None,
    id_field: Annotated[str | None, Option(metavar="F", help="The field that holds the id.")] = None,
    keep: options.Keep = None,
    input_format: options.InputFormat = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252.  [default: detected]")
    ] = None,
    max_text_mb: Annotated[
        float, Option(min=0.001, max=1024, metavar="MB", help="Reject longer texts.")
    ] = 32,
    snippets: options.Snippets = False,
    overwrite: options.Overwrite = False,
    dry_run: options.DryRun = False,
    workers: options.Workers = None,
    runner: options.RunnerName = "local",
    scheduler: options.Scheduler = None,
) -> None:
    """Annotate notes in JSON, CSV, Parquet, Excel, FHIR, HL7, C-CDA, text, HTML or RTF files, or archives.

    Running it again does only what is missing. Beam's options, such as --project, pass through.
    """
    from negscope_core.readers.file_types import validate_format
    from negscope_core.readers.source import ReadOptions
    from negscope_core.storage.decoding import validate_encoding
    from negscope_pipelines import driver
    from negscope_pipelines.config import Job, RunnerOptions
    from negscope_pipelines.model_spec import ModelSpec
    from negscope_pipelines.runners.beam_options import split_beam_options

    inputs, beam_options = split_beam_options(inputs)
    if not inputs or not output:
        raise UsageError("give at least one INPUT, and a directory for -o")
    model_spec = ModelSpec(model, terms, rules, mentions_only=mentions_only, concepts=tuple(concepts or ()))
    read_options = ReadOptions(
        text_fields=tuple(dict.fromkeys(text_field or ())),
        id_field=id_field,
        keep=options.parse_keep_fields(keep),
        encoding=encoding and validate_encoding(encoding),
        max_text_bytes=round(max_text_mb * (1 << 20)),
        format=input_format and validate_format(input_format),
    )
    job = Job(output, model_spec, read_options, snippets, overwrite)
    runner_options = RunnerOptions(runner, workers, scheduler, beam_options)
    if dry_run:
        print(driver.describe_plan(inputs, job, runner_options))
        return
    result = driver.run_job(inputs, job, runner_options)
    if result is not None and result.summary["documents"]["rejected"]:
        raise Exit(EXIT_RECORDS_REJECTED)
