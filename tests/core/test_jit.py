import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from negscope_core import compiler, jit, type_guards
from negscope_core.compiler import KernelCompiler
from negscope_core.jit import call_with_capacity, inline_kernel, kernel

KERNEL_SOURCE = """
from negscope_core.constants import VALUE
from negscope_core.jit import kernel

@kernel
def get_value():
    return VALUE
"""
SCRIPT = """
import sys, numba
from negscope_core.example import get_value
value = get_value()
print(value, len(get_value.stats.cache_hits), "numba.np.arraymath" in sys.modules, numba.config.CACHE_DIR)
"""


@pytest.fixture
def package(tmp_path):
    """A package with the real jit.py and one kernel, which imports a constant from another module."""
    directory = tmp_path / "negscope_core"
    directory.mkdir()
    for module in (compiler, jit, type_guards):
        shutil.copy(module.__file__, directory)
    (directory / "__init__.py").touch()
    (directory / "constants.py").write_text("VALUE = 1\n")
    (directory / "example.py").write_text(KERNEL_SOURCE)
    return directory


def run_kernel(package, **environment):
    environment = {
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_CACHE_HOME": str(package.parent / "cache"),
        **environment,
    }
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_kernel_cache_is_reused_and_recovers_from_corruption_and_edits(package):
    assert run_kernel(package) == ["1", "0", "True"]
    assert run_kernel(package) == ["1", "1", "False"]
    (data_file,) = package.rglob("example*.nbc")
    data_file.write_bytes(data_file.read_bytes()[:100])
    assert run_kernel(package)[:2] == ["1", "0"]
    (index_file,) = package.rglob("example*.nbi")
    index_file.write_bytes(b"")
    assert run_kernel(package)[:2] == ["1", "0"]
    assert run_kernel(package)[:2] == ["1", "1"]
    (package / "constants.py").write_text("VALUE = 2\n")
    assert run_kernel(package)[:2] == ["2", "0"]
    assert len(list(package.rglob("example*.nbi"))) == 1


def test_kernel_runs_uncached_without_writable_directory(package):
    # A file where a directory is needed fails for root too.
    (package / "__pycache__").touch()
    (package.parent / "cache").touch()
    assert run_kernel(package)[:2] == ["1", "0"]
    assert not list(package.parent.rglob("*.nbi"))


def test_kernel_cache_uses_numba_cache_dir_and_leaves_setting_unchanged(package):
    cache_directory = os.fspath(package.parent / "site")
    assert run_kernel(package, NUMBA_CACHE_DIR=cache_directory)[3] == cache_directory
    assert len(list(Path(cache_directory).glob("kernels-*/*/example*.nbi"))) == 1


@inline_kernel
def get_item(values, index):
    return values[index]


@inline_kernel
def allocate_array(size):
    return np.empty(size)


def compile_uncached(function):
    return numba.njit(function, pipeline_class=KernelCompiler, no_cfunc_wrapper=True)


def test_inline_kernel_compiles_once_for_all_integer_types_without_reference_counting():
    sum_items = compile_uncached(lambda values: get_item(values, 0) + get_item(values, values[1]))
    assert sum_items(np.array([5, 2, 7], np.int32)) == 12
    assert len(get_item.overloads) == 1
    with pytest.raises(numba.NumbaError, match="NRT"):
        compile_uncached(lambda: len(allocate_array(1)))()


@kernel
def list_even_values(capacity, values):
    even_values, count = np.empty(capacity, np.int64), 0
    for value in values:
        if value % 2 == 0:
            if count == capacity:
                return None
            even_values[count] = value
            count += 1
    return even_values[:count]


@pytest.mark.parametrize("capacity", [0, 1, 50, 1000])
def test_call_with_capacity_grows_until_result_fits(capacity):
    assert call_with_capacity(list_even_values, capacity, np.arange(100)).tolist() == list(range(0, 100, 2))


def test_inline_kernel_is_optimized_only_in_its_caller():
    @inline_kernel
    def add_one(value):
        return value + 1

    @inline_kernel
    def add_two(value):
        return add_one(add_one(value))

    assert compile_uncached(lambda value: add_two(value))(1) == 3
    assert "call " in add_two.inspect_llvm(add_two.signatures[0])


class Pair(NamedTuple):
    left: np.ndarray
    right: float


@kernel
def scale_last_item(pair):
    return Pair(np.full(1, pair[0].ravel()[-1] * pair[1]), pair[1])


def test_kernel_gives_python_result_when_argument_types_alternate():
    values = np.arange(1, 9)
    pairs = [Pair(values, 2), Pair(values / 3, 2), Pair(values, 0.5), (values[::3], 2)]
    for pair in pairs * 3:
        result = scale_last_item(pair)
        assert type(result) is Pair
        assert result.left.tolist() == scale_last_item.py_func(pair).left.tolist()


def test_kernel_skips_numba_dispatch_for_repeated_argument_types(monkeypatch):
    assert scale_last_item(Pair(np.arange(3), 2)).left == 4
    monkeypatch.setattr(jit.CPUDispatcher, "__call__", None)
    assert scale_last_item(Pair(np.arange(9), 3)).left == 24


def test_inline_kernel_accepts_named_tuple_and_assigned_argument():
    @inline_kernel
    def sum_items(pair, count):
        total = 0
        while count > 0:
            count -= 1
            total += pair.left[count]
        return total

    values = np.arange(5)
    assert compile_uncached(lambda pair: sum_items(pair, 4))(Pair(values, values)) == 6


def test_kernel_refuses_to_pass_named_tuple_to_numba_function():
    with pytest.raises(NotImplementedError, match="named tuple"):
        compile_uncached(lambda pair: 1 in pair)(Pair(1, 2))
