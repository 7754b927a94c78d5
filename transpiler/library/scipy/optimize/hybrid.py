"""Powell's hybrid method for a system of equations, by the steps of MINPACK's HYBRD and HYBRJ.

It takes dogleg steps in a trust region, with a Jacobian that Broyden's formula updates and that is
computed afresh after two failures. The equations are called in one place only.
"""

from typing import Any

import numpy as np

from ...intrinsics import counted
from ..callback import Iterated, run_time_zero
from .triangular import EPSILON, dot, factorise, norm, update

# The outcomes, by MINPACK's numbers.
RUNNING, CONVERGED, TOO_MANY_CALLS, TOO_STRICT, SLOW_JACOBIANS, SLOW_ITERATIONS = range(6)
_CALLS_AT_START = 3  # SciPy makes two of them to learn the shape of the result.


class Hybrid:
    """The equations are wanted next at `point`: for a step, or for a `column` of differences."""

    def __init__(
        self, x0: Any, xtol: Any, maxfev: Any, epsfcn: Any, factor: Any, diag: Any
    ) -> None:
        n = len(x0)
        self.xtol, self.maxfev, self.factor = xtol, maxfev, factor
        self.relative_step, self.rescales = np.sqrt(max(epsfcn, EPSILON)), diag is None
        self.scale = np.ones(n) if diag is None else np.array(diag, float)
        self.x, self.point, self.f, self.step = x0.copy(), x0.copy(), np.empty(n), np.empty(n)
        self.factors = np.zeros((n, 2 * n + 1))
        self.r, self.q_rows = self.factors[:, :n], self.factors[:, n : 2 * n]
        self.qtf = self.factors[:, 2 * n]
        self.columns, self.work, self.other = np.empty((n, n)), np.empty(n), np.empty(n)
        none = run_time_zero()
        self.radius = self.f_norm = self.x_norm = self.step_norm = np.float64(none)
        self.status, self.column, self.jacobians = RUNNING, none - 1, none
        self.has_moved = self.is_fresh = bool(none)
        self.successes = self.failures = self.slow_iterations = self.slow_jacobians = none

    def run(self, equations: Iterated, jacobian: Any) -> None:
        n = len(self.x)
        while self.status == RUNNING:
            value, needs_jacobian = equations(self.point), False
            if equations.calls <= _CALLS_AT_START:
                self.f[:] = value
                self.f_norm, needs_jacobian = norm(self.f), equations.calls == _CALLS_AT_START
            elif self.column >= 0:
                self.columns[self.column] = (value - self.f) / self._difference(self.column)
                self.column += 1
            else:
                needs_jacobian = self._judge(value, equations.calls - _CALLS_AT_START + 1)
            if needs_jacobian and jacobian is not None:
                self.columns[:], self.column = jacobian(self.x), n
            elif needs_jacobian:
                self.column = 0
            if self.column == n:
                self._take_jacobian()
            self.point[:] = self.x
            if self.column >= 0:
                self.point[self.column] += self._difference(self.column)
            elif self.jacobians > 0 and self.status == RUNNING:
                self._dogleg()
                self.point -= self.step

    def _difference(self, column: Any) -> Any:
        step = self.relative_step * abs(self.x[column])
        return self.relative_step if step == 0 else step

    def _scaled_norm(self, v: Any) -> Any:
        self.work[:] = self.scale * v
        return norm(self.work)

    def _take_jacobian(self) -> None:
        for j in counted(0, len(self.x) if self.rescales else 0):
            length = norm(self.columns[j])
            if self.has_moved:
                self.scale[j] = np.fmax(self.scale[j], length)
            else:
                self.scale[j] = 1.0 if length == 0 else length
        if not self.has_moved:
            self.x_norm = self._scaled_norm(self.x)
            self.radius = self.factor * (1.0 if self.x_norm == 0 else self.x_norm)
        self.qtf[:] = self.f
        factorise(self.columns, self.r, self.q_rows, self.qtf)
        self.column, self.is_fresh = -1, True
        self.jacobians += 1

    def _dogleg(self) -> None:
        """Set `step`, which is to be subtracted: Newton's, unless that leaves the trust region."""
        n, r, step = len(self.x), self.r, self.step
        for back in counted(0, n):
            j = n - 1 - back
            pivot = r[j, j]
            if pivot == 0:
                pivot = EPSILON * np.abs(r[: j + 1, j]).max()
                pivot = np.float64(EPSILON) if pivot == 0 else pivot
            step[j] = (self.qtf[j] - dot(r[j, j + 1 :], step[j + 1 :])) / pivot
        self.step_norm = self._scaled_norm(step)
        if not self.step_norm <= self.radius:
            self._bend(self.step_norm)
            self.step_norm = self._scaled_norm(step)
        if not self.has_moved:
            self.radius = np.fmin(self.radius, self.step_norm)

    def _bend(self, newton: Any) -> None:
        """Mix Newton's step, of this length, with the best one along the gradient."""
        n, r, descent, radius = len(self.x), self.r, self.other, self.radius
        for j in counted(0, n):
            descent[j] = dot(r[: j + 1, j], self.qtf[: j + 1]) / self.scale[j]
        slope, cauchy, share = norm(descent), np.float64(0), radius / newton
        if slope != 0:
            descent[:] = descent / slope / self.scale
            for j in counted(0, n):
                self.work[j] = dot(r[j, j:], descent[j:])
            image = norm(self.work)
            cauchy, share = slope / image / image, np.float64(0)
            if not cauchy >= radius:
                residual, far, near = norm(self.qtf), radius / newton, cauchy / radius
                tilt = (residual / slope) * (residual / newton) * near
                root = np.sqrt((tilt - far) ** 2 + (1 - far**2) * (1 - near**2))
                share = far * (1 - near**2) / (tilt - far * near**2 + root)
        self.step[:] = (1 - share) * np.fmin(cauchy, radius) * descent + share * self.step

    def _judge(self, value: Any, calls: Any) -> Any:
        """Take the step if it has helped. Say whether a new Jacobian is needed."""
        predicted, new_norm = self.other, norm(value)
        for j in counted(0, len(self.x)):
            predicted[j] = self.qtf[j] - dot(self.r[j, j:], self.step[j:])
        predicted_norm, old_norm = norm(predicted), self.f_norm
        gain = 1 - (new_norm / old_norm) ** 2 if new_norm < old_norm else np.float64(-1)
        hope = 1 - (predicted_norm / old_norm) ** 2 if predicted_norm < old_norm else np.float64(0)
        ratio = gain / hope if hope > 0 else np.float64(0)
        self._resize_region(ratio)
        if ratio >= 1e-4:
            self.x[:], self.f[:] = self.point, value
            self.x_norm, self.f_norm, self.has_moved = self._scaled_norm(self.x), new_norm, True
        self.slow_iterations = 0 if gain >= 1e-3 else self.slow_iterations + 1
        self.slow_jacobians = 0 if gain >= 0.1 else self.slow_jacobians + int(self.is_fresh)
        self.status, self.is_fresh = self._outcome(calls), False
        if self.status == RUNNING and self.failures != 2:
            for j in counted(0, len(self.x)):
                rotated = dot(self.q_rows[j], value)
                self.work[j] = (rotated - predicted[j]) / self.step_norm
                self.qtf[j] = rotated if ratio >= 1e-4 else self.qtf[j]
            self.other[:] = self.scale * (self.scale * -self.step / self.step_norm)
            update(self.factors, self.other, self.work)
        return self.status == RUNNING and self.failures == 2

    def _resize_region(self, ratio: Any) -> None:
        if ratio < 0.1:
            self.successes, self.failures, self.radius = 0, self.failures + 1, 0.5 * self.radius
            return
        self.successes, self.failures = self.successes + 1, 0
        if abs(ratio - 1) <= 0.1:
            self.radius = 2 * self.step_norm
        elif ratio >= 0.5 or self.successes > 1:
            self.radius = np.fmax(self.radius, 2 * self.step_norm)

    def _outcome(self, calls: Any) -> Any:
        if (self.radius <= self.xtol * self.x_norm) | (self.f_norm == 0):
            return CONVERGED
        if self.slow_iterations == 10:
            return SLOW_ITERATIONS
        if self.slow_jacobians == 5:
            return SLOW_JACOBIANS
        if 0.1 * np.fmax(0.1 * self.radius, self.step_norm) <= EPSILON * self.x_norm:
            return TOO_STRICT
        return TOO_MANY_CALLS if calls >= self.maxfev else RUNNING


def solve(function: Any, jacobian: Any, x0: Any, *options: Any) -> Any:
    """Give the root, the outcome, and SciPy's `infodict`. `jacobian` gives the transpose."""
    work, equations = Hybrid(x0, *options), Iterated(function)
    work.run(equations, jacobian)
    n, at = len(x0), 0
    packed = np.empty(n * (n + 1) // 2)
    for j in counted(0, n):
        for k in counted(j, n):
            packed[at] = work.r[j, k]
            at += 1
    details: Any = {
        "nfev": equations.calls,
        **({} if jacobian is None else {"njev": work.jacobians}),
    }
    details.update(fjac=work.q_rows.copy(), r=packed, qtf=work.qtf.copy(), fvec=work.f)
    return work.x, work.status, details
