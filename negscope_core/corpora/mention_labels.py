"""The labels of a gold mention: a status, flags, or both."""

import re
from collections.abc import Mapping
from typing import Any

from negscope_core.assertion.labels import STATUS_OF_LABEL, STATUSES, get_label_flags, get_status
from negscope_core.data.records import BIT_BY_FLAG, Document

# The flags of each status's first label, which has no flag that the status does not imply.
_FLAGS_BY_STATUS = {status: get_label_flags(label) for label, status in reversed(STATUS_OF_LABEL.items())}


def parse_status(value: Any) -> str | None:
    """Return the item of STATUSES that `value` spells, in any letter case and with any word separator."""
    name = value if value in STATUSES else "_".join(re.findall(r"[^\W_]+|[?/]", str(value).casefold()))
    return name if name in STATUSES else None


def parse_mention_labels(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags in `fields`, and `status` if it is given or all seven flags determine it.

    Raise ValueError if a value is invalid or the status contradicts the flags.
    """
    flags = {flag: fields[flag] for flag in BIT_BY_FLAG if fields.get(flag) is not None}
    if any(value not in (True, False) for value in flags.values()):
        raise ValueError("a flag must be true or false")
    labels: dict[str, Any] = {flag: bool(value) for flag, value in flags.items()}
    status = parse_status(fields["status"]) if fields.get("status") else None
    if status is None:
        # Beside flags, any other `status` is a field of the user's, such as "active".
        if fields.get("status") and not flags:
            raise ValueError(f"`status` must be one of {', '.join(STATUSES)}")
        return labels | {"status": get_status(labels)} if len(flags) == len(BIT_BY_FLAG) else labels
    if get_status(_FLAGS_BY_STATUS[status] | labels) != status:
        raise ValueError("`status` contradicts the flags; correct both, or delete one")
    return labels | {"status": status}


def has_labeled_mentions(document: Document) -> bool:
    return any(not mention.keys().isdisjoint(("status", *BIT_BY_FLAG)) for mention in document.mentions or ())
