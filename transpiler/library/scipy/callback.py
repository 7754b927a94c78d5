"""The user's function, as a solver in library code calls it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..differentiation import derivative_order, with_derivatives
from ..subprograms import compiled, in_numpys_rounding


def with_args(function: Callable[..., Any], args: Any) -> Callable[[Any], Any]:
    """`function` of its first argument alone. As in SciPy, `args` may be one bare value."""
    if not callable(function):
        raise NotImplementedError  # Such as a `LowLevelCallable`.
    further = args if isinstance(args, tuple) else (args,)
    return lambda x: function(x, *further)


def rounded_as_numpy(function: Callable[[Any], Any], may_call_python: bool = False) -> Any:
    """For a minimiser, whose result would show a change in a value's last bit by far more."""
    return lambda x: in_numpys_rounding(function, x, may_call_python)


def for_scipy(function: Callable[[Any], Any], x: Any, is_differenced: bool = False) -> Any:
    """The callback for one of SciPy's minimisers. Finite differences amplify rounding the most."""
    return compiled(rounded_as_numpy(function, is_differenced), x)


def real_number(value: Any) -> Any:
    """A float64, as SciPy's C code takes it. What that would reject is declined."""
    if not isinstance(value, (int, float, np.generic, np.ndarray)) or np.ndim(value) > 0:
        raise NotImplementedError
    if np.iscomplexobj(value):
        raise NotImplementedError
    return np.float64(value)


def real_vector(values: Any) -> Any:
    """A new vector of float64, from a number or a vector of that type or of integers."""
    found = np.atleast_1d(values)
    if found.ndim > 1 or (found.dtype != np.float64 and found.dtype.kind not in "iu"):
        raise NotImplementedError
    return found.astype(float)


def run_time_zero() -> int:
    """The first value of a solver's counters and flags.

    A constant would hide branches from the first recordings of the solver's loop. Each further
    recording repeats the callback, and with nested solvers those repetitions multiply.
    """
    return int(np.zeros(1, np.int64)[0])


class Iterated:
    """Counts a solver's calls of `function`.

    The function may keep something that it has computed from an iterate. The derivative of that is
    NaN, and not the derivative of the iterations.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function, self.calls, self._previous = function, run_time_zero(), np.float64(0)

    def __call__(self, x: Any) -> Any:
        self.calls += 1
        if not derivative_order():
            return self.function(x)
        value = self.function(with_derivatives(x, x + np.nan * self._previous))
        self._previous = np.float64(np.real(np.sum(value)))
        return value
