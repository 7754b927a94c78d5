"""Tiling and register blocking of sums that keep their order, where the points share their loads.

In `c[i, j] += a[i, k] * b[k, j]`, a row of points shares `a[i, k]` and a column shares `b[k, j]`.
Both are packed into panels on the stack, whatever their strides. A few rows of vectors of totals
then stay in registers while they take their terms, each in the user's order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from tostatic.program.ops.exact import IN_ORDER
from ..access import collapse, is_strided
from ..expressions import Apply, Expr, Load, LoopVar, walk
from ..ir import Kernel, Mode
from .measures import Collapsed, at_most, formula, integer, whole_length
from .reductions import within
from .tree import Body, For, HoldTile, InDomain, Panel, Schedule, Store, Strips, TileShape, Versions

_JAMMED = 6  # Rows of two vectors. With what they load, they fit in 16 registers.
_GROUPS = 16  # Of such rows in a tile.
_WIDTH, _DEPTH = 64, 64  # A panel of doubles then fits in the first cache.
_FEW_TERMS = 400  # In all. So few are summed point by point.
_MOST_SUMS, _MOST_PANELS = 3, 4
_MOST_SHARED = 8  # In additions. With more at each point, loads are not what limits it.


def find_tile(kernel: Kernel) -> HoldTile | None:
    """How the kernel's sums can be blocked, if they can. The statement has no body yet."""
    sums = tuple(kernel.reductions)
    if (
        not 0 < len(sums) <= _MOST_SUMS
        or len(kernel.loop_vars) < 2
        or kernel.is_tiny
        or any(write.mode is not Mode.STORE for write in kernel.writes)
        or any(root.has_pieces for root in kernel.roots)
        or any(each.loop_vars != sums[0].loop_vars[:1] for each in sums)
        or any(each.dtype != sums[0].dtype or each.dtype.char not in "fdilq" for each in sums)
        or any(each.function != (IN_ORDER if each.dtype.kind == "f" else "add") for each in sums)
    ):
        return None
    *outer, columns = collapse(kernel)
    for rows in reversed(outer):
        panels = _panels([each.value for each in sums], rows[-1], columns[-1], *sums[0].loop_vars)
        if panels:
            jammed = _JAMMED // len(sums)
            shape = TileShape(_GROUPS * jammed, _WIDTH, _DEPTH // len(panels[1]), jammed)
            return HoldTile(rows, columns, sums, *panels, shape, kernel.domain, ())
    return None


def _panels(
    terms: Sequence[Expr], row: LoopVar, column: LoopVar, own: LoopVar
) -> tuple[tuple[Expr, ...], tuple[Panel, ...]] | None:
    """The largest parts of the terms that a row of points shares, and those that a column does."""
    shared = [expr for expr in walk(terms) if {row, column} <= expr.free]
    if not set(terms) <= set(shared) or not all(isinstance(expr, Apply) for expr in shared):
        return None
    parts = dict.fromkeys(part for expr in shared for part in expr.parts if part not in shared)
    of_columns = [part for part in parts if column in part.free]
    of_rows = [part for part in parts if column not in part.free and part.free & {row, own}]
    if (
        sum(expr.cost for expr in shared) > _MOST_SHARED
        or max(len(of_rows), len(of_columns)) > _MOST_PANELS
        or any(part.dtype.kind == "c" for part in parts)
    ):
        return None

    def is_across(part: Expr) -> bool:
        return any(isinstance(e, Load) and is_strided(e, column) for e in walk([part]))

    return tuple(of_rows), tuple(Panel(part, is_across(part)) for part in of_columns)


def schedule_tiles(kernel: Kernel, tile: HoldTile) -> Schedule:
    loops, (height, width, *_) = tuple(collapse(kernel)), tile.shape

    def in_domain(body: Body) -> Body:
        if kernel.domain is None:
            return body
        return (InDomain(tile.columns, kernel.domain, body),)

    stores = For(tile.rows, in_domain((For(tile.columns, (Store(kernel.stores),), True),)))
    body = in_domain((Strips(tile.columns, integer(width), (replace(tile, body=(stores,)),)),))
    others: list[Collapsed] = [loop for loop in loops[:-1] if loop != tile.rows]
    lengths = map(whole_length, (tile.rows, tile.columns, tile.sums[0].loop_vars))
    clipped = (formula("minimum", length, _FEW_TERMS + 1) for length in lengths)
    is_small = at_most(reduce(partial(formula, "multiply"), clipped), _FEW_TERMS)
    plain = For(tile.rows, in_domain((For(tile.columns, (Store(kernel.stores),)),)))
    tiled = Strips(tile.rows, integer(height), body)
    body = within(others, (Versions(is_small, (plain,), (tiled,)),))
    return Schedule(loops, body, integer(height // 2 if loops[0] == tile.rows else 1))
