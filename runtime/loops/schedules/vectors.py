"""Transforms that let a C compiler vectorise a kernel's innermost loop, or do it better."""

from __future__ import annotations

import numpy as np

from ..expressions import Expr, Load, walk
from ..ir import Kernel, Mode
from .measures import Collapsed
from .tree import Body, HoldValues, Widened

_LONG_BODY = 64  # In words of 4 bytes, of all the values that one point computes.
_MOST_FLAGS = 16  # Each takes an array on the stack.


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
    on doubles eight times. That takes it long, and leaves too few registers.
    """
    stores = tuple(write for write in kernel.stores if write.value.dtype.kind == "b")
    if not stores and not any(load.dtype.kind == "b" for load in kernel.loads):
        return body
    var, nest = loop[-1], kernel.loop_vars
    varying = [e for e in walk(kernel.roots, arms=0) if var in e.free and e.free.issubset(nest)]
    words = sum(expr.dtype.itemsize // 4 for expr in varying)
    if words < _LONG_BODY or any(w.mode not in (Mode.STORE, Mode.REDUCE) for w in kernel.writes):
        return body
    loads = tuple(e for e in varying if isinstance(e, Load) and e.dtype.kind == "b")
    if not 0 < len(loads) + len(stores) <= _MOST_FLAGS:
        return body
    wide = np.dtype(np.int64 if any(e.dtype.itemsize > 4 for e in kernel.loads) else np.int32)
    return (Widened(loop, loads, stores, wide, body),)
