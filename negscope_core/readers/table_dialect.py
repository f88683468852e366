"""Infer from its first rows how a delimited table is quoted and escaped, and what its columns look like."""

import re
import string
from collections import Counter
from typing import NamedTuple

import numpy as np

from negscope_core.data.batch import Array
from negscope_core.readers import cell_parser as parser
from negscope_core.readers import line_classifier as classifier
from negscope_core.readers.backslash_escapes import has_escape_sequences
from negscope_core.readers.cell_parser import NONE, Dialect
from negscope_core.readers.fields import Fields, is_key_name
from negscope_core.readers.line_classifier import ScanState
from negscope_core.readers.row_scanner import ROW_START, ROW_STATUS, TableSyntax, iter_row_batches
from negscope_core.readers.source import UnreadableFileError
from negscope_core.readers.table_header import TableHeader

AMBIGUOUS_ROWS = "unquoted line breaks or delimiters in the notes make the rows ambiguous"

_SAMPLE_ROW_COUNT = 2000
_MAX_SAMPLE_CELLS = 1 << 16
_MIN_RANDOM_ID_LENGTH = 8
_MIN_COMPOSITE_ID_LENGTH = 12  # such as MIMIC-IV's 10000032-DS-21
_MIN_SIMILAR_CODE_LENGTH = 4
_MAX_LENGTH_DIFFERENCE = 2  # between random ids
_ID_PREFIX = re.compile(r"^[A-Za-z]+[-_:]")
_NO_LENGTH = 1 << 30
_KEY_STEP_FACTOR = 10  # times the median step between keys
_VALUE_TYPE, _PATTERN, _LENGTH, _NUMBER, _IS_INDENTED = range(5)


class _Sample(NamedTuple):
    """Physical rows, as parsed by sample_rows."""

    data: bytes
    statuses: Array  # int64 (row_count,)
    cell_counts: Array  # int64 (row_count,)
    cells: Array  # int64 (row_count, width, 3)
    values: Array  # int64 (row_count, width, 5)
    has_unopened_quote: bool  # an unquoted cell ends with a quote
    is_whole_file: bool


