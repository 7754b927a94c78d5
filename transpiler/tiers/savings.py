"""What a program saves over Python, in the unit of `costs`, as estimated from its ops."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import Any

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
from tostatic.program.values import is_array
from tostatic.runtime.cpu.appends import DirectAppend
from tostatic.runtime.cpu.emit.draws import is_native_draw
from tostatic.runtime.cpu.emit.library_calls import has_fast_path
from ..calltime.graph_breaks import PythonStatement
from . import costs

_SCALAR_OP, _VIEW, _ARRAY_OP, ELEMENT = 0.05, 0.15, 0.6, 0.001  # What a program saves on each.
_NUMBER_OP, _TINY_ARRAY_OP = 0.015, 0.4  # On Python's own numbers, and on NumPy's quickest path.
LIBRARY_ITEM = 0.003  # On each item that our library loops over, in the place of Python's C code.
_DRAW, _LIBRARY_CALL = 0.3, 1.5  # What it saves to do without Python's wrappers.
_UNKNOWN_LENGTH, _UNKNOWN_COUNT = 100, 16


class Savings:
    """Estimates the time that Python would take over a program, for sizes like the examples."""

    def __init__(
        self, examples: Mapping[Value, Any], of_library: Container[Node], are_least: bool = False
    ) -> None:
        """If they `are_least`, each op counts as the cheapest that it may stand for."""
        self._examples, self._of_library = examples, of_library
        self.consulted: set[Value] = set()  # Those whose examples have counted.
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
            return costs.STATEMENT, None
        if isinstance(op, HostCall):
            by_pointer = _LIBRARY_CALL if any(map(is_array, node.operands)) else _NUMBER_OP
            return by_pointer if has_fast_path(node) else costs.HOST_CALL, None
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
        self.consulted.update(value for value, _ in size.terms)
        terms = (int(self._examples[value]) * factor for value, factor in size.terms)
        return max(sum(terms, size.constant), 1)
