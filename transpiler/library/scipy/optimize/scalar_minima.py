"""Minima of functions of one number, by Brent's method and SciPy's very steps."""

import warnings
from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...arguments import integer, items
from ...differentiation import held_constant
from ...intrinsics import assume
from ..callback import Iterated, for_scipy, real_number, rounded_as_numpy, with_args
from .optimum import scalar_minimum
from .results import BOOL, FLOAT, INT, Result, require_silence, result_of

_GROWTH, _MOST_GROWTH, _MOST_EXPANSIONS = 1.618034, 110.0, 1000
_GOLDEN_SECTION, _RESOLUTION = 0.5 * (3.0 - 5.0**0.5), 2.2e-16**0.5
# What the next value is for, in the search for a bracket.
_FIRST, _SECOND, _THIRD, _INSIDE, _BEYOND, _OUTERMOST, _FOUND = range(7)
_OPTIONS = {"brent": ("xtol", "maxiter", "disp"), "bounded": ("xatol", "maxiter", "disp")}
_NAN = "NaN result encountered."


class _Bracketing:
    """Walks downhill from `a` and `b` until the function rises at `c`. It asks for `point` next."""

    def __init__(self, a: Any, b: Any, c: Any) -> None:
        """If `c` is given, the three points are only evaluated."""
        self.point, self.stage, self.expansions, self.is_given = a, _FIRST, 0, c is not None
        self.a, self.b, self.c = a, b, b if c is None else c
        self.fa = self.fb = self.fc = np.float64(0)

    def take(self, value: Any) -> None:
        if self.stage == _FIRST:
            self.fa, self.point, self.stage = value, self.b, _SECOND
        elif self.stage == _SECOND:
            self.fb, self.stage = value, _THIRD
            if not self.is_given and self.fa < self.fb:
                self.a, self.b, self.fa, self.fb = self.b, self.a, self.fb, self.fa
            self.point = self.c if self.is_given else self.b + _GROWTH * (self.b - self.a)
        elif self.stage == _INSIDE and value < self.fc:
            self.a, self.b, self.fa, self.fb = self.b, self.point, self.fb, value
            self.stage = _FOUND
        elif self.stage == _INSIDE and value > self.fb:
            self.c, self.fc, self.stage = self.point, value, _FOUND
        elif self.stage == _INSIDE or (self.stage == _BEYOND and value < self.fc):
            if self.stage == _BEYOND:
                self.b, self.c, self.fb, self.fc = self.c, self.point, self.fc, value
            self.point, self.stage = self.c + _GROWTH * (self.c - self.b), _OUTERMOST
        else:
            if self.stage != _THIRD:
                self.a, self.b, self.fa, self.fb = self.b, self.c, self.fb, self.fc
            self.c, self.fc, self.stage = self.point, value, _FOUND
            if not self.is_given and self.fc < self.fb:
                self._expand()

    def _expand(self) -> None:
        """Try the vertex of the parabola through the three points, if it is in a useful place."""
        a, b, c = self.a, self.b, self.c
        left, right = (b - a) * (self.fb - self.fc), (b - c) * (self.fb - self.fa)
        bend = np.float64(1e-21) if abs(right - left) < 1e-21 else right - left
        vertex, limit = (
            b - ((b - c) * right - (b - a) * left) / (2 * bend),
            b + _MOST_GROWTH * (c - b),
        )
        if self.expansions > _MOST_EXPANSIONS:
            raise RuntimeError("No valid bracket was found before the iteration limit was reached.")
        self.expansions += 1
        if (vertex - c) * (b - vertex) > 0:
            self.point, self.stage = vertex, _INSIDE
        elif (vertex - limit) * (limit - c) >= 0:
            self.point, self.stage = limit, _OUTERMOST
        elif (vertex - limit) * (c - vertex) > 0:
            self.point, self.stage = vertex, _BEYOND
        else:
            self.point, self.stage = c + _GROWTH * (c - b), _OUTERMOST

    def is_valid(self) -> Any:
        fa, fb, fc = self.fa, self.fb, self.fc
        if self.is_given and not (fb < fa) & (fb < fc):
            raise ValueError("Bracketing values (xa, xb, xc) need f(xb) below f(xa) and f(xc)")
        dips = (fb <= fa) & (fb <= fc) & ((fb < fa) | (fb < fc))
        is_ordered = ((self.a < self.b) & (self.b < self.c)) | (
            (self.c < self.b) & (self.b < self.a)
        )
        return bool(dips & is_ordered & np.isfinite(self.a) & np.isfinite(self.c))


