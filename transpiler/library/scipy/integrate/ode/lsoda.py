"""LSODA, the method of Petzold and Hindmarsh: Adams while a problem is not stiff, and else BDF.

The `history` holds the Taylor coefficients of the solution at `t`, scaled by the step `h`. A step
predicts them by a shift, and corrects them by iterations. The rules that choose the size, the order
and the family are those of ODEPACK, so that the steps are SciPy's. They amplify any change of
rounding up to the tolerance, so the arithmetic keeps its order too, and LAPACK does the solving.
"""

import warnings
from typing import Any

import numpy as np
from scipy import linalg

from ....arguments import Array
from ....intrinsics import assume, counted
from ... import ode_calls
from . import nordsieck
from .inputs import message_for
from .nordsieck import ADAMS, BDF, HIGHER, LOWER, SAME
from .pieces import Piece, powers
from .stepper import EPSILON, Problem, Stepper

# SciPy's codes for the outcome of a step.
SUCCESS, EXCESS_WORK, EXCESS_ACCURACY, ILLEGAL, INACCURATE, DIVERGENT, NO_WEIGHT = (
    2,
    *range(-1, -7, -1),
)
_TRYING = 0

_STEPS_TO_SWITCH, _STEPS_TO_REFRESH, _MOST_FAILURES = 20, 20, 10


def _growth(error: Any, power: Any, caution: float = 1.2) -> Any:
    return 1 / (caution * error ** (1 / np.float64(power)) + round(caution * 1e-6, 7))


