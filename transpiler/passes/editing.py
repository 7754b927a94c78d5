"""What the passes that make new nodes have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...program.ir import Node, Op, Program, Region, define
from ...program.location import Location
from ...program.values import Operand


def regions(program: Program) -> Iterator[Region]:
    """The body and every region in it, each before those inside it."""
    yield program.body
    yield from [region for node in program.body.walk() for region in node.regions]


def new_node(op: Op, operands: Sequence[Operand], region: Region, at: Location) -> Node:
    """A node for `region`, which the caller places."""
    node = Node(op, tuple(operands), at)
    node.results = define(op.infer(*operands), region, node)
    return node
