"""What all solvers share: the problem, the norm of an error, and the size of the first step."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ....arguments import Array
from ....numpy.reductions import squared_magnitude
from .pieces import Basis, Piece

Rates: TypeAlias = Callable[[Any, Array], Array]

EPSILON = float(np.finfo(np.float64).eps)
SAFETY, LEAST_GROWTH, MOST_GROWTH = 0.9, 0.2, 10.0  # Of a step's size, from one to the next.


class Problem(NamedTuple):
    """`y' = rates(t, y)` from `y(start) = state`, with the options of `solve_ivp`."""

    rates: Rates
    start: Any
    state: Array
    end: Any
    rtol: Any
    atol: Any
    max_step: Any = np.inf
    first_step: Any = None


def literal(array: Any) -> Any:
    """An array as nested tuples, which a recording takes as a constant."""
    return tuple(map(literal, array)) if np.ndim(array) else array.item()


def combined(weights: Any, rows: Array) -> Array:
    """The product of a small matrix and `rows`, as a loop that fuses."""
    return np.sum(np.asarray(weights)[:, :, None] * rows, axis=1)


def rms(x: Array) -> Any:
    return np.sqrt(np.sum(squared_magnitude(x))) / np.sqrt(np.float64(x.size))


def direction_of(start: Any, end: Any) -> Any:
    return np.float64(-1.0 if end < start else 1.0)


class Stepper:
    """Advances `t` and `y` towards `end`. `size` is that of the next step, and is positive."""

    name: ClassVar[str]  # SciPy's, for the method.
    basis: ClassVar[Basis]
    error_order: ClassVar[int]  # The estimate of a step's error grows as this power of its size.

    def __init__(self, problem: Problem) -> None:
        self.function, self.rtol, self.atol = problem.rates, problem.rtol, problem.atol
        self.t, self.end = np.float64(problem.start), np.float64(problem.end)
        self.max_step = np.float64(problem.max_step)
        self.direction, self.previous_t = direction_of(self.t, self.end), self.t
        self.nfev = self.njev = self.nlu = 0
        self.rate = self.rates(problem.start, problem.state)
        self.y = problem.state.copy()  # An alias of a differentiated array would be differentiated.
        self.size = np.float64(
            self._first_size() if problem.first_step is None else problem.first_step
        )

    def step(self) -> Any:
        """Make one step that meets the tolerances, and say whether that was possible."""
        raise NotImplementedError

    def piece(self) -> Piece:
        """The solution during the latest step."""
        raise NotImplementedError

    def rates(self, t: Any, y: Array) -> Array:
        self.nfev += 1
        return self.function(t, y)

    def scale(self, y: Array) -> Array:
        """The error that each component may have in a step to `y`."""
        return self.atol + np.maximum(np.abs(self.y), np.abs(y)) * self.rtol

    def least_size(self) -> Any:
        return 10 * np.abs(np.nextafter(self.t, self.direction * np.inf) - self.t)

    def allowed_size(self, least: Any) -> Any:
        return self.max_step if self.size > self.max_step else np.maximum(self.size, least)

    def time_after(self, size: Any) -> Any:
        t = self.t + size * self.direction
        return self.end if self.direction * (t - self.end) > 0 else t

    def _first_size(self) -> Any:
        """By a trial step of Euler's, as in Hairer, Norsett and Wanner, section II.4."""
        span = np.abs(self.end - self.t)
        if span == 0:
            return span
        scale = self.atol + np.abs(self.y) * self.rtol
        height, slope = rms(self.y / scale), rms(self.rate / scale)
        trial = np.float64(1e-6) if height < 1e-5 or slope < 1e-5 else 0.01 * height / slope
        trial = np.minimum(trial, span)
        h = trial * self.direction
        bend = rms((self.rates(self.t + h, self.y + h * self.rate) - self.rate) / scale) / trial
        if slope <= 1e-15 and bend <= 1e-15:
            size = np.maximum(1e-6, trial * 1e-3)
        else:
            size = (0.01 / max(slope, bend)) ** (1 / self.error_order)
        return min(100 * trial, size, span, self.max_step)
