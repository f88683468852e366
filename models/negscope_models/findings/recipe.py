"""Build the built-in vocabulary from the Disease and Symptom Ontologies, ICD-10-CM and the supplement.

python -m negscope_models.findings.recipe DIRECTORY
"""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations
from pathlib import Path

from negscope_core.errors import InputError
from negscope_core.terminology.concepts import Concept, Terminology
from negscope_core.terminology.grammar import get_state_noun
from negscope_core.terminology.lexicon import assign_word_ids
from negscope_core.terminology.readers import read_terminology
from negscope_core.terminology.readers.vocabulary import VOCABULARY_FILE, serialize_vocabulary
from negscope_core.terminology.selection import split_words
from negscope_models.findings.supplement import Supplement, SupplementConcept, read_supplement

CODE_PREFIX = "FINDING:"
_DIRECTORY = Path(__file__).parent
# SNOMED CT is left out: it needs a licence, and many of the Disease Ontology's links are to retired codes.
_XREF_PREFIXES = ("ICD10CM:", "ICD9CM:", "MESH:", "NCI:", "UMLS:")
# An ontology's acronyms mostly name rare syndromes, and mean something else in a note.
_UNUSABLE_TERM = re.compile(
    r"[A-Z][A-Z-]{1,5}|[A-Z][A-Z\d]{1,3}|[A-Z]+\d+[A-Z]?|.* symptom|.*\(.*|.*\bNOS\b.*"
)
_NUMBERED_SUBTYPE = re.compile(r"(.*?)(?<!type)(?<!stage)(?<!grade)(?<!class),?[ -]\d+[A-Za-z]?")
_NEOPLASM = re.compile(r"tumou?r|neoplasm", re.IGNORECASE)
_MALIGNANCY = re.compile(r"cancer|malignant|benign", re.IGNORECASE)
# A term that ends with one of these is not for that reason a subtype: "scarlet fever", "heat stroke".
_UNRELIABLE_HEADS = ("fever", "depression", "stroke", "hypertension", "shock", "smoking", "fall", "diabetes")
_ICD_TERM = re.compile(r"[A-Z][a-z'-]{4,}( [a-z'-]+){0,2}")
_ICD_DISEASE_CODE = re.compile(r"[A-NQR][\w.]+")  # not obstetrics, injuries or reasons for an encounter
_IGNORED_WORDS = frozenset(("of", "the", "in"))
_MAX_UNORDERED_WORDS = 3

type _Key = tuple[int, ...]


@dataclass(slots=True, eq=False)
class _Node:
    """A concept while the vocabulary is built."""

    code: str
    name: str
    xrefs: list[str]
    terms: list[str]
    parents: list[_Node] = field(default_factory=list)
    source: SupplementConcept | None = None
    merged_into: _Node | None = None

    def resolve(self) -> _Node:
        return self if self.merged_into is None else self.merged_into.resolve()

    def merge(self, other: _Node) -> None:
        other.merged_into = self
        self.xrefs += [other.code, *other.xrefs]
        self.terms += other.terms
        self.parents += other.parents


class _KeyEncoder:
    """Gives one key to the terms that the matcher cannot tell apart."""

    def __init__(self, terms: Iterable[str]) -> None:
        words = set(chain.from_iterable(map(split_words, terms)))
        self._word_ids = assign_word_ids(words | set(filter(None, map(get_state_noun, words))))

    def encode(self, term: str) -> _Key:
        words = [word for word in split_words(term) if word not in _IGNORED_WORDS]
        if 1 < len(words) <= _MAX_UNORDERED_WORDS:
            return tuple(sorted(self._word_ids[get_state_noun(word) or word] for word in words))
        # An acronym is not inflected: "ACS" is no plural of "AC".
        is_acronym = len(words) == 1 and term.isupper()
        return (-1, *map(ord, words[0])) if is_acronym else tuple(self._word_ids[word] for word in words)


