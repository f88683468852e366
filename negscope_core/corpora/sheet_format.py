"""The cells of a review sheet, in a form that a spreadsheet neither evaluates nor reformats.

A spreadsheet may turn `id` into a number or a date, so `key` repeats it as text and identifies the note.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from negscope_core.data.records import Span

COLUMNS = (
    "item",
    "id",
    "concept",
    "mention",
    "status",
    "reviewed_status",
    "excerpt",
    "comment",
    "section",
    "start",
    "end",
    "weight",
    "blind",
    "key",
    "sample",
    "context",
)
# In `status`, for the rows that hold a whole note; and in `reviewed_status`, beside the statuses.
NOTE, NOTE_CONTINUED = "note", "note_continued"
DONE, SKIP = "done", "skip"
STRATIFIED, LEAST_CONFIDENT, CLUSTERED = "stratified", "least_confident", "clustered"

LINE_BREAK_MARK = "¶"  # Windows-1252 has it, so it survives Excel's default CSV encoding
MAX_CELL_CHARS = 16_000  # Excel truncates at 32,767 UTF-16 units
FORMULA_PATTERN = r"^(?=['\s]*[=+\-@＝＋－＠]|')"
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff\ufeff]")
_MARKED_CONTEXT = re.compile(r"(.*?)\[\[(?!\[)(.+?)\]\](.*)", re.DOTALL)


class SampleDesign(NamedTuple):
    """How a sheet's rows were drawn. Every row repeats it, so sorting or deleting rows loses nothing."""

    method: str = STRATIFIED
    unit: str = "mention"  # for CLUSTERED, "id" or a kept field
    size: int = 0
    population: int = 0  # in units; 0 if unknown
    seed: int = 0
    model: str = ""
    model_hash: str = ""
    version: str = ""

    def to_cell(self) -> str:
        return urlencode(self._asdict())

    @classmethod
    def from_cell(cls, cell: str) -> SampleDesign:
        """The inverse of `to_cell`. Raise ValueError for any other text."""
        values = dict(parse_qsl(cell, keep_blank_values=True))
        if not values.keys() >= set(cls._fields):
            raise ValueError("a field is missing")
        return cls._make(type(default)(values[name]) for name, default in cls._field_defaults.items())


class NoteKey(NamedTuple):
    id: str
    field: str = ""  # of a run with several text fields
    unit: str = ""  # the number of the sampled note or patient, for CLUSTERED

    def to_cell(self) -> str:
        parts = {name: value for name, value in self._asdict().items() if value or name == "id"}
        return urlencode(parts, errors="surrogatepass")

    @classmethod
    def from_cell(cls, cell: str) -> NoteKey | None:
        values = dict(parse_qsl(cell, keep_blank_values=True, errors="replace"))
        return cls(*(values.get(name, "") for name in cls._fields)) if "id" in values else None


def encode_text(text: str) -> str:
    """Return `text` on one line, with a leading apostrophe if a spreadsheet would evaluate it."""
    line = re.sub(r"\r\n?|\n", LINE_BREAK_MARK, text).replace("\t", "  ")
    return re.sub(FORMULA_PATTERN, "'", _UNPRINTABLE.sub(" ", line))


def decode_text_cell(cell: str) -> str:
    return cell.removeprefix("'").replace(LINE_BREAK_MARK, "\n")


def mark_context(text: str, span: Span, before: int, after: int) -> str:
    """Return `span` in double brackets, with at most `before` and `after` characters of whole words."""
    start, end = span
    prefix, suffix = text[max(start - before, 0) : start], text[end : end + after]
    if start > before:
        prefix = "... " + re.sub(r"^\S{0,30}\s+", "", prefix)
    if end + after < len(text):
        suffix = re.sub(r"(?<=\s)\S{0,30}\Z", "", suffix).rstrip() + " ..."
    prefix, suffix = (re.sub(r"\[(?=\[)", "[ ", part) for part in (prefix, suffix))
    mention = text[start:end][: MAX_CELL_CHARS // 2].replace("[", "(").replace("]", ")")
    return f"{prefix}[[{mention}]]{suffix}"


def parse_context(marked: str) -> tuple[str, Span] | None:
    """Return the text of a `mark_context` result, and the mention's span in it."""
    if not (match := _MARKED_CONTEXT.fullmatch(marked)):
        return None
    return "".join(match.groups()), (len(match[1]), len(match[1]) + len(match[2]))


def format_sheet(rows: Iterable[Mapping[str, str]]) -> bytes:
    """Return CSV in UTF-8, with the byte order mark that Excel needs. `rows` hold encoded cells."""
    stream = io.StringIO()
    writer = csv.DictWriter(stream, COLUMNS)
    writer.writeheader()
    writer.writerows(rows)
    return stream.getvalue().encode("utf-8-sig")
