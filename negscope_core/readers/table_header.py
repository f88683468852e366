"""Find the header and the delimiter of a delimited table, and tell a table from a note."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from negscope_core.readers.fields import (
    Fields,
    choose_fields,
    is_field_name,
    is_key_name,
    is_text_name,
    normalize_field_name,
)
from negscope_core.readers.source import ReadOptions, UnreadableFileError

DELIMITERS = ",\t;|"
MISSING_HEADER = "table has no header"

_MAX_TITLE_LINES = 30
_MAX_TEXT_FILE_TITLE_LINES = 5
_HEADER_SEARCH_LENGTH = 1 << 16
_TABLE_SEARCH_LENGTH = 1 << 14
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n|\Z)|[\r\n]")
_DELIMITER = re.compile(f"[{DELIMITERS}]")
# A line that starts with an id, which is not a date, and a delimiter that does not separate thousands.
DATA_ROW = re.compile(
    r' *"?(?!\d{1,4}-\d\d?-\d{1,4}\b)(?P<prefix>[A-Za-z_-]*)\d[\w-]*"?'
    r"(?P<delimiter>[\t|]|[,;](?![\s,;]|\d{3} ))"
)
_PROSE = re.compile(r"[^\W\d]{2}[:,.]? [^\W\d]")
_KEY_HINT = re.compile(r"id|mrn", re.IGNORECASE)


class TableHeader(NamedTuple):
    """A line that may be a header, split at one delimiter."""

    names: list[str]  # stripped, without empty trailing names
    delimiter: str  # empty if there is one column
    is_spaced: bool  # whether a space follows each delimiter
    line: bytes  # in UTF-8, without the line break
    end: int  # the index in the text after the line break
    title_width: int  # the most non-empty cells in a preceding line


def iter_header_candidates(text: str, delimiters: str = DELIMITERS) -> Iterator[TableHeader]:
    """Yield each of the first non-empty lines of `text` once for each of `delimiters`, most cells first.

    The caller recognizes the header by its names. Candidates end at the first line that starts with an id.
    """
    bom_length = text.startswith("\ufeff")
    lines = _LINE.findall(text[bom_length:_HEADER_SEARCH_LENGTH])
    indexes = [index for index, line in enumerate(lines) if line.strip(DELIMITERS + ' "\r\n')]
    title_width = 0
    for index in indexes[:_MAX_TITLE_LINES]:
        line, candidates = lines[index], []
        for delimiter in delimiters:
            reader = csv.reader(
                lines[index : index + _MAX_TITLE_LINES], delimiter=delimiter, skipinitialspace=True
            )
            names = [cell.strip() for cell in next(reader)]
            cell_count = len(names)
            while names and not names[-1]:
                names.pop()
            header = TableHeader(
                names,
                delimiter if cell_count > 1 else "",
                0 < line.count(delimiter + " ") == line.count(delimiter),
                line.rstrip("\r\n").encode("utf-8", "surrogateescape"),
                bom_length + sum(map(len, lines[: index + reader.line_num])),
                title_width,
            )
            candidates.append((cell_count, header))
        yield from (header for _, header in sorted(candidates, key=lambda candidate: -candidate[0]))
        if DATA_ROW.match(line) and _PROSE.search(line):
            return
        title_width = max(title_width, *(sum(map(bool, header.names)) for _, header in candidates))


def find_header(text: str, delimiters: str, options: ReadOptions) -> tuple[TableHeader, Fields] | None:
    """Return the first line with a text and an id column, or else the first with a text column.

    Return None if `text` has no cells. Raise UnreadableFileError if no line is a header.
    """
    without_id: tuple[TableHeader, Fields] | None = None
    errors: list[tuple[tuple[bool, bool], UnreadableFileError]] = []
    for header in iter_header_candidates(text, delimiters):
        if without_id and header.title_width > 1 and header.end > without_id[0].end:
            break
        try:
            fields = choose_fields(header.names, options, is_declared=False)
        except UnreadableFileError as error:
            has_text = not error.reason.startswith("no text")
            errors.append(((has_text, header.title_width < 2 <= len(header.names)), error))
            continue
        if fields.id is not None:
            return header, fields
        if without_id is None and header.title_width < max(len(header.names), 2):
            without_id = header, fields
    if without_id is None and errors:
        # Report the likeliest header: a line with a text column, or the first line with several cells.
        raise max(errors, key=lambda error: error[0])[1]
    return without_id


def is_table(text: str, options: ReadOptions) -> bool:
    """Return whether a text file is a table of notes. Raise UnreadableFileError if it lacks a header.

    A note may contain a table, of vital signs for example, but that has no id column beside a text column.
    """
    lines = text[:_TABLE_SEARCH_LENGTH].lstrip("\r\n").split("\n", _MAX_TEXT_FILE_TITLE_LINES + 1)
    first_lines = "\n".join(line[:1024] for line in lines[: _MAX_TEXT_FILE_TITLE_LINES + 1])
    # This runs for each of millions of notes, so most are dismissed before any line is parsed.
    if options.text_fields or options.id_field or _KEY_HINT.search(first_lines):
        for line in first_lines.splitlines()[: _MAX_TEXT_FILE_TITLE_LINES + 1]:
            names = [name for cell in _DELIMITER.split(line) if (name := cell.strip(' "'))]
            if (
                len(names) > 1
                and all(map(is_field_name, names))
                and _is_notes_header(names, line, text, options)
            ):
                return True
    if DATA_ROW.match(lines[0]) and _has_only_data_rows(text[:_TABLE_SEARCH_LENGTH].lstrip("\r\n")):
        raise UnreadableFileError(
            MISSING_HEADER, "; read it with --format csv, tsv or psv, or add a line that names its columns"
        )
    return False


def _is_notes_header(names: list[str], line: str, text: str, options: ReadOptions) -> bool:
    normalized_names = set(map(normalize_field_name, names))
    if options.text_fields and not normalized_names.isdisjoint(
        map(normalize_field_name, options.text_fields)
    ):
        return True
    if (
        not any(map(is_key_name, names))
        and normalize_field_name(options.id_field or "") not in normalized_names
    ):
        return False
    if any(map(is_text_name, names)):
        return True
    # With an unknown name for the text column, the header must be the first line and the rest must be rows.
    first_line, _, body = text[:_TABLE_SEARCH_LENGTH].lstrip("\r\n").partition("\n")
    return first_line.rstrip("\r") == line and _has_only_data_rows(body)


def _has_only_data_rows(text: str) -> bool:
    """Return whether `text` consists of several rows that start with an id and contain prose."""
    lines = [line for line in text.splitlines() if line.strip()]
    first_match = DATA_ROW.match(lines[0]) if lines else None
    if first_match is None:
        return False
    delimiter = first_match["delimiter"]
    row_matches = [match for match in map(DATA_ROW.match, lines) if match and match["delimiter"] == delimiter]
    if len(row_matches) < 2 or not any(map(_PROSE.search, lines)):
        return False
    if len(row_matches) == len(lines):
        return True
    # The other lines continue multi-line notes, unless the rows are the items of a numbered list.
    first_id_length = len(first_match[0].strip(' "' + delimiter))
    is_numbered_list = first_id_length < 3 and not first_match["prefix"]
    has_second_id = all(DATA_ROW.match(match.string, match.end()) for match in row_matches[:2])
    return has_second_id or not is_numbered_list
