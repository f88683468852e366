"""A shard's index has one row for each line of its annotations, so that ids are compared without parsing."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from negscope_core.data.records import Document
from negscope_pipelines.output.json_files import parse_json, parse_line_header
from negscope_pipelines.output.layout import get_shard_path
from negscope_pipelines.output.manifests import ShardManifest
from negscope_pipelines.output.shard_files import create_damage_error, read_shard_file

type NoteIndex = NDArray[np.void]

INDEX_DTYPE = np.dtype(
    [
        ("id_hash", "<u8"),
        ("version", "<i8"),
        ("text_hash", "<u8"),  # UNKNOWN_TEXT_HASH in shards of 0.1.0
        ("position", "<u4"),  # increases through the shard; the text fields of one record share a position
    ]
)
UNKNOWN_TEXT_HASH = 0
_RETRACTION_REASON_PREFIX = "retracted note"


def hash_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def hash_note_id(note_id: str, namespace: str = "") -> int:
    return hash_text(f"{namespace}\0{note_id}" if namespace else note_id)


def build_index(documents: Sequence[Document], positions: Sequence[int]) -> NoteIndex:
    """`positions` number the shard's records, and skip a value between two sources."""
    index = np.empty(len(documents), INDEX_DTYPE)
    index["id_hash"] = [hash_note_id(document.id, document.id_namespace) for document in documents]
    index["version"] = [document.version for document in documents]
    index["text_hash"] = [hash_text(document.text) for document in documents]
    index["position"] = positions
    has_previous_id = (index["id_hash"][1:] == index["id_hash"][:-1]) & (np.diff(index["position"]) == 1)
    record_fields: list[Any] = []  # the text fields of the record that ends at `record_end`
    record_end = -1
    for row in (np.flatnonzero(has_previous_id) + 1).tolist():
        if record_end != row - 1:
            record_fields = [_get_text_field(documents[row - 1])]
        text_field = _get_text_field(documents[row])
        if text_field is not None and None not in record_fields and text_field not in record_fields:
            index["position"][row] = index["position"][row - 1]
            record_fields.append(text_field)
            record_end = row
    return index


def read_index(output_directory: str, manifest: ShardManifest) -> NoteIndex:
    if "index" in manifest.file_sizes:
        return np.frombuffer(read_shard_file(output_directory, manifest, "index"), INDEX_DTYPE)
    return _derive_index(output_directory, manifest)


def _derive_index(output_directory: str, manifest: ShardManifest) -> NoteIndex:
    """Build the index of a shard of state version 1, and set its sources' retractions from its rejects."""
    annotations, rejects = (
        io.BytesIO(read_shard_file(output_directory, manifest, kind)) for kind in ("annotations", "rejects")
    )
    documents, positions, position = [], [], 0
    try:
        for source in manifest.sources:
            for _ in range(source.annotated_count):
                header = parse_line_header(annotations.readline())
                documents.append(Document(header["id"], "", passthrough_fields=header))
                positions.append(position)
                position += 1
            source.retractions = [
                (hash_note_id(reject["id"]), 0, position)
                for reject in (parse_json(rejects.readline()) for _ in range(source.rejected_count))
                if "id" in reject and reject["reason"].startswith(_RETRACTION_REASON_PREFIX)
            ]
            position += 1
    except ValueError, KeyError:
        raise create_damage_error(get_shard_path(output_directory, manifest.name, "annotations")) from None
    index = build_index(documents, positions)
    index["text_hash"] = UNKNOWN_TEXT_HASH
    return index


def _get_text_field(document: Document) -> Any:
    return (document.passthrough_fields or {}).get("field")
