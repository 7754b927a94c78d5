"""`solve_bvp`: SciPy solves, and the collocation equations on its last mesh give the derivatives.

Between two nodes the solution is a cubic, which meets the differential equation at both and midway.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, interpolate, sparse
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill
from ....arguments import Array
from ....differentiation import (
    along,
    derivative_order,
    detached,
    held_constant,
    implicit,
    with_derivatives,
    without_effects,
)
from ....intrinsics import counted, is_exact, on_device, pinned
from ....subprograms import compiled, with_callbacks
from ... import ode_calls
from ...optimize.results import Result
from .inputs import message_for


class BVPResult(Result):
    real = ode_calls.BVPResult


class _Equations:
    """Their unknowns are the states, node after node, and then the parameters."""

    def __init__(self, rates: Callable[..., Array], ends: Callable[..., Array], x: Array, n: int):
        self.rates, self.ends, self.x, self.n = rates, ends, x, n

    def split(self, unknowns: Array) -> tuple[Array, Array]:
        count = len(self.x) * self.n
        return unknowns[:count].reshape(len(self.x), self.n).T.copy(), unknowns[count:].copy()

    def __call__(self, unknowns: Array) -> Array:
        """Simpson's rule on each interval, and then the boundary conditions."""
        (y, p), x, h = self.split(unknowns), self.x, np.diff(self.x)
        f = self.rates(x, y, p)
        middle = (y[:, :-1] + y[:, 1:]) / 2 - h / 8 * np.diff(f)
        areas = h / 6 * (f[:, :-1] + 4 * self.rates(x[:-1] + h / 2, middle, p) + f[:, 1:])
        return np.concatenate([(np.diff(y) - areas).T.ravel(), self.ends(y[:, 0], y[:, -1], p)])

    def jacobian(self, unknowns: Array) -> tuple[Array, Array, Array, Any]:
        """Its entries, rows and columns, and whether those are all.

        One direction moves a component at every other node. The last node has directions of its
        own, as the boundary conditions link it to the first. A further one tests that the user's
        function links no other nodes.
        """
        n, size, last = self.n, len(unknowns), (len(self.x) - 1) * self.n
        index = np.arange(size)
        colours = np.where(index < last, index % (2 * n), index - last + 2 * n)
        slopes, trial = np.empty((size - last + 2 * n + 1, size)), 2 + np.sin(index * index)
        for colour in counted(0, len(slopes)):
            direction = trial if colour == len(slopes) - 1 else (colours == colour).astype(float)
            slopes[colour] = along(self, unknowns, direction)[1]
        k = np.arange(size - last + n)  # A row has two nodes and the parameters.
        first = np.where(index < last, index // n * n, 0)[:, None]
        second = np.where(index < last, index // n * n + n, last)[:, None]
        columns = np.where(k < n, first + k, np.where(k < 2 * n, second, last) + k - n).ravel()
        rows = np.repeat(index, len(k))
        entries = slopes[colours[columns], rows]
        terms = (entries * trial[columns]).reshape(size, len(k))
        is_right = np.abs(terms.sum(axis=1) - slopes[-1]) <= 1e-10 * np.abs(terms).sum(axis=1)
        return entries, rows, columns, is_right.all()


def _model(equations: _Equations, y: Array, p: Array, is_solved: Any) -> tuple[Array, Array, Array]:
    """The states, the parameters and the slopes."""
    unknowns = np.concatenate([y.T.ravel(), p])
    entries, rows, columns, is_right = held_constant(equations.jacobian, unknowns)
    is_solved = is_solved and is_right
    if not is_solved:  # The Jacobian may be singular, so the identity takes its place.
        rows = columns = np.arange(len(unknowns))
        entries = np.ones(len(unknowns))
    matrix = sparse.csc_array((entries, (rows, columns)), shape=(len(unknowns), len(unknowns)))
    unknowns = implicit(unknowns, equations, linalg.splu(matrix).solve)
    unknowns = unknowns * (1.0 if is_solved else np.nan)
    y, p = equations.split(unknowns)
    return y, p, equations.rates(equations.x, y, p)


def _with_singular_term(rates: Callable[..., Array], matrix: Array, a: Any) -> Callable[..., Array]:
    """Adds `matrix @ y / (x - a)`, which at `a` stands for its limit."""

    def whole(x: Array, y: Array, p: Array) -> Array:
        f = rates(x, y, p)
        limit = np.linalg.pinv(np.eye(len(y)) - matrix) @ f
        return np.where(x == a, limit, f + matrix @ y / np.where(x == a, 1, x - a))

    return whole


def _spline(x: Array, y: Array, slopes: Array) -> Any:
    h = np.diff(x)
    mean = np.diff(y) / h
    bend = (slopes[:, :-1] + slopes[:, 1:] - 2 * mean) / h
    rows = [bend / h, (mean - slopes[:, :-1]) / h - bend, slopes[:, :-1], y[:, :-1]]
    return interpolate.PPoly(np.stack(rows, axis=1), x, extrapolate=True, axis=1)


@polyfill(integrate.solve_bvp)
def solve_bvp(
    fun: Any,
    bc: Any,
    x: Any,
    y: Any,
    p: Any = None,
    S: Any = None,
    fun_jac: Any = None,
    bc_jac: Any = None,
    tol: Any = 0.001,
    max_nodes: Any = 1000,
    verbose: Any = 0,
    bc_tol: Any = None,
) -> BVPResult:
    x, y, given = np.asarray(x, float), np.asarray(y), np.asarray(() if p is None else p)
    if on_device() or is_exact() or (x.ndim, y.ndim, given.ndim) != (1, 2, 1):
        raise NotImplementedError
    if np.iscomplexobj(y) or np.iscomplexobj(given) or pinned(verbose != 0):
        raise NotImplementedError
    n, has_parameters, given = len(y), pinned(len(given) > 0), given.astype(float)

    def call(function: Any, *args: Array) -> Any:
        return function(*(args if has_parameters else args[:-1]))

    def rates(x: Array, y: Array, p: Array) -> Array:
        return np.asarray(call(fun, x, y, p), float)

    def ends(first: Array, last: Array, p: Array) -> Array:
        return np.asarray(call(bc, first, last, p), float)

    def callback(function: Any, stretched: int, *examples: Array) -> Any:
        examples = (*examples, given) if has_parameters else examples
        return None if function is None else compiled(function, *examples, stretched=stretched)

    if S is not None and y.dtype == float:  # As SciPy does, in the caller's array.
        y[:, 0] = (np.eye(n) - np.linalg.pinv(S) @ S) @ y[:, 0]
    y, end = y.astype(float), np.empty(n)
    mesh, states, found, slopes, residuals, iterations, status = with_callbacks(
        ode_calls.solve_bvp,
        (x, y, given, y, x, 0, 0),
        *(callback(fun, 2, x, y), callback(bc, 0, end, end)),
        *(x, y, given if has_parameters else None, S),
        *(callback(fun_jac, 2, x, y), callback(bc_jac, 0, end, end)),
        tol=tol,
        max_nodes=max_nodes,
        bc_tol=bc_tol,
    )
    states, slopes = states.reshape(n, len(mesh)), slopes.reshape(n, len(mesh))
    found = found.reshape(len(given))
    if derivative_order():
        mesh = with_derivatives(mesh, np.interp(mesh, detached(x), x))
        whole = rates if S is None else _with_singular_term(rates, np.asarray(S, float), mesh[0])
        equations = _Equations(whole, ends, mesh, n)
        model = without_effects(_model, equations, states, found, status == 0)
        states, found, slopes = with_derivatives((states, found, slopes), model)
        residuals = with_derivatives(residuals, residuals + np.nan * model[0][0, 1:])
    return BVPResult(
        sol=_spline(mesh, states, slopes),
        p=found if has_parameters else None,
        x=mesh,
        y=states,
        yp=slopes,
        rms_residuals=residuals,
        niter=iterations,
        status=status,
        message=message_for(status, ode_calls.BVP_MESSAGES),
        success=status == 0,
    )
