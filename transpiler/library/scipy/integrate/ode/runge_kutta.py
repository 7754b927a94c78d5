"""Explicit Runge-Kutta pairs, with SciPy's tableaus and its control of the step size."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import integrate

from ....arguments import Array
from ....intrinsics import counted
from ....numpy.reductions import squared_magnitude
from .pieces import ALTERNATING, Piece, piece_from, powers
from .stepper import (
    LEAST_GROWTH,
    MOST_GROWTH,
    SAFETY,
    Problem,
    Rates,
    Stepper,
    combined,
    literal,
    rms,
)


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


class Stages:
    """The `rates` at the stages of one step."""

    def __init__(self, tableau: Tableau, y: Array) -> None:
        self.last, self.dense = tableau.last, np.array(tableau.dense)
        self.nodes, self.matrix = np.array(tableau.nodes), np.array(tableau.matrix)
        self.rates = np.zeros((len(self.nodes), len(y)), y.dtype)

    def fill(self, function: Rates, t: Any, y: Array, h: Any, first: Any, stop: Any) -> Array:
        """Compute those from `first` up to `stop`. If the last is among them, give the result."""
        result = np.empty_like(y)
        for s in counted(first, stop):
            point = y + (self.matrix[s, :s] @ self.rates[:s]) * h
            self.rates[s] = function(t + self.nodes[s] * h, point)
            if s == self.last:
                result[:] = point  # Only now, as the user's function may have changed it.
        return result

    def piece(self, t: Any, y: Array, h: Any) -> Piece:
        return piece_from(t, h, y, h * combined(self.dense, self.rates))


class RungeKutta(Stepper):
    tableau: ClassVar[Tableau]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.stages, self.previous_y = Stages(self.tableau, self.y), self.y

    def rates(self, t: Any, y: Array) -> Array:
        """As in SciPy, the latest result is kept itself, though the user may write it again."""
        self.latest = super().rates(t, y)
        return self.latest

    def step(self) -> Any:
        least, stages = self.least_size(), self.stages
        size, most, is_accepted = self.allowed_size(least), MOST_GROWTH, False
        while not (is_accepted or size < least):
            t = self.time_after(size)
            h, stages.rates[0] = t - self.t, self.rate
            y = stages.fill(self.rates, self.t, self.y, h, 1, stages.last + 1)
            error = self.error(h, self.scale(y))
            growth = np.float64(most) if error == 0 else SAFETY * error ** (-1 / self.error_order)
            size, most = np.abs(h) * np.minimum(np.fmax(growth, LEAST_GROWTH), most), 1.0
            is_accepted = bool(error < 1)
            if is_accepted:
                self.previous_t, self.previous_y = self.t, self.y
                self.t, self.y, self.rate, self.size = t, y, self.latest, size
        return is_accepted

    def piece(self) -> Piece:
        t, y, h, stages = self.previous_t, self.previous_y, self.t - self.previous_t, self.stages
        if len(stages.nodes) > stages.last + 1 and h != 0:
            stages.fill(self.rates, t, y, h, stages.last + 1, len(stages.nodes))
        return stages.piece(t, y, h)

    def _estimate(self, k: int) -> Array:
        return np.array(self.tableau.errors[k]) @ self.stages.rates[: self.tableau.last + 1]

    def error(self, h: Any, scale: Array) -> Any:
        """That of the latest attempt, over what the `scale` allows."""
        return rms(self._estimate(0) * h / scale)


class RK23(RungeKutta):
    name, basis, error_order, tableau = "RK23", powers(3), 3, _tableau(integrate.RK23)


class RK45(RungeKutta):
    name, basis, error_order, tableau = "RK45", powers(4), 5, _tableau(integrate.RK45)


class DOP853(RungeKutta):
    name, basis, error_order, tableau = "DOP853", ALTERNATING, 8, _tableau(integrate.DOP853)

    def error(self, h: Any, scale: Array) -> Any:
        """The estimates of orders 5 and 3 together act as one of order 7."""
        fifth, third = [np.sum(squared_magnitude(self._estimate(k) / scale)) for k in (0, 1)]
        if fifth == 0 and third == 0:
            return np.float64(0)
        return np.abs(h) * fifth / np.sqrt((fifth + 0.01 * third) * len(scale))
