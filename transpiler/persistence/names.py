"""The names of the objects that belong to tostatic, to Python and to libraries."""

from __future__ import annotations

import sys
import types
from types import ModuleType
from typing import Any

import numpy as np

from tostatic.runtime.lazy import import_module
from ..calltime.origins import is_foreign, is_standard
from ..calltime.trust import is_trusted

Name = tuple[str, str]  # A module, and a dotted path in it.

_UFUNC_MODULES = (
    *("numpy", "numpy._core.umath", "numpy.linalg._umath_linalg", "numpy.fft._pocketfft_umath"),
    *("scipy.special", "scipy.special._ufuncs"),
)
# Classes such as `function`, which `builtins` does not hold.
_TYPES = {id(getattr(types, name)): name for name in types.__all__ if name.endswith("Type")}
_VERSIONED = ("scipy", "cupy")  # NumPy's version is in every key.


def is_library(module: object) -> bool:
    """Whether a module, given by its name, is one that the user does not edit between runs."""
    if not isinstance(module, str):
        return False
    if is_trusted(module) or is_foreign(module) or module in sys.builtin_module_names:
        return True
    is_listed = module.partition(".")[0] in sys.stdlib_module_names
    return is_listed and is_standard(getattr(sys.modules.get(module), "__file__", None) or "")


def versions() -> dict[str, object]:
    """Of the optional libraries that have been imported, and whose behaviour programs build in."""
    loaded = (name for name in _VERSIONED if name in sys.modules)
    return {name: getattr(sys.modules[name], "__version__", None) for name in loaded}


def name_of(value: Any) -> Name | None:
    """Where a module, its dict, a class, a function or one of a kind can be found again."""
    if isinstance(value, ModuleType):
        names = [(value.__name__, "")]
    elif type(value) is dict:
        names = [(value.get("__name__"), "__dict__")]  # type: ignore[list-item]
    elif isinstance(value, type) and id(value) in _TYPES:
        names = [("types", _TYPES[id(value)])]
    elif isinstance(value, np.ufunc):
        names = [(module, value.__name__) for module in _UFUNC_MODULES]
    elif isinstance(value, type) or is_library(type(value).__module__) or _is_cython(value):
        module = getattr(value, "__module__", None) or type(value).__module__
        path = getattr(value, "__qualname__", None)
        names = [(module, path)] if isinstance(path, str) else []
        names = names or [(module, key) for key in _keys_of(value, module)]
    else:
        names = []
    return next((name for name in names if _loaded(*name) is value), None)


def _is_cython(value: object) -> bool:
    return type(value).__name__ in ("cython_function_or_method", "fused_cython_function")


def _keys_of(value: object, module: str) -> list[str]:
    found = vars(sys.modules[module]) if module in sys.modules else {}
    return [key for key, each in [*found.items()] if each is value]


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
