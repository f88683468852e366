"""Parse the dates of notes, in the formats that hospitals export."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.data.batch import Array

# A date is a proleptic Gregorian ordinal, so a note without one is the oldest.
NO_DATE = 0
_EPOCH = date(1970, 1, 1).toordinal()
_MIN_YEAR, _MONTH_COUNT = 1800, 12
_TIME_PATTERN = r"^(\d{8})(?:\d{4}|\d{6}(?:\.\d+)?)(?:[+-]\d{4})?$|(?:T|,?\s+)\d{1,2}:\d\d\b.*$"
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(?:\d\d){1,2}")


class DateParser:
    """A date such as 03/04/2024 is read in the order that the others in its column, or else in the run, show.

    `iter_all_columns` is called only if one column cannot decide. If the run cannot, such a date is not read.
    """

    def __init__(self, iter_all_columns: Callable[[], Iterable[pa.Array]], day_first: bool | None) -> None:
        self._iter_all_columns, self._day_first = iter_all_columns, day_first

    def parse_column(self, column: pa.Array) -> tuple[Array, int]:
        """Return int32 (values,) of ordinals or NO_DATE, and the number of values that could not be read."""
        values, indexes = _encode_dates(column)
        day_first = self._day_first
        if day_first is None and any(map(_NUMERIC_DATE.fullmatch, values)):
            day_first = _infer_day_first(values)
            day_first = self._run_day_first if day_first is None else day_first
        ordinals = np.array([_parse_date(value, day_first) for value in values], np.int32)
        is_unreadable = (ordinals == NO_DATE) & np.array(list(map(bool, values)), np.bool_)
        return ordinals[indexes], int(is_unreadable[indexes].sum())

    @cached_property
    def _run_day_first(self) -> bool | None:
        orders = (_infer_day_first(_encode_dates(column)[0]) for column in self._iter_all_columns())
        return next((order for order in orders if order is not None), None)


def build_date_column(ordinals: Array) -> pa.Array:
    return pa.array((ordinals - _EPOCH).astype(np.int32), pa.date32(), mask=ordinals == NO_DATE)


def _encode_dates(column: pa.Array) -> tuple[list[str], Array]:
    """Return the distinct values without their times, and each row's index among them."""
    rows = pa.chunked_array(column).combine_chunks().fill_null("").dictionary_encode()
    dates = pc.replace_substring_regex(pc.utf8_trim_whitespace(rows.dictionary), _TIME_PATTERN, r"\1")
    dates = dates.dictionary_encode()
    return dates.dictionary.to_pylist(), dates.indices.to_numpy()[rows.indices.to_numpy()]


def _infer_day_first(values: Iterable[str]) -> bool | None:
    for match in filter(None, map(_NUMERIC_DATE.fullmatch, values)):
        if match[2] == "." or int(match[1]) > _MONTH_COUNT or int(match[3]) > _MONTH_COUNT:
            return int(match[3]) <= _MONTH_COUNT
    return None


@lru_cache(1 << 16)
def _parse_date(value: str, day_first: bool | None) -> int:
    if match := _NUMERIC_DATE.fullmatch(value):
        if day_first is None and int(match[1]) != int(match[3]):
            return NO_DATE
    else:
        day_first = False  # dateutil would read 2024/03/04 as 3 April
    with suppress(ValueError):
        return date.fromisoformat(value).toordinal()
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{13}", value):  # milliseconds, as pandas writes JSON
            return datetime.fromtimestamp(int(value) / 1000, UTC).toordinal()
        parsed = dateutil.parser.parse(value, default=datetime.min, dayfirst=day_first, ignoretz=True)
        return parsed.toordinal() if parsed.year >= _MIN_YEAR else NO_DATE
    return NO_DATE
