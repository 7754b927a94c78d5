"""SciPy's BDF: the numerical differentiation formulas of Shampine and Reichelt, of orders 1 to 5.

The `differences` are the backward differences of the solution at equal steps.
"""

from typing import Any

import numpy as np

from ....arguments import Array
from ....intrinsics import counted
from .bands import factorised, no_factors, solved
from .jacobians import CONVERGED, DIVERGED, ITERATING, ImplicitStepper
from .pieces import Piece
from .stepper import LEAST_GROWTH, MOST_GROWTH, Problem, literal, rms

_HIGHEST = 5
_KAPPA = np.array([0, -0.185, -1 / 9, -0.0823, -0.0415, 0])
_HARMONIC = np.r_[0, np.cumsum(1 / np.arange(1, _HIGHEST + 1))]
_GAMMA, _ALPHA = literal(_HARMONIC), literal((1 - _KAPPA) * _HARMONIC)
_ERRORS = literal(np.r_[_KAPPA * _HARMONIC + 1 / np.arange(1, _HIGHEST + 2), 0])


def _respacing(growth: Any) -> Array:
    """From the differences, the values at steps back that are `growth` times as long."""
    k, found = np.arange(_HIGHEST + 1), np.ones((_HIGHEST + 1, _HIGHEST + 1))
    for row in counted(1, _HIGHEST + 1):
        found[row] = found[row - 1] * ((row - 1 - growth * k) / row)
    return found


_DIFFERENCING = literal(_respacing(1.0))


class BDF(ImplicitStepper):
    name, error_order, most_iterations = "BDF", 2, 4
    basis = tuple((k / (k + 1), 1 / (k + 1)) for k in range(_HIGHEST))

    def __init__(self, problem: Problem, **options: Any) -> None:
        super().__init__(problem, **options)
        self.band, self.order, self.equal_steps = self.jacobian(problem.start, self.y), 1, 0
        self.factors, self.is_factorised = no_factors(self.y.dtype), False
        self.differences = np.zeros((_HIGHEST + 3, len(self.y)), self.y.dtype)
        self.differences[0], self.differences[1] = self.y, self.rate * self.size * self.direction

    def piece(self) -> Piece:
        coefficients = self.differences[: _HIGHEST + 1].copy()
        coefficients[self.order + 1 :] = 0
        return Piece(self.t, self.direction * (self.size if self.size else 1.0), coefficients)

    def step(self) -> Any:
        least = self.least_size()
        size, is_current, is_accepted = self.allowed_size(least), self.is_constant, False
        if size != self.size:
            self._respace(size / self.size)
        while not (is_accepted or size < least):
            t = self.time_after(size)
            if t != self.t + size * self.direction:
                self._respace(np.abs(t - self.t) / size)
                self.is_factorised = False
            size, order, growth = np.abs(t - self.t), self.order, np.float64(0.5)
            guess = self.differences[: order + 1].sum(axis=0)
            y, change, iterations = self._iterate(t, guess)
            if not (iterations or is_current):
                self.band, is_current, self.is_factorised = self.jacobian(t, guess), True, False
                continue
            if iterations:
                scale = self.atol + self.rtol * np.abs(y)
                error = rms(np.array(_ERRORS)[order] * change / scale)
                is_accepted = not error > 1
                if is_accepted:
                    self.previous_t, self.t, self.y = self.t, t, y
                    growth = self._accept(change, scale, self.safety(iterations))
                else:
                    growth = self.safety(iterations) * error ** (-1 / np.float64(order + 1))
                    growth = np.fmax(growth, LEAST_GROWTH)
            else:
                self.is_factorised = False
            if not np.isnan(growth):
                size *= growth
                self._respace(growth)
        self.size = size
        return is_accepted

    def _respace(self, growth: Any) -> None:
        count, self.equal_steps = self.order + 1, 0
        matrix = _respacing(growth) @ np.array(_DIFFERENCING)
        old = self.differences[:count].copy()
        for row in counted(0, count):
            self.differences[row] = matrix[:count, row] @ old

    def _iterate(self, t: Any, guess: Array) -> tuple[Array, Array, Any]:
        """The new state; its change from the guess; and the number of iterations, or 0."""
        rows, alpha = slice(1, self.order + 1), np.array(_ALPHA)[self.order]
        gain, past = (t - self.t) / alpha, np.array(_GAMMA)[rows] @ self.differences[rows] / alpha
        if not self.is_factorised:
            self.factors = factorised(self.band, np.ones(1), gain)
            self.is_factorised, self.nlu = True, self.nlu + 1
        y, change, scale = guess.copy(), np.zeros_like(guess), self.atol + self.rtol * np.abs(guess)
        count, verdict, size = 0, ITERATING, np.float64(0)
        while verdict == ITERATING and count < self.most_iterations:
            rate = self.rates(t, y)
            step = solved(self.factors, 0, gain * rate - past - change)
            before, size = size, rms(step / scale)
            verdict = self.verdict(count, size, before) if np.isfinite(rate).all() else DIVERGED
            y += step
            change += step
            count += 1
        return y, change, count if verdict == CONVERGED else 0

    def _accept(self, change: Array, scale: Array, safety: Any) -> Any:
        """After enough equal steps, choose the order. Give the step's growth, or NaN for none."""
        rows, order, self.equal_steps = self.differences, self.order, self.equal_steps + 1
        rows[order + 2], rows[order + 1] = change - rows[order + 1], change
        for back in counted(0, order + 1):
            rows[order - back] += rows[order - back + 1]
        if self.equal_steps <= order:
            return np.float64(np.nan)
        best = np.float64(-1)
        for k in counted(max(order - 1, 1), min(order + 1, _HIGHEST) + 1):
            error = rms(np.array(_ERRORS)[k] * rows[k + 1] / scale)
            growth = error ** (-1 / np.float64(k + 1)) if error else np.float64(np.inf)
            if growth > best:
                best, self.order = growth, k
        self.is_factorised = False
        return np.fmin(safety * best, MOST_GROWTH)
