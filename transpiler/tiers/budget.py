"""Limits the work of compilation, so that no call is silent for more than some seconds.

Work is counted in steps of the recorder, each of which takes 0.1 to 0.3 ms.
"""

from __future__ import annotations

from collections.abc import Iterable

from tostatic.program.ir import Node
from tostatic.program.ops import HostCall, Loop, SetValue, View
from tostatic.program.program import Program
from tostatic.program.values import is_array
from ..errors import ConversionError, too_long
from ..rewrite.normal_form import Statement
from .costs import Meter

CREDIT = 44_000  # For all that one call compiles.
_LEAST = 3_000  # What a recording gets, however little is left.
_STEP = 150.0  # In the unit of `costs`.
# To compile; fitted to the samples.
_PER_PROGRAM, _PER_ARRAY_OP, _PER_LOOP, _PER_HOST_CALL = 1_000, 18, 65, 30
_PER_STATEMENT = 7  # To rewrite.


class Budget:
    """That of one compiled function. What its programs save is added to it."""

    def __init__(self, meter: Meter) -> None:
        self._meter, self._granted = meter, 0.0
        self.spent = 0

    def renew(self) -> None:
        """The whole function is about to be recorded, for a new kind of call."""
        self._granted += CREDIT - self.left

    @property
    def left(self) -> float:
        return self._granted + self._meter.saved / _STEP - self.spent

    @property
    def for_one_recording(self) -> float:
        """Half of what is left, so that smaller ones can follow if it fails."""
        return max(min(self.left, CREDIT) / 2, _LEAST)

    def pay_for_rewriting(self, block: Iterable[Statement]) -> None:
        self.spent += sum(_PER_STATEMENT for each in block for _ in each.walk())

    def pay_for(self, program: Program) -> ConversionError | None:
        """Take the work of compiling a program from the budget; or give the reason not to."""
        work = _PER_PROGRAM + sum(map(_work_of_compiling, program.walk()))
        if work > 2 * self.for_one_recording:
            return too_long(program.body.nodes[0].at)
        self.spent += work
        return None


def _work_of_compiling(node: Node) -> int:
    if isinstance(node.op, Loop):
        return _PER_LOOP
    if isinstance(node.op, HostCall):
        return _PER_HOST_CALL
    makes_array = any(map(is_array, node.results)) and not isinstance(node.op, View)
    return _PER_ARRAY_OP if makes_array or isinstance(node.op, SetValue) else 1
