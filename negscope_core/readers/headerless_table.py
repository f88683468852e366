"""Infer the columns of a delimited table that has no header. They are named 1, 2, 3 and so on."""

import csv
import io
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from negscope_core.readers.fields import Fields, choose_fields, is_header
from negscope_core.readers.source import ReadOptions, UnreadableFileError
from negscope_core.readers.table_header import DATA_ROW, TableHeader, find_header

_SAMPLE_ROW_COUNT = 200
_MIN_REGULAR_FRACTION = 0.8


def find_optional_header(
    text: str, delimiters: str, options: ReadOptions
) -> tuple[TableHeader, Fields] | None:
    """Call find_header, unless `options` number the columns or the first row is no header."""
    names = [*options.text_fields, *options.keep, *filter(None, [options.id_field])]
    if not (names and all(name.isdecimal() for name in names)):
        try:
            return find_header(text, delimiters, options)
        except UnreadableFileError as error:
            if names or not error.reason.startswith("no text") or _starts_with_header(text, delimiters):
                raise
    body = text.removeprefix("\ufeff").lstrip("\r\n")
    first_row = DATA_ROW.match(body)
    delimiter = first_row["delimiter"] if first_row and delimiters[0] == "," else delimiters[0]
    rows = _parse_rows(body, delimiter)
    if first_row:
        rows = [row for row in rows if DATA_ROW.match(delimiter.join(row))] or rows
    if not rows:
        return None
    width = _infer_width(rows, has_leading_id=first_row is not None)
    if missing_names := [name for name in names if not 1 <= int(name) <= width]:
        raise UnreadableFileError("no such column", f" as {missing_names[0]}; the table has {width}")
    word_counts = [
        sum(len(row[column].split()) for row in rows if column < len(row)) for column in range(width)
    ]
    text_column = max(range(width), key=lambda column: (word_counts[column], column))
    column_names = [str(column + 1) for column in range(width)]
    header = TableHeader(column_names, delimiter if width > 1 else "", False, b"\n", len(text) - len(body), 0)
    text_fields = options.text_fields or (column_names[text_column],)
    return header, choose_fields(column_names, replace(options, text_fields=text_fields))


def _starts_with_header(text: str, delimiters: str) -> bool:
    line = text.lstrip("\ufeff\r\n").partition("\n")[0]
    return any(is_header([name.strip(' "\r') for name in line.split(delimiter)]) for delimiter in delimiters)


def _parse_rows(text: str, delimiter: str) -> list[list[str]]:
    """A delimiter before a space is part of a sentence, unless it is a tab."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        for cells in islice(
            filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)), _SAMPLE_ROW_COUNT
        ):
            rows.append(cells[:1])
            for cell in cells[1:]:
                if delimiter != "\t" and cell.startswith(" ") and not rows[-1][-1][-1:].isdigit():
                    rows[-1][-1] += delimiter + cell
                else:
                    rows[-1].append(cell)
    return rows


def _infer_width(rows: list[list[str]], has_leading_id: bool) -> int:
    ((width, count),) = Counter(map(len, rows)).most_common(1)
    if count >= _MIN_REGULAR_FRACTION * len(rows):
        return width
    # The notes contain delimiters, so the text is taken to be the last column.
    prose_column = next(
        (column for column, cell in enumerate(rows[0]) if len(cell.split()) > 2), len(rows[0]) - 1
    )
    return max(prose_column + 1, 2) if has_leading_id else 1
