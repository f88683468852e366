"""A table with a row for each mention, or for each target if the run has no mentions."""

from collections.abc import Iterator

import pyarrow as pa

from negscope_core.data.batch import BATCH_CHARS
from negscope_core.results.arrow import FindingsTableBuilder, Record
from negscope_core.results.cohort.mention_table import filter_sections
from negscope_pipelines.export.options import ExportOptions
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import has_mentions, join_input_documents

_NOTE_INDEX_KEY = "\0"  # no kept field has this name
_MAX_BATCH_RECORDS = 500


def iter_findings_tables(output: OutputFolder, options: ExportOptions) -> Iterator[pa.Table]:
    """Yield at least one table. With `options.inputs`, the last column is `sentence`."""
    builder = FindingsTableBuilder(output.summary["model"]["kinds"], has_mentions(output))
    if options.inputs:
        tables = _iter_tables_with_sentences(builder, output, options.inputs)
    else:
        tables = builder.iter_tables(output.records())
    for table in tables:
        yield filter_sections(table, options.sections, options.excluded_sections)


def _iter_tables_with_sentences(
    builder: FindingsTableBuilder, output: OutputFolder, inputs: list[str]
) -> Iterator[pa.Table]:
    from negscope_core.results.sentences import extract_sentences  # loads numba

    for records, texts in _iter_record_batches(output, inputs):
        for table in builder.iter_tables(records):
            sentences = pa.array([], pa.string())
            if len(table):
                spans = {"note_index": table[_NOTE_INDEX_KEY], "start": table["start"], "end": table["end"]}
                sentences = extract_sentences(texts, pa.table(spans))
                table = table.drop_columns(_NOTE_INDEX_KEY)
            names = [f"note_{name}" if name.lower() == "sentence" else name for name in table.column_names]
            yield table.rename_columns(names).append_column("sentence", sentences)


def _iter_record_batches(output: OutputFolder, inputs: list[str]) -> Iterator[tuple[list[Record], list[str]]]:
    records: list[Record] = []
    texts: list[str] = []
    character_count = 0
    for record, note in join_input_documents(output, inputs):
        record[_NOTE_INDEX_KEY] = len(records)
        records.append(record)
        texts.append(note.text)
        character_count += len(note.text)
        if character_count >= 4 * BATCH_CHARS or len(records) >= _MAX_BATCH_RECORDS:
            yield records, texts
            records, texts, character_count = [], [], 0
    yield records, texts
