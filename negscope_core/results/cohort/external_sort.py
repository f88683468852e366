"""Group a stream of Arrow tables by a key, in key order, through temporary files if it is large."""

import heapq
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MAX_BUFFER_BYTES = 64 << 20
_BATCH_ROW_COUNT = 2048  # the merge holds about two batches of each file
_PARTITION_ROW_COUNT = 1 << 16


def partition_by_key(
    tables: Iterable[pa.Table], key: str, sort: Callable[[pa.Table], pa.Table] | None = None
) -> Iterator[pa.Table]:
    """Consume `tables`, then yield nonempty tables over ascending, disjoint ranges of the column `key`.

    Rows within a table are not sorted. `sort` replaces sorting by `key`, and may also combine rows.
    """
    with ExitStack() as files:
        runs: list[Iterator[pa.RecordBatch]] = []
        buffer: list[pa.Table] = []

        def sort_buffer() -> pa.Table:
            table = pa.concat_tables(buffer).combine_chunks()
            buffer.clear()
            return sort(table) if sort else table.sort_by(key)

        buffer_bytes = 0
        for table in filter(len, tables):
            buffer.append(table)
            buffer_bytes += table.nbytes
            if buffer_bytes >= _MAX_BUFFER_BYTES:
                # The file has no name and only its owner can read it, so it cannot outlive the process.
                file = files.enter_context(tempfile.TemporaryFile())
                _write_run(file, sort_buffer())
                runs.append(iter(pa.ipc.open_stream(file)))
                buffer_bytes = 0
        if buffer:
            runs.append(iter(sort_buffer().to_batches(_BATCH_ROW_COUNT)))
        yield from _merge_runs(runs, key)


def _write_run(file: Any, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(file, table.schema, options=options) as writer:
        writer.write_table(table, _BATCH_ROW_COUNT)
    file.seek(0)


def _merge_runs(runs: list[Iterator[pa.RecordBatch]], key: str) -> Iterator[pa.Table]:
    pending: list[pa.RecordBatch] = []
    added_row_count = 0
    for batch in heapq.merge(*runs, key=lambda batch: batch[key][0].as_py()):
        if added_row_count >= _PARTITION_ROW_COUNT:
            # No later batch holds a key below this one's first.
            table = pa.Table.from_batches(pending)
            is_complete = pc.less(table[key], batch[key][0])
            pending, added_row_count = table.filter(pc.invert(is_complete)).to_batches(), 0
            if len(partition := table.filter(is_complete)):
                yield partition.combine_chunks()
        pending.append(batch)
        added_row_count += len(batch)
    if pending:
        yield pa.Table.from_batches(pending).combine_chunks()
