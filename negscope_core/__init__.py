"""Find which findings a clinical note says that the patient has, had or does not have."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from negscope_core.errors import NegscopeError
from negscope_core.version import __version__

if TYPE_CHECKING:
    from negscope_core.model import Model, load
    from negscope_core.results.result import Result

__all__ = ["Model", "NegscopeError", "Result", "__version__", "load"]

_LAZY_EXPORTS = {"Model": "model", "load": "model", "Result": "results.result"}


def __getattr__(name: str) -> Any:
    # Importing numba takes a third of a second, which `--help` and `export` should not pay.
    if name in _LAZY_EXPORTS:
        return getattr(import_module(f"{__name__}.{_LAZY_EXPORTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
