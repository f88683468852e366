"""`negscope report`."""

from typing import Annotated

from typer import Argument, Option


def report(
    output_directory: Annotated[
        str, Argument(metavar="OUT", help="The output directory of annotate or evaluate.")
    ],
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="INPUT", help="Notes that the run read, to show examples; repeatable."),
    ] = None,
) -> None:
    """Write OUT/report.html: one page that opens offline."""
    from negscope_core.storage import filesystem
    from negscope_pipelines.output import OutputFolder
    from negscope_pipelines.report.page import render_report, render_review_report

    page, contains_text = render_review_report(filesystem.make_absolute(output_directory)), False
    if page is None:
        page, contains_text = render_report(OutputFolder(output_directory), inputs or [])
    location = f"{output_directory.rstrip('/')}/report.html"
    filesystem.write_bytes(location, page.encode())
    print(f"Wrote {location}{'; it holds patient text' if contains_text else ''}.")
