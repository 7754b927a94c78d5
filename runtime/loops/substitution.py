"""Forward substitution: the scalars that a loop's body defines give way to their expressions."""

from __future__ import annotations

from tostatic.program.bounds import nonnegative
from tostatic.program.ir import Affine, Operand, Value, values_in
from tostatic.program.location import Location
from tostatic.program.types import INT
from .expressions import Clamped, Expr, ExprRewriter, Leaf, LoopVar, Reduction, apply
from .ir import Kernel, Mode, Step, Write


class Substitution(ExprRewriter):
    """Rewrites expressions by the definitions that it has been given so far."""

    def __init__(self) -> None:
        super().__init__(concerns=self._names_one)
        self.definitions: dict[Value, Expr] = {}

    def define(self, target: Operand, value: Expr) -> None:
        (scalar,) = values_in(target)
        self.definitions[scalar] = value

    def _names_one(self, expr: Expr) -> bool:
        return not self.definitions.keys().isdisjoint(expr.values)

    def _rebuild(self, expr: Expr) -> Expr:
        if isinstance(expr, Leaf) and expr is leaf(value := next(iter(expr.values))):
            return self.definitions[value]
        return super()._rebuild(expr)

    def size(self, size: Affine) -> Affine:
        size = super().size(size)
        named = [value for value in values_in(size) if value in self.definitions]
        return size.substitute({value: self.definitions[value].as_index for value in named})


def leaf(scalar: Value) -> Expr:
    return Leaf(Affine.of(scalar) if scalar.type == INT else scalar)


def scalar_value(kernel: Kernel, write: Write) -> Expr:
    """The expression for a scalar that a kernel defines, or reduces to."""
    if write.mode is Mode.DEFINE:
        return write.value
    assert write.function is not None and write.other is not None
    own = {var: LoopVar(var.extent) for var in kernel.loop_vars}
    renamed = ExprRewriter({old: Affine.of(new) for old, new in own.items()})
    return Reduction(write.function, (*own.values(),), renamed(write.value), write.other)


def loop_var_for(count: Affine, steps: list[Step], at: Location) -> LoopVar:
    """The variable of a loop that runs `count` times. If that may be negative, a step clamps it."""
    count = count.resolved()
    if nonnegative(count):
        return LoopVar(count)
    extent = Clamped(count)
    value = apply("maximum", INT.dtype, Leaf(count), Leaf(Affine(0)))
    steps.append(Kernel((), (Write(Mode.DEFINE, extent, (), value),), (at,)))
    return LoopVar(Affine.of(extent))
