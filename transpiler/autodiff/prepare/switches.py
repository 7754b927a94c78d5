"""Switching functions: the numbers whose signs decide which smooth piece of a function applies.

An integral across a jump depends on where the jump lies, which the pieces' slopes do not show.
"""

import math
from collections.abc import Iterator, Sequence

from tostatic.program import ops
from tostatic.program.editing import move_nodes, previous
from tostatic.program.ir import Affine, Node, Operand, Region, Value, values_in
from tostatic.program.types import FLOAT, ListOf
from tostatic.program.values import dtype_of, is_array
from ..analysis.activity import Activity
from ..analysis.timeline import MemoryTimeline
from ..core.algebra import Arithmetic
from ..core.marks import Detach

# Each of these tests has one answer if the first operand is the greater, and else the other.
_ORDERS, _REVERSED_ORDERS = ("greater", "less_equal"), ("less", "greater_equal")
_SIGNS = {"sign": 0, "signbit": 0, "heaviside": 0, "copysign": 1}  # The operand that counts.
_ROUNDINGS = {"floor": "sin", "ceil": "sin", "trunc": "sin", "rint": "cos"}
_DIVISIONS = ("floor_divide", "remainder", "fmod")
_EXTREMES, _MAGNITUDES = ("minimum", "maximum", "fmin", "fmax"), ("absolute", "fabs")
_JUMPS = (*_ORDERS, *_REVERSED_ORDERS, *_SIGNS, *_ROUNDINGS, *_DIVISIONS)


def emit_switches(
    d: Arithmetic, region: Region, inputs: Sequence[Operand], with_kinks: bool
) -> Operand | None:
    """Emit the region, and give the switching functions that it has met as a vector, in order.

    Only those count that vary with `inputs`. If the region has none, nothing is emitted.
    """
    timeline, names = MemoryTimeline(region), (*_JUMPS, *(_EXTREMES + _MAGNITUDES) * with_kinks)
    nodes = [node for node in _needed(timeline) if _name(node) in names]
    varies = Activity(timeline, inputs, [each for node in nodes for each in node.operands])
    nodes = [node for node in nodes if any(map(varies, node.operands))]
    if not nodes:
        return None
    log = d.one(ops.NewList(ListOf(FLOAT)))
    for node in nodes:
        with d.builder.inserting(timeline.home[node], previous(timeline.home[node], node)):
            _append(d, log, d.cast(_switch(d, _name(node), node.operands), FLOAT.dtype))
    move_nodes(d.builder.region, region)
    found = d.empty((count := d.length(log),), FLOAT.dtype)
    d.repeat((count,), lambda k: d.emit(ops.SetElement(), found, d.one(ops.ListGet(), log, k), k))
    return found


def _name(node: Node) -> str:
    """That of an elementwise function of real floats. A cast to integers counts as `trunc`."""
    if not isinstance(node.op, ops.Map) or dtype_of(node.operands[0]).kind != "f":
        return ""
    truncates = node.op.function == "cast" and dtype_of(node.results[0]).kind in "iu"
    return "trunc" if truncates else node.op.function


def _switch(d: Arithmetic, name: str, operands: Sequence[Operand]) -> Operand:
    if name in _SIGNS or name in _MAGNITUDES:
        return operands[_SIGNS.get(name, 0)]
    if name in _ROUNDINGS or name in _DIVISIONS:
        number = d.map("divide", *operands) if name in _DIVISIONS else operands[0]
        return d.map(_ROUNDINGS.get(name, "sin"), d.map("multiply", number, math.pi))
    return d.map("subtract", *operands[:: -1 if name in _REVERSED_ORDERS else 1])


def _append(d: Arithmetic, log: Operand, numbers: Operand) -> None:
    def append(*at: Affine) -> None:
        number = d.one(ops.GetElement(), numbers, *at) if is_array(numbers) else numbers
        d.emit(ops.ListAppend(), log, number)

    d.repeat(numbers.shape, append)


def _needed(timeline: MemoryTimeline) -> list[Node]:
    """The nodes that lead to the results. An inner solver's tests lead only to detached values."""

    def places(*operands: Operand) -> Iterator[Value]:
        for value in values_in(*operands):
            yield from (value, *timeline.memory.reach(value))

    live, needed = {*places(*timeline.region.results)}, set[Node]()
    while True:
        new = [
            node
            for node in timeline.home
            if node not in needed
            and not isinstance(node.op, Detach)
            and (
                not live.isdisjoint(places(*node.results, *node.effects.writes))
                or any(inner in needed for arm in node.regions for inner in arm.nodes)
            )
        ]
        if not new:
            return [node for node in timeline.home if node in needed]
        needed.update(new)
        for node in new:
            live.update(places(*node.operands, *(r for arm in node.regions for r in arm.results)))
