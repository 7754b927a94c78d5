"""Speeds up a scatter, whose writes must be made one after another, in NumPy's order."""

from __future__ import annotations

from tostatic.program.values import array_type
from ..access import is_strided
from ..expressions import Apply, Expr, Load, LoopVar, walk
from ..ir import Kernel, Mode
from .measures import Collapsed, integer
from .tree import Batches, Body, For, HoldValues, Strips

_BATCH = 4
_SHORT_STRIP = 128  # Short enough for one strip's writes to overlap with the next one's arithmetic.
_SLOW, _MUCH = 5, 10  # In additions: one operation, as a division is; and all of an expression.
_MOST_HELD = 12


def stage_scatter(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Compute costly indices and values in vectors, a strip at a time, and then make the writes."""
    (write, *others), (points,) = kernel.writes, body
    if write.mode is not Mode.SCATTER or kernel.reductions or not isinstance(points, For):
        return body
    is_plain = array_type(write.target).is_aligned and write.value.dtype.char not in "eFD"
    if write.function and is_plain and not others:
        body = (Batches(loop, kernel.writes, _BATCH),)
    held = tuple(root for root in dict.fromkeys(kernel.roots) if _gains_by_vectors(root, loop[-1]))
    if not 0 < len(held) <= _MOST_HELD:
        return body
    return (Strips(loop, integer(_SHORT_STRIP), (HoldValues(loop, held, is_vector=True), *body)),)


def _gains_by_vectors(root: Expr, var: LoopVar) -> bool:
    """Lanes that are loaded one by one pay only for a slow operation."""
    varying = [expr for expr in walk([root]) if var in expr.free]
    costs = [expr.cost for expr in varying if isinstance(expr, Apply)]
    in_rows = not any(isinstance(expr, Load) and is_strided(expr, var) for expr in varying)
    return max(costs, default=0) >= _SLOW or (in_rows and sum(costs) >= _MUCH)
