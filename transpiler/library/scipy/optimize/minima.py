"""Minima in several variables, which SciPy's own solvers find with the callbacks compiled."""

from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...differentiation import derivative_order
from ...intrinsics import assume, pinned
from ...subprograms import compiled, text_from
from ..callback import for_scipy, real_vector, with_args
from . import restrictions
from .hosts import unpickled
from .optimum import Problem, minimum
from .results import BOOL, FLOAT, INT, MATRIX, VECTOR, require_silence, result_of, solved_by_scipy
from .theorem import unknown_slopes

_WITH_GRADIENT = ("bfgs", "cg", "l-bfgs-b", "tnc", "slsqp")
_WITH_BOUNDS = ("nelder-mead", "powell", "l-bfgs-b", "tnc")
_WITH_CONSTRAINTS = ("cobyla", "cobyqa", "slsqp", "trust-constr")


def _as_number(function: Any) -> Any:
    """An objective may return an array of one element."""
    return lambda x: np.float64(np.sum(function(x)))


def _if_callable(function: Any, args: Any, x: Any) -> Any:
    return for_scipy(with_args(function, args), x) if callable(function) else function


def _hessian_product(hessp: Any, args: Any, x: Any) -> Any:
    further = args if isinstance(args, tuple) else (args,)
    return None if hessp is None else compiled(lambda x, p: hessp(x, p, *further), x, x)


@decomposition(optimize.minimize)
def minimize(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: Any = None,
    *,
    options: Any = None,
) -> Any:
    require_silence(options)
    start, constraints = real_vector(x0), restrictions.listed(constraints)
    if callable(method):
        raise NotImplementedError
    default = "slsqp" if constraints else "bfgs" if bounds is None else "l-bfgs-b"
    name = default if method is None else method.lower()
    fields = {"x": VECTOR, "fun": FLOAT, "success": BOOL, "nfev": INT}
    fields.update({"status": INT} if name == "cobyla" else {"status": INT, "nit": INT})
    fields.update({"jac": VECTOR} if name in _WITH_GRADIENT else {})
    fields.update({"njev": INT} if name in _WITH_GRADIENT and name != "tnc" else {})
    given = with_args(fun, args)
    fields.update({"hess_inv": MATRIX} if name == "bfgs" else {})
    result = result_of(
        "minimize",
        fields,
        for_scipy(given, start, not (jac is True or callable(jac))),
        start,
        method=method,
        jac=_if_callable(jac, args, start),
        hess=_if_callable(hess, args, start),
        hessp=_hessian_product(hessp, args, start),
        bounds=restrictions.bounds_for_scipy(bounds),
        constraints=[restrictions.constraint_for_scipy(each, start) for each in constraints],
        tol=tol,
        options=options,
    )
    result.x = result.x.reshape(len(start))
    if not derivative_order():
        return result
    problem = Problem(_as_number((lambda x: given(x)[0]) if jac is True else given))
    if name in _WITH_BOUNDS + _WITH_CONSTRAINTS:  # The other methods ignore them, with a warning.
        problem.lower, problem.upper = restrictions.limits_of_pairs(bounds)
    if name in _WITH_CONSTRAINTS:
        problem.constraints = [
            part for each in constraints for part in restrictions.one_sided(each)
        ]
    if jac is True or callable(jac):
        problem.gradient = (lambda x: given(x)[1]) if jac is True else with_args(jac, args)
    result.x, result.fun = minimum(problem, result.x, result.fun, start, result.success)
    for field in ("jac", "hess_inv"):
        if field in fields:
            setattr(result, field, unknown_slopes(getattr(result, field), result.x))
    return result


@decomposition(optimize.fmin, name="fmin", flag=4)
@decomposition(optimize.fmin_powell, name="fmin_powell", flag=5)
def _without_gradient(
    func: Any, x0: Any, args: Any = (), *, name: str, flag: int, **options: Any
) -> Any:
    return _by_older_interface(name, flag, func, x0, None, args, options)


@decomposition(optimize.fmin_bfgs, name="fmin_bfgs", flag=6)
@decomposition(optimize.fmin_cg, name="fmin_cg", flag=4)
def _with_gradient(
    f: Any, x0: Any, fprime: Any = None, args: Any = (), *, name: str, flag: int, **options: Any
) -> Any:
    return _by_older_interface(name, flag, f, x0, fprime, args, options)


