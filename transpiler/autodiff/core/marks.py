"""Marks: ops that only steer differentiation. `strip_marks` replaces them before any back end.

Differentiations nest. The outermost has the depth 1, and the innermost is carried out first.
"""

from collections.abc import Sequence

import numpy as np

from tostatic.program.derivatives import Algebra, Shadows, Tangents, evaluate, formulas
from tostatic.program.editing import Editor, regions_in
from tostatic.program.ir import Node, Op, Operand, Region, Spec
from tostatic.program.ops.elementwise import Elementwise, Map
from tostatic.program.ops.functions import SLOPES, FunctionRow
from tostatic.program.types import BOOL, Array, Scalar
from tostatic.program.values import FALSE, TRUE


class Mark(Op, eq=False):
    """An op whose value is, by default, a copy of its first operand."""

    depth = 1  # The differentiation that it serves. The mark is stripped once that one is done.

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return [copy_spec(operands[0])]

    def differentiated(self, *operands: Operand) -> Sequence[Operand]:
        """The operands from which a derivative may flow to the results."""
        return operands

    def values(self, d: Algebra, *operands: Operand) -> Sequence[Operand]:
        """Emit the plain operands of which the results are copies once the mark is gone."""
        return operands


class Surrogate(Mark, eq=False):
    """The value of the first operand, with the derivatives of the second, to every order."""

    name = "surrogate"

    def differentiated(self, *operands: Operand) -> Sequence[Operand]:
        return operands[1:]

    def tangent(self, d: Tangents, value: Operand, model: Operand) -> Sequence[Operand]:
        return [d.tangent(model)]

    def adjoint(self, d: Shadows, value: Operand, model: Operand) -> None:
        d.add(model, d.cotangent(d.results[0]))


class Detach(Mark, eq=False):
    """A copy that the differentiation at `depth`, and any inside it, takes for a constant."""

    name = "detach"
    depth: int

    def differentiated(self, *operands: Operand) -> Sequence[Operand]:
        return []

    def adjoint(self, d: Shadows, operand: Operand) -> None:
        """Nothing flows."""


class Varies(Mark, eq=False):
    """Whether any differentiation finds the operand active. `prepare` gives the answer."""

    name = "varies"
    is_active: bool = False

    def infer(self, *operands: Operand) -> Sequence[Spec]:
        return [Spec(BOOL)]

    def differentiated(self, *operands: Operand) -> Sequence[Operand]:
        return []

    def values(self, d: Algebra, *operands: Operand) -> Sequence[Operand]:
        return [TRUE if self.is_active else FALSE]


class Slope(Elementwise, Mark):
    """One of `SLOPES`: a derivative with rules of its own, as its formula would cancel."""

    name = "slope"

    @property
    def row(self) -> FunctionRow:
        return SLOPES[self.function]

    def values(self, d: Algebra, *operands: Operand) -> Sequence[Operand]:
        (formula,) = formulas(self.row.formula)
        names = dict(zip("abc", operands, strict=False))
        found = evaluate(formula, d, np.finfo(self.result.dtype).dtype, names.__getitem__)
        assert isinstance(found, Operand)
        return [found]


def dense(type_: Array) -> Array:
    """The type of a new array with the dtype and the axis order of `type_`."""
    return Array(type_.dtype, type_.order)


def copy_spec(operand: Operand) -> Spec:
    type_ = operand.type
    return Spec(dense(type_) if isinstance(type_, Array) else type_, operand.shape)


def strip_marks(d: Algebra, builder: Editor, region: Region, depth: int) -> None:
    """Replace the marks that none of the `depth` differentiations around the region needs."""

    def is_spent(node: Node) -> bool:
        return isinstance(node.op, Mark) and node.op.depth > depth

    def visit(node: Node) -> None:
        if not is_spent(node):
            builder.region.nodes.append(node)
            return
        assert isinstance(node.op, Mark)
        sources = node.op.values(d, *node.operands)
        for result, source in zip(node.results, sources, strict=False):
            assert isinstance(result.type, Scalar | Array)
            result.node = Node(Map("cast", result.type), (source,), node.at, results=(result,))
            builder.region.nodes.append(result.node)

    for inner in list(regions_in(region)):
        while any(map(is_spent, inner.nodes)):  # The values of one mark may use another.
            builder.rebuild(inner, visit)
