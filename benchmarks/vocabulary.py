"""Print the samples from which the built-in vocabulary's precision and recall are read.

python -m benchmarks.vocabulary DATA matches    # 300 random matches, each with its concept
python -m benchmarks.vocabulary DATA notes      # 20 random notes, with the matches in brackets

A quarter of the notes, chosen by a hash of the id, is held out: the vocabulary is tuned on the rest.
"""

import argparse
import random
import zlib
from collections.abc import Iterator
from pathlib import Path

import orjson

from negscope_core.data.batch import Batch
from negscope_core.data.records import Document
from negscope_core.storage.decoding import read_text
from negscope_core.terminology.terms import Terms, read_terms
from negscope_core.text.tokens import tokenize

# Notes of encounters. The pathology reports are OCR output, and would outnumber all the rest.
SOURCES = (
    "mtsamples/notes.jsonl",
    *(f"unlabelled/{name}.jsonl.gz" for name in ("acibench", "medec", "primock57", "roco", "vaers")),
)
MATCH_COUNT = 300
NOTE_COUNT = 20
MIN_NOTE_LENGTH = 500
CONTEXT_LENGTH = 40


def read_notes(directory: Path, is_held_out: bool) -> list[Document]:
    lines = (line for source in SOURCES for line in read_text(directory / source).split("\n") if line)
    notes = (Document(record["id"], record["text"]) for record in map(orjson.loads, lines))
    return [note for note in notes if (zlib.crc32(note.id.encode()) % 4 == 0) == is_held_out]


def iter_matches(terms: Terms, note: Document) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and code of each match."""
    batch = Batch.from_documents([note])
    batch.tokens = tokenize(batch.chars, batch.bounds)
    for _, start, end, row in terms.find(batch).tolist():
        yield start, end, str(terms.get_entry(row)[1])


def mark_matches(text: str, spans: list[tuple[int, int]]) -> str:
    marks = [mark for start, end in spans for mark in ((start, "["), (end, "]"))]
    for offset, mark in sorted(marks, reverse=True):
        text = text[:offset] + mark + text[offset:]
    return " ".join(text.split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds the corpora")
    parser.add_argument("sample", choices=("matches", "notes"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tuning", action="store_true", help="sample the notes that are not held out")
    options = parser.parse_args()
    terms, generator = read_terms("findings"), random.Random(options.seed)
    notes = read_notes(options.data, not options.tuning)
    if options.sample == "notes":
        for note in generator.sample(
            [note for note in notes if len(note.text) >= MIN_NOTE_LENGTH], NOTE_COUNT
        ):
            spans = [(start, end) for start, end, _ in iter_matches(terms, note)]
            print(f"{note.id} ({len(spans)} matches): {mark_matches(note.text, spans)}\n")
        return
    names = {concept.code: concept.name for concept in terms.iter_concepts()}
    matches = [(note.text, *match) for note in notes for match in iter_matches(terms, note)]
    for number, (text, start, end, code) in enumerate(generator.sample(matches, MATCH_COUNT), 1):
        offset = max(start - CONTEXT_LENGTH, 0)
        excerpt = mark_matches(text[offset : end + CONTEXT_LENGTH], [(start - offset, end - offset)])
        print(f"{number}. {excerpt} -> {names[code]}")


if __name__ == "__main__":
    main()
