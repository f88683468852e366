"""The records that enter and leave negscope. Offsets are half-open and count code points."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

Span = tuple[int, int]

SCHEMA_VERSION = 1

# The mention flag that each kind sets, in output order. Other kinds set none.
FLAG_BY_KIND = {
    "negation": "negated",
    "uncertainty": "uncertain",
    "historical": "historical",
    "hypothetical": "hypothetical",
    "other_person": "other_person",
}
# Every flag, with its bit in `Mentions.flags`. Only a status classifier sets the last two.
BIT_BY_FLAG = {flag: 1 << index for index, flag in enumerate((*FLAG_BY_KIND.values(), "resolved", "generic"))}


@dataclass(frozen=True, slots=True)
class Annotation:
    """A cue with its scope and targets. A slot's filler is a scope with no cue."""

    kind: str
    cue: tuple[Span, ...]
    scope: Span
    targets: tuple[Span, ...] | None = None  # None: the corpus or model has no targets
    confidence: float | None = None
    source: str | None = None  # "section" for a heading

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Annotation:
        """Parse one item of a record's `annotations`, without validation."""
        targets = fields.get("targets")
        return cls(
            kind=fields["kind"],
            cue=tuple((start, end) for start, end in fields["cue"]),
            scope=(fields["scope"][0], fields["scope"][1]),
            targets=None if targets is None else tuple((start, end) for start, end in targets),
            confidence=fields.get("confidence"),
            source=fields.get("source"),
        )

    def map_offsets(self, map_offset: Callable[[int], int]) -> Annotation:
        """Return this annotation for an edited text. `map_offset` maps each old offset to the new one."""

        def map_spans(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple((map_offset(start), map_offset(end)) for start, end in spans)

        targets = None if self.targets is None else map_spans(self.targets)
        return replace(self, cue=map_spans(self.cue), scope=map_spans((self.scope,))[0], targets=targets)


@dataclass(slots=True)
class Document:
    """One text to annotate or, with its labels, to learn from or score against."""

    id: str
    text: str
    # Given spans: dicts with a checked `start` and `end`, and any other keys (in gold, the flags).
    mentions: list[dict[str, Any]] | None = None
    # Keys that go on the output line after the id: `field` and kept columns.
    passthrough_fields: dict[str, Any] | None = None
    # Gold annotations. None: not labelled, which differs from labelled as having none.
    annotations: list[Annotation] | None = field(default=None)
    # Orders the deliveries of one id: an update time in microseconds since 1970, or a version number.
    # It must fit in int64. 0: unknown, so that the order of files and records decides.
    version: int = 0
    # Equal ids name the same note only within one namespace, such as a FHIR resource type.
    id_namespace: str = ""


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that was not annotated. No field ever holds its text."""

    source: str
    position: str  # such as "line 12", "row 3" or "byte 8388608"
    reason: str  # a short fixed phrase, so that rejects can be counted by it
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Retraction(Reject):
    """A record that withdraws the earlier deliveries of `id`. The next two fields are as in `Document`."""

    version: int = 0
    id_namespace: str = ""
    is_deletion: bool = False  # it only names a note to delete, so it is not counted or listed as a reject


@dataclass(frozen=True, slots=True)
class SkippedRecord(Reject):
    """A record that never had a text, such as a laboratory panel. It is counted, but is not a reject."""
