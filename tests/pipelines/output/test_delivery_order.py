import pytest
from hypothesis import given
from hypothesis import strategies as st

from negscope_pipelines.output.delivery_order import LATEST, sort_by_delivery


@pytest.mark.parametrize(
    "time_by_location",
    [
        {"/in/day9.csv": 2, "/in/day10.csv.gz": 1},
        {"/in/2024-12-31/z.csv": 2, "/in/2025-01-01/a.csv": 1},
        {"/in/notes.csv": 1, "/in/amendments.csv": 2},
        {"/in/12-31-2024.csv": 1, "/in/01-01-2025.csv": 2},
        {"/in/initial.csv": 1, "/in/delta1.csv": 3, "/in/delta2.csv": 2},
        {"/in/e1/notes.ndjson": 5, "/in/e1/deleted/1.ndjson": LATEST, "/in/e2/notes.ndjson": 4},
        {"s3://in/a.csv": 0, "s3://in/b.csv": 0},
    ],
)
def test_sort_by_delivery_orders_series_by_number_and_others_by_time(time_by_location):
    assert sort_by_delivery(dict(reversed(time_by_location.items()))) == list(time_by_location)


@given(st.dictionaries(st.text("a1²0/.", max_size=6), st.integers(0, 2)))
def test_sort_by_delivery_is_permutation_independent_of_input_order(time_by_location):
    actual = sort_by_delivery(time_by_location)
    assert sorted(actual) == sorted(time_by_location)
    assert sort_by_delivery(dict(reversed(time_by_location.items()))) == actual
