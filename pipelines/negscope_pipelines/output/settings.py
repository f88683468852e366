"""state/settings.json: everything but the input that determines a shard's content.

An output directory has one set of settings, and their digest is part of every shard name. So the keys are a
file format, and a key added after 0.1.0 is stored only when its value is not the default.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from negscope_core.data.records import SCHEMA_VERSION
from negscope_core.errors import OutputError
from negscope_core.readers.source import ReadOptions
from negscope_core.storage import filesystem
from negscope_pipelines.config import Job
from negscope_pipelines.output.json_files import read_json, write_json
from negscope_pipelines.output.layout import SETTINGS_FILE

STATE_VERSION = 2

# The attribute of `Job` behind each key. Add a new option at the end.
ATTRIBUTE_BY_KEY = {
    "text_fields": "read_options.text_fields",
    "id_field": "read_options.id_field",
    "keep": "read_options.keep",
    "encoding": "read_options.encoding",
    "max_text_bytes": "read_options.max_text_bytes",
    "shard_bytes": "read_options.shard_bytes",
    "snippets": "snippets",
    "gold_cues": "gold_cues",
    "scorer": "scorer_key",
    "mentions_only": "model.mentions_only",
    "format": "read_options.format",
}
_ALWAYS_STORED_KEY_COUNT = 9  # the keys of 0.1.0


def build_settings(job: Job) -> dict[str, Any]:
    identity, default_job = job.model.get_identity(), Job("")
    settings = {
        "schema_version": SCHEMA_VERSION,
        "model": identity.model,
        "terms": identity.terms_file,
        "rules": identity.rules_file,
    }
    for index, (key, attribute) in enumerate(ATTRIBUTE_BY_KEY.items()):
        value, default = map(attrgetter(attribute), (job, default_job))
        if index < _ALWAYS_STORED_KEY_COUNT or value != default:
            settings[key] = list(value) if isinstance(value, tuple) else value
    return settings


def restore_read_options(settings: Mapping[str, Any]) -> ReadOptions:
    values = {ATTRIBUTE_BY_KEY.get(key, ""): value for key, value in settings.items()}
    return ReadOptions(
        **{
            attribute.removeprefix("read_options."): tuple(value) if isinstance(value, list) else value  # type: ignore[arg-type]
            for attribute, value in values.items()
            if attribute.startswith("read_options.")
        }
    )


def read_settings(output_directory: str) -> dict[str, Any] | None:
    """Return the stored settings, or None if no run has started in `output_directory`."""
    return _read_settings_file(output_directory).get("settings")


def read_owner_run_id(output_directory: str) -> str | None:
    """Return the id of the only run that may write shards."""
    return _read_settings_file(output_directory).get("run")


def write_settings(output_directory: str, settings: Mapping[str, Any], run_id: str) -> None:
    content = {"folder_version": STATE_VERSION, "run": run_id, "settings": settings}
    write_json(f"{output_directory}/{SETTINGS_FILE}", content)


def _read_settings_file(output_directory: str) -> dict[str, Any]:
    location = f"{output_directory}/{SETTINGS_FILE}"
    content = read_json(location) if filesystem.stat_file(location) else {}
    if content.get("folder_version", 0) > STATE_VERSION:
        raise OutputError(f"{output_directory} was written by a newer negscope; upgrade it")
    return content
