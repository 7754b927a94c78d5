"""Wynn's epsilon algorithm, which finds the limit of a sequence, with QUADPACK's safeguards."""

from typing import Any

import numpy as np

from ...intrinsics import counted
from ..callback import run_time_zero
from .kronrod import EPSILON, HUGE

_LONGEST = 50


def _are_equal(a: Any, b: Any) -> Any:
    return abs(a - b) <= np.fmax(abs(a), abs(b)) * EPSILON


class EpsilonTable:
    """The first `length` of the `entries` are the last two diagonals of the table, interleaved."""

    def __init__(self) -> None:
        self.entries, self.length = np.empty(_LONGEST + 2), run_time_zero()
        self.recent, self.estimates = (
            np.empty(3),
            self.length,
        )  # The latest limits, and their number.

    def append(self, term: Any) -> None:
        self.entries[self.length] = term
        self.length += 1

    def limit(self) -> Any:
        """Give the limit of at least three terms, and its error."""
        entries, length = self.entries, self.length
        best, error, has_converged = entries[length - 1], np.float64(HUGE), False
        entries[length + 1], entries[length - 1] = best, HUGE
        self.estimates += 1
        for column in counted(0, (length - 1) // 2):
            at = length - 1 - 2 * column
            north, centre = entries[at - 2], entries[at - 1]
            west, south = entries[at], entries[at + 2]
            change = abs(south - centre) + abs(centre - north)
            if _are_equal(south, centre) and _are_equal(centre, north):
                best, error, has_converged = south, change, True
                break
            entries[at] = centre
            rhombus = 1 / (centre - west) + 1 / (south - centre) - 1 / (centre - north)
            is_flat = _are_equal(centre, west) | _are_equal(south, centre)
            if is_flat | _are_equal(centre, north) | ~(abs(rhombus * centre) > 1e-4):
                self.length = 2 * column + 1  # The later columns would be noise.
                break
            entries[at] = east = centre + 1 / rhombus
            if not change + abs(east - south) > error:
                best, error = east, change + abs(east - south)
        if not has_converged:
            self._shift(length)
            error = self._distance_from_recent(best)
        return best, np.fmax(error, 5 * EPSILON * abs(best))

    def _shift(self, old_length: Any) -> None:
        self.length = min(self.length, _LONGEST - 1)
        for k in counted(0, (old_length + 1) // 2):
            at = 2 * k + 1 - old_length % 2
            self.entries[at] = self.entries[at + 2]
        for k in counted(0, self.length):
            self.entries[k] = self.entries[k + old_length - self.length]

    def _distance_from_recent(self, best: Any) -> Any:
        recent = self.recent
        if self.estimates < 4:
            recent[self.estimates - 1] = best
            return np.float64(HUGE)
        distance = abs(best - recent[2]) + abs(best - recent[1]) + abs(best - recent[0])
        recent[0], recent[1], recent[2] = recent[1], recent[2], best
        return distance
