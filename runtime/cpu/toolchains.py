"""Finds the C compilers, and the flags to try with each."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import os
import platform
import shlex
import sys
from collections.abc import Iterator
from functools import cache as memoize
from pathlib import Path
from typing import Any

import numpy as np

from tostatic.program.quick_tuple import NamedTuple
from .. import cache
from .libraries import COMPILER_NAMES, NoCompiler, platform_key, stamp, which

# The first three are what makes arithmetic agree with NumPy's.
FLAGS = (
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-fno-trapping-math", "-fPIC", "-pipe", "-w"),
)
# NumPy's routines for random draws. Only a program that calls them gets a copy.
NUMPYS_DRAWS = tuple(map(str, Path(np.__file__).parent.glob("random/lib/libnpyrandom.a")))
LINK: tuple[str, ...] = (*NUMPYS_DRAWS, "-shared", "-lm", "-pthread")
LINK += ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()
_GCC_FLAGS = (
    *("-fvect-cost-model=dynamic", "-fexpensive-optimizations", "-ftree-loop-distribute-patterns"),
    "-fno-tree-sink",  # A call that has sunk into a branch is no longer vectorised,
    *(f"-fno-builtin-{name}" for name in ("sin", "cos", "sinf", "cosf")),  # nor is a `sincos`.
    "-ffunction-sections",
    "--param=vect-max-peeling-for-alignment=0",  # Or rounding could depend on addresses.
)
# A cached object may hold kernels of another program, which the linker can drop.
_GCC_LINK = ("-fno-use-linker-plugin", *["-Wl,--gc-sections"] * (sys.platform == "linux"))
_GCC_QUICK = ("-O1", "-fno-thread-jumps")  # Threading would turn selects into real branches.

broken: set[tuple[str, ...]] = set()  # Compilers that have failed here, where another has not.


class Tuning(NamedTuple):
    flags: tuple[str, ...] = ()
    quick: tuple[str, ...] = ("-O2",)
    linking: tuple[str, ...] = ()


class Toolchain(NamedTuple):
    """One way to build a library: a compiler, and the flags that tune it."""

    compiler: tuple[str, ...]
    tuning: Tuning

    def key(self, content: object) -> str:
        """The cache's name for something that has come of this toolchain."""
        return cache.key_for((content, self, stamp(self.compiler[0]), platform_key()))

    def plain(self) -> tuple[object, ...]:
        """As `marshal` can store it."""
        return self.compiler, tuple(self.tuning)

    @staticmethod
    def of(plain: tuple[Any, ...]) -> Toolchain:
        return Toolchain(plain[0], Tuning(*plain[1]))


def _compilers() -> Iterator[tuple[str, ...]]:
    """The commands that may compile C, the best first."""
    if chosen := os.environ.get("CC", "").strip():
        with contextlib.suppress(ValueError):
            name, *options = shlex.split(chosen)
            if path := which(name):
                yield (path, *options)
                return
        raise NoCompiler(f"the C compiler `{chosen}`, which CC names, was not found")
    yield from ((path,) for path in map(which, COMPILER_NAMES) if path)
    if importlib.util.find_spec("ziglang"):
        yield (sys.executable, "-m", "ziglang", "cc")


def find_compiler() -> tuple[str, ...]:
    """The command that is tried first."""
    for compiler in _compilers():
        return compiler
    raise NoCompiler(
        "no C compiler was found: install gcc or clang, name one in CC, "
        "or run `pip install tostatic[compiler]`"
    )


@memoize
def _tunings() -> tuple[Tuning, ...]:
    """What to try, the best first. A compiler that lacks a flag says so at once."""
    common: tuple[str, ...] = ("-fopenmp-simd",)
    best = Tuning(_GCC_FLAGS, _GCC_QUICK, _GCC_LINK)
    if platform.machine() == "x86_64":
        common += ("-march=native", "-mprefer-vector-width=512")
        with contextlib.suppress(OSError):
            version = 35 if hasattr(ctypes.CDLL("libmvec.so.1"), "_ZGVdN4v_tanh") else 22
            flags = (*_GCC_FLAGS, f"-DTS_LIBMVEC={version}")
            best = Tuning(flags, _GCC_QUICK, (*_GCC_LINK, "-l:libmvec.so.1"))
    return best._replace(flags=common + best.flags), Tuning(common), Tuning()


def toolchains() -> Iterator[Toolchain]:
    """What to try, in order."""
    find_compiler()  # It raises if there is none.
    working = (compiler for compiler in _compilers() if compiler not in broken)
    each = (Toolchain(compiler, tuning) for compiler in working for tuning in _tunings())
    return (toolchain for toolchain in each if not cache.read(toolchain.key("refused")))
