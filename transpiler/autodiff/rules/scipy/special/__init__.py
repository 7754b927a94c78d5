"""The derivatives of `scipy.special`.

Each module has a table of `SLOPES`: for a function, `slope(y, *arguments)` by each argument, where
`y` is the result. Where that is None, or a ufunc has no row, real arguments get `by_differences`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.library.arguments import as_values
from ....core.context import NumPyCode, Rule, Rules
from ..differences import by_differences, chained
from . import bessel, elementary, gamma, incomplete, others

SLOPES = bessel.SLOPES | elementary.SLOPES | gamma.SLOPES | incomplete.SLOPES | others.SLOPES
_UFUNCS = {each: name for name, each in vars(special).items() if isinstance(each, np.ufunc)}


def _as_number(argument: Any) -> Any:
    """With NumPy's arithmetic, which neither raises nor, in a narrow integer, overflows."""
    values = as_values(argument)
    return values.astype(np.int64, copy=False) if values.dtype.kind in "biu" else values


def _rule(name: str, position: int, count: int, slope: NumPyCode | None) -> Rule:
    def push(t: Any, y: Any, *args: Any) -> Any:
        if len(args) != count:
            raise NotImplementedError
        numbers = [_as_number(arg) for arg in args]
        if slope is None:
            return chained(t, y, by_differences(f"special.{name}", (position,), *numbers))
        return chained(t, y, slope(y if isinstance(y, tuple) else as_values(y), *numbers))

    return Rule(push)


def _rules(function: Any) -> Rules:
    slopes = SLOPES.get(function) or (None,) * function.nin
    name = _UFUNCS.get(function) or getattr(function, "__name__", "")  # Some have no name.
    return tuple(_rule(name, k, len(slopes), slope) for k, slope in enumerate(slopes))


RULES: dict[Callable[..., Any], Rules] = {
    **{function: _rules(function) for function in (*_UFUNCS, *SLOPES) if function is not None},
    **(bessel.RULES | elementary.RULES | gamma.RULES | incomplete.RULES | others.RULES),
}