class LSODA(Stepper):
    """It may step past `end`, which then only guides its first step, unless it `stops` there."""

    name, basis = "LSODA", powers(12)

    def __init__(self, problem: Problem, jac: Any = None, stops: bool = True) -> None:
        n, zero = len(problem.state), np.float64(0)
        self.jac, self.stops, self.weights = jac, stops, np.ones(n)
        self.gains, self.divisors = np.array(nordsieck.GAINS), np.array(nordsieck.DIVISORS)
        self.stable = np.array(nordsieck.STABLE)
        super().__init__(problem._replace(state=problem.state.copy()))
        self.h = self.size / np.maximum(1, self.size * (1 / self.max_step)) * self.direction
        self.history, self.reached = np.zeros((13, n)), self.t
        self.history[0], self.history[1] = self.y, self.h * self.rate
        self.change, self.earlier_change = np.zeros(n), np.zeros(n)  # The corrections of h y'.
        self.family, self.order, self.steps, self.outcome = ADAMS, 1, 0, SUCCESS
        self.used, self.switched_at = (zero, 0, ADAMS), self.t  # The latest h, order and family.
        self.until_review, self.until_switch, self.most_growth = 2, _STEPS_TO_SWITCH, zero + 1e4
        self.contraction, self.lipschitz, self.last_lipschitz = zero + 0.7, zero, zero
        self.is_held_by_stability = False
        self.factors = np.empty((0, 0), order="F"), np.empty(0, np.intc)
        self.factorised_for, self.factorised_at, self.jacobian_norm = zero, 0, zero
        self.nfev = int(self.t != self.end)

    def rates(self, t: Any, y: Array) -> Array:
        return super().rates(float(t), y)

    def _first_size(self) -> Any:
        farthest, span = max(np.abs(self.t), np.abs(self.end)), np.abs(self.end - self.t)
        tolerance = np.float64(np.max(self.rtol))
        if tolerance <= 0:
            tolerance = np.max(np.where(self.y != 0, self.atol / np.abs(self.y), 0))
        tolerance = np.clip(tolerance, 100 * EPSILON, 1e-3)
        self.weights[:] = 1 / (self.rtol * np.abs(self.y) + self.atol)
        slope = self._norm(self.rate)
        size = 1 / np.sqrt(1 / (tolerance * farthest * farthest) + tolerance * slope * slope)
        return np.fmin(size, span) if span >= 2 * EPSILON * farthest else np.float64(0)

    def _norm(self, x: Array) -> Any:
        return np.max(np.fmax(np.abs(x) * self.weights, 0))

    def _gain(self, row: Any) -> Any:
        return self.gains[self.family, self.order, row]

    def _divisor(self, which: int) -> Any:
        return self.divisors[self.family, self.order, which]

    def step(self) -> Any:
        overshoots = (self.reached + self.h * (1 + 4 * EPSILON) - self.end) * self.h > 0
        if self.stops and self.steps and overshoots:
            self._resize((self.end - self.reached) * (1 - 4 * EPSILON) / self.h)
        allowed = self.rtol * np.abs(self.history[0]) + self.atol
        self.weights[:], self.outcome = 1 / allowed, _TRYING
        if np.any(allowed <= 0) or (self.steps == 0 and self.h == 0):
            self.outcome = NO_WEIGHT if self.steps else ILLEGAL
        elif EPSILON * self._norm(self.history[0]) > 0.01:
            self.outcome = EXCESS_ACCURACY if self.steps else ILLEGAL
        rejections = divergences = 0
        while self.outcome == _TRYING:
            self._shift(1.0)
            height = self._norm(self.history[0])
            converged, error = self._correct(self.reached + self.h, height)
            if converged and not error > 1:
                self._accept()
            else:
                self._shift(-1.0)
                self.most_growth = np.float64(2)
                rejections, divergences = rejections + converged, divergences + (not converged)
                if self.h == 0 or max(rejections, divergences) == _MOST_FAILURES:
                    self.outcome = INACCURATE if converged else DIVERGENT
                    break
            growth = self._adapt(converged, error, height, rejections)
            if not np.isnan(growth):
                self._resize(growth)
                self.most_growth = np.float64(10) if self.outcome == SUCCESS else self.most_growth
        if self.outcome == SUCCESS:
            near = 100 * EPSILON * (np.abs(self.reached) + np.abs(self.h))
            is_there = self.stops and np.abs(self.reached - self.end) <= near
            self.previous_t, self.t = self.t, self.end if is_there else self.reached
            self.y = self.history[0].copy()
        elif self.stops:
            warnings.warn(f"lsoda: {message_for(self.outcome, ode_calls.MESSAGES)}", stacklevel=2)
        return self.outcome == SUCCESS

    def piece(self) -> Piece:
        """As `solve_ivp` has it, of the order that the latest step has used."""
        (h, order, _), coefficients = self.used, self.history.copy()
        coefficients[order + 1 :] = 0
        if self.order < order:
            coefficients[order] *= (self.h / h) ** np.float64(order)
        return Piece(self.t, self.h if self.h != 0 else np.float64(1), coefficients)

    def value_at(self, t: Any) -> Array:
        """As `odeint` has it, of the order that the next step will use."""
        x, total = (t - self.reached) / self.h, self.history[self.order].copy()
        for back in counted(0, self.order):
            total[:] = self.history[self.order - 1 - back] + x * total
        return total

    def _shift(self, sign: float) -> None:
        """Move the polynomial one step forwards or back, by the sums of Pascal's triangle."""
        for back in counted(1, self.order + 1):
            for row in counted(self.order - back, self.order):
                self.history[row] += sign * self.history[row + 1]

    def _resize(self, growth: Any) -> None:
        growth = np.fmin(growth, self.most_growth)
        growth = growth / np.fmax(1, np.abs(self.h) * (1 / self.max_step) * growth)
        if self.family == ADAMS:
            stiffness, limit = self._stiffness(), self.stable[self.order]
            self.is_held_by_stability = bool(growth * stiffness * 1.00001 >= limit)
            growth = limit / stiffness if self.is_held_by_stability else growth
        power = np.float64(1)
        for row in counted(1, self.order + 1):
            power *= growth
            self.history[row] *= power
        self.h, self.until_review = self.h * growth, self.order + 1

    def _stiffness(self) -> Any:
        return np.fmax(np.abs(self.h) * self.last_lipschitz, 1e-6)

    def _correct(self, t: Any, height: Any) -> tuple[Any, Any]:
        """Iterate on the `change`. Say if that has converged, and give the step's error."""
        h, history, change, gain = self.h, self.history, self.change, self._gain(0)
        y, is_stiff, divisor = history[0].copy(), self.family == BDF, self._divisor(SAME)
        is_due = self.steps >= self.factorised_at + _STEPS_TO_REFRESH
        refreshes = is_stiff and (is_due or np.abs(h * gain / self.factorised_for - 1) > 0.3)
        count, size, slowest, converged, goes_on = 0, np.float64(0), np.float64(0), False, True
        while goes_on:
            rate = self.rates(t, y)
            if count == 0:
                change[:] = 0
                if refreshes:
                    rate = rate.copy()
                    self._factorise(t, y, rate, h * gain)
            if is_stiff:
                defect = h * rate - (history[1] + change)
                step = linalg.lu_solve(self.factors, defect, check_finite=False)
                change += step
            else:
                whole = h * rate - history[1]
                step, change[:] = whole - change, whole
            before, size, y[:] = size, self._norm(step), history[0] + gain * change
            converged = bool(size <= 100 * height * EPSILON)
            if not converged and (count or is_stiff):
                if count:
                    ratio = size / before if size <= 1024 * before else np.float64(1024)
                    slowest = np.fmax(slowest, ratio)
                    self.contraction = np.fmax(0.2 * self.contraction, ratio)
                left = size * np.fmin(1, 1.5 * self.contraction)
                converged = bool(left / (divisor * (0.5 / (self.order + 2))) <= 1)
                if converged:
                    self.lipschitz = np.fmax(self.lipschitz, slowest / np.abs(h * gain))
                    if self.lipschitz != 0:
                        self.last_lipschitz = self.lipschitz
            count += 1
            if converged or count == 3 or (count == 2 and size > 2 * before):
                goes_on = not converged and is_stiff and not refreshes  # With a new Jacobian.
                count, slowest, refreshes, y[:] = 0, np.float64(0), True, history[0]
        return converged, self._norm(change) / divisor

    def _factorise(self, t: Any, y: Array, rate: Array, gain: Any) -> None:
        """The factors of I - gain J."""
        n, columns = len(y), np.empty((len(y), len(y)))
        if self.jac is not None:
            matrix = np.atleast_2d(np.asarray(self.jac(float(t), y), float))
            assume(matrix.shape == (n, n), "the Jacobian has the wrong shape")
            columns[:] = matrix.T * -gain
        else:
            least = 1000 * np.abs(self.h) * EPSILON * n * self._norm(rate)
            least = least if least != 0 else np.float64(1)
            for j in counted(0, n):
                value = y[j]
                nudge = np.fmax(EPSILON**0.5 * np.abs(value), least / self.weights[j])
                y[j] = value + nudge
                columns[j] = (self.rates(t, y) - rate) * (-gain / nudge)
                y[j] = value
        sums = np.sum(np.abs(columns) / self.weights[:, None], axis=0)
        self.jacobian_norm = self._norm(sums) / np.abs(gain)
        np.fill_diagonal(columns, columns.diagonal() + 1)
        self.factors = linalg.lu_factor(columns.T, check_finite=False)
        self.factorised_for, self.factorised_at = gain, self.steps
        self.njev, self.nlu, self.contraction = self.njev + 1, self.nlu + 1, np.float64(0.7)

    def _accept(self) -> None:
        for row in counted(0, self.order + 1):
            self.history[row] += self._gain(row) * self.change
        self.reached, self.used = self.reached + self.h, (self.h, self.order, self.family)
        self.steps, self.until_switch, self.outcome = self.steps + 1, self.until_switch - 1, SUCCESS

    def _adapt(self, converged: Any, error: Any, height: Any, rejections: Any) -> Any:
        """Choose the next attempt's family and order. Give the growth of h, or NaN for none."""
        is_accepted, unchanged = self.outcome == SUCCESS, np.float64(np.nan)
        if not converged:
            self.factorised_for = np.float64(0)
            return np.float64(0.25)
        if not is_accepted and rejections >= 3:  # The higher derivatives are not to be trusted.
            self.h, self.order, self.until_review = self.h * 0.1, 1, 5
            self.history[1] = self.h * self.rates(self.reached, self.history[0].copy())
            self.factorised_for = np.float64(0)
            return unchanged
        if is_accepted and self.until_switch < 0:
            growth = self._growth_of_other_family(error, height)
            if not np.isnan(growth):
                self.family, self.switched_at = 1 - self.family, self.reached
                self.until_switch = _STEPS_TO_SWITCH
                self.last_lipschitz = self.factorised_for = np.float64(0)
                return growth
        if is_accepted:
            self.until_review -= 1
            if self.until_review == 1:
                self.earlier_change[:] = self.change
            if self.until_review > 0:
                return unchanged
        return self._review(error, 0 if is_accepted else rejections)

    def _growth_of_other_family(self, error: Any, height: Any) -> Any:
        """NaN unless it is worth switching to."""
        order, unchanged = self.order, np.float64(np.nan)
        if order > nordsieck.HIGHEST_BDF:
            return unchanged
        is_stiff = self.family == BDF
        if not is_stiff and not (error > 100 * height * EPSILON and self.lipschitz != 0):
            return np.float64(2) if self.is_held_by_stability else unchanged  # It is all rounding.
        constants = self.divisors[:, order, SAME]
        constants = constants * self.gains[:, order, order]
        other_error = error * (constants[self.family] / constants[1 - self.family])
        own, other = _growth(error, order + 1), _growth(other_error, order + 1)
        adams, bdf = (other, own) if is_stiff else (own, other)
        stiffness = (self.jacobian_norm if is_stiff else self.last_lipschitz) * np.abs(self.h)
        if stiffness * adams > 1e-5:
            adams = np.fmin(adams, self.stable[order] / stiffness)
        if not is_stiff:
            return bdf if bdf >= 5 * adams else unchanged
        other_error *= np.fmax(1e-3, adams) ** (1 / np.float64(order + 1))
        return adams if adams >= bdf and other_error > 1000 * EPSILON * height else unchanged

    def _review(self, error: Any, rejections: Any) -> Any:
        """Take whichever of three orders allows the longest step."""
        order, lower, higher = self.order, np.float64(0), np.float64(0)
        same, stiffness, is_adams = (
            _growth(error, order + 1),
            self._stiffness(),
            self.family == ADAMS,
        )
        if order > 1:
            lower = _growth(self._norm(self.history[order]) / self._divisor(LOWER), order, 1.3)
        if not rejections and order < (
            nordsieck.HIGHEST_BDF if self.family == BDF else nordsieck.HIGHEST_ADAMS
        ):
            bend = self._norm(self.change - self.earlier_change)
            higher = _growth(bend / self._divisor(HIGHER), order + 2, 1.4)
        if is_adams:
            lower = np.fmin(lower, self.stable[order - 1] / stiffness)
            same = np.fmin(same, self.stable[order] / stiffness)
            higher = np.fmin(higher, self.stable[order + 1] / stiffness)
            self.lipschitz = np.float64(0)
        if same >= higher and same >= lower:
            growth, chosen = same, order
        elif not same >= higher and higher > lower:
            growth, chosen = higher, order + 1
        else:
            growth, chosen = np.fmin(lower, 1) if rejections else lower, order - 1
        is_held = (
            is_adams and chosen <= order and growth * stiffness * 1.00001 >= self.stable[chosen]
        )
        if growth < 1.1 and not (rejections or is_held):
            self.until_review = 3
            return np.float64(np.nan)
        if chosen > order:
            self.history[chosen] = self.change * (self._gain(order) / chosen)
        self.order = chosen
        return np.fmin(growth, 0.2) if rejections >= 2 else growth
