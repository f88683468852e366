"""A shard without its superseded and retracted lines."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from negscope_pipelines.output.json_files import parse_json, parse_line_header
from negscope_pipelines.output.manifests import ShardManifest
from negscope_pipelines.output.shard_files import create_damage_error, read_shard_file, read_shard_lines


@dataclass(frozen=True, slots=True, eq=False)
class CurrentShard:
    """It is picklable and holds no content, so each shard can be read in another process."""

    output_directory: str
    manifest: ShardManifest
    excluded_lines: NDArray[np.int64]

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def size(self) -> int:
        """The stored bytes, excluded lines included."""
        return self.manifest.file_sizes["annotations"]

    @property
    def line_count(self) -> int:
        return self.manifest.annotated_count - len(self.excluded_lines)

    def read_bytes(self) -> bytes:
        """Return the current lines as JSONL."""
        if not len(self.excluded_lines):
            return read_shard_file(self.output_directory, self.manifest, "annotations")
        excluded_lines = set(self.excluded_lines.tolist())
        lines = self.read_stored_lines() if self.line_count else []
        return b"".join(line for number, line in enumerate(lines) if number not in excluded_lines)

    def iter_records(self) -> Iterator[dict[str, Any]]:
        return map(self.parse_line, io.BytesIO(self.read_bytes()))

    def iter_headers(self) -> Iterator[dict[str, Any]]:
        """Yield the id and the kept fields of each current record."""
        return (self.parse_line(line, header_only=True) for line in io.BytesIO(self.read_bytes()))

    def select_records(self, indexes: Sequence[int]) -> CurrentShard:
        """Return this shard with only the current records at `indexes`."""
        lines = np.arange(self.manifest.annotated_count)
        selected = np.delete(lines, self.excluded_lines)[list(indexes)]
        return replace(self, excluded_lines=np.delete(lines, selected))

    def read_stored_lines(self, kind: str = "annotations") -> list[bytes]:
        """Return every line of the file of this `kind`, excluded lines included."""
        return read_shard_lines(self.output_directory, self.manifest, kind)

    def parse_line(self, line: bytes, header_only: bool = False) -> dict[str, Any]:
        try:
            return parse_line_header(line) if header_only else parse_json(line)
        except ValueError:
            raise create_damage_error(f"shard {self.name} of {self.output_directory}") from None
