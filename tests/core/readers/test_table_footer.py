import pytest

TABLE = "id,text\r\n1,No fever.\r\n2,A rash.\r\n"
NOTES = [("1", "No fever."), ("2", "A rash.")]


@pytest.mark.parametrize(
    "footer",
    [
        "Total: 2 rows",
        "\r\n2 rows selected.\r\n",
        "Total,2\r\n",
        "Exported on May 5, 2024\r\n-- End of report --\r\n",
    ],
)
def test_read_skips_a_known_footer(read, footer):
    assert read("notes.csv", TABLE + footer) == NOTES


def test_read_rejects_an_unknown_footer_after_one_line_rows(read):
    reason = "row has the wrong number of cells"
    assert read("notes.csv", TABLE + "\r\nSt Elsewhere, Boston\r\n") == [*NOTES, ("line 5", reason)]
    rows = "".join(f"{number},No fever.\n" for number in range(30_000))
    records = read("notes.csv", f"id,text\n{rows}St Elsewhere\n", lanes=2, shard_bytes=100_000)
    assert records[-2:] == [("29999", "No fever."), ("line 30002", reason)]


def test_read_keeps_the_last_lines_if_other_notes_have_several(read):
    records = read("notes.csv", "id,text\n1,No\nfever.\n2,A rash.\n\nEnd of report\n")
    assert records == [("1", "No\nfever."), ("2", "A rash.\n\nEnd of report")]
