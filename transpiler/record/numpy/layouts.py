"""Where code looks at memory layout itself: `strides`, `flags` and `as_strided`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine
from tostatic.program.ops import Map, Reshape
from tostatic.program.types import Array, Packing, c_order
from tostatic.transpiler.library import intrinsics
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from ..values.dispatch import integer, items_of
from ..values.proxy import Proxy
from ..values.scalars import integers_of
from . import alignment, contiguity, shapes, views


@primitive(np.ndarray.strides)
def strides(array: SymArray, /) -> tuple[Any, ...]:
    """NumPy is free in the strides of short axes, so those have to be ruled out."""
    if not isinstance(array, SymArray):
        raise Declined
    rec, type_ = current(), array.type
    alignment.require_original(array.operand)
    if type_.packing != Packing.DENSE or not contiguity.is_certain(array.operand):
        contiguity.refuse_unknown_layout()
    long = rec.both(*(rec.at_least(size, 2) for size in array.shape))
    rec.speculate(long, ValueError, "the layout of an array with an axis shorter than 2 is used")
    faster = [type_.order[type_.order.index(axis) + 1 :] for axis in range(array.ndim)]
    counts = (integers.element_count(rec, [array.shape[k] for k in axes]) for axes in faster)
    return integers_of(count * array.dtype.itemsize for count in counts)


class SymFlags(Proxy):
    what = "`flags` object"
    _ORDERS = {"c_contiguous": "C", "contiguous": "C", "f_contiguous": "F", "fortran": "F"}

    def __init__(self, array: SymArray) -> None:
        self.array = array

    def getattr(self, name: str) -> bool:
        alignment.require_original(self.array.operand)
        if name == "writeable":
            return contiguity.is_writeable(self.array.operand)
        if name == "aligned" and self.array.type.is_aligned:
            return True
        if name not in self._ORDERS:
            raise Unsupported(f"an array's `flags.{name}` is not known while recording")
        found = contiguity.is_contiguous(self.array.operand, self._ORDERS[name])
        if found is None:
            strides(self.array)  # It rules out gaps and short axes, which leaves the wrong order.
        return bool(found)


@primitive(np.ndarray.flags)
def _flags(array: object, /) -> SymFlags:
    if not isinstance(array, SymArray):
        raise Declined
    return SymFlags(array)


@primitive(np.lib.stride_tricks.as_strided)
def as_strided(x: object, shape: object, strides: object, writeable: bool = True) -> SymArray:
    """For reading only, and within the array, which NumPy leaves to the caller."""
    if not isinstance(x, SymArray) or not x.type.c_contiguous:
        raise Declined
    alignment.require_original(x.operand)
    if not contiguity.is_certain(x.operand):
        contiguity.refuse_unknown_layout()
    rec, sizes, item = current(), shapes.shape_of(shape), Affine(x.dtype.itemsize)
    given = [integer(stride) for stride in items_of(strides)]
    steps = [integers.floor_divide(rec, stride, item) for stride in given]
    count, last = integers.element_count(rec, x.shape), 0
    for size, step in zip(integers_of(sizes), integers_of(steps), strict=True):
        last += (size - 1) * step
    whole = [rec.equal(step * item.constant, stride) for step, stride in zip(steps, given)]
    forwards = [rec.at_least(step, 0) for step in steps]
    inside = rec.both(*whole, *forwards, rec.at_least(count - 1, integer(last)))
    rec.speculate(inside, ValueError, "`as_strided` steps backwards, or outside its array")
    links = [(axis, 0, step) for axis, step in enumerate(steps)]
    view = views.view(rec.one(Reshape(), x.operand, count), sizes, links, read_only=True)
    is_writeable = writeable and contiguity.is_writeable(x.operand)
    return SymArray(contiguity.protect(view) if is_writeable else view)


@primitive(intrinsics.in_any_layout)
def in_any_layout(a: object) -> Any:
    if not isinstance(a, SymArray) or not a.ndim:
        return a
    type_ = Array(a.dtype, a.type.order, certain=False)
    return a if a.type == type_ else SymArray(current().one(Map("cast", type_), a.operand))


@primitive(intrinsics.in_order_of)
def in_order_of(a: SymArray, *models: SymArray) -> SymArray:
    certain = all(
        each.ndim < 2 or (each.type.certain and each.type.order == c_order(each.ndim))
        for each in models
    )
    type_ = Array(a.dtype, c_order(a.ndim), certain=certain or a.ndim < 2)
    return a if a.type == type_ else SymArray(current().one(Map("cast", type_), a.operand))


@primitive(intrinsics.stretched)
def stretched(a: SymArray, shape: object) -> SymArray:
    view = shapes.broadcast_to(a, shape)
    return (
        SymArray(contiguity.protect(view.operand)) if contiguity.is_writeable(a.operand) else view
    )


@primitive(intrinsics.may_be_read_only)
def may_be_read_only(a: SymArray) -> bool:
    return not a.type.writable
