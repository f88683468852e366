import pytest

from negscope_core.corpora.status_marked import parse_status_marked
from negscope_core.errors import InputError


def test_parse_status_marked_returns_spans_flags_and_statuses():
    content = "# A comment\nNo [[gout|NH]]\n=====\nNothing.\n=====\n# [x] [[chest\npain|R]], [[flu|P]]\n"
    first, second = parse_status_marked(content, "file")

    assert (first.id, first.text, second.id, second.text) == (
        "file-0",
        "No gout",
        "file-2",
        "# [x] chest\npain, flu",
    )
    assert [second.text[item["start"] : item["end"]] for item in second.mentions] == ["chest\npain", "flu"]
    assert [item["status"] for item in first.mentions + second.mentions] == ["negated", "resolved", "present"]
    assert {flag for flag, value in second.mentions[0].items() if value is True} == {"negated", "resolved"}


def test_parse_status_marked_rejects_unknown_label():
    with pytest.raises(InputError, match="file, document 1: a label must be one of P N"):
        list(parse_status_marked("[[flu|P]]\n=====\n[[flu|NC]]", "file"))
