"""Beam pipelines and the command line."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from negscope_pipelines.transforms.annotate import Annotate

__all__ = ["Annotate"]


def __getattr__(name: str) -> Any:
    # Importing Beam takes half a second, which most commands should not pay.
    if name == "Annotate":
        from negscope_pipelines.transforms.annotate import Annotate

        return Annotate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
