"""How library code uses SciPy's installed code.

The primitives are in the recorder's `foreign/formulas.py` and `numpy/special.py`.
"""

import pkgutil
import sys
from collections.abc import Callable
from typing import Any

_UNIVARIATE = ("scipy.stats._continuous_distns", "scipy.stats._discrete_distns")


def as_formula(function: Callable[..., Any], *args: Any) -> Any:
    """The call's result if it can be recorded as a *formula*, and else None.

    A formula has no loop and no check. So it does not mind that SciPy would have given it vectors,
    and only the elements to which it applies.
    """
    return function(*args)


def native(name: str, x: Any) -> Any:
    """Our own form of the function of that name in `scipy.special`, for a float64 or float32."""
    return private(f"special.{name}")(x)


def errors_are_ignored() -> bool:
    """Whether `special.errstate` lets other code than SciPy's compute a special function."""
    return False


def is_stock(value: Any) -> bool:
    """Whether it is a distribution of SciPy's, such as `stats.norm`, which holds no parameters."""
    module = type(value).__module__
    if module == "scipy.stats._multivariate":
        return vars(sys.modules[module]).get(type(value).__name__.removesuffix("_gen")) is value
    return module in _UNIVARIATE and vars(sys.modules[module]).get(value.name) is value


def current_attribute(owner: Any, name: str) -> Any:
    """An attribute of one of SciPy's objects that a user may set, and that so needs a guard."""
    return getattr(owner, name)


def private(path: str) -> Any:
    """What is at `scipy.<path>`, or None if this release of SciPy has no such thing."""
    try:
        return pkgutil.resolve_name(f"scipy.{path}")
    except (AttributeError, ImportError):
        return None
