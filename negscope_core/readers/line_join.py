"""Join the rows of notes that are split by id and line number, as Epic Clarity stores them.

`build_index` scans the ids and line numbers once. If each note's rows are adjacent, a note belongs to the
shard in which it starts. Otherwise notes are assigned to shards by a hash of their id, and each scan of the
file collects the rows of a few shards, so memory is bounded and no text is written to disk.
"""

import zlib
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from negscope_core.readers.fields import NOTE_ID_NAMES, VERSION_NUMBER_NAMES, Fields, normalize_field_name
from negscope_core.readers.rows import Rows, concat_rows, parse_ids, select_rows
from negscope_core.readers.source import (
    ALL_SHARDS,
    TOO_LONG,
    UNKNOWN_SHARD_COUNT,
    Chunks,
    ReadOptions,
    ShardRange,
    Source,
    UnreadableFileError,
)

type IterRowChunks = Callable[[Source, ReadOptions, range], Chunks[Rows]]

MISSING_LINES = "lines of the note are missing, rejected or in another file"
CONFLICTING_LINES = "a line of the note is repeated with another text"
NO_ID = "line of a note has no id"
MAX_UNSORTED_BYTES = 4 << 30  # the number of scans grows with the size
_SHARDS_PER_SCAN = 16
_SAMPLE_ROW_COUNT = 2000
_MIN_BOUNDARIES_FOR_SEPARATOR = 30
_MAX_INCOMPLETE_FRACTION = 0.1
_MAX_INCOMPLETE_COUNT = 2  # tolerated in a file of any size


class LineIndex(NamedTuple):
    separator: str
    first_line: int  # 0 or 1
    # By shard: how many leading rows continue an earlier shard's note, and how many rows its own notes have.
    row_bounds: dict[int, tuple[int, int]]
    hashed_shard_count: int = 0  # 0 if each note's rows are adjacent


class _Scan(NamedTuple):
    """Describes the runs: the sequences of adjacent rows with one key."""

    key_hashes: array[int]  # by run
    min_lines: array[int]  # by run
    row_bounds: dict[int, tuple[int, int]]
    keyed_row_count: int
    max_shard_span: int  # the most shard boundaries that one run crosses


