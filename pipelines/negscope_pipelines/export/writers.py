"""Write a stream of Arrow tables as one Parquet or CSV file, atomically."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from negscope_core.results.arrow import cast_to_schema, concat_tables, unify_schemas
from negscope_core.storage.filesystem import create_file

type TableWriter = Callable[[IO[bytes], pa.Schema, Iterable[pa.Table]], None]

_ROW_GROUP_BYTES = 16 << 20
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"  # such as a negative 64-bit id, which a spreadsheet does not evaluate


class _SchemaChangedError(Exception):
    pass


def write_tables(iter_tables: Callable[[], Iterator[pa.Table]], location: str, writer: TableWriter) -> int:
    """Return the number of rows. `iter_tables` must yield at least one table.

    The first row group nearly always has the final schema. If a later one adds a column or changes a type,
    `iter_tables` is called twice more: to unify the schemas, and to write.
    """
    try:
        return _write_file(_iter_row_groups(iter_tables()), None, location, writer)
    except _SchemaChangedError:
        schema = reduce(unify_schemas, (table.schema for table in iter_tables()))
        return _write_file(_iter_row_groups(iter_tables()), schema, location, writer)


def write_parquet(stream: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    with pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)


def write_csv(
    stream: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table], escape_formulas: bool = True
) -> None:
    names = _escape_formulas(pa.array(schema.names)).to_pylist()
    with pyarrow.csv.CSVWriter(stream, pa.schema(zip(names, schema.types, strict=True))) as writer:
        for table in tables:
            columns = [
                _escape_formulas(cells) if escape_formulas and cells.type == pa.string() else cells
                for cells in table.columns
            ]
            writer.write_table(pa.table(columns, names=names))


def _escape_formulas(cells: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each cell that a spreadsheet would evaluate as a formula."""
    is_formula = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(is_formula).as_py():
        return cells
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _write_file(
    row_groups: Iterator[pa.Table], schema: pa.Schema | None, location: str, writer: TableWriter
) -> int:
    first_group = next(row_groups)
    expected_schema = first_group.schema if schema is None else schema
    # A column of nulls is stored as text, which every database can load.
    file_schema = pa.schema(
        [(field.name, pa.string() if field.type == pa.null() else field.type) for field in expected_schema]
    )
    row_count = 0

    def cast_group(group: pa.Table) -> pa.Table:
        nonlocal row_count
        if unify_schemas(expected_schema, group.schema) != expected_schema:
            raise _SchemaChangedError
        row_count += len(group)
        return cast_to_schema(group, file_schema)

    with create_file(location) as stream:
        writer(stream, file_schema, map(cast_group, chain([first_group], row_groups)))
    return row_count


def _iter_row_groups(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    group: list[pa.Table] = []
    byte_count = 0
    for table in tables:
        group.append(table)
        byte_count += table.get_total_buffer_size()
        if byte_count >= _ROW_GROUP_BYTES:
            yield concat_tables(group)
            group, byte_count = [], 0
    if group:
        yield concat_tables(group)
