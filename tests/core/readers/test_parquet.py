import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.errors import InputError
from negscope_core.readers.source import TOO_LONG, UNDECODABLE

_MEASURED_POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # must outlive what it allocates


def write_parquet(columns, **options):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, **options)
    return stream.getvalue()


def test_read_converts_columns_to_json_values(read):
    columns = {
        "NOTE_ID": [2**63 - 1, None],
        "NOTE_TEXT": pa.array(["ab", None]).dictionary_encode(),
        "day": [date(2020, 1, 2), None],
        "dose": [Decimal("1.50"), None],
        "mentions": [[{"start": 0, "end": 1, "cui": "C1"}], None],
    }
    records = read("notes.parquet", write_parquet(columns), raw=True, keep=("day", "dose"))
    assert [(item.id, item.text, item.passthrough_fields, item.mentions) for item in records] == [
        (str(2**63 - 1), "ab", {"day": "2020-01-02", "dose": "1.50"}, [{"start": 0, "end": 1, "cui": "C1"}]),
        ("notes.parquet:2", "", {"day": None, "dose": None}, None),
    ]


def test_read_rejects_only_the_row_with_invalid_utf8(read):
    text = pa.array([b"a", b"\xff", "é".encode()]).view(pa.string())
    records = read("notes.parquet", write_parquet({"id": ["1", "2", "3"], "text": text}))
    assert records == [("1", "a"), ("row 2", UNDECODABLE), ("3", "é")]


def test_read_rejects_only_the_row_group_of_a_corrupt_page(read):
    options = {
        "compression": None,
        "write_page_checksum": True,
        "write_statistics": False,
        "row_group_size": 1,
    }
    content = write_parquet({"id": ["1", "2", "3"], "text": ["first", "second", "third"]}, **options)
    records = read("notes.parquet", content.replace(b"second", b"SECOND"))
    assert records == [("1", "first"), ("row 2", "damaged Parquet page"), ("3", "third")]


def test_probe_refuses_a_truncated_file(read):
    with pytest.raises(InputError, match="truncated"):
        read("notes.parquet", write_parquet({"text": ["a"]})[:-9])


@given(
    st.lists(st.text(max_size=20), max_size=30), st.integers(1, 12), st.integers(1, 900), st.integers(1, 3)
)
def test_read_is_independent_of_row_group_and_shard_size(read, texts, group, size, lanes):
    content = write_parquet({"text": pa.array(texts, pa.string())}, row_group_size=group)
    expected = [(f"notes.parquet:{number}", text) for number, text in enumerate(texts, 1)]
    assert read("notes.parquet", content, lanes=lanes, shard_bytes=size) == expected


def test_read_rejects_a_repeated_oversized_value_without_expanding_it(read):
    texts = pa.DictionaryArray.from_arrays([0] * 40 + [1] * 100 + [None], ["a", "x" * 3_000_000])
    content = write_parquet({"text": texts}, store_schema=False, dictionary_pagesize_limit=1 << 30)
    default_pool = pa.default_memory_pool()
    pa.set_memory_pool(_MEASURED_POOL)
    try:
        records = read("notes.parquet", content, max_text_bytes=1 << 20)
    finally:
        pa.set_memory_pool(default_pool)
    assert [value for _, value in records] == ["a"] * 40 + [TOO_LONG] * 100 + [""]
    assert 0 < _MEASURED_POOL.max_memory() < 100e6
