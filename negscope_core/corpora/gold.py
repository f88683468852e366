"""Discovery of gold files, and dispatch to the parser of each format."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from negscope_core.corpora.bioscope import parse_bioscope
from negscope_core.corpora.brat import parse_brat
from negscope_core.corpora.checks import CorpusError
from negscope_core.corpora.conll import parse_conll
from negscope_core.corpora.inline import has_inline_tags, is_tagged_file, parse_inline
from negscope_core.corpora.jsonl import parse_gold_jsonl
from negscope_core.corpora.marked import parse_marked
from negscope_core.corpora.sheet_reader import Sheet, read_sheet
from negscope_core.data.records import Document
from negscope_core.errors import InputError
from negscope_core.readers.discovery import expand_input
from negscope_core.readers.file_types import COMPANION_FILE, UNKNOWN_TYPE
from negscope_core.readers.source import ReadOptions, Source
from negscope_core.storage.decoding import read_text, strip_compression_suffix
from negscope_core.storage.filesystem import Location, make_absolute, stat_file

JSONL_SUFFIXES = (".jsonl", ".ndjson", ".json")
INLINE_SUFFIXES = (".tagged", ".txt", ".sgml", ".xml")
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SUFFIXES = (*JSONL_SUFFIXES, ".ann", ".marked", ".conll", *INLINE_SUFFIXES)
_FORMATS = "gold JSONL, a review sheet, BioScope .xml, brat .ann, .conll, .marked, or tagged text"


@dataclass(slots=True)
class Corpus:
    documents: list[Document] = field(default_factory=list)
    problems: list[CorpusError] = field(default_factory=list)  # annotations and records that were skipped
    files: list[str] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)  # found, but in no gold format
    sheets: list[Sheet] = field(default_factory=list)  # review sheets, whose rows are not in `documents`


def read_gold(
    locations: Location | Iterable[Location],
    encoding: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    keep: Iterable[str] = (),
) -> Corpus:
    """Read files, directories, globs and URLs of labelled text in any mix of formats."""
    location_list = [locations] if isinstance(locations, str | os.PathLike) else locations
    names = [os.fspath(location) for location in location_list]
    files = list({make_absolute(file): file for name in names for file in _expand_location(name)}.values())
    options = ReadOptions((text_field or "text",), id_field, tuple(keep), encoding)
    corpus = Corpus()
    tagged: list[tuple[str, str]] = []
    for file in dict.fromkeys(map(_resolve_standoff_file, files)):
        if file.endswith(".conf"):  # brat's settings
            continue
        items = _read_file(file, options, tagged)
        (corpus.skipped_files if items is None else corpus.files).append(file)
        for item in items or ():
            if isinstance(item, CorpusError):
                corpus.problems.append(item)
            elif isinstance(item, Sheet):
                corpus.sheets.append(item)
            else:
                corpus.documents.append(item)
    corpus.documents += parse_inline(tagged)
    if not corpus.documents and not corpus.sheets:
        cause = str(corpus.problems[0]) if corpus.problems else f"expected {_FORMATS}"
        raise InputError(f"no labelled document in {', '.join(names[:3])}: {cause}")
    return corpus


def _read_file(
    file: str, options: ReadOptions, tagged: list[tuple[str, str]]
) -> Iterable[Document | CorpusError | Sheet] | None:
    """A file's contents, or None if it is not gold. Tagged text joins `tagged`, to be read together."""
    path = PurePath(strip_compression_suffix(file))
    stem, suffix = path.stem, path.suffix.lower()
    if suffix in SHEET_SUFFIXES and (sheet := read_sheet(file, options.encoding)):
        return [sheet]
    if suffix not in SUFFIXES:
        if not is_tagged_file(file):
            return None
        stem, suffix = path.name, ".tagged"
    content = read_text(file, options.encoding)
    if suffix in JSONL_SUFFIXES:
        return parse_gold_jsonl(content, stem, file, options)
    if suffix == ".conll":
        return parse_conll(content, stem, file)
    if suffix == ".marked":
        return parse_marked(content, stem)
    if suffix == ".ann":
        text_file = _find_sibling(file, ".txt")
        if text_file is None:
            return [CorpusError(file, "every annotation", "there is no .txt file beside it")]
        return parse_brat(read_text(text_file, options.encoding), content, stem, file)
    if suffix == ".xml" and any(tag in content for tag in ("<DocumentSet", "<DocumentPart", "<xcope")):
        return parse_bioscope(content, file)
    if suffix == ".tagged" or has_inline_tags(content):
        tagged.append((stem, content))
        return []
    return None


def _expand_location(name: str) -> Iterator[str]:
    if stat_file(name):
        yield name
        return
    for item in expand_input(name, ()):
        if isinstance(item, Source):
            yield item.location
        elif item.reason in (UNKNOWN_TYPE, COMPANION_FILE):  # as notes; it may still be gold
            yield item.source


def _resolve_standoff_file(file: str) -> str:
    """Return the .ann file beside a .txt `file` if there is one, otherwise `file`."""
    return (file.lower().endswith(".txt") and _find_sibling(file, ".ann")) or file


def _find_sibling(file: str, suffix: str) -> str | None:
    base = os.path.splitext(strip_compression_suffix(file))[0]
    return next(
        (base + candidate for candidate in (suffix, suffix.upper()) if stat_file(base + candidate)), None
    )
