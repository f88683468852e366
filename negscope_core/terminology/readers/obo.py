"""Ontologies in the OBO flat file format, such as the Disease Ontology and the Human Phenotype Ontology."""

import io
import re

from negscope_core.storage.decoding import read_text
from negscope_core.terminology.concepts import SYSTEM_BY_PREFIX, Concept, Terminology
from negscope_core.terminology.readers.published import add_concept

# The rest of the Human Phenotype Ontology holds modifiers, frequencies and modes of inheritance.
_HPO_FINDINGS_ROOT = "HP:0000118"
_SIGNATURE = re.compile(r"^(format-version:|\[Term\]\s*$)", re.MULTILINE)
_STANZA = re.compile(r"^\[(\w+)\]\s*$", re.MULTILINE)
_TAG = re.compile(r"^(id|name|synonym|exact_synonym|xref|is_a|is_obsolete): *(.*\S)", re.MULTILINE)
_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)" *(\w*) *(\S*)')
_TRAILER = re.compile(r"\s+(!|\{\S+=).*")
_ESCAPE = re.compile(r"\\(.)")
_XREF_PREFIXES = {"UMLS_CUI": "UMLS", "MSH": "MESH", "NCIT": "NCI", "SCTID": "SNOMED", "ICD-10-CM": "ICD10CM"}


def is_obo(head: str) -> bool:
    return bool(_SIGNATURE.search(head))


def read_obo(location: str) -> Terminology:
    """Read each current term's name, exact synonyms, cross-references and `is_a` parents."""
    terminology = Terminology()
    entries: list[tuple[Concept, list[str]]] = []
    parts = _STANZA.split(io.StringIO(read_text(location), newline=None).read())
    for stanza_type, stanza in zip(parts[1::2], parts[2::2], strict=True):
        values: dict[str, list[str]] = {}
        for tag, value in _TAG.findall(stanza):
            values.setdefault(tag, []).append(value)
        is_obsolete = values.get("is_obsolete", [""])[0].startswith("true")
        if stanza_type != "Term" or is_obsolete or "id" not in values or "name" not in values:
            continue
        code, name = values["id"][0].split()[0], _unescape(_TRAILER.sub("", values["name"][0]))
        terms = [name]
        for tag in ("synonym", "exact_synonym"):
            for match in filter(None, map(_SYNONYM.match, values.get(tag, ()))):
                if (match[2] == "EXACT" or tag == "exact_synonym") and match[3] != "obsolete_synonym":
                    terms.append(_unescape(match[1]))
        xrefs = dict.fromkeys(filter(None, map(_parse_xref, values.get("xref", ()))))
        entries.append((Concept(code, name, tuple(xrefs)), terms))
        for parent in values.get("is_a", ()):
            terminology.add_child(parent.split()[0], code)
    hpo_findings = set(terminology.get_descendants(_HPO_FINDINGS_ROOT))
    for concept, terms in entries:
        if len(hpo_findings) == 1 or concept.code in hpo_findings or not str(concept.code).startswith("HP:"):
            add_concept(terminology, concept, terms)
    return terminology


def _parse_xref(value: str) -> str | None:
    prefix, _, code = value.split()[0].partition(":")
    prefix = "SNOMED" if prefix.startswith("SNOMEDCT") else _XREF_PREFIXES.get(prefix, prefix)
    return f"{prefix}:{code}" if prefix in SYSTEM_BY_PREFIX else None


def _unescape(value: str) -> str:
    return _ESCAPE.sub(lambda match: " " if match[1] in "ntW" else match[1], value)
