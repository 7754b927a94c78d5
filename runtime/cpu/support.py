"""The support library, which all programs use. It is built while the first one is recorded."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import importlib
import os
import sys

import numpy as np

from .compiler import Build, CompilerError, Unit

_TEXT = f"""\
#define TS_OBJECT_BYTES {object.__basicsize__}
#define TS_FREE_THREADED {int("t" in getattr(sys, "abiflags", ""))}
#include "support.c"
"""
_UNIT = Unit(_TEXT, quick=True)
_NUMPY_ABI = 0x02000000  # That of NumPy 2, which cpython.h describes.
_loaded: list[ctypes.PyDLL] = []  # Only the first is used: it holds the threads and the memory.
_started: dict[int, Build] = {}  # By process, since a forked child cannot wait for its parent's.


def numpy_api() -> object:
    """The capsule with the table of NumPy's C functions. Its name is private, and may change."""
    with contextlib.suppress(ImportError, AttributeError):
        capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
        pointer = ctypes.c_void_p
        unpack = ctypes.PYFUNCTYPE(ctypes.POINTER(pointer), ctypes.py_object, pointer)
        table = unpack(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
        if ctypes.PYFUNCTYPE(ctypes.c_uint)(table[0])() == _NUMPY_ABI:
            return capsule
    raise CompilerError(f"the C interface of NumPy {np.__version__} is unknown: upgrade tostatic")


def start_support() -> None:
    """Have the compiler begin, if it has to. Any error is left for whoever needs the library."""
    if not _loaded and os.getpid() not in _started:
        with contextlib.suppress(CompilerError):
            build = Build(_UNIT)
            build.start()
            if _started.setdefault(os.getpid(), build) is not build:
                build.close()


def support() -> ctypes.PyDLL:
    if not _loaded:
        with _started.pop(os.getpid(), None) or Build(_UNIT) as build:
            _loaded.append(build.library())
    return _loaded[0]


@atexit.register
def _abandon() -> None:
    if build := _started.pop(os.getpid(), None):
        build.close()
