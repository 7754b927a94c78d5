"""The derivatives of a constrained minimum, from the Karush-Kuhn-Tucker conditions.

No solver is asked which bounds and constraints are active, as some stop short of them. One counts
as active if Newton's step would cross it. The active ones then hold as equations.
"""

from typing import Any, NamedTuple

import numpy as np

from ...differentiation import (
    along,
    derivative_order,
    detached,
    gradient_of,
    held_constant,
    implicit,
    modelled,
    slope_of,
    with_derivatives,
    without_effects,
)
from ...intrinsics import counted, surely
from ...linear_maps import through
from .linear_systems import by_conjugate_gradients, by_factors, generic_vector, symmetric_factors
from .theorem import REACH, extent, is_solution, value_and_jacobian

_NEAR = 1e-3  # Of the solution's extent: a constraint that is farther away has no multiplier.
_MOST_DENSE = 300  # The Hessian of more variables is not formed, unless there are constraints.
_SMOOTH, _AT_LOW, _AT_HIGH, _AT_KINK = range(4)  # The kinds of a minimum in one variable.


class Problem:
    """Minimise `objective(x)` between `lower` and `upper`, where each constraint's values are >= 0.

    A constraint is a pair: a function, and which of its values must be exactly 0.
    """

    def __init__(
        self,
        objective: Any,
        gradient: Any = None,
        lower: Any = -np.inf,
        upper: Any = np.inf,
        constraints: Any = (),
    ) -> None:
        self.objective, self.gradient, self.constraints = objective, gradient, constraints
        self.lower, self.upper = lower, upper

    def slacks(self, x: Any) -> Any:
        return np.concatenate([np.ravel(function(x)) for function, _ in self.constraints])

    def equalities(self, x: Any) -> Any:
        parts = [np.zeros(np.size(f(x)), bool) | is_exact for f, is_exact in self.constraints]
        return np.concatenate(parts)

    def force(self, x: Any, multipliers: Any) -> Any:
        """The gradient of the Lagrangian, without the terms of the bounds."""
        found = gradient_of(self.objective, x) if self.gradient is None else self.gradient(x)
        found = np.reshape(found, x.shape)
        if self.constraints and multipliers is not None:
            return found - gradient_of(lambda x: (multipliers * self.slacks(x)).sum(), x)
        return found

    def bounds_taken(self, sides: Any) -> Any:
        """For each variable its lower bound, 0 or its upper bound, as `sides` is -1, 0 or 1."""
        return np.where(sides < 0, self.lower, np.where(sides > 0, self.upper, 0.0))


def _active_bounds(problem: Problem, x: Any, force: Any, stiffness: Any, size: Any) -> Any:
    below, above = x - problem.lower, problem.upper - x
    is_low = (force > stiffness * below) & (below <= np.minimum(above, REACH * size))
    is_high = (-force > stiffness * above) & (above <= np.minimum(below, REACH * size))
    return np.where(is_low, -1, np.where(is_high | (problem.lower == problem.upper), 1, 0))


def _multipliers(problem: Problem, x: Any, size: Any) -> Any:
    """Give them by least squares, with the constraints' values, Jacobian and equalities."""
    is_exact = without_effects(problem.equalities, x)
    slacks, normals = value_and_jacobian(problem.slacks, x, len(is_exact))
    lengths = np.sqrt((normals * normals).sum(1))
    is_near = (is_exact | (slacks <= _NEAR * size * lengths)) & (lengths > 0)
    is_free = (x - problem.lower > _NEAR * size) & (problem.upper - x > _NEAR * size)
    units = np.where(is_near, 1 / lengths, 0.0)
    directions = np.where(is_free, units[:, None] * normals, 0.0)
    force = np.where(is_free, without_effects(problem.force, x, None), 0.0)
    is_finite = np.isfinite(directions).all()
    found = np.linalg.pinv(np.where(is_finite, directions.T, 0.0)) @ force
    return units * found, slacks, normals, is_exact


