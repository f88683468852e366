"""Separate Beam's options from a command's inputs, strictly: Beam itself ignores a mistyped option."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from negscope_core.errors import UsageError


def split_beam_options(arguments: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return the positional arguments, and Beam's options with their values."""
    if not any(argument.startswith("-") for argument in arguments):
        return list(arguments), ()
    from apache_beam.options.pipeline_options import PipelineOptions

    if any(argument.startswith("--dask_") for argument in arguments):
        import_dask_runner()  # defines their subclass of PipelineOptions
    parser = _ArgumentParser(add_help=False, allow_abbrev=False, conflict_handler="resolve")
    for options_class in PipelineOptions.__subclasses__():
        options_class._add_argparse_args(parser)  # type: ignore[arg-type]
    _, inputs = parser.parse_known_args(arguments)
    flags = list(arguments)
    for argument in inputs:
        if argument.startswith("-"):
            raise UsageError(f"neither negscope nor Beam has an option {argument.partition('=')[0]}")
        flags.remove(argument)
    return inputs, tuple(flags)


def import_dask_runner() -> Any:
    try:
        import distributed  # noqa: F401 - Beam imports it only once a pipeline runs
        from apache_beam.runners.dask import dask_runner
    except ImportError:
        raise UsageError("--runner dask needs an extra: pip install 'negscope[dask]'") from None
    return dask_runner


class _ArgumentParser(argparse.ArgumentParser):
    def add_value_provider_argument(self, *names: str, **settings: Any) -> None:
        self.add_argument(*names, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)
