"""A table with a row for each value of a field, such as a patient, and each concept."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import pyarrow as pa

from negscope_core.errors import UsageError
from negscope_core.results.cohort.concepts import ConceptIndex
from negscope_core.results.cohort.mention_table import filter_sections
from negscope_core.results.cohort.roll_up import RollUp
from negscope_pipelines.export.options import ExportOptions
from negscope_pipelines.monitoring.log import format_count, log_event
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.concepts import read_concepts
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.input_documents import has_mentions, join_input_documents
from negscope_pipelines.output.mention_tables import create_roll_up, map_shards, read_mention_table


def iter_cohort_tables(output: OutputFolder, options: ExportOptions) -> Iterator[pa.Table]:
    if not has_mentions(output):
        raise UsageError(
            f"{output.location} has no mentions; annotate with --concept or --terms, and --overwrite"
        )
    with_text = bool(options.inputs) and not options.wide
    roll_up = create_roll_up(
        output,
        options.by or "id",
        ConceptIndex(read_concepts(output.location)),
        wide=options.wide,
        date_field=options.date_field,
        day_first=options.day_first,
        with_text=with_text,
    )
    notes = join_input_documents(output, options.inputs) if with_text else iter(())
    items = (
        (shard, [note.text for _, note in islice(notes, shard.line_count)]) for shard in output.current_shards
    )
    yield from roll_up.iter_tables(map_shards(partial(_summarize_shard, roll_up, options), items))
    _log_warnings(roll_up)


def _summarize_shard(
    roll_up: RollUp, options: ExportOptions, item: tuple[CurrentShard, list[str]]
) -> pa.Table:
    shard, texts = item
    table = read_mention_table(shard, roll_up.field_names)
    table = table._replace(
        mentions=filter_sections(table.mentions, options.sections, options.excluded_sections)
    )
    if not texts:
        return roll_up.summarize_table(table)
    from negscope_core.results.sentences import extract_sentences  # loads numba

    return roll_up.summarize_table(table, partial(extract_sentences, texts))


def _log_warnings(roll_up: RollUp) -> None:
    messages = {
        "missing_values": ("record", f"left out, having no {roll_up.by}"),
        "unnamed_mentions": ("given span", "left out, having neither a `code` nor a `term`"),
        "unreadable_dates": (
            "record",
            f"taken as undated: {roll_up.date_field} is no date, or could be day first or month first; "
            "give --day-first, --month-first or --date-field",
        ),
    }
    for event, count in roll_up.warning_counts.items():
        noun, message = messages[event]
        log_event(event, f"{format_count(count, noun)} {message}", "WARNING", count=count)
