"""What the passes that make new nodes have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tostatic.program.ir import Node, Op, Program, Region, Spec, define, regions_in
from tostatic.program.location import Location
from tostatic.program.ops import If, Loop
from tostatic.program.values import Operand, Value, as_operand, substitute, undefined, values_in


def loops(program: Program) -> list[tuple[Node, Region]]:
    """Every loop, with the region that holds it."""
    return [
        (node, r) for r in regions_in(program.body) for node in r.nodes if isinstance(node.op, Loop)
    ]


def new_node(op: Op, operands: Sequence[Operand], region: Region, at: Location) -> Node:
    """A node for `region`, which the caller places."""
    node = Node(op, tuple(operands), at)
    node.results = define(op.infer(*operands), region, node)
    return node


def uses(node: Node) -> Iterator[Value]:
    """The values that a node needs, its regions included."""
    yield from node.uses()
    for region in node.regions:
        yield from yielded(region)
        yield from (value for inner in region.nodes for value in uses(inner))


def yielded(region: Region) -> Iterator[Value]:
    return (value for result in region.results for value in values_in(result))


def like(values: Sequence[Operand], region: Region, node: Node | None = None) -> tuple[Value, ...]:
    """New values of the same types and shapes."""
    return define([Spec(value.type, value.shape) for value in values], region, node)


def carry(loop: Node, holder: Region, params: Sequence[Value], results: Sequence[Operand]) -> None:
    """Have a loop hand `results` to its next pass as `params`, which are zero in the first."""
    (body,) = loop.regions
    body.params += tuple(params)
    body.results += tuple(results)
    loop.operands += tuple(undefined(param.type) for param in params)
    loop.results += like(params, holder, loop)


def recall(
    test: Operand, kept: Sequence[Operand], nodes: Sequence[Node], needed: Sequence[Value]
) -> Node:
    """A branch to stand for `nodes`, whose results are their `needed` values.

    If `test` holds it gives `kept`, and otherwise it runs copies of the nodes.
    """
    computed = Region()
    new: dict[Value, Operand] = {}
    computed.nodes = copies(nodes, computed, new)
    computed.results = tuple(substitute(as_operand(value), new) for value in needed)
    arms = (Region(results=tuple(kept)), computed)
    branch = Node(If(), (test,), nodes[0].at, arms, tuple(needed))
    for value in needed:
        value.node = branch
    return branch


def copies(nodes: Sequence[Node], region: Region, new: dict[Value, Operand]) -> list[Node]:
    """Nodes without regions or bound sizes, for `region`. `new` renames, and gains the results."""
    made = []
    for node in nodes:
        copy = Node(node.op, tuple(substitute(operand, new) for operand in node.operands), node.at)
        copy.results = like(node.results, region, copy)
        new.update(zip(node.results, copy.results, strict=True))
        made.append(copy)
    return made
