"""A user's own terms: one term a line, or a table with the columns term, code, concept, match and xrefs."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TextIO

from negscope_core.errors import InputError
from negscope_core.readers.table_header import iter_header_candidates
from negscope_core.storage.decoding import read_text
from negscope_core.terminology.concepts import Concept, MatchMode, Terminology

# Patterns for the names of columns, the likeliest first.
_TERM_COLUMNS = (
    *("terms?", "findings?", "phrases?", "synonyms?", "(concept|term)_name", "name", "str", "description"),
    "diagnosis|condition|symptom|keyword|display|literal|label",
)
_CODE_COLUMNS = ("codes?", "concept_id", "concept_code", "cui", r"\S+_code|(icd|snomed)\S*", "id")
_DELIMITERS = "\t,;|"
_SAMPLE_LINES = 20
_MAX_MEAN_TERM_WORDS = 12
_MODES: dict[str, MatchMode | None] = {
    "": None,
    "exact": "exact",
    "exclude": "exclude",
    "exclusion": "exclude",
}
_TABLE_NAME = re.compile(r"\.[ct]sv(\.\w+)?$", re.IGNORECASE)
_CODE_FIRST_LINE = re.compile(r"\s*(\d{6,}|C\d{7}|[A-Z]+:\d+) +(\S.*)")
_MARKDOWN_FENCE = re.compile(r"^ *```[`\w ,;\t]*$", re.MULTILINE)  # copied with a table from a web page
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_ESCAPED_FORMULA_PREFIXES = tuple("'" + prefix for prefix in _FORMULA_PREFIXES)


class _Layout(NamedTuple):
    delimiter: str
    start: int  # the index in the text of the first row
    width: int
    term: int  # column indexes
    code: int | None = None
    concept: int | None = None
    match: int | None = None
    xrefs: int | None = None


def read_table(location: str) -> Terminology:
    text = read_text(location).replace("\r\n", "\n").replace("\r", "\n")
    if "```" in text:
        text = _MARKDOWN_FENCE.sub("", text)
    if "\0" in text:
        raise InputError("it is a binary file, not a list of terms")
    sample = list(
        islice((line for line in _iter_lines(text) if line.strip(_DELIMITERS + ' "\n')), _SAMPLE_LINES)
    )
    is_table = bool(_TABLE_NAME.search(location))
    layout = _find_layout_by_header(text, is_table) or _infer_layout(sample, is_table)
    terminology = _parse_list(text, sample) if layout is None else _parse_rows(text, layout)
    terms = terminology.terms[:_SAMPLE_LINES]
    if sum(len(term.split()) for term in terms) > _MAX_MEAN_TERM_WORDS * len(terms) and not any(
        terminology.codes
    ):
        raise InputError("its lines are sentences, not terms; give one term a line")
    return terminology


def write_table(terminology: Terminology, stream: TextIO) -> None:
    """Write `terminology` as CSV that `read_table` reads back, without the hierarchy."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(("term", "code", "concept", "match", "xrefs"))
    visited = set()
    for row, (term, code) in enumerate(zip(terminology.terms, terminology.codes, strict=True)):
        concept = terminology.concepts.get(code or "", Concept(code, ""))
        xrefs = "" if code in visited else " ".join(concept.xrefs)
        visited.add(code)
        cells = (term, code or "", concept.name, terminology.modes.get(row, ""), xrefs)
        writer.writerow("'" + cell if cell.startswith(_FORMULA_PREFIXES) else cell for cell in cells)


def _iter_lines(text: str, start: int = 0) -> Iterator[str]:
    return (match[0] for match in re.compile(r".*\n|.+").finditer(text, start))


def _parse_list(text: str, sample: Sequence[str]) -> Terminology:
    _check_one_term_per_line(sample)
    if not all(map(_CODE_FIRST_LINE.match, sample)):
        terms = list(filter(None, map(str.strip, text.split("\n"))))
        return Terminology(terms, [None] * len(terms))
    terminology = Terminology()
    for line in text.split("\n"):
        match = _CODE_FIRST_LINE.match(line)
        terminology.add_term(match[2] if match else line, match[1] if match else None)
    return terminology


def _check_one_term_per_line(sample: Sequence[str]) -> None:
    """Raise InputError for "cough, fever, rash". One comma belongs to a term, as in "diabetes, type 2"."""
    counts = [len(re.findall(r"[,;|]\s*[^\s,;|]", line)) for line in sample]
    if counts and (min(counts) >= 2 or (counts == [1] and not re.search(r"\d", sample[0]))):
        raise InputError("a line lists several terms; give one term a line, or a table with the header term")


