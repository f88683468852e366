"""Mergeable summaries of mentions: a row for each value, concept and status."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT, STATUSES
from negscope_core.data.batch import Array
from negscope_core.results.cohort.concepts import NO_CONCEPT
from negscope_core.results.cohort.dates import NO_DATE
from negscope_core.results.cohort.mention_table import MentionTable

# `recency` is an int64 that orders mentions: is confident (1 bit), date (22 bits), start (31 bits).
DATE_SHIFT, CONFIDENT_SHIFT = 31, 53
MIN_CONFIDENCE = 0.7  # below it a mention is doubtful
MAX_DATE = (1 << 22) - 1
# Without a classifier, flags are all that is known of a mention.
_UNSCORED_CONFIDENCE = 0.9
_NEGATED = STATUSES.index("negated")
# Every other column describes the best evidence.
_REDUCERS = {
    "mention_count": np.add,
    "note_count": np.add,
    "first_date": np.minimum,  # MAX_DATE if no note has a date
    "last_date": np.maximum,
    "recency": np.maximum,
    "probability": np.maximum,  # that a mention is affirmed
}


def summarize_mentions(table: MentionTable, values: pa.Array, concept_ids: Array, dates: Array) -> pa.Table:
    """Return a summary of each mention. values and dates: (notes,); concept_ids: int32 (mentions,)."""
    mentions = table.mentions
    note_indexes, starts, statuses = (mentions[name].to_numpy() for name in ("note_index", "start", "status"))
    is_affirmed = statuses < AFFIRMED_STATUS_COUNT
    confidences = mentions["confidence"].fill_null(_UNSCORED_CONFIDENCE).to_numpy()
    probabilities = mentions["affirmed_probability"].to_numpy()
    probabilities = np.where(np.isnan(probabilities), is_affirmed * _UNSCORED_CONFIDENCE, probabilities)

    # A note has one record for each of its text fields.
    note_ids = _encode_notes(table.notes, values)[note_indexes]
    _, first_indexes, pair_ids = np.unique(
        note_ids << 32 | (concept_ids - NO_CONCEPT), return_index=True, return_inverse=True
    )
    note_counts = np.zeros(len(mentions), np.int32)
    note_counts[first_indexes] = 1
    # A report's indication is the question. Where the report goes on to deny the finding, that is the answer.
    is_indication = pc.equal(mentions["section"].fill_null(""), "indication").to_numpy()
    is_denied = np.bincount(pair_ids, (statuses == _NEGATED) & ~is_indication)[pair_ids] > 0
    probabilities = np.where(is_indication & is_denied, np.minimum(probabilities, 0.1), probabilities)

    dates = dates[note_indexes]
    is_confident = confidences >= np.float32(MIN_CONFIDENCE)
    return pa.table(
        {
            "value": values.take(note_indexes),
            "concept": concept_ids,
            "status": statuses,
            "mention_count": np.ones(len(mentions), np.int32),
            "note_count": note_counts,
            "first_date": np.where(dates == NO_DATE, MAX_DATE, dates),
            "last_date": dates,
            "recency": is_confident.astype(np.int64) << CONFIDENT_SHIFT
            | dates.astype(np.int64) << DATE_SHIFT
            | starts,
            "probability": probabilities.astype(np.float32),
            "confidence": confidences,
            "date": dates,
            "note_index": note_indexes,
            "id": table.notes["id"].take(note_indexes),
            "field": table.notes["field"].take(note_indexes),
            "start": starts,
            "end": mentions["end"],
            "section": mentions["section"],
        }
    )


def summarize_notes(notes: pa.Table, values: pa.Array, schema: pa.Schema) -> pa.Table:
    """Return a summary with NO_CONCEPT for each note, so that a value without mentions is counted too."""
    _, indexes = np.unique(_encode_notes(notes, values), return_index=True)
    known_columns = {"value": values.take(indexes), "id": notes["id"].take(indexes)}
    constants = {"concept": NO_CONCEPT, "note_count": 1}
    columns = [
        known_columns[field.name]
        if field.name in known_columns
        else pa.repeat(
            pa.scalar(None if field.type == pa.string() else constants.get(field.name, 0), field.type),
            len(indexes),
        )
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def merge_summaries(summaries: pa.Table) -> pa.Table:
    """Return one row for each value, concept and status, sorted by these.

    The evidence is the most confident mention, then the latest, then that of the first id.
    """
    if not len(summaries):
        return summaries
    concept_ids = summaries["concept"].to_numpy().astype(np.int64) - NO_CONCEPT
    keys = _rank_strings(summaries["value"]) << 32 | concept_ids << 4 | summaries["status"].to_numpy()
    order = np.argsort(keys, kind="stable")
    is_first = mark_group_starts(keys[order])
    starts, group_ids = np.flatnonzero(is_first), np.cumsum(is_first) - 1

    # Confidences are compared in hundredths, so that of two certain mentions the later one is shown.
    hundredths = (summaries["confidence"].to_numpy() * 100 + 0.001).astype(np.int64)
    scores = (hundredths << 22 | summaries["date"].to_numpy()) << DATE_SHIFT
    scores = (scores - _rank_strings(summaries["id"]))[order]
    candidates = np.flatnonzero(scores == np.maximum.reduceat(scores, starts)[group_ids])
    merged = summaries.take(order[candidates[mark_group_starts(group_ids[candidates])]])
    for name, reducer in _REDUCERS.items():
        column = summaries[name].to_numpy()
        merged = replace_column(merged, name, reducer.reduceat(column[order], starts, dtype=column.dtype))
    return merged


def mark_group_starts(keys: Array) -> Array:
    """Return bool (keys,): whether each key differs from the one before it."""
    is_start = np.ones(len(keys), np.bool_)
    is_start[1:] = keys[1:] != keys[:-1]
    return is_start


def encode_strings(column: pa.Array) -> Array:
    """Return int64 (rows,): equal numbers for equal strings, in order of first appearance."""
    encoded = pa.chunked_array(column).combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64)


def replace_column(table: pa.Table, name: str, values: pa.Array | Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, pa.chunked_array([values]))


def _encode_notes(notes: pa.Table, values: pa.Array) -> Array:
    return np.unique(encode_strings(notes["id"]) << 32 | encode_strings(values), return_inverse=True)[1]


def _rank_strings(column: pa.ChunkedArray) -> Array:
    encoded = column.combine_chunks().dictionary_encode()
    return pc.rank(encoded.dictionary).to_numpy().astype(np.int64)[encoded.indices.to_numpy()]
