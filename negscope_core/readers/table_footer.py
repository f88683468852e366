"""Find the lines that a client or a report writer adds after the last row of a delimited table."""

import re
from typing import NamedTuple

MAX_FOOTER_BYTES = 256
_MIN_ROWS_BEFORE_ADJACENT_FOOTER = 20
# The row count that SQL Server's clients and psql print after a result.
_ROW_COUNT = re.compile(
    rb"(?:\r?\n)+\(\d+ rows?(?:\(s\))?(?: affected)?\)\s*(?:Completion time: [^\r\n]*\s*)?\Z", re.IGNORECASE
)
_KNOWN_LINE = re.compile(
    rb"[\W_]*(?:(?:grand )?(?:total|count|rows?|records?)(?: \w+){0,3}\W+\d[\d,]*(?: (?:row|record|note)s?)?"
    rb"|\d[\d,]* (?:row|record|note)s?\b.{0,40}"
    rb"|end of (?:report|file|export|data|results?)"
    rb"|(?:report )?(?:exported|generated|printed|extracted|created|run)(?: (?:on|by|at|from)\b|:).*"
    rb"|[-=*`\x1a]|page \d+ of \d+|confidential\b.*)[\W_]*",
    re.IGNORECASE,
)


class Footer(NamedTuple):
    start: int  # the offset at which the rows end
    unknown_start: int | None = None  # of lines that are rejected, because they could belong to the last note


class RowShape(NamedTuple):
    """Describes a table in which no unquoted note has a second line."""

    delimiter: bytes
    width: int
    min_row_count: int


def find_footer(data: bytes, offset: int, shape: RowShape | None) -> Footer:
    """`data` is the end of a table, and a line starts at `offset`. Without `shape`, lines continue a note."""
    window_start = max(len(data) - MAX_FOOTER_BYTES, offset)
    if row_count := _ROW_COUNT.search(b"\n" + data[window_start:]):
        return Footer(max(window_start + row_count.start() - 1, window_start))
    if shape is None or shape.width < 2:
        return Footer(len(data))
    start, unknown_start, follows_blank_line = len(data), None, False
    end = len(data)
    while end > offset:
        line_start = max(data.rfind(b"\n", offset, end - 1) + 1, offset)
        line = data[line_start:end].strip()
        is_known = len(line) < MAX_FOOTER_BYTES and _KNOWN_LINE.fullmatch(line) is not None
        if line and not is_known and _is_possible_row(line, shape):
            if line.endswith(b"\\"):  # MySQL's escaped line break
                return Footer(len(data))
            break
        if line_start < window_start:
            return Footer(len(data))
        if line:
            start, unknown_start = line_start, (unknown_start if is_known else line_start)
        end, follows_blank_line = line_start, not line
    min_row_count = 2 if follows_blank_line else _MIN_ROWS_BEFORE_ADJACENT_FOOTER
    if unknown_start is not None and shape.min_row_count < min_row_count:
        return Footer(len(data))
    return Footer(end if start < len(data) else start, unknown_start)


def _is_possible_row(line: bytes, shape: RowShape) -> bool:
    first_cell, _, rest = line.partition(shape.delimiter)
    is_prose = (
        b" " in first_cell
        and rest.startswith(b" ")
        and line.count(shape.delimiter + b" ") == line.count(shape.delimiter)
    )
    return b'"' in line or (line.count(shape.delimiter) >= shape.width - 1 and not is_prose)
