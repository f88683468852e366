"""Convert update times and version numbers to `Document.version`."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

MAX_VERSION = (1 << 63) - 1
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"[vV]?(\d{1,19})(?:\.(\d{0,3})\d*)?", re.ASCII)
_HL7_TIME = re.compile(r"(\d{8})(\d{0,6})(\.\d{1,6})?([+-]\d{4})?", re.ASCII)


def parse_version(value: Any) -> int:
    """Parse an ISO 8601 time, or a number with up to three decimals. Return 0 for anything else."""
    text = "" if value is None else str(value).strip()
    if number := _NUMBER.fullmatch(text):
        thousandths = int(number[1] + (number[2] or "").ljust(3, "0"))
        # Version 0 must differ from unknown. Microseconds since 1970 are too large to scale.
        return thousandths + 1 if thousandths < 10**17 else min(int(number[1]), MAX_VERSION)
    try:
        time = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return 0
    return max((time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND, 0)


def convert_hl7_time(value: str) -> str | None:
    """Convert `YYYYMMDD[HHMMSS[.S]][+ZZZZ]`, as HL7 v2 and C-CDA write a time, to ISO 8601."""
    if not (match := _HL7_TIME.fullmatch(value)):
        return None
    date, time, fraction, zone = match.groups("")
    try:
        parsed = datetime.fromisoformat(f"{date}T{time.ljust(6, '0')}{fraction}{zone}")
    except ValueError:
        return None
    return parsed.isoformat() if time else parsed.date().isoformat()
