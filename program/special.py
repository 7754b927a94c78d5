"""The elementwise functions that are named after those of `scipy.special`, as SciPy runs them."""

import importlib.util
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

SPECIAL = ("expit", "erf", "erfc", "gammaln", "digamma", "polygamma")


def ignores_special_errors() -> int:
    """1 unless `special.errstate` asks for reports, which only SciPy makes, and in this thread."""
    actions = sys.modules["scipy.special"].geterr()
    actions.pop("memory", None)
    return int(set(actions.values()) == {"ignore"})


def _special(xp: Any) -> Any:
    return importlib.import_module(
        "cupyx.scipy.special" if xp.__name__ == "cupy" else "scipy.special"
    )


def scipy_kernel(name: str) -> Callable[..., Any]:
    """`math.erf` and `math.erfc` share these, so they also have to run without SciPy."""

    def kernel(xp: Any, a: Any) -> Any:
        if hasattr(math, name) and xp is np and not importlib.util.find_spec("scipy"):
            return np.vectorize(getattr(math, name), [a.dtype])(a)
        return getattr(_special(xp), name)(a)

    return kernel


def polygamma(xp: Any, order: Any, a: Any) -> Any:
    """Of a whole order from 1. SciPy's takes a step for each unit of a negative argument."""
    special, s = _special(xp), order + 1
    sign, r = 1 - 2 * (s % 2), a - xp.rint(a)
    total = special.zeta(s, xp.where(a < 0, 1 + r, a))
    mirrored = special.zeta(s, 1 - r) - special.zeta(s, 1 + abs(a))
    return sign * special.gamma(s) * xp.where(a < 0, r**-s + total + sign * mirrored, total)