def infer_syntax(
    head: bytes,
    body_offset: int,
    is_whole_file: bool,
    header: TableHeader,
    fields: Fields,
    max_row_bytes: int,
    is_known_multiline: bool,
) -> TableSyntax:
    """Infer the syntax of `head[body_offset:]`. Raise UnreadableFileError if its rows are ambiguous.

    `is_known_multiline` is true if an unquoted note after `head` has a second line.
    """
    delimiter = ord(header.delimiter) if header.delimiter else NONE
    text_columns = [header.names.index(name) for _, name in fields.texts]
    dialect = Dialect(delimiter, len(header.names), text_columns[0], max_row_bytes, header.is_spaced)
    dialect, sample = _infer_escapes(head, body_offset, is_whole_file, dialect)
    dialect = _infer_quoting(head, sample, dialect, has_one_text=len(text_columns) == 1)
    text_starts = sample.cells[: len(sample.cells) // 2 + 1, dialect.text_column, parser.START].tolist()
    lowercase_count = sum(head[start : start + 1].islower() for start in text_starts if start)
    dialect = dialect._replace(has_lowercase_texts=lowercase_count > len(text_starts) // 2)
    may_have_escapes = not dialect.is_quoted and b"\\" not in head

    for is_multiline in (True,) if is_known_multiline else (False, True):
        columns = _infer_columns(sample, dialect, header.names, fields, is_multiline)
        dialect = _infer_key(sample, dialect, columns, header.names, fields)
        syntax = TableSyntax(dialect, columns, header.line, ScanState(is_multiline), may_have_escapes)
        batches = list(iter_row_batches(head, body_offset, syntax.initial_state, is_whole_file, syntax))
        if not batches[-1][3].is_multiline:
            break
    if is_multiline or not dialect.is_quoted:
        rows = np.concatenate([batch[0] for batch in batches])
        ambiguous_starts = rows[rows[:, ROW_STATUS] == parser.AMBIGUOUS, ROW_START]
        if len(ambiguous_starts):
            line_number = len(head[: ambiguous_starts[0]].splitlines()) + 1
            raise create_ambiguity_error(f"line {line_number}")
    return syntax


def create_ambiguity_error(position: str) -> UnreadableFileError:
    return UnreadableFileError(
        AMBIGUOUS_ROWS,
        f": from {position}, a line could be a new row or part of a note;"
        " export the table with quoted cells, or as JSONL or Parquet",
    )


def _sample_rows(head: bytes, body_offset: int, is_whole_file: bool, dialect: Dialect) -> _Sample:
    capacity = min(_SAMPLE_ROW_COUNT, _MAX_SAMPLE_CELLS // dialect.width + 1, len(head) // 2 + 1)
    data, rows = np.frombuffer(head, np.uint8), np.empty((capacity, 2), np.int64)
    cells, values = (np.zeros((capacity, dialect.width, size), np.int64) for size in (3, 5))
    row_count = parser.sample_rows(data, body_offset, dialect, rows, cells, values)
    rows, cells, values = rows[:row_count], cells[:row_count], values[:row_count]
    unquoted_ends = cells[:, :, parser.END][cells[:, :, parser.STYLE] == parser.UNQUOTED]
    has_unopened_quote = bool((data[unquoted_ends[unquoted_ends > 0] - 1] == parser.QUOTE).any())
    return _Sample(
        head,
        rows[:, 0],
        rows[:, 1],
        cells,
        values,
        has_unopened_quote,
        is_whole_file and row_count < capacity,
    )


def _infer_escapes(
    head: bytes, body_offset: int, is_whole_file: bool, dialect: Dialect
) -> tuple[Dialect, _Sample]:
    """Choose between doubled quotes, `\\"` in quoted cells, and backslash escapes in unquoted cells."""
    sample = _sample_rows(head, body_offset, is_whole_file, dialect)
    if b"\\" not in head:
        return dialect, sample
    if b'\\"' in head:
        backslash_dialect = dialect._replace(has_backslash_quotes=True)
        backslash_sample = _sample_rows(head, body_offset, is_whole_file, backslash_dialect)
        error_counts = [
            np.count_nonzero(item.statuses != parser.VALID) for item in (sample, backslash_sample)
        ]
        if error_counts[1] < error_counts[0]:
            return backslash_dialect, backslash_sample
    if has_escape_sequences(head[body_offset:], dialect.delimiter):
        dialect = dialect._replace(has_backslash_escapes=True)
        return dialect, _sample_rows(head, body_offset, is_whole_file, dialect)
    return dialect, sample


def _infer_quoting(head: bytes, sample: _Sample, dialect: Dialect, has_one_text: bool) -> Dialect:
    """A note can consist of a quotation, so quoted rows must outweigh the rows that lack needed quotes."""
    is_quoted_cell = sample.cells[:, :, parser.STYLE] >= parser.QUOTED
    is_quoted_cell &= (sample.statuses == parser.VALID)[:, None]
    if not dialect.has_space_after_delimiter:
        is_quoted_cell &= sample.values[:, :, _IS_INDENTED] == 0
    quoted_count = int(np.count_nonzero(is_quoted_cell.any(axis=1)))
    has_wrong_width = sample.statuses == parser.WRONG_WIDTH
    has_surplus_cells = has_wrong_width & (sample.cell_counts > dialect.width)
    # Lines with too few cells weigh less: some writers quote delimiters but not line breaks.
    unquoted_count = np.count_nonzero(has_surplus_cells) + np.count_nonzero(has_wrong_width) // 200
    has_quoted_line_break = any(
        head.find(b"\n", start, end) >= 0 or head.find(b"\r", start, end) >= 0
        for start, end, _ in sample.cells[is_quoted_cell][:_SAMPLE_ROW_COUNT].tolist()
    )
    is_quoted = bool(quoted_count >= max(int(unquoted_count), 1))
    return dialect._replace(
        is_quoted=is_quoted,
        joins_lines=has_one_text and not (is_quoted and has_quoted_line_break),
        joins_cells=has_one_text and not is_quoted,
    )


def _infer_columns(
    sample: _Sample, dialect: Dialect, names: list[str], fields: Fields, is_multiline: bool
) -> Array:
    """Return int64 (width, COLUMN_PROPERTY_COUNT), as described in line_classifier.py."""
    columns = np.zeros((dialect.width, classifier.COLUMN_PROPERTY_COUNT), np.int64)
    if not len(sample.values):
        return columns
    text_names, kept_names = ({name for _, name in pairs} for pairs in (fields.texts, fields.keep))
    is_valid = sample.statuses == parser.VALID
    is_clean = bool(is_valid[:-1].all()) and not is_multiline and not sample.has_unopened_quote
    # In a well-formed quoted table, every line that is not indented like prose is a row.
    is_certain_row = ~sample.values[:, :, _IS_INDENTED].any(axis=1) & (dialect.is_quoted and is_clean)
    columns[:, classifier.ALLOWS_INDENT] = sample.values[0, :, _IS_INDENTED]
    for column, name in enumerate(names):
        values, properties = sample.values[:, column], columns[column]
        value_types = values[:, _VALUE_TYPE]
        is_filled = value_types > parser.NULL_VALUE
        if name in text_names or not is_filled.any():
            continue
        example = values[is_filled][0]  # the first line starts a row, so its leading cells are reliable
        if column > dialect.text_column:
            example = _choose_trailing_example(values[is_filled], is_clean, sample.is_whole_file)
            properties[classifier.ALLOWS_INDENT] = (
                example[_IS_INDENTED] and example[_VALUE_TYPE] < parser.WORD
            )
        widest_type = value_types[is_certain_row].max(initial=example[_VALUE_TYPE])
        properties[classifier.REQUIRES_ONE_WORD] = name == fields.id and widest_type != parser.PHRASE
        if widest_type >= parser.WORD:
            continue
        is_same_pattern = values[:, _PATTERN] == example[_PATTERN]
        if name != fields.id and not is_key_name(name):
            # A column that mixes patterns, such as `12` and `ICU`, is unconstrained.
            is_other = is_filled & is_valid & ~is_same_pattern
            is_other &= (value_types != parser.PHRASE) | (name not in kept_names)
            if is_other.any() and (is_clean or dialect.is_quoted or np.count_nonzero(is_same_pattern) < 2):
                continue
        properties[classifier.PATTERN] = example[_PATTERN]
        # In a multi-line table, numbers in the notes can outnumber the rows.
        typical_length = example[_LENGTH] if is_multiline else np.median(values[is_same_pattern, _LENGTH])
        properties[classifier.TYPICAL_LENGTH] = typical_length
        properties[classifier.MIN_RANDOM_LENGTH] = _infer_min_random_length(values, example)
        start, end, _ = sample.cells[(values == example).all(axis=1).argmax(), column]
        properties[classifier.RANDOM_ALPHABET :] = _infer_random_alphabet(
            sample.data[start:end].decode("latin-1")
        )
        similar_lengths = _infer_similar_lengths(values, example)
        properties[[classifier.MIN_SIMILAR_LENGTH, classifier.MAX_SIMILAR_LENGTH]] = similar_lengths
    return columns


def _choose_trailing_example(values: Array, is_clean: bool, is_whole_file: bool) -> Array:
    """Choose the row of int64 (row_count, 5) `values` that most likely ends a row, not a line of a note."""
    if is_whole_file:
        return values[-1]
    codes = values[values[:, _VALUE_TYPE] < parser.WORD]
    if len(codes) < (len(values) // 5 + 1 if is_clean else 2):
        return values[0]
    for feature in (_PATTERN, _LENGTH):  # random ids share only their length
        ((most_common, count),) = Counter(codes[:, feature].tolist()).most_common(1)
        if count > len(codes) // 3:
            break
    return codes[codes[:, feature] == most_common][0]


def _infer_min_random_length(values: Array, example: Array) -> int:
    """Return the length from which any value with a digit matches, if `example` could be a random id."""
    length = int(example[_LENGTH])
    codes = values[(values[:, _LENGTH] == length) & (values[:, _VALUE_TYPE] < parser.WORD)]
    # Short hexadecimal ids share a pattern by chance, but not most of them.
    is_pattern_repeated = np.count_nonzero(values[:, _PATTERN] == example[_PATTERN]) > max(len(codes) // 2, 1)
    if length < (_MIN_COMPOSITE_ID_LENGTH if is_pattern_repeated else _MIN_RANDOM_ID_LENGTH):
        return _NO_LENGTH
    return max(length - _MAX_LENGTH_DIFFERENCE, _MIN_RANDOM_ID_LENGTH)


def _infer_random_alphabet(example: str) -> list[int]:
    """Return four 32-bit masks of the characters in ids like `example`, so that `Isovue-370` is not one."""
    random_part = _ID_PREFIX.sub("", example, count=1)
    alphabet = example + string.digits + "abcdef"
    alphabet += string.ascii_lowercase * bool(re.search("[g-z]", random_part))
    alphabet += string.ascii_uppercase * bool(re.search("[A-Z]", random_part))
    mask = sum(1 << ord(character) for character in set(alphabet))
    return [mask >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)]


def _infer_similar_lengths(values: Array, example: Array) -> tuple[int, int]:
    """Return the range of lengths in which a code with another prefix is plausible: `IP124` after `ED123`."""
    if example[_VALUE_TYPE] != parser.CODE:
        return _NO_LENGTH, 0
    codes = values[np.isin(values[:, _VALUE_TYPE], (parser.CODE, parser.INTEGER))]
    _, pattern_indexes, counts = np.unique(codes[:, _PATTERN], return_inverse=True, return_counts=True)
    if len(counts) == 1:
        max_length = int(codes[:, _LENGTH].max())
        return max(max_length, _MIN_SIMILAR_CODE_LENGTH), max_length + 1
    if np.count_nonzero(codes[:, _PATTERN] == example[_PATTERN]) > 1:
        codes = codes[counts[pattern_indexes] > 1]  # among regular codes, a unique one could be a word
    else:
        codes = codes[abs(codes[:, _LENGTH] - example[_LENGTH]) <= _MAX_LENGTH_DIFFERENCE]
    return int(codes[:, _LENGTH].min()), int(codes[:, _LENGTH].max())


def _infer_key(
    sample: _Sample, dialect: Dialect, columns: Array, names: list[str], fields: Fields
) -> Dialect:
    """Choose the key column: preferably before the text, then the id, then another id-like column."""
    candidates = [
        column
        for column, pattern in enumerate(columns[:, classifier.PATTERN].tolist())
        if pattern
        and (
            names[column] == fields.id
            or is_key_name(names[column])
            or parser.NUMERIC
            not in sample.values[sample.values[:, column, _PATTERN] == pattern, column, _VALUE_TYPE]
        )
    ]
    if not candidates:
        return dialect._replace(key_column=NONE)
    key_column = min(
        candidates,
        key=lambda column: (
            column > dialect.text_column,
            names[column] != fields.id,
            not is_key_name(names[column]),
        ),
    )
    values = sample.values[:, key_column]
    values = values[(values[:, _VALUE_TYPE] == parser.INTEGER) & (sample.cell_counts > dialect.text_column)]
    steps = np.diff(values[:, _NUMBER])
    # A number that exceeds a later one is from a note, and must not widen the accepted step.
    numbers = values[values[:, _NUMBER] >= values[:1, _NUMBER], _NUMBER]
    key_steps = np.sort(np.diff(numbers[numbers == np.minimum.accumulate(numbers[::-1])[::-1]]))
    median_step = int(key_steps[(len(key_steps) - 1) // 2]) if len(key_steps) else 1
    long_keys = values[values[:, _LENGTH] >= 4]
    has_long_keys = len(long_keys) > 0 and len(long_keys) * 3 >= len(values)
    has_long_keys &= bool((np.diff(long_keys[:, _NUMBER]) >= 0).all() or len(set(long_keys[:, _LENGTH])) == 1)
    has_long_keys &= len(values) < 20 or len(long_keys) * 50 >= len(values) * 49
    return dialect._replace(
        key_column=key_column,
        max_key_step=_KEY_STEP_FACTOR * max(median_step, 1),
        is_sequential=bool(np.count_nonzero(steps <= 0) <= len(steps) // 3),
        has_long_keys=has_long_keys,
    )
