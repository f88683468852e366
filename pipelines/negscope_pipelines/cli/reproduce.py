"""`negscope reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from negscope_core.errors import InputError, UsageError

PAPERS = ("morante2009", "desitter2003")


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="PAPER", help=f"{' or '.join(PAPERS)}.")],
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="The paper's corpus (bioscope, software_jobs), or its parent.")
    ],
    cache: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to keep finished folds.  [default: ~/.cache/negscope]"),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Folds to run at once.  [default: all cores]")
    ] = None,
) -> None:
    """Rerun a paper's experiments and print its tables beside ours."""
    if paper not in PAPERS:
        raise UsageError(f"there is no paper called {paper!r}; choose {' or '.join(PAPERS)}")
    if not data.is_dir():
        raise InputError(f"no such directory: {data}")
    from joblib import cpu_count

    from negscope_core.reproduction.desitter2003 import tables as desitter_tables
    from negscope_core.reproduction.morante2009 import tables as morante_tables

    module = morante_tables if paper == "morante2009" else desitter_tables
    corpus = data / module.CORPUS if (data / module.CORPUS).is_dir() else data
    cache = cache or platformdirs.user_cache_path("negscope")

    logger, handler = logging.getLogger("negscope_core"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        for index, table in enumerate(module.reproduce(corpus, cache, workers or cpu_count())):
            if index == 0:
                print("Each cell has our figure, then the paper's in brackets.")
            print(f"\n{table.to_markdown()}", flush=True)
    finally:
        logger.removeHandler(handler)
