"""Read a finished output directory: its current records, rejects and summaries, and the notes behind them.

Everything streams, one shard at a time. Neither Beam nor a model is loaded.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from negscope_core.data.records import Document, Reject
from negscope_core.errors import OutputError
from negscope_core.readers.discovery import Input
from negscope_core.storage import filesystem
from negscope_pipelines.monitoring.log import log_event
from negscope_pipelines.monitoring.run_events import describe_row_number_ids
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.erasure_list import read_erasure_list
from negscope_pipelines.output.json_files import read_json
from negscope_pipelines.output.layout import RUNS_DIRECTORY, SUMMARY_FILE, list_shard_files
from negscope_pipelines.output.line_counts import count_output_lines, sum_counts
from negscope_pipelines.output.manifests import ShardManifest, has_expected_sizes, read_manifests
from negscope_pipelines.output.note_join import join_notes
from negscope_pipelines.output.settings import read_settings, restore_read_options
from negscope_pipelines.output.versions import resolve_versions

_NO_LINES = np.empty(0, np.int64)


class OutputFolder:
    """Covers every shard, including those of inputs that only earlier runs named.

    A note appears once, in its latest version, and a retracted note not at all. With `all_versions`, every
    stored line appears.
    """

    def __init__(self, location: filesystem.Location, all_versions: bool = False) -> None:
        self.location = filesystem.make_absolute(location)
        settings = read_settings(self.location)
        if settings is None:
            raise OutputError(f"{location} is not an output directory of negscope")
        if read_erasure_list(self.location).is_pending:
            raise OutputError(f"`negscope erase` was interrupted in {location}; run it again")
        if filesystem.stat_file(f"{self.location}/{SUMMARY_FILE}") is None:
            raise OutputError(f"the last run in {location} has not finished; run it again")
        self.settings: dict[str, Any] = settings  # see `settings.build_settings`
        self.summary = read_json(f"{self.location}/{SUMMARY_FILE}")
        self._all_versions = all_versions

    @cached_property
    def current_shards(self) -> list[CurrentShard]:
        """Every shard, sorted by name. Each can be sent to another process and read there."""
        excluded_lines = {}
        if not self._all_versions:
            resolution = resolve_versions(self.location, self._manifests, self.settings["id_field"])
            if resolution.row_number_sources:
                raise OutputError(describe_row_number_ids(resolution.row_number_sources))
            excluded_lines = resolution.excluded_lines
        if len({manifest.results_revision for manifest in self._manifests}) > 1:
            message = (
                f"{self.location} mixes results of two versions of negscope, which match terms and read "
                "markup differently; `negscope annotate --overwrite` makes them uniform"
            )
            log_event("outdated", message, "WARNING")
        return [
            CurrentShard(self.location, manifest, excluded_lines.get(manifest.name, _NO_LINES))
            for manifest in self._manifests
        ]

    @property
    def record_count(self) -> int:
        """The number of records that `records` yields."""
        return sum(shard.line_count for shard in self.current_shards)

    @property
    def input_locations(self) -> set[str]:
        return {source.location for manifest in self._manifests for source in manifest.sources}

    def history(self) -> list[dict[str, Any]]:
        """Return the summaries of all finished runs, oldest first. The last is `summary`."""
        files = filesystem.list_files(f"{self.location}/{RUNS_DIRECTORY}")
        summaries = (read_json(file.location) for file in files if file.location.endswith(".json"))
        return [summary for summary in summaries if summary.get("status") == "finished"]

    def counts(self) -> Counter[str]:
        """Return the sum of `count_batch` and of `reject/<reason>`.

        Counts of annotations and mentions cover the current records. Those that need the text (characters,
        tokens, sentences and cues) cover every version.
        """
        return self._counts.copy()

    def records(self) -> Iterator[dict[str, Any]]:
        for shard in self.current_shards:
            yield from shard.iter_records()

    def rejects(self) -> Iterator[Reject]:
        for manifest in self._manifests:
            shard = CurrentShard(self.location, manifest, _NO_LINES)
            for reject in map(shard.parse_line, shard.read_stored_lines("rejects")):
                yield Reject(reject["source"], reject["position"], reject["reason"], reject.get("id"))

    def with_notes(
        self, inputs: Iterable[Input], partial: bool = False
    ) -> Iterator[tuple[dict[str, Any], Document]]:
        """Yield each record with its note. `inputs` may have moved, but their content must be the same.

        With `partial`, records whose input is not given are omitted; otherwise that is an error.
        """
        return join_notes(self.current_shards, inputs, restore_read_options(self.settings), partial)

    @cached_property
    def _counts(self) -> Counter[str]:
        counts = sum_counts(manifest.counts for manifest in self._manifests)
        for shard in self.current_shards:
            if len(shard.excluded_lines):
                lines = shard.read_stored_lines()
                counts -= count_output_lines((lines[number] for number in shard.excluded_lines), counts)
        return counts

    @cached_property
    def _manifests(self) -> list[ShardManifest]:
        file_sizes = list_shard_files(self.location)
        manifests = [
            manifest
            for manifest in read_manifests(self.location, file_sizes)
            if has_expected_sizes(manifest, file_sizes) and not manifest.has_pending_changes
        ]
        expected_count = self.summary["folder"]["shards"]
        if not len(manifests) == len(file_sizes) == expected_count:
            raise OutputError(
                f"shards in {self.location} are missing or altered: summary.json lists {expected_count}, and "
                f"{len(manifests)} of {len(file_sizes)} are intact; rerun `negscope annotate`"
            )
        return manifests
