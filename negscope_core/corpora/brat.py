"""brat stand-off, read and written: a .txt file with its annotations in a .ann file beside it.

A scope is an entity whose type is its kind. `cue` and `target` entities point at it with `cue_of` and
`target_of` arcs. A `mention` entity has a `status` attribute, or `yes` or `no` for each labelled flag.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from negscope_core.assertion.labels import STATUSES
from negscope_core.corpora.checks import CorpusError, validate_document
from negscope_core.corpora.mention_labels import parse_mention_labels
from negscope_core.data.records import BIT_BY_FLAG, FLAG_BY_KIND, Annotation, Document, Span
from negscope_core.errors import OutputError

CUE, TARGET, MENTION = "cue", "target", "mention"
HAS_TARGETS = "has_targets"  # tells a scope with no target from one whose targets nobody labelled
FLAGS = tuple(BIT_BY_FLAG)

_ENTITY = re.compile(r"(T\w+)\s+(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(.*))?")
_ARC = re.compile(r"R\w+\s+\S+ \w+:(\w+) \w+:(\w+)\s*")
_ATTRIBUTE = re.compile(r"[AM]\w+\s+(\S+) (\w+)(?: (\S+))?\s*")
# brat cannot show an entity across a line break, so such a span is cut into fragments.
_FRAGMENT = re.compile(r"\S(?:[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]*\S)?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_STEM_LENGTH = 200
# brat URL-decodes document names, so a file name escapes a byte as ~XX. Release 0.1.0 wrote %XX.
_STEM_ESCAPE = re.compile(r"~(?=[0-9A-F]{2})")


class _Entity(NamedTuple):
    type: str
    fragments: list[Span]
    quote: str

    @property
    def span(self) -> Span:
        return self.fragments[0][0], self.fragments[-1][1]

    def matches_text(self, text: str) -> bool:
        words = " ".join(text[start:end] for start, end in self.fragments).split()
        return self.span[1] <= len(text) and self.quote.split() in ([], words)

    def merge_fragments(self, text: str) -> list[Span]:
        """The fragments, joined where only white space lies between them."""
        parts = self.fragments[:1]
        for start, end in self.fragments[1:]:
            if text[parts[-1][1] : start].strip():
                parts.append((start, end))
            else:
                parts[-1] = (parts[-1][0], end)
        return parts


def parse_brat(text: str, standoff: str, stem: str, source: str) -> Iterator[Document | CorpusError]:
    """One document from the contents of its two files. `stem` is their name without the suffix."""
    entities: dict[str, _Entity] = {}
    arcs: list[tuple[str, str]] = []
    attributes: dict[str, dict[str, str]] = defaultdict(dict)
    for number, line in enumerate(re.split(r"\r\n|\r|\n", standoff), start=1):
        line = " ".join(line.split())
        if match := _ENTITY.fullmatch(line):
            fragments = sorted((int(a), int(b)) for a, b in map(str.split, match[3].split(";")))
            name = match[2].lower() if match[2].lower() in (CUE, TARGET, MENTION, *FLAG_BY_KIND) else match[2]
            entities[match[1]] = _Entity(unquote(name), fragments, match[4] or "")
        elif match := _ARC.fullmatch(line):
            arcs += [(match[1], match[2]), (match[2], match[1])]
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes[match[2]][match[1].lower()] = (match[3] or "yes").lower()
        elif line and line[0] not in "#N":  # notes and normalisations label nothing here
            yield CorpusError(source, f"line {number}", "not an entity, a relation or an attribute")

    # An editor or a checkout on Windows may have changed the line ends since the offsets were counted.
    candidates = (text, text.replace("\r\n", "\n"))
    text = max(
        candidates, key=lambda candidate: sum(entity.matches_text(candidate) for entity in entities.values())
    )
    mismatched = {name for name, entity in entities.items() if not entity.matches_text(text)}
    scopes = {name: item for name, item in entities.items() if item.type not in (CUE, TARGET, MENTION)}
    members = _assign_scope_members(entities, scopes, arcs)
    assigned = {name for names in members.values() for name in names}
    has_targets = any(entity.type == TARGET for entity in entities.values()) or any(
        HAS_TARGETS in values for values in attributes.values()
    )
    labels, mentions = [], []
    for name, entity in entities.items():
        values = attributes[name]
        if mismatched.intersection([name, *members.get(name, ())]):
            if name not in assigned:
                yield CorpusError(source, name, "its offsets do not match the words in the .txt file")
        elif entity.type == MENTION:
            try:
                mentions.append(_parse_mention(entity.span, values))
            except ValueError as error:
                yield CorpusError(source, name, str(error))
        elif name in scopes:
            parts = [
                (entities[m].type, part) for m in members[name] for part in entities[m].merge_fragments(text)
            ]
            cue = tuple(part for role, part in parts if role == CUE)
            targets = tuple(part for role, part in parts if role == TARGET) if has_targets else None
            labels.append(
                (name, Annotation(entity.type, cue, entity.span, targets, None, values.get("source")))
            )
        elif name not in assigned:
            yield CorpusError(source, name, f"the {entity.type} belongs to no scope")
    document_id = decode_file_stem(stem)
    yield from validate_document(Document(document_id, text, mentions or None), source, labels)


def _parse_mention(span: Span, attributes: dict[str, str]) -> dict[str, Any]:
    if span[0] >= span[1]:
        raise ValueError("the mention is empty")
    flags = {flag: attributes[flag] not in ("no", "false") for flag in FLAGS if flag in attributes}
    return {"start": span[0], "end": span[1], **parse_mention_labels(attributes | flags)}


def _assign_scope_members(
    entities: dict[str, _Entity], scopes: dict[str, _Entity], arcs: list[tuple[str, str]]
) -> dict[str, list[str]]:
    """Each scope's cues and targets. One with no arc joins the innermost scope that has no arcs either."""
    members: dict[str, list[str]] = {name: [] for name in scopes}
    unlinked = {name: entity for name, entity in entities.items() if entity.type in (CUE, TARGET)}
    linked = [(part, scope) for part, scope in arcs if part in unlinked and scope in scopes]
    for part, scope in linked:
        members[scope].append(part)
        unlinked.pop(part, None)
    unlinked_scopes = [(entity.span, name) for name, entity in scopes.items() if not members[name]]
    for part, entity in unlinked.items():
        start, end = entity.span
        if enclosing := [
            (last - first, name) for (first, last), name in unlinked_scopes if first <= start and end <= last
        ]:
            members[min(enclosing)[1]].append(part)
    return members


