"""Transforms that let a C compiler vectorise a kernel's innermost loop, or do it better."""

from __future__ import annotations

import numpy as np

from tostatic.program.ir import Operand, Shape
from tostatic.program.types import Packing
from tostatic.program.values import array_type
from ..access import is_compute_bound
from ..expressions import Expr, Load, LoopVar, computed_in, walk
from ..ir import Kernel, Mode
from .measures import Collapsed, integer
from .tree import Body, HoldValues, Staged, Strips

_UNORDERED = (Mode.STORE, Mode.REDUCE)
# In words of 4 bytes, of all the values that one point computes: in one loop, and in one of rows.
_LONG_BODY, _LONG_IN_ROWS = 64, 16
_FEW_RECORDS, _MOST_FIELDS = 64, 64  # So many fit the first cache.
_MOST_FLAGS = 16  # Each takes an array on the stack.


def stage_records(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Give heavy work on the columns of an array such as `f[y, x, 9]` a row for each column.

    A compiler has shuffles only for the shortest records. For others it fills each vector lane by
    lane, in the midst of the arithmetic, and runs out of registers for the addresses.
    """
    if not is_compute_bound(kernel) or any(w.mode not in _UNORDERED for w in kernel.writes):
        return body
    var, unconditional = loop[-1], walk(kernel.roots, arms=0)
    loads = [e for e in unconditional if isinstance(e, Load) and _is_field(e.array, e.index, var)]
    stores = tuple(write for write in kernel.stores if _is_field(write.target, write.index, var))
    if not 1 < len(loads) + len(stores) <= _MOST_FIELDS:
        return body
    staged = Staged(loop, tuple(loads), stores, None, body, _FEW_RECORDS)
    return (Strips(loop, integer(_FEW_RECORDS), (staged,)),)


def _is_field(array: Operand, index: Shape, var: LoopVar) -> bool:
    """Whether the loop steps from record to record, by a constant that suits no shuffle."""
    type_ = array_type(array)
    if type_.packing != Packing.DENSE or type_.dtype.char not in "fd" or computed_in(index):
        return False
    step, stride = 0, 1
    for axis in reversed(type_.order):
        step += index[axis].factor(var) * stride
        if step:
            return abs(step) > 4 and abs(step).bit_count() > 1
        if (length := array.shape[axis].resolved().known) is None:
            break
        stride *= length
    return False


def hold_gathers(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Make gathers of elements narrower than their indices first, if much work on them follows.

    A compiler that cannot vectorise such a load gives up on the whole loop.
    """
    found: list[Expr] = [
        load
        for load in walk(kernel.roots, arms=0)
        if isinstance(load, Load)
        and load.dtype.itemsize < 8
        and load.free.issubset(kernel.loop_vars)
        and any(index.arrays and loop[-1] in index.free for index in load.parts)
    ]
    if not found:
        return body
    work = sum(expr.cost for expr in set(kernel.expressions).difference(walk(found)))
    return (HoldValues(loop, tuple(found), False), *body) if work >= 4 * len(found) + 4 else body


def widen_flags(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """Keep the loads and stores of booleans out of a long body that works on wide numbers.

    A compiler fills a whole vector with the narrowest type, so for one of bytes it writes the work
    on doubles eight times. That takes it long, and leaves too few registers. And at the end of
    each row, up to 31 points would be left to scalar code.
    """
    stores = tuple(write for write in kernel.stores if write.value.dtype.kind == "b")
    if not stores and not any(load.dtype.kind == "b" for load in kernel.loads):
        return body
    var, nest = loop[-1], kernel.loop_vars
    varying = [e for e in walk(kernel.roots, arms=0) if var in e.free and e.free.issubset(nest)]
    words = sum(expr.dtype.itemsize // 4 for expr in varying)
    least = _LONG_BODY if loop == nest else _LONG_IN_ROWS
    if words < least or any(w.mode not in _UNORDERED for w in kernel.writes):
        return body
    loads = tuple(e for e in varying if isinstance(e, Load) and e.dtype.kind == "b")
    if not 0 < len(loads) + len(stores) <= _MOST_FLAGS:
        return body
    wide = np.dtype(np.int64 if any(e.dtype.itemsize > 4 for e in kernel.loads) else np.int32)
    return (Staged(loop, loads, stores, wide, body),)
