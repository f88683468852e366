import json
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.assertion.labels import STATUSES
from negscope_core.results.cohort import external_sort
from negscope_core.results.cohort.concepts import ConceptIndex
from negscope_core.results.cohort.dates import DateParser
from negscope_core.results.cohort.mention_table import parse_mention_table
from negscope_core.results.cohort.roll_up import RollUp
from negscope_core.terminology.concepts import Concept


def create_mention(status, confidence=0.99, term="gout", code=None, section=None):
    probability = confidence if status in STATUSES[:3] else round((1 - confidence) / 2, 3)
    scores = {"confidence": confidence, "affirmed_probability": probability, "affirmed": probability > 0.5}
    return {"term": term, "code": code, "status": status, **scores, "section": section, "because": []}


def create_record(note_id, mentions, **fields):
    mentions = [create_mention(item) if isinstance(item, str) else item for item in mentions]
    mentions = [{"start": 10 * index, "end": 10 * index + 4, **item} for index, item in enumerate(mentions)]
    return {"id": note_id, "patient": "p", **fields, "annotations": [], "mentions": mentions}


def roll_up_shards(*shards, declared=(), wide=False):
    parser = DateParser(tuple, None)
    builder = RollUp("patient", ConceptIndex(declared), wide=wide, date_field="date", date_parser=parser)
    contents = (
        "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in shard) for shard in shards
    )
    summaries = (
        builder.summarize_table(parse_mention_table(text.encode(), builder.field_names)) for text in contents
    )
    return pa.concat_tables(builder.iter_tables(summaries)).to_pylist()


def roll_up_notes(*notes):
    """Each argument lists the mentions of one patient's note. The notes are a year apart."""
    (row,) = roll_up_shards(
        [create_record(f"n{n}", note, date=f"{2001 + n}-02-03") for n, note in enumerate(notes)]
    )
    return row


@pytest.mark.parametrize("status", STATUSES)
@pytest.mark.parametrize("confidence", [0.4, 0.99])
def test_roll_up_keeps_status_of_single_mention(status, confidence):
    row = roll_up_notes([create_mention(status, confidence)])
    assert row["status"] == status
    assert row["affirmed"] == (status in STATUSES[:3]) == (row["probability"] >= 0.5)


@pytest.mark.parametrize(
    ("notes", "status", "is_current"),
    [
        ([["negated"]] * 40 + [["present"]], "present", True),
        ([["negated"]] * 4 + [[create_mention("present", 0.6)]], "negated", False),
        ([["negated"]] * 4 + [["uncertain"]], "negated", False),
        ([["uncertain", "uncertain", "negated"]], "negated", False),
        ([["negated"], ["uncertain"]], "uncertain", False),
        ([["present"], ["resolved"]], "resolved", False),
        ([["resolved"], ["present"]], "present", True),
        ([["resolved"], [create_mention("present", 0.55)]], "resolved", False),
        ([["present"], ["historical"]], "historical", False),
        ([["historical", "present"]], "present", True),
        ([["resolved", "present"]], "resolved", False),
        ([["present"], ["negated"]], "present", False),
        ([["present", "negated", "hypothetical", "generic"]], "present", True),
        ([["hypothetical", "other_person", "generic"]], "other_person", False),
        ([[create_mention("present", section="indication"), "negated"]], "negated", False),
        ([[create_mention("present", section="indication")], ["negated"]], "present", False),
    ],
)
def test_roll_up_weighs_conflicting_mentions(notes, status, is_current):
    row = roll_up_notes(*notes)
    assert (row["status"], row["current"]) == (status, is_current)


@pytest.mark.parametrize(
    ("mentions", "expected", "evidence_start"),
    [
        (["negated"], None, None),
        (["other_person_negated"], False, 0),
        (["negated", "other_person"], True, 10),
        (["present", "other_person_negated", "other_person"], True, 20),
        ([create_mention("other_person", 0.5), "other_person_negated"], False, 10),
    ],
)
def test_roll_up_reports_family_history_beside_patient_status(mentions, expected, evidence_start):
    row = roll_up_notes(mentions)
    assert (row["family_history"], row["family_evidence_start"]) == (expected, evidence_start)


