"""Remove and update the existing files of an output directory, before a run writes to it."""

import os

from negscope_core.storage import filesystem
from negscope_pipelines.config import Job
from negscope_pipelines.output.concepts import write_concepts
from negscope_pipelines.output.derived_files import remove_derived_files
from negscope_pipelines.output.erasure import apply_erasure_list
from negscope_pipelines.output.erasure_list import read_erasure_list
from negscope_pipelines.output.inventory import Inventory
from negscope_pipelines.output.layout import SETTINGS_FILE, SHARD_FILE_LAYOUT, SUMMARY_FILE
from negscope_pipelines.output.settings import build_settings, write_settings
from negscope_pipelines.output.shard_files import remove_shards, reset_staging_directory
from negscope_pipelines.output.shard_updates import LINE_KINDS, update_shard


def prepare_output_directory(job: Job, inventory: Inventory, adds_shards: bool) -> None:
    """Apply `inventory`, and make `job.run_id` the directory's owner. The caller holds the lock."""
    directory = job.output_directory
    is_changed = (
        adds_shards
        or inventory.removed_shards
        or any(manifest.has_pending_changes for manifest in inventory.updated_shards)
    )
    if is_changed and filesystem.stat_file(f"{directory}/{SETTINGS_FILE}"):
        remove_derived_files(directory)
    filesystem.remove_file(f"{directory}/{SUMMARY_FILE}")
    reset_staging_directory(directory)
    remove_shards(directory, inventory.removed_shards)
    write_settings(directory, build_settings(job), job.run_id)
    write_concepts(directory, terms.iter_concepts() if (terms := job.model.load().terms) else ())
    if not filesystem.is_remote(directory):
        for kind in LINE_KINDS:
            os.makedirs(f"{directory}/{SHARD_FILE_LAYOUT[kind][0]}", exist_ok=True)
    for manifest in inventory.updated_shards:
        update_shard(directory, manifest)
    if (erasures := read_erasure_list(directory)).is_pending:
        apply_erasure_list(directory, inventory.existing_shards, erasures)
