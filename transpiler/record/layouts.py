"""Where code looks at memory layout itself: `strides`, `flags` and `as_strided`."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine
from tostatic.program.ops import Map, Reshape
from tostatic.program.types import Array, Packing, c_order
from ..library import intrinsics
from . import alignment, containers, contiguity, iteration, keys, shapes, views
from .context import current, give_up, primitive
from .symbols import SymArray, integers_of


def strides(array: SymArray) -> tuple[Any, ...]:
    """NumPy is free in the strides of short axes, so those have to be ruled out."""
    rec, kind = current(), array.type
    alignment.require_original(array.operand)
    if kind.packing != Packing.DENSE or not contiguity.is_certain(array.operand):
        contiguity.refuse_unknown_layout()
    long = rec.both(*(rec.at_least(size, 2) for size in array.shape))
    rec.speculate(long, ValueError, "the layout of an array with an axis shorter than 2 is used")
    faster = [kind.order[kind.order.index(axis) + 1 :] for axis in range(array.ndim)]
    counts = (integers.element_count(rec, [array.shape[k] for k in axes]) for axes in faster)
    return integers_of(count * array.dtype.itemsize for count in counts)


def _has_flag(array: SymArray, order: str) -> bool:
    found = contiguity.is_contiguous(array.operand, order)
    if found is None:
        strides(array)  # It rules out gaps and short axes, which leaves the wrong order.
    return bool(found)


def flags(array: SymArray) -> Any:
    orders = {"c_contiguous": "C", "contiguous": "C", "f_contiguous": "F", "fortran": "F"}

    def flag(name: str) -> bool:
        alignment.require_original(array.operand)
        if name == "writeable":
            return contiguity.is_writeable(array.operand)
        if name not in orders:
            give_up(f"an array's `flags.{name}` is not known while recording")
        return _has_flag(array, orders[name])

    found = containers.Instance(SimpleNamespace)
    found.tie("", flag, lambda *_: give_up("an array's flags are set"))
    return found


@primitive(np.lib.stride_tricks.as_strided)
def as_strided(x: Any, shape: Any, strides: Any, writeable: bool = True) -> SymArray:
    """For reading only, and within the array, which NumPy leaves to the caller."""
    if not isinstance(x, SymArray) or not x.type.c_contiguous:
        raise NotImplementedError
    alignment.require_original(x.operand)
    if not contiguity.is_certain(x.operand):
        contiguity.refuse_unknown_layout()
    rec, sizes, item = current(), shapes.shape_of(shape), Affine(x.dtype.itemsize)
    given = [keys.integer(stride) for stride in iteration.items_of(strides)]
    steps = [integers.floor_divide(rec, stride, item) for stride in given]
    count, last = integers.element_count(rec, x.shape), 0
    for size, step in zip(integers_of(sizes), integers_of(steps), strict=True):
        last += (size - 1) * step
    whole = [rec.equal(step * item.constant, stride) for step, stride in zip(steps, given)]
    forwards = [rec.at_least(step, 0) for step in steps]
    inside = rec.both(*whole, *forwards, rec.at_least(count - 1, keys.integer(last)))
    rec.speculate(inside, ValueError, "`as_strided` steps backwards, or outside its array")
    links = [(axis, 0, step) for axis, step in enumerate(steps)]
    view = views.view(rec.one(Reshape(), x.operand, count), sizes, links, read_only=True)
    is_writeable = writeable and contiguity.is_writeable(x.operand)
    return SymArray(contiguity.protect(view) if is_writeable else view)


@primitive(intrinsics.in_any_layout)
def in_any_layout(a: Any) -> Any:
    if not isinstance(a, SymArray) or not a.ndim:
        return a
    kind = Array(a.dtype, a.type.order, certain=False)
    return SymArray(current().one(Map("cast", kind), a.operand))


@primitive(intrinsics.in_order_of)
def in_order_of(a: SymArray, *models: SymArray) -> SymArray:
    certain = all(
        each.ndim < 2 or (each.type.certain and each.type.order == c_order(each.ndim))
        for each in models
    )
    kind = Array(a.dtype, c_order(a.ndim), certain=certain or a.ndim < 2)
    return a if a.type == kind else SymArray(current().one(Map("cast", kind), a.operand))


@primitive(intrinsics.stretched)
def stretched(a: SymArray, shape: Any) -> SymArray:
    view = shapes.broadcast_to(a, shape)
    return (
        SymArray(contiguity.protect(view.operand)) if contiguity.is_writeable(a.operand) else view
    )


@primitive(intrinsics.may_be_read_only)
def may_be_read_only(a: SymArray) -> bool:
    return not a.type.writable