def build_vocabulary(
    ontologies: Sequence[Terminology], icd: Terminology, supplement: Supplement
) -> Terminology:
    """Merge `ontologies`, the first taking precedence, and apply `supplement`. `icd` checks codes."""
    listed = chain.from_iterable([*item.terms, *item.parents] for item in supplement.concepts)
    names = (concept.name for ontology in ontologies for concept in ontology.concepts.values())
    other_terms = (*supplement.removed_terms, *supplement.exclusions, *_UNRELIABLE_HEADS)
    encoder = _KeyEncoder(chain(listed, names, other_terms, *(item.terms for item in (*ontologies, icd))))

    nodes = [node for ontology in ontologies for node in _build_nodes(ontology)]
    nodes_by_name: dict[_Key, _Node] = {}
    for node in nodes:
        first = nodes_by_name.setdefault(encoder.encode(node.name), node)
        if first.code.partition(":")[0] != node.code.partition(":")[0]:
            first.merge(node)
    nodes += _apply_supplement(supplement.concepts, nodes_by_name, encoder)
    nodes = [node for node in nodes if node.merged_into is None]
    removed = [*supplement.removed_terms, *supplement.exclusions]
    owners = _assign_terms(nodes, removed, encoder)
    icd_nodes = _build_icd_nodes(icd, {*owners, *map(encoder.encode, removed)}, encoder)
    nodes += icd_nodes.values()
    _assign_parents(nodes, {**icd_nodes, **nodes_by_name, **owners}, encoder)
    _assign_icd_codes(nodes, icd, encoder)

    vocabulary = Terminology()
    for node in nodes:
        vocabulary.concepts[node.code] = Concept(node.code, node.name, tuple(dict.fromkeys(node.xrefs)))
        for term in node.terms:
            is_exact = node.source is not None and term in node.source.exact_terms
            vocabulary.add_term(term, node.code, "exact" if is_exact else None)
        for parent in node.parents:
            vocabulary.add_child(parent.code, node.code)
    for term in supplement.exclusions:
        vocabulary.add_term(term, None, "exclude")
    return vocabulary


def _build_nodes(ontology: Terminology) -> list[_Node]:
    nodes = {
        code: _Node(
            code, concept.name, [xref for xref in concept.xrefs if xref.startswith(_XREF_PREFIXES)], []
        )
        for code, concept in ontology.concepts.items()
    }
    known_terms = {term.lower() for term in ontology.terms}
    for term, code in zip(ontology.terms, ontology.codes, strict=True):
        # "carpal tunnel syndrome 2" is a genetic subtype, but a note goes on "2 years ago".
        subtype = _NUMBERED_SUBTYPE.fullmatch(term.lower())
        node = nodes[str(code)]
        # The ontology lists "lung tumor" under either the cancer or the benign neoplasm, but it is neither.
        is_broader = _MALIGNANCY.search(node.name) and _NEOPLASM.search(term) and not _MALIGNANCY.search(term)
        if not (_UNUSABLE_TERM.fullmatch(term) or (subtype and subtype[1] in known_terms) or is_broader):
            node.terms.append(term)
    for parent, children in ontology.children.items():
        for child in children if parent in nodes else ():
            nodes[child].parents.append(nodes[parent])
    return list(nodes.values())


def _apply_supplement(
    concepts: Sequence[SupplementConcept], nodes_by_name: dict[_Key, _Node], encoder: _KeyEncoder
) -> Iterator[_Node]:
    """Merge each concept with the ontology concepts that its terms name, or yield a new node for it."""
    errors = []
    name_by_key: dict[_Key, str] = {}
    for concept in concepts:
        keys = {encoder.encode(term): term for term in concept.terms}
        errors += [
            f"{term!r} ({name_by_key[key]}, {concept.name})"
            for key, term in keys.items()
            if key in name_by_key
        ]
        name_by_key |= dict.fromkeys(keys, concept.name)
        named = dict.fromkeys(nodes_by_name[key].resolve() for key in keys if key in nodes_by_name)
        node, *others = sorted(named, key=lambda node: node.code.partition(":")[0]) or [
            _create_node(concept.name, [], [])
        ]
        for other in others:
            node.merge(other)
        node.name, node.source, node.terms = concept.name, concept, [*concept.terms, *node.terms]
        if not named:
            yield node
    if errors:
        raise InputError(f"the supplement lists terms under two concepts: {'; '.join(errors)}")


def _assign_terms(nodes: Sequence[_Node], removed: Sequence[str], encoder: _KeyEncoder) -> dict[_Key, _Node]:
    """Leave each term with one node: the supplement's, else the one that it names, else its only one."""
    claims: dict[_Key, list[_Node]] = {}
    for node in nodes:
        for key in dict.fromkeys(map(encoder.encode, node.terms)):
            claims.setdefault(key, []).append(node)
    owners = {key: candidates[0] for key, candidates in claims.items() if len(candidates) == 1}
    owners |= {
        key: node for node in reversed(nodes) if node in claims.get(key := encoder.encode(node.name), ())
    }
    for term in removed:
        owners.pop(encoder.encode(term), None)
    owners |= {encoder.encode(term): node for node in nodes if node.source for term in node.source.terms}
    for node in nodes:
        owned: dict[str, str] = {}
        for term in node.terms:
            if owners.get(encoder.encode(term)) is node:
                owned.setdefault(term.lower(), term)
        node.terms = list(owned.values())
    return owners