class _Analysis(NamedTuple):
    multipliers: Any
    is_active: Any  # For each constraint.
    sides: Any  # For each variable: -1 at its lower bound, 1 at its upper bound, or 0.
    force: Any
    factors: Any  # Of the KKT matrix; or None, if that is not formed.
    residual: Any


def _with_matrix(problem: Problem, x: Any, size: Any) -> _Analysis:
    multipliers, is_active = np.zeros(0), np.zeros(0, bool)
    if problem.constraints:
        multipliers, slacks, normals, is_exact = _multipliers(problem, x, size)
    force, hessian = value_and_jacobian(lambda x: problem.force(x, multipliers), x, len(x))
    sides = _active_bounds(problem, x, force, np.abs(np.diagonal(hessian)), size)
    matrix = np.where((sides[:, None] == 0) & (sides == 0), hessian, np.eye(len(x)))
    residual = np.where(sides == 0, force, 0.0)
    if problem.constraints:
        pull = multipliers * (normals * normals).sum(1)
        is_active = is_exact | (pull > np.abs(hessian).max() * np.maximum(slacks, 0))
        border = np.where(is_active[:, None] & (sides == 0), -normals, 0.0)
        matrix = np.block([[matrix, border.T], [border, np.diag(1.0 - is_active)]])
        residual += np.where(sides == 0, np.where(is_active, 0.0, multipliers) @ normals, 0.0)
        residual = np.concatenate([residual, np.where(is_active, -slacks, 0.0)])
        multipliers = np.where(is_active, multipliers, 0.0)
    return _Analysis(multipliers, is_active, sides, force, symmetric_factors(matrix), residual)


def _without_matrix(problem: Problem, x: Any, size: Any) -> _Analysis:
    """For many variables and no constraints. One stiffness stands for the Hessian's diagonal."""
    probe = generic_vector(len(x))
    force, image = along(lambda x: problem.force(x, None), x, probe)
    sides = _active_bounds(problem, x, force, abs(probe @ image) / (probe @ probe), size)
    residual = np.where(sides == 0, force, 0.0)
    return _Analysis(np.zeros(0), np.zeros(0, bool), sides, force, None, residual)


def _solved(problem: Problem, x: Any, found: _Analysis, b: Any) -> Any:
    """Divide by the KKT matrix, which is symmetric."""
    if found.factors is not None:
        return by_factors(found.factors, b)
    is_free = found.sides == 0

    def times(v: Any) -> Any:
        return np.where(is_free, along(lambda x: problem.force(x, None), x, v)[1], 0.0)

    return np.where(is_free, by_conjugate_gradients(times, np.where(is_free, b, 0.0)), b)


def _verdict(problem: Problem, x: Any, found: _Analysis, size: Any, converged: Any) -> Any:
    """Whether `x` is a minimiser, and whether it is the only one nearby.

    Along a valley Newton's step is noise. There, the residual is compared with that of a move.
    """
    n = len(x)
    vectors = np.stack([found.residual, generic_vector(len(found.residual))])
    for k in counted(0, 2):
        vectors[k] = _solved(problem, x, found, vectors[k])
    if not np.isnan(vectors[1]).any():
        return bool(is_solution(vectors[0, :n], size, converged, REACH)), True
    move = along(lambda x: problem.force(x, found.multipliers), x, size * generic_vector(n))[1]
    return bool(is_solution(found.residual[:n], np.abs(move).max(), converged, 1e-4)), False


