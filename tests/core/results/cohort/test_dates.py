from datetime import date

import pyarrow as pa
import pytest

from negscope_core.results.cohort.dates import DateParser, build_date_column
from negscope_core.results.cohort.field_names import find_date_field, find_patient_field

MARCH_4 = date(2024, 3, 4)


def parse_dates(values, other_values=(), day_first=None):
    parser = DateParser(lambda: [pa.array(other_values, pa.string())], day_first)
    ordinals, unreadable_count = parser.parse_column(pa.array(values, pa.string()))
    return build_date_column(ordinals).to_pylist(), unreadable_count


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-04", " 2024-03-04 23:59:00", "2024-03-04T23:59:00-05:00", "2024/03/04", "20240304"),
        *(
            "202403042359",
            "20240304235900-0500",
            "04-MAR-24",
            "March 4, 2024 9:05 PM",
            "04.03.2024",
            "1709553600000",
        ),
    ],
)
def test_date_parser_reads_unambiguous_formats(value):
    assert parse_dates([value]) == ([MARCH_4], 0)


def test_date_parser_takes_day_order_from_other_dates_or_option():
    assert parse_dates(["3/4/2024 9:05", "3/13/2024"])[0][0] == MARCH_4
    assert parse_dates(["04/03/2024", "2024/03/04"], ["13/03/2024"])[0] == [MARCH_4] * 2
    assert parse_dates(["04/03/24"], day_first=True)[0] == [MARCH_4]


def test_date_parser_counts_ambiguous_and_invalid_values_but_not_blanks():
    assert parse_dates(["03/04/2024", "soon", "12", "2024-02-30", "", None]) == ([None] * 6, 4)


def test_find_field_recognizes_common_names():
    names = ["birth_date", "STORETIME", "last_updated", "CHARTDATE", "hadm_id", "SUBJECT_ID"]
    assert (find_patient_field(names), find_date_field(names)) == ("SUBJECT_ID", "CHARTDATE")
    assert find_patient_field(["patient_name"]) is find_date_field(["date_of_birth", "last_updated"]) is None