def test_roll_up_counts_dates_and_selects_most_confident_evidence():
    row = roll_up_notes(
        ["negated"], [create_mention("present", 0.8), "present"], [create_mention("present", 0.9)]
    )
    assert (row["mention_count"], row["note_count"]) == (4, 3)
    assert (row["evidence_id"], row["evidence_start"], row["evidence_end"]) == ("n1", 10, 14)
    dates = [row[name] for name in ("first_date", "first_affirmed_date", "last_date")]
    assert dates == [date(year, 2, 3) for year in (2001, 2002, 2003)]


def test_roll_up_counts_text_fields_of_one_note_once():
    (row,) = roll_up_shards(
        [create_record("n", ["negated"], field="a"), create_record("n", ["present"], field="b")]
    )
    assert (row["note_count"], row["mention_count"], row["evidence_field"]) == (1, 2, "b")


def test_roll_up_groups_by_code_or_else_term():
    labels = [
        ("CHF", "I50"),
        ("heart failure", "I50"),
        ("heart failure", "I50"),
        ("AF", "X:1"),
        ("gout", None),
    ]
    record = create_record("n", [create_mention("present", term=term, code=code) for term, code in labels])
    rows = roll_up_shards(
        [record], declared=[Concept("X:1", "atrial fibrillation"), Concept("J45", "asthma")]
    )
    assert [(row["code"], row["concept"], row["mention_count"]) for row in rows] == [
        ("X:1", "atrial fibrillation", 1),
        (None, "gout", 1),
        ("I50", "heart failure", 3),
    ]


def test_roll_up_wide_has_every_value_and_declared_concept():
    records = [create_record("1", ["negated"]), create_record("2", [], patient="q"), create_record("3", [])]
    declared = [Concept("X:1", "atrial fibrillation"), Concept("J45", "asthma")]
    unmentioned = {"J45": None, "atrial fibrillation": None}
    assert roll_up_shards(records, declared=declared, wide=True) == [
        {"patient": "p", "note_count": 2, **unmentioned, "gout": "negated"},
        {"patient": "q", "note_count": 1, **unmentioned, "gout": None},
    ]


@pytest.mark.parametrize(
    ("shard_values", "expected"),
    [
        ([[7, 8], [7]], [(7, 2), (8, 1)]),
        ([[7, "7", 7.0], ["07"]], [("07", 1), ("7", 3)]),
        ([[None, "", " ", "a\ud800"]], [("a?", 1)]),
        ([[{"reference": "Patient/1", "display": "A"}, {"reference": "Patient/1"}]], [("Patient/1", 2)]),
    ],
)
def test_roll_up_equates_values_across_types_and_omits_missing_ones(shard_values, expected):
    shards = [
        [create_record(f"{shard}-{index}", ["present"], patient=value) for index, value in enumerate(values)]
        for shard, values in enumerate(shard_values)
    ]
    assert [(row["patient"], row["note_count"]) for row in roll_up_shards(*shards)] == expected


def test_roll_up_reads_flags_of_first_release():
    mention = {"term": "gout", "code": 7, "negated": True, "other_person": True, "status": 3, "because": [0]}
    (row,) = roll_up_shards([create_record("n", [mention])])
    assert (row["code"], row["status"], row["probability"]) == ("7", "other_person_negated", None)


MENTIONS = st.builds(
    create_mention, st.sampled_from(STATUSES), st.sampled_from([0.5, 0.9]), st.sampled_from(["a", "b"])
)
NOTES = st.tuples(
    st.sampled_from("pqré"),
    st.sampled_from([None, "2001-01-01", "2002-01-01"]),
    st.lists(MENTIONS, max_size=4),
)


@given(st.lists(NOTES, max_size=12), st.booleans(), st.data())
def test_roll_up_is_independent_of_order_shards_and_spilling(notes, wide, data):
    records = [create_record(str(n), note[2], patient=note[0], date=note[1]) for n, note in enumerate(notes)]
    expected = roll_up_shards(records, wide=wide)
    if not wide:
        assert sum(row["mention_count"] for row in expected) == sum(len(note[2]) for note in notes)
    records = data.draw(st.permutations(records))
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("_MAX_BUFFER_BYTES", "_BATCH_ROW_COUNT", "_PARTITION_ROW_COUNT"):
            monkeypatch.setattr(external_sort, name, 2)
        assert roll_up_shards(*(records[start::3] for start in range(3)), wide=wide) == expected
