"""Library code for SciPy, which is optional: the module for `scipy.X` is loaded on first use."""

import functools
import importlib
import importlib.util
import sys
from types import ModuleType

import numpy as np

from tostatic.runtime.forks import NO_FORK


def module_for(value: object, package: str) -> ModuleType | None:
    """The module of `package` that is named after the part of SciPy where `value` is defined.

    A host function of our own, in `library/scipy/X` or `calltime/scipy/X`, counts as one of X.
    """
    is_special = isinstance(value, np.ufunc) and vars(np).get(value.__name__) is not value
    if is_special and "scipy.special" in sys.modules:  # A ufunc does not name its module.
        return _loaded(f"{package}.special")
    match str(getattr(value, "__module__", "")).split("."):
        case ["scipy", "_lib", "_sparse"]:  # `issparse`.
            return _loaded(f"{package}.sparse")
        case ["scipy", part, *_] | [_, "transpiler", _, "scipy", part, *_]:
            return _loaded(f"{package}.{part}")
    return None


@functools.cache
def _loaded(name: str) -> ModuleType | None:
    with NO_FORK:
        return importlib.import_module(name) if importlib.util.find_spec(name) else None


def load_decompositions(value: object) -> None:
    """NumPy imports its package of polynomials on first use too."""
    if str(getattr(value, "__module__", "")).startswith("numpy.polynomial"):
        _loaded(importlib.util.resolve_name("..numpy.polynomial", __name__))
    module_for(value, __name__)
