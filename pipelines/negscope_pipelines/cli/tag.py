"""`negscope tag`."""

from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from negscope_core.errors import UsageError
from negscope_pipelines.cli.gold_files import log_corpus_errors

if TYPE_CHECKING:
    from negscope_core.data.records import Document


def tag(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Files, directories, globs or URLs of .txt, CoNLL or other gold."
        ),
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The CoNLL file to write.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="Write this model's annotations, not the gold ones."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The input files' encoding.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write text as CoNLL: a word a line, with its lemma, POS tag, chunk tag, cues and scopes."""
    from negscope_core.corpora.conll import format_conll
    from negscope_core.corpora.gold import read_gold
    from negscope_core.data.batch import batch_documents
    from negscope_core.learn.tagger import load_shipped_tagger
    from negscope_core.model import load
    from negscope_core.storage.filesystem import create_file, stat_file

    if stat_file(output) and not overwrite:
        raise UsageError(f"{output} exists; choose another name or pass --overwrite")
    annotator = None if model is None else load(model)
    plain_documents = {name: _read_plain_documents(name, encoding) for name in inputs}
    documents = [document for group in plain_documents.values() for document in group]
    if gold := [name for name, group in plain_documents.items() if not group]:
        corpus = read_gold(gold, encoding)
        log_corpus_errors(corpus)
        documents += corpus.documents
    with create_file(output) as stream:
        for group in batch_documents(documents):
            if annotator:
                results = annotator.annotate_many(document.text for document in group)
                group = [replace(d, annotations=r.annotations) for d, r in zip(group, results, strict=True)]
            stream.write(format_conll(group, load_shipped_tagger()).encode(errors="replace"))
    print(f"Wrote {output}, which holds the input's words. Documents: {len(documents):,}.")


def _read_plain_documents(name: str, encoding: str | None) -> list[Document]:
    """Return the input's documents if it has only untagged .txt files, and otherwise [], as it is gold."""
    from negscope_core.corpora.inline import has_inline_tags
    from negscope_core.data.records import Document
    from negscope_core.readers.discovery import SkippedFile, expand_input
    from negscope_core.readers.file_types import UNKNOWN_TYPE
    from negscope_core.storage.decoding import read_text, strip_compression_suffix
    from negscope_core.storage.filesystem import stat_file

    files = [name]
    if not stat_file(name):
        entries = list(expand_input(name, ()))
        if any(
            isinstance(item, SkippedFile) and item.reason == UNKNOWN_TYPE for item in entries
        ):  # such as brat .ann files
            return []
        files = [item.location for item in entries if not isinstance(item, SkippedFile)]
    documents = []
    for file in files:
        path = PurePath(strip_compression_suffix(file))
        if path.suffix.lower() != ".txt" or has_inline_tags(text := read_text(file, encoding)):
            return []
        documents.append(Document(path.stem, text))
    return documents
