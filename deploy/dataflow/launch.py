"""The Flex Template's entry point. Dataflow passes the template's parameters and its own as --name=value."""

import sys
from collections.abc import Iterator

from negscope_pipelines.cli import run_command

_LIST_PARAMETERS = ("--text_field", "--keep")
_HYPHENATED_PARAMETERS = ("--text_field", "--id_field")


def build_annotate_arguments(parameters: list[str]) -> Iterator[str]:
    # The workers' image holds Beam and negscope already, so nothing is staged or installed.
    yield from ("annotate", "--runner=DataflowRunner", "--sdk_location=container")
    for parameter in parameters:
        name, equals, value = parameter.partition("=")
        option = name.replace("_", "-") if name in _HYPHENATED_PARAMETERS else name
        if name == "--input":
            yield from value.split(",") if equals else ()
        elif name in _LIST_PARAMETERS and equals:
            yield from (f"{option}={item.strip()}" for item in value.split(","))
        else:
            yield f"{option}{equals}{value}"


if __name__ == "__main__":
    sys.exit(run_command(list(build_annotate_arguments(sys.argv[1:]))))
