"""Choose which of a file's fields hold the text, the id, the version and the line number."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from negscope_core.readers.source import ReadOptions, UnreadableFileError

TEXT_NAMES = ("text", "note_text")  # ours and MIMIC's; OMOP's
ID_NAMES = ("id", "note_id", "row_id")  # ours; MIMIC-IV's and OMOP's; MIMIC-III's

# The next four are normalized, in order of preference. NOTE_CSN_ID and CONTACT_DATE_REAL are Clarity's.
NOTE_ID_NAMES = ("noteid", "notecsnid")
VERSION_NUMBER_NAMES = (
    "noteversion",
    "version",
    "versionnumber",
    "versionid",
    "contactdatereal",
    "notecsnid",
)
_UPDATE_TIME_NAMES = (
    "lastupdated",
    "updatedat",
    "updatetime",
    "updatedate",
    "lastmodified",
    "modifiedat",
    "modifieddate",
)
_LINE_NAMES = ("line", "linenumber", "linenum", "lineno", "linenbr", "noteline", "notelinenumber")
_MAX_LISTED_FIELDS = 60
_KEY_NAME = re.compile(r"(?i:(.*[ _]|note|row)?id|mrn)|.*[a-z]I[dD]")
_FIELD_NAME = re.compile(r"[A-Za-z_][\w.:/#-]{0,47}( [\w#()-]{1,20}){0,2}", re.ASCII)
# Names that tables commonly give to the text column, and to other columns.
_TEXT_NAME = re.compile(r"(\w*_)?((note|report|doc(ument)?|full) ?)?(text|txt|body|content|narrative)", re.I)
_COMMON_NAME = re.compile(
    r"([ _]?(text|notes?|report|body|content|date|time|type|findings|impression|summary|transcription|title"
    r"|description|specialty|category|keywords|author|accession|subject|comments?|narrative|label|index))+",
    re.IGNORECASE,
)


def normalize_field_name(name: str) -> str:
    """Remove letter case, spaces and punctuation, so that `Note Text` equals `note_text`."""
    return re.sub(r"[\W_]+", "", name.lower()) or name


def is_field_name(name: str) -> bool:
    return _FIELD_NAME.fullmatch(name) is not None


def is_key_name(name: str) -> bool:
    return _KEY_NAME.fullmatch(name) is not None


def is_text_name(name: str) -> bool:
    return _TEXT_NAME.fullmatch(name) is not None


@dataclass(frozen=True, slots=True)
class Fields:
    """The names of the fields that are read, as the file spells them."""

    texts: tuple[tuple[str, str], ...]  # (the user's spelling, the file's spelling)
    id: str | None
    keep: tuple[tuple[str, str], ...] = ()
    mentions: str | None = None
    retracted: str | None = None
    version: str | None = None
    line: str | None = None  # numbers the rows of a note that is split over several
    id_unseen: bool = False  # JSON declares no fields, so a later record may still have an id
    is_fhir: bool = False

    @property
    def names(self) -> list[str]:
        required_names = [name for _, name in (*self.texts, *self.keep)]
        optional_names = (self.id, self.mentions, self.retracted, self.version, self.line)
        return list(dict.fromkeys(required_names + [name for name in optional_names if name is not None]))


def choose_fields(names: Sequence[str], options: ReadOptions, is_declared: bool = True) -> Fields:
    """Map `names` to their roles. `is_declared` is false for a first row, which could be note text."""

    def find_field(candidates: Iterable[str], role: str, option: str, is_required: bool) -> str | None:
        normalized_candidates = set(map(normalize_field_name, candidates))
        matches = [name for name in names if normalize_field_name(name) in normalized_candidates]
        if len(matches) > 1:
            raise UnreadableFileError(
                f"several fields could be the {role}", f": {', '.join(matches)}; choose with {option}"
            )
        if is_required and not matches:
            expected = " or ".join(map(repr, candidates))
            raise UnreadableFileError(
                f"no {role} field",
                f" {expected}; {format_field_names(names, is_declared)}; name one with {option}",
            )
        return matches[0] if matches else None

    def require_field(name: str, role: str, option: str) -> Any:
        return name if names.count(name) == 1 else find_field([name], role, option, True)

    texts = [(name, require_field(name, "text", "--text-field")) for name in options.text_fields]
    texts = texts or [("text", find_field(TEXT_NAMES, "text", "--text-field", True))]
    by_normalized_name = {normalize_field_name(name): name for name in names}

    def find_optional_field(candidates: Iterable[str], excluded_name: str | None = None) -> str | None:
        matches = (by_normalized_name.get(candidate) for candidate in candidates)
        return next((name for name in matches if name not in (None, excluded_name, texts[0][1])), None)

    line_name = find_optional_field(_LINE_NAMES)
    if options.id_field:
        id_name = require_field(options.id_field, "id", "--id-field")
    else:
        # Beside a line number and a note id, `id` would number the rows.
        id_name = find_optional_field(NOTE_ID_NAMES) if line_name else None
        id_name = id_name or find_field(ID_NAMES[:1], "id", "--id-field", False)
        id_name = id_name or find_field(ID_NAMES, "id", "--id-field", False)
    return Fields(
        tuple(texts),
        id_name,
        tuple((name, require_field(name, "kept", "--keep")) for name in options.keep),
        by_normalized_name.get("mentions"),
        by_normalized_name.get("iserror"),
        find_optional_field(VERSION_NUMBER_NAMES + _UPDATE_TIME_NAMES, id_name),
        line_name if line_name != id_name else None,
    )


def format_field_names(names: Sequence[str], is_declared: bool = True) -> str:
    """List `names` for an error message, unless they could be a record's values or a line of a note."""
    names = [name.strip() for name in names if name.strip()]
    if all(map(is_field_name, names)) if is_declared else is_header(names):
        return "the fields are " + ", ".join(names[:_MAX_LISTED_FIELDS])
    return "its fields are not shown, since they do not look like names (without a header, pass --format)"


def is_header(names: list[str]) -> bool:
    """Return whether the cells of a first row are plausible as column names, and not as values."""
    names = list(filter(None, names))
    if not all(map(is_field_name, names)):
        return False
    common_count = sum(is_text_name(name) or _COMMON_NAME.fullmatch(name) is not None for name in names)
    # `Patient ID, Jane Roe` is a line of a note: beside an id, a header has identifiers or common names.
    has_phrase = any(" " in name and not is_key_name(name) for name in names)
    has_key = any(is_key_name(name) and (name.islower() or "_" in name or common_count > 0) for name in names)
    if has_key and (common_count > 0 or not has_phrase):
        return True
    return common_count >= min(len(names), 2) > 0 and not re.fullmatch(r"[A-Za-z_-]*\d+", names[0])
