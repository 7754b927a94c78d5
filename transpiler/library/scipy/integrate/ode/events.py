"""Events: the times at which the user's functions of the state change their sign."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from ....arguments import Array
from ....differentiation import implicit
from ....intrinsics import counted
from .pieces import Piece, Piecewise, piece_at, value_at
from .stepper import EPSILON, Problem, Stepper


class Event:
    """One of the user's functions with its `args`, and the attributes that SciPy reads."""

    def __init__(self, function: Any, args: tuple[Any, ...]) -> None:
        terminal = getattr(function, "terminal", None)
        self.function, self.args = function, args
        self.limit = 0 if terminal is None else int(terminal)  # The occurrence that stops; 0: none.
        self.direction = float(getattr(function, "direction", 0))
        if self.limit < 0 or (terminal is not None and self.limit != terminal):
            raise ValueError(
                "The `terminal` attribute of each event must be a boolean or positive integer."
            )

    def __call__(self, t: Any, y: Any) -> Any:
        value = self.function(t, y, *self.args)
        if np.ndim(value) > 0 or np.iscomplexobj(value):
            raise NotImplementedError
        return np.float64(value)

    def along(self, basis: Any, piece: Piece) -> Callable[[Any], Any]:
        return lambda t: self(t, value_at(basis, piece, t))


class Watcher:
    """Logs each occurrence: which event it was, its time, and the state then."""

    def __init__(self, events: tuple[Event, ...], problem: Problem, y0: Any) -> None:
        self.events, self.counts = events, np.zeros(len(events), np.int64)
        self.values = np.array([event(problem.start, y0) for event in events])
        self.is_pending = np.zeros(len(events), bool)
        self.which: list[Any] = []
        self.times: list[Any] = []
        self.states: list[Array] = []

    def look(self, t: Any, y: Array) -> Any:
        """Say whether the step to `t` has passed an event."""
        for k, event in enumerate(self.events):
            before, after = self.values[k], event(t, y)
            rises, falls = before <= 0 <= after, before >= 0 >= after
            way = event.direction
            self.is_pending[k], self.values[k] = (rises and way >= 0) or (falls and way <= 0), after
        return bool(self.is_pending.any())

    def locate(self, stepper: Stepper, piece: Piece) -> Any:
        """Log the events of the latest step, up to one that stops the solver. Say if one does."""
        roots, stops, tolerance = np.zeros(len(self.events)), False, 4 * EPSILON
        for k, event in enumerate(self.events):
            if self.is_pending[k]:
                function, ends = event.along(stepper.basis, piece), (stepper.previous_t, stepper.t)
                roots[k] = optimize.brentq(function, *ends, xtol=tolerance, rtol=tolerance)
        limits = np.array([event.limit for event in self.events])
        while self.is_pending.any() and not stops:
            first = np.argmin(np.where(self.is_pending, stepper.direction * roots, np.inf))
            self.which.append(first)
            self.times.append(roots[first])
            self.states.append(value_at(stepper.basis, piece, roots[first]))
            self.counts[first] += 1
            self.is_pending[first], stops = False, bool(self.counts[first] == limits[first])
        return stops


def moving_times(events: tuple[Event, ...], which: Array, times: Array, model: Piecewise) -> Array:
    """The times of the occurrences, with the derivatives that keep each event's function zero."""
    moving = np.empty(len(times))
    for k, event in enumerate(events):
        for j in counted(0, len(times)):
            if which[j] == k:
                moving[j] = implicit(times[j], event.along(model.basis, piece_at(model, times[j])))
    return moving
