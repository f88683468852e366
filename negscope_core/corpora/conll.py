"""One word a line, as in the CoNLL 2006 shared task, with a blank line after each sentence.

    # id = note-1
    1   No      no      DT  B-NP    B-negation  B-negation
    2   fevers  fever   NNS I-NP    _           I-negation
    3   .       .       .   O       _           _

The columns are the word's number, form, lemma, POS tag and chunk tag, then a cue column and a scope column
for each of the sentence's annotations. A file of bare words, or of numbers and words, is unlabelled text.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from negscope_core.corpora.checks import CorpusError, validate_document
from negscope_core.data.batch import Batch
from negscope_core.data.records import Annotation, Document, Span
from negscope_core.errors import InputError
from negscope_core.learn.tagger import Tagger, find_word_spans
from negscope_core.text.sentences import split_batch

FIRST_LABEL_COLUMN = 5
_ID = re.compile(r"#\s*(?:newdoc\s+)?id\s*=\s*(.*\S)", re.IGNORECASE)
_COMMENT = re.compile(r"#\s*\S")
_EMPTY = ("_", "O", "o", "-")

_Rows = list[tuple[int, list[str]]]  # one sentence: each word's line number and columns


def parse_conll(content: str, stem: str, source: str) -> Iterator[Document | CorpusError]:
    """A document for each `# id` line; a sentence above the first is a document of its own.

    The text is the words, spaced. Lemmas and tags are not read: models tag for themselves.
    """
    documents: list[tuple[str, list[_Rows]]] = []
    named, in_sentence = False, False
    for number, line in enumerate(map(str.strip, re.split(r"\r\n|\r|\n", content)), start=1):
        if match := _ID.match(line):
            documents.append((match[1], []))
            named, in_sentence = True, False
        elif not line:
            in_sentence = False
        elif not _COMMENT.match(line):
            if not in_sentence:
                if not named:
                    documents.append((f"{stem}-{number}", []))
                documents[-1][1].append([])
            documents[-1][1][-1].append((number, line.split("\t") if "\t" in line else line.split()))
            in_sentence = True
    for name, sentences in documents:
        yield from _build_document(name, sentences, source)


def format_conll(documents: Sequence[Document], tagger: Tagger) -> str:
    """Tagged words with the documents' annotations, widened to whole words. Targets are left out."""
    batch = Batch.from_documents(documents)
    split_batch(batch)
    sentences: list[list[list[Span]]] = [[] for _ in documents]
    for document_index, start, end in batch.get_sentence_spans().tolist():
        if spans := find_word_spans(documents[document_index].text, start, end):
            sentences[document_index].append(spans)
    words = [
        [document.text[start:end] for start, end in spans]
        for document, document_sentences in zip(documents, sentences, strict=True)
        for spans in document_sentences
    ]
    tagged = zip((word for sentence in words for word in sentence), *tagger.tag(words), strict=True)
    lines = []
    for document, document_sentences in zip(documents, sentences, strict=True):
        lines.append(f"# id = {' '.join(document.id.split())}")
        for spans, items in _group_sentences(document_sentences, document.annotations or []):
            columns = [
                _encode_iob_column(spans, parts, a.kind) for a in items for parts in (a.cue, [a.scope])
            ]
            for index in range(len(spans)):
                lines.append(
                    "\t".join([str(index + 1), *next(tagged), *(column[index] for column in columns)])
                )
            lines.append("")
    return "".join(f"{line}\n" for line in lines)


def _build_document(name: str, sentences: list[_Rows], source: str) -> Iterator[Document | CorpusError]:
    texts: list[str] = []
    labels: list[tuple[str, Annotation]] = []
    offset = 0
    for rows in sentences:
        _check_columns(rows, source)
        columns = [
            [cell.strip() for cell in column] for column in zip(*(row for _, row in rows), strict=True)
        ]
        words = columns[min(1, len(columns) - 1)]
        starts = accumulate((len(word) + 1 for word in words), initial=offset)
        spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=False)]
        for column in range(FIRST_LABEL_COLUMN, len(columns), 2):
            record = f"line {rows[0][0]}, columns {column + 1} and {column + 2}"
            try:
                labels.append((record, _parse_annotation(columns[column], columns[column + 1], spans)))
            except ValueError as error:
                yield CorpusError(source, record, str(error))
        texts.append(" ".join(words))
        offset += len(texts[-1]) + 2
    document = Document(name, "\n\n".join(texts))
    unlabelled = sentences and all(len(rows[0][1]) <= 2 for rows in sentences)
    yield from [document] if unlabelled else validate_document(document, source, labels)


def _check_columns(rows: _Rows, source: str) -> None:
    width = len(rows[0][1])
    for number, row in rows:
        if len(row) != width:
            reason = f"{len(row)} columns, where the sentence's first word has {width}"
        elif width > 1 and not row[0].strip().isdecimal():
            reason = "the first column is not the word's number"
        elif width > FIRST_LABEL_COLUMN and width % 2 == 0:
            reason = "after the first five columns, each annotation needs a cue column and a scope column"
        else:
            continue
        raise InputError(f"{source}, line {number}: {reason}")


def _parse_annotation(cue: list[str], scope: list[str], spans: list[Span]) -> Annotation:
    tags = [tag for tag in cue + scope if tag not in _EMPTY]
    kinds = {tag[2:].lower() for tag in tags}
    if len(kinds) != 1 or not all(re.match(r"[BIbi]-.", tag) for tag in tags):
        raise ValueError("expected _ or B-kind or I-kind, all of one kind")
    blocks = _decode_iob_spans(scope, spans)
    if len(blocks) != 1:
        raise ValueError("a scope must be one unbroken run of words")
    return Annotation(kinds.pop(), tuple(_decode_iob_spans(cue, spans)), blocks[0])


def _decode_iob_spans(column: list[str], spans: list[Span]) -> list[Span]:
    runs: list[Span] = []
    for (before, tag), span in zip(pairwise(["_", *column]), spans, strict=True):
        if tag[:1] in ("I", "i") and before not in _EMPTY:
            runs[-1] = (runs[-1][0], span[1])
        elif tag not in _EMPTY:
            runs.append(span)
    return runs


def _group_sentences(
    sentences: list[list[Span]], annotations: list[Annotation]
) -> Iterator[tuple[list[Span], list[Annotation]]]:
    """Yield each sentence's words and annotations, merging the sentences that one scope crosses."""
    starts, ends = [spans[0][0] for spans in sentences], [spans[-1][1] for spans in sentences]
    annotations_by_sentence: list[list[Annotation]] = [[] for _ in sentences]
    continues = [False] * len(sentences)
    for item in sorted(annotations, key=lambda item: (item.cue or (item.scope,))[0]):
        first, end = bisect_right(ends, item.scope[0]), bisect_left(starts, item.scope[1])
        if first < end and item.source != "section":
            annotations_by_sentence[first].append(item)
            continues[first + 1 : end] = [True] * (end - first - 1)
    numbers = accumulate(int(not flag) for flag in continues)
    for _, group in groupby(
        zip(numbers, sentences, annotations_by_sentence, strict=True), lambda entry: entry[0]
    ):
        entries = list(group)
        yield [span for entry in entries for span in entry[1]], [a for entry in entries for a in entry[2]]


def _encode_iob_column(spans: list[Span], parts: Sequence[Span], kind: str) -> list[str]:
    column = ["_"] * len(spans)
    for start, end in parts:
        overlapping = [index for index, span in enumerate(spans) if span[0] < end and start < span[1]]
        for index in overlapping:
            column[index] = f"{'B' if index == overlapping[0] else 'I'}-{kind}"
    return column
