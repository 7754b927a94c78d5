"""The support library, which all programs use. It is built while the first one is recorded."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import importlib
import os
import random
import struct
import sys
from typing import Any

import numpy as np

from .compiler import Build, CompilerError, Unit

_NUMPY_ABI = 0x02000000  # That of NumPy 2, which cpython.h describes.
_loaded: list[ctypes.PyDLL] = []  # Only the first is used: it holds the threads and the memory.
_started: dict[int, Build] = {}  # By process, since a forked child cannot wait for its parent's.


def _unit() -> Unit:
    macros = {
        "TS_OBJECT_BYTES": object.__basicsize__,
        "TS_FREE_THREADED": int("t" in getattr(sys, "abiflags", "")),
        "TS_SPARE_OFFSET": _spare_offset(),
        "TS_TWISTER_OFFSET": _twister_offset(),
        "TS_KNOWS_TWISTER": int(_knows_twister()),
        "TS_KNOWS_PCG": int(_knows_pcg()),
    }
    lines = [f"#define {name} {value}\n" for name, value in macros.items()]
    return Unit("".join(lines) + '#include "support.c"\n', quick=True)


def _offset(owner: object, field: bytes) -> int:
    """Where an object keeps a private field of a known value. With 0, Python makes its draws."""
    return max(ctypes.string_at(id(owner), type(owner).__basicsize__).find(field), 0)


def _spare_offset() -> int:
    generator = np.random.RandomState(0)
    generator.standard_normal()
    state = generator.get_state(legacy=False)
    return _offset(generator, struct.pack("id", state["has_gauss"], state["gauss"]))


def _twister_offset() -> int:
    generator = random.Random(0)
    *words, position = generator.getstate()[1]
    return _offset(generator, struct.pack(f"i{len(words)}I", position, *words))


def _knows_twister() -> bool:
    """Whether the state of NumPy's `MT19937` is its words, and then the position among them."""
    bits = np.random.MT19937(0)
    state = bits.state["state"]
    expected = state["key"].tobytes() + struct.pack("i", state["pos"])
    return _offset(bits, expected) == int(bits.ctypes.state_address) - id(bits)


def _knows_pcg() -> bool:
    """Whether the state of NumPy's `PCG64` is a `ts_pcg`."""
    bits = np.random.PCG64(0)
    np.random.Generator(bits).integers(2)  # That leaves half a word.
    state = bits.state
    stream = b"".join(state["state"][key].to_bytes(16, sys.byteorder) for key in ("state", "inc"))
    head = struct.pack("PiI", id(bits) + _offset(bits, stream), 1, state["uinteger"])
    return _offset(bits, head) == int(bits.ctypes.state_address) - id(bits)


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


def start_support() -> None:
    """Have the compiler begin, if it has to. Any error is left for whoever needs the library."""
    if not _loaded and os.getpid() not in _started:
        with contextlib.suppress(CompilerError):
            build = Build(_unit())
            build.start()
            if _started.setdefault(os.getpid(), build) is not build:
                build.close()


def support() -> ctypes.PyDLL:
    if not _loaded:
        with _started.pop(os.getpid(), None) or Build(_unit()) as build:
            _loaded.append(build.library())
    return _loaded[0]


def _after_fork() -> None:
    if _loaded:
        _loaded[0].ts_after_fork()


os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _abandon() -> None:
    if build := _started.pop(os.getpid(), None):
        build.close()
