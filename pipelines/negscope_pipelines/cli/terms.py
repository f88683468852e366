"""`negscope terms`: print what concepts expand to, as a terms table."""

import io
import sys
from typing import Annotated

from typer import Argument, Option

from negscope_core.errors import UsageError
from negscope_pipelines.cli import options


def terms(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME|CODE]...", help="Concepts, each in quotes; as --concept.")
    ] = None,
    concepts: options.Concepts = None,
    terms: options.TermsFile = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="A CSV file.  [default: standard output]")
    ] = None,
) -> None:
    """Print the terms and exclusions of concepts, as CSV that you can edit and pass to --terms."""
    from negscope_core.storage import filesystem
    from negscope_core.terminology.concepts import BUILT_IN_TERMS
    from negscope_core.terminology.readers import read_terminology
    from negscope_core.terminology.readers.table import write_table
    from negscope_core.terminology.selection import select_concepts

    queries = [*(names or ()), *(concepts or ())]
    if not queries and terms is None:
        raise UsageError('give a concept, such as "atrial fibrillation", or --terms findings for every term')
    terminology = read_terminology(terms or BUILT_IN_TERMS)
    table = io.StringIO()
    write_table(select_concepts(terminology, queries) if queries else terminology, table)
    if output:
        filesystem.write_bytes(output, table.getvalue().encode("utf-8-sig"))  # Excel needs the mark
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(table.getvalue().encode())
