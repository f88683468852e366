import pytest

from negscope_core.data.records import Document
from negscope_core.readers import dispatch
from negscope_core.readers.discovery import find_sources
from negscope_core.readers.source import ReadOptions


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Write a file and read it as (id, text) for a document, and (position, reason) for a reject."""
    directory = tmp_path_factory.mktemp("notes")

    def read_file(name, content, raw=False, lanes=None, **options):
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        (source,), _ = find_sources([directory / name], format=options.get("format"))
        options = ReadOptions(**options)
        dispatch.probe_source(source, options)
        if lanes is None:
            records = list(dispatch.read_records(source, options))
        else:
            shards = [
                (shard.index, list(shard))
                for shard_range, _ in reversed(dispatch.get_shard_ranges(source, options))
                for lane in range(lanes)
                for shard in dispatch.read_shards(source, options, shard_range, shard_range[lane::lanes])
            ]
            assert sorted(index for index, _ in shards) == list(range(len(shards)))
            records = [record for _, shard in sorted(shards) for record in shard]
        if raw:
            return records
        return [(r.id, r.text) if isinstance(r, Document) else (r.position, r.reason) for r in records]

    return read_file
