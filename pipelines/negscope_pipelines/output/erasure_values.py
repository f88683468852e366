"""Read the file of ids or kept values that a user gives to `negscope erase`."""

import csv
from collections.abc import Iterable
from itertools import product

from negscope_core.errors import InputError
from negscope_core.readers.fields import ID_NAMES, normalize_field_name
from negscope_core.storage.decoding import read_text
from negscope_pipelines.output.erasure_list import ID_FIELD

_DELIMITERS = ",\t;|"
_MAX_TITLE_LINES = 5


def read_erasure_values(location: str, field_name: str) -> set[str]:
    """Return the column `field_name` of a table with a header, or else the value on each line."""
    lines = [line for line in read_text(location).splitlines() if line.strip()]
    cells = _read_column(lines, ID_NAMES if field_name == ID_FIELD else (field_name,))
    if values := {cell.strip() for cell in (map(_strip_quotes, lines) if cells is None else cells)} - {""}:
        return values
    raise InputError(f"{location} lists nothing to erase")


def _read_column(lines: list[str], names: Iterable[str]) -> Iterable[str] | None:
    """Return the cells below the first header that has one of `names`, or None if there is no such header."""
    for start, name, delimiter in product(range(min(len(lines), _MAX_TITLE_LINES + 1)), names, _DELIMITERS):
        rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        header = list(map(normalize_field_name, next(rows)))
        if header == [normalize_field_name(name)]:  # a value may hold a delimiter
            return map(_strip_quotes, lines[start + 1 :])
        if normalize_field_name(name) in header:
            column = header.index(normalize_field_name(name))
            return [row[column] for row in rows if column < len(row)]
    return None


def _strip_quotes(line: str) -> str:
    line = line.strip()
    return line[1:-1].replace('""', '"') if line[0] == line[-1] == '"' else line
