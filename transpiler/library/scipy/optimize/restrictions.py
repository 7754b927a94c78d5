"""Bounds and constraints, in the two forms that are needed: for SciPy, and for a `Problem`."""

from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import polyfill
from ...python.containers import PolyfillClass
from ..callback import for_scipy, with_args
from .hosts import CLASS


class _Made(PolyfillClass):
    """An object whose attributes are the arguments of its class."""

    def realised(self) -> Any:
        return self.real(**vars(self))


@polyfill(optimize.Bounds)
class Bounds(_Made):
    real = optimize.Bounds

    def __init__(self, lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False) -> None:
        flags = np.atleast_1d(keep_feasible).astype(bool)
        parts = np.broadcast_arrays(np.atleast_1d(lb), np.atleast_1d(ub), flags)
        self.lb, self.ub, self.keep_feasible = parts


@polyfill(optimize.LinearConstraint)
class LinearConstraint(_Made):
    real = optimize.LinearConstraint

    def __init__(
        self, A: Any, lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False
    ) -> None:
        self.A = np.atleast_2d(A).astype(float)
        self.lb = np.broadcast_to(np.atleast_1d(lb).astype(float), len(self.A))
        self.ub = np.broadcast_to(np.atleast_1d(ub).astype(float), len(self.A))
        self.keep_feasible = np.broadcast_to(np.atleast_1d(keep_feasible).astype(bool), len(self.A))


@polyfill(optimize.NonlinearConstraint)
class NonlinearConstraint(_Made):
    real = optimize.NonlinearConstraint

    def __init__(
        self,
        fun: Any,
        lb: Any,
        ub: Any,
        jac: Any = "2-point",
        hess: Any = None,
        keep_feasible: Any = False,
    ) -> None:
        self.fun, self.lb, self.ub, self.jac, self.hess = fun, lb, ub, jac, hess
        self.keep_feasible = keep_feasible


def bounds_for_scipy(bounds: Any) -> Any:
    if not isinstance(bounds, optimize.Bounds):
        return bounds
    return {
        CLASS: "Bounds",
        "lb": bounds.lb,
        "ub": bounds.ub,
        "keep_feasible": bounds.keep_feasible,
    }


def limits_of_pairs(bounds: Any) -> Any:
    """The lower and the upper limits, from a pair for each variable. None in one means no limit."""
    if bounds is None or isinstance(bounds, optimize.Bounds):
        return (-np.inf, np.inf) if bounds is None else limits_of_arrays(bounds)
    if isinstance(bounds, np.ndarray):
        return bounds[..., 0], bounds[..., 1]
    lower = [-np.inf if low is None else float(low) for low, _ in bounds]
    return np.array(lower), np.array([np.inf if up is None else float(up) for _, up in bounds])


def limits_of_arrays(bounds: Any) -> Any:
    lower, upper = (bounds.lb, bounds.ub) if isinstance(bounds, optimize.Bounds) else bounds
    return np.asarray(lower, float), np.asarray(upper, float)


def listed(constraints: Any) -> Any:
    if constraints is None or isinstance(constraints, (list, tuple)):
        return () if constraints is None else tuple(constraints)
    return (constraints,)


def constraint_for_scipy(given: Any, x: Any) -> Any:
    if isinstance(given, dict):
        args = tuple(given.get("args", ()))
        names = [name for name in ("fun", "jac") if given.get(name) is not None]
        return {
            "type": given["type"],
            **{n: for_scipy(with_args(given[n], args), x) for n in names},
        }
    shared = {"lb": given.lb, "ub": given.ub, "keep_feasible": given.keep_feasible}
    if isinstance(given, optimize.LinearConstraint):
        return {CLASS: "LinearConstraint", "A": given.A, **shared}
    if not (given.hess is None or isinstance(given.hess, (str, optimize.BFGS))):
        raise NotImplementedError
    jac = for_scipy(given.jac, x) if callable(given.jac) else given.jac
    hess = given.hess if isinstance(given.hess, str) else None
    return {
        CLASS: "NonlinearConstraint",
        "fun": for_scipy(given.fun, x),
        "jac": jac,
        "hess": hess,
        **shared,
    }


def one_sided(given: Any) -> Any:
    """The constraints of a `Problem` for one of SciPy's."""
    if isinstance(given, dict):
        return [
            (with_args(given["fun"], tuple(given.get("args", ()))), given["type"].lower() == "eq")
        ]
    is_linear = isinstance(given, optimize.LinearConstraint)
    return between((lambda x: given.A @ x) if is_linear else given.fun, given.lb, given.ub)


def between(function: Any, lb: Any, ub: Any) -> Any:
    """A limit that is not there leaves a constant slack."""
    lower, upper = np.asarray(lb, float), np.asarray(ub, float)
    has_upper = np.isfinite(upper) & (lower != upper)
    return [
        (
            lambda x: np.where(np.isfinite(lower), np.ravel(function(x)) - lower, 1.0),
            lower == upper,
        ),
        (lambda x: np.where(has_upper, upper - np.ravel(function(x)), 1.0), False),
    ]
