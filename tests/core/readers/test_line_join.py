import gzip
import io
import json
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negscope_core.data.records import Retraction
from negscope_core.errors import InputError
from negscope_core.readers import line_join
from negscope_core.readers.line_join import CONFLICTING_LINES, MISSING_LINES
from tests.core.readers.table_writers import write_rfc4180

HEADER = ("NOTE_ID", "LINE", "NOTE_TEXT")


def write_table(suffix, rows, header=HEADER):
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    if suffix == "csv":
        return write_rfc4180([header, *rows])
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(objects), stream := io.BytesIO(), row_group_size=3)
        return stream.getvalue()
    content = "\n".join(map(json.dumps, objects)).encode()
    return gzip.compress(content) if suffix.endswith(".gz") else content


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "jsonl.gz", "parquet"])
@settings(max_examples=25)
@given(
    notes=st.lists(st.lists(st.text(' a,"\né', max_size=9), min_size=1, max_size=4), min_size=1, max_size=6),
    random=st.none() | st.randoms(use_true_random=False),
    shard_bytes=st.integers(10, 200),
)
def test_read_joins_lines_in_any_order_across_shards(read, suffix, notes, random, shard_bytes):
    rows = [(f"N{id}", line, text) for id, note in enumerate(notes) for line, text in enumerate(note, 1)]
    if random:
        random.shuffle(rows)
    with mock.patch.object(line_join, "_SHARDS_PER_SCAN", 3):
        records = read(f"notes.{suffix}", write_table(suffix, rows), lanes=2, shard_bytes=shard_bytes)
        assert records == read(f"notes.{suffix}", write_table(suffix, rows), shard_bytes=shard_bytes)
    assert sorted(records) == [(f"N{id}", "".join(note)) for id, note in enumerate(notes)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(7, 0, "a"), (7, 1, None), (7, 2, "b")], [("7", "ab")]),
        ([(7, 1, "a"), (7, 1, "a"), (7, 2, "b")], [("7", "ab")]),
        ([(7, 1, "a"), (7, 2, "b"), (7, 1, "c")], [("7", "ab"), ("7", "c")]),
        ([(7, 1, "a"), (7, 1, "c"), (7, 2, "b"), (7, 2, "d")], [("line 1", CONFLICTING_LINES)]),
        ([(7, 1, "a"), (7, 3, "b"), (8, 1, "c")], [("line 1", MISSING_LINES), ("8", "c")]),
        ([(7, 1, "a"), (7, 2, 5)], [("line 1", "text is not a string")]),
        ([(7, 1, "a"), (None, 2, "b")], [("line 1", MISSING_LINES), ("line 2", line_join.NO_ID)]),
    ],
)
def test_read_handles_repeated_and_missing_lines(read, rows, expected):
    assert read("notes.jsonl", write_table("jsonl", rows)) == expected


def test_read_retracts_a_note_that_starts_in_another_file(read):
    fragment, note = read("notes.csv", write_table("csv", [(7, 3, "a"), (8, 1, "b")]), raw=True)
    assert (type(fragment), fragment.id, note.id) == (Retraction, "7", "8")


def test_read_joins_each_contact_as_a_version(read):
    rows = [(1, 7, 20, 1, "new "), (2, 7, 10, 1, "old "), (3, 7, 20, 2, "text"), (4, 7, 10, 2, "text")]
    content = write_table("csv", rows, ("ID", "NOTE_ID", "NOTE_CSN_ID", "LINE", "NOTE_TEXT"))
    new, old = read("notes.csv", content, raw=True, keep=("NOTE_CSN_ID",))
    assert (new.id, new.text, new.passthrough_fields, old.text) == (
        "7",
        "new text",
        {"NOTE_CSN_ID": "20"},
        "old text",
    )
    assert new.version > old.version


def test_read_separates_rows_that_are_lines_of_text(read):
    lines = ["Findings:", "There is no evidence of", "pneumonia.", "No effusion."]
    rows = [
        (id, number, line + "s" * (id * (number == 2)))
        for id in range(20)
        for number, line in enumerate(lines, 1)
    ]
    assert read("notes.csv", write_table("csv", rows))[0] == ("0", "\n".join(lines))


@pytest.mark.parametrize("lines", [(2, 3), ("first", "second")])
def test_read_ignores_an_unrelated_line_field(read, lines):
    content = write_table("csv", [(1, lines[0], "a"), (2, lines[1], "b")], ("id", "line", "text"))
    assert read("notes.csv", content) == [("1", "a"), ("2", "b")]


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ([(7, 1, "a"), (7, 2, "b"), (8, 1, "c")], ("ORDER_PROC_ID", "LINE", "TEXT"), "--id-field"),
        ([(id, 2, "a") for id in range(9)], HEADER, "spread over several files"),
        ([(7, 1, "a"), (8, 1, "b"), (7, 2, "c")], HEADER, "sort the table by note id"),
    ],
)
def test_probe_refuses_rows_that_cannot_be_joined(read, monkeypatch, rows, header, message):
    monkeypatch.setattr(line_join, "MAX_UNSORTED_BYTES", 10)
    with pytest.raises(InputError, match=message):
        read("notes.csv", write_table("csv", rows, header))


def test_read_joins_lines_if_a_kept_field_is_absent(read):
    assert read("notes.jsonl", write_table("jsonl", [(7, 1, "a"), (7, 2, "b")]), keep=("ward",)) == [
        ("7", "ab")
    ]
