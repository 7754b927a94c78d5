"""The model of a solution: a second integration, whose derivatives are the sensitivities.

Steps that suit the state may be far too long for its derivatives, as when it is at rest. So they
are first *planned* on the state together with a *probe*: its derivative along one arbitrary
direction of all that is being differentiated. The planned steps are then *replayed* with their
sizes held still, and only that is differentiated.
"""

from typing import Any

import numpy as np

from ....arguments import Array
from ....differentiation import along, derivative_order, detached, sensitivity
from ....intrinsics import counted, surely
from .collocation import Collocation, collocation_piece, increments_of
from .jumps import Crossings
from .pieces import ALTERNATING, Piece, Piecewise, count_before
from .runge_kutta import DOP853, RK23, RK45, RungeKutta, Stages
from .stepper import Problem, Stepper, direction_of

_TIGHT = 2e-8  # Up to this `rtol`, a solver's steps make no difference that matters.
# Bounds on the `rtol` of a model that does not follow the solver's steps.
_LOOSEST, _TIGHTEST_EXPLICIT, _TIGHTEST_IMPLICIT, _TIGHTEST_PROBE = 1e-6, 1e-10, 1e-8, 1e-8
_PROBE_SLACK = 10.0  # The probe's tolerances, over the state's.
_SPARE_STEPS = 100_000  # A plan is given up if it needs this many more than the solver has made.


class _Wary(RungeKutta):
    """At a kink of the rates, those of the probe jump, and the estimates of errors are too small.

    So within a step that has failed badly, the probe is held to a tighter tolerance.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.wary_until = self.t

    def error(self, h: Any, scale: Array) -> Any:
        is_probe = np.arange(len(scale)) >= len(scale) // 2
        is_wary = self.direction * (self.wary_until - self.t) > 0
        found = super().error(h, scale * np.where(is_probe & is_wary, 0.01, 1))
        if found > 10 and not is_wary:
            self.wary_until = self.t + h
        return found


_PLANNERS = tuple(
    type(method.name, (_Wary, method), {"__module__": __name__}) for method in (RK23, RK45, DOP853)
)


def _planner(method: Any, problem: Problem) -> Any:
    (planner,) = [each for each in _PLANNERS if issubclass(each, method)]
    return planner(problem)


class _Plan:
    """The `times` of the steps. None spans more than `stride` steps of the solver's `grid`."""

    def __init__(self, problem: Problem, grid: Array, stride: Any) -> None:
        self.problem, self.grid, self.stride, self.position = problem, grid, stride, 0
        self.n, self.times = len(problem.state), [grid[0]]
        _, probe = sensitivity(lambda _: problem.state, 0.0)
        self.both, self.peaks = np.concatenate([problem.state, probe]), np.zeros(self.n)

    def is_finished(self) -> Any:
        return self.times[-1] == self.grid[-1]

    def remainder(self, rtol: Any) -> Problem:
        """What is left to plan, at this tolerance."""
        problem, first = self.problem, np.abs(self.grid[1] - self.grid[0])
        rtols, atols = np.empty(2 * self.n), np.empty(2 * self.n)
        rtols[: self.n], rtols[self.n :] = rtol, np.maximum(_PROBE_SLACK * rtol, _TIGHTEST_PROBE)
        atols[: self.n] = np.maximum(problem.atol * np.minimum(rtol / problem.rtol, 1), 1e-100)
        start, end = self.times[-1], self.grid[-1]
        return Problem(self.rates, start, self.both, end, rtols, atols, problem.max_step, first)

    def rates(self, t: Any, both: Array) -> Array:
        n, found = self.n, np.empty_like(both)
        rate, slope = sensitivity(
            lambda at: self.problem.rates(*at), (t, both[:n]), (0.0, both[n:])
        )
        found[:n], found[n:] = rate, np.where(np.isfinite(slope), slope, 0)
        return found

    def columns(self, t: Any, both: Array) -> Array:
        found = np.empty((self.n, self.n), both.dtype)
        for j in counted(0, self.n):
            unit = (np.arange(self.n) == j).astype(both.dtype)
            _, slope = along(lambda y: self.problem.rates(t, y), both[: self.n], unit)
            found[j] = np.where(np.isfinite(slope), slope, 0)
        return found

    def extend(self, stepper: Stepper, most: Any) -> None:
        """Plan up to `most` steps. The probe gives way if no step is short enough for it."""
        n, failures = self.n, 0
        while not self.is_finished() and len(self.times) <= most and failures < 4:
            self._limit(stepper)
            self.peaks[:] = np.maximum(self.peaks, np.abs(stepper.y.reshape(2, n)).max(axis=0))
            allowed = _PROBE_SLACK * stepper.atol[:n] + stepper.rtol[n:] * self.peaks
            stepper.atol[n:] = allowed * 1e3**failures if failures else allowed
            if stepper.step():
                self.times.append(stepper.t)
                failures = 0
            else:
                failures += 1
        self.both = stepper.y

    def _limit(self, stepper: Stepper) -> None:
        """Keep the next step from passing over what the solver has seen, or leaving a sliver."""
        grid = self.grid
        while stepper.direction * (grid[self.position + 1] - stepper.t) <= 0:
            self.position += 1
        stepper.end = grid[min(self.position + self.stride, len(grid) - 1)]
        left, size = np.abs(stepper.end - stepper.t), np.minimum(stepper.size, stepper.max_step)
        if self.stride == 1 and stepper.t == grid[self.position]:
            stepper.size = 2 * left
        elif 0.9 * left < size < left:
            stepper.size = 0.5 * left


