from dataclasses import fields, replace

from negscope_core.readers.source import ReadOptions
from negscope_pipelines.config import Job
from negscope_pipelines.model_spec import ModelIdentity, ModelSpec
from negscope_pipelines.output import manifests
from negscope_pipelines.output.settings import ATTRIBUTE_BY_KEY, build_settings, restore_read_options

JOB = Job("out", ModelSpec(identity=ModelIdentity("version", "hash", None, None)))


def test_settings_store_every_read_option():
    assert {f"read_options.{field.name}" for field in fields(ReadOptions)} <= set(ATTRIBUTE_BY_KEY.values())
    options = ReadOptions(text_fields=("a", "b"), keep=("c",), encoding="cp1252")
    assert restore_read_options(build_settings(replace(JOB, read_options=options))) == options


def test_settings_store_later_option_only_when_set():
    changed = build_settings(replace(JOB, model=replace(JOB.model, mentions_only=True)))
    assert changed.keys() - build_settings(JOB).keys() == {"mentions_only"}


def test_manifest_key_maps_cover_every_field():
    for record_type, attribute_by_key in (
        (manifests.ShardSource, manifests._SOURCE_ATTRIBUTE_BY_KEY),
        (manifests.ShardManifest, manifests._MANIFEST_ATTRIBUTE_BY_KEY),
    ):
        assert list(attribute_by_key.values()) == [field.name for field in fields(record_type)]
