import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from negscope_core.errors import InputError
from negscope_core.readers import xlsx


def write_workbook(*sheets):
    workbook, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        worksheet = workbook.create_sheet()
        for row in rows:
            worksheet.append(row)
    workbook.save(stream)
    return stream.getvalue()


def test_read_returns_the_notes_of_every_sheet(read):
    content = write_workbook(
        [["Exported on Monday"]],
        [["Notes"], [], ["Note ID", "Note Text"], [7, "No fever.\nCough."], [], ["008", 5]],
        [],
        [["text", "id"], ["a", 9], ["x" * 32_767, 10]],
    )
    assert sorted(read("notes.xlsx", content, lanes=2, shard_bytes=20)) == [
        ("008", "5"),
        ("7", "No fever.\nCough."),
        ("9", "a"),
        ("sheet 1", "sheet without a text column"),
        ("sheet 4, row 3", xlsx.TRUNCATED_CELL),
    ]


def test_read_joins_lines_and_keeps_dates(read):
    day = datetime(2024, 1, 2)
    content = write_workbook([["note_id", "line", "date", "text"], [7, 1, day, "No fe"], [7, 2, day, "ver"]])
    (note,) = read("notes.xlsx", content, raw=True, keep=("date",))
    assert (note.text, note.passthrough_fields) == ("No fever", {"date": "2024-01-02"})


def test_probe_refuses_unreadable_workbooks(read, monkeypatch):
    content = write_workbook([["id", "body"], [1, "Zebra"]])
    with pytest.raises(InputError, match="the fields are id, body;"):
        read("notes.xlsx", content)
    with pytest.raises(InputError, match="damaged or encrypted"):
        read("notes.xlsx", content[:-30])
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read("notes.xlsx", content)


def test_probe_refuses_xml_entities(read):
    original, stream = zipfile.ZipFile(io.BytesIO(write_workbook([["text"], ["a"]]))), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in original.namelist():
            doctype = b'<!DOCTYPE d [<!ENTITY e "x">]><worksheet'
            archive.writestr(name, original.read(name).replace(b"<worksheet", doctype))
    with pytest.raises(InputError, match="damaged or encrypted"):
        read("notes.xlsx", stream.getvalue())
