"""OMOP vocabularies from Athena: CONCEPT, with CONCEPT_SYNONYM and CONCEPT_ANCESTOR if present."""

import csv
import io
from collections.abc import Iterator
from operator import itemgetter

from negscope_core.errors import InputError
from negscope_core.storage.decoding import read_text
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.readers.published import add_concept, find_sibling, is_finding_term, iter_rows

_CONCEPT_COLUMNS = (
    *("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_class_id"),
    *("standard_concept", "concept_code", "invalid_reason"),
)
_FINDING_CLASSES = ("Clinical Finding", "Disorder")
_ENGLISH_CONCEPT_ID = "4180186"
_PREFIX_BY_VOCABULARY = {"SNOMED": "SNOMED", "ICD10CM": "ICD10CM", "ICD9CM": "ICD9CM", "MeSH": "MESH"}


def is_concept_table(name: str, head: str) -> bool:
    """Return whether this is the whole CONCEPT table. An extract under another name is a terms table."""
    header = head.partition("\n")[0].lower()
    return name.startswith("concept.") and all(column in header for column in _CONCEPT_COLUMNS)


def read_concept_table(location: str) -> Terminology:
    """Read the valid conditions and clinical findings: the standard ones, if there are any."""
    standard: list[Concept] = []
    others: list[Concept] = []
    for code, name, domain, vocabulary, concept_class, flag, source_code, invalid_reason in _iter_columns(
        location, *_CONCEPT_COLUMNS
    ):
        is_finding = domain == "Condition" or concept_class in _FINDING_CLASSES
        if is_finding and invalid_reason in ("", "NULL") and (flag == "S" or not standard):
            prefix = _PREFIX_BY_VOCABULARY.get(vocabulary)
            concept = Concept(code, name, (f"{prefix}:{source_code}",) if prefix else ())
            (standard if flag == "S" else others).append(concept)
    if not standard and not others:
        raise InputError("it has no valid concept in the Condition domain")
    terminology = Terminology()
    for concept in standard or others:
        add_concept(terminology, concept, [concept.name])
    if synonyms := find_sibling(location, "CONCEPT_SYNONYM.csv"):
        for code, term, language in _iter_columns(
            synonyms, "concept_id", "concept_synonym_name", "language_concept_id"
        ):
            if code in terminology.concepts and language == _ENGLISH_CONCEPT_ID and is_finding_term(term):
                terminology.add_term(term, code)
    if ancestors := find_sibling(location, "CONCEPT_ANCESTOR.csv"):
        columns = ("ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation")
        for parent, child, distance in _iter_columns(ancestors, *columns):
            if distance == "1" and child in terminology.concepts:
                terminology.add_child(parent, child)
    return terminology


def _iter_columns(location: str, *names: str) -> Iterator[tuple[str, ...]]:
    """Yield the cells in the columns `names`. Athena writes tabs and no quotes; a database exports CSV."""
    rows = iter_rows(location, "\t")
    header = next(rows, [""])
    if len(header) == 1:
        rows = csv.reader(io.StringIO(read_text(location), newline=""))
        header = next(rows, [])
    header = [name.strip('" ').lower() for name in header]
    if missing := [name for name in names if name not in header]:
        raise InputError(f"{location} has no column {missing[0]}")
    get_cells = itemgetter(*map(header.index, names))
    for row in rows:
        yield get_cells(row if len(row) >= len(header) else row + [""] * (len(header) - len(row)))