def build_index(
    iter_row_chunks: IterRowChunks, source: Source, options: ReadOptions, size: int
) -> LineIndex | None:
    """Return None if the line field does not number parts of notes. `size` is the file's, uncompressed."""
    fields: Fields = source.layout.fields
    sample = _read_sample(iter_row_chunks(source, options, ALL_SHARDS))
    lines = _parse_line_numbers(sample, fields) if sample else []
    if sample is None or 2 * lines.count(-1) > len(lines):
        return None
    if not any(parse_ids(sample, fields)):
        if 2 in lines and lines.count(1) > 1:
            raise UnreadableFileError(
                "rows have line numbers but no note id",
                "; name the field that identifies a note with --id-field",
            )
        return None
    key_fields = Fields((), fields.id, version=fields.version, line=fields.line)
    key_source = replace(source, layout=source.layout._replace(fields=key_fields))
    scan = _scan_runs(iter_row_chunks(key_source, options, ALL_SHARDS), key_fields)
    note_count = _count_distinct(scan.key_hashes)
    if note_count == scan.keyed_row_count and normalize_field_name(str(fields.id)) not in NOTE_ID_NAMES:
        return None
    first_line = 0 if 2 * scan.min_lines.count(0) >= note_count else 1
    first_run_count = scan.min_lines.count(first_line)
    if note_count - first_run_count > max(_MAX_INCOMPLETE_FRACTION * note_count, _MAX_INCOMPLETE_COUNT):
        raise UnreadableFileError(
            "many notes lack their first line",
            "; if their rows are spread over several files, concatenate those",
        )
    if scan.max_shard_span > options.max_record_bytes // options.shard_bytes + 8:
        raise UnreadableFileError(TOO_LONG, ": the rows of one note")
    separator = _infer_separator(sample.columns[fields.texts[0][1]], lines, first_line)
    if len(scan.key_hashes) in (first_run_count, note_count):
        return LineIndex(separator, first_line, scan.row_bounds)
    if size > MAX_UNSORTED_BYTES:
        raise UnreadableFileError(
            "the rows of a note are not adjacent",
            f", which is supported up to {MAX_UNSORTED_BYTES >> 30} GB; sort the table by note id",
        )
    return LineIndex(separator, first_line, {}, size // options.shard_bytes + 1)


def get_shard_ranges(index: LineIndex, table_ranges: list[ShardRange]) -> list[ShardRange]:
    """`table_ranges` are the ranges of the table's own reader."""
    if not (shard_count := index.hashed_shard_count):
        return table_ranges
    size = sum(item.size for item in table_ranges)
    return [
        ShardRange(shards, size * len(shards) // shard_count) for shards in _split_scans(range(shard_count))
    ]


def iter_joined_chunks(
    iter_row_chunks: IterRowChunks, source: Source, options: ReadOptions, shards: range
) -> Chunks[Rows]:
    """Yield one chunk for each shard, with one row for each note."""
    index: LineIndex = source.line_index
    fields: Fields = source.layout.fields
    if not index.hashed_shard_count:
        chunks = iter_row_chunks(source, options, range(shards.start, UNKNOWN_SHARD_COUNT))
        yield from _iter_adjacent_chunks(chunks, fields, index, shards.stop)
        return
    for scanned_shards in _split_scans(range(shards.start, min(shards.stop, index.hashed_shard_count))):
        chunks = iter_row_chunks(source, options, ALL_SHARDS)
        get_parts = cache(partial(_collect_rows, chunks, fields, index.hashed_shard_count, scanned_shards))
        for shard in scanned_shards:
            yield shard, partial(_join_collected_rows, get_parts, shard, fields, index)


def _read_sample(chunks: Chunks[Rows]) -> Rows | None:
    parts, row_count = [], 0
    for _, parse_rows in chunks:
        parts.append(parse_rows())
        if (row_count := row_count + parts[-1].count) >= _SAMPLE_ROW_COUNT:
            break
    return select_rows(concat_rows(parts), range(min(row_count, _SAMPLE_ROW_COUNT))) if row_count else None


def _parse_line_numbers(rows: Rows, fields: Fields) -> list[int]:
    """Return -1 for a value that is not a line number."""

    @cache
    def parse_line_number(value: str) -> int:
        digits = value.strip().removesuffix(".0")
        return int(digits) if digits.isdecimal() and len(digits) < 10 else -1

    return list(map(parse_line_number, map(str, rows.columns[str(fields.line)])))


def _get_keys(rows: Rows, fields: Fields) -> list[Any]:
    """Return what the rows of one version of a note share, or an empty string for a row without an id."""
    ids = parse_ids(rows, fields)
    if fields.version and normalize_field_name(fields.version) in VERSION_NUMBER_NAMES:
        return [
            id and (id, str(version)) for id, version in zip(ids, rows.columns[fields.version], strict=True)
        ]
    return ids


def _scan_runs(chunks: Chunks[Rows], fields: Fields) -> _Scan:
    key_hashes, min_lines = array("q"), array("i")
    shard_starts: dict[int, int] = {}  # the index of each shard's first row
    run_starts: dict[int, int] = {}  # the index of the first row that starts a run in each shard
    row_count = keyed_row_count = max_shard_span = run_shard = 0
    run_key = None
    for shard, parse_rows in chunks:
        rows = parse_rows()
        keys = _get_keys(rows, fields)
        shard_starts.setdefault(shard, row_count)
        run_starts = run_starts or {shard: 0}
        for row, key, line in zip(range(rows.count), keys, _parse_line_numbers(rows, fields), strict=True):
            if key and key != run_key:
                run_starts.setdefault(shard, row_count + row)
                run_key, run_shard = key, shard
                key_hashes.append(hash(key))
                min_lines.append(line)
            elif key and line < min_lines[-1]:
                min_lines[-1] = line
        max_shard_span = max(max_shard_span, shard - run_shard)
        row_count += rows.count
        keyed_row_count += rows.count - keys.count("")
    bounds = pairwise([*run_starts.values(), row_count])
    row_bounds = {
        shard: (start - shard_starts[shard], end - start)
        for shard, (start, end) in zip(run_starts, bounds, strict=True)
    }
    return _Scan(key_hashes, min_lines, row_bounds, keyed_row_count, max_shard_span)


def _count_distinct(hashes: array[int]) -> int:
    import numpy as np  # a set would take ten times the memory

    return int(np.count_nonzero(np.diff(np.sort(np.frombuffer(hashes, np.int64))))) + bool(hashes)


def _infer_separator(values: list[Any], lines: list[int], first_line: int) -> str:
    """Return a line break if each row is a line of text, and nothing if notes are cut at any character."""
    texts = [value if isinstance(value, str) else "" for value in values]
    note_count = lines.count(first_line)
    boundary_count = len(texts) - note_count
    lengths = list(map(len, texts))
    is_line_per_row = (
        boundary_count >= _MIN_BOUNDARIES_FOR_SEPARATOR
        # Cuts at any character leave a space at the end of one row in six, unless the export trims them.
        and sum(text[-1:].isspace() for text in texts) < 0.03 * boundary_count
        and sum(text[:1].isspace() for text in texts) < 0.5 * boundary_count
        and lengths.count(max(lengths)) < 0.5 * boundary_count
        and sum(text[-1:] in ".:" for text in texts) > note_count + 0.1 * boundary_count
    )
    return "\n" if is_line_per_row else ""


def _iter_adjacent_chunks(
    chunks: Chunks[Rows], fields: Fields, index: LineIndex, end_shard: int
) -> Chunks[Rows]:
    buffer: deque[tuple[int, Callable[[], Rows]]] = deque()

    def peek_chunks() -> Chunks[Rows]:
        yield from list(buffer)
        for shard, parse_rows in chunks:
            buffer.append((shard, cache(parse_rows)))
            yield buffer[-1]

    def join_shard(skipped_count: int, row_count: int) -> Rows:
        parts, end = [], skipped_count + row_count
        for _, parse_rows in peek_chunks():
            parts.append(parse_rows())
            if (end := end - parts[-1].count) <= 0:
                break
        rows = concat_rows(parts)
        rows = select_rows(rows, range(skipped_count, min(skipped_count + row_count, rows.count)))
        return _join_rows(rows, _group_adjacent_rows(_get_keys(rows, fields)), fields, index)

    previous_shard = None
    while (chunk := next(peek_chunks(), None)) and chunk[0] < end_shard:
        if chunk[0] != previous_shard and chunk[0] in index.row_bounds:
            yield chunk[0], partial(join_shard, *index.row_bounds[chunk[0]])
        previous_shard, _ = buffer.popleft()


def _group_adjacent_rows(keys: list[Hashable]) -> Iterator[range]:
    """A row without an id joins the note before it, whose last line it may be."""
    start, run_key = 0, None
    for row, key in enumerate(keys):
        if key and key != run_key:
            if row > start:
                yield range(start, row)
            start, run_key = row, key
    if keys:
        yield range(start, len(keys))


def _split_scans(shards: range) -> list[range]:
    return [shards[start : start + _SHARDS_PER_SCAN] for start in range(0, len(shards), _SHARDS_PER_SCAN)]


def _collect_rows(
    chunks: Chunks[Rows], fields: Fields, shard_count: int, shards: range
) -> dict[int, list[Rows]]:
    """Return the rows of each of `shards`, in parts that hold no reference to the rest of their chunk."""
    parts: dict[int, list[Rows]] = defaultdict(list)
    for _, parse_rows in chunks:
        rows = parse_rows()
        indexes: dict[int, list[int]] = {shard: [] for shard in shards}
        for row, id in enumerate(parse_ids(rows, fields)):
            if (shard := zlib.crc32(id.encode()) % shard_count) in indexes:
                indexes[shard].append(row)
        for shard, shard_indexes in indexes.items():
            if shard_indexes or not parts[shard]:
                part = select_rows(rows, shard_indexes)
                positions = list(map(rows.get_position, shard_indexes))
                part.get_position = part.get_number = positions.__getitem__
                parts[shard].append(part)
    return parts


def _join_collected_rows(
    get_parts: Callable[[], dict[int, list[Rows]]], shard: int, fields: Fields, index: LineIndex
) -> Rows:
    rows = concat_rows(get_parts().pop(shard))
    groups = defaultdict(list)
    for row, key in enumerate(_get_keys(rows, fields)):
        groups[key].append(row)
    return _join_rows(rows, groups.values(), fields, index)


def _join_rows(rows: Rows, groups: Iterable[range | list[int]], fields: Fields, index: LineIndex) -> Rows:
    """Return one row for each note, with its first line's other fields, and one for each rejected row."""
    lines, ids = _parse_line_numbers(rows, fields), parse_ids(rows, fields)
    text_columns = [rows.columns[name] for _, name in fields.texts]
    if "" in ids:
        rows.errors = {row: NO_ID for row, id in enumerate(ids) if not id} | rows.errors
    notes: list[list[int]] = []
    incomplete_notes: dict[int, str] = {}
    for group in groups:
        rejected_rows = [row for row in group if row in rows.errors] if rows.errors else []
        valid_rows = [row for row in group if row not in rows.errors] if rejected_rows else list(group)
        versions = None if rejected_rows else _sort_lines(valid_rows, lines, text_columns, index.first_line)
        if isinstance(versions, list):
            notes += versions
        elif valid_rows:
            incomplete_notes[len(notes)] = versions or MISSING_LINES
            notes.append(valid_rows[:1])
        notes += [[row] for row in rejected_rows]
    joined = select_rows(rows, [note[0] for note in notes])
    for (_, name), column in zip(fields.texts, text_columns, strict=True):
        joined.columns[name] = [_join_texts([column[row] for row in note], index.separator) for note in notes]
    joined.errors |= incomplete_notes
    # An earlier file may have the note's first lines, which must not remain as the whole note.
    joined.retracted_rows = set(incomplete_notes)
    return joined


def _sort_lines(
    rows: list[int], lines: list[int], text_columns: list[list[Any]], first_line: int
) -> list[list[int]] | str:
    """Return the ordered `rows` of each version of one note, or the reason for rejecting it."""

    def is_complete(note: list[int]) -> bool:
        return [lines[row] for row in note] == list(range(first_line, first_line + len(note)))

    if is_complete(rows):
        return [rows]
    row_by_line = {lines[row]: row for row in reversed(rows)}
    if all(column[row] == column[row_by_line[lines[row]]] for column in text_columns for row in rows):
        note = sorted(row_by_line.values(), key=lines.__getitem__)
        return [note] if is_complete(note) else MISSING_LINES
    starts = [index for index, row in enumerate(rows) if index == 0 or lines[row] == first_line]
    versions = [rows[start:end] for start, end in pairwise([*starts, len(rows)])]
    return versions if all(map(is_complete, versions)) else CONFLICTING_LINES


def _join_texts(values: list[Any], separator: str) -> Any:
    """Return a value that is neither a string nor null, if there is one, so that the note is rejected."""
    try:
        return separator.join(values)
    except TypeError:
        values = ["" if value is None or value != value else value for value in values]
    invalid_values = [value for value in values if not isinstance(value, str)]
    return invalid_values[0] if invalid_values else separator.join(values)
