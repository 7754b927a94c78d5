"""Least squares, which SciPy's own solvers minimise with the callbacks compiled."""

import operator
from typing import Any

import numpy as np
from scipy import optimize

from tostatic.transpiler.registry import decomposition
from ...differentiation import modelled
from ...subprograms import parameter_count
from ..callback import for_scipy, real_vector, with_args
from . import restrictions
from .linear_systems import inverse_or_nan
from .optimum import Problem, minimum
from .results import BOOL, FLOAT, INT, MATRIX, VECTOR, require_silence, result_of, solved_by_scipy
from .theorem import unknown_slopes, value_and_jacobian

_LOSSES: dict[str, Any] = {
    "linear": lambda z: z,
    "huber": lambda z: np.where(z <= 1, z, 2 * np.sqrt(np.maximum(z, 1)) - 1),
    "soft_l1": lambda z: 2 * (np.sqrt(1 + z) - 1),
    "cauchy": np.log1p,
    "arctan": np.arctan,
}
_UNBOUNDED = (-np.inf, np.inf)


def _problem(
    residuals: Any, bounds: Any = _UNBOUNDED, loss: Any = "linear", f_scale: Any = 1.0
) -> Any:
    if loss not in _LOSSES:
        raise NotImplementedError

    def cost(x: Any) -> Any:
        found = np.ravel(residuals(x))
        if loss == "linear":
            return 0.5 * (found * found).sum()
        return 0.5 * f_scale**2 * _LOSSES[loss]((found / f_scale) ** 2).sum()

    return Problem(cost, None, *restrictions.limits_of_arrays(bounds))


def _solution(problem: Problem, x: Any, found: Any, start: Any, converged: Any) -> Any:
    return minimum(problem, x.reshape(len(start)), 0.5 * (found * found).sum(), start, converged)[0]


def _at_solution(found: Any, residuals: Any, x: Any) -> Any:
    return modelled(found, lambda: np.ravel(residuals(x)))


def fitted(x: Any, found: Any, residuals: Any, start: Any, converged: Any) -> Any:
    """A least-squares solution and the residuals `found` there, with their derivatives."""
    x = _solution(_problem(residuals), x, found, start, converged)
    return x, _at_solution(found, residuals, x)


@decomposition(optimize.least_squares)
def least_squares(
    fun: Any,
    x0: Any,
    jac: Any = "2-point",
    bounds: Any = _UNBOUNDED,
    method: Any = "trf",
    *,
    args: Any = (),
    kwargs: Any = None,
    **options: Any,
) -> Any:
    require_silence(options)
    if jac == "cs" or options.get("callback") is not None or options.get("workers") is not None:
        raise NotImplementedError
    start, keywords = real_vector(x0), {} if kwargs is None else kwargs

    def residuals(x: Any) -> Any:
        return np.atleast_1d(fun(x, *args, **keywords))

    loss = options.get("loss", "linear")
    problem = _problem(residuals, bounds, loss, options.get("f_scale", 1.0))
    fields = {"x": VECTOR, "cost": FLOAT, "fun": VECTOR, "optimality": FLOAT}
    fields.update(grad=VECTOR, nfev=INT, status=INT, success=BOOL)
    fields.update({"jac": MATRIX} if options.get("jac_sparsity") is None else {})
    callback = for_scipy(residuals, start, not callable(jac))
    if callable(jac):
        given = jac
        jac = for_scipy(lambda x: np.atleast_2d(given(x, *args, **keywords)), start)
    bounds = restrictions.bounds_for_scipy(bounds)
    result = result_of(
        "least_squares",
        fields,
        callback,
        start,
        jac,
        bounds=bounds,
        method=method,
        **options,
    )
    x = result.x.reshape(len(start))
    x, result.cost = minimum(problem, x, result.cost, start, result.success)
    result.x, result.fun = x, _at_solution(result.fun, residuals, x)
    result.grad = unknown_slopes(result.grad, x)
    result.optimality = unknown_slopes(result.optimality, x)
    if "jac" in fields and loss == "linear":
        count = len(result.fun)
        result.jac = modelled(result.jac, lambda: value_and_jacobian(residuals, x, count)[1])
    elif "jac" in fields:
        result.jac = unknown_slopes(result.jac, x)
    return result


@decomposition(optimize.leastsq)
def leastsq(func: Any, x0: Any, args: Any = (), Dfun: Any = None, **options: Any) -> Any:
    if options.get("full_output"):
        raise NotImplementedError
    start, residuals = real_vector(np.ravel(x0)), with_args(func, args)
    jacobian = None if Dfun is None else for_scipy(with_args(Dfun, args), start)
    _, x, status = solved_by_scipy(
        "leastsq",
        {(0,): VECTOR, (1,): INT},
        for_scipy(residuals, start, Dfun is None),
        start,
        (),
        jacobian,
        **options,
    )
    x = minimum(_problem(residuals), x.reshape(len(start)), 0.0, start, status <= 4)[0]
    return x, status


