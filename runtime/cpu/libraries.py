"""Finds a library that an earlier process has built, without any of the code that builds one."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from functools import cache as memoize

import numpy as np

from tostatic.program.quick_tuple import NamedTuple
from .. import cache

_HERE = os.path.dirname(__file__)
INCLUDE_PATH = (os.path.join(_HERE, "csrc"), os.path.join(_HERE, os.pardir, "codegen", "csrc"))
_BUILDERS = ("generator_layouts.py", "support_build.py", "toolchains.py", "units.py")
COMPILER_NAMES = ("gcc", "cc", "clang")  # The best first.


class CompilerError(RuntimeError):
    """A program could not be built as native code."""


class NoCompiler(CompilerError):
    """There is no C compiler."""


class Handle(NamedTuple):
    """Names a library in the cache."""

    key: str
    setting: str  # What `setting` gave in the process that built it.
    baseline: str = ""  # The key of a library to use until that is built, and of its source.


def open_library(path: str | os.PathLike[str] | None) -> ctypes.PyDLL | None:
    try:
        return ctypes.PyDLL(os.fspath(path)) if path else None
    except OSError:
        return None


def setting() -> str:
    """What a library depends on besides its C text: `platform_key`, and the choice of compiler."""
    chosen = os.environ.get("CC", "").strip()
    names = _words(chosen)[:1] if chosen else COMPILER_NAMES
    found = next(filter(None, map(which, names)), None)
    return cache.key_for((platform_key(), chosen, found and stamp(found)))


def _words(command: str) -> list[str]:
    if not set(command) & set("'\"\\"):
        return command.split()
    import shlex

    try:
        return shlex.split(command)
    except ValueError:
        return []


def which(name: str) -> str | None:
    """As `shutil.which`, whose module is slow to import."""
    for folder in [""] if os.sep in name else os.get_exec_path():
        path = os.path.join(folder, name)
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return os.path.abspath(path)
    return None


def stamp(path: str) -> tuple[str, int, int]:
    """What changes when a file is edited or replaced."""
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns


@memoize
def platform_key() -> str:
    """Stands for the processor, for Python and NumPy, and for our headers and compiler flags."""
    files = [os.path.join(each, name) for each in INCLUDE_PATH for name in sorted(os.listdir(each))]
    files += [os.path.join(_HERE, name) for name in _BUILDERS]
    python = sys.platform, sys.version, getattr(sys, "abiflags", "")
    numpy = np.__version__, stamp(np.__file__)
    return cache.key_for((processor(), python, numpy, [*map(stamp, files)]))


def processor() -> tuple[str, bytes]:
    try:
        with open("/proc/cpuinfo", "rb") as lines:
            features = next(line for line in lines if line.startswith((b"flags", b"Features")))
    except (OSError, StopIteration):
        features = os.fsencode(platform.node())
    return platform.machine(), features
