"""The cost model: what compiling saves, and what changing tiers costs.

The unit is about a microsecond, but all figures come from counting. So which statements are
compiled, and with that their rounding, does not depend on the machine or on its load.
"""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from tostatic.program.ir import Affine, Node, Region, Value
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
from tostatic.program.values import is_array
from tostatic.runtime.cpu.emit.draws import is_native_draw

STEP = 2.0  # Of the Python tier, over what CPython takes for the statement.
ENTRY, GUARD = 8.0, 0.1  # To enter and leave a program, and for each thing that it checks then.
ITEM, HEAP_VALUE = 0.05, 0.3  # To load one of a plain list, or one into the heap, and to store it.
HOST_CALL = -1.5  # What a call from a program into Python costs, over the same call from Python.
HOT = 50.0  # Runs of a statement, or as much work on arrays, before it is worth compiling.
WORTH_AT_ONCE = 300.0  # A saving for which no second run is awaited.

_SCALAR_OP, _VIEW, _ARRAY_OP, _ELEMENT = 0.05, 0.15, 0.6, 0.001  # What a program saves on each.
_DRAW = 0.3
_UNKNOWN_LENGTH, _UNKNOWN_COUNT = 100, 16
_RUNS, _STEPS, _MOST_STEPS = 64, 300, 20_000  # An account is judged after so many.


class Savings:
    """Estimates the time that Python would take over a program, for sizes like the examples."""

    def __init__(self, examples: Mapping[Value, Any], of_library: Container[Node]) -> None:
        """The scalar work of our library saves nothing: Python has C code in its place."""
        self._examples, self._of_library = examples, of_library

    def of_region(self, region: Region) -> float:
        return sum(map(self._of_node, region.nodes))

    def _of_node(self, node: Node) -> float:
        op, scalar = node.op, 0.0 if node in self._of_library else _SCALAR_OP
        if isinstance(op, Loop):
            is_endless = node.count == FOREVER
            count = _UNKNOWN_COUNT if is_endless else self._size(node.count, _UNKNOWN_COUNT)
            return count * (scalar + self.of_region(node.body))
        if isinstance(op, If):
            return scalar + max(map(self.of_region, node.regions))
        if is_native_draw(node):
            return _DRAW
        if isinstance(op, Check | StoreExternal | HostCall | View):
            return HOST_CALL if isinstance(op, HostCall) else _VIEW * isinstance(op, View)
        arrays = [each for each in (*node.results, *node.operands) if is_array(each)]
        if isinstance(op, GetElement | SetElement):
            return 2 * scalar
        if not arrays or isinstance(op, ListAppend | ListGet | ListPop | ListSet):
            return scalar
        elements = math.prod(self._size(n, _UNKNOWN_LENGTH) for n in arrays[0].shape)
        return _ARRAY_OP + elements * _ELEMENT

    def _size(self, size: Affine, default: int) -> int:
        if not all(value in self._examples for value, _ in size.terms):
            return default
        terms = (int(self._examples[value]) * factor for value, factor in size.terms)
        return max(sum(terms, size.constant), 1)


@dataclass
class Meter:
    """The running totals of one compiled function."""

    steps: float = 0  # Of the Python tier.
    saved: float = 0.0  # By programs, after the cost of entering them.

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
