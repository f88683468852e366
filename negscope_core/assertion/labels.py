"""The 13 flag combinations that a mention can have, and the nine statuses that they map to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# In bit order. The first five are the flags that annotations set.
FLAG_OF_LETTER = {
    "N": "negated",
    "U": "uncertain",
    "H": "historical",
    "C": "hypothetical",
    "F": "other_person",
    "R": "resolved",
    "G": "generic",
}
# A label's position is its output unit in a saved classifier.
STATUS_OF_LABEL = {
    "P": "present",
    "N": "negated",
    "R": "resolved",
    "U": "uncertain",
    "H": "historical",
    "C": "hypothetical",
    "F": "other_person",
    "G": "generic",
    "NH": "negated",
    "NF": "other_person_negated",
    "UH": "uncertain",
    "UF": "other_person",
    "RH": "resolved",
}
LABELS = tuple(STATUS_OF_LABEL)
STATUSES = (
    "present",
    "historical",
    "resolved",
    "negated",
    "uncertain",
    "hypothetical",
    "other_person",
    "other_person_negated",
    "generic",
)
AFFIRMED_STATUS_COUNT = 3  # the first statuses
# Of several flags, the one that says least about this patient now wins: "no history of gout" is a denial.
_PRECEDENCE = ("other_person", "resolved", "negated", "hypothetical", "uncertain", "historical", "generic")


def get_status(finding: Mapping[str, Any]) -> str:
    """Return the item of STATUSES for a finding's flags."""
    if finding.get("other_person") and finding.get("negated") and not finding.get("resolved"):
        return "other_person_negated"
    return next((flag for flag in _PRECEDENCE if finding.get(flag)), "present")


def get_label_flags(label: str) -> dict[str, bool]:
    """Return the seven flags of `label`, in bit order. `resolved` implies `negated`."""
    return {flag: letter in label.replace("R", "RN") for letter, flag in FLAG_OF_LETTER.items()}


# uint8 (labels,): the flag bit mask of each label, and its index in STATUSES.
LABEL_FLAGS = np.array(
    [sum(is_set << bit for bit, is_set in enumerate(get_label_flags(label).values())) for label in LABELS],
    np.uint8,
)
LABEL_STATUS = np.array([STATUSES.index(status) for status in STATUS_OF_LABEL.values()], np.uint8)
