"""Schedules one kernel for a CPU: its plain nest of loops, and the transforms on that, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tostatic.program.ir import Affine
from ..access import collapse
from ..ir import Kernel, Mode
from ..reducers import Reducer, reducers_of
from .alignment import align_interior
from .blocks import find_tile, schedule_tiles
from .boundaries import cut_into_segments, peel_boundary, select_offsets
from .fission import split_chains
from .held_reductions import hold_reductions, strip_reductions
from .idioms import copy_long_rows, count_flags, search
from .lane_totals import reduce_in_lanes
from .measures import Collapsed, integer
from .prefetch import prefetch_cold_rows
from .reductions import (
    Totals,
    compensate,
    constant_length,
    count_terms,
    long_sums,
    settling,
    stop_early,
    with_short_version,
    within,
)
from .scatters import stage_scatter
from .shared_scatters import is_shared_scatter, share_scatter
from .sparse import skip_unselected
from .threads import grain_of
from .tiles import tile_transpose
from .tree import (
    STRIP,
    Accumulate,
    Body,
    Count,
    For,
    InLanes,
    Pack,
    Peeled,
    Schedule,
    Store,
    Strips,
    Term,
    Total,
)
from .unswitch import unswitch_squares
from .vectors import hold_gathers, stage_records, widen_flags

Transform = Callable[[Kernel, Collapsed, Body], Body]  # From one form of the inner loop to another.

_OF_VECTOR_LOOP: Sequence[Transform] = (
    peel_boundary,
    align_interior,
    count_flags,
    stage_records,
    split_chains,
    widen_flags,
    hold_gathers,
    hold_reductions,
    skip_unselected,
    reduce_in_lanes,
    prefetch_cold_rows,
)
_OF_SCALAR_LOOP: Sequence[Transform] = (search, stage_scatter, hold_reductions)


def schedule_kernel(kernel: Kernel) -> Schedule:
    if tile := find_tile(kernel):
        return schedule_tiles(kernel, tile)
    loops = tuple(collapse(kernel))
    if not loops:
        return Schedule(loops, _point(kernel), integer(0))
    *outer, inner = loops
    body: Body
    if kernel.writes[0].mode is Mode.PACK:
        body = within(outer, (Pack(inner, kernel.writes),))
    elif kernel.is_inline:
        body = within(loops, _point(kernel))
    else:
        kernel = select_offsets(kernel)
        sums, totals = long_sums(_reducers(kernel), kernel.loop_vars), settled_totals(kernel)
        length = constant_length(inner) if outer else None  # Threads cut the outermost loop.
        body = copy_long_rows(kernel, inner, _innermost(kernel, inner, length, sums, totals))
        body = cut_into_segments(kernel, inner, body)
        if is_shared_scatter(kernel):
            return share_scatter(kernel, loops, body)
        body = compensate(sums, tile_transpose(kernel, loops, within(outer, body, totals)))
    body = body if kernel.is_inline else unswitch_squares(kernel, body)
    return Schedule(loops, body, grain_of(kernel, loops))


def settled_totals(kernel: Kernel) -> Totals:
    """The kernel's results, if it only reduces and may stop as soon as they are settled."""
    reducers = _reducers(kernel)
    return settling(reducers) if len(reducers) == len(kernel.writes) else ()


def _reducers(kernel: Kernel) -> dict[Total, Reducer]:
    totals = [write.target for write in kernel.writes if write.mode is Mode.REDUCE]
    return dict(zip(totals, reducers_of(kernel), strict=True))


def _point(kernel: Kernel) -> Body:
    position = Affine.of(kernel.loop_vars[-1]) if kernel.loop_vars else Affine(0)
    terms = tuple(Term(w.target, w.value, position) for w in kernel.writes if w.mode is Mode.REDUCE)
    return (Accumulate(terms),) * bool(terms) + (Store(kernel.stores),) * bool(kernel.stores)


def _innermost(
    kernel: Kernel, loop: Collapsed, length: int | None, sums: Totals, totals: Totals
) -> Body:
    reducers, point = reducers_of(kernel), _point(kernel)
    is_vector = not kernel.is_innermost_ordered and all(each.is_vectorised for each in reducers)
    body: Body = (For(loop, point, is_vector),)
    for transform in _OF_VECTOR_LOOP if is_vector else _OF_SCALAR_LOOP:
        body = transform(kernel, loop, body)
    holds_values = bool(strip_reductions(kernel)) or (
        is_vector and not isinstance(body[0], For | Peeled | Count | InLanes)
    )

    def version(is_short: bool) -> Body:
        if is_short:
            return count_terms(loop, sums, (For(loop, point),), is_short)
        found = count_terms(loop, sums, body, is_short=holds_values)
        found = (Strips(loop, integer(STRIP), found),) if holds_values else found
        searches = kernel.writes[0].finds_position  # A search stops by itself.
        return found if searches else stop_early(loop, length, totals, found)

    if reducers and is_vector and not (holds_values or isinstance(body[0], Peeled | InLanes)):
        return with_short_version(loop, length, [w.value for w in kernel.writes], version)
    return version(False)
