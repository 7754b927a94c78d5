"""Roots between two points where a function has opposite signs, by SciPy's very steps.

Each method is a class, whose `take` is given the value at one point and chooses the next point.
One driver calls the function, and in one place only, so that nested solvers stay small.
"""

from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...arguments import integer
from ...differentiation import held_constant
from ...subprograms import compiled
from ..callback import Iterated, real_number, with_args
from .results import FLOAT, root_result, solved_by_scipy
from .theorem import scalar_root

_XTOL, _RTOL = 2e-12, 4 * float(np.finfo(float).eps)
_ZERO = np.float64(0)


class _Method:
    """`x` is the point to look at next, and the result once the search `is_over`."""

    def __init__(self, xtol: Any, rtol: Any, maxiter: Any) -> None:
        self.xtol, self.rtol, self.maxiter = xtol, rtol, maxiter
        self.x = self.a = self.b = self.fa = self.fb = _ZERO
        self.iterations, self.converged, self.is_over = 0, False, False

    def take(self, value: Any, is_first: Any) -> None:
        """The first value is that at `b`."""
        raise NotImplementedError

    def succeed(self) -> None:
        self.converged = self.is_over = True


class _Bisection(_Method):
    """`b` holds the width of the bracket that begins at `a`."""

    def take(self, value: Any, is_first: Any) -> None:
        if is_first:
            self.b -= self.a
        elif value == 0 or abs(self.b) < self.xtol + self.rtol * abs(self.x):
            return self.succeed()
        elif np.signbit(value) == np.signbit(self.fa):
            self.a = self.x
        if self.iterations >= self.maxiter:
            self.x, self.is_over = self.a, True
        else:
            self.iterations += 1
            self.b *= 0.5
            self.x = self.a + self.b
        return None


class _Ridder(_Method):
    """An iteration looks at the middle, and then at the root of an exponential fit."""

    def __init__(self, xtol: Any, rtol: Any, maxiter: Any) -> None:
        super().__init__(xtol, rtol, maxiter)
        self.middle = self.at_middle = self.tolerance = _ZERO
        self.is_at_middle = False

    def take(self, value: Any, is_first: Any) -> None:
        if self.is_at_middle:
            half = 0.5 * (self.b - self.a)
            step = _sign(self.fb - self.fa) * half * value
            step /= np.sqrt(value * value - self.fa * self.fb)
            self.middle, self.at_middle, self.is_at_middle = self.x, value, False
            self.x -= _sign(step) * _least(abs(step), abs(half) - 0.5 * self.tolerance)
            return None
        if is_first:
            self.tolerance = self.xtol + self.rtol * _least(abs(self.a), abs(self.b))
        else:
            if np.signbit(value) != np.signbit(self.at_middle):
                self.a, self.fa, self.b, self.fb = self.x, value, self.middle, self.at_middle
            elif np.signbit(value) != np.signbit(self.fa):
                self.b, self.fb = self.x, value
            else:
                self.a, self.fa = self.x, value
            self.tolerance = self.xtol + self.rtol * self.x
            if value == 0 or abs(self.b - self.a) < self.tolerance:
                return self.succeed()
        if self.iterations >= self.maxiter:
            self.x, self.is_over = _ZERO if is_first else self.x, True
        else:
            self.iterations += 1
            self.x, self.is_at_middle = self.a + 0.5 * (self.b - self.a), True
        return None


class _Brent(_Method):
    """`x` is the best point, `a` the one before it, and the root lies between `x` and `b`."""

    def __init__(self, xtol: Any, rtol: Any, maxiter: Any) -> None:
        super().__init__(xtol, rtol, maxiter)
        self.step = self.earlier_step = _ZERO

    def take(self, value: Any, is_first: Any) -> None:
        if self.iterations >= self.maxiter:
            self.is_over = True
            return None
        self.iterations += 1
        if value != 0 and np.signbit(value) != np.signbit(self.fa):
            self.b, self.fb = self.a, self.fa
            self.step = self.earlier_step = self.x - self.a
        if abs(self.fb) < abs(value):
            self.a, self.x, self.b = self.x, self.b, self.x
            self.fa, value, self.fb = value, self.fb, value
        least, half = (self.xtol + self.rtol * abs(self.x)) / 2, (self.b - self.x) / 2
        if value == 0 or abs(half) < least:
            return self.succeed()
        steps = half, half
        if abs(self.earlier_step) > least and abs(value) < abs(self.fa):
            if self.a == self.b:
                trial = -value * (self.x - self.a) / (value - self.fa)
            else:
                to_a = (self.fa - value) / (self.a - self.x)
                trial = self.interpolated(value, to_a, (self.fb - value) / (self.b - self.x))
            if 2 * abs(trial) < _least(abs(self.earlier_step), 3 * abs(half) - least):
                steps = self.step, trial
        self.earlier_step, self.step = steps
        self.a, self.fa = self.x, value
        self.x += self.step if abs(self.step) > least else _sign(half) * least
        return None

    def interpolated(self, value: Any, to_a: Any, to_b: Any) -> Any:
        """The step by inverse quadratic interpolation, given the slopes of the two chords."""
        return -value * (self.fb * to_b - self.fa * to_a) / (to_b * to_a * (self.fb - self.fa))


