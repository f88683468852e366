"""A run's notes and annotations as brat files, to be corrected."""

from pathlib import Path

from negscope_core.corpora.brat import write_brat
from negscope_core.data.records import Annotation, Document
from negscope_core.errors import OutputError, UsageError
from negscope_core.storage import filesystem
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import join_input_documents


def export_brat(output: OutputFolder, location: str, inputs: list[str]) -> int:
    """Return the number of notes."""
    if not inputs:
        raise UsageError("brat shows whole notes; give the run's notes with --input")
    if filesystem.is_remote(location):
        raise UsageError("brat reads a local directory; give one to -o")
    if filesystem.stat_file(location) or filesystem.list_files(location):
        raise OutputError(f"{location} exists and may hold corrections; give -o a new name")
    documents = (
        Document(
            f"{note.id}:{record['field']}" if "field" in record else note.id,
            note.text,
            record["mentions"],
            annotations=list(map(Annotation.from_dict, record["annotations"])),
        )
        for record, note in join_input_documents(output, inputs)
    )
    return write_brat(documents, Path(location), output.summary["model"]["kinds"])
