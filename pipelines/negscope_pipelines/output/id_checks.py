"""Detect ids that do not identify notes, so that equal ids are not taken for versions of one note."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import NDArray

from negscope_pipelines.output.note_index import UNKNOWN_TEXT_HASH, hash_note_id

_PATIENT_OR_VISIT_FIELD = re.compile(
    r"(patient|pat|subject|person|member|mrn|hadm|encounter|pat_?enc_?csn|csn|visit(_?occurrence)?)"
    r"[\W_]*(id|key|num|number|mrn(_id)?)?",
    re.IGNORECASE,
)
ROW_NUMBER_SAMPLE_SIZE = 64
_MIN_COLLIDING_ROWS = 3
_MIN_EXTRA_TEXTS = 20
_MIN_EXTRA_TEXT_FRACTION = 0.25


def is_patient_or_visit_field(name: str | None) -> bool:
    return bool(name and _PATIENT_OR_VISIT_FIELD.fullmatch(name))


def is_row_number_sequence(id_hashes: list[int], skipped_count: int) -> bool:
    """Whether a file's first ids count up from 0 or 1, with gaps for at most `skipped_count` records."""
    numbers = [_get_number_by_hash().get(id_hash, -1) for id_hash in id_hashes]
    return (
        bool(numbers)
        and numbers == sorted(set(numbers))
        and numbers[0] >= 0
        and numbers[-1] <= len(numbers) + skipped_count
    )


def find_row_number_collisions(deliveries: NDArray[np.void], numbered_sources: Collection[int]) -> list[int]:
    """Return those of `numbered_sources` that mostly have other texts under the same ids as another of them.

    A repeated full export has mostly the same texts. `deliveries` are sorted by id hash, then by source.
    """
    rows = deliveries[np.isin(deliveries["source"], list(numbered_sources))]
    earlier, later = rows[:-1], rows[1:]
    collides = (earlier["id_hash"] == later["id_hash"]) & (earlier["source"] != later["source"])
    differs = collides & (
        (earlier["text_hash"] != later["text_hash"]) | (later["text_hash"] == UNKNOWN_TEXT_HASH)
    )
    collision_counts, difference_counts = (
        Counter(zip(earlier["source"][mask].tolist(), later["source"][mask].tolist(), strict=True))
        for mask in (collides, differs)
    )
    pairs = [
        pair
        for pair, count in difference_counts.items()
        if count >= _MIN_COLLIDING_ROWS and 2 * count > collision_counts[pair]
    ]
    return sorted({source for pair in pairs for source in pair})


def find_sources_with_shared_ids(deliveries: NDArray[np.void], line_counts: NDArray[np.int64]) -> list[int]:
    """Return the sources in which too many ids have several texts for these to be amendments.

    `deliveries` are sorted by id hash, then by source. `line_counts` has each source's number of lines.
    """
    earlier, later = deliveries[:-1], deliveries[1:]
    is_extra_text = (
        (earlier["id_hash"] == later["id_hash"])
        & (earlier["source"] == later["source"])
        & ((earlier["text_hash"] != later["text_hash"]) | (later["text_hash"] == UNKNOWN_TEXT_HASH))
    )
    extra_counts = np.bincount(later["source"], later["line_count"] * is_extra_text, len(line_counts))
    thresholds = np.maximum(_MIN_EXTRA_TEXT_FRACTION * line_counts, _MIN_EXTRA_TEXTS)
    return np.flatnonzero(extra_counts >= thresholds).tolist()


@cache
def _get_number_by_hash() -> dict[int, int]:
    return {hash_note_id(str(number)): number for number in range(4 * ROW_NUMBER_SAMPLE_SIZE)}
