"""Aligns the vectors in the interior of a peeled row, which begins in the middle of one.

A vector that straddles two cache lines costs two accesses. Points only move from one vector to
another, so no result depends on an address.
"""

from __future__ import annotations

from dataclasses import replace

from tostatic.program.ops.functions import FUNCTIONS
from ..expressions import computed_in
from ..ir import Kernel
from .boundaries import is_row_arithmetic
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
    is_light = len(kernel.expressions) <= _LIGHT and is_row_arithmetic(kernel, loop[-1], _DIVISION)
    if is_in_place or not is_light or computed_in(kernel.writes[0].index):
        return body
    return (replace(points, overlaps=kernel.writes[0]),)
