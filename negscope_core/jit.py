"""The numba decorators: kernels release the GIL, and are cached on disk under a digest of this package."""

import os
import shutil
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
import xxhash
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from negscope_core.compiler import InlineCompiler, KernelCompiler
from negscope_core.type_guards import TypeGuard, build_guard, check_guard

_PACKAGE_DIRECTORY = Path(__file__).parent
_IN_TREE_CACHE = _PACKAGE_DIRECTORY / "__pycache__"
_CACHE_PREFIX = "kernels-"
_CAPACITY_GROWTH = 4
_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_MAX_GUARD_COUNT = 16  # for each kernel; further argument types use numba's dispatch

# Casts for kernels, where the result is a plain integer. An unsigned index skips the wraparound check.
as_int64 = cast(Callable[[Any], int], np.int64)
as_uint64 = cast(Callable[[Any], int], np.uint64)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    dispatcher = _KernelDispatcher(function, {}, {**_OPTIONS, "nogil": True}, KernelCompiler)
    if cache_directory := find_cache_directory():
        # numba reads CACHE_DIR once for each function. Restoring it leaves the caller's own kernels alone.
        original, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_directory)
        try:
            dispatcher._cache = _KernelCache(function)
        finally:
            numba.config.CACHE_DIR = original
    return cast(Function, dispatcher)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing.

    `_nrt=False` disables reference counting, so passing an array costs no atomic operation.
    """
    return cast(Function, _create_callee(function, forceinline=True, _nrt=False))


def call_with_capacity[Result](
    function: Callable[..., Result | None], capacity: int, *arguments: Any
) -> Result:
    """Call `function(capacity, *arguments)`, with a larger `capacity` each time that it returns None.

    For kernels whose output size is unknown in advance: `function` allocates `capacity` items.
    """
    while (result := function(capacity, *arguments)) is None:
        capacity = _CAPACITY_GROWTH * max(capacity, 1)
    return result


@cache
def find_cache_directory() -> Path | None:
    """Return a writable directory named by the package's digest, or None if there is none.

    numba checks only a kernel's own file, but compiles in the functions and constants that it imports.
    """
    digest = xxhash.xxh3_64()
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        digest.update(path.read_bytes())
    for parent in (numba.config.CACHE_DIR, _IN_TREE_CACHE, platformdirs.user_cache_dir("negscope")):
        directory = Path(parent, _CACHE_PREFIX + digest.hexdigest())
        if not parent or (parent != numba.config.CACHE_DIR and not directory.is_absolute()):
            continue  # without a home directory, "~" is not expanded
        try:
            if parent == _IN_TREE_CACHE and not directory.exists():
                for outdated in _IN_TREE_CACHE.glob(f"{_CACHE_PREFIX}*"):
                    shutil.rmtree(outdated, ignore_errors=True)
            directory.mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(directory, os.W_OK):
            return directory
    return None


class _KernelDispatcher(CPUDispatcher):
    """A dispatcher that calls compiled code directly if the arguments pass an earlier call's type guard."""

    _direct_calls: tuple[tuple[TypeGuard, Callable[..., Any]], ...] = ()  # with entry points, newest first
    _check_guard: Callable[..., bool]
    _guard_count = 0

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            return super().__call__(*arguments, **keywords)
        for guard, entry_point in self._direct_calls:
            if self._check_guard(guard.steps, id(arguments)):
                return entry_point(*arguments)
        result = super().__call__(*arguments)
        if self._guard_count < _MAX_GUARD_COUNT:
            self._guard_count += 1
            self._add_direct_call(arguments)
        return result

    def _add_direct_call(self, arguments: tuple[Any, ...]) -> None:
        guard = build_guard(arguments)
        if guard and (overload := self.overloads.get(tuple(map(numba.typeof, arguments)))):
            self._check_guard = _compile_guard_checker()
            self._direct_calls = ((guard, overload.entry_point), *self._direct_calls)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    @cached_property
    def _callee(self) -> Any:
        """The version that other kernels call, which is optimized only once it is linked into them."""
        return _create_callee(self.py_func)


@cache
def _compile_guard_checker() -> Callable[..., bool]:
    dispatcher = cast(Any, kernel(check_guard))
    dispatcher.targetoptions.update(nogil=False, _nrt=False)  # it reads Python objects and allocates nothing
    return dispatcher.compile((types.int64[:, ::1], types.int64))


def _create_callee(function: Callable[..., Any], **options: Any) -> Any:
    """Return a dispatcher that only compiled code can call.

    It types every integer argument as int64, so that no literal or width compiles another overload.
    """

    def widen_type(argument_type: Any) -> Any:
        base_type = types.unliteral(argument_type)
        return types.int64 if isinstance(base_type, types.Integer) and base_type.bitwidth < 64 else base_type

    dispatcher = CPUDispatcher(
        function, {}, {**_OPTIONS, "no_cpython_wrapper": True, **options}, InlineCompiler
    )
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: get_call_template(
        tuple(map(widen_type, arguments)), keywords
    )
    return dispatcher


class _KernelCache(FunctionCache):
    """numba's `cache=True`, with a faster load that treats a corrupt file as a cache miss."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports the whole compiler, which adds 0.27 s to each process.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling corrupt bytes can raise any type
            self.flush()
            return None
