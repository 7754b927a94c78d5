"""Roots from a starting point, by SciPy's very steps: `newton`, `root_scalar` and `fixed_point`."""

import warnings
from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...arguments import as_values, integer
from ...differentiation import held_constant
from ...intrinsics import counted, pinned
from ..callback import Iterated, with_args
from .brackets import METHODS, bracketed_root, nan_message
from .results import root_result
from .theorem import elementwise_root, scalar_root, vector_root

_RUNNING, _CONVERGED, _FLAT, _STALLED, _EXHAUSTED = range(5)
_RELATIVE_STEP = float(np.finfo(float).eps) ** 0.5
_SECANT_OFFSET = float(np.finfo(float).eps) ** 0.33


def _is_close(new: Any, old: Any, tol: Any, rtol: Any) -> Any:
    return new == old or (np.isfinite(old) and abs(new - old) <= tol + rtol * abs(old))


def _by_tangents(functions: Any, x: Any, tol: Any, rtol: Any, maxiter: Any) -> Any:
    """Newton's method, or Halley's if the functions include a second derivative."""
    f, derivatives = Iterated(functions[0]), [Iterated(each) for each in functions[1:]]
    status, iterations = _RUNNING, 0
    while status == _RUNNING:
        value = f(x)
        if value == 0:
            status = _CONVERGED
            break
        slope = derivatives[0](x)
        iterations += 1
        if slope == 0:
            status = _FLAT
            break
        step = value / slope
        if len(derivatives) > 1:
            correction = step * derivatives[1](x) / slope / 2
            step = step / (1.0 - correction) if abs(correction) < 1 else step
        x, old = x - step, x
        if _is_close(x, old, tol, rtol):
            status = _CONVERGED
        elif iterations == maxiter:
            status = _EXHAUSTED
    return x, iterations, f.calls + sum([each.calls for each in derivatives]), status, x


def _by_secants(function: Any, x0: Any, x1: Any, tol: Any, rtol: Any, maxiter: Any) -> Any:
    f, status, iterations = Iterated(function), _RUNNING, 0
    old, x, found = x1, x0, x0
    value = 0 * x0
    while status == _RUNNING:
        value, old_value = f(x), value
        if f.calls == 1:
            old, x = x, old
            continue
        if f.calls == 2 and abs(value) < abs(old_value):
            old, x, old_value, value = x, old, value, old_value
        if iterations == maxiter:
            status = _EXHAUSTED
            break
        iterations += 1
        if value == old_value:
            found, status = (x + old) / 2.0, _STALLED
            break
        if abs(value) > abs(old_value):
            found = (-old_value / value * x + old) / (1 - old_value / value)
        else:
            found = (-value / old_value * old + x) / (1 - value / old_value)
        status = _CONVERGED if _is_close(found, x, tol, rtol) else status
        old, x = x, found
    return found, iterations, f.calls, status, x - old


def _one_root(
    functions: Any, x0: Any, x1: Any, tol: Any, rtol: Any, maxiter: Any, disp: Any
) -> Any:
    """`functions` are the user's, and as many of its derivatives as are given."""
    x0 = as_values(x0)[()] * 1.0
    if len(functions) > 1:
        found = held_constant(_by_tangents, functions, x0, tol, rtol, maxiter)
    else:
        if x1 is None:
            x1 = x0 * (1 + 1e-4)
            x1 += 1e-4 if x1 >= 0 else -1e-4
        elif x1 == x0:
            raise ValueError("x1 and x0 must be different")
        found = held_constant(_by_secants, functions[0], x0, x1, tol, rtol, maxiter)
    x, iterations, calls, status, gap = found
    if status == _FLAT or (status == _STALLED and gap != 0):
        problem = "Derivative was zero." if len(functions) > 1 else f"Tolerance of {gap} reached."
        if disp:
            raise RuntimeError(f"{problem} {_failure(iterations, x)}")
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    if disp and status == _EXHAUSTED:
        raise RuntimeError(_failure(iterations, x))
    reach = 10 * (tol + rtol * abs(x)) + 1e-6 * (abs(x) + abs(x0))
    x = scalar_root(x, functions[0], status != _EXHAUSTED, reach)
    name = ("secant", "newton", "halley")[len(functions) - 1]
    if name == "halley" and calls < 3:
        name = "newton"
    return root_result(x, iterations, calls, status == _CONVERGED, name)


