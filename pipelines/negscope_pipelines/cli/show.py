"""`negscope show`: a text or a file of notes, highlighted in the terminal."""

import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from negscope_pipelines.cli.exit_status import EXIT_RECORDS_REJECTED
from negscope_pipelines.cli.options import Concepts, InputFormat, ModelName, RulesFile, TermsFile

if TYPE_CHECKING:
    from negscope_core.readers.source import ReadOptions, Record


def show(
    text_or_path: Annotated[
        str,
        typer.Argument(
            metavar="TEXT|FILE", help="A text in quotes, any input of `annotate`, or - for stdin."
        ),
    ],
    model: ModelName = "clinical",
    concepts: Concepts = None,
    terms: TermsFile = None,
    rules: RulesFile = None,
    text_field: Annotated[
        list[str] | None, typer.Option(metavar="F", help="The field that holds the text.")
    ] = None,
    id_field: Annotated[str | None, typer.Option(metavar="F", help="The field that holds the id.")] = None,
    input_format: InputFormat = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp1252.  [default: detected]")
    ] = None,
) -> None:
    """Print a text with its {cues} and [findings: status], then each cue's confidence and scope."""
    import orjson

    from negscope_core.data.batch import batch_documents
    from negscope_core.data.records import Document, Retraction, SkippedRecord
    from negscope_core.model import load
    from negscope_core.readers.file_types import validate_format
    from negscope_core.readers.source import ReadOptions
    from negscope_core.results.display.highlight import escape_unprintable
    from negscope_core.results.display.terminal import render_terminal
    from negscope_core.storage.decoding import validate_encoding
    from negscope_core.text.language import FOREIGN_LANGUAGE

    options = ReadOptions(
        tuple(text_field or ()),
        id_field,
        encoding=encoding and validate_encoding(encoding),
        format=input_format and validate_format(input_format),
    )
    records = _open_records(text_or_path, options)
    reject_count = 0

    def iter_documents() -> Iterator[Document]:
        nonlocal reject_count
        for record in records:
            if isinstance(record, Document):
                yield record
            elif not (
                isinstance(record, SkippedRecord) or (isinstance(record, Retraction) and record.is_deletion)
            ):
                reject_count += 1
                print(
                    escape_unprintable(f"negscope: {record.source}, {record.position}: {record.reason}"),
                    file=sys.stderr,
                )

    loaded_model = load(model, terms=terms, concepts=concepts, rules=rules)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    charset = sys.stdout.encoding or "utf-8"
    for group in batch_documents(iter_documents()):
        batch = loaded_model.run(group)
        lines = loaded_model.render(batch).splitlines()
        for index, (document, line) in enumerate(zip(group, lines, strict=True)):
            if index in batch.foreign_documents:
                reject_count += 1
                print(
                    escape_unprintable(f"negscope: {document.id or 'text'}: {FOREIGN_LANGUAGE}"),
                    file=sys.stderr,
                )
                continue
            output = render_terminal(document.text, orjson.loads(line), colour)
            if document.id:
                title = " ".join([document.id, *map(str, (document.passthrough_fields or {}).values())])
                output = f"== {escape_unprintable(title)}\n{output}\n"
            print(output.encode(charset, "backslashreplace").decode(charset))
    sys.stdout.flush()  # here, where a closed pipe ends the command quietly
    if reject_count:
        raise typer.Exit(EXIT_RECORDS_REJECTED)


def _open_records(text_or_path: str, options: ReadOptions) -> Iterator[Record]:
    from negscope_core.data.records import Document
    from negscope_core.errors import InputError
    from negscope_core.storage.decoding import decode_text, read_text

    if text_or_path == "-":
        try:
            return iter([Document("", decode_text(sys.stdin.buffer.read(), options.encoding))])
        except UnicodeError:
            raise InputError("standard input is not text in a known encoding; give --encoding") from None
    if options.format or os.path.isdir(text_or_path) or _has_input_suffix(text_or_path):
        return _read_notes(text_or_path, options)
    if os.path.exists(text_or_path) or _is_path_like(text_or_path):
        return iter([Document("", read_text(text_or_path, options.encoding))])
    if len(text_or_path.split()) == 1:
        print("negscope: no file has that name, so it is read as text", file=sys.stderr)
    return iter([Document("", text_or_path)])


def _read_notes(location: str, options: ReadOptions) -> Iterator[Record]:
    from negscope_core.readers.discovery import find_sources
    from negscope_core.readers.dispatch import probe_source, read_records

    sources, skipped = find_sources([location], format=options.format)
    if skipped:
        print(f"negscope: skipped {len(skipped):,} files that hold no notes", file=sys.stderr)
    for source in sources:
        probe_source(source, options)
        yield from read_records(source, options)


def _has_input_suffix(name: str) -> bool:
    from negscope_core.readers.file_types import get_format

    return "\n" not in name and get_format(name) is not None


def _is_path_like(name: str) -> bool:
    """Shorthand such as "r/o pneumonia" has slashes too, but it has spaces and names no real directory."""
    directory = os.path.dirname(name)
    return bool(re.fullmatch(r"\S*([/\\]\S*|\.[A-Za-z]\w*)", name)) or (
        len(directory) > 1 and os.path.isdir(directory)
    )
