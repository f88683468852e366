import csv
import gzip
import io
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.errors import InputError
from negscope_core.readers.source import CORRUPT_ARCHIVE, TOO_LONG, UNDECODABLE
from negscope_core.storage import decoding

NOTES = [("007", 'No fever; café – "well",\r\nno pain.'), ("8", ""), ("9", "Denies pain.")]
STRAY = "stray or unclosed quote"


def write_table(rows, header=("id", "text"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows([header, *rows])
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(write_table(NOTES, delimiter=delimiter) for delimiter in ",;\t|"),
        *(write_table(NOTES, lineterminator=ending, quoting=csv.QUOTE_ALL) for ending in ("\n", "\r")),
        *(write_table(NOTES).encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        write_table(NOTES).rstrip(),
        write_table(NOTES, delimiter="|").replace("|", ", "),
        write_table([[*row, ""] for row in NOTES], header=["id", "text", ""]),
        write_table([NOTES[0], (), ("", ""), *NOTES[1:]]) + "\n \n,\n",
        "Notes export\nRun on Monday, by night\n\n" + write_table(NOTES),
        "sep=;\n" + write_table(NOTES, delimiter=";"),
        write_table(NOTES[:1]) + write_table(NOTES[1:]),
        write_table(NOTES, header=(" Note ID", "Note Text ")),
        write_table(
            [(id, 1, "", text) for id, text in NOTES], header=("ROW_ID", "SUBJECT_ID", "ISERROR", "TEXT")
        ),
        write_table([(id, 1, text) for id, text in NOTES], header=("note_id", "subject_id", "text")),
        write_table([(id, 1, text) for id, text in NOTES], header=("NOTE_ID", "PERSON_ID", "NOTE_TEXT")),
    ],
)
def test_read_normalizes_delimiters_encodings_and_titles(read, content):
    assert read("notes.csv", content) == NOTES


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b"2,one,too many", "row has the wrong number of cells"),
        (b"2", "row has the wrong number of cells"),
        (b'2,"never closed', STRAY),
        (b'2,"never closed\nfever, chills\nmore', STRAY),
        (b'2,"said "no" twice\nfever, chills"', STRAY),
        (b"2,\xc3\xa9\xff", UNDECODABLE),
        (b'2,"%b"' % (b"fever, chills\n" * 100_000), TOO_LONG),
        (b"2," + b"x" * 1_200_000, TOO_LONG),
    ],
    ids=lambda value: str(value[:30]),
)
def test_read_rejects_a_malformed_row_and_continues(read, row, reason):
    content = b'id,text\n1,"a\nb"\n%b\n3,c\n4,"d"\n' % row
    records = read("notes.csv", content, max_text_bytes=100)
    assert records == [("1", "a\nb"), ("line 4", reason), ("3", "c"), ("4", "d")]


def test_read_keeps_rows_before_an_unclosed_quote(read):
    assert read("notes.csv", 'id,text\n1,a\n2,"b\nfever, chi') == [("1", "a"), ("line 3", "unclosed quote")]


def test_read_omits_the_id_of_a_malformed_row(read):
    (reject,) = read("notes.csv", 'id,text\n"fever",chills,cough\n1,"a, b"\n', raw=True)[:1]
    assert reject.id is None


def test_read_keeps_a_leading_quotation_in_unquoted_tsv(read):
    assert read("notes.tsv", 'id\ttext\n1\t"No," she said.\n') == [("1", '"No," she said.')]


def test_read_numbers_the_rows_of_a_single_column(read):
    assert read("notes.csv", "Export\ntext\nNo a, b\n\nc\n") == [
        ("notes.csv:1", "No a, b"),
        ("notes.csv:2", "c"),
    ]


def test_read_rejects_a_retracted_note_with_its_id(read):
    (reject,) = read("notes.csv", "ROW_ID,ISERROR,TEXT\n5,1,a\n", raw=True)
    assert (reject.id, reject.reason) == ("5", "retracted note (ISERROR)")


def test_read_parses_mentions_from_a_json_cell(read):
    content = write_table(
        [("1", "ab", '[{"start": 0, "end": 1}]'), ("2", "", "")], header=("id", "text", "mentions")
    )
    assert [item.mentions for item in read("notes.csv", content, raw=True)] == [
        [{"start": 0, "end": 1}],
        None,
    ]


def test_read_keeps_only_whole_rows_of_a_truncated_archive(read):
    rows = [(str(n), f"note {n**5}") for n in range(2000)]
    compressed = gzip.compress(write_table(rows).encode())
    *kept, last = read("notes.csv.gz", compressed[: len(compressed) // 2])
    assert len(kept) > 900 and kept == rows[: len(kept)]
    assert last == (f"line {len(kept) + 2}", CORRUPT_ARCHIVE)


SPLIT_STRATEGIES = {
    "shard_bytes": st.integers(1, 99),
    "lanes": st.integers(1, 3),
    "chunk_bytes": st.integers(1, 40),
}


@given(texts=st.lists(st.text(' ,;"\r\n\0aé😀')), delimiter=st.sampled_from(",;\t"), **SPLIT_STRATEGIES)
def test_read_inverts_csv_writer_for_any_chunk_size(read, texts, delimiter, shard_bytes, lanes, chunk_bytes):
    rows = [(str(number), text) for number, text in enumerate(texts)]
    with mock.patch.object(decoding, "_CHUNK_BYTES", chunk_bytes):
        assert (
            read("notes.csv", write_table(rows, delimiter=delimiter), lanes=lanes, shard_bytes=shard_bytes)
            == rows
        )


@given(
    body=st.text(' ,\t""\n\n1a', max_size=60),
    header=st.sampled_from(["id,text", "id\ttext", "text"]),
    **SPLIT_STRATEGIES,
)
def test_read_of_malformed_rows_is_independent_of_chunk_size(
    read, body, header, shard_bytes, lanes, chunk_bytes
):
    try:
        expected = read("notes.csv", f"{header}\n{body}")
    except InputError as error:
        assert "ambiguous" in str(error)
        return
    with mock.patch.object(decoding, "_CHUNK_BYTES", chunk_bytes):
        assert read("notes.csv", f"{header}\n{body}", lanes=lanes, shard_bytes=shard_bytes) == expected
