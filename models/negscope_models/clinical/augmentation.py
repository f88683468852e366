"""Data augmentation: copies of labelled text with other findings, line breaks, case or punctuation."""

import random
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from negscope_core.data.records import Document

Edit = tuple[int, int, str]  # a span of the text and what replaces it

_NEGATION_PREFIX = re.compile(r"(?i)\b(no|denies|without|negative for) $|, (or )?$")
_NOUN_PHRASE_PREFIX = re.compile(
    r"(?i)(^|\n|[,:]|\b(no|denies|without|of|for|or|any|possible|had|has|have|the|with|from)) *$"
)
_SEPARATOR = re.compile(r",? (?:or|and) |, ")
_SEPARATOR_STYLES = [(", ", ", ")] * 3 + [
    (", ", ", and "),
    (", ", " and "),
    (", ", " or "),
    (",", ","),
    ("/", "/"),
    (" ", " "),
]
_AFFIRMING_CONNECTIVES = (
    *(" because of", " due to", " owing to", " despite", " given her", " since she has", " because he had"),
    *(" but has", " apart from", " other than", " except for", ", although there is", ", and he has"),
    *(", but reports", " and developed", ", only"),
)


def _ends_with_pattern(pattern: re.Pattern[str], text: str, end: int) -> bool:
    return pattern.search(text, max(end - 20, 0), end) is not None


def apply_edits(document: Document, edits: Sequence[Edit]) -> Document:
    """Apply sorted edits that do not overlap, none of which crosses a boundary of a labelled span."""
    pieces, position = [], 0
    for start, end, replacement in edits:
        pieces += [document.text[position:start], replacement]
        position = end
    ends = [end for _, end, _ in edits]
    shifts = list(
        accumulate((len(replacement) - (end - start) for start, end, replacement in edits), initial=0)
    )
    annotations = [
        item.map_offsets(lambda offset: offset + shifts[bisect_right(ends, offset)])
        for item in document.annotations or ()
    ]
    return Document(document.id, "".join(pieces) + document.text[position:], annotations=annotations)


def _filter_edits(document: Document, edits: Sequence[Edit]) -> list[Edit]:
    """Return the `edits` that overlap no cue, no earlier edit and no span boundary."""
    annotations = document.annotations or ()
    cues = [span for item in annotations for span in item.cue]
    boundaries = {
        offset for item in annotations for span in (item.scope, *(item.targets or ())) for offset in span
    }
    kept: list[Edit] = []
    for start, end, replacement in sorted(edits):
        in_cue = not document.text[start:end].isspace() and any(
            cue_start < end and start < cue_end for cue_start, cue_end in cues
        )
        deletes_boundary = not replacement and (start in boundaries) and (end in boundaries)
        if not (
            in_cue
            or deletes_boundary
            or any(start < offset < end for offset in boundaries)
            or (kept and start < kept[-1][1])
        ):
            kept.append((start, end, replacement))
    return kept