def _failure(iterations: Any, x: Any) -> str:
    return f"Failed to converge after {iterations} iterations, value is {x}."


def _all_by_tangents(functions: Any, x: Any, tol: Any, maxiter: Any) -> Any:
    """Give the roots, which of them are still moving, and where the slope was not zero."""
    f, moving, sloped = Iterated(functions[0]), np.ones(x.shape, bool), np.ones(x.shape, bool)
    for _ in counted(0, maxiter):
        value = _shaped_like(x, f(x))
        if not value.any():
            moving[...] = False
            break
        slope = _shaped_like(x, functions[1](x))
        sloped[...] = slope != 0
        if not sloped.any():
            break
        step = value / slope
        if len(functions) > 2:
            step = step / (1.0 - 0.5 * step * _shaped_like(x, functions[2](x)) / slope)
        x = np.where(sloped, x - step, x)
        moving[...] = np.where(sloped, np.abs(step) >= tol, moving)
        if not (moving & sloped).any():
            break
    return x, moving, sloped, x


def _all_by_secants(function: Any, x: Any, tol: Any, maxiter: Any) -> Any:
    """As `_all_by_tangents`. It also gives the points before the last."""
    f, moving, sloped = Iterated(function), np.ones(x.shape, bool), np.ones(x.shape, bool)
    active, value = np.ones(x.shape, bool), np.zeros_like(x)
    newer, x = x, x * (1 + _SECANT_OFFSET) + np.where(x >= 0, _SECANT_OFFSET, -_SECANT_OFFSET)
    while True:
        value, old_value = _shaped_like(x, f(newer)), value
        if f.calls > maxiter + 1:
            break
        if f.calls > 1:
            sloped[...] = value != old_value
            if not sloped.any():
                x = (newer + x) / 2.0
                break
            step = value * (newer - x) / (value - old_value)
            x = np.where(sloped, newer - step, np.where(active, (newer + x) / 2.0, x))
            active &= sloped
            moving[...] = np.where(sloped, np.abs(step) >= tol, moving)
            if not (moving & sloped).any():
                break
        newer, x = x, newer
    return x, moving, sloped, newer


def _shaped_like(x: Any, value: Any) -> Any:
    value = np.asarray(value)
    if value.dtype != x.dtype or value.ndim != x.ndim or not pinned(value.shape == x.shape):
        raise NotImplementedError
    return value.copy()


def _many_roots(functions: Any, x0: Any, tol: Any, maxiter: Any) -> Any:
    x0 = np.array(x0)
    if x0.dtype != np.float64:
        raise NotImplementedError
    if len(functions) > 1:
        x, moving, sloped, other = held_constant(_all_by_tangents, functions, x0, tol, maxiter)
    else:
        x, moving, sloped, other = held_constant(_all_by_secants, functions[0], x0, tol, maxiter)
    stuck = moving & ~sloped
    if stuck.any():
        if len(functions) > 1:
            share = "all" if stuck.all() else "some"
            warnings.warn(f"{share} derivatives were zero", RuntimeWarning, stacklevel=2)
        elif (stuck & (other != x)).any():
            gap = np.sqrt(np.where(stuck, (other - x) ** 2, 0).sum())
            warnings.warn(f"RMS of {gap:g} reached", RuntimeWarning, stacklevel=2)
    elif moving.all():
        raise RuntimeError(f"all failed to converge after {maxiter} iterations")
    elif moving.any():
        problem = f"some failed to converge after {maxiter} iterations"
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    reach = 10 * tol + 1e-6 * (np.abs(x) + np.abs(x0))
    return elementwise_root(x, functions[0], reach)


def _checked_limits(tol: Any, maxiter: Any) -> Any:
    if tol <= 0:
        raise ValueError(f"tol too small ({tol:g} <= 0)")
    if integer(maxiter) < 1:
        raise ValueError("maxiter must be greater than 0")
    return integer(maxiter)


