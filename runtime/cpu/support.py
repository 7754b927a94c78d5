"""The support library, which all programs use, and the C interface of NumPy that it calls."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import os
from typing import Any

import numpy as np

from .. import cache
from .libraries import CompilerError, Handle, open_library, setting

_NUMPY_ABI = 0x02000000  # That of NumPy 2, which cpython.h describes.
_loaded: list[ctypes.PyDLL] = []  # Only the first is used: it holds the threads and the memory.
_copies: dict[Handle, bytes] = {}  # Its file.


def capsule_name(capsule: object) -> bytes | None:
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    name: bytes | None = signature(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    return name


def capsule_address(capsule: object) -> int:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    unpack = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    return int(unpack(capsule, capsule_name(capsule)))


def function_table(capsule: object) -> Any:
    return ctypes.cast(capsule_address(capsule), ctypes.POINTER(ctypes.c_void_p))


def numpy_api() -> object:
    """The capsule with the table of NumPy's C functions. Its name is private, and may change."""
    with contextlib.suppress(ImportError, AttributeError):
        capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
        if ctypes.PYFUNCTYPE(ctypes.c_uint)(function_table(capsule)[0])() == _NUMPY_ABI:
            return capsule
    raise CompilerError(f"the C interface of NumPy {np.__version__} is unknown: upgrade tostatic")


def find_support() -> ctypes.PyDLL | None:
    """The support library, if this process or an earlier one has built it."""
    if not _loaded and (key := cache.read(_pointer(now := setting()))):
        library = open_library(cache.find(key.decode()))
        if library:
            _use(library, Handle(key.decode(), now))
    return _loaded[0] if _loaded else None


@functools.cache
def support_function(name: str, object_count: int) -> Any:
    """One that takes the address of a table and so many Python objects, and gives an object."""
    operands = [ctypes.py_object] * object_count
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *operands)((name, _loaded[0]))


def keep_support(library: ctypes.PyDLL, handle: Handle | None) -> None:
    _use(library, handle)
    share_support()


def _use(library: ctypes.PyDLL, handle: Handle | None) -> None:
    _loaded.append(library)
    if handle and (content := cache.library(handle.key)):
        _copies[handle] = content


def share_support() -> None:
    """Put the library back if the cache has been emptied or moved, for later processes."""
    for (key, made_in, _), content in [*_copies.items()]:
        if not cache.read(_pointer(made_in)) or not cache.find(key):
            cache.store(key, content)
            cache.write(_pointer(made_in), key.encode())


def _pointer(setting: str) -> str:
    """The entry of the cache that holds the key of the support library."""
    return cache.key_for(("support", setting))


def _after_fork() -> None:
    if _loaded:
        _loaded[0].ts_after_fork()


os.register_at_fork(after_in_child=_after_fork)
