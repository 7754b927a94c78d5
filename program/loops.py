"""The lowering interface, through which an op describes itself as loops for C and CUDA alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from .ir import Affine, Operand, Shape, Value
from .types import DType

Element: TypeAlias = Any  # One number inside the loops. Only the back end looks into it.
Position: TypeAlias = Sequence[Affine]


class Loops(Protocol):
    """`over` opens a nest, and one write closes it. Loads see memory as it was before the nest."""

    results: tuple[Value, ...]  # Of the node that is being lowered.

    def over(self, shape: Shape) -> tuple[Affine, ...]:
        """Open one loop for each axis, and give their induction variables."""

    def load(self, source: Operand, at: Position) -> Element:
        """An element of an array. A scalar or a loop variable is the same at every position."""

    def apply(self, function: str, dtype: DType, *arguments: Element) -> Element:
        """One of the elementwise functions, with a result of `dtype`."""

    def index(self, element: Element) -> Affine:
        """An int64 element, for use in a position."""

    def reduce(self, function: str, along: Position, value: Element, initial: Element) -> Element:
        """Close the loops `along` by a reduction; "argmin" and "argmax" give a position."""

    def store(self, target: Operand, at: Position, value: Element) -> None:
        """Write an element that no other iteration writes, or define a scalar result."""

    def scatter(self, target: Operand, at: Position, value: Element, combine: str | None) -> None:
        """Write elements, or combine values into them, one after another in C order."""

    def scan(self, target: Operand, at: Position, value: Element, function: str, axis: int) -> None:
        """Write the running reduction of `value` along an axis."""

    def pack(self, targets: Sequence[Value], values: Sequence[Element], mask: Element) -> None:
        """Append one value to each vector wherever `mask` is true, in C order."""
