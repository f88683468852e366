"""The UMLS Metathesaurus: MRCONSO.RRF, with MRSTY.RRF and MRREL.RRF if present."""

import re

from negscope_core.errors import InputError
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.readers.published import add_concept, find_sibling, iter_rows

_SIGNATURE = re.compile(r"C\w\d{6}\|[A-Z]{3}\|[PSps]\|(?:[^|\n]*\|){14}")
_COLUMN_COUNT = 18
_CUI, _LANGUAGE, _TERM_STATUS, _STRING_TYPE, _IS_PREFERRED = 0, 1, 2, 4, 6
_SOURCE, _SOURCE_CODE, _STRING, _SUPPRESS = 11, 13, 14, 16
# The semantic group "Disorders", without experimental models of disease.
_FINDING_TYPES = frozenset(
    ("T019", "T020", "T033", "T037", "T046", "T047", "T048", "T049", "T184", "T190", "T191")
)
_PREFIX_BY_SOURCE = {"ICD10CM": "ICD10CM", "ICD9CM": "ICD9CM", "SNOMEDCT_US": "SNOMED", "MSH": "MESH"}


def is_mrconso(head: str) -> bool:
    return bool(_SIGNATURE.match(head))


def read_mrconso(location: str) -> Terminology:
    """Read the English strings that are not suppressed. The code is the CUI."""
    findings = None
    if types := find_sibling(location, "MRSTY.RRF"):
        findings = {row[0] for row in iter_rows(types, "|") if not _FINDING_TYPES.isdisjoint(row[1:2])}
    terms: dict[str, list[str]] = {}
    xrefs: dict[str, list[str]] = {}
    for number, row in enumerate(iter_rows(location, "|"), 1):
        if len(row) < _COLUMN_COUNT:
            raise InputError(f"row {number} has {len(row)} columns, but MRCONSO.RRF has {_COLUMN_COUNT}")
        code = row[_CUI]
        if row[_LANGUAGE] == "ENG" and row[_SUPPRESS] in ("N", "") and (findings is None or code in findings):
            strings = terms.setdefault(code, [])
            is_name = (row[_TERM_STATUS], row[_STRING_TYPE], row[_IS_PREFERRED]) == ("P", "PF", "Y")
            strings.insert(0 if is_name else len(strings), row[_STRING])
            if prefix := _PREFIX_BY_SOURCE.get(row[_SOURCE]):
                xrefs.setdefault(code, []).append(f"{prefix}:{row[_SOURCE_CODE]}")
    terminology = Terminology()
    for code, strings in terms.items():
        references = (f"UMLS:{code}", *dict.fromkeys(xrefs.get(code, ())))
        add_concept(terminology, Concept(code, strings[0], references), strings)
    if relations := find_sibling(location, "MRREL.RRF"):
        # Only "isa" links: the other parent links include broader topics, and form cycles.
        for row in iter_rows(relations, "|"):
            if len(row) > 7 and row[3] == "CHD" and row[7] == "isa" and row[4] in terms:
                terminology.add_child(row[0], row[4])
    return terminology
