"""The BioScope corpus (Vincze et al. 2008): sentences with nested `xcope` and `cue` elements."""

from collections.abc import Iterator
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from negscope_core.corpora.checks import CorpusError, validate_document
from negscope_core.data.records import Annotation, Document, Span
from negscope_core.errors import InputError

KIND_BY_CUE_TYPE = {"speculation": "uncertainty"}
SENTENCE_SEPARATOR = "\n\n"


def parse_bioscope(content: str, source: str) -> Iterator[Document | CorpusError]:
    """One document for each `<Document>`. A scope that no cue refers to has no kind, and is skipped."""
    try:
        root = ElementTree.fromstring(content.lstrip())
    except ElementTree.ParseError as error:
        line = error.position[0] + content[: len(content) - len(content.lstrip())].count("\n")
        raise InputError(f"{source}, line {line}: not XML: {ErrorString(error.code)}") from None
    elements = list(root.iter("Document"))
    if not elements:
        raise InputError(f"{source} is not BioScope XML: it has no <Document> element")
    for number, element in enumerate(elements, start=1):
        sentences: list[str] = []
        labels: list[tuple[str, Annotation]] = []
        offset = 0
        for sentence in element.iter("sentence"):
            spans = _compute_element_spans(sentence, offset)
            scopes = {scope.get("id"): spans[scope] for scope in sentence.iter("xcope")}
            cues: dict[tuple[str | None, str], list[Span]] = {}
            for cue in sentence.iter("cue"):
                cues.setdefault((cue.get("ref"), cue.get("type", "")), []).append(spans[cue])
            for (ref, kind), parts in cues.items():
                record = f"sentence {sentence.get('id')}, scope {ref}"
                if ref in scopes and kind:
                    labels.append(
                        (record, Annotation(KIND_BY_CUE_TYPE.get(kind, kind), tuple(parts), scopes[ref]))
                    )
                else:
                    yield CorpusError(source, record, "the cue has no type, or no scope in its sentence")
            sentences.append("".join(sentence.itertext()))
            offset += len(sentences[-1]) + len(SENTENCE_SEPARATOR)
        name = (element.findtext("DocID") or "").strip() or f"{source}-{number}"
        yield from validate_document(Document(name, SENTENCE_SEPARATOR.join(sentences)), source, labels)


def _compute_element_spans(sentence: ElementTree.Element, offset: int) -> dict[ElementTree.Element, Span]:
    """Return each element's span, without leading and trailing white space."""
    spans = {}
    pending = [(sentence, offset)]
    for element, start in pending:
        words = "".join(element.itertext())
        spans[element] = (start + len(words) - len(words.lstrip()), start + len(words.rstrip()))
        start += len(element.text or "")
        for child in element:
            pending.append((child, start))
            start += sum(map(len, child.itertext())) + len(child.tail or "")
    return spans
