import pytest

from negscope_core.errors import InputError


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;Report Body;seen\n1;x;y", "no text field .* the fields are id, Report Body, seen;"),
        ('id,body\n1,"a\ntext\nb"', "no text field .* the fields are id, body;"),
        (",summary,specialty,transcription\n0,a,b,c", "the fields are summary, specialty, transcription;"),
        ("text,note_text\nx,y", "several fields could be the text: text, note_text"),
        ("row_id,note_id,text\n1,2,x", "several fields could be the id: row_id, note_id"),
    ],
)
def test_find_header_lists_columns_if_the_choice_is_ambiguous(read, content, message):
    with pytest.raises(InputError, match=message):
        read("notes.csv", content)


@pytest.mark.parametrize(
    "row",
    [
        "1,Zebra has no fever",
        "n1,Zebra",
        "Zebra",
        "n1,Zebra note",
        "Zebra note",
        "n1,Zebra,note",
        "Seen today.\nPatient ID,Zebra Roe",
        "1,Seen today.\nZebra,text,id",
    ],
)
def test_find_header_hides_the_rows_of_a_headerless_table(read, row):
    with pytest.raises(InputError, match="without a header") as raised:
        read("notes.csv", f"{row}\n{row}\n")
    assert "Zebra" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\tP1\tDenies fever.\r\n2\tP2\tHas a cough.\r\n", "table has no header"),
        ("1|P1|Denies\nfever, chills.\n2|P2|Has a cough.\n", "table has no header"),
        (
            "NOTE_CSN_ID|PAT_ID|REPORT_TEXT\r\n1|P1|Asthma\r\n",
            "the fields are NOTE_CSN_ID, PAT_ID, REPORT_TEXT",
        ),
        ("enc_id\thpi\n1\tDenies fever.\n2\tHas a cough.\n", "the fields are enc_id, hpi"),
    ],
)
def test_is_table_refuses_a_text_file_with_unknown_columns(read, content, message):
    with pytest.raises(InputError, match=message):
        read("export.txt", content)


def test_is_table_finds_a_header_below_a_title(read):
    assert read("export.txt", "Notes export\n\nid\ttext\n1\tNo fever.\n") == [("1", "No fever.")]


@pytest.mark.parametrize(
    "note",
    [
        "Call, text, or email\nNo fever, no cough.",
        "TEXT\nNo fever, no cough.",
        "Patient ID: 7, text, fluid\nNo fever, no cough.",
        "Text, paid\nNo fever, no cough.",
        "Time\tBP\tHR\n0800\t120/80\t72\n1200\t118/76\t70\nNo fever.",
        "2024-01-01\t120/80\tfeels well\n2024-01-02\t118/76\tfeels well\n",
        "MRN|Name|Date\n123456|Jane Roe|2024-01-01\n\nNo fever.",
        "1\tAspirin daily\n2\tMetoprolol daily\nNo fever.",
    ],
)
def test_is_table_is_false_for_a_note_that_contains_a_table(read, note):
    assert read("7.txt", note) == [("7", note)]
