"""Reads a review sheet after a spreadsheet or the review page has saved it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple
from zipfile import BadZipFile

from negscope_core.assertion.labels import STATUSES
from negscope_core.corpora.mention_labels import parse_status
from negscope_core.corpora.sheet_format import (
    DONE,
    NOTE,
    NOTE_CONTINUED,
    SKIP,
    NoteKey,
    SampleDesign,
    decode_text_cell,
    parse_context,
)
from negscope_core.data.records import Document, Span
from negscope_core.errors import InputError
from negscope_core.readers.table_header import TableHeader, iter_header_candidates
from negscope_core.storage.decoding import HEAD_BYTES, detect_encoding, read_chunks, read_text
from negscope_core.storage.filesystem import read_bytes

NOT_MATCHED = "not_matched"  # the predicted status of a finding that the reviewer added
REQUIRED_COLUMNS = ("id", "start", "end", "status", "reviewed_status", "weight")
MAX_LISTED_ROWS = 10
_MAX_HEADER_ROW = 30


@dataclass(frozen=True, slots=True)
class SheetRow:
    number: int  # as a spreadsheet shows it
    item: str
    note: NoteKey
    span: Span | None  # None for a whole note, or a finding that was added without offsets
    concept: str
    mention: str
    status: str  # the model's; or NOT_MATCHED, NOTE or NOTE_CONTINUED
    reviewed_status: str  # a status, SKIP, DONE or ""
    weight: float | None
    is_blind: bool
    context: str

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for the rows of one mention or note in every copy of a sheet."""
        if self.status == NOT_MATCHED:
            return self.note, self.span or (" ".join(self.mention.casefold().split()), self.number)
        return self.item, self.note, self.span, self.concept


class Sheet(NamedTuple):
    source: str
    design: SampleDesign
    rows: list[SheetRow]


def read_sheet(location: str, encoding: str | None) -> Sheet | None:
    """Return None if the file's header lacks `reviewed_status`. Such a file is parsed no further."""
    if location.lower().endswith(".xlsx"):
        content = _convert_workbook(location)
        return None if content is None else parse_sheet(content, location)
    head = next(read_chunks(location), b"")[:HEAD_BYTES]
    if _find_header(head.decode(detect_encoding(head), "replace")) is None:
        return None
    return parse_sheet(read_text(location, encoding), location)


def parse_sheet(content: str, source: str) -> Sheet:
    """Raise InputError, naming the rows, if any cell is invalid."""
    header = _find_header(content)
    if header is None:
        raise InputError(f"{source} has no column `reviewed_status`")
    columns = list(map(_normalize_column, header.names))
    if missing := [name for name in REQUIRED_COLUMNS if name not in columns]:
        raise InputError(f"{source} has no column `{missing[0]}`; restore it from the original sheet")
    if repeated := [name for name in REQUIRED_COLUMNS if columns.count(name) > 1]:
        raise InputError(f"{source} has two columns `{repeated[0]}`; give each reviewer a copy of the sheet")
    records = dict(_iter_records(content, header, columns, source))
    keys = {cells["id"]: cells["key"] for cells in records.values() if cells.get("key")}
    rows: dict[tuple[object, ...], SheetRow] = {}
    errors = []
    for number, cells in records.items():
        try:
            row = _parse_row(number, cells | {"key": cells.get("key") or keys.get(cells["id"], "")})
            first = rows.setdefault(row.identity, row)
            if first.reviewed_status != row.reviewed_status:
                raise ValueError(f"it repeats row {first.number} with another `reviewed_status`")
        except ValueError as error:
            errors.append(f"row {number}: {error}")
    if errors:
        omitted = (
            f"; and {len(errors) - MAX_LISTED_ROWS:,} more rows" if len(errors) > MAX_LISTED_ROWS else ""
        )
        hint = f". The statuses are {', '.join(STATUSES)}" if "not a status" in "".join(errors) else ""
        raise InputError(f"{source}, {'; '.join(errors[:MAX_LISTED_ROWS])}{omitted}{hint}")
    design = _parse_design({cells.get("sample", "") for cells in records.values()} - {""}, source)
    return Sheet(source, design, _locate_added_findings(list(rows.values())))


def build_documents(rows: Iterable[SheetRow]) -> list[Document]:
    """Return a gold document for each reviewed mention: its context, with the id `note:row`."""
    documents = []
    for row in rows:
        if row.reviewed_status in STATUSES and (parsed := parse_context(row.context)):
            text, (start, end) = parsed
            mention = {"start": start, "end": end, "status": row.reviewed_status}
            documents.append(Document(f"{row.note.id}:{row.number}", text, [mention]))
    return documents


def _convert_workbook(location: str) -> str | None:
    """Return the first worksheet that has a sheet's header, as CSV."""
    import openpyxl  # slow to import

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(read_bytes(location)), read_only=True, data_only=True)
    except BadZipFile, KeyError:  # not a workbook
        return None
    for worksheet in workbook.worksheets:
        rows, content = worksheet.iter_rows(values_only=True), io.StringIO()
        csv.writer(content).writerows(islice(rows, _MAX_HEADER_ROW))
        if _find_header(content.getvalue()):
            csv.writer(content).writerows(rows)
            return content.getvalue()
    return None


