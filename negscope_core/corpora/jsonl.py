"""Gold JSONL: the output record plus `text`, one document a line."""

import io
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from negscope_core.corpora.checks import CorpusError, validate_document
from negscope_core.corpora.mention_labels import parse_mention_labels
from negscope_core.data.records import FLAG_BY_KIND, Annotation, Document, Span
from negscope_core.readers.input_mentions import validate_mentions
from negscope_core.readers.source import ReadOptions

_OFFSET = re.compile(r"-?\d{1,12}(\.0)?")


def parse_gold_jsonl(
    content: str, stem: str, source: str, options: ReadOptions
) -> Iterator[Document | CorpusError]:
    """Each line's document, or each item's if the file is one array. Without an id it is `stem-number`."""
    parsed_file = _parse_json(content)
    if isinstance(parsed_file, list) or (isinstance(parsed_file, dict) and "\n" in content.strip()):
        for number, fields in enumerate(
            parsed_file if isinstance(parsed_file, list) else [parsed_file], start=1
        ):
            yield from _parse_record(fields, f"{stem}-{number}", source, f"record {number}", options)
        return
    # Not `splitlines`: JSON strings may hold the other characters that it breaks on.
    for number, line in enumerate(io.StringIO(content, newline=None), start=1):
        if (fields := _parse_json(line)) is not None:
            yield from _parse_record(fields, f"{stem}-{number}", source, f"line {number}", options)
        elif line.strip():
            yield CorpusError(source, f"line {number}", "not valid JSON")


def format_gold_line(document: Document) -> str:
    """The reverse of `parse_gold_jsonl`, for one document."""
    fields: dict[str, Any] = {"id": document.id, "text": document.text}
    if document.annotations is not None:
        fields["annotations"] = [serialize_annotation(item) for item in document.annotations]
    if document.mentions:
        fields["mentions"] = document.mentions
    line = json.dumps(fields, ensure_ascii=False)
    return line.encode("utf-8", "backslashreplace").decode() + "\n"  # a lone surrogate becomes its escape


def serialize_annotation(item: Annotation) -> dict[str, Any]:
    """The reverse of `Annotation.from_dict`."""
    fields = {
        "kind": item.kind,
        "cue": [list(span) for span in item.cue],
        "scope": list(item.scope),
        "targets": None if item.targets is None else [list(span) for span in item.targets],
        "confidence": None if item.confidence is None else round(item.confidence, 3),
        "source": item.source,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _parse_record(
    fields: Any, default_id: str, source: str, position: str, options: ReadOptions
) -> Iterator[Document | CorpusError]:
    fields = _normalize_keys(fields)
    text_field = options.text_fields[0]
    names = (options.id_field or "id", text_field, "annotations", "mentions")
    record_id, text, annotations, mentions = (fields.get(name.lower()) for name in names)
    if not isinstance(text, str):
        yield CorpusError(source, position, f"the record has no `{text_field}`")
        return
    if {type(annotations), type(mentions)} - {type(None)} != {list}:
        yield CorpusError(source, position, "the record needs a list of `annotations` or of `mentions`")
        return
    if options.id_field and record_id is None:
        yield CorpusError(source, position, f"the record has no `{options.id_field}`")
        return
    name = default_id if record_id in (None, "") else str(record_id)
    document = Document(name.encode("utf-8", "backslashreplace").decode(), text)
    document.passthrough_fields = {kept: fields.get(kept.lower()) for kept in options.keep} or None
    for number, item in enumerate(mentions or (), start=1):
        try:
            document.mentions = document.mentions or []
            document.mentions.append(_parse_mention(_normalize_keys(item), text))
        except ValueError as error:
            yield CorpusError(source, f"{position}, mention {number}", str(error))
    labels = []
    for number, item in enumerate(annotations or (), start=1):
        try:
            labels.append((f"{position}, annotation {number}", _parse_annotation(_normalize_keys(item))))
        except ValueError as error:
            yield CorpusError(source, f"{position}, annotation {number}", str(error))
    yield from [document] if annotations is None else validate_document(document, source, labels)


def _parse_annotation(fields: dict[str, Any]) -> Annotation:
    kind, cue, targets = fields.get("kind"), fields.get("cue") or [], fields.get("targets")
    if not isinstance(kind, str) or not kind.strip() or not kind.isprintable():
        raise ValueError("it has no `kind`")
    kind = unicodedata.normalize("NFKC", kind).strip()
    if (known := kind.lower().rstrip(".")) in FLAG_BY_KIND:
        kind = known
    return Annotation(
        kind,
        _parse_spans(cue, "`cue` must be a list of [start, end]"),
        _parse_spans([fields.get("scope")], "`scope` must be [start, end]")[0],
        None if targets is None else _parse_spans(targets, "`targets` must be a list of [start, end]"),
        source="section" if fields.get("source") == "section" else None,
    )


def _parse_mention(fields: dict[str, Any], text: str) -> dict[str, Any]:
    ((start, end),) = _parse_spans(
        [[fields.get("start"), fields.get("end")]], "it needs a `start` and an `end`"
    )
    validate_mentions([{"start": start, "end": end}], len(text))
    return {"start": start, "end": end} | parse_mention_labels(fields)


def _parse_spans(value: Any, error_message: str) -> tuple[Span, ...]:
    """Offsets may be written 7, 7.0 or "7", as tables export them."""
    if not isinstance(value, list):
        raise ValueError(error_message)
    spans = []
    for span in value:
        if not isinstance(span, list) or len(span) != 2:
            raise ValueError(error_message)
        start, end = span
        if type(start) is not int or type(end) is not int:
            if not (_OFFSET.fullmatch(str(start)) and _OFFSET.fullmatch(str(end))):
                raise ValueError(error_message)
            start, end = int(float(start)), int(float(end))
        spans.append((start, end))
    return tuple(spans)


def _parse_json(content: str) -> Any:
    try:
        return json.loads(content.lstrip("\ufeff"))  # unlike orjson, it reads lone surrogates
    except ValueError, RecursionError:
        return None


def _normalize_keys(value: Any) -> dict[str, Any]:
    return {key.strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
