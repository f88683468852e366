"""No line of a note becomes a record, in any dialect."""

import re
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.readers import streams
from negscope_core.readers.table_dialect import AMBIGUOUS_ROWS
from negscope_core.storage import decoding
from tests.core.readers.table_writers import (
    COLUMN_ORDERS,
    ID_FORMATS,
    TEXT_ESCAPES,
    WRITERS,
    build_rows,
    escape_characters,
)

NOTE_WORDS = ["Zebra", "zebra has a cough", "ZEBRA.", "Z12zebra", "987", "120/80"]
SEPARATORS = [" ", ",", ", ", "\t", "|", "\n", "\r\n", "\n\n", ' "', '" ', '"\n', "\\", ",\n", "\n\t"]
notes = st.builds(
    lambda parts: "Zebra " + "".join(word + separator for word, separator in parts) + "was seen.",
    st.lists(st.tuples(st.sampled_from(NOTE_WORDS), st.sampled_from(SEPARATORS)), max_size=6),
)


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=40)
@given(
    texts=st.lists(notes, min_size=1, max_size=4),
    clean_row_count=st.sampled_from([0, 60]),
    columns=st.sampled_from(COLUMN_ORDERS),
    id_format=st.sampled_from(list(ID_FORMATS)),
    shard_bytes=st.integers(200, 999),
    chunk_bytes=st.integers(20, 400),
)
def test_read_never_leaks_or_truncates_a_note(
    read, writer, texts, clean_row_count, columns, id_format, shard_bytes, chunk_bytes
):
    if writer == "spark":  # `\\` is known to be an escape only beside `\"`
        texts = [text.replace("\\", '"\\') for text in texts]
    # If every line has the cells of a row, a line that starts with a code is a row with another form of id.
    texts = [text + "\nSigned\nZebra" * bool(re.search(r"\n.*\d|\d.*\n", text)) for text in texts]
    # With the clean rows, the first multi-line note follows the sample from which the dialect is inferred.
    header, *rows = build_rows(["No fever."] * clean_row_count + texts + ["No rash."], columns, id_format)
    keep = ("pat_id",) if "pat_id" in columns else ()
    with (
        mock.patch.object(decoding, "_CHUNK_BYTES", chunk_bytes),
        mock.patch.object(streams, "_SAMPLE_BYTES", 700 if clean_row_count else 1 << 18),
    ):
        try:
            content = WRITERS[writer]([header, *rows])
            records = read("notes.csv", content, raw=True, lanes=2, shard_bytes=shard_bytes, keep=keep)
        except InputError as error:
            assert AMBIGUOUS_ROWS in str(error) and "zebra" not in str(error).lower()
            assert writer.startswith(("ssms", "sqlcmd", "unescaped"))
            return

    expected = [dict(zip(columns, row, strict=True)) for row in rows]
    for row in expected if writer in TEXT_ESCAPES else ():
        row["text"] = escape_characters(row["text"], TEXT_ESCAPES[writer])
    documents = [record for record in records if isinstance(record, Document)]
    for record in records:
        assert record.id in {None, *(row.get("note_id", record.id) for row in expected)}
    for document in documents:
        actual = {"note_id": document.id, "text": document.text, **(document.passthrough_fields or {})}
        if writer == "unescaped_quotes":  # its quotes cannot always be told from the text's
            actual["text"] = document.text.strip('"')
        assert {name: actual[name] for name in columns} in expected
    if len(documents) == len(records) or not writer.startswith(("ssms", "sqlcmd", "unescaped")):
        assert len(documents) == len(rows)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "note_id,pat_id,note_text\n"
            "1,P1,Seen.\nZebra of 4 Elm St, unwell since 2019, has a cough.\n2,P2,A rash.\n",
            [("1", "Seen.\nZebra of 4 Elm St, unwell since 2019, has a cough."), ("2", "A rash.")],
        ),
        (
            "id,text\n1,Gave\n25,000 units\n\nin 2019.\n76005, guidance\n2,A rash.\n",
            [("1", "Gave\n25,000 units\n\nin 2019.\n76005, guidance"), ("2", "A rash.")],
        ),
        (
            'id\ttext\r\n1\t"Fine" today\r\nBP\t120/80\r\n\tindented\r\nend\r\n2\tSaid "no" twice\r\n',
            [("1", '"Fine" today\r\nBP\t120/80\r\n\tindented\r\nend'), ("2", 'Said "no" twice')],
        ),
        ("id\ttext\n1\tPneumonia\\\nruled out.\n2\t\\N\n", [("1", "Pneumonia\\\nruled out."), ("2", "")]),
        ("id\ttext\n1\tCough.\\r\\nNo fever.\n", [("1", r"Cough.\r\nNo fever.")]),
        ("id\ttext\n1\tSee C:\\notes\n", [("1", "See C:\\notes")]),
        (
            'id,text\n1,"Is 5\' 4\\", said \\"fine\\""\n2,"C:\\\\notes"\n',
            [("1", 'Is 5\' 4", said "fine"'), ("2", "C:\\notes")],
        ),
        (
            'id,text\n1,"C:\\"\n2,"Said ""no"""\n3,"NULL"\n',
            [("1", "C:\\"), ("2", 'Said "no"'), ("3", "NULL")],
        ),
        (
            "\ufeffid,text\r\n--,----\r\n1,NULL\r\nNULL,A rash.\r\n"
            "\r\n(2 rows affected)\r\n\r\nCompletion time: 10:00\r\n",
            [("1", ""), ("notes.csv:2", "A rash.")],
        ),
        ("id,text\n7,a\n3,b\n900,c\n3,d\n", [("7", "a"), ("3", "b"), ("900", "c"), ("3", "d")]),
        ('id,text\n1,"a, b"\nlast one,c\n', [("1", "a, b"), ("last one", "c")]),
    ],
)
def test_read_returns_whole_notes(read, content, expected):
    assert read("notes.csv", content) == expected


