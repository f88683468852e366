"""A saved model: a directory with a manifest, NumPy arrays and a model card. Nothing is pickled."""

import hashlib
import io
import os
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import DTypeLike

from negscope_core.data.batch import Array
from negscope_core.errors import InputError, ModelError, OutputError
from negscope_core.storage.filesystem import Location, create_file, is_remote, read_bytes
from negscope_core.version import __version__

# Version 2 added settings that a reader of version 1 would ignore, such as the feature templates.
FORMAT_VERSION = 2
MIN_FORMAT_VERSION = 1
SHIPPED_MODELS = ("clinical", "biomedical")
MANIFEST_FILE, ARRAYS_FILE, CARD_FILE = "manifest.json", "arrays.npz", "MODEL_CARD.md"
_MANIFEST_TYPES = {"name": str, "system": str, "hash": str, "settings": dict}


@dataclass(frozen=True, slots=True)
class Bundle:
    name: str
    system: str
    hash: str  # covers the system, its settings and its arrays, but not the name or the card
    settings: Mapping[str, Any]
    arrays: Mapping[str, Array]


def resolve_model_location(model: Location) -> str:
    """Return the directory or URL of `model`, which is a shipped model's name, a path or a URL."""
    if isinstance(model, str) and model in SHIPPED_MODELS:
        return str(files("negscope_models") / model)
    return os.fspath(model).rstrip("/")


def write_bundle(
    directory: Location,
    system: str,
    settings: Mapping[str, Any],
    arrays: Mapping[str, Array],
    card: str | None = None,
) -> str:
    """Save a model in a local `directory` and return its hash. Equal models give equal bytes."""
    path, archive = Path(directory), _serialize_arrays(arrays)
    digest = _compute_hash(system, settings, archive)
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": f"negscope {__version__}",
        "name": path.resolve().name,
        "system": system,
        "hash": digest,
        "settings": settings,
    }
    contents = {
        MANIFEST_FILE: orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE),
        ARRAYS_FILE: archive,
    }
    if card is not None:
        contents[CARD_FILE] = card.encode()
    try:
        # No file is renamed until all are flushed, so a full disk leaves the previous model intact.
        with ExitStack() as stack:
            for name, content in contents.items():
                stream = stack.enter_context(create_file(path / name))
                stream.write(content)
                stream.flush()
    except OutputError as error:
        raise ModelError(f"cannot save the model: {error}") from None
    return digest


def read_manifest(model: Location) -> dict[str, Any]:
    """Return a bundle's name, system, hash and settings, without loading its arrays."""
    try:
        manifest = orjson.loads(_read_file(model, MANIFEST_FILE))
        version = manifest["format_version"]
        if not MIN_FORMAT_VERSION <= version <= FORMAT_VERSION:
            remedy = "upgrade negscope" if version > FORMAT_VERSION else "train it again"
            raise ModelError(
                f"model {model} has format version {version}, but this negscope reads versions "
                f"{MIN_FORMAT_VERSION} to {FORMAT_VERSION}; {remedy}"
            )
        is_valid = all(isinstance(manifest[key], expected) for key, expected in _MANIFEST_TYPES.items())
    except ValueError, KeyError, TypeError:
        is_valid = False
    if not is_valid:
        raise ModelError(
            f"model {model} is damaged: {MANIFEST_FILE} is not a manifest; copy or train it again"
        )
    return manifest


def read_bundle(model: Location) -> Bundle:
    manifest = read_manifest(model)
    archive = _read_file(model, ARRAYS_FILE)
    if _compute_hash(manifest["system"], manifest["settings"], archive) != manifest["hash"]:
        raise ModelError(f"model {model} is damaged: its files do not match its hash; copy or train it again")
    try:
        with np.load(io.BytesIO(archive), allow_pickle=False) as members:
            arrays = dict(members)
    except ValueError, zipfile.BadZipFile:
        raise ModelError(
            f"model {model} is damaged: {ARRAYS_FILE} holds something other than numbers"
        ) from None
    return Bundle(manifest["name"], manifest["system"], manifest["hash"], manifest["settings"], arrays)


def get_array(arrays: Mapping[str, Array], key: str, dtype: DTypeLike, *shape: int | None) -> Array:
    """Return `arrays[key]` after checking its `dtype` and `shape`, in which None matches any length.

    Kernels do no bounds checks, so `restore` methods read their arrays through this function.
    """
    array = arrays[key]
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not has_shape:
        raise ModelError(
            f"array {key} is {array.dtype} {array.shape}, but must be {np.dtype(dtype)} {shape}".replace(
                "None", "any"
            )
        )
    return np.require(array, requirements="C")


def _serialize_arrays(arrays: Mapping[str, Array]) -> bytes:
    """Return an .npz archive without the timestamps that `np.savez` would add."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key in sorted(arrays):
            member = io.BytesIO()
            np.save(member, arrays[key], allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{key}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _compute_hash(system: str, settings: Mapping[str, Any], archive: bytes) -> str:
    digest = hashlib.sha256(orjson.dumps([system, settings], option=orjson.OPT_SORT_KEYS))
    digest.update(archive)
    return digest.hexdigest()


def _read_file(model: Location, name: str) -> bytes:
    directory = resolve_model_location(model)
    if is_remote(directory):
        return read_bytes(f"{directory}/{name}")
    if not os.path.isdir(directory or os.curdir):
        raise ModelError(f"no model at {model}; give a model directory or one of {', '.join(SHIPPED_MODELS)}")
    try:
        return read_bytes(Path(directory, name))
    except InputError as error:
        raise ModelError(f"model {model} is incomplete: {error}") from None
