"""Labelled text in a form that people can read and edit.

    kind N negation
    # a comment

    > Pneumothorax is not seen. No effusion
    > or edema.
    N [Pneumothorax] is {not} seen
    N {No} [effusion] or [edema]

Lines that start with `>` are the text. Each line below them quotes one scope, with its cue in braces and its
targets in square brackets; a backslash keeps a real bracket. Any white space in a quote matches any in the
text. A quote means its first occurrence, as whole words, whose cue no earlier line of that kind has taken.
A blank line ends a snippet.
"""

import re
from collections.abc import Iterator

from negscope_core.data.records import Annotation, Document
from negscope_core.errors import InputError

_QUOTE_TOKEN = re.compile(r"\\.|\s+|.")


def parse_marked(content: str, source: str) -> Iterator[Document]:
    """Each snippet, with `source` and its first line's number as its id."""
    kinds: dict[str, str] = {}
    lines: list[str] = []
    annotations: list[Annotation] = []
    first_line = 0
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", content), ""], start=1):
        if lines and (not line.strip() or (annotations and line.startswith(">"))):
            yield Document(f"{source}-{first_line}", "\n".join(lines), annotations=annotations)
            lines, annotations = [], []
        if line.startswith(">"):
            first_line = first_line if lines else number
            lines.append(line[1:].removeprefix(" "))
        elif line.strip() and not line.lstrip().startswith("#"):
            label, *rest = line.split(maxsplit=1)
            quote = rest[0].strip() if rest else ""
            try:
                if label.lower() == "kind" and len(quote.split()) == 2:
                    kinds[quote.split()[0].upper()] = quote.split()[1]
                elif label.upper() not in kinds or not lines:
                    raise ValueError("expected `> text`, `kind LETTER name`, or such a letter below a text")
                else:
                    annotations.append(
                        _locate_quote(kinds[label.upper()], quote, "\n".join(lines), annotations)
                    )
            except ValueError as error:
                raise InputError(f"{source}, line {number}: {error}") from None


def _locate_quote(kind: str, quote: str, text: str, earlier: list[Annotation]) -> Annotation:
    # White space just inside a brace or bracket belongs outside it.
    quote = re.sub(r"\s+([}\]])", r"\1 ", re.sub(r"(?<!\\)([{\[])\s+", r" \1", quote)).strip()
    if re.search(r"(?<!\\)(\{\}|\[\])", quote):
        raise ValueError("a cue or target is empty; put a backslash before a real bracket")
    pattern, marks = "", ""
    for token in _QUOTE_TOKEN.findall(quote):
        if token in "{}[]":
            pattern += "(" if token in "{[" else ")"
            marks += token
        else:
            pattern += r"\s+" if token.isspace() else re.escape(token[-1])
    if not re.fullmatch(r"(\{\}|\[\])+", marks) or "{" not in marks:
        raise ValueError("a quote needs a {cue}, and its braces and brackets must pair up without nesting")
    used_cues = {item.cue for item in earlier if item.kind == kind}
    word_boundary = r"(?:(?<!\w)|(?!\w))"
    for match in re.finditer(f"(?=({word_boundary}{pattern}{word_boundary}))", text):
        parts = [(mark, match.span(group)) for group, mark in enumerate(marks[::2], start=2)]
        cue = tuple(span for mark, span in parts if mark == "{")
        if cue not in used_cues:
            return Annotation(kind, cue, match.span(1), tuple(span for mark, span in parts if mark == "["))
    raise ValueError("the quote does not occur in the text above it")