class _Brent:
    """`x`, `w` and `v` are the best three points, and the minimum is between `a` and `b`.

    SciPy has one version for a bracket and one that `is_bounded`, which differ in details.
    """

    def __init__(self, is_bounded: bool, tolerance: Any) -> None:
        self.is_bounded, self.tolerance = is_bounded, tolerance
        self.a = self.b = self.x = self.w = self.v = self.fx = self.fw = self.fv = np.float64(0)
        self.step = self.earlier_step = self.point = np.float64(0)

    def begin(self, a: Any, b: Any, x: Any, value: Any) -> None:
        self.a, self.b = (a, b) if a < b else (b, a)
        self.x = self.w = self.v = x
        self.fx = self.fw = self.fv = value

    def least_step(self) -> Any:
        if self.is_bounded:
            return _RESOLUTION * abs(self.x) + self.tolerance / 3.0
        return self.tolerance * abs(self.x) + 1e-11

    def has_converged(self) -> Any:
        offset = abs(self.x - 0.5 * (self.a + self.b))
        allowed = 2.0 * self.least_step() - 0.5 * (self.b - self.a)
        return not offset > allowed if self.is_bounded else bool(offset < allowed)

    def choose_point(self) -> None:
        """The vertex of a parabola if it can be trusted, or else a golden section."""
        x, least, middle = self.x, self.least_step(), 0.5 * (self.a + self.b)
        by_w, by_v = (x - self.w) * (self.fx - self.fv), (x - self.v) * (self.fx - self.fw)
        p, q = (x - self.v) * by_v - (x - self.w) * by_w, 2.0 * (by_v - by_w)
        p, q = -p if q > 0 else p, abs(q)
        is_short = (abs(self.earlier_step) > least) & (abs(p) < abs(0.5 * q * self.earlier_step))
        if is_short & (p > q * (self.a - x)) & (p < q * (self.b - x)):
            self.earlier_step, self.step = self.step, p / q
            if (x + self.step - self.a < 2.0 * least) | (self.b - (x + self.step) < 2.0 * least):
                self.step = least if middle - x >= 0 else -least
        else:
            self.earlier_step = self.a - x if x >= middle else self.b - x
            self.step = (_GOLDEN_SECTION if self.is_bounded else 0.381966) * self.earlier_step
        shortest = least if self.step >= 0 else -least
        self.point = x + (shortest if abs(self.step) < least else self.step)

    def take(self, value: Any) -> None:
        u = self.point
        if (value <= self.fx) if self.is_bounded else ~(value > self.fx):
            self.a, self.b = (self.x, self.b) if u >= self.x else (self.a, self.x)
            self.v, self.w, self.x = self.w, self.x, u
            self.fv, self.fw, self.fx = self.fw, self.fx, value
            return
        self.a, self.b = (u, self.b) if u < self.x else (self.a, u)
        if (value <= self.fw) | (self.w == self.x):
            self.v, self.w, self.fv, self.fw = self.w, u, self.fw, value
        elif (value <= self.fv) | (self.v == self.x) | (self.v == self.w):
            self.v, self.fv = u, value


def _within_bounds(function: Any, low: Any, high: Any, xatol: Any, maxiter: Any) -> Any:
    """Give the minimiser, its value, the number of calls, SciPy's status and the uncertainty."""
    f, search = Iterated(rounded_as_numpy(function)), _Brent(True, xatol)
    search.point, status = low + _GOLDEN_SECTION * (high - low), -1
    while status < 0:
        value = real_number(f(search.point))
        if f.calls == 1:
            search.begin(low, high, search.point, value)
        else:
            search.take(value)
        status = 1 if f.calls >= max(maxiter, 2) else 0 if search.has_converged() else -1
        if status >= 0 and (np.isnan(search.x) | np.isnan(search.fx) | np.isnan(value)):
            status = 2
        search.choose_point()
    return search.x, search.fx, f.calls, status, search.least_step()


def _from_bracket(function: Any, ends: Any, xtol: Any, maxiter: Any) -> Any:
    """As `_within_bounds`, with the iterations for a status: -1 if there is no bracket."""
    f = Iterated(rounded_as_numpy(function))
    bracketing, search = _Bracketing(*ends), _Brent(False, xtol)
    iterations, is_over = -1, False
    while not is_over:
        value = real_number(f(bracketing.point if iterations < 0 else search.point))
        if iterations >= 0:
            search.take(value)
            iterations += 1
        else:
            bracketing.take(value)
            if bracketing.stage == _FOUND:
                search.begin(bracketing.a, bracketing.c, bracketing.b, bracketing.fb)
                is_over = not bracketing.is_valid()
                iterations = -1 if is_over else 0
        if iterations >= 0:
            is_over = iterations >= maxiter or search.has_converged()
            search.choose_point()
    if iterations < 0:
        points = np.array([bracketing.a, bracketing.b, bracketing.c])
        values = np.array([bracketing.fa, bracketing.fb, bracketing.fc])
        blank = np.nan if np.isnan(points).any() or np.isnan(values).any() else 0.0
        search.x, search.fx = points[values.argmin()] + blank, values.min() + blank
    return search.x, search.fx, f.calls, iterations, search.least_step()


