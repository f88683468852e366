"""What the comparisons of mentions and of patients share: pairing statuses, counting and naming changes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from negscope_core.assertion.labels import AFFIRMED_STATUS_COUNT
from negscope_core.data.batch import Array
from negscope_core.results.cohort.concepts import NO_CONCEPT_NAME, ConceptIndex
from negscope_core.results.cohort.mention_table import (
    MentionTable,
    decode_statuses,
    remove_input_terms,
)
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.current_shard import CurrentShard
from negscope_pipelines.output.mention_tables import map_shards, read_mention_table

NO_STATUS = -1  # the mention or concept is absent from that run
SIDES = ("a", "b")


@dataclass(slots=True)
class ChangeCounts:
    """A unit is a note or a patient. Only the units that both runs have are compared."""

    units: Counter[str] = field(default_factory=Counter)  # "both", "a" (only there) and "b"
    transitions: Counter[tuple[int, int, int]] = field(default_factory=Counter)  # by concept and two statuses

    def select_shared_units(self, unit_ids: Array, sides: Array) -> Array:
        """Count the units, and return bool (rows,): whether each row's unit is in both runs."""
        is_in_a, is_in_b = (np.bincount(unit_ids, sides == side) > 0 for side in range(len(SIDES)))
        self.units.update(
            both=int((is_in_a & is_in_b).sum()),
            a=int((is_in_a & ~is_in_b).sum()),
            b=int((is_in_b & ~is_in_a).sum()),
        )
        return (is_in_a & is_in_b)[unit_ids]

    def select_changes(self, rows: pa.Table, keys: Sequence[str]) -> pa.Table:
        """Pair and count the rows with equal `keys`, and return one row for each pair whose statuses differ.

        `rows` has `concept`, `side` and `status`. The result has run B's row if there is one, with `status_a`
        and `status_b`.
        """
        sides, statuses = rows["side"].to_numpy(), rows["status"].to_numpy()
        columns = {name: rows[name] for name in keys}
        for side, name in enumerate(SIDES):
            columns[name] = np.where(sides == side, statuses, NO_STATUS)
        columns["row"] = sides.astype(np.int64) << 32 | np.arange(len(rows))
        pairs = (
            pa.table(columns)
            .group_by(list(keys), use_threads=False)
            .aggregate([(name, "max") for name in (*SIDES, "row")])
        )
        transition_keys = ["concept", "a_max", "b_max"]
        counts = pairs.group_by(transition_keys, use_threads=False).aggregate([([], "count_all")])
        transitions = zip(*(counts[name].to_pylist() for name in transition_keys), strict=True)
        self.transitions.update(dict(zip(transitions, counts["count_all"].to_pylist(), strict=True)))
        pairs = pairs.filter(pc.not_equal(pairs["a_max"], pairs["b_max"]))
        changes = rows.take(pairs["row_max"].to_numpy() & 0xFFFFFFFF)
        return changes.append_column("status_a", pairs["a_max"]).append_column("status_b", pairs["b_max"])


def iter_side_tables(
    outputs: Sequence[OutputFolder],
    field_names: Sequence[Sequence[str]],
    convert: Callable[[MentionTable, int, int], pa.Table],
) -> Iterator[pa.Table]:
    """Yield `convert(table, side, index of its first record)` for each shard, with a `side` column."""

    def read_shard(side: int, item: tuple[CurrentShard, int]) -> pa.Table:
        shard, first_record_index = item
        table = read_mention_table(shard, field_names[side])
        mentions = remove_input_terms(table.mentions, outputs[side].settings["terms"] is not None)
        rows = convert(table._replace(mentions=mentions), side, first_record_index)
        return rows.append_column("side", pa.repeat(pa.scalar(side, pa.int8()), len(rows)))

    for side, output in enumerate(outputs):
        first_indexes = np.cumsum([0, *(shard.line_count for shard in output.current_shards)]).tolist()
        yield from map_shards(
            partial(read_shard, side), zip(output.current_shards, first_indexes, strict=False)
        )


def list_concept_labels(concepts: ConceptIndex) -> tuple[list[str | None], list[str]]:
    """Return the codes and the names by concept id. The last of each is for NO_CONCEPT."""
    items = concepts.list_concepts()
    return [*(item.code for item in items), None], [*(item.name for item in items), NO_CONCEPT_NAME]


def build_status_columns(
    changes: pa.Table, labels: tuple[list[str | None], list[str]]
) -> dict[str, pa.Array]:
    concept_ids = changes["concept"].to_numpy() % len(labels[0])
    columns = {
        name: pa.array(values, pa.string()).take(concept_ids)
        for name, values in zip(("code", "concept"), labels, strict=True)
    }
    statuses = {side: changes[f"status_{side}"].to_numpy() for side in SIDES}
    for side, values in statuses.items():
        columns[f"status_{side}"] = decode_statuses(pa.array(values, mask=values == NO_STATUS))
    for side, values in statuses.items():
        columns[f"affirmed_{side}"] = pa.array((values >= 0) & (values < AFFIRMED_STATUS_COUNT))
    return columns