class _Replay:
    """Keeps the polynomials of those steps in which a time is `wanted`; of all, if that is None."""

    def __init__(self, problem: Problem, plan: _Plan, wanted: Any, basis: Any) -> None:
        self.rates, self.y, self.basis = problem.rates, problem.state.copy(), basis
        planned, self.crossings = detached(np.array(plan.times)), Crossings(problem)
        self.direction = direction_of(plan.grid[0], plan.grid[-1])
        self.times = np.concatenate([np.full(1, problem.start), planned[1:]])
        self.is_kept = np.full(len(planned), wanted is None)
        for t in () if wanted is None else wanted:
            self.is_kept[count_before(planned[1:-1], t, self.direction)] = True
        self.is_kept[-1] = len(planned) == 1  # A plan that has failed at once gives one piece too.
        self.slots = np.cumsum(self.is_kept) - 1
        self.coefficients = np.zeros(
            (self.slots[-1] + 1, len(basis) + 1, len(self.y)), self.y.dtype
        )

    def explicitly(self, method: type[RungeKutta], count: Any) -> None:
        y, stages = self.y, Stages(method.tableau, self.y)
        for k in counted(0, count):
            t, h = self.times[k], self.times[k + 1] - self.times[k]
            stages.rates[0] = stages.rates[stages.last]
            stop = len(stages.nodes) if self.is_kept[k] else stages.last + 1
            result = stages.fill(self.rates, t, y, h, min(k, 1), stop)
            if self.is_kept[k]:
                self._keep(k, stages.piece(t, y, h))
            y[:] = self.crossings.after_step(t, y, h, result)

    def implicitly(self, stepper: Collocation) -> None:
        """The iterations have converged for the probe. Each further order needs one more."""
        y, first = self.y, len(self.times) - 1 - len(stepper.log)
        for k in counted(first, len(self.times) - 1):
            t, h = self.times[k], self.times[k + 1] - self.times[k]
            count, which = stepper.log[k - first]
            count += derivative_order() - 1
            increments = increments_of(self.rates, t, y, h, stepper.factors[which], count)
            if self.is_kept[k]:
                self._keep(k, collocation_piece(t, y, h, increments))
            y[:] = self.crossings.after_step(t, y, h, y + increments[-1])

    def _keep(self, k: Any, piece: Piece) -> None:
        self.coefficients[self.slots[k]] = piece.coefficients

    def solution(self, is_valid: Any) -> Piecewise:
        steps = np.flatnonzero(self.is_kept)
        origins, ends = self.times[steps], self.times[np.minimum(steps + 1, len(self.times) - 1)]
        coefficients = self.coefficients * (1.0 if is_valid else np.nan)
        return Piecewise(self.basis, self.direction, ends, origins, ends - origins, coefficients)


def _trimmed(grid: Array, wanted: Any) -> Array:
    """The solver's steps as far as they are needed: at least one, and with no sliver at the end."""
    direction = direction_of(grid[0], grid[-1])
    count = len(grid)
    if wanted is not None:
        farthest = direction * np.max(direction * wanted, initial=-np.inf)
        count = min(max(count_before(grid, farthest, direction) + 1, 2), count)
    end = grid[count - 1]
    if count > 2 and np.abs(end - grid[count - 2]) < 1e-6 * np.abs(end - grid[count - 3]):
        count -= 1
    found = np.full(max(count, 2), grid[0])
    found[: count - 1], found[-1] = grid[: count - 1], end
    if end == grid[0]:
        found[-1] += 1e-6 * np.maximum(np.abs(end), 1e-3)
    return found


def explicit_model(problem: Problem, grid: Array, wanted: Any, method: Any) -> Piecewise:
    """The solver's own steps, split where the probe needs that.

    At a tight tolerance, the longer steps of DOP853 give the same derivatives for less work.
    """
    follows = np.ndim(problem.rtol) > 0 or not surely(problem.rtol <= _TIGHT)
    plan = _Plan(problem, _trimmed(grid, wanted), 1 if follows else 4 if method is DOP853 else 16)
    method = method if follows else DOP853
    stepper = _planner(method, plan.remainder(np.maximum(problem.rtol, _TIGHTEST_EXPLICIT)))
    if follows:
        stepper.max_step = np.float64(np.inf)
    plan.extend(stepper, 10 * len(grid) + _SPARE_STEPS)
    replay = _Replay(problem, plan, wanted, method.basis)
    replay.explicitly(method, len(plan.times) - 1)
    return replay.solution(plan.is_finished())


def stiff_model(
    problem: Problem, grid: Array, wanted: Any, explicit_steps: Any = None
) -> Piecewise:
    """Collocation, after at most so many steps of DOP853, which costs less where it is stable."""
    rtol = np.minimum(problem.rtol, _LOOSEST)
    plan = _Plan(problem, _trimmed(grid, wanted), 16 if np.max(problem.rtol) <= _TIGHT else 4)
    if explicit_steps is not None:
        remainder = plan.remainder(np.maximum(rtol, _TIGHTEST_EXPLICIT))
        plan.extend(_planner(DOP853, remainder), explicit_steps)
    count, remainder = len(plan.times) - 1, plan.remainder(np.maximum(rtol, _TIGHTEST_IMPLICIT))
    stepper = Collocation(remainder, plan.n, plan.columns)
    plan.extend(stepper, 10 * len(grid) + _SPARE_STEPS)
    replay = _Replay(problem, plan, wanted, ALTERNATING)
    if explicit_steps is not None:
        replay.explicitly(DOP853, count)
    replay.implicitly(stepper)
    return replay.solution(plan.is_finished())


def lsoda_model(problem: Problem, grid: Array, wanted: Any, jacobians: Any) -> Piecewise:
    """LSODA has computed `jacobians` only if it has found the problem to be stiff."""
    return stiff_model(problem, grid, wanted, 0 if jacobians else 2 * len(grid) + 1000)
