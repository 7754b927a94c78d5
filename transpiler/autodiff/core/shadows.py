"""Shadow values, in Enzyme's sense: derivatives that mirror their values' views, phis and lists.

In forward mode the shadows are the tangents. In reverse mode they are those cotangents that have to
share memory just as their arrays do.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tostatic.program.derivatives import zero
from tostatic.program.editing import Editor, ValueMap, add_param, add_result
from tostatic.program.ir import Node, Operand, Region, Spec, Value
from tostatic.program.ops import HostCall, Loop, NewList, View
from tostatic.program.ops.control import phis
from tostatic.program.types import Array, ListOf, Type
from tostatic.program.values import dtype_of, is_undefined
from .algebra import Arithmetic, is_inexact


def shadow_type(type_: Type) -> Type:
    if isinstance(type_, ListOf) and isinstance(type_.item, Array):
        return ListOf(replace(type_.item, writable=True))
    return replace(type_, writable=True) if isinstance(type_, Array) else type_


class ShadowBuilder(Arithmetic):
    """Gives each `wanted` value of a region a shadow, by adding nodes and phis in place."""

    def __init__(self, builder: Editor, wanted: Callable[[Operand], bool]) -> None:
        super().__init__(builder)
        self.wanted, self.shadows = wanted, ValueMap()
        self.node: Node

    def follow(self, node: Node) -> Sequence[Operand]:
        """Emit the shadows of a node's results: zeros, unless it is a view or a list op."""
        effects = node.effects
        stored = [*node.results, *effects.writes]
        views = bool(effects.shares) and not isinstance(node.op, HostCall)
        if views or any(isinstance(operand.type, ListOf) for operand in stored):
            return self.mirror()
        return [*map(self.zeros, node.results)]

    def zeros(self, like: Operand) -> Operand:
        type_ = shadow_type(like.type)
        if isinstance(type_, Array):
            return self.new(type_, like.shape)
        if isinstance(type_, ListOf):
            assert is_undefined(like)
            return self.one(NewList(type_))
        return zero(dtype_of(like))

    def tangent(self, operand: Operand) -> Operand:
        found = self.shadows.get(operand) if isinstance(operand, Value) else None
        return self.zeros(operand) if found is None else found

    def mirror(self) -> Sequence[Operand]:
        """Emit the current node again, on the shadows of its inexact operands."""
        node, op = self.node, self.node.op
        operands = [self.tangent(each) if is_inexact(each) else each for each in node.operands]
        if isinstance(op, View):
            op = replace(op, read_only=False)
        elif isinstance(op, NewList):
            op = replace(op, result=shadow_type(op.result))  # type: ignore[arg-type]
        return self.builder.append(op, operands, [*map(_spec, node.results)])

    def region(self, region: Region, operands: Sequence[Operand]) -> tuple[Operand, ...]:
        """Add the shadows of a region's nodes, and give those of `operands` at its end."""
        self.builder.rebuild(region, self._visit)
        with self.builder.appending(region):
            return tuple(map(self.tangent, operands))

    def _visit(self, node: Node) -> None:
        home = self.builder.region
        if node.regions:
            self._control(node, home)
        home.nodes.append(node)
        if not node.regions and any(map(self.wanted, (*node.results, *node.effects.writes))):
            self.node = node
            for result, shadow in zip(node.results, self.follow(node), strict=True):
                if self.wanted(result):
                    self.shadows[result] = shadow

    def _control(self, node: Node, home: Region) -> None:
        wanted = [phi for phi in phis(node) if self.wanted(phi.param)]
        if isinstance(node.op, Loop):
            node.operands += tuple(self.tangent(*phi.initial) for phi in wanted)
            for phi in wanted:
                self.shadows[phi.param] = add_param(node.body, _spec(phi.param))
        for region in node.regions:
            region.results += self.region(region, [phi.yields[region] for phi in wanted])
        for phi in wanted:
            self.shadows[phi.result] = add_result(node, _spec(phi.result), home)


def _spec(value: Value) -> Spec:
    """A shadow uses the lengths of its value, even those that the value binds."""
    return Spec(shadow_type(value.type), value.shape)
