"""Large inputs for the benchmarks, made by shuffling the paragraphs of real notes."""

import gzip
import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import orjson

_PARAGRAPH_BOUNDARY = re.compile(r"(?<=\n)(?=[^\n])")
_NOTES_PER_PATIENT = 7


def generate_notes(data_directory: Path, megabytes: float, seed: int = 0) -> Iterator[str]:
    """Yield at least one note, and `megabytes` of UTF-8 in all. Each has a real note's paragraph count.

    Every paragraph is used once before any is repeated, so word frequencies are those of MTSamples.
    """
    lines = (data_directory / "mtsamples" / "notes.jsonl").read_bytes().splitlines()
    notes = [_PARAGRAPH_BOUNDARY.split(orjson.loads(line)["text"].rstrip("\n") + "\n") for line in lines]
    paragraphs = [paragraph for note in notes for paragraph in note]
    generator = random.Random(seed)
    remaining_bytes = megabytes * 1e6
    while True:
        generator.shuffle(paragraphs)
        unused_paragraphs = iter(paragraphs)
        for note in notes:
            text = "".join(islice(unused_paragraphs, len(note)))
            yield text
            remaining_bytes -= len(text.encode())
            if remaining_bytes <= 0:
                return


def write_notes(path: Path, data_directory: Path, megabytes: float) -> Path:
    """Write generated notes to `path` as JSONL, compressed as by `gzip` if it ends in .gz. Return `path`."""
    with gzip.open(path, "wb", compresslevel=6) if path.suffix == ".gz" else path.open("wb") as stream:
        for index, text in enumerate(generate_notes(data_directory, megabytes)):
            note = {"id": str(index), "patient_id": f"P{index // _NOTES_PER_PATIENT}", "text": text}
            stream.write(orjson.dumps(note, option=orjson.OPT_APPEND_NEWLINE))
    return path
