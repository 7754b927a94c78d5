"""A light reduction along a row keeps one total for each lane of a vector.

A compiler would do that too, but it finishes the row with scalar code and then combines the lanes
one after another, which takes longer than a row of a hundred terms.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..access import is_row
from ..expressions import Apply, Expr, Leaf, Load, LoopVar, walk
from ..ir import Kernel
from ..reducers import Reducer, reducers_of
from .measures import Collapsed
from .tree import Accumulate, Body, For, InLanes

WIDEST_VECTOR = 64  # In bytes.
_KERNEL_LANES = 16  # Two vectors of doubles, so that one need not wait for the other.
_LIGHT = 24  # In additions.


def lanes_for(var: LoopVar, values: Iterable[Expr], reducers: Iterable[Reducer]) -> int | None:
    """How many lanes suit reductions along one loop, if their work fills whole vectors."""
    varying = [expr for expr in walk(values) if var in expr.free]
    numbers = [e for e in varying if isinstance(e, Load) or e.dtype.kind != "b"]
    if (
        all(each.is_vectorised and each.dtype.kind in "iuf" for each in reducers)
        and all(isinstance(expr, Apply | Leaf | Load) for expr in varying)
        and all(is_row(expr, var) for expr in varying if isinstance(expr, Load))
        and all(expr.dtype.kind in "iuf" and expr.dtype.itemsize >= 4 for expr in numbers)
        and 0 < sum(expr.cost for expr in varying) <= _LIGHT
    ):
        return WIDEST_VECTOR // min(expr.dtype.itemsize for expr in numbers)
    return None


def reduce_in_lanes(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """The same for a kernel that only sums one row, as a dot product in a recurrence does.

    Its last terms may just have been stored. A vector load would wait until they reach the cache.
    """
    match body:
        case (For(_, (Accumulate(terms),)),) if loop == kernel.loop_vars:
            values, reducers = [term.value for term in terms], reducers_of(kernel)
            is_sum = [each.function for each in reducers] == ["add"]  # Others are slower so.
            if is_sum and lanes_for(loop[-1], values, reducers):
                return (InLanes(loop, terms, _KERNEL_LANES, ends_in_scalars=True),)
    return body
