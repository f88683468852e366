"""ICD-10-CM: the tabular list in XML, and the lists of codes and descriptions in plain text."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from negscope_core.errors import InputError
from negscope_core.storage.decoding import read_chunks, read_text
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.readers.published import add_concept

_CATEGORY_LENGTH = 3
_EXTERNAL_CAUSE_LETTERS = "VWXY"  # places and activities, such as "Kitchen" and "Walking"
_CODE = r"[A-Z][0-9A][0-9A-Z]\.?[0-9A-Z]{0,4}"
_CODE_LINE = re.compile(rf"(?P<code>{_CODE})(?P<gap> +)(?P<description>\S.*)")
# The "order" file: a number, the code, whether it is billable, and a short and a long description.
_ORDER_LINE = re.compile(rf"\d{{5}} (?P<code>{_CODE})(?P<gap> +)[01] .{{60}} (?P<description>\S.*)")
_OPTIONAL_WORDS = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])")
_RESIDUAL_QUALIFIER = re.compile(
    r",? (not elsewhere classified|NOS|NEC)\b|, (site |part )?unspecified\b[^,]*|, uncomplicated$"
    r"|^unspecified |(?<= of )unspecified (?:(?:part|site) of )?",
    re.IGNORECASE,
)
_CODING_INSTRUCTION = re.compile(r"\b[A-Z]\d\d\b|^other\b|\bclassifi", re.IGNORECASE)

type _Entry = tuple[str, str, list[str]]  # code, description and inclusion terms


def is_code_list(head: str) -> bool:
    """Return whether every line is a code and a description, and not a term such as "T12 fracture"."""
    lines = [line for line in head.splitlines() if line.strip()]
    matches = [_match_line(line) for line in (lines[:-1] if len(lines) > 20 else lines)]
    return all(matches) and any(
        match and (len(match["code"]) > 3 or match["gap"] != " ") for match in matches
    )


def read_code_list(location: str) -> Terminology:
    entries: list[_Entry] = []
    for number, line in enumerate(read_text(location).splitlines(), 1):
        if match := _match_line(line):
            code = match["code"].replace(".", "")
            entries.append((f"{code[:3]}.{code[3:]}".rstrip("."), match["description"].strip(), []))
        elif line.strip():
            raise InputError(
                f"line {number} is not an ICD-10-CM code and a description, as the first lines are"
            )
    terminology = _build_terminology(entries)
    # The list of billable codes omits the categories, which a user may still select.
    for code, _, _ in entries:
        while len(code) > _CATEGORY_LENGTH:
            parent = code[:-1].rstrip(".")
            is_linked = parent in terminology.children
            terminology.add_child(parent, code)
            terminology.concepts.setdefault(parent, Concept(parent, parent, (f"ICD10CM:{parent}",)))
            if is_linked or terminology.concepts[parent].name != parent:
                break
            code = parent
    return terminology


def read_tabular_list(location: str) -> Terminology:
    try:
        root = ElementTree.fromstringlist(list(read_chunks(location)))
    except ElementTree.ParseError as error:
        raise InputError(f"it is not well-formed XML: {error}") from None
    entries: list[_Entry] = []
    links = []
    for section in root.iter("section"):
        for element in (section, *section.iter("diag")):
            code = element.get("id") or element.findtext("name", "")
            description = element.findtext("desc", "").removesuffix(f" ({code})")
            if element is not section or "-" in code:
                notes = [*element.findall("inclusionTerm/note"), *element.findall("includes/note")]
                entries.append((code, description, [note.text or "" for note in notes]))
                links += [(code, child.findtext("name", "")) for child in element.findall("diag")]
    terminology = _build_terminology(entries)
    for parent, child in links:
        terminology.add_child(parent, child)
    return terminology


def _match_line(line: str) -> re.Match[str] | None:
    return _ORDER_LINE.match(line) or _CODE_LINE.match(line.strip())


def _build_terminology(entries: Iterable[_Entry]) -> Terminology:
    """Give each term to one code: the last that has it in the first category that has it."""
    findings = [entry for entry in entries if not entry[0].startswith(tuple(_EXTERNAL_CAUSE_LETTERS))]
    owners: dict[str, tuple[str, str]] = {}
    for is_description in (True, False):
        for code, description, notes in findings:
            for term in _iter_terms([description] if is_description else notes):
                owner = owners.get(term.lower(), (code, term))[0]
                if "-" in owner or code.startswith(owner):
                    owners[term.lower()] = code, term
    terms_by_code: dict[str, list[str]] = {}
    for code, term in owners.values():
        terms_by_code.setdefault(code, []).append(term)
    terminology = Terminology(category_length=_CATEGORY_LENGTH)
    for code, description, _ in findings:
        xrefs = () if "-" in code else (f"ICD10CM:{code}",)
        add_concept(terminology, Concept(code, description, xrefs), terms_by_code.get(code, ()))
    return terminology


def _iter_terms(descriptions: Iterable[str]) -> Iterator[str]:
    """Yield each description as a note would word it: "Essential (primary) hypertension, NOS" loses both."""
    for description in descriptions:
        term = " ".join(_RESIDUAL_QUALIFIER.sub("", _OPTIONAL_WORDS.sub("", description)).split())
        if not _CODING_INSTRUCTION.search(term.replace("B12", "")):
            yield term
