"""The documents behind a finished run, whether it annotated notes or evaluated gold files."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from negscope_core.data.records import Document
from negscope_core.readers.discovery import Input
from negscope_core.readers.in_memory import create_memory_source
from negscope_core.readers.source import Source
from negscope_pipelines.output import OutputFolder

if TYPE_CHECKING:
    from negscope_core.corpora.gold import Corpus


def has_mentions(output: OutputFolder) -> bool:
    """If so, the run's findings are its mentions; if not, its targets."""
    return output.settings["terms"] is not None or output.counts()["mentions"] > 0


def create_gold_source(corpus: Corpus) -> Source:
    """The source's name is fixed, so other gold files replace these in an output directory."""
    return create_memory_source("gold", corpus.documents)


def resolve_original_inputs(settings: dict[str, Any], locations: Sequence[str]) -> Sequence[Input]:
    """Return the argument of `OutputFolder.with_notes` for a user's `--input`."""
    if not settings["scorer"]:
        return locations
    from negscope_core.corpora.gold import read_gold  # loads numba

    fields = settings["text_fields"][0], settings["id_field"], settings["keep"]
    return [create_gold_source(read_gold(locations, settings["encoding"], *fields))]


def join_input_documents(
    output: OutputFolder, inputs: list[str], partial: bool = False
) -> Iterator[tuple[dict[str, Any], Document]]:
    """`OutputFolder.with_notes`, for an evaluation's gold files too."""
    return output.with_notes(resolve_original_inputs(output.settings, inputs), partial)