@decomposition(optimize.newton)
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: Any = 1.48e-8,
    maxiter: Any = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: Any = 0.0,
    full_output: Any = False,
    disp: Any = True,
) -> Any:
    maxiter = _checked_limits(tol, maxiter)
    given = (func,) if fprime is None else (func, fprime, fprime2)
    functions = tuple([with_args(each, tuple(args)) for each in given if each is not None])
    if np.ndim(x0) == 0:
        result = _one_root(functions, x0, x1, tol, rtol, maxiter, disp)
        return (result.root, result) if full_output else result.root
    if full_output or not pinned(np.size(x0) > 1):
        raise NotImplementedError
    return _many_roots(functions, x0, tol, maxiter)


def _forward_difference(function: Any) -> Any:
    """The slope that `root_scalar` gives Newton's method if the user has none."""

    def slope(x: Any) -> Any:
        moved = x + _RELATIVE_STEP * (1.0 if x >= 0 else -1.0) * max(1.0, abs(x))
        here = function(x)
        return (function(moved) - here) / (moved - x)

    return slope


@decomposition(optimize.root_scalar)
def root_scalar(
    f: Any,
    args: Any = (),
    method: Any = None,
    bracket: Any = None,
    fprime: Any = None,
    fprime2: Any = None,
    x0: Any = None,
    x1: Any = None,
    xtol: Any = None,
    rtol: Any = None,
    maxiter: Any = None,
    options: Any = None,
) -> Any:
    given = {"xtol": xtol, "rtol": rtol, "maxiter": maxiter}
    limits = {name: value for name, value in given.items() if value is not None}
    limits.update({} if options is None else options)
    function = with_args(f, args)
    if method is None and bracket is not None:
        method = "brentq"
    elif method is None:
        by_secants = not fprime and x1 is not None
        method = "halley" if fprime and fprime2 else "secant" if by_secants else "newton"
    name = method.lower()
    if name in METHODS and bracket is not None and fprime is not True and fprime2 is not True:
        result, met_nan = bracketed_root(function, bracket[0], bracket[1], name, **limits)
        if met_nan:
            result.iterations, result.flag = np.nan, nan_message(result.root)
        return result
    if name not in ("secant", "newton", "halley") or x0 is None or np.ndim(x0) > 0:
        raise NotImplementedError
    if name == "secant":
        derivatives: Any = ()
    elif name == "newton" and not fprime:
        derivatives = (_forward_difference(function),)
    else:
        given_too = (fprime, fprime2) if name == "halley" else (fprime,)
        derivatives = [with_args(each, args) for each in given_too]
    tol, rtol = limits.pop("xtol", 1.48e-8), limits.pop("rtol", 0.0)
    maxiter = _checked_limits(tol, limits.pop("maxiter", 50))
    if limits or fprime is True or fprime2 is True:
        raise NotImplementedError
    return _one_root((function, *derivatives), x0, x1, tol, rtol, maxiter, False)


def _iterate(function: Any, x: Any, xtol: Any, maxiter: Any, accelerates: bool) -> Any:
    """Steffensen's method, or plain iteration. Give the last point, and whether it has settled."""
    f, has_settled = Iterated(function), False
    for _ in counted(0, maxiter):
        new = f(x)
        if accelerates:
            newer = f(new)
            bend = newer - 2.0 * new + x
            new = np.where(bend != 0, x - np.square(new - x) / bend, newer)
        x, old = new, x
        if np.all(np.abs(np.where(old != 0, (x - old) / old, x)) < xtol):
            has_settled = True
            break
    return x, has_settled


@decomposition(optimize.fixed_point)
def fixed_point(
    func: Any, x0: Any, args: Any = (), xtol: Any = 1e-8, maxiter: Any = 500, method: Any = "del2"
) -> Any:
    start, function = np.asarray(x0), with_args(func, tuple(args))
    if method not in ("del2", "iteration") or start.dtype.kind == "c":
        raise NotImplementedError
    start = np.asarray_chkfinite(start, None if start.dtype.kind == "f" else float)
    if start.ndim == 0 and method == "iteration":
        start = start[()]
    x, has_settled = held_constant(
        _iterate, function, start, xtol, integer(maxiter), method == "del2"
    )
    if not has_settled:
        raise RuntimeError(f"Failed to converge after {maxiter} iterations, value is {x}")
    if np.ndim(x) == 0:
        return scalar_root(x, lambda x: function(x) - x, True, np.inf)
    return vector_root(x, lambda x: function(x) - x, True, np.inf, start)
