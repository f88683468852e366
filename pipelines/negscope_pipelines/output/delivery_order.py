"""Order input files from earliest to latest, for notes that carry no version of their own."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

_DIGITS = re.compile(r"(\d+)", re.ASCII)
_SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)+$")
_YEAR_LAST_DATE = re.compile(r"(?<!\d)\d\d?[-_.]\d\d?[-_.](19|20)\d\d(?!\d)")  # does not sort by its numbers
LATEST = math.inf


def sort_by_delivery(time_by_location: Mapping[str, float]) -> list[str]:
    """Sort the entries of each directory by time and then by name. A directory has its earliest file's time.

    Names that differ only in their numbers, such as `day9` and `day10`, are a series, and are in the order of
    those numbers whatever their times: copying an archive changes times, but not names.
    """
    parts = {location: re.split(r"[/\\]", location) for location in time_by_location}

    def iter_subtree(locations: list[str], depth: int) -> Iterator[str]:
        by_name = defaultdict(list)
        for location in locations:
            if len(locations) == 1 or len(parts[location]) == depth:
                yield location
            else:
                by_name[parts[location][depth]].append(location)
        names = sorted(by_name, key=_split_numbers)
        series = defaultdict(list)
        for name in reversed(names):
            series[_get_series_key(name)].append(name)
        for name in sorted(names, key=lambda name: min(map(time_by_location.__getitem__, by_name[name]))):
            yield from iter_subtree(by_name[series[_get_series_key(name)].pop()], depth + 1)

    return list(iter_subtree(sorted(time_by_location), 0))


def _split_numbers(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(_DIGITS.split(name))]


def _get_series_key(name: str) -> str:
    return name if _YEAR_LAST_DATE.search(name) else _DIGITS.sub("0", _SUFFIXES.sub("", name))
