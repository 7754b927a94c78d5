"""The names of the objects that belong to tostatic, to Python and to libraries."""

from __future__ import annotations

import sys
import types
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.runtime.lazy import import_module
from ..calltime.origins import is_foreign, is_installed, is_standard
from ..calltime.trust import is_trusted

Name = tuple[str, str]  # A module, and a dotted path in it.

_UFUNC_MODULES = (
    *("numpy", "numpy._core.umath", "numpy.linalg._umath_linalg", "numpy.fft._pocketfft_umath"),
    *("scipy.special", "scipy.special._ufuncs"),
)
# Classes such as `function`, which `builtins` does not hold.
_TYPES = {id(getattr(types, name)): name for name in types.__all__ if name.endswith("Type")}
_CALLABLES = ("cython_function_or_method", "fused_cython_function", "_Function")  # As in SciPy.
_VERSIONED = ("scipy", "cupy")  # NumPy's version is in every key.


def is_library(module: object) -> bool:
    """Whether a module, given by its name, is one that the user does not edit between runs."""
    if not isinstance(module, str):
        return False
    if is_trusted(module) or module in sys.builtin_module_names:
        return True
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    if is_foreign(package):  # The user may have a `tables.py` too.
        return is_installed(file)
    return package in sys.stdlib_module_names and is_standard(file)


def versions() -> dict[str, object]:
    """Of the optional libraries that have been imported, and whose behaviour programs build in."""
    loaded = (name for name in _VERSIONED if name in sys.modules)
    return {name: getattr(sys.modules[name], "__version__", None) for name in loaded}


def name_of(value: Any) -> Name | None:
    """Where a module, its dict, a class, a function or one of a kind can be found again."""
    return next((name for name in _candidates(value) if _loaded(*name) is value), None)


def _candidates(value: Any) -> Iterator[Name]:
    cls = type(value)
    if isinstance(value, ModuleType):
        yield value.__name__, ""
    elif cls is dict:
        yield value.get("__name__"), "__dict__"
    elif id(value) in _TYPES:
        yield "types", _TYPES[id(value)]
    elif cls is np.ufunc:
        yield from ((module, value.__name__) for module in _UFUNC_MODULES)
    elif isinstance(value, type) or cls.__name__ in _CALLABLES or is_library(cls.__module__):
        module = getattr(value, "__module__", None) or cls.__module__
        if isinstance(path := getattr(value, "__qualname__", None), str):
            yield module, path
        if is_library(module) and module in sys.modules:
            held = [*vars(sys.modules[module]).items()]
            yield from ((module, key) for key, each in held if each is value)


def _loaded(module: object, path: str) -> object:
    found = sys.modules.get(module) if isinstance(module, str) else None
    for key in path.split(".") if path else ():
        found = getattr(found, key, None)
    return found


def find(module: str, path: str) -> Any:
    """The object of a library that has this name."""
    found = import_module(module)
    for key in path.split(".") if path else ():
        found = getattr(found, key)
    return found
