"""Finds the C compiler, and turns source text into a loaded library."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache as memoize
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import cache
from ..forks import NO_FORK
from .libraries import (
    COMPILER_NAMES,
    INCLUDE_PATH,
    CompilerError,
    Handle,
    NoCompiler,
    open_library,
    platform_key,
    setting,
    stamp,
    which,
)

# The first three are what makes arithmetic agree with NumPy's.
_FLAGS = (
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-fno-trapping-math", "-fPIC", "-pipe", "-w"),
)
# NumPy's routines for random draws. Only a program that calls them gets a copy.
NUMPYS_DRAWS = tuple(map(str, Path(np.__file__).parent.glob("random/lib/libnpyrandom.a")))
_LINK: tuple[str, ...] = (*NUMPYS_DRAWS, "-shared", "-lm", "-pthread")
_LINK += ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()
_GCC_FLAGS = (
    *("-fvect-cost-model=dynamic", "-fexpensive-optimizations", "-ftree-loop-distribute-patterns"),
    "-fno-tree-sink",  # A call that has sunk into a branch is no longer vectorised,
    *(f"-fno-builtin-{name}" for name in ("sin", "cos", "sinf", "cosf")),  # nor is a `sincos`.
    "--param=vect-max-peeling-for-alignment=0",  # Or rounding could depend on addresses.
)
_GCC_QUICK = ("-O1", "-fno-thread-jumps")  # Threading would turn selects into real branches.
# How gcc, clang and zig say that they lack a flag.
_REFUSAL = re.compile(r"error: (unknown|unrecognized|unsupported) [a-z -]*(option|argument)", re.I)

_broken: set[tuple[str, ...]] = set()  # Compilers that have failed here, where another has not.


class Unit(NamedTuple):
    """Text for one run of the compiler."""

    text: str
    quick: bool = False  # It gains nothing from gcc's slower passes.


class _Tuning(NamedTuple):
    flags: tuple[str, ...] = ()
    quick: tuple[str, ...] = ("-O2",)
    libraries: tuple[str, ...] = ()


class _Toolchain(NamedTuple):
    """One way to build a library: a compiler, and the flags that tune it."""

    compiler: tuple[str, ...]
    tuning: _Tuning

    def key(self, content: object) -> str:
        """The cache's name for something that has come of this toolchain."""
        return cache.key_for((content, self, stamp(self.compiler[0]), platform_key()))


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
def _tunings() -> tuple[_Tuning, ...]:
    """What to try, the best first. A compiler that lacks a flag says so at once."""
    common: tuple[str, ...] = ("-fopenmp-simd",)
    best = _Tuning(_GCC_FLAGS, _GCC_QUICK)
    if platform.machine() == "x86_64":
        common += ("-march=native", "-mprefer-vector-width=512")
        with contextlib.suppress(OSError):
            version = 35 if hasattr(ctypes.CDLL("libmvec.so.1"), "_ZGVdN4v_tanh") else 22
            flags = (*_GCC_FLAGS, f"-DTS_LIBMVEC={version}")
            best = _Tuning(flags, _GCC_QUICK, ("-l:libmvec.so.1",))
    return best._replace(flags=common + best.flags), _Tuning(common), _Tuning()


def _toolchains() -> Iterator[_Toolchain]:
    """What to try, in order."""
    find_compiler()  # It raises if there is none.
    working = (compiler for compiler in _compilers() if compiler not in _broken)
    toolchains = (_Toolchain(compiler, tuning) for compiler in working for tuning in _tunings())
    return (toolchain for toolchain in toolchains if not cache.read(toolchain.key("refused")))


class Build(contextlib.ExitStack):
    """A library that is taken from the cache, or else compiled while the caller does other work.

    It is cached under the toolchain that made it, so the next process tries the better ones again.
    Only that a compiler lacks the flags of a toolchain is remembered.
    """

    def __init__(self, *units: Unit) -> None:
        super().__init__()
        self._units, self._toolchains = units, _toolchains()
        self._failed: set[tuple[str, ...]] = set()  # The compilers that have failed to build it.
        self._running: list[subprocess.Popen[str]] = []
        self._failure = ""  # The first that is no mere refusal of a flag.
        self._is_best = not _broken  # Whether the next process would end with this toolchain too.
        self._take_next_toolchain()

    def _take_next_toolchain(self) -> None:
        toolchain = next(self._toolchains, None)
        if toolchain is None:
            raise CompilerError(self._failure or "no C compiler works")
        self._toolchain, self._key = toolchain, toolchain.key(self._units)
        self._loaded = open_library(cache.find(self._key))

    def start(self) -> None:
        """Have the compiler begin, if it has to. `library` reports any failure."""
        if self._loaded is None:
            with contextlib.suppress(OSError):
                self._running = self._compile()

    def library(self) -> ctypes.PyDLL:
        while self._loaded is None:
            try:
                self._loaded = self._finish()
            except (OSError, CompilerError) as error:
                self._recover(error)
        _broken.update(self._failed - {self._toolchain.compiler})
        return self._loaded

    def handle(self) -> Handle | None:
        """By which a later process finds the library. None if that should try for a better one."""
        return Handle(self._key, setting()) if self._is_best else None

    def _recover(self, error: Exception) -> None:
        """The first failure may be a chance crash, so that toolchain is tried once more."""
        failure = f"the C compiler `{shlex.join(self._toolchain.compiler)}` failed: {error}"
        self._failed.add(self._toolchain.compiler)
        if _REFUSAL.search(failure) and self._toolchain.tuning != _Tuning():
            cache.write(self._toolchain.key("refused"), b"refused")
        elif not self._failure:
            self._failure = failure
            return
        else:
            self._is_best = False
        self._take_next_toolchain()

    def _compile(self) -> list[subprocess.Popen[str]]:
        # A `TemporaryDirectory` would also be removed by a forked child, when that exits.
        with NO_FORK:
            self._work = Path(tempfile.mkdtemp(prefix="tostatic-"))
        self.callback(shutil.rmtree, self._work, ignore_errors=True)
        tuning, running = self._toolchain.tuning, []
        for number, unit in enumerate(self._units):
            path = self._work / f"{number}.c"
            path.write_text(unit.text, encoding="utf-8")
            flags = [*_FLAGS, *(tuning.quick if unit.quick else ["-O2"]), *tuning.flags]
            flags += [f"-I{folder}" for folder in INCLUDE_PATH]
            output = self._linking() if len(self._units) == 1 else ["-c", "-o", f"{path}.o"]
            running.append(self._spawn([*flags, str(path), *output]))
        return running

    def _linking(self) -> list[str]:
        return ["-o", str(self._work / "program.so"), *self._toolchain.tuning.libraries, *_LINK]

    def _finish(self) -> ctypes.PyDLL:
        running, self._running = self._running or self._compile(), []
        _wait(running)
        if len(self._units) > 1:
            _wait([self._spawn([*map(str, sorted(self._work.glob("*.o"))), *self._linking()])])
        built = self._work / "program.so"
        return open_library(cache.store(self._key, built.read_bytes())) or ctypes.PyDLL(str(built))

    def _spawn(self, arguments: Sequence[str]) -> subprocess.Popen[str]:
        with NO_FORK:  # A child that inherited the pipes would keep them open, and us waiting.
            process = subprocess.Popen(
                [*self._toolchain.compiler, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def _wait(running: Sequence[subprocess.Popen[str]]) -> None:
    for text, status in [(process.communicate()[0], process.returncode) for process in running]:
        if status:
            raise CompilerError(f"status {status}:\n{text[:2000]}")