class Augmenter:
    """Applies random transforms that keep a document's labels correct."""

    def __init__(self, documents: Sequence[Document], seed: int = 0) -> None:
        self.random = random.Random(seed)
        negated_counts = Counter(
            document.text[start:end].lower()
            for document in documents
            for item in document.annotations or ()
            for start, end in item.targets or ()
            if item.kind == "negation" and _ends_with_pattern(_NEGATION_PREFIX, document.text, start)
        )
        self.findings = sorted(
            name for name in negated_counts if re.fullmatch(r"[a-z]+([ -][a-z]+){0,4}", name)
        )
        self.frequent_findings = {name for name, count in negated_counts.items() if count > 1}

    def augment_document(self, document: Document, other_document: Document) -> Document:
        transforms: list[tuple[float, Callable[[Document], Document]]] = [
            (0.5, self._substitute_findings),
            (0.3, self._extend_list),
            (0.3, self._replace_separators),
            (0.06, self._insert_abbreviation),
            (0.15, self._append_affirmed_finding),
            (0.08, self._remove_punctuation),
            (0.03, self._quote_targets),
            (0.35, self._wrap_lines),
            (0.15, lambda changed: self._append_line(changed, other_document)),
            (0.2, self._normalize_case),
        ]
        for probability, transform in transforms:
            document = transform(document) if self.random.random() < probability else document
        return document

    def _substitute_findings(self, document: Document) -> Document:
        """Replace findings in noun phrase positions, so that targets are learned by position, not by word."""
        text = document.text
        targets = {span for item in document.annotations or () for span in item.targets or ()}
        other_spans = {
            match.span()
            for match in re.finditer(r"[a-z]+(?=[.,]| or | and |$)", text)
            if match[0] in self.frequent_findings
            and not any(start <= match.start() < end for start, end in targets)
        }
        edits = [
            (start, end, self.random.choice(self.findings))
            for start, end in sorted(targets | other_spans)
            if _ends_with_pattern(_NOUN_PHRASE_PREFIX, text, start) and text[start:end].count(" ") < 3
            if self.random.random() < 0.7
        ]
        return apply_edits(document, _filter_edits(document, edits))

    def _extend_list(self, document: Document) -> Document:
        """Insert more targets at a comma between two targets."""
        commas = [
            end
            for item in document.annotations or ()
            for (_, end), (start, _) in pairwise(item.targets or ())
            if document.text[end:start] == ", "
        ]
        if not commas:
            return document
        comma, added = (
            self.random.choice(commas),
            self.random.choices(self.findings, k=self.random.randint(1, 6)),
        )
        extended = apply_edits(document, [(comma, comma + 2, "".join(f", {name}" for name in added) + ", ")])
        ends = accumulate((2 + len(name) for name in added), initial=comma)
        spans = [(before + 2, end) for before, end in pairwise(ends)]
        annotations = [
            replace(item, targets=tuple(sorted([*item.targets, *spans])))
            if item.targets and any(end == comma for _, end in item.targets[:-1])
            else item
            for item in extended.annotations or ()
        ]
        return replace(extended, annotations=annotations)

    def _replace_separators(self, document: Document) -> Document:
        """Change the separators of a list: typed lists often lack their last "or", or every comma."""
        middle, last = self.random.choice(_SEPARATOR_STYLES)
        edits = [
            (end, after[0], last if after == item.targets[-1] else middle)
            for item in document.annotations or ()
            if item.targets
            for (_, end), after in pairwise(item.targets)
            if _SEPARATOR.fullmatch(document.text, end, after[0])
        ]
        return apply_edits(document, _filter_edits(document, edits))

    def _insert_abbreviation(self, document: Document) -> Document:
        """Extend one target with its initials in brackets."""
        targets = {span for item in document.annotations or () for span in item.targets or ()}
        edits = [
            (end - 1, end, f"{document.text[end - 1]} ({''.join(word[0] for word in words).upper()})")
            for start, end in targets
            if re.fullmatch(r"[A-Za-z]+( [a-z]+){1,3}", document.text[start:end])
            and (words := document.text[start:end].split())
        ]
        return apply_edits(document, _filter_edits(document, edits)[:1])

    def _append_affirmed_finding(self, document: Document) -> Document:
        """Append a finding that is present to a sentence that ends in a negation."""
        stop = len(document.text) - 1
        ending = [item.kind for item in document.annotations or () if item.scope[1] >= stop]
        if ending != ["negation"] or document.text[stop] != "." or not self.findings:
            return document
        clause = f"{self.random.choice(_AFFIRMING_CONNECTIVES)} {self.random.choice(self.findings)}."
        return replace(document, text=document.text[:stop] + clause)

    def _remove_punctuation(self, document: Document) -> Document:
        return apply_edits(
            document,
            _filter_edits(
                document, [(*match.span(), "") for match in re.finditer(r",(?= )|\.$", document.text)]
            ),
        )

    def _quote_targets(self, document: Document) -> Document:
        """Add quotation marks by editing the characters around a target, so that no span includes them."""
        text, edits = document.text, []
        for item in document.annotations or ():
            for start, end in item.targets or ():
                if (
                    start > item.scope[0]
                    and text[start - 1] == " "
                    and end < item.scope[1]
                    and text[end] in " ,"
                ):
                    edits += [(start - 1, start, ' "'), (end, end + 1, '"' + text[end])]
        return apply_edits(document, _filter_edits(document, edits))

    def _wrap_lines(self, document: Document) -> Document:
        """Insert hard wraps, or the runs of spaces that an export turns them into."""
        if "\n" in document.text:
            return document
        width, wrap = self.random.randint(22, 75), self.random.choice(["\n", "\n", "\n", "   "])
        edits, line_start = [], 0
        for match in re.finditer(r"( +)\S+", document.text):
            if match.end() - line_start > width:
                edits.append((*match.span(1), wrap))
                line_start = match.end(1)
        return apply_edits(document, _filter_edits(document, edits))

    def _append_line(self, document: Document, other_document: Document) -> Document:
        """Put two short documents on two lines, with no full stop between them."""
        if (
            max(len(document.text), len(other_document.text)) > 70
            or "\n" in document.text + other_document.text
        ):
            return document
        bullet = self.random.choice(["", "", "- ", "* ", "• "])
        first = bullet + document.text.removesuffix(".")
        if any(item.scope[1] + len(bullet) > len(first) for item in document.annotations or ()):
            return document
        shifts = (len(bullet), len(first) + 1 + len(bullet))
        annotations = [
            item.map_offsets(shift.__add__)
            for part, shift in zip((document, other_document), shifts, strict=True)
            for item in part.annotations or ()
        ]
        return Document(document.id, f"{first}\n{bullet}{other_document.text}", annotations=annotations)

    def _normalize_case(self, document: Document) -> Document:
        text = self.random.choice([str.upper, str.upper, str.lower])(document.text)
        return (
            Document(document.id, text, annotations=document.annotations)
            if len(text) == len(document.text)
            else document
        )


def augment_documents(documents: Sequence[Document], copy_count: int = 1) -> list[Document]:
    """Return up to `copy_count` augmented copies of each of the short `documents`."""
    augmenter = Augmenter(documents)
    changed = [
        (document, augmenter.augment_document(document, augmenter.random.choice(documents)))
        for _ in range(copy_count)
        for document in documents
    ]
    return [copy for document, copy in changed if copy.text != document.text]
