"""Decide which shards to reuse, remove and write. Planning changes nothing."""

from dataclasses import dataclass

from negscope_core.errors import InputError, OutputError
from negscope_core.readers import dispatch
from negscope_core.readers.discovery import SkippedFile, compute_digests, disambiguate_names, map_sources
from negscope_core.readers.source import ReadOptions, Source
from negscope_core.storage.digests import get_placeholder_digest
from negscope_pipelines.config import Job
from negscope_pipelines.output.erasure_list import ID_FIELD, read_erasure_list
from negscope_pipelines.output.inventory import Inventory
from negscope_pipelines.output.json_files import compute_json_digest
from negscope_pipelines.output.layout import ShardFileSizes, list_shard_files
from negscope_pipelines.output.manifests import (
    ShardManifest,
    ShardSource,
    group_shards_by_source,
    is_source_complete,
    read_manifests,
)
from negscope_pipelines.output.settings import build_settings, read_settings
from negscope_pipelines.output.shard_files import select_intact_shards
from negscope_pipelines.output.shard_updates import needs_update
from negscope_pipelines.output.summary import check_summary_is_ours
from negscope_pipelines.planning.renames import find_renamed_inputs
from negscope_pipelines.planning.units import WorkUnit, create_units


@dataclass(frozen=True, slots=True)
class Plan:
    inventory: Inventory
    units: list[WorkUnit]

    @property
    def pending_sources(self) -> list[Source]:
        return list({source.location: source for unit in self.units for source in unit.sources}.values())

    @property
    def size(self) -> int:
        """The estimated bytes to annotate."""
        return sum(unit.size for unit in self.units)

    @property
    def shard_count(self) -> int:
        """The shards to write; an estimate for compressed input."""
        return sum(unit.shard_count for unit in self.units)


def make_plan(sources: list[Source], skipped_files: list[SkippedFile], job: Job, worker_count: int) -> Plan:
    check_summary_is_ours(job.output_directory)
    _check_erased_fields_are_kept(job)
    file_sizes = list_shard_files(job.output_directory)
    manifests = _read_usable_manifests(job, file_sizes)
    stored_sources = [source for manifest in manifests for source in manifest.sources]
    known_digests = {
        source.metadata: source.digest
        for source in stored_sources
        if source.digest not in ("", get_placeholder_digest(source.location))
    }

    inventory = Inventory(sources, list(skipped_files))
    _probe_sources(
        inventory, [source for source in sources if source.entry not in known_digests], job.read_options
    )
    if not manifests and all(source.schema_warning for source in inventory.sources):
        raise InputError(f"{inventory.sources[0].location}: {inventory.sources[0].schema_warning}")
    compute_digests(inventory.sources, known_digests)
    # Probing does not open a small file, so only its digest shows that it is archived.
    archived = [
        source for source in inventory.sources if source.digest == get_placeholder_digest(source.location)
    ]
    _probe_sources(inventory, [source for source in archived if source.format != "given"], job.read_options)
    _classify_shards(inventory, manifests, find_renamed_inputs(inventory.sources, stored_sources))
    inventory.removed_shards = sorted(file_sizes.keys() - {shard.name for shard in inventory.existing_shards})
    _assign_source_names(inventory, stored_sources)

    committed = group_shards_by_source(inventory.reused_shards)
    pending = [source for source in inventory.sources if not is_source_complete(committed[source.location])]
    _probe_sources(
        inventory, [source for source in pending if source.entry in known_digests], job.read_options
    )
    return Plan(inventory, create_units(pending, committed, job.read_options, worker_count))


def _check_erased_fields_are_kept(job: Job) -> None:
    for name in read_erasure_list(job.output_directory).hashes_by_field:
        if name != ID_FIELD and name not in job.read_options.keep:
            raise OutputError(
                f"notes were erased from {job.output_directory} by {name}; it needs --keep {name}"
            )


def _read_usable_manifests(job: Job, file_sizes: ShardFileSizes) -> list[ShardManifest]:
    if job.overwrite or not file_sizes:
        return []
    directory = job.output_directory
    settings, stored_settings = build_settings(job), read_settings(directory)
    if stored_settings != settings:
        cause = "settings that are lost"
        if stored_settings:
            keys = [
                key for key in settings | stored_settings if settings.get(key) != stored_settings.get(key)
            ]
            cause = f"a different {', '.join(keys)}"
        raise OutputError(
            f"{directory} holds results made with {cause}; use another directory, or --overwrite"
        )
    digest = compute_json_digest(settings)
    manifests = [item for item in read_manifests(directory, file_sizes) if item.settings_digest == digest]
    return select_intact_shards(directory, manifests, file_sizes)


def _probe_sources(inventory: Inventory, sources: list[Source], options: ReadOptions) -> None:
    """Set each source's layout, and move the files that hold no notes to `skipped_files`."""
    results = map_sources(lambda source: dispatch.probe_source(source, options), sources)
    errors = {source.location: error for source, error in zip(sources, results, strict=True) if error}
    if len(errors) == len(inventory.sources):
        location = min(errors, key=lambda location: errors[location].holds_no_notes)
        raise InputError(f"{location}: {errors[location]}")
    skip_reasons = {location: error.reason for location, error in errors.items() if error.holds_no_notes}
    inventory.skipped_files += [SkippedFile(*item) for item in skip_reasons.items()]
    inventory.sources = [source for source in inventory.sources if source.location not in skip_reasons]


def _classify_shards(inventory: Inventory, manifests: list[ShardManifest], renamed_inputs: set[str]) -> None:
    """A shard is reused only if all its sources are named and unchanged. Unnamed ones keep their lines."""
    named = {source.location: source for source in inventory.sources}
    claimed: set[tuple[str, int]] = set()  # the location and shard index of each part that stays
    for manifest in manifests:
        changed = {
            stored.location
            for stored in manifest.sources
            if stored.location not in named or named[stored.location].digest != stored.digest
        }
        for stored in manifest.sources:
            stored.is_dropped |= (stored.location, manifest.index) in claimed
        has_new_metadata = False
        if changed or manifest.is_trimmed or any(stored.is_dropped for stored in manifest.sources):
            for stored in manifest.sources:
                if stored.location in named or stored.location in renamed_inputs:
                    stored.is_dropped = True
                    if stored.location in changed:
                        inventory.replaced_inputs.add(stored.location)
            if all(stored.is_dropped for stored in manifest.sources):
                continue
            inventory.retained_shards.append(manifest)
        else:
            inventory.reused_shards.append(manifest)
            # Without the new metadata, a file that was only touched would be hashed on every run.
            for stored in manifest.sources:
                has_new_metadata |= stored.metadata != named[stored.location].entry
                stored.metadata = named[stored.location].entry
        if has_new_metadata or needs_update(manifest):
            inventory.updated_shards.append(manifest)
        claimed.update(
            (stored.location, manifest.index) for stored in manifest.sources if not stored.is_dropped
        )


def _assign_source_names(inventory: Inventory, stored_sources: list[ShardSource]) -> None:
    """A file keeps the name that it had, however a later run reaches it, because ids are made from names."""
    stored_names = {stored.location: stored.name for stored in stored_sources}
    used_names = {
        stored.name
        for shard in inventory.retained_shards
        for stored in shard.sources
        if not stored.is_dropped
    }
    new_sources = []
    for source in inventory.sources:
        if source.location in stored_names:
            source.name = stored_names[source.location]
            used_names.add(source.name)
        else:
            new_sources.append(source)
    disambiguate_names(new_sources, used_names)
