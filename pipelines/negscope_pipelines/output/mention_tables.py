"""Read an output directory as Arrow tables of mentions, several shards at once, and roll them up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import process_cpu_count

from negscope_core.errors import UsageError
from negscope_core.readers.fields import ID_NAMES, normalize_field_name
from negscope_core.results.cohort.concepts import ConceptIndex
from negscope_core.results.cohort.dates import DateParser
from negscope_core.results.cohort.field_names import find_date_field
from negscope_core.results.cohort.mention_table import MentionTable, parse_mention_table
from negscope_core.results.cohort.roll_up import RollUp
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.shard_files import create_damage_error

_MAX_THREADS = 4  # each holds a shard in several forms


def map_shards[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map lazily and in order on threads, which Arrow and NumPy let run at once."""
    thread_count = min(process_cpu_count() or 1, _MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, items, buffersize=thread_count)


def read_mention_table(
    shard: CurrentShard, field_names: Sequence[str] = (), with_annotations: bool = False
) -> MentionTable:
    try:
        return parse_mention_table(shard.read_bytes(), field_names, with_annotations)
    except ValueError, KeyError:
        raise create_damage_error(f"shard {shard.name} of {shard.output_directory}") from None


def resolve_field(output: OutputFolder, name: str, option: str) -> str:
    """Return the record key for the value `name` of `option`, in any letter case."""
    keys = ["id", *output.settings["keep"]]
    id_names = [output.settings["id_field"]] if output.settings["id_field"] else ID_NAMES
    normalized_keys = dict.fromkeys(map(normalize_field_name, id_names), "id")
    normalized_keys |= {normalize_field_name(key): key for key in keys}
    key = name if name in keys else normalized_keys.get(normalize_field_name(name))
    if key is None:
        raise UsageError(
            f"{option} {name}: the records in {output.location} have only {', '.join(keys)}; "
            f"annotate again with --keep {name} --overwrite"
        )
    return key


def create_roll_up(
    output: OutputFolder,
    by: str,
    concepts: ConceptIndex,
    *,
    wide: bool = False,
    date_field: str | None = None,
    day_first: bool | None = None,
    with_text: bool = False,
) -> RollUp:
    """`date_field` defaults to the kept field that is named like a date."""
    date_field = date_field or find_date_field(output.settings["keep"])
    names = [date_field] if date_field else []
    date_parser = DateParser(
        lambda: (read_mention_table(shard, names).notes[date_field] for shard in output.current_shards),
        day_first,
    )
    return RollUp(
        by, concepts, wide=wide, date_field=date_field, date_parser=date_parser, with_text=with_text
    )
