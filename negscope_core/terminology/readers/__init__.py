"""Readers of term lists and terminologies, one module for each format."""

import csv
import os
import re
from collections.abc import Callable
from contextlib import closing

from negscope_core.errors import InputError
from negscope_core.storage import filesystem
from negscope_core.storage.decoding import detect_binary_format, read_chunks, strip_compression_suffix
from negscope_core.terminology.concepts import BUILT_IN_TERMS, Terminology
from negscope_core.terminology.readers import icd10cm, obo, omop, table, umls, vocabulary

_HEAD_BYTES = 1 << 14
_UNSUPPORTED_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson")
_MARKUP = re.compile(r'\s*(<[?!a-zA-Z]|\{\s*"|\[\s*[{"]|@prefix |Prefix\()')


def read_terminology(source: str | os.PathLike[str]) -> Terminology:
    """Read the built-in vocabulary if `source` is "findings", and otherwise a file or a directory."""
    if source == BUILT_IN_TERMS:
        return vocabulary.read_vocabulary()
    location = os.fspath(source)
    if location.lower().endswith(_UNSUPPORTED_SUFFIXES):
        raise InputError(f"terms file {location}: save it as CSV, or as text with one term a line")
    if not filesystem.is_remote(location) and os.path.isdir(location):
        location = _find_main_file(location)
    with closing(read_chunks(location)) as chunks:
        head = next(chunks, b"")[:_HEAD_BYTES]
    try:
        terminology = _choose_reader(location, head)(location)
        terminology.validate()
    except (InputError, csv.Error) as error:
        raise InputError(f"terms file {location}: {error}") from None
    return terminology


def _choose_reader(location: str, head: bytes) -> Callable[[str], Terminology]:
    if description := detect_binary_format(head):
        raise InputError(f"it is {description}; unpack it, or save it as CSV")
    text = head.decode("utf-8-sig", "replace")
    name = os.path.basename(strip_compression_suffix(location)).lower()
    if obo.is_obo(text):
        return obo.read_obo
    if "<ICD10CM.tabular" in text:
        return icd10cm.read_tabular_list
    if icd10cm.is_code_list(text):
        return icd10cm.read_code_list
    if umls.is_mrconso(text):
        return umls.read_mrconso
    if omop.is_concept_table(name, text):
        return omop.read_concept_table
    if name.endswith(".rrf") or name.startswith("concept_synonym."):
        raise InputError("give MRCONSO.RRF or CONCEPT.csv; the files beside it are read with it")
    if _MARKUP.match(text):
        raise InputError("it is XML, OWL or JSON, not a list of terms; give OBO, CSV, or one term a line")
    return table.read_table


def _find_main_file(directory: str) -> str:
    for name in sorted(os.listdir(directory)):
        if strip_compression_suffix(name).lower() in ("concept.csv", "mrconso.rrf"):
            return os.path.join(directory, name)
    raise InputError(f"terms file {directory}: it is a directory without CONCEPT.csv or MRCONSO.RRF")
