"""The C functions of NumPy and SciPy that a program calls by pointer.

Each is named by plain data, and its address is found when the program is loaded.
"""

from __future__ import annotations

import ctypes
import importlib
import sys
from collections.abc import Callable
from ctypes import POINTER, c_int, c_void_p
from typing import Any, Protocol

import numpy as np

from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import DType
from .support import capsule_address, capsule_name, function_table, numpy_api

_GET_ARRAY_FUNCTIONS = 365  # In NumPy's table of C functions. It gives a `PyArray_ArrFuncs`,
_SORTS = 33  # in which three kinds of sort begin here, and three of argsort follow.
_NARROW_CORES = (b"prescott", b"katmai", b"nehalem", b"sandybridge", b"haswell", b"zen")

Address = tuple[int, int]  # Of a function, and of the context that it is given: a `ts_routine`.


class Routine(Protocol):
    def address(self) -> Address | None:
        """None if this release of the library has no such function."""


class _UfuncObject(ctypes.Structure):
    """The beginning of NumPy's public `PyUFuncObject`."""

    _fields_ = [
        ("head", ctypes.c_char * object.__basicsize__),
        ("counts", c_int * 4),
        ("functions", POINTER(c_void_p)),
        ("contexts", POINTER(c_void_p)),
    ]


class InnerLoop(NamedTuple):
    """The loop of a ufunc or a gufunc for these dtypes, of its inputs and then of its outputs."""

    ufunc: np.ufunc
    dtypes: tuple[DType, ...]

    def address(self) -> Address | None:
        fields = _UfuncObject.from_address(id(self.ufunc))
        for k, codes in enumerate(self.ufunc.types if fields.functions else ()):
            if tuple(map(np.dtype, codes.replace("->", ""))) == self.dtypes and fields.functions[k]:
                return fields.functions[k], (fields.contexts and fields.contexts[k]) or 0
        return None


class SortRoutine(NamedTuple):
    """The function that `np.sort` or `np.argsort` runs on each contiguous row of a dtype."""

    dtype: DType
    is_indirect: bool
    is_stable: bool

    def address(self) -> Address | None:
        signature = ctypes.PYFUNCTYPE(POINTER(c_void_p), ctypes.py_object)
        functions = signature(function_table(numpy_api())[_GET_ARRAY_FUNCTIONS])(self.dtype)
        found = functions[_SORTS + 3 * self.is_indirect + 2 * self.is_stable]
        return (found, 0) if found else None


class LapackRoutine(NamedTuple):
    """One of those that SciPy publishes for Cython, such as `dgtsv`."""

    name: str

    def address(self) -> Address | None:
        capsule = importlib.import_module("scipy.linalg.cython_lapack").__pyx_capi__[self.name]
        takes_ints = (capsule_name(capsule) or b"").endswith(b" int *)")  # And not 64 bits.
        return (capsule_address(capsule), 0) if takes_ints else None


class NarrowBlas(NamedTuple):
    """No function, but a context that is true if NumPy's OpenBLAS runs its code for AVX2 or older.

    It does so on any processor that is newer than its release.
    """

    def address(self) -> Address:
        library = ctypes.CDLL(sys.modules["numpy._core._multiarray_umath"].__file__)
        for name in ("scipy_openblas_get_corename64_", "openblas_get_corename"):
            if core_name := getattr(library, name, None):
                core_name.restype = ctypes.c_char_p
                return 0, int(core_name().lower() in _NARROW_CORES)
        return 0, 0


class Builtin(NamedTuple):
    """A function that is written in C for Python. Its object stands in the place of a context."""

    function: Callable[..., Any]

    def address(self) -> Address:
        return 0, id(self.function)


class RoutineTable(list[Routine]):
    """Those of one program."""

    def in_c(self, routine: Routine) -> str:
        """The expression for its `ts_routine`. It must have an address."""
        if routine not in self:
            self.append(routine)
        return f"call->routines[{self.index(routine)}]"
