"""Roots of systems of equations: `fsolve` and `root`."""

import warnings
from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...arguments import integer
from ...differentiation import held_constant
from ...intrinsics import assume
from ..callback import for_scipy, real_vector, with_args
from . import hybrid
from .fitting import fitted
from .results import BOOL, INT, VECTOR, Result, require_silence, result_of, solved_by_scipy
from .theorem import REACH, unknown_slopes, vector_root
from .triangular import EPSILON


def _message(status: Any, xtol: Any, maxfev: Any) -> str:
    slow = (
        "The iteration is not making good progress, as measured by the \n improvement from the last"
    )
    if status == hybrid.CONVERGED:
        return "The solution converged."
    if status == hybrid.TOO_MANY_CALLS:
        return f"The number of calls to function has reached maxfev = {maxfev}."
    if status == hybrid.TOO_STRICT:
        problem = "is too small, no further improvement in the approximate\n solution is possible."
        return f"xtol={xtol:f} {problem}"
    if status == hybrid.SLOW_JACOBIANS:
        return f"{slow} five Jacobian evaluations."
    return f"{slow} ten iterations."


def _values_of(function: Any, n: Any) -> Any:
    def values(x: Any) -> Any:
        found = real_vector(function(x))
        if len(found) != n:
            raise TypeError("fsolve: the shapes of the input and the output of 'func' do not match")
        return found.reshape(n)

    return values


def _columns_of(jacobian: Any, n: Any, are_given: Any) -> Any:
    def columns(x: Any) -> Any:
        found = np.asarray(jacobian(x), float)
        if found.size != n * n or (n > 1 and found.ndim != 2):
            raise TypeError(
                "fsolve: the shapes of the input and the output of 'fprime' do not match"
            )
        return found.reshape(n, n) if are_given else found.reshape(n, n).T

    return columns


def _by_hybrid(
    function: Any,
    x0: Any,
    jacobian: Any,
    col_deriv: Any = 0,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    band: Any = None,
    eps: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    """Give what `fsolve` gives with `full_output`."""
    if band is not None:
        raise NotImplementedError
    start = real_vector(np.ravel(x0))
    n, maxfev = len(start), integer(maxfev)
    maxfev = (200 if jacobian is None else 100) * (n + 1) if maxfev == 0 else maxfev
    is_improper = n == 0 or xtol < 0 or maxfev < 0 or factor <= 0
    assume(not (is_improper or (diag is not None and np.min(diag) <= 0)), "improper parameters")
    equations = _values_of(function, n)
    columns = None if jacobian is None else _columns_of(jacobian, n, col_deriv)
    options = xtol, maxfev, EPSILON if eps is None else eps, factor, diag
    x, status, details = held_constant(hybrid.solve, equations, columns, start, *options)
    x = vector_root(x, equations, status == hybrid.CONVERGED, REACH + xtol, start)
    details["fvec"] = unknown_slopes(details["fvec"], x, status != hybrid.CONVERGED)
    details.update(fjac=unknown_slopes(details["fjac"], x), r=unknown_slopes(details["r"], x))
    return x, details, status, _message(status, xtol, maxfev)


@decomposition(optimize.fsolve)
def fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: Any = 1.49012e-8,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = 100,
    diag: Any = None,
) -> Any:
    jacobian = None if fprime is None else with_args(fprime, args)
    options = col_deriv, xtol, maxfev, band, epsfcn, factor, diag
    x, details, status, message = _by_hybrid(with_args(func, args), x0, jacobian, *options)
    if full_output:
        return x, details, status, message
    if status != hybrid.CONVERGED:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return x


@decomposition(optimize.root)
def root(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = "hybr",
    jac: Any = None,
    tol: Any = None,
    *,
    options: Any = None,
) -> Any:
    given, name = with_args(fun, args), method.lower()
    has_pairs = jac is True and name in ("hybr", "lm")
    function = (lambda x: given(x)[0]) if has_pairs else given
    jacobian = with_args(jac, args) if callable(jac) else None
    if name == "hybr" and not has_pairs:
        chosen = {**({} if tol is None else {"xtol": tol}), **({} if options is None else options)}
        x, details, status, message = _by_hybrid(function, x0, jacobian, **chosen)
        success, fun = status == hybrid.CONVERGED, details.pop("fvec")
        fields = {"x": x, "success": success, "status": status, "method": "hybr", **details}
        return Result(**fields, fun=fun, message=message)
    require_silence(options)
    start = real_vector(np.ravel(x0))
    start = start if name in ("hybr", "lm") else start.reshape(np.shape(x0))
    fields = {"x": ("float64", start.ndim), "fun": VECTOR, "success": BOOL, "nfev": INT}
    fields.update({} if name == "df-sane" else {"status": INT})
    fields.update({} if name in ("hybr", "lm") else {"nit": INT})
    if start.ndim != 1:
        fields.pop("fun")  # Its shape depends on the method.
    callbacks = {
        "fun": for_scipy(given, start),
        "jac": jac if jacobian is None else for_scipy(jacobian, start),
    }
    result = result_of(
        "root", fields, x0=start, method=method, tol=tol, options=options, **callbacks
    )
    x = result.x.reshape(start.shape)
    if name == "lm":
        result.x, result.fun = fitted(x, result.fun, function, start, result.success)
        return result
    result.x = vector_root(x, function, result.success, REACH, start)
    if start.ndim == 1:
        result.fun = unknown_slopes(result.fun, result.x, not result.success)
    return result


def _by_older_interface(F: Any, xin: Any, *, name: str, **options: Any) -> Any:
    """These raise an error unless they converge."""
    require_silence(options)
    if [key for key in options if callable(options[key])]:
        raise NotImplementedError
    start = real_vector(np.ravel(xin)).reshape(np.shape(xin))
    fields = {(): ("float64", max(start.ndim, 1))}
    _, x = solved_by_scipy(name, fields, for_scipy(F, start), start, **options)
    return vector_root(x.reshape(start.shape), F, True, REACH, start)


for _name in ("newton_krylov", "broyden1", "broyden2", "anderson"):
    decomposition(getattr(optimize, _name), name=_name)(_by_older_interface)