def test_read_returns_null_kept_values_as_none(read):
    (document,) = read("notes.csv", "id,pat_id,text\n1,NULL,A rash.\n", raw=True, keep=("pat_id",))
    assert document.passthrough_fields == {"pat_id": None}


@pytest.mark.parametrize(
    "content",
    [
        "id,text\n1,Seen.\nZebra,Jane\n2,A rash.\n",
        "id\ttext\n1\tSeen.\n2\tSeen.\nTakes:\n1\tZebra\n2\tZebra\n3\tA rash.\n",
        "id,text\n1001,Gave\n10,000 units of Zebra\n1002,A rash.\n",
        "category,text\nRadiology,Seen.\nZebra is well, and calm.\n",
        "category\ttext\nRadiology\tSeen.\nZebra\n",
        "id\ttext\nfirst note\tSeen.\nZebra is unwell\tTakes nothing\nsecond note\tA rash.\n",
        "id,text\n1,Seen.\nB12,low in Zebra\n2,A rash.\n",
    ],
)
def test_probe_refuses_ambiguous_rows(read, content):
    with pytest.raises(InputError, match=rf"{AMBIGUOUS_ROWS}: from line \d") as raised:
        read("notes.csv", content)
    assert "Zebra" not in str(raised.value)


def test_read_rejects_ambiguous_rows_after_the_sample(read):
    rows = "".join(f"{number},No fever.\n" for number in range(30_000))
    records = read("notes.csv", f"id,text\n{rows}Zebra,Jane\n30000,A rash.\n", lanes=2, shard_bytes=100_000)
    assert records[-4:] == [
        ("29998", "No fever."),
        ("line 30001", AMBIGUOUS_ROWS),
        ("line 30002", AMBIGUOUS_ROWS),
        ("30000", "A rash."),
    ]


@pytest.mark.parametrize("last_lines", ["Zebra has a cough\tToday\n", "Zebra\tCough\nand fever\n"])
def test_probe_refuses_a_table_without_a_key_if_any_line_is_suspect(read, last_lines):
    content = "category\ttext\n" + "Discharge summary\tNo fever.\n" * 12_000
    assert len(read("notes.tsv", content, keep=("category",))) == 12_000
    with pytest.raises(InputError, match=rf"{AMBIGUOUS_ROWS}: from line 1200[23]"):
        read("notes.tsv", content + last_lines, keep=("category",))


@pytest.mark.parametrize(
    "ids", [("1", "2", "A17", "3"), ("N1", "N2", "17", "2024-001"), ("1001", "1002", "7", "x_1")]
)
@pytest.mark.parametrize("columns", [("id", "text"), ("text", "id")])
@pytest.mark.parametrize("text", ["No fever.", "no fever"])
def test_read_accepts_ids_that_change_form_in_one_line_rows(read, ids, columns, text):
    rows = [columns, *(tuple({"id": id, "text": text}[name] for name in columns) for id in ids)]
    assert read("notes.tsv", WRITERS["ssms_tsv"](rows)) == [(id, text) for id in ids]


def test_read_decodes_escapes_in_kept_values_but_not_in_the_text(read):
    (document,) = read("notes.tsv", "id\tpath\ttext\n1\ta\\\\b\tNo\\nfever\n", raw=True, keep=("path",))
    assert (document.text, document.passthrough_fields) == (r"No\nfever", {"path": r"a\b"})


def test_read_recognizes_short_random_ids_beside_multiline_notes(read):
    ids = [
        "mt-0030fa17",
        "mt-0041fa22",
        "mt-00c4e1b9",
        "mt-abcdefab",
        "mt-01a2b3c4",
        "mt-0e112233",
        "mt-1b22c3dd",
    ]
    notes = [(id, "Seen on\n12/03/2008,at noon. Given\nIsovue-370, 50 mL.") for id in ids]
    assert read("notes.csv", WRITERS["ssms_csv"]([("id", "text"), *notes])) == notes
