"""`negscope diff`."""

from typing import Annotated

from typer import Argument, Option

from negscope_core.errors import UsageError


def diff(
    directory_a: Annotated[str, Argument(metavar="OUT_A", help="The output directory of the earlier run.")],
    directory_b: Annotated[str, Argument(metavar="OUT_B", help="The output directory to compare with it.")],
    destination: Annotated[
        str | None,
        Option("--output", "-o", metavar="DIRECTORY", help="Also write every change there, as CSV files."),
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="FIELD", help="`id` or a field that both runs kept.  [default: the patient's field]"),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="INPUT", help="The notes that OUT_B read, to quote sentences; repeatable."),
    ] = None,
) -> None:
    """List the mentions and patients whose status differs between two runs, with counts by concept."""
    from negscope_core.results.cohort.field_names import find_patient_field
    from negscope_pipelines.diff.comparison import compare_outputs
    from negscope_pipelines.output import OutputFolder
    from negscope_pipelines.output.input_documents import has_mentions
    from negscope_pipelines.output.mention_tables import resolve_field

    outputs = [OutputFolder(directory_a), OutputFolder(directory_b)]
    if not any(map(has_mentions, outputs)):
        raise UsageError("neither run has mentions to compare; annotate with --concept or --terms")
    fields = [
        resolve_field(output, by, "--by") if by else find_patient_field(output.settings["keep"]) or ""
        for output in outputs
    ]
    destination = destination and destination.rstrip("/")
    print(compare_outputs(outputs, fields if all(fields) else [], inputs or [], destination))
    if destination:
        print(f"\nEvery change is in {destination}{'; the files hold patient text' if inputs else ''}.")
