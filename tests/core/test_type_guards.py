from collections import namedtuple

import numba
import numpy as np
import pytest

from negscope_core.type_guards import build_guard, check_guard

Pair = namedtuple("Pair", "left right")
compiled_check = numba.njit(check_guard)
MATRIX = np.zeros((2, 2), np.int32)


def passes_guard(guard, arguments):
    return compiled_check(guard.steps, id(arguments))


def test_check_guard_accepts_only_arguments_of_equal_numba_types():
    read_only = MATRIX.copy()
    read_only.flags.writeable = False
    unaligned = np.zeros(17, np.uint8)[1:].view(np.int32).reshape(2, 2)
    arrays = [MATRIX, MATRIX[0], MATRIX.astype(np.uint32), MATRIX.view([("x", np.int32)]), read_only]
    tuples = [(MATRIX, 1), Pair(MATRIX, 1), Pair(MATRIX, 1.0), Pair(1, MATRIX), (MATRIX,), ((MATRIX,), 1), ()]
    values = [*arrays, *tuples, 1, 1.0, True, np.int32(1)]
    for recorded in values:
        guard = build_guard((recorded,))
        for value in [*values, MATRIX.T, MATRIX[:, ::2], unaligned, None, "text", [1]]:
            assert passes_guard(guard, (value,)) == (value is recorded), (recorded, value)
        assert not passes_guard(guard, (recorded, recorded))


def test_check_guard_ignores_shapes_and_values():
    assert passes_guard(build_guard((Pair(MATRIX, 1),)), (Pair(np.ones((5, 0), np.int32), 2),))


@pytest.mark.parametrize("value", [[1], "text", MATRIX.T, np.zeros(1, [("x", np.int32)])[0], (1,) * 2000])
def test_build_guard_returns_none_if_class_does_not_determine_type(value):
    assert build_guard((value,)) is None
