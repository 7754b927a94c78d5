"""The library that all programs share. It is built once, while the first program is prepared."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os

from .compiler import Build, CompilerError, Unit

_UNIT = Unit('#include "support.c"\n', quick=True)
_loaded: list[ctypes.PyDLL] = []  # Only the first is used: it holds the threads and the memory.
_started: dict[int, Build] = {}  # By process, since a forked child cannot wait for its parent's.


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
