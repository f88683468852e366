"""`negscope review`."""

from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from negscope_core.errors import OutputError, UsageError

if TYPE_CHECKING:
    from negscope_pipelines.output import OutputFolder

SAMPLE_SUFFIXES = (".csv", ".html", ".htm")
DEFAULT_MENTION_COUNT, DEFAULT_UNIT_COUNT, DEFAULT_SENTENCE_COUNT = 300, 50, 200
MAX_SAMPLE_SIZE = 100_000


def review(
    run_directory: Annotated[str, Argument(metavar="OUT", help="The output directory of a run.")],
    inputs: Annotated[
        list[str], Option("--input", metavar="INPUT", help="The notes that the run read; repeatable.")
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A sheet (.csv) or a page (.html); for scopes, .jsonl or a brat directory.  "
            "[default: review.csv, or review.jsonl without --sample]",
        ),
    ] = None,
    sample_size: Annotated[
        int | None,
        Option("--sample", min=1, max=MAX_SAMPLE_SIZE, metavar="N", help="Draw N mentions at random."),
    ] = None,
    field: Annotated[
        str | None,
        Option("--by", metavar="FIELD", help="Draw N whole notes (id), or N patients (a kept field)."),
    ] = None,
    least_confident: Annotated[
        bool, Option("--least-confident", help="Take the N least confident mentions, for training only.")
    ] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The sample's random seed.")] = 0,
    scope_format: Annotated[
        str | None, Option("--to", metavar="jsonl|brat", help="For scopes.  [default: by the suffix of -o]")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="For scopes: the number of sentences.  [default: 200]")
    ] = None,
) -> None:
    """Write a sample of a run's mentions for chart review, or its least confident scopes to correct."""
    from negscope_pipelines.output import OutputFolder

    suffix = PurePath(output or "").suffix.lower()
    if not (sample_size or field or least_confident or suffix in SAMPLE_SUFFIXES):
        _write_sentences(
            OutputFolder(run_directory), inputs, output, scope_format, limit or DEFAULT_SENTENCE_COUNT
        )
        return
    if scope_format or limit:
        raise UsageError("--to and --limit apply to scopes; for a sheet or a page, use --sample N")
    if field and least_confident:
        raise UsageError("--least-confident selects mentions, so it cannot be combined with --by")
    if output and suffix not in SAMPLE_SUFFIXES:
        raise UsageError("-o must end in .csv for a sheet, or in .html for a page")
    size = sample_size or (DEFAULT_UNIT_COUNT if field else DEFAULT_MENTION_COUNT)
    _write_sample(
        OutputFolder(run_directory), inputs, output or "review.csv", size, seed, field, least_confident
    )


def _write_sample(
    run: OutputFolder,
    inputs: list[str],
    output: str,
    size: int,
    seed: int,
    field: str | None,
    least_confident: bool,
) -> None:
    from negscope_core.corpora.sheet_format import format_sheet
    from negscope_core.evaluate.review_summary import describe_units
    from negscope_core.storage import filesystem
    from negscope_pipelines.review.page import render_page
    from negscope_pipelines.review.sample import draw_sample, get_concept_names

    _require_new_path(output)
    design, items = draw_sample(run, inputs, size, seed, field, least_confident)
    if not items:
        print("The run has no mention to review.")
        return
    path = PurePath(output)
    is_sheet = path.suffix.lower() == ".csv"
    if is_sheet:
        content = format_sheet(item.cells for item in items)
    else:
        content = render_page(items, path.stem, list(get_concept_names(run).values())).encode()
    _require_new_path(output)  # again, because sampling a large run takes minutes
    filesystem.write_bytes(output, content)
    units = describe_units(design.unit) if field else "mentions"
    sheet = output if is_sheet else f"{path.stem}.csv"
    print(f"Wrote {design.size:,} of {design.population:,} {units} to {output}, which holds patient text.")
    print(
        "Fill in reviewed_status, then run:"
        if is_sheet
        else "Open it in a browser, review, save the sheet, then run:"
    )
    if not least_confident:
        print(f"  negscope evaluate {sheet} -o SCORES")
    print(f"  negscope train --from {design.model} {sheet} -o NEW_MODEL")


def _write_sentences(
    run: OutputFolder, inputs: list[str], output: str | None, scope_format: str | None, limit: int
) -> None:
    from dataclasses import replace

    from negscope_core.corpora.brat import write_brat
    from negscope_core.corpora.jsonl import format_gold_line
    from negscope_core.data.records import Annotation
    from negscope_core.storage import filesystem
    from negscope_core.training.sampling import select_least_confident
    from negscope_pipelines.output.input_documents import join_input_documents

    has_jsonl_path = output is None or output.lower().endswith(".jsonl")
    scope_format = (scope_format or ("jsonl" if has_jsonl_path else "brat")).lower()
    if scope_format not in ("jsonl", "brat"):
        raise UsageError(f"--to must be jsonl or brat, not {scope_format!r}")
    if scope_format == "jsonl" and not has_jsonl_path:
        raise UsageError("-o must end in .jsonl, by which `train` detects the format")
    output = output or ("review.jsonl" if scope_format == "jsonl" else "review")  # not in OUT: it holds text
    if scope_format == "brat" and filesystem.is_remote(output):
        raise UsageError("-o must be a local directory for brat")
    _require_new_path(output)

    documents = (
        replace(note, annotations=list(map(Annotation.from_dict, record["annotations"])))
        for record, note in join_input_documents(run, inputs)
    )
    sentences = select_least_confident(documents, limit)
    if not sentences:
        print("The run has no annotation to review.")
        return
    if scope_format == "brat":
        write_brat(sentences, Path(output), run.summary["model"]["kinds"])
    else:
        filesystem.write_bytes(output, "".join(map(format_gold_line, sentences)).encode())
    print(f"Wrote {len(sentences):,} sentences to {output}; they are patient text. Correct them, then run:")
    print(f"  negscope train --from MODEL {output} -o NEW_MODEL")


def _require_new_path(output: str) -> None:
    from negscope_core.storage import filesystem

    if filesystem.stat_file(output) or filesystem.list_files(output):
        raise OutputError(f"{output} exists and may hold corrections; give -o a new name")
