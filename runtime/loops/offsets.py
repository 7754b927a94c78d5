"""Arms of a `Piecewise` that differ only in where they load, as those of `np.roll` do.

They are one expression whose subscripts have an *offset*: a small `Piecewise` of integers.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tostatic.program.ir import Affine, Shape
from .expressions import Apply, Expr, Leaf, Load, LoopVar, Piecewise, computed_in, loop_vars_in


def offset(tests: Shape, otherwise: Affine) -> Affine:
    """0 where the tests hold, and `otherwise` elsewhere."""
    return Piecewise(tests, Leaf(Affine(0)), Leaf(otherwise), False).as_index


def is_offset(expr: Expr) -> bool:
    return (
        isinstance(expr, Piecewise)
        and expr.inside is Leaf(Affine(0))
        and isinstance(expr.outside, Leaf)
        and all(map(is_offset, expr.outside.parts))
    )


class ArmMerger:
    """Merges two arms, if the gaps between their subscripts are invariant in `steady` loops."""

    def __init__(self, tests: Shape, steady: Collection[LoopVar]) -> None:
        self.tests, self.steady = tests, steady
        self._done: dict[tuple[Expr, Expr], Expr | None] = {}

    def __call__(self, inside: Expr, outside: Expr) -> Expr | None:
        if (inside, outside) not in self._done:
            self._done[inside, outside] = self._merged(inside, outside)
        return self._done[inside, outside]

    def _merged(self, a: Expr, b: Expr) -> Expr | None:
        if a is b:
            return a
        if isinstance(a, Load) and isinstance(b, Load) and a.array is b.array:
            index = [*map(self._subscript, a.index, b.index)]
            return None if None in index else Load(a.array, tuple(filter(None, index)))
        if isinstance(a, Apply) and isinstance(b, Apply) and a.function == b.function:
            arguments = self._pairwise(a.arguments, b.arguments)
            return (
                Apply(a.function, a.dtype, arguments) if arguments and a.dtype == b.dtype else None
            )
        if isinstance(a, Piecewise) and isinstance(b, Piecewise) and a.tests == b.tests:
            arms = self._pairwise(a.parts[:2], b.parts[:2])
            return Piecewise(a.tests, arms[0], arms[1], a.usual) if arms else None
        return None

    def _pairwise(self, insides: Sequence[Expr], outsides: Sequence[Expr]) -> tuple[Expr, ...]:
        found = [*map(self, insides, outsides)]
        return () if None in found else tuple(filter(None, found))

    def _subscript(self, a: Affine, b: Affine) -> Affine | None:
        if a == b:
            return a
        gap = b - a
        is_steady = loop_vars_in([gap]).isdisjoint(self.steady)
        return (
            a + offset(self.tests, gap)
            if is_steady and all(map(is_offset, computed_in([gap])))
            else None
        )
