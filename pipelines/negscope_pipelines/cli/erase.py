"""`negscope erase`."""

from typing import Annotated

from typer import Argument, Option

from negscope_core.errors import UsageError
from negscope_pipelines.monitoring.log import format_count

_MAX_LISTED_FILES = 5


def erase(
    output_directory: Annotated[str, Argument(metavar="OUT", help="The output directory of annotate.")],
    ids: Annotated[
        str | None, Option(metavar="FILE", help="The ids to erase: one a line, or a table with that column.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="FILE has values of this kept field.  [default: id]")
    ] = None,
    missing_inputs: Annotated[
        bool, Option("--missing-inputs", help="Erase the notes of input files that no longer exist.")
    ] = False,
) -> None:
    """Remove notes from a run's shards, exports and report. Later runs leave erased ids out."""
    from negscope_core.storage import filesystem
    from negscope_pipelines.output.erasure import erase_missing_inputs, erase_values
    from negscope_pipelines.output.erasure_list import ID_FIELD
    from negscope_pipelines.output.erasure_values import read_erasure_values
    from negscope_pipelines.output.layout import EXPORT_DIRECTORY

    if (ids is not None) == missing_inputs:
        raise UsageError("give either --ids FILE or --missing-inputs")
    if by is not None and ids is None:
        raise UsageError("--by goes with --ids")
    directory = filesystem.make_absolute(output_directory)
    if ids is not None:
        field_name = by or ID_FIELD
        values = read_erasure_values(ids, field_name)
        result = erase_values(directory, field_name, values)
        print(f"Erased {format_count(result.line_count, 'record')} from {output_directory}.")
        if result.unmatched_count:
            print(
                f"No record has {result.unmatched_count:,} of the {format_count(len(values), 'value')} of "
                f"{field_name} in {ids}; later runs will leave them out too."
            )
    else:
        result = erase_missing_inputs(directory)
        inputs = format_count(result.missing_input_count, "missing input")
        print(f"Erased {format_count(result.line_count, 'record')} of {inputs} from {output_directory}.")
    if result.removed_files:
        names = ", ".join(location.removeprefix(f"{directory}/") for location in result.removed_files)
        print(f"Removed {names}; export or report again to replace them.")
    if result.line_count:
        prefix = f"{directory}/{EXPORT_DIRECTORY}/"
        files = (file.location.removeprefix(prefix) for file in filesystem.list_files(prefix))
        names = ", ".join(
            [f"{EXPORT_DIRECTORY}/{name}" for name in files if "/" not in name][:_MAX_LISTED_FILES]
        )
        print(f"Files written with -o, such as review sheets, are unchanged{f': {names}' if names else '.'}")
