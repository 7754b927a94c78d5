"""Where the rates jump, at a threshold or a time that is differentiated, so do the sensitivities.

A change of the parameters delays the crossing. The old rates then apply for that much longer, and
the new ones for that much less, which is known as *saltation*.
"""

from typing import Any

import numpy as np

from ....arguments import Array
from ....differentiation import (
    along,
    derivative_order,
    detached,
    implicit,
    sensitivity,
    switches,
    with_derivatives,
)
from ....intrinsics import counted
from .runge_kutta import RK45, Stages
from .stepper import Problem

_BISECTIONS = 20


def _differ(some: Array, others: Array) -> Any:
    return len(some) != len(others) or bool(np.any((some > 0) != (others > 0)))


class Crossings:
    """Follows the steps of a replay. It adds no code for rates that cannot jump."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rates = problem, problem.rates
        self.has_kinks = derivative_order() > 1  # A kink is a jump to the second derivative.
        self.sides = detached(self.switches(np.float64(problem.start), problem.state))

    def switches(self, t: Any, y: Array) -> Any:
        return switches(self.rates, t, y, self.has_kinks)

    def after_step(self, t: Any, y: Array, h: Any, result: Array) -> Array:
        """The step's result, with the derivatives that a crossing during the step adds to it.

        Error control has made such a step so short that the crossing may count as at its end.
        """
        if self.sides is None:
            return result
        before, self.sides = self.sides, detached(self.switches(t + h, result))
        found = result.copy()
        if _differ(before, self.sides):
            times, states = detached(self._bracket(before, t, y, h, result))
            which, slope, tied = detached(self._cause(times, states, h, y, result))
            if slope != 0:
                found += self._saltation(times, states, which, slope, result - detached(result))
                if tied.any():  # The jump cannot be shared out among them.
                    values = self.switches(times[0], states[0] + result - detached(result))
                    unknown = np.full_like(found, np.nan * values[: len(tied)][tied].sum())
                    found += with_derivatives(np.zeros_like(found), unknown)
        return found

    def _bracket(
        self, sides: Array, t: Any, y: Array, h: Any, result: Array
    ) -> tuple[Array, Array]:
        """Times and states just before and just after the step's first crossing."""
        low, width = np.float64(0), np.float64(1)
        for _ in counted(0, _BISECTIONS):
            if np.abs(width * h) > 1e-13 * np.abs(t):
                width /= 2
                middle = low + width
                found = self.switches(t + middle * h, y + middle * (result - y))
                low = low if _differ(sides, found) else middle
        ends = np.clip(low + width * np.array([-1.0, 2.0]), 0, 1)  # Clear of a tie at the crossing.
        return t + ends * h, y + ends[:, None] * (result - y)

    def _cause(
        self, times: Array, states: Array, h: Any, y: Array, result: Array
    ) -> tuple[Any, Any, Array]:
        """Which switching function has crossed zero, and its slope; 0 if that changes nothing.

        Last comes a mask of those that have crossed together, if the parameters can part them.
        """
        t, state, rates = times[0], states[0], np.empty_like(states)
        for k in counted(0, 2):
            rates[k] = self.rates(times[k], states[k].copy())
        values, slopes = along(lambda s: self.switches(t + s, state + s * rates[0]), 0.0, 1.0)
        later = self.switches(times[1], states[1])
        nudge = (np.sqrt(np.arange(len(state)) + 2.0) * (np.abs(state) + 1)).astype(state.dtype)
        _, shifts = sensitivity(lambda y: self.switches(t, y), state, nudge)
        crossed = np.zeros(min(len(values), len(later)), bool)
        which, slope, can_part = 0, np.float64(0), False
        for k in counted(0, len(crossed)):
            is_near = np.abs(values[k]) <= 2 * np.abs(h * slopes[k]) and slopes[k] != 0
            crossed[k] = (values[k] > 0) != (later[k] > 0) and is_near
            if crossed[k] and slope == 0:
                which, slope = k, slopes[k]
            elif crossed[k]:
                delay, first = shifts[k] / slopes[k], shifts[which] / slope
                can_part = can_part or bool(np.abs(delay - first) > 1e-6 * np.abs(first))
        allowed = self.problem.atol + self.problem.rtol * np.abs(state)
        jump = np.abs(rates[1] - rates[0])
        is_jump = jump * np.abs(self.problem.end - self.problem.start) > allowed
        is_jump &= jump * np.abs(h) > 1e-4 * np.abs(result - y - h * rates[0])
        matters = (
            (self.has_kinks or np.any(is_jump)) and np.isfinite(jump).all() and np.isfinite(slope)
        )
        return which, slope if matters else np.float64(0), crossed & can_part

    def _saltation(
        self, times: Array, states: Array, which: Any, slope: Any, offset: Array
    ) -> Array:
        """Zeros, like `offset` and the delay: only their derivatives are of use."""

        def gap(delay: Any) -> Any:
            state = self._flow(times[0], states[0] + offset, delay)
            return self.switches(times[0] + delay, state)[which]

        delay = implicit(np.float64(0), gap, lambda residual: residual / slope)
        moved = offset.copy()
        for k in counted(0, 2):  # On to the crossing with the old rates, and back with the new.
            start, span = (times[0], delay) if k == 0 else (times[1] + delay, -delay)
            moved[:] = self._flow(start, states[k] + moved, span) - states[k]
        return moved - offset

    def _flow(self, t: Any, y: Array, h: Any) -> Array:
        if not self.has_kinks:
            return y + h * self.rates(t, y.copy())
        stages = Stages(RK45.tableau, y)
        return stages.fill(self.rates, t, y, h, 0, stages.last + 1)
