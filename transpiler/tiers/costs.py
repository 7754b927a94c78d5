"""The cost model: what compiling saves, and what changing tiers costs.

The unit is about a microsecond, but all figures come from counting. So which statements are
compiled, and with that their rounding, does not depend on the machine or on its load.
"""

from __future__ import annotations

from collections.abc import Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from tostatic.program.quick_dataclass import dataclass
from ..calltime.generated import Args, Generated, Kwargs

if TYPE_CHECKING:
    from ..calltime.guards.guard_set import GuardSet

TIER, STEP = 20.0, 2.0  # To start the Python tier; and a step, over what CPython takes for it.
ENTRY, GUARD, INPUT = 6.0, 0.1, 0.4  # To enter and leave a program, with each check and input.
INTERPRETED_OP = 5.0  # For each op of the guards, where no program is compiled.
OVERLAP_TEST = 0.01  # For each pair of array inputs of which one is written.
CALL = 15.0  # What a call of a compiled function may take longer than the plain one.
ITEM, NUMPY_ITEM, ARRAY_ITEM = 0.03, 0.08, 0.1  # To load one of a list, by what it is.
HEAP, HEAP_VALUE = 60.0, 0.15  # To set up the heap, and to load one value into it.
# To hand back an item of a list or a field of the heap, and for each object that is made of items.
ITEM_OUT, FIELD_OUT, CALL_OUT = 0.03, 0.15, 0.1
HOST_CALL = -0.5  # What a call from a program into Python costs, over the same call from Python.
STATEMENT = -1.8  # The same for a graph break in the program, after which its guards are checked.
HOT = 50.0  # Runs of a statement, or as much work on arrays, before it is worth compiling.
WORTH_AT_ONCE = 300.0  # A saving for which no second run is awaited.
SIMILAR = 2.0  # A verdict on one size holds for those within this factor of it.

_RUNS, _STEPS, _MOST_STEPS = 64, 300, 20_000  # An account is judged after so many.


def of_entering(guards: GuardSet) -> float:
    return ENTRY + GUARD * len(guards.steps) + INPUT * len(guards.inputs)


def of_loading(heap_values: int, *containers: Any) -> float:
    """For the containers that a call loads, apart from those in its heap."""
    items = sum(len(each) * _of_one_item(each) for each in containers)
    return items + (HEAP + HEAP_VALUE * heap_values if heap_values else 0)


def of_loading_for(reader: Generated | None, args: Args, kwargs: Kwargs) -> float | None:
    """The same for a call, by its guards' `loaded_reader`; None if that cannot read them."""
    loaded = reader.function()(args, kwargs) if reader else (0,)
    return None if loaded is None else of_loading(*loaded)


def in_nanoseconds(cost: float) -> int:
    """As a program's meter counts."""
    return round(cost * 1000)


def count_loading(heap_values: int, *containers: object) -> int:
    return in_nanoseconds(of_loading(heap_values, *containers))


def _of_one_item(container: Sized) -> float:
    first = container[0] if type(container) is list and container else None
    if isinstance(first, np.ndarray):
        return ARRAY_ITEM
    return NUMPY_ITEM if isinstance(first, np.generic) else ITEM


@dataclass
class Meter:
    """The running totals of one compiled function."""

    statements: int = 0  # That the Python tier has stepped through,
    calls: int = 0  # and the calls that it has looked at.
    saved: float = 0.0  # By programs, after the cost of entering them.

    @property
    def steps(self) -> float:
        return self.statements + self.calls / 10

    def reading(self) -> tuple[float, float]:
        return self.steps, self.saved


class Account:
    """Whether it pays to step through a statement or a function, rather than let CPython run it."""

    __slots__ = ("_has_lost", "_runs", "_saved", "_steps", "is_losing")

    def __init__(self) -> None:
        self._runs, self._steps, self._saved = 0, 0.0, 0.0
        self._has_lost = self.is_losing = False

    def add(self, meter: Meter, start: tuple[float, float]) -> bool:
        """Add one run. It must lose twice in a row, as its parts may be compiled only when hot."""
        self._runs += 1
        self._steps += meter.steps - start[0] + 1
        self._saved += meter.saved - start[1]
        if self._steps >= (_STEPS if self._runs >= _RUNS else _MOST_STEPS):
            has_lost = self._saved < self._steps * STEP
            self.is_losing, self._has_lost = has_lost and self._has_lost, has_lost
            self._runs, self._steps, self._saved = 0, 0.0, 0.0
        return self.is_losing
