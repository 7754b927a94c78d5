"""The cost model: what compiling saves, and what changing tiers costs.

The unit is about a microsecond, but all figures come from counting. So which statements are
compiled, and with that their rounding, does not depend on the machine or on its load.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sized
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Node, Region, Shape, Value
from tostatic.program.ops import (
    Check,
    GetElement,
    HostCall,
    If,
    Loop,
    SetElement,
    StoreExternal,
    View,
)
from tostatic.program.ops.control import FOREVER
from tostatic.program.ops.lists import ListAppend, ListGet, ListPop, ListSet
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.values import is_array
from tostatic.runtime.cpu.appends import DirectAppend
from tostatic.runtime.cpu.emit.draws import is_native_draw
from tostatic.runtime.cpu.emit.library_calls import has_fast_path
from ..calltime.graph_breaks import PythonStatement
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

_SCALAR_OP, _VIEW, _ARRAY_OP, ELEMENT = 0.05, 0.15, 0.6, 0.001  # What a program saves on each.
_NUMBER_OP, _TINY_ARRAY_OP = 0.015, 0.4  # On Python's own numbers, and on NumPy's quickest path.
LIBRARY_ITEM = 0.003  # On each item that our library loops over, in the place of Python's C code.
_DRAW, _LIBRARY_CALL = 0.3, 1.5  # What it saves to do without Python's wrappers.
_UNKNOWN_LENGTH, _UNKNOWN_COUNT = 100, 16
_RUNS, _STEPS, _MOST_STEPS = 64, 300, 20_000  # An account is judged after so many.


def of_entering(guards: GuardSet) -> float:
    return ENTRY + GUARD * len(guards.steps) + INPUT * len(guards.inputs)


def of_loading(heap_values: int, *containers: Any) -> float:
    """For the containers that a call loads, apart from those in its heap."""
    items = sum(len(each) * _of_one_item(each) for each in containers)
    return items + (HEAP + HEAP_VALUE * heap_values if heap_values else 0)


def _of_one_item(container: Sized) -> float:
    first = container[0] if type(container) is list and container else None
    if isinstance(first, np.ndarray):
        return ARRAY_ITEM
    return NUMPY_ITEM if isinstance(first, np.generic) else ITEM


class Savings:
    """Estimates the time that Python would take over a program, for sizes like the examples."""

    def __init__(
        self, examples: Mapping[Value, Any], of_library: Container[Node], are_least: bool = False
    ) -> None:
        """If they `are_least`, each op counts as the cheapest that it may stand for."""
        self._examples, self._of_library = examples, of_library
        self._scalar = _NUMBER_OP if are_least else _SCALAR_OP
        self._array = _TINY_ARRAY_OP if are_least else _ARRAY_OP

    def of_region(self, region: Region) -> float:
        return sum(map(self._of_node, region.nodes))

    def _of_node(self, node: Node) -> float:
        (fixed, shape), op = self.of_op(node), node.op
        if isinstance(op, Loop):
            is_endless = node.count == FOREVER
            count = _UNKNOWN_COUNT if is_endless else self._size(node.count, _UNKNOWN_COUNT)
            return count * (fixed + self.of_region(node.body))
        if isinstance(op, If):
            return fixed + max(map(self.of_region, node.regions))
        if shape is None:
            return fixed
        return fixed + ELEMENT * math.prod(self._size(n, _UNKNOWN_LENGTH) for n in shape)

    def of_op(self, node: Node) -> tuple[float, Shape | None]:
        """What it saves apart from its regions, and the shape whose elements each save more.

        The scalar work of our library saves nothing: Python has C code in its place.
        """
        op, scalar = node.op, 0.0 if node in self._of_library else self._scalar
        if is_native_draw(node):
            return _DRAW, None
        if DirectAppend.of(op):
            return 0.0, None
        if isinstance(op, PythonStatement):
            return STATEMENT, None
        if isinstance(op, HostCall):
            by_pointer = _LIBRARY_CALL if any(map(is_array, node.operands)) else _NUMBER_OP
            return by_pointer if has_fast_path(node) else HOST_CALL, None
        if isinstance(op, Check | StoreExternal | View):
            return _VIEW * isinstance(op, View), None
        arrays = [each for each in (*node.results, *node.operands) if is_array(each)]
        if isinstance(op, GetElement | SetElement):
            return (scalar if node in self._of_library else 2 * _SCALAR_OP), None
        if not arrays or isinstance(op, If | Loop | ListAppend | ListGet | ListPop | ListSet):
            return scalar, None
        return self._array, arrays[0].shape

    def _size(self, size: Affine, default: int) -> int:
        if not all(value in self._examples for value, _ in size.terms):
            return default
        terms = (int(self._examples[value]) * factor for value, factor in size.terms)
        return max(sum(terms, size.constant), 1)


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
