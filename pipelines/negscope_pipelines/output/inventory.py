"""How a run's inputs relate to the shards that are already in its output directory."""

from dataclasses import dataclass, field

from negscope_core.readers.discovery import SkippedFile
from negscope_core.readers.source import Source
from negscope_pipelines.output.manifests import ShardManifest


@dataclass(slots=True)
class Inventory:
    sources: list[Source]
    skipped_files: list[SkippedFile]
    reused_shards: list[ShardManifest] = field(default_factory=list)
    retained_shards: list[ShardManifest] = field(default_factory=list)  # of inputs that the run does not name
    updated_shards: list[ShardManifest] = field(default_factory=list)  # of both, those for `update_shard`
    removed_shards: list[str] = field(default_factory=list)
    replaced_inputs: set[str] = field(default_factory=set)  # locations that have changed or been renamed

    @property
    def existing_shards(self) -> list[ShardManifest]:
        return self.reused_shards + self.retained_shards
