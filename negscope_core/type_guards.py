"""Type guards: a compiled check that a call's arguments have the same types as those of an earlier call.

numba derives the type of every array in every call, which takes a third of the time on a short text.
A guard instead compares a few words of each object's C struct with the values recorded for it.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

# Byte offsets in PyObject, PyTupleObject and PyArrayObject on a 64-bit machine.
_HEADER_SIZE = object.__basicsize__
_TYPE_OFFSET, _LENGTH_OFFSET, _ITEMS_OFFSET = _HEADER_SIZE - 8, _HEADER_SIZE, tuple.__basicsize__
_NDIM_OFFSET, _DTYPE_OFFSET, _FLAGS_OFFSET = _HEADER_SIZE + 8, _HEADER_SIZE + 40, _HEADER_SIZE + 48
_LAYOUT_FLAGS = 0x0001 | 0x0100 | 0x0400  # NPY_ARRAY_C_CONTIGUOUS, _ALIGNED and _WRITEABLE
_ALL_BITS, _INT32_BITS = -1, 0xFFFF_FFFF
_MAX_STEP_COUNT = 1024  # bounds the stack that `check_guard` uses
_SCALAR_TYPES = (int, float, np.integer, np.floating, np.bool_)


class TypeGuard(NamedTuple):
    # int64 (steps, 4): parent, offset, mask and expected value. Step n loads word n + 1 from the address
    # `words[parent] + offset`, where word 0 is the arguments' address. Each object's type is checked first.
    steps: NDArray[np.int64]
    references: list[object]  # the classes and dtypes whose addresses `steps` holds, so that none is reused


def build_guard(arguments: tuple[Any, ...]) -> TypeGuard | None:
    """Return None unless `arguments` are numbers, C-contiguous arrays, and tuples of them."""
    steps: list[tuple[int, int, int, int]] = []
    references: list[object] = []
    pending: list[tuple[Any, int]] = [(arguments, 0)]
    while pending:
        value, word = pending.pop()
        steps.append((word, _TYPE_OFFSET, _ALL_BITS, id(type(value))))
        references.append(type(value))
        if isinstance(value, tuple) and len(steps) + len(value) < _MAX_STEP_COUNT:
            steps.append((word, _LENGTH_OFFSET, _ALL_BITS, len(value)))
            for index, item in enumerate(value):
                steps.append((word, _ITEMS_OFFSET + 8 * index, 0, 0))
                pending.append((item, len(steps)))
        elif type(value) is np.ndarray and value.flags.c_contiguous:
            steps.append((word, _NDIM_OFFSET, _INT32_BITS, value.ndim))
            steps.append((word, _DTYPE_OFFSET, _ALL_BITS, id(value.dtype)))
            steps.append((word, _FLAGS_OFFSET, _LAYOUT_FLAGS, value.flags.num & _LAYOUT_FLAGS))
            references.append(value.dtype)
        elif not isinstance(value, _SCALAR_TYPES):
            return None
    return TypeGuard(np.array(steps, np.int64), references)


@intrinsic
def _load_word(typing_context: Any, address: Any) -> Any:
    def emit_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer()))

    return types.intp(types.intp), emit_load


@intrinsic
def _allocate_on_stack(typing_context: Any, word_count: Any) -> Any:
    def emit_alloca(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.alloca(cgutils.intp_t, arguments[0])

    return types.CPointer(types.intp)(types.intp), emit_alloca


def check_guard(steps: NDArray[np.int64], address: int) -> bool:
    """Return whether the tuple whose `id` is `address` passes `TypeGuard.steps`. It runs only compiled."""
    words = _allocate_on_stack(len(steps) + 1)  # type: ignore[call-arg]
    words[0] = address
    for step in range(len(steps)):
        words[step + 1] = _load_word(words[steps[step, 0]] + steps[step, 1])  # type: ignore[call-arg]
        if words[step + 1] & steps[step, 2] != steps[step, 3]:
            return False
    return True
