"""The roll-up of a pandas data frame of mentions."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from negscope_core.errors import InputError
from negscope_core.results.arrow import build_string_column
from negscope_core.results.cohort.concepts import ConceptIndex
from negscope_core.results.cohort.dates import DateParser
from negscope_core.results.cohort.field_names import find_date_field
from negscope_core.results.cohort.mention_table import (
    MentionTable,
    build_mention_columns,
    encode_statuses,
    filter_sections,
    format_value,
)
from negscope_core.results.cohort.roll_up import RollUp
from negscope_core.results.sentences import extract_sentences
from negscope_core.terminology.concepts import Concept

if TYPE_CHECKING:
    import pandas as pd

_REQUIRED_COLUMNS = ("start", "end", "term", "status")


def roll_up_frame(
    findings: pd.DataFrame,
    by: str,
    concepts: Iterable[Concept],
    *,
    wide: bool = False,
    id_field: str | None = None,
    text_field: str | None = None,
    date_field: str | None = None,
    day_first: bool | None = None,
    sections: Collection[str] = (),
    exclude_sections: Collection[str] = (),
) -> pd.DataFrame:
    """Return a row for each value of the column `by` and each concept, as `negscope export --by` does.

    `findings` is notes joined with `Model.annotate_column`, or an exported table. A row without a status is a
    note without mentions. `id_field` defaults to the column `id`, or else the index. `text_field` names the
    column of note texts, for `evidence_text`.
    """
    if id_field is None and "id" not in findings.columns:
        findings = findings.assign(id=findings.index)
    id_field = id_field or "id"
    date_field = date_field or find_date_field(map(str, findings.columns))
    for name in (*_REQUIRED_COLUMNS, by, id_field, text_field, date_field):
        if name is not None and name not in findings.columns:
            raise InputError(f"findings has no column {name!r}; join the notes with annotate_column's result")
    if isinstance(sections, str) or isinstance(exclude_sections, str):
        raise TypeError("sections and exclude_sections take lists of names")

    # Each row of `findings` serves as a record of its note.
    fields = {name: name for name in (by, date_field) if name} | {"id": id_field}
    notes = pa.table(
        {"field": _convert_to_strings(findings.reindex(columns=["field"])["field"])}
        | {name: _convert_to_strings(findings[column]) for name, column in fields.items()}
    )
    has_mention = findings["status"].notna().to_numpy()
    mentions = findings[has_mention]
    columns = {"note_index": pa.array(np.flatnonzero(has_mention))}
    for name in ("start", "end", "confidence", "affirmed_probability"):
        if name in mentions.columns and (name != "confidence" or "affirmed_probability" in mentions.columns):
            columns[name] = pa.array(mentions[name], from_pandas=True)
    for name in {"term", "code", "section", "status"}.intersection(mentions.columns):
        columns[name] = _convert_to_strings(mentions[name])
    columns["status"] = encode_statuses(columns["status"])
    table = MentionTable(notes, filter_sections(build_mention_columns(columns), sections, exclude_sections))

    date_parser = DateParser(tuple, day_first)
    with_text = text_field is not None
    builder = RollUp(
        by,
        ConceptIndex(concepts),
        wide=wide,
        date_field=date_field,
        date_parser=date_parser,
        with_text=with_text,
    )
    texts = findings[text_field].tolist() if with_text and not wide else None
    summaries = builder.summarize_table(
        table, None if texts is None else lambda rows: extract_sentences(texts, rows)
    )
    if count := builder.warning_counts["unreadable_dates"]:
        raise InputError(
            f"{count:,} values of {date_field!r} are no dates, or could be day first or month first; "
            "pass day_first, or convert the column with pandas.to_datetime"
        )
    frame = pa.concat_tables(builder.iter_tables([summaries])).to_pandas(date_as_object=False)

    # Values and ids get their original types back, so that the result joins with the notes.
    originals = {frame.columns[0]: by, "evidence_id": "id", "family_evidence_id": "id"}
    for name in frame.columns.intersection(list(originals)):
        original = findings[fields[originals[name]]]
        original = original.set_axis(notes[originals[name]].to_pylist()).dropna()
        frame[name] = frame[name].map(original[~original.index.duplicated()])
    return frame if wide else frame.astype({"family_history": "boolean"})


def _convert_to_strings(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "M":
        column = column.dt.strftime("%Y-%m-%d")
    indexes, values = column.factorize()
    strings = [format_value(value) if isinstance(value, float) else str(value) for value in values.tolist()]
    return build_string_column(strings).take(pa.array(indexes, mask=indexes < 0))
