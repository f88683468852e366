"""What the readers of published terminologies share."""

import os
from collections.abc import Iterable, Iterator

from negscope_core.storage import filesystem
from negscope_core.storage.decoding import read_chunks, strip_compression_suffix
from negscope_core.terminology.concepts import MAX_TERM_LENGTH, Concept, Terminology

# Roots and qualifiers that terminologies list as concepts, and that would match in most notes.
_NON_FINDINGS = frozenset(
    """
    all left right bilateral unilateral normal abnormal mild moderate severe acute chronic other unspecified
    disease diseases disorder syndrome symptom symptoms sign signs finding findings problem condition illness
    complaint diagnosis history present absent positive negative unknown patient none yes no not
    axis atlas counseling cutting
    """.split()  # noqa: SIM905
)


def add_concept(terminology: Terminology, concept: Concept, terms: Iterable[str]) -> None:
    """Add `concept` with those of `terms` that can name a finding."""
    if concept.code:
        terminology.concepts[concept.code] = concept
    for term in dict.fromkeys(terms):
        if is_finding_term(term):
            terminology.add_term(term, concept.code)


def is_finding_term(term: str) -> bool:
    return 1 < len(term) <= MAX_TERM_LENGTH and not term.isdigit() and term.lower() not in _NON_FINDINGS


def iter_rows(location: str, delimiter: str) -> Iterator[list[str]]:
    """Stream the cells of a UTF-8 table without quoting, which may be larger than memory."""
    remainder = b""
    for chunk in read_chunks(location):
        lines, _, remainder = (remainder + chunk).rpartition(b"\n")
        yield from _split_rows(lines, delimiter)
    yield from _split_rows(remainder, delimiter)


def find_sibling(location: str, name: str) -> str | None:
    """Return the file `name` in the directory of `location`, compressed like `location` or not at all."""
    directory = location[: len(location) - len(os.path.basename(location))]
    for suffix in dict.fromkeys((location[len(strip_compression_suffix(location)) :], "")):
        for spelling in (name, name.lower()):
            if filesystem.stat_file(directory + spelling + suffix):
                return directory + spelling + suffix
    return None


def _split_rows(lines: bytes, delimiter: str) -> Iterator[list[str]]:
    text = lines.decode("utf-8-sig", "replace").replace("\r", "")
    return (line.split(delimiter) for line in text.split("\n") if line)
