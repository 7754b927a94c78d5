"""The verifier: every definition dominates its uses, and every node is well typed."""

from __future__ import annotations

from collections.abc import Sequence

from .ir import Node, Operand, Region, Value, values_in, with_binds
from .ops import EntryGuard, If, Loop
from .program import Program
from .types import BOOL, INT, join
from .values import is_undefined


class InvalidProgram(ValueError):
    """A program is not well formed. The text names the first fault."""


def verify(program: Program) -> None:
    visible = _verify_region(program.entry, set())
    _verify_region(program.body, visible)
    if any(isinstance(node.op, EntryGuard) for node in program.body.walk()):
        raise InvalidProgram("a guard stands outside the entry region")


def _verify_region(region: Region, outer: set[Value]) -> set[Value]:
    """Give the values that are visible at the end of the region."""
    visible = outer.union(with_binds(region.params))
    for node in region.nodes:
        if missing := [value for value in node.uses() if value not in visible]:
            raise InvalidProgram(f"{node.at}: `{node.op.name}` uses the undefined {missing[0]}")
        for inner in node.regions:
            _verify_region(inner, visible)
        if not _well_typed(node):
            raise InvalidProgram(f"{node.at}: `{node.op.name}` is wrongly typed")
        visible.update(with_binds(node.results))
    if not visible.issuperset(values_in(*region.results)):
        raise InvalidProgram("a region gives a value that it does not see")
    return visible


def _flows(sources: Sequence[Operand], targets: Sequence[Value]) -> bool:
    """Whether each source may flow into its phi, whose type must be at least as general."""
    return len(sources) == len(targets) and all(
        is_undefined(source) or join(source.type, target.type) == target.type
        for source, target in zip(sources, targets, strict=True)
    )


def _well_typed(node: Node) -> bool:
    types = [operand.type for operand in node.operands]
    if isinstance(node.op, If):
        arms = [_flows(region.results, node.results) for region in node.regions]
        return types == [BOOL] and arms == [True, True]
    if isinstance(node.op, Loop):
        body = node.body
        heads = (types[0], body.index.type, body.proceeds.type) == (INT, INT, BOOL)
        flows = _flows(node.initial, body.carried) and _flows(body.updates, body.carried)
        return heads and flows and _flows(body.carried, node.results)
    try:
        specs = node.op.infer(*node.operands)
    except (AssertionError, TypeError):
        return False
    return len(specs) == len(node.results) and all(
        join(spec.type, result.type) is not None
        for spec, result in zip(specs, node.results, strict=True)
    )