def _weighted(differences: Any, sigma: Any) -> Any:
    if sigma is None:
        return differences
    if np.ndim(sigma) < 2:
        return differences / np.asarray(sigma)
    return np.linalg.solve(np.linalg.cholesky(np.asarray(sigma)), differences)


@decomposition(optimize.curve_fit)
def curve_fit(
    f: Any,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: Any = False,
    check_finite: Any = None,
    bounds: Any = _UNBOUNDED,
    method: Any = None,
    jac: Any = None,
    **options: Any,
) -> Any:
    require_silence(options)
    if options.get("full_output") or options.get("nan_policy") == "omit" or jac == "cs":
        raise NotImplementedError
    n = parameter_count(f) - 1 if p0 is None else operator.index(np.size(p0))
    start = np.ones(n) if p0 is None else real_vector(p0)
    given = np.asarray(xdata, float) if isinstance(xdata, (list, tuple, np.ndarray)) else xdata
    observed = np.asarray(ydata, float)
    if observed.ndim != 1 or not isinstance(given, np.ndarray):
        raise NotImplementedError

    def of_vector(function: Any) -> Any:
        return lambda p: np.asarray(function(given, *[p[k] for k in range(n)]))

    def residuals(p: Any) -> Any:
        return _weighted(of_vector(f)(p) - observed, sigma)

    fields = {(0,): VECTOR, (1,): MATRIX}
    _, x, covariance = solved_by_scipy(
        "curve_fit",
        fields,
        for_scipy(of_vector(f), start, not callable(jac)),
        given,
        observed,
        None if p0 is None else start,
        sigma,
        absolute_sigma,
        check_finite,
        count=n,
        bounds=restrictions.bounds_for_scipy(bounds),
        method=method,
        jac=for_scipy(of_vector(jac), start) if callable(jac) else jac,
        **options,
    )
    problem = _problem(
        residuals, bounds, options.get("loss", "linear"), options.get("f_scale", 1.0)
    )
    x = minimum(problem, x.reshape(n), 0.0, start, True)[0]

    def model() -> Any:
        found, jacobian = value_and_jacobian(residuals, x, len(observed))
        variance = 1.0 if absolute_sigma else (found * found).sum() / np.float64(len(observed) - n)
        return variance * inverse_or_nan(jacobian.T @ jacobian)

    if options.get("loss", "linear") != "linear":
        return x, unknown_slopes(covariance.reshape(n, n), x)
    return x, modelled(covariance.reshape(n, n), model)


def _linear_problem(A: Any, b: Any, bounds: Any) -> Any:
    def residuals(x: Any) -> Any:
        return A @ x - b

    problem = _problem(residuals, bounds)
    problem.gradient = lambda x: residuals(x) @ A
    return problem, residuals


def _real_system(A: Any, b: Any) -> Any:
    if not isinstance(A, (np.ndarray, list, tuple)) or np.iscomplexobj(A) or np.ndim(A) != 2:
        raise NotImplementedError
    return np.asarray(A, float), real_vector(b)


@decomposition(optimize.nnls)
def nnls(A: Any, b: Any, *, maxiter: Any = None) -> Any:
    A, b = _real_system(A, b)
    _, x, norm = solved_by_scipy("nnls", {(0,): VECTOR, (1,): FLOAT}, A, b, maxiter=maxiter)
    x = x.reshape(A.shape[1])
    x, cost = minimum(_linear_problem(A, b, (0, np.inf))[0], x, 0.5 * norm * norm, x, True)
    return x, modelled(float(norm), lambda: np.sqrt(2 * cost))


@decomposition(optimize.lsq_linear)
def lsq_linear(
    A: Any, b: Any, bounds: Any = _UNBOUNDED, method: Any = "trf", **options: Any
) -> Any:
    require_silence(options)
    A, b = _real_system(A, b)
    problem, residuals = _linear_problem(A, b, bounds)
    fields = {"x": VECTOR, "fun": VECTOR, "cost": FLOAT, "nit": INT, "status": INT, "success": BOOL}
    bounds = restrictions.bounds_for_scipy(bounds)
    result = result_of("lsq_linear", fields, A, b, bounds=bounds, method=method, **options)
    x = result.x.reshape(A.shape[1])
    result.x, result.cost = minimum(problem, x, result.cost, x, result.success)
    result.fun = _at_solution(result.fun.reshape(len(b)), residuals, result.x)
    return result
