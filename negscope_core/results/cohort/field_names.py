"""Recognize the kept fields that hold a note's patient and its date, by their names."""

import re
from collections.abc import Iterable, Sequence

from negscope_core.readers.fields import normalize_field_name

# The likeliest first. Each is matched with the name in lower case, without separators.
_PATIENT_PATTERNS = (
    r"(patient|pat|pt|person|subject|member)(id|identifier|key|num|number|no|mrn|mrnid)",
    r"mrn|empi|nhs(number|no)|medicalrecord(number|no)|patient|subject",
)
_DATE_PATTERNS = (
    r"(note|chart|report|document|service|encounter|visit|contact|study|exam|effective)?(date|datetime)",
    r".*(date|datetime|dttm)|date(of)?.*|(note|chart|report|entry)?(time|timestamp)|authored|issued",
)
_OTHER_DATE_PATTERN = re.compile("birth|death|dob|dod|update|modif|valid|candid")


def find_patient_field(names: Iterable[str]) -> str | None:
    return _find_field(list(names), _PATIENT_PATTERNS)


def find_date_field(names: Iterable[str]) -> str | None:
    return _find_field(
        [name for name in names if not _OTHER_DATE_PATTERN.search(name.lower())], _DATE_PATTERNS
    )


def _find_field(names: Sequence[str], patterns: Sequence[str]) -> str | None:
    matches = (
        name for pattern in patterns for name in names if re.fullmatch(pattern, normalize_field_name(name))
    )
    return next(matches, None)
