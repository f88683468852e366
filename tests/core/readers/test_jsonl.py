import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.errors import InputError
from negscope_core.readers import jsonl
from negscope_core.readers.source import CORRUPT_ARCHIVE, TOO_LONG, UNDECODABLE

NOTES = [("007", "No fever – café.\nWell."), ("8", ""), ("n9", "Denies pain.")]
CLEAN = "".join(json.dumps({"id": id, "text": text}, ensure_ascii=False) + "\n" for id, text in NOTES)
GOOD = b'{"id": "g", "text": "ok"}\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n \n\n"),
        CLEAN.replace('"id"', '"ROW_ID"').replace('"text"', '"TEXT"'),
        CLEAN.replace('"id"', '"note_id"').replace('"text"', '"note_text"'),
        CLEAN.replace('"text"', '"Text"', 1),
        CLEAN.replace('"8"', "8").replace('""', "null"),
        CLEAN.replace('"8"', "8.0").replace('""', "NaN"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
    ],
)
def test_read_normalizes_line_ends_names_and_encodings(read, content):
    assert read("notes.jsonl", content) == NOTES


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"id": "b", "text": "cut sho', "not valid JSON"),
        (b'["text"]', "not a JSON object"),
        (b'"text"', "not a JSON object"),
        (b'{"id": "b"}', "no text field"),
        (b'{"id": "b", "text": 7}', "text is not a string"),
        (b'{"id": {}, "text": ""}', "id is not a valid string or number"),
        (b'{"id": "\\ud800", "text": ""}', "id is not a valid string or number"),
        (b'{"id": "b", "text": "\xc3\xa9 \xff"}', UNDECODABLE),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"text": "a", "mentions": [{"start": 0, "end": 2}]}', "a mention lies outside its text"),
        (
            b'{"text": "a", "mentions": [{"start": 0, "end": 1, "x": %b}]}' % (b"[" * 300 + b"]" * 300),
            "a kept field or a mention cannot be written as JSON",
        ),
        (b'{"text": "a", "ISERROR": 1}', "retracted note (ISERROR)"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_read_rejects_an_invalid_line_and_continues(read, line, reason):
    assert read("notes.jsonl", GOOD + line + b"\n" + GOOD) == [("g", "ok"), ("line 2", reason), ("g", "ok")]


def test_read_rejects_an_invalid_first_line_and_continues(read):
    assert read("notes.jsonl", b'[{"text": "a"}]\n' + GOOD) == [("line 1", "not a JSON object"), ("g", "ok")]


def test_read_keeps_long_ids_exact_and_generates_missing_ids(read):
    lines = '{"id": 123456789012345678901234567890, "text": "a"}\n\n{"text": "b"}\n'
    assert read("notes.jsonl", lines) == [("123456789012345678901234567890", "a"), ("notes.jsonl:3", "b")]


def test_read_accepts_nesting_that_only_one_parser_supports(read):
    assert read("notes.jsonl", b'{"id": 1.5, "text": "a", "x": %b}' % (b"[" * 1020 + b"]" * 1020)) == [
        ("1.5", "a")
    ]


def test_read_preserves_surrogates_and_control_characters(read):
    text = "\ud800 \0 😀 \u2028 \x85"
    assert read("notes.jsonl", json.dumps({"id": "n", "text": text})) == [("n", text)]


def test_read_returns_one_document_per_text_field(read):
    mention = {"start": 0, "end": 2, "field": "impression"}
    line = json.dumps({"id": "r", "findings": None, "Impression": "ok", "mrn": 5, "mentions": [mention]})
    records = read("notes.jsonl", line, raw=True, text_fields=("findings", "impression"), keep=("MRN",))
    assert [(item.text, item.passthrough_fields, item.mentions) for item in records] == [
        ("", {"field": "findings", "MRN": 5}, []),
        ("ok", {"field": "impression", "MRN": 5}, [mention]),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"id": 1, "body": "x"}', "no text field .* the fields are id, body"),
        ('{"text": "x", "note_text": "y"}', "several fields could be the text: text, note_text"),
    ],
)
def test_probe_lists_fields_if_the_text_field_is_ambiguous(read, content, message):
    with pytest.raises(InputError, match=message):
        read("notes.jsonl", content)


def test_read_keeps_lines_before_a_truncation(read):
    lines = [json.dumps({"id": str(n), "text": f"note {n**5}"}) + "\n" for n in range(2000)]
    compressed = gzip.compress("".join(lines).encode())
    *kept, last = read("notes.jsonl.gz", compressed[: len(compressed) // 2])
    assert len(kept) > 900
    assert kept == [(str(n), f"note {n**5}") for n in range(len(kept))]
    assert last == (f"line {len(kept) + 1}", CORRUPT_ARCHIVE)


def test_read_skips_an_oversized_line_in_bounded_memory(read):
    compressed = gzip.compress(GOOD) + gzip.compress(b"x" * (1 << 20)) * 200 + gzip.compress(b"\n" + GOOD)
    tracemalloc.start()
    records = read("notes.jsonl.gz", compressed, max_text_bytes=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert records == [("g", "ok"), ("line 2", TOO_LONG), ("g", "ok")]
    assert peak < 30e6


def test_read_measures_the_text_limit_in_bytes(read):
    lines = '{"id": "a", "text": "éé"}\n{"id": "b", "text": "ééé"}'
    assert read("notes.jsonl", lines, max_text_bytes=5) == [("a", "éé"), ("line 2", TOO_LONG)]


def test_read_reports_byte_positions_beyond_the_numbered_range(read, monkeypatch):
    monkeypatch.setattr(jsonl, "_MAX_NUMBERED_BYTES", 50)
    records = read("notes.jsonl", GOOD * 4 + b"oops\n", lanes=1, shard_bytes=100)
    assert records[-1] == (f"byte {len(GOOD) * 4}", "not valid JSON")


lines = st.one_of(
    st.text(max_size=30).map(lambda text: json.dumps({"text": text})), st.sampled_from(["", "oops"])
)


@given(st.lists(lines), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.integers(1, 99), st.integers(1, 3))
def test_read_is_independent_of_shard_size(read, lines, ending, compressed, size, lanes):
    name, content = "notes.jsonl" + ".gz" * compressed, ending.join(lines).encode()
    expected = [
        (f"line {number}", "not valid JSON")
        if line == "oops"
        else (f"{name}:{number}", json.loads(line)["text"])
        for number, line in enumerate(lines, 1)
        if line
    ]
    assert (
        read(name, gzip.compress(content) if compressed else content, lanes=lanes, shard_bytes=size)
        == expected
    )


def test_read_resolves_paths_to_nested_fields(read):
    lines = '{"meta": {"n": 7}, "note": {"body": "a"}, "visits": [{"ward": "4W"}]}\n{"note": "b"}\n'
    options = {"text_fields": ("note.body",), "id_field": "meta.n", "keep": ("visits.0.ward",)}
    first, second = read("notes.jsonl", lines, raw=True, **options)
    assert (first.id, first.text, first.passthrough_fields) == ("7", "a", {"visits.0.ward": "4W"})
    assert second.reason == "no text field"
