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
from collections.abc import Sequence
from functools import cache as memoize
from pathlib import Path

from . import cache

SOURCES = Path(__file__).parent  # The headers that generated code includes, and the support code.

# The first three are what makes arithmetic agree with NumPy's.
_FLAGS = (
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"),
    *("-fno-math-errno", "-fno-trapping-math", "-O2", "-fPIC", "-shared", "-pipe", "-w"),
    *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()),
)
_GCC_FLAGS = (
    "-fvect-cost-model=dynamic",
    "-fno-tree-sink",  # A call that has sunk into a branch is no longer vectorised,
    *(f"-fno-builtin-{name}" for name in ("sin", "cos", "sinf", "cosf")),  # nor is a `sincos`.
    "--param=vect-max-peeling-for-alignment=0",  # Or rounding could depend on addresses.
)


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
def _vector_math() -> tuple[str, ...]:
    try:
        library = ctypes.CDLL("libmvec.so.1")
    except OSError:
        return ()
    version = 35 if hasattr(library, "_ZGVdN4v_tanh") else 22
    return (f"-DTS_LIBMVEC={version}", "-l:libmvec.so.1")


@memoize
def _tunings() -> tuple[tuple[str, ...], ...]:
    """Flags to try, the best first. A compiler that lacks one says so at once."""
    if platform.machine() != "x86_64":
        return ("-fopenmp-simd", *_GCC_FLAGS), ("-fopenmp-simd",), ()
    common = ("-fopenmp-simd", "-march=native", "-mprefer-vector-width=512")
    return (*common, *_GCC_FLAGS, *_vector_math()), common, ()


@memoize
def _environment() -> str:
    """What a library depends on besides its source and its compiler."""
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            cpu = next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        cpu = platform.node()
    files = [path.read_bytes() for path in sorted(SOURCES.glob("*.[ch]"))]
    described = (_FLAGS, _tunings(), cpu, platform.machine(), sys.platform, files)
    return hashlib.sha256(repr(described).encode()).hexdigest()


class Build(contextlib.ExitStack):
    """A library that is taken from the cache, or else compiled while the caller does other work."""

    def __init__(self, source: str, tuned: bool = True) -> None:
        super().__init__()
        self._source, self._compiler = source, find_compiler()
        self._tunings = list(_tunings()) if tuned else [("-O1", "-pthread")]
        status = os.stat(self._compiler[0])
        described = (source, self._compiler, status.st_size, status.st_mtime, _environment())
        self._key = hashlib.sha256(repr(described).encode()).hexdigest()[:40]
        self._loaded = _load_cached(cache.find(self._key))
        self._running: subprocess.Popen[str] | None = None

    def start(self) -> None:
        if self._loaded is not None or self._running is not None:
            return
        try:
            work = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tostatic-")))
            (work / "program.c").write_text(self._source, encoding="utf-8")
            self._output = work / "program.so"
            self._running = self._spawn(work, self._tunings.pop(0))
        except OSError as error:
            raise CompilerError(f"could not run `{shlex.join(self._compiler)}`: {error}") from error

    def _spawn(self, work: Path, tuning: Sequence[str]) -> subprocess.Popen[str]:
        files = [f"-I{SOURCES}", str(work / "program.c"), "-o", str(self._output)]
        process = subprocess.Popen(
            [*self._compiler, *_FLAGS, *files, *tuning, "-lm"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def library(self) -> ctypes.PyDLL:
        while self._loaded is None:
            self.start()
            assert self._running is not None
            process, self._running = self._running, None
            report, _ = process.communicate()
            if process.returncode == 0:
                self._loaded = self._load_built()
            elif not self._tunings:
                raise CompilerError(
                    f"the C compiler `{shlex.join(self._compiler)}` failed "
                    f"with status {process.returncode}:\n{report[:2000]}"
                )
        return self._loaded

    def _load_built(self) -> ctypes.PyDLL:
        try:
            stored = cache.store(self._key, self._output.read_bytes())
            return _load_cached(stored) or ctypes.PyDLL(str(self._output))
        except OSError as error:
            compiler = shlex.join(self._compiler)
            raise CompilerError(f"what `{compiler}` built cannot be loaded: {error}") from error


def _load_cached(path: Path | None) -> ctypes.PyDLL | None:
    try:
        return ctypes.PyDLL(str(path)) if path else None
    except OSError:
        return None
