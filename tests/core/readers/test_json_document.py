import gzip
import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negscope_core.errors import InputError
from negscope_core.readers.source import CORRUPT_ARCHIVE, UNDECODABLE
from negscope_core.storage import decoding

NOTES = [("007", 'No fever – "well",\n[sic].'), ("8", "")]
OBJECTS = [{"note_id": id, "text": text} for id, text in NOTES]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(OBJECTS),
        json.dumps({"notes": OBJECTS}, indent=2).replace("\n", "\r"),
        json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"),
        json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode("utf-16"),
        "\ufeff[" + ",\n".join(map(json.dumps, OBJECTS)) + "]",
        "[\n" + "\n,".join(map(json.dumps, OBJECTS)) + "\n]",
        "\n".join(json.dumps(item, indent=1) for item in OBJECTS),
        "\n".join(json.dumps([item]) for item in OBJECTS),
        json.dumps({"count": 2, "notes": OBJECTS}),
        json.dumps({"data": OBJECTS, "next": None}, indent=2),
    ],
)
def test_read_returns_the_records_of_any_document_shape(read, content):
    assert read("notes.json", content) == NOTES


def test_read_keeps_a_note_whose_member_is_an_array_of_objects(read):
    content = json.dumps({"id": "n", "results": [{"value": 1}], "text": "a"}, indent=1)
    assert read("note.json", content) == [("n", "a")]
    content = json.dumps({"id": "n", "notes": [{"body": "a"}]})
    assert read("note.json", content, text_fields=("notes.0.body",)) == [("n", "a")]


def test_read_rejects_invalid_items_and_continues(read):
    content = b'[{"id": "\xc3\xa9", "text": "a"}, 7, {"text": "\xff"}, {"text": NaN}, {"text": "cut'
    assert read("notes.json", content) == [
        ("é", "a"),
        ("record 2", "not a JSON object"),
        ("record 3", UNDECODABLE),
        ("notes.json:4", ""),
        ("record 5", "not valid JSON; the rest of the file is unread"),
    ]


def test_read_keeps_records_before_a_truncation(read):
    objects = [{"id": str(number), "text": f"note {number**5}"} for number in range(2000)]
    compressed = gzip.compress(json.dumps(objects, indent=1).encode())
    *kept, last = read("notes.json.gz", compressed[: len(compressed) // 2])
    assert len(kept) > 900 and last == (f"record {len(kept) + 1}", CORRUPT_ARCHIVE)


def test_probe_lists_the_fields_of_a_manifest(read):
    with pytest.raises(InputError, match="the fields are transactionTime, output"):
        read("manifest.json", json.dumps({"transactionTime": "", "output": [{"url": "a"}]}, indent=1))


@settings(max_examples=40)
@given(st.lists(st.text(max_size=9)), st.sampled_from([None, 1]), st.integers(1, 99), st.integers(1, 30))
def test_read_is_independent_of_chunk_and_shard_size(read, texts, indent, shard_bytes, chunk_bytes):
    content = json.dumps([{"text": text} for text in texts], indent=indent, ensure_ascii=False)
    with mock.patch.object(decoding, "_CHUNK_BYTES", chunk_bytes):
        records = read("notes.json", content, lanes=2, shard_bytes=shard_bytes)
    assert records == [(f"notes.json:{number}", text) for number, text in enumerate(texts, 1)]
