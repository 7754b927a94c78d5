"""Lengths and strides that are known only at run time, on which a schedule may depend."""

from __future__ import annotations

from functools import reduce
from typing import TypeAlias

from tostatic.program.ir import Affine
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.types import BOOL, INT
from ..expressions import Expr, Leaf, Load, LoopVar, apply

Collapsed: TypeAlias = tuple[LoopVar, ...]  # One loop. Its last variable counts; the others are 0.


@dataclass(eq=False)
class Length(Expr):
    """The iterations of a loop in its open range, or in all."""

    loop: Collapsed
    is_whole: bool

    def __post_init__(self) -> None:
        self._derive(INT.dtype, (), (), 0)


@dataclass(eq=False)
class Stride(Expr):
    """How many elements apart a load's rows lie, along the axis that `var` indexes."""

    load: Load
    var: LoopVar

    def __post_init__(self) -> None:
        self._derive(INT.dtype, (), (), 0)


def open_length(loop: Collapsed) -> Expr:
    return Length(loop, False)


def whole_length(loop: Collapsed) -> Expr:
    return Length(loop, True)


def uncut_length(loop: Collapsed) -> Expr:
    """The same in every block of rows, so that all rows take their terms in one order."""
    if not any(var.part_of for var in loop):
        return whole_length(loop)
    lengths: list[Expr] = [Leaf(var.part_of or var.extent) for var in loop]
    return reduce(lambda a, b: formula("multiply", a, b), lengths)


def integer(value: Expr | int) -> Expr:
    return Leaf(Affine(value)) if isinstance(value, int) else value


def formula(function: str, *operands: Expr | int) -> Expr:
    return apply(function, INT.dtype, *map(integer, operands))


def at_most(left: Expr | int, right: Expr | int) -> Expr:
    return apply("less_equal", BOOL.dtype, integer(left), integer(right))
