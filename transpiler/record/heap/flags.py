"""Stop flags are not watched in the heap, so a loop that only such a flag could end is refused."""

from __future__ import annotations

from collections.abc import Collection

from tostatic.program import exits
from tostatic.program.editing import regions_in
from tostatic.program.ir import Node, Operand, Value, values_in
from tostatic.program.ops import If, ListGet, Loop, Map
from tostatic.program.ops.control import FOREVER
from tostatic.program.program import Program
from tostatic.program.types import BOOL
from ..core.errors import Unsupported


def refuse_endless_loops(program: Program, columns: Collection[Operand]) -> None:
    for node in program.body.walk():
        if isinstance(node.op, Loop) and node.count == FOREVER and _waits_for(node, columns):
            problem = "only a change from outside to a container in the heap could end this loop"
            raise Unsupported(problem, "keep the flag in an object that no list holds", node.at)


def _waits_for(loop: Node, columns: Collection[Operand]) -> bool:
    """Whether the heap decides if the loop goes on, and does so alike in each iteration."""
    body, deciding = loop.body, exits.deciding(loop.body)
    inside, written = set(regions_in(body)), {o for n in body.walk() for o in n.effects.writes}

    def is_steady(value: Value) -> bool:
        node = value.node
        if value.region not in inside:
            return True
        if node is None:  # An inner loop's index, or one of its bools, whose sources decide too.
            is_followed = value is value.region.index or (value.type == BOOL and value in deciding)
            return value.region is not body and is_followed
        if isinstance(node.op, If | Loop):
            return value in deciding and value.type == BOOL
        is_load = isinstance(node.op, ListGet) and node.operands[0] in columns
        is_pure = isinstance(node.op, Map) or (is_load and node.operands[0] not in written)
        return is_pure and all(map(is_steady, values_in(*node.operands)))

    loads = (value.node for value in deciding if value.region in inside)
    reads_heap = any(node and isinstance(node.op, ListGet) for node in loads)
    return reads_heap and all(map(is_steady, deciding))
