import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.corpora.gold import read_gold
from negscope_core.corpora.sheet_format import (
    NoteKey,
    SampleDesign,
    encode_text,
    format_sheet,
    mark_context,
)
from negscope_core.corpora.sheet_reader import build_documents, parse_sheet
from negscope_core.errors import InputError

HEADER = "id,start,end,status,reviewed_status,weight,mention,context\n"
DESIGN = SampleDesign(size=1, population=9, model="a&b=c")


def make_sheet(note_id, text, span):
    cells = {
        "id": encode_text(note_id),
        "key": NoteKey(note_id).to_cell(),
        "start": span[0],
        "end": span[1],
        "status": "present",
        "reviewed_status": "negated",
        "weight": "12.50",
        "sample": DESIGN.to_cell(),
        "context": encode_text(mark_context(text, span, 100, 100)),
    }
    return format_sheet([cells]).decode("utf-8-sig")


@given(st.text(), *[st.text("ab []=-'\",;\n", max_size=12)] * 2)
def test_parse_sheet_round_trips_any_id_and_context(note_id, before, after):
    sheet = parse_sheet(make_sheet(note_id, f"{before}fever{after}", (len(before), len(before) + 5)), "s")
    (document,) = build_documents(sheet.rows)
    (mention,) = document.mentions
    assert (sheet.design, sheet.rows[0].note.id) == (DESIGN, note_id)
    assert document.text[mention["start"] : mention["end"]] == "fever"
    assert document.text.count("\n") == (before + after).count("\n")


@pytest.mark.parametrize("text", ["=1+1", "+fever", "-chills", "@SUM(A1)", "\t=1", " =1", "'=1"])
def test_encode_text_escapes_formulas(text):
    assert encode_text(text).startswith("'") and encode_text(text)[1:].strip() == text.strip()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_read_gold_reads_a_sheet_as_a_spreadsheet_saves_it(encoding, tmp_path):
    content = make_sheet("007", "Café\nno fever", (8, 13))
    resaved = content.replace(",007,", ",7,").replace(",", ";").replace("12.50", "12,5")
    resaved = resaved.replace("reviewed_status", "Reviewed Status").replace("negated", " Negated ")
    (tmp_path / "sheet.csv").write_text(f"Chart review;;\r\n\r\n{resaved};;;\r\n", encoding, newline="")
    (row,) = read_gold(tmp_path).sheets[0].rows
    assert (row.number, row.note.id, row.weight, row.reviewed_status) == (4, "007", 12.5, "negated")
    assert row.context == "Café\nno [[fever]]"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,1,2,present,negatd,1", r"row 3: `reviewed_status` is not a status \(did you mean negated"),
        ("b,1,2,present,present?,1", "row 3: `reviewed_status` is not a status"),
        ("b,1,2,Zanzibar,,1", "row 3: `status` was edited"),
        ("b,x,2,present,,1", "row 3: `start` is not a whole number"),
        ("b,1,2,present,,-1", "row 3: `weight` is not a positive number"),
        ("b,,,note,present,1", "row 3: a note's `reviewed_status` must be done"),
        ("a,1,2,present,generic,1", "row 3: it repeats row 2"),
    ],
)
def test_parse_sheet_names_an_invalid_row_without_quoting_it(row, message):
    with pytest.raises(InputError, match=message) as error:
        parse_sheet(f"{HEADER}a,1,2,present,present,1\n{row}\n", "s")
    assert "Zanzibar" not in str(error.value)


@pytest.mark.parametrize("cell", ["1234.5", "1,234.50", "1.234,50", "1 234,5", "1.2345E+03"])
def test_parse_sheet_reads_formatted_weights(cell):
    assert parse_sheet(f'{HEADER}a,1,2,present,,"{cell}"', "s").rows[0].weight == 1234.5


def test_parse_sheet_locates_a_typed_finding_in_its_note():
    rows = "a,,,note,done,2,,Has the Sugars today.\na,,,,present,,sugars\na,,,,present,,absent words\n"
    (document,) = build_documents(parse_sheet(HEADER + rows, "s").rows)
    assert document.mentions == [{"start": 8, "end": 14, "status": "present"}]


def test_read_gold_reads_a_sheet_from_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    worksheet = workbook.create_sheet()
    for values in (["Chart review"], [], HEADER.strip().split(","), [7, 1, 2, "present", "generic", 2.5]):
        worksheet.append(values)
    workbook.save(tmp_path / "sheet.xlsx")
    (tmp_path / "damaged.xlsx").write_text("not a workbook")
    (row,) = read_gold(tmp_path).sheets[0].rows
    assert (row.number, row.span, row.reviewed_status, row.weight) == (4, (1, 2), "generic", 2.5)
