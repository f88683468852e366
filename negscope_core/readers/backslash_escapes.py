"""Recognize and decode the backslash escapes of MySQL, PostgreSQL and Spark exports."""

import re

_ESCAPE_SEQUENCE = re.compile(rb"\\(.)", re.DOTALL)
_QUOTED_ESCAPE_SEQUENCE = re.compile(rb'\\(["\\\n])')
_WINDOWS_PATH = re.compile(rb"\b[C-GZ]:\\[a-z]{3}")
_CONTROL_CHARACTERS = {
    b"n": b"\n",
    b"r": b"\r",
    b"t": b"\t",
    b"b": b"\b",
    b"f": b"\f",
    b"v": b"\v",
    b"0": b"\0",
}
_TAB = ord("\t")


def has_escape_sequences(data: bytes, delimiter: int) -> bool:
    """Return whether the backslashes in the unquoted cells `data` are escapes and not text.

    A writer that escapes also doubles each backslash, so one `C:\\notes` or `\\d` rules escapes out.
    Both databases write tabs by default; with another delimiter, `\\n` alone is no evidence.
    """
    escaped_bytes = set(_ESCAPE_SEQUENCE.findall(data))
    evidence = {b"\n", b"N", bytes([delimiter & 0xFF])}
    if not escaped_bytes <= {*evidence, *_CONTROL_CHARACTERS, b"\\", b"."}:
        return False
    if not evidence.isdisjoint(escaped_bytes):
        return True
    is_escaped = delimiter == _TAB and not escaped_bytes.isdisjoint((b"n", b"r", b"t", b"\\"))
    # `G:\nfollow up` in a long export is a line break, so paths must account for half of the backslashes.
    return is_escaped and 2 * len(_WINDOWS_PATH.findall(data)) < data.count(b"\\")


def unescape_unquoted(value: bytes) -> bytes:
    return _ESCAPE_SEQUENCE.sub(lambda match: _CONTROL_CHARACTERS.get(match[1], match[1]), value)


def unescape_quoted(value: bytes) -> bytes:
    return _QUOTED_ESCAPE_SEQUENCE.sub(rb"\1", value)
