import gzip
from compression import zstd

import pytest

from negscope_core.errors import InputError
from negscope_core.readers.source import TOO_LONG


def test_read_returns_one_note_with_the_file_name_as_id(read):
    assert read("007.txt", "No fever.\r\n".encode("utf-16")) == [("007", "No fever.\r\n")]
    assert read("007.txt", "No fever.", max_text_bytes=5) == [("file", TOO_LONG)]


@pytest.mark.parametrize("row_count", [2, 9000])
@pytest.mark.parametrize(("delimiter", "encoding"), [("\t", "utf-16"), ("|", "utf-8-sig")])
def test_read_parses_a_table_saved_as_text(read, row_count, delimiter, encoding):
    notes = [(f"0{number}", "No fever, no cough.") for number in range(row_count)]
    table = "".join(delimiter.join(row) + "\r\n" for row in [("NOTE_ID", "NOTE_TEXT"), *notes])
    assert read("export.txt", table.encode(encoding), lanes=2, shard_bytes=50_000) == notes


def test_read_recognizes_a_table_by_text_field_option(read):
    table = "accession\tfindings\nA1\tClear.\n"
    assert read("export.txt", table, text_fields=("findings",), id_field="accession") == [("A1", "Clear.")]


def test_read_names_a_binary_format_with_a_text_suffix(read):
    assert read("7.txt", b"%PDF-1.4\n" * 9000) == [("file", "not plain text, but a PDF file")]
    with pytest.raises(InputError, match=r"a zstd file whose name lacks \.zst"):
        read("notes.csv", zstd.compress(b"id,text\n1,No fever.\n"))


def test_read_decompresses_gzip_under_a_plain_name(read):
    assert read("notes.csv", gzip.compress(b"id,text\n1,No fever.\n")) == [("1", "No fever.")]
    assert read("7.txt", gzip.compress(b"No fever.")) == [("7", "No fever.")]


@pytest.mark.parametrize("name", ["7.html", "7.htm", "7.rtf", "7.txt"])
@pytest.mark.parametrize("text", ["<p>No&nbsp;fever</p>\r\n", r"{\rtf1 No fever.}"])
def test_read_keeps_markup_in_the_text(read, name, text):
    assert read(name, text) == [("7", text)]


@pytest.mark.parametrize(
    "content",
    [
        '{"id": "n1", "text": "No fever."}\n',
        "MSH|^~\\&|||||||ORU^R01\rOBR|1||n1\rOBX|1|TX|||No fever.\r",
        '<ClinicalDocument><id extension="n1"/><section><text>No fever.</text></section></ClinicalDocument>',
    ],
)
def test_read_detects_another_format_with_a_text_suffix(read, content):
    assert read("export.txt", content) == [("n1", "No fever.")]
