"""Hands the element that one pass of a loop writes to the next pass, which would load it.

In `x[i] -= m * x[i - 1]` every pass waits for the last, and the trip through memory would be a
large part of that wait.
"""

from __future__ import annotations

from tostatic.program.alias import AliasAnalysis
from tostatic.program.ir import Node, Program, Region
from tostatic.program.ops import GetElement, SetElement
from tostatic.program.values import TRUE, Affine, as_affine, as_operand, values_in
from .editing import carry, like, loops, recall


def carry_recurrences(program: Program) -> None:
    found = [
        (loop, holder, load, store)
        for loop, holder in loops(program)
        for load, store in _pairs(loop.regions[0])
    ]
    if not found:
        return
    memory = AliasAnalysis(program)
    found = [each for each in found if _writes_alone(each[3], each[0].regions[0], memory)]
    for loop, holder, load, store in found:
        (body,) = loop.regions
        started, last = params = like([TRUE, *load.results], body)
        branch = recall(started, [as_operand(last)], [load], load.results)
        body.nodes[body.nodes.index(load)] = branch
        carry(loop, holder, params, [TRUE, store.operands[1]])


def _pairs(body: Region) -> list[tuple[Node, Node]]:
    """Each load with a later store that, one pass earlier, has written its element."""
    index, pairs = body.params[0], []
    loads: dict[tuple[object, ...], Node] = {}
    for node in body.nodes:
        if isinstance(node.op, GetElement):
            loads[node.operands[0], *(as_affine(i).resolved() for i in node.operands[1:])] = node
        elif isinstance(node.op, SetElement):
            array, _, *at = node.operands
            needs = [value for operand in (array, *at) for value in values_in(operand)]
            earlier = [
                as_affine(i).substitute({index: Affine.of(index) - 1}).resolved() for i in at
            ]
            load = loads.pop((array, *earlier), None)
            if load and all(value is index or value.region is not body for value in needs):
                pairs.append((load, node))
    return pairs


def _writes_alone(store: Node, body: Region, memory: AliasAnalysis) -> bool:
    written = memory.writes(store)
    return not any(node.effects.runs_python for node in body.walk()) and all(
        node is store or written.isdisjoint(memory.writes(node)) for node in body.nodes
    )
