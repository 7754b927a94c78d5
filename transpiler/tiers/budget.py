"""Limits the work of compilation, so that no call is silent for more than some seconds.

Work is counted in steps of the recorder, each of which takes 0.05 to 0.1 ms.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..rewrite.normal_form import Statement
from .costs import Meter

CREDIT = 44_000  # For all that one call compiles.
_LEAST = 3_000  # What a recording gets, however little is left.
_STEP = 150.0  # In the unit of `costs`.
_PER_STATEMENT = 7  # To rewrite.


class Budget:
    """That of one compiled function. What its programs save is added to it."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._granted = meter, 0.0
        self.credit, self.spent = CREDIT, 0

    def renew(self) -> None:
        """The whole function is about to be recorded, for a new kind of call."""
        self._granted += self.credit - self.left

    @property
    def left(self) -> float:
        return self._granted + self._meter.saved / _STEP - self.spent

    @property
    def for_one_recording(self) -> float:
        """Half of what is left, so that smaller ones can follow if it fails."""
        return _share_of(self.left)

    def pay_for_rewriting(self, block: Iterable[Statement]) -> None:
        self.spent += sum(_PER_STATEMENT for each in block for _ in each.walk())

    def can_pay(self, steps: int, work: int) -> bool:
        """Whether a recording of so many steps leaves enough for the work of compiling it."""
        return work <= 2 * _share_of(self.left - steps)


def _share_of(left: float) -> float:
    return max(min(left, CREDIT) / 2, _LEAST)
