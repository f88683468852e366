"""The options of `negscope export`, apart from the format and the destination."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from negscope_core.errors import UsageError
from negscope_core.results.cohort.mention_table import NO_SECTION_NAME, is_from_first_release
from negscope_core.text.headings import SECTION_NAMES
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.input_documents import has_mentions

_get_revision = attrgetter("manifest.results_revision")


@dataclass(frozen=True, slots=True)
class ExportOptions:
    inputs: list[str] = field(default_factory=list)
    by: str | None = None  # a record key
    wide: bool = False
    sections: Sequence[str] = ()
    excluded_sections: Sequence[str] = ()
    date_field: str | None = None
    day_first: bool | None = None
    concept_ids: bool = False

    def is_section_selected(self, section: str | None) -> bool:
        section = section or NO_SECTION_NAME
        return (not self.sections or section in self.sections) and section not in self.excluded_sections


def parse_section_names(values: Sequence[str], option: str) -> list[str]:
    """Return the section names in `values`, each of which may list several, separated by commas."""
    names = [
        "_".join(name.lower().replace("-", " ").split()) for value in values for name in value.split(",")
    ]
    valid_names = (*SECTION_NAMES, NO_SECTION_NAME)
    for name in names:
        if name not in valid_names:
            raise UsageError(f"{option} {name}: the sections are {', '.join(valid_names)}")
    return names


def check_sections(output: OutputFolder) -> None:
    """Raise UsageError unless every finding in `output` has a `section`, so that a filter cannot mislead."""
    if not has_mentions(output):
        raise UsageError("only mentions have a section; annotate with --concept or --terms, and --overwrite")
    # The shards of one release are alike.
    for _, shards in groupby(sorted(output.current_shards, key=_get_revision), _get_revision):
        shard = next(
            (shard for shard in shards if shard.line_count and shard.manifest.counts.get("mentions")), None
        )
        if shard and is_from_first_release(shard.read_bytes()):
            raise UsageError(
                f"negscope 0.1.0 stored no sections in {output.location}; annotate with --overwrite"
            )
