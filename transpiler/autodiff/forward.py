"""Forward mode: each active value gets a tangent, which is computed right after the value."""

from dataclasses import replace

from tostatic.program.editing import Editor, captures, move_nodes
from tostatic.program.ir import Node, Operand, Region, Shape, Value
from tostatic.program.ops import HostCall, View
from tostatic.program.types import Array
from .analysis.activity import Activity
from .core.context import Context
from .core.host_calls import HostDerivative
from .core.shadows import ShadowBuilder
from .core.templates import Operands
from .prepare.normalize import prepare


class ForwardMode(ShadowBuilder):
    """Implements `program.derivatives.Tangents`."""

    def __init__(self, builder: Editor, active: Activity, context: Context) -> None:
        super().__init__(builder, active)
        self.active, self.context = active, context
        self.results: tuple[Operand, ...] = ()

    def value(self, operand: Operand) -> Operand:
        return operand

    def shape(self, operand: Operand) -> Shape:
        return operand.shape

    def follow(self, node: Node) -> Operands:
        self.results = node.results
        if not any(map(self.active, node.operands)):
            return super().follow(node)
        if isinstance(node.op, HostCall):
            call = HostDerivative(self.builder, node, self.active, self.context)
            found = call.tangents(self, push_forward)
        else:
            found = node.op.tangent(self, *node.operands)
        if node.effects.shares:
            return found
        return [*map(self.owned, node.results, found)]

    def owned(self, result: Value, tangent: Operand) -> Operand:
        """Copy a tangent into memory of its own, since writes to the result are mirrored on it."""
        if not (isinstance(result.type, Array) and self.active(result)):
            return tangent
        return self.new(result.type, result.shape, tangent)


def push_forward(
    builder: Editor, region: Region, inputs: Operands, tangents: Operands, context: Context
) -> tuple[Operand, ...]:
    """Emit an isolated region with its tangents, and give the tangents of its results."""
    active = prepare(builder, region, inputs, context)
    d = ForwardMode(builder, active, context)
    d.shadows.update((value, d.zeros(value)) for value in captures(region) if active(value))
    for value, tangent in zip(inputs, tangents, strict=True):
        assert isinstance(value, Value)
        if value.region is region:  # `isolate` has made it a view of a buffer that inputs share.
            _, (view,) = active.timeline.views(value)
            assert isinstance(view.op, View)
            if active(value):
                op, (buffer, *sizes) = replace(view.op, read_only=False), view.operands
                d.store(d.one(op, d.tangent(buffer), *sizes), tangent)
        else:
            d.shadows[value] = d.owned(value, tangent)
    found = d.region(region, region.results)
    move_nodes(builder.region, region)
    return found
