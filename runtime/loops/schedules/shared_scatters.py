"""Lets threads share a scatter, in two ways that leave every element as one thread would.

- A scatter of long rows is split by its target. Each thread reads all the indices, in order, and
  writes the rows that it owns.
- Integers may be added in any order. So each block counts in a private copy of a small target.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from tostatic.program.types import Packing
from tostatic.program.values import array_type
from ..access import collapse
from ..expressions import Expr, Leaf, LoopVar
from ..ir import Kernel, Mode
from .measures import Collapsed, at_most, formula, whole_length
from .reductions import within
from .tree import Body, Owned, Privatised, Schedule

_ROW_FOR_EACH = 32  # The elements of a row that pay for one more thread to read its index.
_SMALL_TARGET = 4096  # In elements. The copy lies on the stack.
_POINTS_FOR_EACH = 16  # The points of a block that pay for merging one element.


def is_shared_scatter(kernel: Kernel) -> bool:
    if not kernel.loop_vars or kernel.writes[0].mode is not Mode.SCATTER:
        return False
    is_ordered = len(kernel.writes) == 1 and kernel.is_ordered(kernel.loop_vars[0])
    return is_ordered and (_owned_axis(kernel) is not None or _counts(kernel))


def share_scatter(kernel: Kernel, loops: Sequence[Collapsed], innermost: Body) -> Schedule:
    (write,), (*outer, inner) = kernel.writes, loops
    if (axis := _owned_axis(kernel)) is not None:
        rows = (LoopVar(write.target.shape[axis]),)
        body = within(outer, (Owned(rows, Leaf(write.index[axis]), innermost),))
        most_threads = formula("floor_divide", whole_length(inner), _ROW_FOR_EACH)
        return Schedule((rows, *loops), body, formula("negative", most_threads))
    lengths: list[Expr] = [Leaf(length) for length in write.target.shape]
    size = reduce(partial(formula, "multiply"), lengths)
    points = formula("multiply", size, _POINTS_FOR_EACH)
    grain = formula("floor_divide", points, whole_length(inner)) if outer else points
    grain = formula("where", at_most(size, _SMALL_TARGET), formula("add", grain, 1), 0)
    body = (Privatised(loops[0], write.target, size, _SMALL_TARGET, within(outer, innermost)),)
    return Schedule(tuple(loops), body, grain)


def _owned_axis(kernel: Kernel) -> int | None:
    """An axis of the target that the indices choose along, if each chooses a whole row."""
    (write,), (*outer, inner) = kernel.writes, collapse(kernel)
    if not outer or kernel.is_innermost_ordered:
        return None
    chosen = (Leaf(write.index[axis]) for axis in array_type(write.target).order)
    return next(
        (
            axis
            for axis, index in zip(array_type(write.target).order, chosen, strict=True)
            if index.arrays and index.free and index.free.isdisjoint(inner)
        ),
        None,
    )


def _counts(kernel: Kernel) -> bool:
    (write,), type_ = kernel.writes, array_type(kernel.writes[0].target)
    is_dense = type_.packing == Packing.DENSE and type_.is_aligned
    adds = type_.dtype.kind in "iu" and write.function in ("add", "subtract")
    return is_dense and adds and write.target not in kernel.arrays
