"""The contents of a term list or terminology. This module imports no kernel, so it loads quickly."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from negscope_core.errors import InputError

BUILT_IN_TERMS = "findings"  # the name of the built-in vocabulary, wherever a terms file is accepted
MAX_TERM_LENGTH = 1000  # characters; matching time grows with it

_DIGIT = re.compile(r"\d")

type MatchMode = Literal["exact", "exclude"]

# The FHIR code system of each cross-reference prefix.
SYSTEM_BY_PREFIX = {
    "ICD10CM": "http://hl7.org/fhir/sid/icd-10-cm",
    "ICD9CM": "http://hl7.org/fhir/sid/icd-9-cm",
    "SNOMED": "http://snomed.info/sct",
    "UMLS": "http://terminology.hl7.org/CodeSystem/umls",
    "MESH": "https://www.nlm.nih.gov/mesh",
    "NCI": "http://ncicb.nci.nih.gov/xml/owl/EVS/Thesaurus.owl",
}
# The same for ontologies whose codes include the prefix.
_SYSTEM_BY_ONTOLOGY = {
    "DOID": "http://purl.obolibrary.org/obo/doid.owl",
    "SYMP": "http://purl.obolibrary.org/obo/symp.owl",
    "MONDO": "http://purl.obolibrary.org/obo/mondo.owl",
    "HP": "http://human-phenotype-ontology.org",
}


class Concept(NamedTuple):
    """A code, or a term that has no code."""

    code: str | None
    name: str
    xrefs: tuple[str, ...] = ()  # codes in other systems, such as "ICD10CM:I48.91"

    def get_codings(self) -> list[tuple[str, str]]:
        """Return (FHIR system URI, code) for `code` and each of `xrefs` whose system is known."""
        codings = []
        for reference in dict.fromkeys((self.code or "", *self.xrefs)):
            prefix, _, local_code = reference.partition(":")
            if local_code and prefix in _SYSTEM_BY_ONTOLOGY:
                codings.append((_SYSTEM_BY_ONTOLOGY[prefix], reference))
            elif local_code and prefix in SYSTEM_BY_PREFIX:
                codings.append((SYSTEM_BY_PREFIX[prefix], local_code))
        return codings


@dataclass(slots=True)
class Terminology:
    """Rows of terms, stored by column because there may be millions, and the concepts that they name."""

    terms: list[str] = field(default_factory=list)
    codes: list[str | None] = field(default_factory=list)
    modes: dict[int, MatchMode] = field(default_factory=dict)  # by row; other rows match in every form
    concepts: dict[str, Concept] = field(default_factory=dict)  # by code; may omit codes without a name
    children: dict[str, list[str]] = field(default_factory=dict)  # by code
    # In a classification, codes that share this many leading characters are kinds of one condition.
    category_length: int = 0

    def add_term(self, term: str, code: str | None, mode: MatchMode | None = None) -> None:
        """Append a row, unless `term` is blank."""
        if term := term.strip():
            if mode:
                self.modes[len(self.terms)] = mode
            self.terms.append(term)
            self.codes.append(code)

    def add_child(self, parent: str, child: str) -> None:
        self.children.setdefault(parent, []).append(child)

    def validate(self) -> None:
        """Raise InputError if there is no term to match, or a term is too long."""
        if len(self.terms) == list(self.modes.values()).count("exclude"):
            raise InputError("the list of terms is empty")
        if max(map(len, self.terms)) > MAX_TERM_LENGTH:
            raise InputError(
                f"a term is over the limit of {MAX_TERM_LENGTH:,} characters; give one term a line"
            )

    def get_descendants(self, code: str) -> list[str]:
        """Return `code` and its descendants, breadth first."""
        descendants, visited = [code], {code}
        for parent in descendants:
            for child in self.children.get(parent, ()):
                if child not in visited:
                    visited.add(child)
                    descendants.append(child)
        return descendants

    def iter_concepts(self, rows: Iterable[tuple[str, str | None]]) -> Iterator[Concept]:
        """Yield the concept of each (term, code) of `rows` that is no exclusion, once.

        A code without a concept is named by its first term, or by itself if it is a label without a digit.
        """
        visited: set[str | tuple[str]] = set()
        for row, (term, code) in enumerate(rows):
            key = (term.casefold(),) if code is None else code
            if key not in visited and self.modes.get(row) != "exclude":
                visited.add(key)
                is_label = code is not None and _DIGIT.search(code) is None
                yield self.concepts.get(code or "") or Concept(code, code if code and is_label else term)
