"""state/concepts.jsonl: the concepts that a run searched for, with their names and cross-references."""

from collections.abc import Iterable

import orjson

from negscope_core.storage import filesystem
from negscope_core.terminology.concepts import Concept
from negscope_pipelines.output.layout import CONCEPTS_FILE


def write_concepts(output_directory: str, concepts: Iterable[Concept]) -> None:
    """Replace the file. A run without terms has none."""
    location, content = f"{output_directory}/{CONCEPTS_FILE}", bytearray()
    for code, name, xrefs in concepts:
        content += orjson.dumps(
            {"code": code, "name": name, "xrefs": xrefs}, option=orjson.OPT_APPEND_NEWLINE
        )
    if content:
        filesystem.write_bytes(location, bytes(content))
    else:
        filesystem.remove_file(location)


def read_concepts(output_directory: str) -> list[Concept]:
    """Return the concepts in the order that they were listed; none if 0.1.0 wrote the directory."""
    location = f"{output_directory}/{CONCEPTS_FILE}"
    lines = filesystem.read_bytes(location).splitlines() if filesystem.stat_file(location) else []
    return [Concept(item["code"], item["name"], tuple(item["xrefs"])) for item in map(orjson.loads, lines)]
