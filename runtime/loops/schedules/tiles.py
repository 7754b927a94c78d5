"""Tiling of a kernel that reads an array across its rows, as a transpose does."""

from __future__ import annotations

from collections.abc import Sequence

from tostatic.program.values import array_type
from ..access import is_strided
from ..expressions import Load, LoopVar
from ..ir import Kernel, Mode
from .measures import Collapsed, Stride, at_most, formula
from .reductions import constant_length
from .tree import Body, Strips

_TILE, _NARROW_TILE = 128, 32  # The columns of a transpose that are written together.


def tile_transpose(kernel: Kernel, loops: Sequence[Collapsed], body: Body) -> Body:
    """Strip-mine the inner loop, outside all other loops.

    The lines of the rows in one tile then stay in the cache until the next pass uses more of
    them. Rows that are a multiple of 1 KiB apart compete for a few sets, so fewer fit.
    """
    if len(loops) < 2 or (load := transposed_load(kernel, loops[-2][-1], loops[-1][-1])) is None:
        return body
    inner, size = loops[-1], load.dtype.itemsize
    if (length := constant_length(inner)) is not None and length <= _NARROW_TILE:
        return body
    competes = at_most(formula("remainder", Stride(load, inner[-1]), 1024 // size), 0)
    return (Strips(inner, formula("where", competes, max(_NARROW_TILE, 64 // size), _TILE), body),)


def transposed_load(kernel: Kernel, outer: LoopVar, inner: LoopVar) -> Load | None:
    """A load that steps across rows in the inner loop, and also moves with the outer one."""
    if kernel.reductions or any(write.mode is not Mode.STORE for write in kernel.writes):
        return None
    for load in kernel.loads:
        is_across = is_strided(load, inner) and any(i.factor(inner) for i in load.index)
        if is_across and outer in load.free and array_type(load.array).is_aligned:
            return load
    return None
