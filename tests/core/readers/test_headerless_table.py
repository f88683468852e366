import pytest

from negscope_core.errors import InputError

TEXTS = ["No cough, no fever.", "Has a rash."]


@pytest.mark.parametrize(
    ("content", "format"),
    [
        ('"No cough, no fever."\nHas a rash.\n', "csv"),
        ("\ufeffNo cough, no fever.\r\nHas a rash.", "csv"),
        ("1,P1,No cough, no fever.\n2,P2,Has a rash.\n", "csv"),
        ("1\tP1\tNo cough, no fever.\r\n2\tP2\tHas a rash.\r\n", "csv"),
        ("No cough, no fever.|P1\nHas a rash.|P2\n", "psv"),
        ("TEXT\nNo cough, no fever.\nHas a rash.\n", "tsv"),
    ],
)
def test_read_chooses_the_column_with_the_most_words(read, content, format):
    assert read("export", content, format=format) == [("export:1", TEXTS[0]), ("export:2", TEXTS[1])]


def test_read_selects_columns_by_number(read):
    content = "3\tP1\tNo\nfever.\n4\tP2\tHas a rash.\n"
    records = read(
        "export.txt", content, raw=True, format="tsv", text_fields=("3",), id_field="1", keep=("2",)
    )
    assert [(item.id, item.text, item.passthrough_fields) for item in records] == [
        ("3", "No\nfever.", {"2": "P1"}),
        ("4", "Has a rash.", {"2": "P2"}),
    ]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,body\n1,No fever.\n", {}, "the fields are id, body"),
        ("1,No fever.\n", {"id_field": "3"}, "the table has 2"),
    ],
)
def test_probe_refuses_unknown_columns(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read("export", content, format="csv", **options)