def _build_icd_nodes(icd: Terminology, known_keys: set[_Key], encoder: _KeyEncoder) -> dict[_Key, _Node]:
    """Return a node for each short ICD-10-CM term in which no known term would match."""
    nodes: dict[_Key, _Node] = {}
    for term, code in zip(icd.terms, icd.codes, strict=True):
        words = term.split()
        if _ICD_TERM.fullmatch(term) and _ICD_DISEASE_CODE.fullmatch(str(code)):
            parts = (words[start:end] for start, end in combinations(range(len(words) + 1), 2))
            if known_keys.isdisjoint(encoder.encode(" ".join(part)) for part in parts):
                name = term if "'" in words[0] else term[0].lower() + term[1:]
                nodes.setdefault(encoder.encode(term), _create_node(name, [f"ICD10CM:{code}"], [name]))
    return nodes


def _create_node(name: str, xrefs: list[str], terms: list[str]) -> _Node:
    return _Node(CODE_PREFIX + "_".join(split_words(name)), name, xrefs, terms)


def _assign_parents(nodes: Sequence[_Node], nodes_by_key: dict[_Key, _Node], encoder: _KeyEncoder) -> None:
    """Apply the supplement's parents, then make each concept a child of its name's head."""
    unknown = []
    for node in nodes:
        if node.source:
            keys = {encoder.encode(name): name for name in node.source.parents}
            unknown += [name for key, name in keys.items() if key not in nodes_by_key]
            inherited = [] if node.source.replaces_parents else node.parents
            node.parents = [*inherited, *(nodes_by_key[key] for key in keys if key in nodes_by_key)]
        node.parents = [
            parent for parent in dict.fromkeys(map(_Node.resolve, node.parents)) if parent is not node
        ]
    if unknown:
        raise InputError(f"the supplement names unknown parents: {'; '.join(dict.fromkeys(unknown))}")
    unreliable = set(map(encoder.encode, _UNRELIABLE_HEADS))
    for node in nodes:
        if node.source and node.source.replaces_parents:
            continue
        for key in map(encoder.encode, _iter_heads(node.name)):
            head = nodes_by_key[key].resolve() if key in nodes_by_key and key not in unreliable else None
            if head and head.terms and head not in _get_ancestors(node) and node not in _get_ancestors(head):
                node.parents.append(head)


def _iter_heads(term: str) -> Iterator[str]:
    """Yield the shorter terms that `term` may be a kind of, the longest first."""
    words = re.split(r" (?:of|with|without|due to|in|and|on|at) |,", term)[0].split()
    for index in range(len(words)):
        if index and words[index - 1].lower().startswith(("non", "pseudo")):
            continue
        if (head := " ".join(words[index:])) != term and split_words(head):
            yield head


def _get_ancestors(node: _Node) -> set[_Node]:
    """Return `node` and its ancestors."""
    ancestors, pending = {node}, [node]
    while pending:
        parents = set(pending.pop().parents) - ancestors
        ancestors |= parents
        pending += parents
    return ancestors


def _assign_icd_codes(nodes: Sequence[_Node], icd: Terminology, encoder: _KeyEncoder) -> None:
    """Keep only current ICD-10-CM codes, and give a concept without one the code that has its name."""
    code_by_key = {encoder.encode(term): code for term, code in zip(icd.terms, icd.codes, strict=True)}
    valid_xrefs = {xref for concept in icd.concepts.values() for xref in concept.xrefs}
    listed = {
        node: f"ICD10CM:{node.source.icd_code}" for node in nodes if node.source and node.source.icd_code
    }
    if invalid := [xref for xref in listed.values() if xref not in valid_xrefs]:
        raise InputError(f"the supplement has unknown codes: {', '.join(invalid)}")
    for node in nodes:
        by_name = {f"ICD10CM:{code_by_key.get(encoder.encode(node.name))}"} & valid_xrefs
        inherited = [xref for xref in node.xrefs if xref in valid_xrefs]
        codes = [listed[node]] if node in listed else inherited or list(by_name)
        node.xrefs = [*codes, *(xref for xref in node.xrefs if not xref.startswith("ICD10CM:"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds doid.obo, symp.obo and icd10cm*.xml, compressed or not"
    )
    directory = parser.parse_args().data
    sources = []
    for pattern in ("doid.obo*", "symp.obo*", "icd10cm*.xml*"):
        if not (paths := sorted(directory.glob(pattern))):
            parser.error(f"{directory} has no file named {pattern}")
        sources.append(read_terminology(paths[-1]))
    vocabulary = build_vocabulary(sources[:2], sources[2], read_supplement(_DIRECTORY / "supplement"))
    size = (_DIRECTORY / VOCABULARY_FILE).write_bytes(serialize_vocabulary(vocabulary))
    print(f"{len(vocabulary.concepts):,} concepts, {len(vocabulary.terms):,} terms, {size:,} bytes")


if __name__ == "__main__":
    main()