def _parse_rows(text: str, layout: _Layout) -> Terminology:
    terminology = Terminology()
    rows = csv.reader(_iter_lines(text, layout.start), delimiter=layout.delimiter, skipinitialspace=True)

    def get_cell(row: list[str], column: int | None) -> str:
        cell = "" if column is None or column >= len(row) else row[column].strip()
        return cell[1:] if cell.startswith(_ESCAPED_FORMULA_PREFIXES) else cell

    def build_error(message: str) -> InputError:
        return InputError(f"line {text.count('\n', 0, layout.start) + rows.line_num} {message}")

    for row in rows:
        if len(row) > layout.width and any(cell.strip() for cell in row[layout.width :]):
            raise build_error(
                f"has more than {layout.width} cells; put a term that holds {layout.delimiter!r} in quotes"
            )
        term, code = get_cell(row, layout.term), get_cell(row, layout.code)
        # A spreadsheet's cell may hold one line break. More than that is the following rows.
        if "\n" in code or ("\n" in term and (layout.delimiter in term or term.count("\n") > 1)):
            raise build_error("ends inside a quote that is not closed on the line where it opens")
        mode = get_cell(row, layout.match).lower() if layout.match is not None else ""
        if mode not in _MODES:
            raise build_error(f"has {mode!r} in the column match; use exact, exclude, or an empty cell")
        terminology.add_term(term, code or None, _MODES[mode])
        if layout.concept is not None and code and (name := get_cell(row, layout.concept)):
            concept = terminology.concepts.setdefault(code, Concept(code, name))
            if xrefs := get_cell(row, layout.xrefs).split():
                terminology.concepts[code] = concept._replace(xrefs=tuple(xrefs))
    return terminology


def _find_layout_by_header(text: str, is_table: bool) -> _Layout | None:
    candidates = list(iter_header_candidates(text, _DELIMITERS))
    for header in sorted(candidates, key=lambda header: not header.delimiter):
        names = [name.lower().replace(" ", "_") for name in header.names]
        term, code = _find_column(names, _TERM_COLUMNS), _find_column(names, _CODE_COLUMNS)
        match, concept, xrefs = (_find_column(names, [name]) for name in ("match", "concept", "xrefs"))
        # In a plain list, "finding" or "name" may be a term.
        is_first_line = header.end == candidates[0].end
        if term is None or (code is None and not (is_table and (is_first_line or names[term] == "term"))):
            continue
        others = [column for column, name in enumerate(names) if name and column not in (term, match)]
        if code is None and len(others) == 1:
            code = others[0]
        width = max(len(names), header.line.count(header.delimiter.encode()) + 1 if header.delimiter else 1)
        return _Layout(header.delimiter or "\t", header.end, width, term, code, concept, match, xrefs)
    return None


def _find_column(names: Sequence[str], patterns: Sequence[str]) -> int | None:
    columns = (
        index for pattern in patterns for index, name in enumerate(names) if re.fullmatch(pattern, name)
    )
    return next(columns, None)


def _infer_layout(sample: Sequence[str], is_table: bool) -> _Layout | None:
    """Return the layout of a table without a header, which has the term first and the code second."""
    if (
        is_table
        and sample
        and _find_column([sample[0].strip(_DELIMITERS + ' "\n').lower()], _CODE_COLUMNS) == 0
    ):
        raise InputError("it has codes but no terms; add a column headed term")
    for delimiter in _DELIMITERS:
        rows = [row for row in csv.reader(sample, delimiter=delimiter, skipinitialspace=True) if any(row)]
        pairs = [row for row in rows if len(row) > 1]
        first_code_count, second_code_count = (
            sum(bool(re.fullmatch(r"\S*\d\S*", row[column].strip())) for row in pairs) for column in (0, 1)
        )
        if 2 * len(pairs) > len(rows) and (is_table or delimiter == "\t" or second_code_count == len(rows)):
            if first_code_count > second_code_count or any(any(row[2:]) for row in pairs):
                raise InputError(
                    "cannot tell which column holds the terms; add a header row such as term,code"
                )
            return _Layout(delimiter, 0, 2, 0, 1)
    return _Layout("\t", 0, 1, 0) if is_table else None
