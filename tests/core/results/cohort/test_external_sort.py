import numpy as np
import pyarrow as pa

from negscope_core.results.cohort import external_sort


def test_partition_by_key_groups_in_order_within_bounded_memory(monkeypatch):
    monkeypatch.setattr(external_sort, "_MAX_BUFFER_BYTES", 1 << 19)
    monkeypatch.setattr(external_sort, "_BATCH_ROW_COUNT", 256)
    monkeypatch.setattr(external_sort, "_PARTITION_ROW_COUNT", 8192)
    generator, baseline_bytes = np.random.default_rng(0), pa.total_allocated_bytes()
    tables = (
        pa.table({"key": pa.array(generator.integers(0, 50_000, 10_000)).cast(pa.uint64())})
        for _ in range(100)
    )
    row_count, previous_key = 0, -1
    for partition in external_sort.partition_by_key(tables, "key"):
        keys = partition["key"].to_numpy()
        assert int(keys.min()) > previous_key
        assert pa.total_allocated_bytes() - baseline_bytes < 1_000_000  # of 8 MB
        row_count, previous_key = row_count + len(keys), int(keys.max())
    assert row_count == 1_000_000