def _by_older_interface(
    name: str, flag: int, function: Any, x0: Any, gradient: Any, args: Any, options: Any
) -> Any:
    """`flag` is the position, in the full output, of the number that is 0 after a success."""
    require_silence({"disp": 1, **options})
    if options.get("full_output") or options.get("retall") or options.get("callback") is not None:
        raise NotImplementedError
    start, objective = real_vector(np.ravel(x0)), with_args(function, tuple(args))
    problem = Problem(_as_number(objective))
    if gradient is not None:
        problem.gradient = with_args(gradient, tuple(args))
        options = {**options, "fprime": for_scipy(problem.gradient, start)}
    fields, options = {(0,): VECTOR, (1,): FLOAT, (flag,): INT}, {**options, "full_output": True}
    _, x, value, status = solved_by_scipy(
        name, fields, for_scipy(objective, start, gradient is None), start, **options
    )
    return minimum(problem, x.reshape(len(start)), value, start, status == 0)[0]


@decomposition(optimize.fmin_l_bfgs_b)
def fmin_l_bfgs_b(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    approx_grad: Any = 0,
    bounds: Any = None,
    **options: Any,
) -> Any:
    require_silence(options)
    if options.get("callback") is not None:
        raise NotImplementedError
    start, given = real_vector(x0), with_args(func, tuple(args))
    problem = Problem(_as_number(given), None, *restrictions.limits_of_pairs(bounds))
    if pinned(bool(approx_grad)):
        fprime = None
    elif fprime is None:
        problem.objective, problem.gradient = (
            _as_number(lambda x: given(x)[0]),
            lambda x: given(x)[1],
        )
    else:
        problem.gradient = with_args(fprime, tuple(args))
        fprime = for_scipy(problem.gradient, start)
    counts: Any = {(2, name): INT for name in ("funcalls", "nit", "warnflag")}
    fields = {(0,): VECTOR, (1,): FLOAT, (2, "grad"): VECTOR, **counts}
    data, x, value, gradient, calls, iterations, flag = solved_by_scipy(
        "fmin_l_bfgs_b",
        fields,
        for_scipy(given, start, problem.gradient is None),
        start,
        fprime,
        (),
        approx_grad,
        bounds,
        **options,
    )
    x, value = minimum(problem, x.reshape(len(start)), value, start, flag == 0)
    details = {"grad": unknown_slopes(gradient, x), "task": text_from(unpickled, data, 2, "task")}
    return x, value, {**details, "funcalls": calls, "nit": iterations, "warnflag": flag}


@decomposition(optimize.linprog)
def linprog(
    c: Any,
    A_ub: Any = None,
    b_ub: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    bounds: Any = (0, None),
    method: Any = "highs",
    *,
    options: Any = None,
) -> Any:
    """SciPy gives None for the solution of a program that has none. That is left to Python."""
    require_silence(options)
    cost = real_vector(c)
    fields = {"x": VECTOR, "fun": FLOAT, "success": BOOL, "status": INT, "nit": INT}
    result = result_of(
        "linprog", fields, cost, A_ub, b_ub, A_eq, b_eq, bounds, method, options=options
    )
    assume(result.success, "a linear program has no solution")
    result.x, result.fun = result.x.reshape(len(cost)), float(result.fun)
    if not derivative_order():
        return result
    pairs = (0, None) if bounds is None else bounds
    is_shared = not isinstance(pairs, np.ndarray) and (pairs[0] is None or np.isscalar(pairs[0]))
    lower, upper = restrictions.limits_of_pairs([pairs] if is_shared else pairs)
    constraints = []
    if A_ub is not None:
        constraints.append((lambda x: np.ravel(b_ub) - np.asarray(A_ub) @ x, False))
    if A_eq is not None:
        constraints.append((lambda x: np.ravel(b_eq) - np.asarray(A_eq) @ x, True))
    problem = Problem(lambda x: cost @ x, lambda x: cost, lower, upper, constraints)
    result.x, result.fun = minimum(problem, result.x, result.fun, result.x, True)
    return result
