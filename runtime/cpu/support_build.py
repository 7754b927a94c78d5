"""Builds the support library on another core, while the first program is recorded."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from typing import TYPE_CHECKING

from ..lazy import LazyModule
from .compiler import Build, Unit
from .libraries import CompilerError
from .support import find_support, keep_support, share_support

if TYPE_CHECKING:
    from . import generator_layouts
else:
    generator_layouts = LazyModule("tostatic.runtime.cpu.generator_layouts")

_started: dict[int, Build] = {}  # By process, since a forked child cannot wait for its parent's.


def _support_unit() -> Unit:
    """A small program's first call waits for this, and `-Og` compiles it quicker than `-O1`."""
    macros = {
        "TS_OBJECT_BYTES": object.__basicsize__,
        "TS_FREE_THREADED": int("t" in getattr(sys, "abiflags", "")),
        **generator_layouts.layout_macros(),
    }
    lines = [f"#define {name} {value}\n" for name, value in macros.items()]
    return Unit("".join(lines) + '#include "support.c"\n', quick=True, flags=("-Og", "-fno-plt"))


def start_support() -> None:
    """Have the compiler begin, if it has to. Any error is left for whoever needs the library."""
    if os.getpid() not in _started and not find_support():
        with contextlib.suppress(CompilerError):
            build = Build(_support_unit())
            build.start()
            if _started.setdefault(os.getpid(), build) is not build:
                build.close()


def finish_support() -> None:
    started = _started.pop(os.getpid(), None)
    if started or not find_support():
        with started or Build(_support_unit()) as build:
            keep_support(build.library(), build.handle())
    else:
        share_support()


@atexit.register
def _abandon() -> None:
    if build := _started.pop(os.getpid(), None):
        build.close()
