"""What SciPy's Radau and BDF share: their Jacobians, and their test of Newton's iterations."""

from typing import Any

import numpy as np

from ....arguments import Array
from ....intrinsics import assume, counted
from ....subprograms import with_callbacks
from ... import ode_calls
from .bands import Band, band_of
from .stepper import EPSILON, Problem, Stepper

# A difference of rates is compared with the rates themselves. These fractions are all rounding,
# rather small, and rather large.
_LOST, _SMALL, _LARGE = EPSILON**0.875, EPSILON**0.75, EPSILON**0.25

CONVERGED, DIVERGED, ITERATING = 0, 1, 2


def dense(matrix: Any, dtype: Any) -> Array:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype)


class ImplicitStepper(Stepper):
    """`jac` is a function, a constant matrix, or None for differences."""

    most_iterations: int

    def __init__(self, problem: Problem, jac: Any = None, jac_sparsity: Any = None) -> None:
        super().__init__(problem)
        n = len(self.y)
        self.jac, self.is_constant = jac, jac is not None and not callable(jac)
        self.tolerance = np.maximum(10 * EPSILON / self.rtol, np.minimum(0.03, np.sqrt(self.rtol)))
        self.nudges = np.full(n, EPSILON**0.5)  # Relative to each component's size.
        self.pattern, self.groups = None, np.arange(n)  # The columns of a group share no row.
        if jac is None and jac_sparsity is not None:
            self.pattern = dense(jac_sparsity, float).T != 0
            assume(self.pattern.shape == (n, n), "`jac_sparsity` has the wrong shape")
            self.groups = with_callbacks(ode_calls.groups, self.groups, self.pattern.T).reshape(n)

    def jacobian(self, t: Any, y: Array, rate: Any = None) -> Band:
        self.njev += not self.is_constant
        if self.jac is None:
            return band_of(self._differences(t, y, self.function(t, y) if rate is None else rate))
        matrix, shape = (
            dense(self.jac if self.is_constant else self.jac(t, y), y.dtype),
            y.shape * 2,
        )
        if matrix.shape != shape:
            text = f"`jac` is expected to have shape {shape}, but actually has {matrix.shape}."
            raise ValueError(text)
        return band_of(matrix.T)

    def _differences(self, t: Any, y: Array, rate: Array) -> Array:
        """Each column's nudge adapts, as Shampine's does. One that is lost is tried once more."""
        n, rate, nudges = len(y), np.broadcast_to(rate, y.shape), self.nudges
        reach = np.where(rate.real >= 0, 1.0, -1.0) * np.maximum(self.atol, np.abs(y))
        while np.any(vanishes := y + nudges * reach - y == 0):
            nudges[:] = np.where(vanishes, 10 * nudges, nudges)
        columns, changes, sizes = np.empty((n, n), y.dtype), np.zeros(n), np.zeros(n)
        for attempt in counted(0, 2):
            tried = nudges * (10.0 if attempt else 1.0)
            h, is_open = y + tried * reach - y, (changes < _LOST * sizes) | (attempt == 0)
            for group in counted(0, int(self.groups.max()) + 1):
                if not np.any(is_chosen := is_open & (self.groups == group)):
                    continue
                moved = np.broadcast_to(self.function(t, y + h * is_chosen), y.shape)
                for j in np.flatnonzero(is_chosen):
                    difference = (moved - rate) * (1 if self.pattern is None else self.pattern[j])
                    i = np.argmax(np.abs(difference))
                    change, size = np.abs(difference[i]), max(np.abs(rate[i]), np.abs(moved[i]))
                    if attempt == 0 or changes[j] * size < change * sizes[j]:
                        columns[j], nudges[j] = difference / h[j], tried[j]
                        changes[j], sizes[j] = change, size
        nudges *= np.where(changes < _SMALL * sizes, 10, np.where(changes > _LARGE * sizes, 0.1, 1))
        nudges[:] = np.maximum(nudges, 1e3 * EPSILON)
        return columns

    def verdict(self, count: Any, size: Any, before: Any) -> Any:
        """On an iteration that follows `count` others, from the sizes of two corrections."""
        if count == 0:
            return CONVERGED if size == 0 else ITERATING
        ratio, left = size / before, np.float64(self.most_iterations - count)
        if ratio >= 1 or ratio**left / (1 - ratio) * size > self.tolerance:
            return DIVERGED
        return CONVERGED if size == 0 or ratio / (1 - ratio) * size < self.tolerance else ITERATING

    def safety(self, iterations: Any) -> Any:
        return np.float64(0.9 * (2 * self.most_iterations + 1)) / (
            2 * self.most_iterations + iterations
        )