def _bounded(
    function: Any, bounds: Any, xatol: Any = 1e-5, maxiter: Any = 500, disp: Any = 0
) -> Any:
    if len(bounds) != 2:
        raise ValueError("bounds must have two elements.")
    low, high = real_number(bounds[0]), real_number(bounds[1])
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ValueError("Optimization bounds must be finite scalars.")
    if low > high:
        raise ValueError("The lower bound exceeds the upper bound.")
    x, value, calls, status, doubt = held_constant(
        _within_bounds, function, low, high, xatol, integer(maxiter)
    )
    message = "Maximum number of function calls reached." if status == 1 else _NAN
    message = "Solution found." if status == 0 else message
    result = Result(
        fun=value, status=status, success=status == 0, message=message, x=x, nfev=calls, nit=calls
    )
    return scalar_minimum(function, result, low, high, doubt)


def _unbounded(
    function: Any, bracket: Any, xtol: Any = 1.48e-8, maxiter: Any = 500, disp: Any = 0
) -> Any:
    if xtol < 0:
        raise ValueError(f"tolerance should be >= 0, got {xtol!r}")
    points = (0.0, 1.0) if bracket is None else items(bracket)
    if len(points) not in (2, 3):
        raise ValueError("Bracketing interval must be length 2 or 3 sequence.")
    a, b, c = real_number(points[0]), real_number(points[1]), None
    if len(points) == 3:
        a, c = min(a, real_number(points[2])), max(a, real_number(points[2]))
        if not a < b < c:
            raise ValueError("Bracketing values (xa, xb, xc) need xb between xa and xc")
    x, value, calls, iterations, doubt = held_constant(
        _from_bracket, function, (a, b, c), xtol, integer(maxiter)
    )
    is_nan = bool(np.isnan(x) or np.isnan(value))
    success = bool(0 <= iterations < maxiter and not is_nan)
    if success:
        criteria = f"The returned value satisfies the termination criteria\n(using xtol = {xtol} )"
        message = f"\nOptimization terminated successfully;\n{criteria}"
    elif iterations < 0:
        problem = "The algorithm terminated without finding a valid bracket."
        message = f"{problem} Consider trying different initial points."
    else:
        message = _NAN if is_nan else "\nMaximum number of iterations exceeded"
    result = Result(
        fun=value, x=x, nit=max(iterations, 0), nfev=calls, success=success, message=message
    )
    return scalar_minimum(function, result, np.float64(-np.inf), np.float64(np.inf), doubt)


@decomposition(optimize.minimize_scalar)
def minimize_scalar(
    fun: Any,
    bracket: Any = None,
    bounds: Any = None,
    args: Any = (),
    method: Any = None,
    tol: Any = None,
    options: Any = None,
) -> Any:
    require_silence(options)
    function, chosen = with_args(fun, args), {} if options is None else {**options}
    default = "brent" if bounds is None else "bounded"
    name = default if method is None else method.lower() if isinstance(method, str) else None
    if name == "golden" and bounds is None:
        fields = {"x": FLOAT, "fun": FLOAT, "nit": INT, "nfev": INT, "success": BOOL}
        callback = for_scipy(function, np.float64(0), True)
        result = result_of(
            "minimize_scalar", fields, callback, bracket, method=name, tol=tol, options=options
        )
        doubt = chosen.get("xtol", _RESOLUTION if tol is None else tol) * abs(result.x)
        return scalar_minimum(function, result, np.float64(-np.inf), np.float64(np.inf), doubt)
    if name != default or [key for key in chosen if key not in _OPTIONS[name]]:
        raise NotImplementedError
    if name == "brent":
        return _unbounded(function, bracket, **{**({} if tol is None else {"xtol": tol}), **chosen})
    if tol is not None and "xatol" in chosen:
        raise NotImplementedError
    if tol is not None:
        problem = "Method 'bounded' does not support relative tolerance in x"
        warnings.warn(f"{problem}; defaulting to absolute tolerance.", RuntimeWarning, stacklevel=2)
        chosen["xatol"] = tol
    return _bounded(function, bounds, **chosen)


@decomposition(optimize.fminbound)
def fminbound(
    func: Any,
    x1: Any,
    x2: Any,
    args: Any = (),
    xtol: Any = 1e-5,
    maxfun: Any = 500,
    full_output: Any = 0,
    disp: Any = 1,
) -> Any:
    result = _bounded(with_args(func, tuple(args)), (x1, x2), xtol, maxfun)
    assume(disp < 1 or (disp == 1 and result.success), "`fminbound` has something to report")
    return (result.x, result.fun, result.status, result.nfev) if full_output else result.x


@decomposition(optimize.brent)
def brent(
    func: Any,
    args: Any = (),
    brack: Any = None,
    tol: Any = 1.48e-8,
    full_output: Any = 0,
    maxiter: Any = 500,
) -> Any:
    result = _unbounded(with_args(func, tuple(args)), brack, tol, maxiter)
    assume(result.success or result.nit > 0, "`brent` has found no bracket")
    return (result.x, result.fun, result.nit, result.nfev) if full_output else result.x
