"""Explicit Runge-Kutta pairs, with SciPy's tableaus and its control of the step size."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import integrate

from ....arguments import Array
from ....intrinsics import counted
from ....numpy.reductions import squared_magnitude
from .pieces import ALTERNATING, Piece, piece_from, powers
from .stepper import LEAST_GROWTH, MOST_GROWTH, SAFETY, Problem, Rates, Stepper, rms


def literal(array: Any) -> Any:
    """An array as nested tuples, which a recording takes as a constant."""
    return tuple(map(literal, array)) if np.ndim(array) else array.item()


class Tableau(NamedTuple):
    """Butcher's. The stage `last` is at the step's result; any after it serve the dense output."""

    last: int
    nodes: Any
    matrix: Any
    errors: Any  # The weights of the stages in each estimate of the error,
    dense: Any  # and in each coefficient of the step's polynomial.


def _tableau(method: Any) -> Tableau:
    last, further = method.n_stages, getattr(method, "C_EXTRA", ())
    nodes = np.r_[method.C, 1.0, further]
    matrix, unit = np.zeros((len(nodes), len(nodes))), np.eye(len(nodes))
    matrix[:last, : method.A.shape[1]], matrix[last, :last] = method.A, method.B
    if not len(further):
        return Tableau(last, *map(literal, (nodes, matrix, method.E[None], method.P.T)))
    matrix[last + 1 :] = method.A_EXTRA
    hermite = [matrix[last], unit[0] - matrix[last], 2 * matrix[last] - unit[0] - unit[last]]
    errors, dense = np.stack([method.E5, method.E3]), np.vstack([*hermite, method.D])
    return Tableau(last, *map(literal, (nodes, matrix, errors, dense)))


def fill_stages(
    tableau: Tableau, rates: Rates, t: Any, y: Array, h: Any, stages: Array, first: int, stop: Any
) -> tuple[Array, Array]:
    """Compute the stages from `first` up to `stop`. Give the step's result, and the latest rate."""
    nodes, matrix = np.array(tableau.nodes), np.array(tableau.matrix)
    result, rate = np.empty_like(y), y
    for s in counted(first, stop):
        point = y + (matrix[s, :s] @ stages[:s]) * h
        stages[s] = rate = rates(t + nodes[s] * h, point)
        if s == tableau.last:
            result[:] = point  # Only now, as the user's function may have changed it.
    return result, rate


class RungeKutta(Stepper):
    tableau: ClassVar[Tableau]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.stages = np.zeros((len(self.tableau.nodes), len(self.y)), self.y.dtype)
        self.previous_y = self.y

    def step(self) -> Any:
        least = self.least_size()
        size, most, is_accepted = self.allowed_size(least), MOST_GROWTH, False
        while not (is_accepted or size < least):
            t = self.time_after(size)
            h, self.stages[0] = t - self.t, self.rate
            y, rate = self._stages(self.t, self.y, h, 1, self.tableau.last + 1)
            error = self._error(h, self.scale(y))
            growth = np.float64(most) if error == 0 else SAFETY * error ** (-1 / self.error_order)
            size, most = np.abs(h) * np.minimum(np.fmax(growth, LEAST_GROWTH), most), 1.0
            is_accepted = bool(error < 1)
            if is_accepted:
                self.previous_t, self.previous_y = self.t, self.y
                self.t, self.y, self.rate, self.size = t, y, rate, size
        return is_accepted

    def piece(self) -> Piece:
        t, y, h = self.previous_t, self.previous_y, self.t - self.previous_t
        if len(self.stages) > self.tableau.last + 1 and h != 0:
            self._stages(t, y, h, self.tableau.last + 1, len(self.stages))
        return piece_of(self.tableau, t, y, h, self.stages)

    def _stages(self, t: Any, y: Array, h: Any, first: int, stop: int) -> tuple[Array, Array]:
        return fill_stages(self.tableau, self.rates, t, y, h, self.stages, first, stop)

    def _estimate(self, k: int) -> Array:
        return np.array(self.tableau.errors[k]) @ self.stages[: self.tableau.last + 1]

    def _error(self, h: Any, scale: Array) -> Any:
        return rms(self._estimate(0) * h / scale)


def piece_of(tableau: Tableau, t: Any, y: Array, h: Any, stages: Array) -> Piece:
    weights = np.array(tableau.dense)[:, :, None]
    return piece_from(t, h, y, h * np.sum(weights * stages, axis=1))


class RK23(RungeKutta):
    name, basis, error_order, tableau = "RK23", powers(3), 3, _tableau(integrate.RK23)


class RK45(RungeKutta):
    name, basis, error_order, tableau = "RK45", powers(4), 5, _tableau(integrate.RK45)


class DOP853(RungeKutta):
    name, basis, error_order, tableau = "DOP853", ALTERNATING, 8, _tableau(integrate.DOP853)

    def _error(self, h: Any, scale: Array) -> Any:
        """The estimates of orders 5 and 3 together act as one of order 7."""
        fifth, third = [np.sum(squared_magnitude(self._estimate(k) / scale)) for k in (0, 1)]
        if fifth == 0 and third == 0:
            return np.float64(0)
        return np.abs(h) * fifth / np.sqrt((fifth + 0.01 * third) * len(scale))
