"""Text with its slots tagged inline, one document a file: `took <dose>5 mg</dose> twice`."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import closing

from negscope_core.data.records import Annotation, Document
from negscope_core.storage.decoding import read_chunks, strip_compression_suffix

_logger = logging.getLogger(__name__)

# Layout, which is removed and fills no slot.
STRUCTURAL_TAGS = frozenset({"sentence", "s", "paragraph", "p", "br", "doc", "document", "body", "html"})
# These hold closing tags for other reasons, or are an editor's copy of a file that is read already.
_OTHER_FORMATS = (
    ".md",
    ".html",
    ".htm",
    ".svg",
    ".pdf",
    ".csv",
    ".tsv",
    ".py",
    ".ipynb",
    ".bak",
    ".orig",
    "~",
)

_NAME = r"[^\W\d_][\w.:-]*"
_ATTRIBUTE = rf"""\s+{_NAME}\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+)"""
_TAG = re.compile(rf"<(?P<closes>/?)(?P<name>{_NAME})(?:{_ATTRIBUTE})*\s*(?P<empty>/?)>")
_CLOSING_TAG = re.compile(rf"</({_NAME})\s*>")


def has_inline_tags(text: str) -> bool:
    return _CLOSING_TAG.search(text) is not None


def is_tagged_file(location: str) -> bool:
    """Whether a file with an unknown suffix, such as a saved e-mail, is tagged text."""
    if strip_compression_suffix(location).lower().endswith(_OTHER_FORMATS):
        return False
    with closing(read_chunks(location)) as chunks:
        head = next(chunks, b"")
    return b"\0" not in head and has_inline_tags(head.decode("latin-1"))


def parse_inline(tagged_texts: Iterable[tuple[str, str]]) -> list[Document]:
    """Turn a corpus of (id, tagged text) into documents whose annotations are the slots' fillers.

    A name is a tag if some text closes it, so `<jo@example.org>` and `<Contract>` stay in the text. Give
    the whole corpus at once: a tag left open is known from the other texts. Names are lower-cased.
    """
    tagged_texts = list(tagged_texts)
    closed = {name.lower() for _, text in tagged_texts for name in _CLOSING_TAG.findall(text)}
    names = closed | STRUCTURAL_TAGS
    documents = []
    for identifier, tagged in tagged_texts:
        text, fillers, unpaired = _strip_tags(tagged, names)
        for name, count in unpaired.items():
            _logger.warning("%s: left out %d <%s> tag(s) with no partner", identifier, count, name)
        documents.append(Document(identifier, text, annotations=fillers))
    return documents


def _strip_tags(tagged: str, names: Collection[str]) -> tuple[str, list[Annotation], Counter[str]]:
    """The plain text, its fillers in order, and the number of unpaired tags of each slot."""
    segments: list[str] = []
    opened: defaultdict[str, list[int]] = defaultdict(list)
    pairs: set[tuple[int, int, str]] = set()
    unpaired: Counter[str] = Counter()
    copied = length = 0
    for tag in _TAG.finditer(tagged):
        name = tag["name"].lower()
        if name not in names:
            continue
        segments.append(tagged[copied : tag.start()])
        length += tag.start() - copied
        copied = tag.end()
        if name in STRUCTURAL_TAGS or tag["empty"]:
            continue
        if not tag["closes"]:
            opened[name].append(length)
        elif opened[name]:
            pairs.add((opened[name].pop(), length, name))
        else:
            unpaired[name] += 1
    unpaired.update({name: len(starts) for name, starts in opened.items() if starts})
    text = "".join(segments) + tagged[copied:]
    fillers = {
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()), name)
        for start, end, name in pairs
    }
    annotations = [Annotation(name, (), (start, end)) for start, end, name in sorted(fillers) if start < end]
    return text, annotations, unpaired
