"""Keeps the user's patches, such as `mock.patch("numpy.sum")`, out of the compiler's tables.

The compiler is imported in the middle of the user's program, when one may be in force. The patch
must not get the meaning of the function that it replaces, nor must that function lose it.
"""

import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from types import FunctionType

_WATCHED = """builtins math cmath time operator itertools functools collections copy warnings heapq
    bisect random statistics numpy numpy.linalg numpy.fft numpy.random""".split()
_GENUINE = {"numpy", "scipy", "cupy", "cupyx", "tostatic", *sys.stdlib_module_names}

_originals: dict[str, dict[str, object]] = {}


def note_originals() -> None:
    """Of those watched modules that have been imported by now."""
    for name in _WATCHED:
        if name in sys.modules and name not in _originals:
            _originals[name] = dict(vars(sys.modules[name]))


@contextlib.contextmanager
def lifted() -> Iterator[None]:
    """Put the noted functions and classes back for the time of an import."""
    patches = [
        (space, name, original, space[name])
        for module, noted in _originals.items()
        if (space := getattr(sys.modules.get(module), "__dict__", None))
        for name, original in noted.items()
        if space.get(name, original) is not original
        if callable(original) and not (name.startswith("_") or is_patch(original))
    ]
    try:
        for space, name, original, _ in patches:
            space[name] = original
        yield
    finally:
        for space, name, original, patch in patches:
            if space.get(name) is original:
                space[name] = patch


def replaced_by(patch: object, module: str, name: str) -> object:
    """What the patch has replaced, if that has been noted; else the patch."""
    return _originals.get(module, {}).get(name, patch)


def is_patch(function: object) -> bool:
    """Whether it is the user's, or a mock. `functools.wraps` does not change the globals."""
    if isinstance(function, FunctionType):
        return _package(function.__globals__.get("__name__")) not in _GENUINE
    return isinstance(function, partial) or _package(type(function).__module__) == "unittest"


def _package(module: object) -> str:
    return str(module).partition(".")[0]
