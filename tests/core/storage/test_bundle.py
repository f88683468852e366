import errno
import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest

import negscope_core
from negscope_core.errors import ModelError
from negscope_core.storage import bundle as bundle_module
from negscope_core.storage.bundle import (
    SHIPPED_MODELS,
    get_array,
    read_bundle,
    resolve_model_location,
    write_bundle,
)

ARRAYS = {"weights": np.arange(6, dtype=np.int16).reshape(2, 3), "none": np.empty(0, np.float32)}


@pytest.fixture
def directory(tmp_path):
    write_bundle(tmp_path / "site", "fast", {"kinds": ["negation"]}, ARRAYS, "# Card\n")
    return tmp_path / "site"


def update_manifest(directory, **changes):
    path = directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_read_bundle_returns_what_was_written(directory):
    bundle = read_bundle(directory)
    assert (bundle.name, bundle.system, bundle.settings) == ("site", "fast", {"kinds": ["negation"]})
    np.testing.assert_equal(bundle.arrays, ARRAYS)
    assert bundle.arrays["weights"].dtype == np.int16
    assert {path.name for path in directory.iterdir()} == {"manifest.json", "arrays.npz", "MODEL_CARD.md"}


def test_write_bundle_hashes_content_but_not_name_or_card(directory, tmp_path):
    def compute_hash(kind, arrays):
        return write_bundle(tmp_path / "other", "fast", {"kinds": [kind]}, arrays)

    original = read_bundle(directory).hash
    assert compute_hash("negation", dict(reversed(ARRAYS.items()))) == original
    assert compute_hash("dose", ARRAYS) != original
    assert compute_hash("negation", ARRAYS | {"weights": ARRAYS["weights"] + 1}) != original


def test_read_bundle_accepts_manifest_with_crlf(directory):
    path, original = directory / "manifest.json", read_bundle(directory).hash
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_bundle(directory).hash == original


@pytest.mark.parametrize("name", ["manifest.json", "arrays.npz"])
@pytest.mark.parametrize("corrupt", [lambda content: content[:-9], lambda _: b"", lambda _: b"[]"])
def test_load_rejects_corrupt_file(directory, name, corrupt):
    (directory / name).write_bytes(corrupt((directory / name).read_bytes()))
    with pytest.raises(ModelError, match="site is damaged"):
        negscope_core.load(directory)


def test_load_rejects_edited_settings(directory):
    update_manifest(directory, settings={"kinds": ["dose"]})
    with pytest.raises(ModelError, match="damaged"):
        negscope_core.load(directory)


@pytest.mark.parametrize(("version", "remedy"), [(999, "upgrade"), (0, "train it again")])
def test_load_rejects_unsupported_format_version(directory, version, remedy):
    (directory / "manifest.json").write_text(json.dumps({"format_version": version}))
    with pytest.raises(ModelError, match=f"version {version},.*{remedy}"):
        negscope_core.load(directory)


def test_load_rejects_bundle_without_required_arrays(directory):
    with pytest.raises(ModelError, match="site"):
        negscope_core.load(directory)


def test_load_names_missing_file_or_model(directory):
    (directory / "arrays.npz").unlink()
    with pytest.raises(ModelError, match=r"arrays\.npz"):
        negscope_core.load(directory)
    with pytest.raises(ModelError, match=r"clinicl.*clinical, biomedical"):
        negscope_core.load("clinicl")


def test_bundle_neither_saves_nor_loads_object_arrays(directory):
    objects = {"weights": np.array([{}], object)}
    with pytest.raises(ValueError, match="allow_pickle"):
        write_bundle(directory, "fast", {}, objects)
    content = io.BytesIO()
    np.savez(content, **objects)
    (directory / "arrays.npz").write_bytes(content.getvalue())
    digest = hashlib.sha256(b'["fast",{}]' + content.getvalue()).hexdigest()
    update_manifest(directory, settings={}, hash=digest)
    with pytest.raises(ModelError, match="other than numbers"):
        read_bundle(directory)


def test_write_bundle_keeps_previous_model_when_disk_is_full(directory, monkeypatch):
    original, create_file = read_bundle(directory).hash, bundle_module.create_file

    def create_all_but_arrays(path):
        if path.name == "arrays.npz":
            raise OSError(errno.ENOSPC, "No space left on device")
        return create_file(path)

    monkeypatch.setattr(bundle_module, "create_file", create_all_but_arrays)
    with pytest.raises(ModelError, match=r"cannot save.*No space"):
        write_bundle(directory, "fast", {}, {})
    assert read_bundle(directory).hash == original
    assert len(list(directory.iterdir())) == 3


def test_get_array_returns_contiguous_array_of_expected_shape():
    array = get_array({"weights": ARRAYS["weights"].T}, "weights", np.int16, None, 2)
    assert array.flags.c_contiguous
    np.testing.assert_equal(array, ARRAYS["weights"].T)


@pytest.mark.parametrize("expected", [(np.int32, 2, 3), (np.int16, None, 4), (np.int16, None)])
def test_get_array_rejects_other_dtype_or_shape(expected):
    with pytest.raises(ModelError, match=r"weights is int16 \(2, 3\), but must be"):
        get_array(ARRAYS, "weights", *expected)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_shipped_model_is_under_25_mb_with_card_and_recipe(name):
    sizes = {path.name: path.stat().st_size for path in Path(resolve_model_location(name)).iterdir()}
    assert sum(sizes.values()) < 25e6
    assert {"MODEL_CARD.md", "recipe.py"} <= set(sizes)
