"""Aligns the vectors in the interior of a peeled row, which begins in the middle of one.

A vector that straddles two cache lines costs two accesses. Points only move from one vector to
another, so no result depends on an address.
"""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ops.functions import FUNCTIONS
from ..access import steps_by_one
from ..expressions import Apply, Expr, Load, computed_in
from ..ir import Kernel, Mode
from .measures import Collapsed
from .tree import Body, Peeled

_LIGHT = 150  # In expressions. A longer body is bound by its arithmetic, and slow to compile.
_DIVISION = FUNCTIONS["divide"].cost


def align_interior(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """The ends are whole vectors that overlap the others, so a point may be computed twice."""
    points, *others = body
    if others or not isinstance(points, Peeled) or points.masked is not None:
        return body
    is_in_place = any(write.target in kernel.arrays for write in kernel.writes)
    if is_in_place or not _is_light(kernel, loop):
        return body
    return (replace(points, overlaps=kernel.writes[0]),)


def _is_light(kernel: Kernel, loop: Collapsed) -> bool:
    """Whether it does a little arithmetic on rows of one type of float, and only stores them."""
    dtype, var = kernel.writes[0].value.dtype, loop[-1]

    def suits(expr: Expr) -> bool:
        if isinstance(expr, Load) and any(var in part.free for part in expr.parts):
            return False
        if isinstance(expr, Load) and any(i.factor(var) for i in expr.index):
            return expr.dtype == dtype and steps_by_one(expr.array, expr.index, var)
        is_work = isinstance(expr, Apply) and var in expr.free
        return not is_work or (expr.cost <= _DIVISION and expr.dtype.char in (dtype.char, "?"))

    stores_rows = all(
        write.mode is Mode.STORE
        and write.value.dtype == dtype
        and steps_by_one(write.target, write.index, var)
        and not computed_in(write.index)
        for write in kernel.writes
    )
    is_short = len(kernel.expressions) <= _LIGHT and not kernel.reductions
    return dtype.char in "fd" and stores_rows and is_short and all(map(suits, kernel.expressions))
