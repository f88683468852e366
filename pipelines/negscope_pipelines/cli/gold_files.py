"""The gold file options that `train` and `evaluate` share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from negscope_pipelines.monitoring.log import log_event

if TYPE_CHECKING:
    from negscope_core.corpora.gold import Corpus

_GOLD_HELP = "Review sheets, gold JSONL, BioScope, brat, CoNLL, marked or tagged text; directories too."
MAX_LISTED_ERRORS = 100

Gold = Annotated[list[str], Argument(metavar="GOLD...", help=_GOLD_HELP)]
TextField = Annotated[str | None, Option(metavar="F", help="In JSONL, the field that holds the text.")]
IdField = Annotated[str | None, Option(metavar="F", help="In JSONL, the field that holds the id.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1252.  [default: detected]")]


def log_corpus_errors(corpus: Corpus) -> None:
    """Log the skipped annotations, records and files, and their counts."""
    for event, description, items in (
        ("bad_gold", "bad gold annotations or records", corpus.problems),
        ("skipped", "files in no gold format", corpus.skipped_files),
    ):
        for item in items[:MAX_LISTED_ERRORS]:
            log_event(f"{event}_item", f"skipped {item}", "WARNING")
        if items:
            suffix = f"; the first {MAX_LISTED_ERRORS} are named" if len(items) > MAX_LISTED_ERRORS else ""
            log_event(event, f"skipped {len(items):,} {description}{suffix}", "WARNING", count=len(items))
