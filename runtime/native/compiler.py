"""Finds the C compiler, and turns source text into a loaded library."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache as memoize
from pathlib import Path
from typing import NamedTuple

from . import cache

SOURCES = Path(__file__).parent  # The headers that generated code includes, and the support code.

# The first three are what makes arithmetic agree with NumPy's.
_FLAGS = (
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-fno-trapping-math", "-fPIC", "-pipe", "-w"),
)
_LINK: tuple[str, ...] = ("-shared", "-lm", "-pthread")
_LINK += ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()
_GCC_FLAGS = (
    *("-fvect-cost-model=dynamic", "-fexpensive-optimizations", "-ftree-loop-distribute-patterns"),
    "-fno-tree-sink",  # A call that has sunk into a branch is no longer vectorised,
    *(f"-fno-builtin-{name}" for name in ("sin", "cos", "sinf", "cosf")),  # nor is a `sincos`.
    "--param=vect-max-peeling-for-alignment=0",  # Or rounding could depend on addresses.
)
_GCC_QUICK = ("-O1", "-fno-thread-jumps")  # Threading would turn selects into real branches.


class Unit(NamedTuple):
    """Text for one run of the compiler."""

    text: str
    quick: bool = False  # It gains nothing from gcc's slower passes.


class _Tuning(NamedTuple):
    flags: tuple[str, ...] = ()
    quick: tuple[str, ...] = ("-O2",)
    libraries: tuple[str, ...] = ()


class CompilerError(RuntimeError):
    """The C compiler could not build a program."""


class NoCompiler(CompilerError):
    """There is no C compiler."""


def find_compiler() -> tuple[str, ...]:
    """The command that compiles C."""
    if chosen := os.environ.get("CC", "").strip():
        with contextlib.suppress(ValueError):
            name, *options = shlex.split(chosen)
            if path := shutil.which(name):
                return (os.path.abspath(path), *options)
        raise NoCompiler(f"the C compiler `{chosen}`, which CC names, was not found")
    for name in ("gcc", "cc", "clang"):
        if path := shutil.which(name):
            return (path,)
    if importlib.util.find_spec("ziglang"):
        return (sys.executable, "-m", "ziglang", "cc")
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


@memoize
def _environment() -> str:
    """What a library depends on besides its source and its compiler."""
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            cpu = next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        cpu = platform.node()
    files = [path.read_bytes() for path in sorted(SOURCES.glob("*.[ch]"))]
    described = (_FLAGS, _LINK, _tunings(), cpu, platform.machine(), sys.platform, files)
    return hashlib.sha256(repr(described).encode()).hexdigest()


class Build(contextlib.ExitStack):
    """A library that is taken from the cache, or else compiled while the caller does other work."""

    def __init__(self, *units: Unit) -> None:
        super().__init__()
        self._units, self._compiler = units, find_compiler()
        self._tunings = list(_tunings())
        status = os.stat(self._compiler[0])
        described = (units, self._compiler, status.st_size, status.st_mtime, _environment())
        self._key = hashlib.sha256(repr(described).encode()).hexdigest()[:40]
        self._loaded = _load_cached(cache.find(self._key))
        self._running: list[subprocess.Popen[str]] = []

    def start(self) -> None:
        if self._loaded is not None or self._running:
            return
        tuning, alone = self._tunings[0], len(self._units) == 1
        with self._reporting():
            self._work = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tostatic-")))
            for number, unit in enumerate(self._units):
                path = self._work / f"{number}.c"
                path.write_text(unit.text, encoding="utf-8")
                flags = [*_FLAGS, *(tuning.quick if unit.quick else ["-O2"]), *tuning.flags]
                output = self._linking() if alone else ["-c", "-o", f"{path}.o"]
                self._spawn([*flags, f"-I{SOURCES}", str(path), *output])

    def _linking(self) -> list[str]:
        return ["-o", str(self._work / "program.so"), *self._tunings[0].libraries, *_LINK]

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            compiler = shlex.join(self._compiler)
            raise CompilerError(f"could not build with `{compiler}`: {error}") from error

    def _spawn(self, arguments: Sequence[str]) -> None:
        process = subprocess.Popen(
            [*self._compiler, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._running.append(self.enter_context(process))
        self.callback(process.kill)

    def _wait(self) -> str | None:
        """How the running compilers failed, if they did."""
        running, self._running = self._running, []
        reports = [(process.communicate()[0], process.returncode) for process in running]
        return next(
            (f"status {status}:\n{text[:2000]}" for text, status in reports if status), None
        )

    def library(self) -> ctypes.PyDLL:
        while self._loaded is None:
            self.start()
            with self._reporting():
                failure = self._wait()
                if not failure and len(self._units) > 1:
                    self._spawn([*map(str, sorted(self._work.glob("*.o"))), *self._linking()])
                    failure = self._wait()
                if not failure:
                    built = self._work / "program.so"
                    stored = cache.store(self._key, built.read_bytes())
                    self._loaded = _load_cached(stored) or ctypes.PyDLL(str(built))
            del self._tunings[0]
            if failure and not self._tunings:
                compiler = shlex.join(self._compiler)
                raise CompilerError(f"the C compiler `{compiler}` failed with {failure}")
        return self._loaded


def _load_cached(path: Path | None) -> ctypes.PyDLL | None:
    try:
        return ctypes.PyDLL(str(path)) if path else None
    except OSError:
        return None
