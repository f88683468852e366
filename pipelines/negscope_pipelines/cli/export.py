"""`negscope export`."""

import os
import re
from enum import StrEnum
from functools import partial
from typing import Annotated

from typer import Argument, Option

from negscope_core.errors import UsageError


class Format(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"
    OMOP = "omop"
    FHIR = "fhir"
    BRAT = "brat"


_DEFAULT_NAMES = {
    Format.PARQUET: "findings.parquet",
    Format.CSV: "findings.csv",
    Format.OMOP: "note_nlp.csv",
    Format.FHIR: "Condition.ndjson",
    Format.BRAT: "brat",
}
_TABLE_FORMATS = (Format.CSV, Format.PARQUET)


def export(
    output_directory: Annotated[str, Argument(metavar="OUT", help="The output directory of a run.")],
    to: Annotated[
        Format, Option(case_sensitive=False, help="A table, OMOP NOTE_NLP, FHIR Conditions, or brat files.")
    ],
    destination: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="PATH", help="A file; for brat, a directory.  [default: in OUT/export]"
        ),
    ] = None,
    by: Annotated[
        str | None,
        Option(metavar="FIELD", help="Write a row for each concept and value of `id` or of a kept field."),
    ] = None,
    wide: Annotated[
        bool, Option("--wide", help="Write a row for every value of --by, and a column for each concept.")
    ] = False,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="INPUT", help="The notes that the run read, to quote them; repeatable."),
    ] = None,
    sections: Annotated[
        list[str] | None,
        Option("--section", metavar="NAME", help="Use only the mentions in this section; repeatable."),
    ] = None,
    excluded_sections: Annotated[
        list[str] | None,
        Option("--exclude-section", metavar="NAME", help="Ignore the mentions in this section; repeatable."),
    ] = None,
    date_field: Annotated[
        str | None,
        Option(metavar="FIELD", help="The kept field with a note's date.  [default: one named like a date]"),
    ] = None,
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read 03/04/2024.  [default: as other dates show]"),
    ] = None,
    concept_ids: Annotated[
        bool, Option("--concept-ids", help="For omop: the terms' codes are OMOP concept ids.")
    ] = False,
) -> None:
    """Write a run's findings: a row for each mention or, with --by, for each patient and concept."""
    from negscope_core.results.cohort.field_names import find_patient_field
    from negscope_core.storage import filesystem
    from negscope_pipelines.export import cohort, fhir, findings, omop, writers
    from negscope_pipelines.export.options import ExportOptions, check_sections, parse_section_names
    from negscope_pipelines.monitoring.log import format_count
    from negscope_pipelines.output import OutputFolder
    from negscope_pipelines.output.mention_tables import resolve_field

    is_roll_up = bool(by or wide) or to == Format.FHIR
    for is_misused, message in (
        (concept_ids and to != Format.OMOP, "--concept-ids goes with --to omop"),
        (wide and to not in _TABLE_FORMATS, "--wide goes with --to csv or parquet"),
        (by and to in (Format.OMOP, Format.BRAT), "--by goes with --to csv, parquet or fhir"),
        ((date_field or day_first is not None) and not is_roll_up, "the date options go with --by"),
        ((sections or excluded_sections) and to == Format.BRAT, "brat files hold whole notes, not sections"),
    ):
        if is_misused:
            raise UsageError(message)
    output = OutputFolder(output_directory)
    if is_roll_up:
        by = resolve_field(output, by, "--by") if by else find_patient_field(output.settings["keep"]) or "id"
    options = ExportOptions(
        inputs=inputs or [],
        by=by,
        wide=wide,
        sections=parse_section_names(sections or (), "--section"),
        excluded_sections=parse_section_names(excluded_sections or (), "--exclude-section"),
        date_field=date_field and resolve_field(output, date_field, "--date-field"),
        day_first=day_first,
        concept_ids=concept_ids,
    )
    if sections or excluded_sections:
        check_sections(output)

    if not destination:
        destination = f"{output_directory.rstrip('/')}/export/{_get_default_name(to, by, wide)}"
    elif to != Format.BRAT and (destination.endswith("/") or os.path.isdir(destination)):
        destination = f"{destination.rstrip('/')}/{_get_default_name(to, by, wide)}"
    input_locations = output.input_locations.union(map(filesystem.make_absolute, options.inputs))
    if filesystem.make_absolute(destination) in input_locations:
        raise UsageError(f"{destination} is an input of the run; give -o another name")

    if to == Format.BRAT:
        from negscope_pipelines.export.brat import export_brat  # loads numba

        summary = format_count(export_brat(output, destination, options.inputs), "note")
    elif to == Format.OMOP:
        summary = format_count(omop.export_omop(output, destination, options), "row")
    elif to == Format.FHIR:
        summary = format_count(fhir.export_fhir(output, destination, options), "Condition")
    else:
        iter_tables = cohort.iter_cohort_tables if by else findings.iter_findings_tables
        writer = writers.write_csv if to == Format.CSV else writers.write_parquet
        summary = format_count(
            writers.write_tables(partial(iter_tables, output, options), destination, writer), "row"
        )
    contains_text = (inputs and not wide) or (output.settings["snippets"] and not is_roll_up)
    print(f"Wrote {summary} to {destination}{'; they hold patient text' if contains_text else ''}.")


def _get_default_name(to: Format, by: str | None, wide: bool) -> str:
    if by and to in _TABLE_FORMATS:
        return f"by_{re.sub(r'[^\w-]', '_', by)}{'_wide' * wide}.{to}"
    return _DEFAULT_NAMES[to]
