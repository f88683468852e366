import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from negscope_core.results.arrow import FindingsTableBuilder, concat_tables

DENIAL = {"kind": "negation", "cue": [[0, 2]], "scope": [0, 8], "targets": [[3, 8]], "confidence": 0.9}


def build_record(mention_keys=(), **passthrough_fields):
    mention = {"start": 3, "end": 8, **dict(mention_keys), "negated": True, "because": [0]}
    return {"id": "007", **passthrough_fields, "annotations": [DENIAL], "mentions": [mention]}


def build_table(*records, of_mentions=True):
    return pa.concat_tables(FindingsTableBuilder(["negation"], of_mentions).iter_tables(records))


def test_table_has_row_per_mention():
    assert build_table(build_record({"term": "fever", "cui": "C1"}, patient=4)).to_pylist() == [
        {"id": "007", "patient": 4, "start": 3, "end": 8, "term": "fever", "code": None, "cui": "C1"}
        | {"status": "negated", "affirmed": False, "negated": True, "confidence": 0.9, "section": None}
    ]


def test_table_has_row_per_target_without_mentions():
    assert build_table(build_record(), of_mentions=False).to_pylist() == [
        {
            "id": "007",
            "start": 3,
            "end": 8,
            "kind": "negation",
            "status": "negated",
            "affirmed": False,
            "negated": True,
            "confidence": 0.9,
        }
    ]


def test_table_prefixes_conflicting_passthrough_keys():
    (row,) = build_table(
        build_record({"id": "m1", "status": "new", "text": "fever"}, STATUS="final", text="No fever")
    ).to_pylist()
    assert (row["id"], row["status"], row["text"]) == ("007", "negated", "fever")
    assert (row["mention_id"], row["mention_status"]) == ("m1", "new")
    assert (row["note_STATUS"], row["note_text"]) == ("final", "No fever")


def test_table_serializes_mixed_and_nested_values():
    table = build_table(
        build_record(extra=1), build_record(extra="one"), build_record(extra={"n": [1]}), build_record()
    )
    assert table["extra"].to_pylist() == ["1", "one", '{"n":[1]}', None]


@given(
    st.lists(
        st.dictionaries(st.sampled_from("abc"), st.sampled_from([None, True, 1, 2**63, 0.5, "x", [1]])),
        min_size=1,
    )
)
def test_concat_tables_preserves_every_cell(kept):
    tables = [build_table(build_record(**columns)) for columns in kept]
    rows = concat_tables(tables).to_pylist()
    for row, columns in zip(rows, kept, strict=True):
        assert [row.get(key) is None for key in "abc"] == [columns.get(key) is None for key in "abc"]
