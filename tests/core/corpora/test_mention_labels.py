import pytest

from negscope_core.assertion.labels import STATUS_OF_LABEL, get_label_flags
from negscope_core.corpora.brat import format_standoff, parse_brat
from negscope_core.corpora.mention_labels import parse_mention_labels, parse_status
from negscope_core.data.records import Document


@pytest.mark.parametrize("label", STATUS_OF_LABEL)
def test_parse_mention_labels_derives_the_status_from_seven_flags(label):
    flags = get_label_flags(label)
    expected = flags | {"status": STATUS_OF_LABEL[label]}
    assert parse_mention_labels(flags) == parse_mention_labels(expected) == expected


def test_parse_mention_labels_keeps_partial_flags_and_ignores_a_foreign_status():
    assert parse_mention_labels({"negated": 1, "status": "active"}) == {"negated": True}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"status": "denied"}, "must be one of present"),
        ({"status": "present", "negated": True}, "contradicts"),
        ({"status": "resolved", "resolved": False}, "contradicts"),
        ({"generic": "yes"}, "true or false"),
    ],
)
def test_parse_mention_labels_rejects_invalid_labels(fields, message):
    with pytest.raises(ValueError, match=message):
        parse_mention_labels(fields)


def test_parse_status_normalizes_case_and_separators():
    assert {parse_status(text) for text in ("Other Person", " other-person.", "OTHER_PERSON")} == {
        "other_person"
    }
    assert parse_status("present?") is None


def test_brat_round_trips_a_status():
    mentions = [{"start": 0, "end": 4, "status": "generic"}]
    standoff = format_standoff(Document("a", "Pain clinic", mentions))
    (document,) = parse_brat("Pain clinic", standoff, "a", "a.ann")
    assert document.mentions == mentions