def format_standoff(document: Document) -> str:
    """The .ann file of a document's annotations and mentions."""
    lines: list[str] = []
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def add_line(letter: str, body: str) -> str:
        name = f"{letter}{next(numbers[letter])}"
        lines.append(f"{name}\t{body}\n")
        return name

    def add_entity(kind: str, span: Span) -> str:
        fragments = [match.span() for match in _FRAGMENT.finditer(document.text, *span)]
        offsets = ";".join(f"{start} {end}" for start, end in fragments or [span])
        words = " ".join(document.text[start:end] for start, end in fragments)
        return add_line("T", f"{quote(kind, safe='')} {offsets}\t{words}")

    for item in document.annotations or ():
        scope = add_entity(item.kind, item.scope)
        for role, spans in ((CUE, item.cue), (TARGET, item.targets or ())):
            for span in spans:
                add_line("R", f"{role}_of Arg1:{add_entity(role, span)} Arg2:{scope}")
        if item.targets is not None:
            add_line("A", f"{HAS_TARGETS} {scope}")
        if item.source:
            add_line("A", f"source {scope} {item.source}")
        if item.confidence is not None:
            add_line("#", f"AnnotatorNotes {scope}\tconfidence {item.confidence:.2f}")
    for mention in document.mentions or ():
        name = add_entity(MENTION, (mention["start"], mention["end"]))
        for flag in FLAGS:
            if flag in mention:
                add_line("A", f"{flag} {name} {'yes' if mention[flag] else 'no'}")
        # With flags, a second attribute to keep consistent would only hinder correction.
        if mention.get("status") in STATUSES and mention.keys().isdisjoint(FLAGS):
            add_line("A", f"status {name} {mention['status']}")
    return "".join(lines)


def format_configuration(kinds: Iterable[str]) -> str:
    """The annotation.conf with which brat offers these kinds for editing."""
    names = [quote(kind, safe="") for kind in kinds]
    scope = "|".join(names)
    lines = [
        "[entities]",
        *names,
        *(CUE, TARGET, MENTION),
        "[relations]",
        *(f"{role}_of\tArg1:{role}, Arg2:{scope}" for role in (CUE, TARGET)),
        "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>",
        "[events]",
        "[attributes]",
        f"{HAS_TARGETS}\tArg:{scope}",
        f"source\tArg:{scope}, Value:section|rule",
        f"status\tArg:{MENTION}, Value:{'|'.join(STATUSES)}",
        *(f"{flag}\tArg:{MENTION}, Value:yes|no" for flag in FLAGS),
    ]
    return "\n".join(lines) + "\n"


def write_brat(documents: Iterable[Document], directory: Path, kinds: Iterable[str]) -> int:
    """Write `documents` one at a time and return their count. No .txt or .ann file is ever replaced."""
    document_count = 0
    repeats: dict[str, int] = {}
    try:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "annotation.conf").write_bytes(format_configuration(kinds).encode())
        for document in documents:
            stem = name = _encode_file_stem(document.id)
            while (directory / f"{stem}.txt").exists() or (directory / f"{stem}.ann").exists():
                repeats[name] = repeats.get(name, 1) + 1
                stem = f"{name}~3A{repeats[name]}"  # reads back as `id:2`, which folds keep with `id`
            for suffix, content in (("txt", document.text), ("ann", format_standoff(document))):
                # UTF-8 has no lone surrogates; one replacement character each keeps the offsets.
                (directory / f"{stem}.{suffix}").write_bytes(_SURROGATE.sub("\ufffd", content).encode())
            document_count += 1
    except OSError as error:
        raise OutputError(f"cannot write brat files in {directory}: {error.strerror}") from None
    return document_count


def decode_file_stem(stem: str) -> str:
    """Return the id of the document whose files are named `stem`."""
    return unquote(stem if "%" in stem else _STEM_ESCAPE.sub("%", stem))


def _encode_file_stem(document_id: str) -> str:
    """Return a name that is no path, is not hidden, and decodes to `document_id` unless that is too long."""
    quoted = quote(document_id, safe="", errors="replace").replace("~", "%7E")
    stem = (re.sub(r"^\.", "%2E", quoted) or "%20").replace("%", "~")
    if len(stem) > _MAX_STEM_LENGTH:
        return f"{stem[: _MAX_STEM_LENGTH - 17]}-{hashlib.sha256(stem.encode()).hexdigest()[:16]}"
    return stem
