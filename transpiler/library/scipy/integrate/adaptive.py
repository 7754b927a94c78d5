"""Adaptive quadrature with extrapolation, by the steps of QUADPACK's QAGS, QAGI and QAGP.

The interval with the largest error is bisected. When that is one of the smallest, the larger ones
are dealt with first, and then the total becomes the next term of a sequence whose limit is sought.
The integrand is called in one place only, so that nested integrals stay small.
"""

from typing import Any

import numpy as np

from ...intrinsics import counted
from ..callback import run_time_zero
from .epsilon import EpsilonTable
from .kronrod import EPSILON, HUGE, TINY, Span, estimate

# The outcomes, by QUADPACK's numbers.
ACCURATE, TOO_MANY_INTERVALS, ROUNDOFF, BAD_POINT, NO_LIMIT, DIVERGENT = range(6)
LEFT, RIGHT, AREA, ERROR, MAGNITUDE, SPREAD, LEVEL = range(7)  # The columns of the mesh.


class Quadrature:
    """The first `count` rows of `mesh` are the intervals. Those in `pending` await their values."""

    def __init__(self, ends: Any, has_points: bool, epsabs: Any, epsrel: Any, limit: Any) -> None:
        self.has_points, self.epsabs, self.epsrel, self.limit = has_points, epsabs, epsrel, limit
        self.mesh, self.count = np.empty((limit + 1, 7)), len(ends) - 1
        for k in counted(0, self.count):
            self.mesh[k, LEFT], self.mesh[k, RIGHT], self.mesh[k, LEVEL] = ends[k], ends[k + 1], 0
        none = run_time_zero()
        zero, no = np.float64(none), bool(none)
        self.count += none
        self.pending, self.worst, self.is_over, self.status = (none, self.count), 0, False, none
        self.total = self.total_error = self.magnitude = zero
        self.changes_sign = False
        # Bisections that gained nothing, before and during the clearing of the large intervals;
        # and those that made the error grow.
        self.idle, self.idle_in_clearing, self.harmful = none, none, none
        self.table, self.may_extrapolate, self.is_clearing = EpsilonTable(), not no, no
        self.small_level, self.large_error, self.target = 1, zero, zero
        self.result, self.error, self.correction, self.failures = zero, zero + HUGE, zero, none

    def run(self, function: Any, span: Span) -> None:
        mesh = self.mesh
        while not self.is_over:
            for k in counted(*self.pending):
                found = estimate(function, span, mesh[k, LEFT], mesh[k, RIGHT])
                mesh[k, AREA], mesh[k, ERROR], mesh[k, MAGNITUDE], mesh[k, SPREAD] = found
            if self.pending[0] == 0:
                self._begin()
            else:
                self._replace_worst()
            if not self.is_over:
                self._bisect_worst()
        if self.count > 1 or self.has_points:
            self._conclude()
        else:
            self.result, self.error = self.total, self.total_error

    def _tolerance(self, value: Any) -> Any:
        return np.fmax(self.epsabs, self.epsrel * abs(value))

    def _begin(self) -> None:
        mesh = self.mesh
        for k in counted(0, self.count):
            self.total += mesh[k, AREA]
            self.total_error += mesh[k, ERROR]
            self.magnitude += mesh[k, MAGNITUDE]
        error, self.target = self.total_error, self._tolerance(self.total)
        if self.target < error <= 100 * EPSILON * self.magnitude:
            self.status = ROUNDOFF
        if self.limit == self.count and (self.count > 1 or not self.has_points):
            self.status = TOO_MANY_INTERVALS
        # An error as large as the spread says only that the rule has resolved nothing.
        is_credible = self.has_points or error != mesh[0, SPREAD] or error == 0
        self.is_over = bool(self.status != ACCURATE or (error <= self.target and is_credible))
        if self.has_points and not self.is_over:
            self.total_error = np.float64(0)
            for k in counted(0, self.count):
                if mesh[k, ERROR] == mesh[k, SPREAD] and mesh[k, ERROR] != 0:
                    mesh[k, ERROR] = error
                self.total_error += mesh[k, ERROR]
            self.worst = self._worst_below(np.inf)
        self.large_error = self.total_error
        self.changes_sign = not abs(self.total) >= (1 - 50 * EPSILON) * self.magnitude
        self.table.append(self.total)

    def _worst_below(self, level: Any) -> Any:
        """The row with the largest error among those below a level, or -1."""
        worst, error = -1, np.float64(-1)
        for k in counted(0, self.count):
            if self.mesh[k, LEVEL] < level and not self.mesh[k, ERROR] <= error:
                worst, error = k, self.mesh[k, ERROR]
        return worst

    def _bisect_worst(self) -> None:
        mesh, first = self.mesh, self.count
        left, right = mesh[self.worst, LEFT], mesh[self.worst, RIGHT]
        mesh[first, LEFT], mesh[first + 1, RIGHT] = left, right
        mesh[first, RIGHT] = mesh[first + 1, LEFT] = 0.5 * (left + right)
        mesh[first, LEVEL] = mesh[first + 1, LEVEL] = mesh[self.worst, LEVEL] + 1
        self.pending = first, first + 2

    def _replace_worst(self) -> None:
        """Its row goes to the half with the larger error."""
        mesh = self.mesh
        old, lower, upper = mesh[self.worst], mesh[self.count], mesh[self.count + 1]
        area, error = lower[AREA] + upper[AREA], lower[ERROR] + upper[ERROR]
        self.total_error = self.total_error + error - old[ERROR]
        self.total = self.total + area - old[AREA]
        self.large_error -= old[ERROR]
        self.large_error += error if lower[LEVEL] < self.small_level else 0.0
        self.count += 1
        if (lower[SPREAD] != lower[ERROR]) & (upper[SPREAD] != upper[ERROR]):
            has_gained = (abs(old[AREA] - area) > 1e-5 * abs(area)) | (error < 0.99 * old[ERROR])
            self.idle += int(not has_gained and not self.is_clearing)
            self.idle_in_clearing += int(not has_gained and self.is_clearing)
            self.harmful += int(self.count > 10 and error > old[ERROR])
        if self.idle + self.idle_in_clearing >= 10 or self.harmful >= 20:
            self.status = ROUNDOFF
        if self.count == self.limit:
            self.status = TOO_MANY_INTERVALS
        farthest = np.fmax(abs(old[LEFT]), abs(old[RIGHT]))
        if farthest <= (1 + 100 * EPSILON) * (abs(upper[LEFT]) + 1000 * TINY):
            self.status = BAD_POINT
        is_upper_worse = upper[ERROR] > lower[ERROR]
        for column in counted(0, 7):
            pair = lower[column], upper[column]
            old[column], lower[column] = (pair[1], pair[0]) if is_upper_worse else pair
        if self.total_error <= self._tolerance(self.total):
            self.is_over, self.error = True, np.float64(HUGE)
        elif self.status != ACCURATE:
            self.is_over = True
        else:
            self._choose_next()

    def _choose_next(self) -> None:
        self.worst = self._worst_below(np.inf)
        if not self.may_extrapolate:
            return
        self.is_clearing = self.is_clearing or bool(
            self.mesh[self.worst, LEVEL] >= self.small_level
        )
        if not self.is_clearing:
            return
        large = self._worst_below(self.small_level)
        needs_more = self.idle_in_clearing < 5 and not self.large_error <= self.target
        if needs_more and large >= 0 and self._can_be_reached(large):
            self.worst = large
            return
        self.table.append(self.total)
        if self.table.length > 2:
            self._extrapolate()
        elif self.count == 2 and not self.has_points:
            self.target = self._tolerance(self.total)
        self.is_clearing, self.large_error = False, self.total_error
        self.small_level += 1

    def _can_be_reached(self, row: Any) -> Any:
        """QUADPACK keeps in order only as many intervals as it may still bisect."""
        rank = 1
        for k in counted(0, self.count):
            rank += int(self.mesh[k, ERROR] > self.mesh[row, ERROR])
        return rank <= self.limit + 3 - self.count

    def _extrapolate(self) -> None:
        limit, error = self.table.limit()
        self.failures += 1
        if self.failures > 5 and self.error < 1e-3 * self.total_error:
            self.status = NO_LIMIT
        if not error >= self.error:
            self.result, self.error, self.correction = limit, error, self.large_error
            self.failures, self.target = 0, self._tolerance(limit)
            self.is_over = bool(error <= self.target)
        self.is_over = self.is_over or self.status == NO_LIMIT
        self.may_extrapolate = self.table.length > 1

    def _conclude(self) -> None:
        """Choose between the limit, if there is one, and the sum over the intervals."""
        has_limit, may_diverge = self.error != HUGE, True
        if has_limit and (self.status != ACCURATE or self.idle_in_clearing >= 5):
            self.error += self.correction if self.idle_in_clearing >= 5 else 0.0
            self.status = ROUNDOFF if self.status == ACCURATE else self.status
            if self.result != 0 and self.total != 0:
                has_limit = ~(self.error / abs(self.result) > self.total_error / abs(self.total))
            else:
                has_limit, may_diverge = ~(self.error > self.total_error), bool(self.total != 0)
        if np.isnan(self.total):
            self.result = self.error = self.total
        elif not has_limit:
            self.result, self.error = np.float64(0), self.total_error
            for k in counted(0, self.count):
                self.result += self.mesh[k, AREA]
        elif may_diverge:
            ratio, size = self.result / self.total, np.fmax(abs(self.result), abs(self.total))
            cancels = self.changes_sign and size <= 0.01 * self.magnitude
            if not cancels and (
                (ratio < 0.01) | (ratio > 100) | (self.total_error > abs(self.total))
            ):
                self.status = DIVERGENT
