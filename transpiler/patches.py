"""Sees through functions that the user has replaced, as with `mock.patch("builtins.print")`.

The compiler is imported in the middle of the user's program, and such a patch may be in force then.
It must not get the meaning of the function that it replaces, nor must that function lose it.
"""

import builtins
import math
import sys
import time
from functools import partial
from types import FunctionType

import numpy as np

# Each namespace, with its contents when the user first asked for a decorator.
_ORIGINALS: list[tuple[dict[str, object], dict[str, object]]] = [
    (vars(each), dict(vars(each))) for each in (builtins, math, time, np, np.linalg)
]
_GENUINE = {"numpy", "scipy", "cupy", "cupyx", "tostatic", *sys.stdlib_module_names}


def original(function: object) -> object | None:
    """What our source means by a function that it names; None if that is out of reach."""
    if not _is_patch(function):
        return function
    for now, before in _ORIGINALS:
        for name, value in before.items():
            if now.get(name) is function and not _is_patch(value):
                return value
    return None


def _is_patch(function: object) -> bool:
    """A function is judged by its globals, which `functools.wraps` does not change."""
    if isinstance(function, FunctionType):
        return _package(function.__globals__.get("__name__")) not in _GENUINE
    return isinstance(function, partial) or _package(type(function).__module__) == "unittest"


def _package(module: object) -> str:
    return str(module).partition(".")[0]
