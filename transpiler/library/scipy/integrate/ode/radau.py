"""SciPy's Radau: the Radau IIA method of order 5, with the control of Hairer and Wanner."""

from typing import Any

import numpy as np
from scipy.integrate._ivp import radau

from ....arguments import Array
from ....intrinsics import counted
from .bands import factorised, no_factors, solved
from .jacobians import CONVERGED, DIVERGED, ITERATING, ImplicitStepper
from .pieces import Piece, piece_from, powers, value_at
from .stepper import LEAST_GROWTH, MOST_GROWTH, Problem, combined, literal, rms

# The stages' increments are `_RIGHT` times the *modes*: a real one, and the parts of a complex one.
_NODES, _RIGHT, _LEFT = map(literal, (radau.C, radau.T, radau.TI))
_ERROR, _DENSE = map(literal, (radau.E, radau.P.T))
_EIGENVALUES = complex(radau.MU_REAL), complex(radau.MU_COMPLEX)


class Radau(ImplicitStepper):
    name, basis, error_order, most_iterations = "Radau", powers(3), 4, 6

    def __init__(self, problem: Problem, **options: Any) -> None:
        super().__init__(problem, **options)
        self.band, self.is_current = self.jacobian(problem.start, self.y, self.rate), True
        self.factors, self.is_factorised = no_factors(complex), False
        self.earlier_size = self.earlier_error = np.float64(np.nan)  # Of the latest step.
        self.latest = piece_from(self.t, np.float64(1), self.y, np.zeros((3, len(self.y))))

    def piece(self) -> Piece:
        return self.latest

    def step(self) -> Any:
        least = self.least_size()
        size, is_accepted, was_rejected = self.allowed_size(least), False, False
        if size != self.size:
            self.earlier_size = np.float64(np.nan)
        while not (is_accepted or size < least):
            t = self.time_after(size)
            h, size = t - self.t, np.abs(t - self.t)
            if not self.is_factorised:
                self.factors = factorised(self.band, np.array(_EIGENVALUES) / h)
                self.is_factorised, self.nlu = True, self.nlu + 2
            increments, iterations, ratio = self._iterate(h)
            refreshes = not (iterations or self.is_current)
            if not iterations:
                size, self.is_factorised = size if refreshes else size / 2, False
            else:
                error = self._error(h, increments, was_rejected)
                growth = self.safety(iterations) * self._growth(size, error)
                is_accepted = not error > 1
                if is_accepted:
                    refreshes = not self.is_constant and iterations > 2 and bool(ratio > 1e-3)
                    self._accept(t, increments, error, np.fmin(growth, MOST_GROWTH), refreshes)
                else:
                    size *= np.fmax(growth, LEAST_GROWTH)
                    self.is_factorised, was_rejected = False, True
            if refreshes:
                self.band, self.is_current = self.jacobian(self.t, self.y, self.rate), True
        return is_accepted

    def _accept(self, t: Any, increments: Array, error: Any, growth: Any, refreshes: Any) -> None:
        h, self.is_factorised = t - self.t, not refreshes and bool(growth < 1.2)
        self.earlier_size, self.earlier_error = self.size, error
        self.size = np.abs(h) if self.is_factorised else np.abs(h) * growth
        self.latest = piece_from(self.t, h, self.y, combined(_DENSE, increments))
        self.previous_t, self.t, self.y = self.t, t, self.y + increments[-1]
        self.rate, self.is_current = self.rates(t, self.y), self.is_constant

    def _iterate(self, h: Any) -> tuple[Array, Any, Any]:
        """The increments; the number of iterations, or 0 if they fail; and how fast they shrink."""
        times, scale = self.t + h * np.array(_NODES), self.scale(self.y)
        increments, slopes = np.empty((3, len(self.y))), np.empty((3, len(self.y)))
        for s in counted(0, 3):  # The latest step's polynomial is the first guess.
            increments[s] = value_at(self.basis, self.latest, times[s]) - self.y
        modes, shifts = combined(_LEFT, increments), np.array(_EIGENVALUES) / h
        count, verdict, size, before = 0, ITERATING, np.float64(0), np.float64(0)
        while verdict == ITERATING and count < self.most_iterations:
            for s in counted(0, 3):
                slopes[s] = self.rates(times[s], self.y + increments[s])
            mixed, parts = combined(_LEFT, slopes), np.empty((2, len(self.y)), complex)
            parts[0] = mixed[0] - shifts[0] * modes[0]
            parts[1] = mixed[1] + 1j * mixed[2] - shifts[1] * (modes[1] + 1j * modes[2])
            for s in counted(0, 2):
                parts[s] = solved(self.factors, s, parts[s])
            change = np.stack([parts[0].real, parts[1].real, parts[1].imag])
            before, size = size, rms(change / scale)
            verdict = self.verdict(count, size, before) if np.isfinite(slopes).all() else DIVERGED
            modes += change
            increments[:], count = combined(_RIGHT, modes), count + 1
        return (
            increments,
            count if verdict == CONVERGED else 0,
            size / before if count > 1 else size,
        )

    def _error(self, h: Any, increments: Array, was_rejected: Any) -> Any:
        """After a rejection, a second estimate damps what stiff components add to the first."""
        slope, scale = np.array(_ERROR) @ increments / h, self.scale(self.y + increments[-1])
        error = solved(self.factors, 0, self.rate + slope).real.copy()
        if was_rejected and rms(error / scale) > 1:
            error[:] = solved(self.factors, 0, self.rates(self.t, self.y + error) + slope).real
        return rms(error / scale)

    def _growth(self, size: Any, error: Any) -> Any:
        """Gustafsson's: it is less if the error has been rising from step to step."""
        if error == 0:
            return np.float64(np.inf)
        trend = size / self.earlier_size * (self.earlier_error / error) ** 0.25
        return np.fmin(trend, 1) * error**-0.25
