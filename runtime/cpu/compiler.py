"""Turns source text into a loaded library, and compiles only what the cache lacks."""

from __future__ import annotations

import contextlib
import ctypes
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tostatic.program.quick_tuple import NamedTuple
from .. import cache
from ..forks import NO_FORK
from .cores import thread_count
from .libraries import INCLUDE_PATH, CompilerError, Handle, open_library, setting
from .toolchains import FLAGS, LINK, Toolchain, Tuning, broken, find_compiler, toolchains

# How gcc, clang and zig say that they lack a flag.
_REFUSAL = re.compile(r"error: (unknown|unrecognized|unsupported) [a-z -]*(option|argument)", re.I)
_WORTH_A_PROCESS = 5000  # Characters.

HIDDEN = '__attribute__((visibility("hidden")))'
WEAK = f"__attribute__((weak)) {HIDDEN}"  # Two cached objects may hold the same function.


class Unit(NamedTuple):
    """Text for one run of the compiler."""

    text: str
    quick: bool = False  # It gains nothing from gcc's slower passes.
    flags: tuple[str, ...] = ()


class Pool(NamedTuple):
    """Functions that are cached one by one, though those that are missing are compiled together."""

    head: str  # What a unit with any of them begins with.
    functions: Mapping[str, str]  # The text of each, by a name that stands for its code.
    quick: bool

    def units(self, names: Sequence[str], processes: int) -> list[tuple[Unit, list[str]]]:
        """These functions in up to so many units of similar size, each with the names in it."""
        sizes = {name: len(self.functions[name]) for name in names}
        groups = balanced(sizes, min(processes, 1 + sum(sizes.values()) // _WORTH_A_PROCESS))
        texts = ("\n".join([self.head, *map(self.functions.__getitem__, g), ""]) for g in groups)
        return [(Unit(text, self.quick), group) for text, group in zip(texts, groups, strict=True)]


def balanced(sizes: Mapping[str, int], count: int) -> list[list[str]]:
    """The keys in up to `count` groups of similar size."""
    groups: list[list[str]] = [[] for _ in range(min(count, len(sizes)))]
    totals = [0] * len(groups)
    for key in sorted(sizes, key=sizes.__getitem__, reverse=True):
        least = totals.index(min(totals))
        groups[least].append(key)
        totals[least] += sizes[key]
    return groups


class Build(contextlib.ExitStack):
    """A library that is taken from the cache, or else compiled while the caller does other work.

    It is cached under the toolchain that made it, so the next process tries the better ones again.
    Only that a compiler lacks the flags of a toolchain is remembered.
    """

    def __init__(
        self, *units: Unit, pools: Sequence[Pool] = (), only: Toolchain | None = None
    ) -> None:
        super().__init__()
        self._units, self._pools = units, pools
        self._toolchains = iter([only]) if only else toolchains()
        self._failed: set[tuple[str, ...]] = set()  # The compilers that have failed to build it.
        self._running: list[subprocess.Popen[str]] = []
        self._failure = ""  # The first that is no mere refusal of a flag.
        # Whether the next process would end with this toolchain too.
        self._is_best = not only and find_compiler() not in broken
        self._take_next_toolchain()
        self.is_cached = self._loaded is not None

    def _take_next_toolchain(self) -> None:
        toolchain = next(self._toolchains, None)
        if toolchain is None:
            raise CompilerError(self._failure or "no C compiler works")
        self.toolchain = toolchain
        self._key = self.key_of(self._units, self._pools)
        self._loaded = open_library(cache.find(self._key))

    def key_of(self, units: Sequence[Unit], pools: Sequence[Pool]) -> str:
        """The key of the library that the present toolchain would make of these."""
        return self.toolchain.key((units, [[*pool.functions] for pool in pools]))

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
        broken.update(self._failed - {self.toolchain.compiler})
        return self._loaded

    def handle(self) -> Handle | None:
        """By which a later process finds the library. None if that should try for a better one."""
        return Handle(self._key, setting()) if self._is_best else None

    def _recover(self, error: Exception) -> None:
        """The first failure may be a chance crash, so that toolchain is tried once more."""
        failure = f"the C compiler `{shlex.join(self.toolchain.compiler)}` failed: {error}"
        self._failed.add(self.toolchain.compiler)
        if _REFUSAL.search(failure) and self.toolchain.tuning != Tuning():
            cache.write(self.toolchain.key("refused"), b"refused")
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
        self._objects: list[Path] = []
        self._new: dict[Path, list[str]] = {}  # The objects to cache, with the functions in each.
        jobs: list[tuple[Unit, list[str]]] = [(unit, []) for unit in self._units]
        for pool in self._pools:
            jobs += pool.units(self._fetch(pool.functions), thread_count())
        self._links_at_once = len(jobs) == 1 and not self._objects
        tuning, running = self.toolchain.tuning, []
        for number, (unit, names) in enumerate(jobs):
            path, made = self._work / f"{number}.c", self._work / f"{number}.o"
            path.write_text(unit.text, encoding="utf-8")
            self._objects.append(made)
            self._new |= {made: names} if names else {}
            flags = [*FLAGS, *(tuning.quick if unit.quick else ["-O2"]), *tuning.flags, *unit.flags]
            flags += [f"-I{folder}" for folder in INCLUDE_PATH]
            output = self._linking() if self._links_at_once else ["-c", "-o", str(made)]
            running.append(self._spawn([*flags, str(path), *output]))
        return running

    def _fetch(self, names: Iterable[str]) -> list[str]:
        """Take the objects that hold these functions from the cache. Gives those that it lacks."""
        missing, prefix = [], self.toolchain.key("function")
        for name in names:
            key = (cache.read(cache.key_for((prefix, name))) or b"").decode()
            if (path := self._work / f"{key}.o") in self._objects:
                continue
            if content := cache.read(key) if key else None:
                path.write_bytes(content)
                self._objects.append(path)
            else:
                missing.append(name)
        return missing

    def _keep_objects(self) -> None:
        prefix = self.toolchain.key("function")
        for path, names in self._new.items():
            key = cache.key_for((prefix, names))
            cache.write(key, path.read_bytes())
            for name in names:
                cache.write(cache.key_for((prefix, name)), key.encode())

    def _linking(self) -> list[str]:
        return ["-o", str(self._work / "program.so"), *self.toolchain.tuning.linking, *LINK]

    def _finish(self) -> ctypes.PyDLL:
        running, self._running = self._running or self._compile(), []
        _wait(running)
        if not self._links_at_once:
            _wait([self._spawn([*map(str, self._objects), *self._linking()])])
        built = self._work / "program.so"
        library = open_library(cache.store(self._key, built.read_bytes()))
        library = library or ctypes.PyDLL(str(built))
        self._keep_objects()  # Only now are they known to be sound.
        return library

    def _spawn(self, arguments: Sequence[str]) -> subprocess.Popen[str]:
        with NO_FORK:  # A child that inherited the pipes would keep them open, and us waiting.
            process = subprocess.Popen(
                [*self.toolchain.compiler, *arguments],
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
