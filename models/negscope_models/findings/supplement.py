"""Parse the supplement: the wordings, concepts and corrections that this project adds to the ontologies.

Each line of supplement/*.txt is one of:

    name @ICD-10-CM code < parent; parent = term; "exact term"      a concept; all but the name is optional
    name << parent                 the same, but the concept loses its other parents; the list may be empty
    ! phrase; phrase               exclusions: phrases that contain a term and name no finding
    - term; term                   terms of the ontologies that are removed
    # comment
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from negscope_core.errors import InputError

_CONCEPT_LINE = re.compile(
    r"(?P<name>[^@<=]+)(?:@(?P<code>\S+) *)?(?:(?P<link><<?)(?P<parents>[^=]*))?(?:=(?P<terms>[^=<@]*))?"
)


class SupplementConcept(NamedTuple):
    name: str
    icd_code: str | None
    parents: list[str]  # by any of their terms
    replaces_parents: bool
    terms: list[str]  # the name first
    exact_terms: frozenset[str]


@dataclass(slots=True)
class Supplement:
    concepts: list[SupplementConcept] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)
    removed_terms: list[str] = field(default_factory=list)


def read_supplement(directory: Path) -> Supplement:
    supplement = Supplement()
    for path in sorted(directory.glob("*.txt")):
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if line.startswith("!"):
                supplement.exclusions += _split_items(line[1:])
            elif line.startswith("-"):
                supplement.removed_terms += _split_items(line[1:])
            elif line.strip() and not line.startswith("#"):
                if not (match := _CONCEPT_LINE.fullmatch(line)):
                    raise InputError(f"{path.name}, line {number}: expected name @code < parents = terms")
                supplement.concepts.append(_build_concept(match))
    return supplement


def _build_concept(match: re.Match[str]) -> SupplementConcept:
    items = [match["name"].strip(), *_split_items(match["terms"])]
    terms = [item.strip('"') for item in items]
    exact_terms = frozenset(item.strip('"') for item in items if item.startswith('"'))
    parents = _split_items(match["parents"])
    return SupplementConcept(terms[0], match["code"], parents, match["link"] == "<<", terms, exact_terms)


def _split_items(text: str | None) -> list[str]:
    return [item.strip() for item in (text or "").split(";") if item.strip()]