def minimum(problem: Problem, x: Any, value: Any, start: Any, converged: Any) -> Any:
    """A solver's minimiser and least value, with their derivatives.

    If the minimisers form a valley, as by a symmetry, reverse mode still gives the derivative of
    whatever is the same all along it.
    """
    if not derivative_order():
        return x, value
    n, fixed, size = len(x), detached(x), detached(extent(x, start))
    is_large = not problem.constraints and surely(n > _MOST_DENSE)
    found = held_constant(_without_matrix if is_large else _with_matrix, problem, fixed, size)
    is_minimum, is_isolated = held_constant(_verdict, problem, fixed, found, size, converged)
    multipliers, is_active, sides, force, _, _ = found

    def conditions(unknowns: Any) -> Any:
        """The bounds are substituted, which keeps the Jacobian symmetric."""
        bounds, multipliers = problem.bounds_taken(sides), unknowns[n:]
        x = np.where(sides == 0, unknowns[:n], with_derivatives(fixed, bounds))
        pulled = problem.force(x, np.where(is_active, multipliers, 0.0))
        balance = np.where(sides == 0, pulled, unknowns[:n] - bounds)
        if not problem.constraints:
            return balance
        return np.concatenate([balance, np.where(is_active, -problem.slacks(x), multipliers)])

    def solver(is_valid: Any) -> Any:
        factor = 1.0 if is_valid else np.nan
        return lambda b: np.where(
            (b == 0).all(), 0.0, factor * held_constant(_solved, problem, fixed, found, b)
        )

    forward, backward = solver(is_minimum and is_isolated), solver(is_minimum)
    unknowns = np.concatenate([fixed, multipliers])
    x = implicit(unknowns, conditions, lambda r: through(forward, backward, r))[:n].copy()

    def least_value() -> Any:
        """The Lagrangian. To first order the minimiser may stand still, if it is not unique."""
        at = x if derivative_order() > 1 else np.where(is_isolated, x, fixed)
        total = problem.objective(at)
        total += (np.where(sides == 0, 0.0, force) * (problem.bounds_taken(sides) - at)).sum()
        if problem.constraints:
            total -= (multipliers * problem.slacks(at)).sum()
        return total * (1.0 if is_minimum else np.nan)

    return x, modelled(value, least_value)


def _classified(function: Any, x: Any, low: Any, high: Any, reach: Any) -> Any:
    """Give the kind of a minimum in one variable, and the slope of the condition that holds there.

    That slope is NaN unless the true minimiser is within `reach`.
    """
    slope, curvature = along(lambda x: np.float64(slope_of(function, x)), x, 1.0)
    if x - low <= reach and slope > abs(curvature) * (x - low):
        return _AT_LOW, np.float64(1)
    if high - x <= reach and -slope > abs(curvature) * (high - x):
        return _AT_HIGH, np.float64(1)
    values, slopes = np.empty(2), np.empty(2)
    if curvature > 0 and abs(slope) <= reach * curvature:
        return _SMOOTH, curvature
    for k in counted(0, 2):
        values[k], slopes[k] = along(function, min(max(x + (2 * k - 1) * reach, low), high), 1.0)
    # The values near a minimum are equal to rounding over a stretch that may exceed the reach.
    if curvature > 0 and slope * slope <= 1e-12 * curvature * abs(values[0]):
        return _SMOOTH, curvature
    turn = slopes[1] - slopes[0]
    is_kink = slopes[0] < 0 < slopes[1] and abs(values[1] - values[0]) <= 2 * reach * turn
    return _AT_KINK, turn if is_kink and low < x - reach and x + reach < high else np.float64(
        np.nan
    )


def scalar_minimum(function: Any, result: Any, low: Any, high: Any, doubt: Any) -> Any:
    """Give derivatives to the `x` and `fun` of a result. `doubt` is the solver's tolerance.

    A kink, as in an interpolated table, moves so that the values on its two sides stay level.
    """
    if not derivative_order():
        return result
    fixed = detached(result.x)
    reach = detached(4 * doubt + 1e-7 * abs(fixed))
    kind, slope = held_constant(without_effects, _classified, function, fixed, low, high, reach)
    factor = (1.0 if result.success else np.nan) / slope

    def condition(x: Any) -> Any:
        if kind == _SMOOTH:
            return np.float64(slope_of(function, x))
        if kind != _AT_KINK:
            return x - (low if kind == _AT_LOW else high)
        rise = np.float64(0)
        for k in counted(0, 2):
            rise += (2 * k - 1) * function(x + (2 * k - 1) * reach)
        return rise

    x = implicit(fixed, condition, lambda r: factor * r)
    result.x = x
    result.fun = modelled(result.fun, lambda: function(x) * (np.nan if np.isnan(factor) else 1.0))
    return result
