"""Radau IIA with five stages: the L-stable method, of order 9, that models a stiff problem.

A step finds the *increments* of the state at the five nodes by simplified Newton iterations. In the
eigenvectors of the method's matrix, each iteration falls apart into systems of the state's size.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....arguments import Array
from ....differentiation import detached
from ....intrinsics import at_most, counted
from .bands import Band, band_of, factorised, solved
from .pieces import ALTERNATING, Piece, piece_from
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

_STAGES, _LARGEST_INVERTED = 5, 16
_MOST_ITERATIONS, _SLOW_ITERATIONS = 10, 4
_CONVERGED = 0.003  # Of the tolerance. Any more would show in the estimate of the error.
_WORTH_FACTORISING = 1.4  # A step's size stays as it is, unless it can grow by this much.
_INTERPOLATION = 0.1  # The polynomial's error, over the step's size times the error of its slope.


class _Eigensystem(NamedTuple):
    values: Any
    left: Any
    right: Any


def _tables() -> tuple[Any, ...]:
    legendre: Any = np.polynomial.Legendre.basis
    nodes = (1 + (legendre(_STAGES) - legendre(_STAGES - 1)).roots()) / 2
    nodes[-1], degrees = 1.0, np.arange(1, _STAGES + 1)
    to_powers = np.linalg.inv(nodes[:, None] ** degrees)
    slopes = (degrees * np.r_[0, nodes][:, None] ** (degrees - 1)) @ to_powers
    factors = np.stack([a + b * nodes for a, b in ALTERNATING[:_STAGES]], axis=1)
    dense = np.zeros((len(ALTERNATING), _STAGES))
    dense[:_STAGES] = np.linalg.inv(np.cumprod(factors, axis=1))
    values, right = np.linalg.eig(slopes[1:])
    left, half = np.linalg.inv(right), values.imag >= 0
    doubled = right * np.where(values.imag > 0, 2, 1)
    whole = _Eigensystem(*map(literal, (values, left, right)))
    paired = _Eigensystem(*map(literal, (values[half], left[half], doubled[:, half])))
    return *map(literal, (nodes, slopes[0], slopes[1:], dense)), whole, paired


# From the increments, these give the slopes at the start and at the nodes, and the polynomial. For
# a real state, one of each pair of conjugate eigenvalues is enough.
_NODES, _FIRST_SLOPE, _SLOPES, _DENSE, _COMPLEX, _REAL = _tables()


def _eigensystem(state: Array) -> _Eigensystem:
    found: _Eigensystem = _COMPLEX if state.dtype.kind == "c" else _REAL
    return found


def _factors_of(band: Band, shifts: Array, n: int) -> Any:
    """For a small system these are the inverses, which are much quicker to apply."""
    factors = factorised(band, shifts)
    if not at_most(n, _LARGEST_INVERTED):
        return factors
    columns = np.empty((len(shifts), n, n), complex)
    for s in counted(0, len(shifts)):
        for j in counted(0, n):
            columns[s, j] = solved(factors, s, np.arange(n) == j)
    return columns


def _divided(parts: Array, factors: Any) -> Array:
    """The axes of `parts` are those of the shifts, of the right-hand sides, and of the system."""
    count, sides, n = parts.shape
    if isinstance(factors, np.ndarray):
        return np.sum(parts[..., None] * factors.reshape(count, 1, n, n), axis=2)
    found = np.empty_like(parts)
    for s in counted(0, count):
        for k in counted(0, sides):
            found[s, k] = solved(factors, s, parts[s, k])
    return found


def _correction(
    rates: Rates, t: Any, y: Array, h: Any, increments: Array, factors: Any, n: int
) -> Any:
    """One Newton iteration. The state may be several vectors of length `n`, with one Jacobian."""
    nodes, system = np.array(_NODES), _eigensystem(y)
    defects = combined(_SLOPES, increments) / -h
    for s in counted(0, _STAGES):
        defects[s] += rates(t + nodes[s] * h, y + increments[s])
    parts = combined(system.left, defects)
    parts = _divided(parts.reshape(len(parts), -1, n), factors).reshape(parts.shape)
    found = combined(system.right, parts)
    return found if y.dtype.kind == "c" else found.real


def collocation_piece(t: Any, y: Array, h: Any, increments: Array) -> Piece:
    return piece_from(t, h, y, combined(_DENSE, increments))


def increments_of(rates: Rates, t: Any, y: Array, h: Any, factors: Any, count: Any) -> Array:
    increments = np.zeros((_STAGES, len(y)), y.dtype)
    for _ in counted(0, count):
        increments += _correction(rates, t, y, h, increments, factors, len(y))
    return increments


class Collocation(Stepper):
    """Logs how to repeat each step: its number of iterations, and which factors they have used.

    The error is that of the polynomial between the nodes. It is estimated from the jump between
    the slopes of two steps, which unlike a new value of `rates` does not grow with the stiffness.
    """

    error_order = _STAGES + 1

    def __init__(self, problem: Problem, n: int, columns: Callable[[Any, Array], Array]) -> None:
        """`columns(t, y)` is the transpose of the Jacobian, which has `n` rows."""
        super().__init__(problem)
        self.columns, self.band, self.is_current = (
            columns,
            band_of(np.zeros((1, 1), self.y.dtype)),
            False,
        )
        self.n, self.is_slow, self.factorised_for = n, True, np.float64(0)
        self.factors: list[Any] = []
        self.log: list[tuple[int, int]] = []

    def step(self) -> Any:
        least = self.least_size()
        size, is_accepted = self.allowed_size(least), False
        while not (is_accepted or size < least):
            t = self.time_after(size)
            h = t - self.t
            increments, count = self._iterate(h, self._factors_for(h))
            y = self.y + increments[-1]
            jump = h * self.rate - np.array(_FIRST_SLOPE) @ increments
            error = _INTERPOLATION * rms(jump / self.scale(y))
            growth = SAFETY * np.maximum(error, 1e-12) ** (-1 / self.error_order)
            growth = np.minimum(np.fmax(growth, LEAST_GROWTH), MOST_GROWTH)
            self.is_slow = count > _SLOW_ITERATIONS
            if count > _MOST_ITERATIONS:
                growth = np.float64(0.5 if self.is_current else 1.0)
            elif error < 1:
                self.log.append((count, len(self.factors) - 1))
                self.t, self.y, self.is_current, is_accepted = t, y, False, True
                self.rate = np.array(_SLOPES[-1]) @ increments / h
                growth = np.float64(1) if 1 < growth < _WORTH_FACTORISING else growth
            size = self.size = np.abs(h) * growth
        return is_accepted

    def _factors_for(self, h: Any) -> Any:
        if self.is_slow and not self.is_current:
            self.band = band_of(self.columns(self.t, self.y))
            self.is_current, self.factorised_for = True, np.float64(0)
        if np.abs(h - self.factorised_for) > 1e-6 * np.abs(h):
            if len(self.factors) > (self.log[-1][1] + 1 if self.log else 0):
                self.factors.pop()  # No step has been made with them.
            shifts, self.factorised_for = np.array(_eigensystem(self.y).values) / h, h
            self.factors.append(detached(_factors_of(self.band, shifts, self.n)))
        return self.factors[-1]

    def _iterate(self, h: Any, factors: Any) -> tuple[Array, int]:
        """The count is above the limit if the iterations do not converge."""
        increments = np.zeros((_STAGES, len(self.y)), self.y.dtype)
        count, size, left = 0, np.float64(np.inf), np.float64(np.inf)
        while count <= _MOST_ITERATIONS and not left < _CONVERGED:
            change = _correction(self.function, self.t, self.y, h, increments, factors, self.n)
            increments += change
            before, size = size, rms(change / self.scale(self.y + increments[-1]))
            left = size * (size / before) if count > 1 else size  # The probe lags by one iteration.
            diverges = not np.isfinite(size) or (count > 1 and size > before)
            count = _MOST_ITERATIONS + 1 if diverges else count + 1
        return increments, count
