"""Builds a program's library, and the support library while the first program is recorded."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys

from tostatic.program.program import Program
from ..boundary import Executable, Stats
from ..loops import schedule
from .artifact import Artifact, CText
from .compiler import Build, Unit
from .cores import thread_count
from .emit.program import emit_c
from .executor import bind
from .generator_layouts import layout_macros
from .libraries import CompilerError, Handle
from .support import find_support, keep_support
from .units import split

_started: dict[int, Build] = {}  # By process, since a forked child cannot wait for its parent's.


def c_source(program: Program) -> str:
    """The C text of a program. It includes headers from the `csrc` folders."""
    return str(emit_c(schedule(program)))


def load(artifact: Artifact, stats: Stats) -> tuple[Executable, Handle | None]:
    """The handle is for `executor.restore`. Raises `CompilerError` if the C cannot be built."""
    library, handle = build_library(artifact.text)
    return bind(artifact.tables, library.ts_program, stats), handle


def build_library(text: CText) -> tuple[ctypes.PyDLL, Handle | None]:
    start_support()
    with Build(*split(text, thread_count())) as build:
        library = build.library()
    finish_support()
    return library, build.handle()


def _support_unit() -> Unit:
    macros = {
        "TS_OBJECT_BYTES": object.__basicsize__,
        "TS_FREE_THREADED": int("t" in getattr(sys, "abiflags", "")),
        **layout_macros(),
    }
    lines = [f"#define {name} {value}\n" for name, value in macros.items()]
    return Unit("".join(lines) + '#include "support.c"\n', quick=True)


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


@atexit.register
def _abandon() -> None:
    if build := _started.pop(os.getpid(), None):
        build.close()
