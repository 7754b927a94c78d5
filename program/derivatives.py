"""The interfaces that an op's JVP and VJP rules are written against, and derivative formulas.

The cotangent of a complex number holds the derivative by its real part in its real part, and that
by its imaginary part in its imaginary part. So `.real` and `.imag` are views of it, too.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, TypeAlias

from .ir import Affine, Op, Operand, Shape
from .types import DType
from .values import constant

Term: TypeAlias = Operand | complex  # A Python number takes the dtype of its neighbours.


DIFFERENTIATING = "differentiating"
"""The key, in the memo of a scope, of the differentiations that its code will undergo: a tuple
with "forward" or "reverse" for each, the outermost first."""

DIFFERENTIATED = "differentiated"
"""The key of the operands by which those differentiations are taken."""

HELD_CONSTANT = "held constant"
"""The key of how many of those differentiations take the results of the code for constants."""

REPEATED = "repeated"
"""The key that marks code which the plain program does not run. Its effects will be dropped."""


class Algebra(Protocol):
    """Appends nodes. A scalar may stand for an array that holds it everywhere."""

    def emit(self, op: Op, *operands: Operand) -> tuple[Operand, ...]: ...

    def one(self, op: Op, *operands: Operand) -> Operand: ...

    def map(self, function: str, *terms: Term) -> Operand:
        """An elementwise function, of operands that are cast to their common dtype."""

    def cast(self, operand: Operand, dtype: DType) -> Operand: ...

    def empty(self, shape: Shape, dtype: DType) -> Operand: ...

    def spread(self, operand: Operand, shape: Shape, axes: Sequence[int] = ()) -> Operand:
        """An array of `shape` that repeats a scalar, or an array along the new `axes`."""

    def sum(self, array: Operand, axes: Sequence[int] | None = None) -> Operand: ...

    def flip(self, array: Operand, axis: int) -> Operand: ...

    def numbered(self, shape: Shape) -> Operand:
        """The array `0, 1, 2, ...` in C order."""

    def repeat(self, shape: Shape, step: Callable[..., object]) -> None:
        """Loops over the positions of `shape` in C order, whose body `step(*position)` builds."""


class Derivatives(Algebra, Protocol):
    """What both modes know of the node whose rule is running."""

    results: tuple[Operand, ...]

    def active(self, operand: Operand) -> bool:
        """Whether a derivative flows through the operand."""

    def value(self, operand: Operand) -> Operand:
        """An operand as the node read it, or a result as the node made it."""

    def shape(self, operand: Operand) -> Shape: ...


class Tangents(Derivatives, Protocol):
    """Forward mode. A rule's nodes follow the node itself."""

    def tangent(self, operand: Operand) -> Operand:
        """An array's tangent mirrors it: it is viewed and written as the array is."""

    def mirror(self) -> Sequence[Operand]:
        """The rule of a linear op: the same op, on the tangents of its inexact operands."""


class Shadows(Derivatives, Protocol):
    """Reverse mode. Rules run from the last node to the first, and add up cotangents."""

    def cotangent(self, result: Operand) -> Operand: ...

    def add(self, operand: Operand, term: Operand) -> None:
        """Add to the cotangent of an operand, if it is active."""

    def take(self, window: Operand, wanted: bool = True) -> Operand:
        """Make the cotangent of an overwritten window zero; give the old one if it is `wanted`."""

    def elements(self, array: Operand) -> Operand:
        """The memory that holds an array's cotangent, to read or overwrite some of it."""

    def scatter(self, array: Operand, term: Operand, *at: Operand) -> None:
        """Add to the cotangent at one position, or at those of index arrays."""

    def cells(self, items: Operand) -> Operand | None:
        """The list of the cotangents of a list's items; None if these travel with the items."""

    def size(self, size: Affine) -> Affine: ...


class Linear(Op):
    """An op that only moves or adds its inexact operands, and so does the same to tangents."""

    def tangent(self, d: Tangents, *operands: Any) -> Sequence[Operand]:
        return d.mirror()


_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Invert: "logical_not",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Eq: "equal",
    ast.Gt: "greater",
    ast.Lt: "less",
}


@cache
def formulas(text: str) -> Sequence[ast.expr]:
    """The comma-separated Python expressions in `text`."""
    parsed = ast.parse(f"[{text}]", mode="eval").body
    assert isinstance(parsed, ast.List)
    return parsed.elts


@cache
def names_in(formula: ast.expr) -> frozenset[str]:
    return frozenset(part.id for part in ast.walk(formula) if isinstance(part, ast.Name))


def evaluate(formula: ast.expr, d: Algebra, real: DType, variable: Callable[[str], Term]) -> Term:
    """Emit a formula of elementwise functions. A variable is asked for only if it occurs."""
    assigned: dict[str, Term] = {}

    def emit(part: ast.expr) -> Term:
        match part:
            case ast.Constant(float() as number):
                return constant(number, real)
            case ast.Constant(int() | complex() as number):
                return number
            case ast.NamedExpr(ast.Name(name), value):
                return assigned.setdefault(name, emit(value))
            case ast.Name(name):
                return assigned[name] if name in assigned else variable(name)
            case ast.Call(ast.Name(function), arguments):
                pass
            case ast.UnaryOp(operator, operand):
                function, arguments = _OPERATORS[type(operator)], [operand]
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                function, arguments = _OPERATORS[type(operator)], [left, right]
            case _:
                raise ValueError(ast.unparse(part))
        return d.map(function, *map(emit, arguments))

    return emit(formula)


def zero(dtype: DType) -> Operand:
    return constant(0, dtype)
