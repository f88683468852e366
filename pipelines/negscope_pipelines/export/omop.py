"""Findings as rows of NOTE_NLP, as version 5.4 of the OMOP Common Data Model defines it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import batched
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.data.records import FLAG_BY_KIND
from negscope_core.errors import OutputError, UsageError
from negscope_core.results.arrow import Record, build_string_column
from negscope_core.results.findings import collect_findings
from negscope_pipelines.export.options import ExportOptions
from negscope_pipelines.export.writers import write_csv, write_tables
from negscope_pipelines.monitoring.log import format_count, log_event
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import has_mentions, join_input_documents
from negscope_pipelines.output.snippets import get_context_span, reconstruct_text

_MAX_TEXT_LENGTH = 250
_MAX_MODIFIERS_LENGTH = 2000
_CONTEXT_LENGTH = 60
_NO_MATCHING_CONCEPT = 0
_ROW_BATCH_SIZE = 2000
_INTEGER = re.compile(r"-?\d{1,19}", re.ASCII)
_INT32, _INT64 = range(-(1 << 31), 1 << 31), range(-(1 << 63), 1 << 63)
# By flag: the modifier's name, its value when the flag is set and when it is not.
_MODIFIERS = {
    "negated": ("negated", "true", "false"),
    "other_person": ("subject", "other", "patient"),
    "hypothetical": ("conditional", "true", "false"),
    "uncertain": ("uncertain", "true", "false"),
    "historical": ("history", "true", "false"),
}
# The section codes of HL7 C-CDA.
_LOINC_BY_SECTION = {
    "chief_complaint": "10154-3",
    "history_of_present_illness": "10164-2",
    "past_medical_history": "11348-0",
    "past_surgical_history": "47519-4",
    "family_history": "10157-6",
    "social_history": "29762-2",
    "medications": "10160-0",
    "allergies": "48765-2",
    "immunizations": "11369-6",
    "review_of_systems": "10187-3",
    "vital_signs": "8716-3",
    "physical_exam": "29545-1",
    "results": "30954-2",
    "problem_list": "11450-4",
    "assessment_and_plan": "51847-2",
    "hospital_course": "8648-8",
}
# The OMOP concept_id of the section's LOINC code, from map_to_standard.csv in
# https://github.com/cladteam/CCDA_OMOP_by_Python (commit 11e56c8), which omits the other sections.
_CONCEPT_ID_BY_SECTION = {
    "past_surgical_history": 3050331,
    "medications": 3027619,
    "vital_signs": 3028553,
    "results": 3006091,
}
_ID_WARNINGS = {
    "unfit_ids": "with an id that is not an integer; map note_id before loading",
    "large_ids": "with an id too large for the standard 32-bit note_id; before loading, run "
    "ALTER TABLE note_nlp ALTER COLUMN note_id TYPE bigint",
}


def export_omop(output: OutputFolder, location: str, options: ExportOptions) -> int:
    """Return the number of rows."""
    if not options.inputs and not output.settings["snippets"]:
        raise UsageError("NOTE_NLP quotes each finding; give the run's notes with --input")
    builder = _NoteNlpTableBuilder(output, options)
    # A database loads this file, and would store the apostrophe that protects a spreadsheet.
    row_count = write_tables(builder.iter_tables, location, partial(write_csv, escape_formulas=False))
    for event, count in builder.id_warning_counts.items():
        log_event(event, f"{format_count(count, 'note')} {_ID_WARNINGS[event]}", "WARNING", count=count)
    return row_count


class _NoteNlpTableBuilder:
    def __init__(self, output: OutputFolder, options: ExportOptions) -> None:
        self._output, self._options = output, options
        summary, model = output.summary, output.summary["model"]
        self._flags = tuple(flag for kind, flag in FLAG_BY_KIND.items() if kind in model["kinds"])
        self._system = f"negscope {summary['negscope']} {model['name']} {model['hash'][:12]}"[
            :_MAX_TEXT_LENGTH
        ]
        self._started = datetime.fromisoformat(summary["started"])
        self.id_warning_counts: Counter[str] = Counter()

    def iter_tables(self) -> Iterator[pa.Table]:
        yield self._build_table((), 1)  # the header, if there are no rows
        for index, rows in enumerate(batched(self._iter_rows(), _ROW_BATCH_SIZE, strict=False)):
            yield self._build_table(rows, 1 + index * _ROW_BATCH_SIZE)

    def _iter_notes(self) -> Iterator[tuple[Record, str]]:
        if inputs := self._options.inputs:
            return ((record, note.text) for record, note in join_input_documents(self._output, inputs))
        return ((record, reconstruct_text(record)) for record in self._output.records())

    def _iter_rows(self) -> Iterator[tuple[Any, ...]]:
        of_mentions, options = has_mentions(self._output), self._options
        for record, text in self._iter_notes():
            findings = collect_findings(record, of_mentions)
            findings = [item for item in findings if options.is_section_selected(item["section"])]
            if findings and (event := _check_note_id(record["id"])):
                self.id_warning_counts[event] += 1
            field = f",field={record['field']}" if "field" in record else ""
            for finding in findings:
                start, end, code = finding["start"], finding["end"], finding.get("code")
                temporal, modifiers = _format_modifiers(
                    self._flags, tuple(map(finding.get, self._flags)), finding["status"], finding["section"]
                )
                modifiers += field if code is None else f"{field},code={code}"
                if not of_mentions:
                    modifiers += f",kind={finding['kind']}"
                first, last = get_context_span(
                    text, start, min(end, start + _MAX_TEXT_LENGTH), _CONTEXT_LENGTH
                )
                yield (
                    record["id"],
                    _CONCEPT_ID_BY_SECTION.get(finding["section"]),
                    " ".join(text[first:last].split())[:_MAX_TEXT_LENGTH],
                    start,
                    text[start:end][:_MAX_TEXT_LENGTH],
                    _parse_concept_id(code) if options.concept_ids else _NO_MATCHING_CONCEPT,
                    "Y" if finding["affirmed"] else "N",
                    temporal,
                    modifiers[:_MAX_MODIFIERS_LENGTH],
                )

    def _build_table(self, rows: Sequence[tuple[Any, ...]], first_id: int) -> pa.Table:
        row_count = len(rows)
        ids, section_concept_ids, snippets, offsets, variants, concept_ids, exists, temporal, modifiers = (
            zip(*rows, strict=True) if rows else [()] * 9
        )
        return pa.table(
            {
                "note_nlp_id": pa.array(range(first_id, first_id + row_count), pa.int64()),
                "note_id": _build_text_column(ids),
                "section_concept_id": pa.array(section_concept_ids, pa.int64()),
                "snippet": _build_text_column(snippets),
                "offset": pa.array(offsets, pa.int64()),
                "lexical_variant": _build_text_column(variants),
                "note_nlp_concept_id": pa.array(concept_ids, pa.int64()),
                "note_nlp_source_concept_id": pa.nulls(row_count, pa.int64()),
                "nlp_system": pa.repeat(self._system, row_count),
                "nlp_date": pa.repeat(f"{self._started:%Y-%m-%d}", row_count),
                "nlp_datetime": pa.repeat(f"{self._started:%Y-%m-%d %H:%M:%S}", row_count),
                "term_exists": build_string_column(exists),
                "term_temporal": build_string_column(temporal),
                "term_modifiers": _build_text_column(modifiers),
            }
        )


def _build_text_column(values: Sequence[str]) -> pa.Array:
    """PostgreSQL cannot store a NUL character."""
    return pc.replace_substring(build_string_column(values), "\0", " ")


def _check_note_id(note_id: str) -> str | None:
    """Return the key of _ID_WARNINGS that applies, if any."""
    if not _INTEGER.fullmatch(note_id) or int(note_id) not in _INT64:
        return "unfit_ids"
    return None if int(note_id) in _INT32 else "large_ids"


@cache
def _format_modifiers(
    flags: tuple[str, ...], values: tuple[bool | None, ...], status: str, section: str | None
) -> tuple[str | None, str]:
    """Return term_temporal and term_modifiers. `values` holds the value of each of the model's `flags`."""
    set_flags = {flag for flag, value in zip(flags, values, strict=True) if value}
    is_past = "historical" in set_flags or status == "resolved"
    modifiers = [
        f"{modifier}={true_value if flag in set_flags else false_value}"
        for flag, (modifier, true_value, false_value) in _MODIFIERS.items()
        if flag in flags
    ]
    modifiers.append(f"status={status}")
    if section:
        modifiers.append(f"section={section}")
    if section in _LOINC_BY_SECTION:
        modifiers.append(f"section_loinc={_LOINC_BY_SECTION[section]}")
    return "past" if is_past else "present" if "historical" in flags else None, ",".join(modifiers)


def _parse_concept_id(code: Any) -> int:
    if code is None:
        return _NO_MATCHING_CONCEPT
    if not (_INTEGER.fullmatch(str(code)) and 0 <= int(code) < 1 << 31):
        raise OutputError("--concept-ids was given, but a finding's code is not an OMOP concept id")
    return int(code)