def _find_header(content: str) -> TableHeader | None:
    headers = iter_header_candidates(content)
    return next((item for item in headers if "reviewed_status" in map(_normalize_column, item.names)), None)


def _normalize_column(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _iter_records(
    content: str, header: TableHeader, columns: list[str], source: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the row number and the cells of each row that describes a mention or a note."""
    stream = io.StringIO(content[header.end :], newline="")
    reader = csv.reader(stream, delimiter=header.delimiter, skipinitialspace=True)
    number = len(content[: header.end].splitlines())
    try:
        for values in reader:
            number += 1
            cells = dict.fromkeys(columns, "") | dict(zip(columns, map(str.strip, values), strict=False))
            is_header = _normalize_column(cells["reviewed_status"]) == "reviewed_status"
            if not is_header and (cells["status"] or cells["reviewed_status"] or cells.get("key")):
                yield number, cells
    except csv.Error as error:
        raise InputError(f"{source}, row {number + 1}: invalid CSV: {error}") from None


def _parse_row(number: int, cells: dict[str, str]) -> SheetRow:
    note = NoteKey.from_cell(cells["key"]) or NoteKey(decode_text_cell(cells["id"]))
    if not (cells["key"] or cells["id"]):
        raise ValueError("`id` is empty")
    mention = decode_text_cell(cells.get("mention", ""))
    status = parse_status(cells["status"]) or _normalize_column(cells["status"]) or NOT_MATCHED
    if status not in (*STATUSES, NOTE, NOTE_CONTINUED, NOT_MATCHED):
        raise ValueError("`status` was edited; the reviewer's status belongs in `reviewed_status`")
    if status == NOTE and mention:  # a copy of the note's row, which names a finding in it
        status = NOT_MATCHED
    elif status == NOT_MATCHED and not mention:
        raise ValueError("`status` is empty; for a missed finding, type its words in `mention`")
    span = None
    if status in STATUSES or (cells["start"] and cells["end"]):
        span = _parse_offset(cells, "start"), _parse_offset(cells, "end")
    return SheetRow(
        number,
        cells.get("item", "").removesuffix(".0"),
        note,
        span,
        decode_text_cell(cells.get("concept", "")),
        mention,
        status,
        _parse_decision(cells["reviewed_status"], is_note=status in (NOTE, NOTE_CONTINUED)),
        _parse_weight(cells["weight"]),
        cells.get("blind", "").casefold() == "yes",
        decode_text_cell(cells.get("context", "")),
    )


def _parse_decision(cell: str, is_note: bool) -> str:
    """The message never quotes `cell`, which may hold note text."""
    name = SKIP if cell == "?" else parse_status(cell) or _normalize_column(cell)
    allowed = (DONE, SKIP) if is_note else (*STATUSES, SKIP)
    if not cell or (name in allowed and ("?" not in cell or name == SKIP)):
        return name
    if is_note:
        raise ValueError(f"a note's `reviewed_status` must be {DONE} or {SKIP}")
    suggestion = "".join(f" (did you mean {item}?)" for item in get_close_matches(name[:40], allowed, 1))
    raise ValueError(f"`reviewed_status` is not a status{suggestion}")


def _parse_offset(cells: dict[str, str], column: str) -> int:
    if not (match := re.fullmatch(r"(\d{1,10}|\d{1,3}(?:[,.'\s]\d{3})+)(?:[.,]00?)?", cells[column])):
        raise ValueError(f"`{column}` is not a whole number")
    return int(re.sub(r"\D", "", match[1]))


def _parse_weight(cell: str) -> float | None:
    """A weight is written with two decimals at most, so a comma before three digits groups thousands."""
    if not cell:
        return None
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", cell):
        cell = cell.replace(".", "")
    try:
        weight = float(re.sub(r"[,'\s](?=\d{3}\b)", "", cell).replace(",", "."))
    except ValueError:
        weight = 0
    if not 0 < weight < 1e15:
        raise ValueError("`weight` is not a positive number")
    return weight


def _parse_design(cells: set[str], source: str) -> SampleDesign:
    if len(cells) > 1:
        raise InputError(
            f"{source}: the column `sample` has several values; keep each sample in its own file"
        )
    try:
        return SampleDesign.from_cell(cells.pop()) if cells else SampleDesign()
    except ValueError:
        raise InputError(f"{source}: the column `sample` was edited; restore it from the original") from None


def _locate_added_findings(rows: list[SheetRow]) -> list[SheetRow]:
    """Mark a typed finding in its note's text if its words occur exactly once, so that it can be learned."""
    texts: dict[NoteKey, str] = {}
    for row in rows:
        if row.status in (NOTE, NOTE_CONTINUED):
            texts[row.note] = texts.get(row.note, "") + row.context
    for index, row in enumerate(rows):
        if row.status == NOT_MATCHED and row.span is None:
            text = texts.get(row.note, "").replace("[[", "[ [")
            pattern = r"\s+".join(map(re.escape, row.mention.split()))
            marked, match_count = re.subn(rf"(?i)(?<!\w){pattern}(?!\w)", r"[[\g<0>]]", text)
            rows[index] = replace(row, context=marked if match_count == 1 else "")
    return rows