class _HyperbolicBrent(_Brent):
    def interpolated(self, value: Any, to_a: Any, to_b: Any) -> Any:
        return -value * (self.fb - self.fa) / (self.fb * to_a - self.fa * to_b)


def _sign(value: Any) -> float:
    return 1.0 if value > 0 else -1.0


def _least(a: Any, b: Any) -> Any:
    return a if a < b else b


METHODS = {"bisect": _Bisection, "ridder": _Ridder, "brentq": _Brent, "brenth": _HyperbolicBrent}


def _search(function: Any, a: Any, b: Any, name: str, *options: Any) -> Any:
    f, value, method = Iterated(function), _ZERO, METHODS[name](*options)
    method.x, method.a, method.b = a, a, b
    while not method.is_over:
        value = real_number(f(float(method.x)))
        if np.isnan(value):
            method.is_over = True
        elif f.calls == 1:
            method.x, method.fa = b, value
        elif f.calls == 2 and (method.fa == 0 or value == 0):
            method.x = a if method.fa == 0 else b
            method.succeed()
        elif f.calls == 2 and np.signbit(method.fa) == np.signbit(value):
            raise ValueError("f(a) and f(b) must have different signs")
        else:
            method.fb = value if f.calls == 2 else method.fb
            method.take(value, f.calls == 2)
    return float(method.x), method.iterations, f.calls, method.converged, bool(np.isnan(value))


def bracketed_root(
    function: Any,
    a: Any,
    b: Any,
    name: str,
    xtol: Any = _XTOL,
    rtol: Any = _RTOL,
    maxiter: Any = 100,
) -> Any:
    """Give the result object, and whether the search has ended at a value that is NaN."""
    a, b, maxiter = real_number(a), real_number(b), integer(maxiter)
    if xtol <= 0:
        raise ValueError(f"xtol too small ({xtol:g} <= 0)")
    if rtol < _RTOL:
        raise ValueError(f"rtol too small ({rtol:g} < {_RTOL:g})")
    if maxiter < 0:
        raise ValueError("maxiter must be >= 0")
    options = real_number(xtol), real_number(rtol), maxiter
    x, iterations, calls, converged, met_nan = held_constant(
        _search, function, a, b, name, *options
    )
    # A sign also changes at a jump. There, Newton's step is far longer than the tolerance.
    reach = 10 * (xtol + rtol * abs(x)) + 1e-6 * abs(b - a)
    x = scalar_root(x, function, converged, reach)
    return root_result(x, iterations, calls, converged, name), met_nan


def nan_message(x: Any) -> str:
    return f"The function value at x={x} is NaN; solver cannot continue."


@decomposition(optimize.bisect, name="bisect")
@decomposition(optimize.ridder, name="ridder")
@decomposition(optimize.brentq, name="brentq")
@decomposition(optimize.brenth, name="brenth")
def _in_bracket(
    f: Any,
    a: Any,
    b: Any,
    args: Any = (),
    xtol: Any = _XTOL,
    rtol: Any = _RTOL,
    maxiter: Any = 100,
    full_output: Any = False,
    disp: Any = True,
    *,
    name: str,
) -> Any:
    result, met_nan = bracketed_root(with_args(f, args), a, b, name, xtol, rtol, maxiter)
    if met_nan:
        raise ValueError(nan_message(result.root))
    if disp and not result.converged:
        raise RuntimeError(f"Failed to converge after {result.iterations} iterations.")
    return (result.root, result) if full_output else result.root


@decomposition(optimize.toms748)
def toms748(f: Any, a: Any, b: Any, args: Any = (), **options: Any) -> Any:
    """SciPy's own code finds the root."""
    if options.get("full_output") or not options.get("disp", True):
        raise NotImplementedError
    function, a, b = with_args(f, args), real_number(a), real_number(b)
    _, x = solved_by_scipy("toms748", {(): FLOAT}, compiled(function, a), a, b, **options)
    tolerance = options.get("xtol", _XTOL) + options.get("rtol", _RTOL) * abs(x)
    return scalar_root(x, function, True, 10 * tolerance + 1e-6 * abs(b - a))
