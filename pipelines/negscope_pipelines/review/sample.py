"""From a finished run and its notes to the items of a review."""

from collections.abc import Iterator, Sequence
from typing import Any

from negscope_core.corpora.sheet_format import CLUSTERED, LEAST_CONFIDENT, STRATIFIED, SampleDesign
from negscope_core.data.records import Document
from negscope_core.errors import UsageError
from negscope_pipelines.monitoring.log import log_event
from negscope_pipelines.output import OutputFolder
from negscope_pipelines.output.concepts import read_concepts
from negscope_pipelines.output.input_documents import has_mentions, resolve_original_inputs
from negscope_pipelines.output.note_join import join_notes
from negscope_pipelines.output.settings import restore_read_options
from negscope_pipelines.review.items import ReviewItem, build_items, deduplicate_items, label_items
from negscope_pipelines.review.sampling import (
    Draw,
    sample_mentions,
    sample_units,
    select_least_confident_mentions,
)

MAX_SAMPLED_RECORDS = 20_000
_DUPLICATE_ALLOWANCE = 4  # this many least confident mentions are read for each that is kept


def draw_sample(
    run: OutputFolder, inputs: Sequence[str], size: int, seed: int, field: str | None, least_confident: bool
) -> tuple[SampleDesign, list[ReviewItem]]:
    """Sample the values of `field`, or else mentions."""
    if not has_mentions(run):
        raise UsageError(f"{run.location} has no mentions to sample; run `negscope annotate` with --terms")
    shards, has_terms = run.current_shards, run.settings["terms"] is not None
    if field is not None:
        field = _resolve_field(field, run.settings["keep"])
        method, selection = CLUSTERED, sample_units(shards, size, seed, field)
        if len(selection.draws) > MAX_SAMPLED_RECORDS:
            raise UsageError(
                f"this sample has {len(selection.draws):,} notes, over the limit of {MAX_SAMPLED_RECORDS:,}; "
                "lower --sample"
            )
        if count := selection.excluded_count:
            log_event("left_out", f"left out {count:,} notes that have no {field}", "WARNING")
    elif least_confident:
        method = LEAST_CONFIDENT
        selection = select_least_confident_mentions(shards, _DUPLICATE_ALLOWANCE * size, seed)
    else:
        method, selection = STRATIFIED, sample_mentions(shards, size, seed, has_terms)

    items = build_items(_join_draws(run, inputs, selection.draws), get_concept_names(run), has_terms)
    if least_confident:
        items = deduplicate_items(items)[:size]
    drawn_count = len(items) if least_confident else min(size, selection.population)
    model = run.summary["model"]
    design = SampleDesign(
        method,
        field or "mention",
        drawn_count,
        selection.population,
        seed,
        model["name"],
        model["hash"][:12],
        run.summary["negscope"],
    )
    label_items(items, design)
    return design, items


def _resolve_field(field: str, kept_fields: Sequence[str]) -> str:
    for name in ("id", *kept_fields):
        if name.casefold() == field.casefold():
            return name
    choices = ", ".join(["id", *kept_fields])
    raise UsageError(f"--by {field}: the run has only {choices}; annotate with --keep {field}")


def get_concept_names(run: OutputFolder) -> dict[str, str]:
    """Return the name of each concept of the run, by the result of `get_concept`.

    A name beside the code also stops a spreadsheet from reading the code as a number.
    """
    return {
        code or name: name if code in (None, name) else f"{name} ({code})"
        for code, name, _ in read_concepts(run.location)
    }


def _join_draws(
    run: OutputFolder, inputs: Sequence[str], draws: list[Draw]
) -> Iterator[tuple[list[Draw], dict[str, Any], Document]]:
    """Yield each drawn record with its draws and its note. Only shards with a draw are read."""
    draws_by_shard: dict[int, dict[int, list[Draw]]] = {}
    for draw in sorted(draws, key=lambda draw: (draw.shard, draw.record)):
        draws_by_shard.setdefault(draw.shard, {}).setdefault(draw.record, []).append(draw)
    shards = [
        run.current_shards[index].select_records(list(group)) for index, group in draws_by_shard.items()
    ]
    sources = resolve_original_inputs(run.settings, inputs)
    pairs = join_notes(shards, sources, restore_read_options(run.settings), partial=False)
    record_draws = (item for group in draws_by_shard.values() for item in group.values())
    return ((item, record, note) for item, (record, note) in zip(record_draws, pairs, strict=True))
