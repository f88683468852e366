"""How many mentions keep all their flags when a note is upper-cased, re-wrapped or given CRLF line ends.

python -m benchmarks.layout DATA/mtsamples/notes.jsonl --terms DATA/terms.txt
"""

import argparse
import textwrap
from collections.abc import Callable, Iterable
from itertools import accumulate
from pathlib import Path

import orjson

import negscope_core
from negscope_core.data.records import BIT_BY_FLAG
from negscope_core.evaluate.tables import Row, Table


def rewrap_text(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(
        textwrap.fill(line, 70, break_long_words=False, break_on_hyphens=False) for line in lines
    )


CHANGES: dict[str, Callable[[str], str]] = {
    "Upper case": str.upper,
    "Lower case": str.lower,
    "Wrapped at 70 columns": rewrap_text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "Upper case, wrapped and CRLF": lambda text: rewrap_text(text).upper().replace("\n", "\r\n"),
}


def get_flags_by_position(
    model: negscope_core.Model, texts: Iterable[str]
) -> dict[tuple[int, ...], list[bool]]:
    """A mention's position counts only the characters that are not white space, which no change moves."""
    flags = {}
    for index, result in enumerate(model.annotate_many(texts)):
        positions = list(accumulate((not character.isspace() for character in result.text), initial=0))
        for mention in result.mentions:
            position = index, positions[mention["start"]], positions[mention["end"]]
            flags[position] = [mention.get(flag) for flag in BIT_BY_FLAG]
    return flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notes", type=Path)
    parser.add_argument("--terms", required=True)
    parser.add_argument("--model", default="clinical")
    options = parser.parse_args()
    model = negscope_core.load(options.model, terms=options.terms)
    texts = [orjson.loads(line)["text"] for line in options.notes.read_bytes().splitlines()]
    before, rows = get_flags_by_position(model, texts), []
    for name, change in CHANGES.items():
        after = get_flags_by_position(model, map(change, texts))
        same = sum(after.get(position) == flags for position, flags in before.items())
        rows.append(Row(name, [100 * same / len(before)]))
    print(Table(f"{len(before):,} mentions", ["Same flags, %"], rows, decimals=2).to_markdown())


if __name__ == "__main__":
    main()
