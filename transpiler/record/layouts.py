"""Where code looks at memory layout itself: `strides`, `flags` and `as_strided`."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from ...program import integers
from ...program.ops import Reshape
from ...program.types import Packing
from ...program.values import Size
from . import containers, iteration, keys, shapes, views
from .context import current, give_up, primitive
from .symbols import SymArray, integers_of


def _require_plain_layout(array: SymArray) -> None:
    """NumPy is free in the strides of short axes, so those have to be ruled out."""
    rec, kind = current(), array.type
    if kind.packing != Packing.DENSE or not kind.certain:
        give_up("the memory layout of this array is not known", "make a `.copy()` of it first")
    long = rec.both(*(rec.at_least(size, 2) for size in array.shape))
    rec.assume(long, ValueError, "the layout of an array with an axis shorter than 2 is used")


def strides(array: SymArray) -> tuple[Any, ...]:
    _require_plain_layout(array)
    faster = [array.type.order[array.type.order.index(axis) + 1 :] for axis in range(array.ndim)]
    counts = (integers.element_count(current(), [array.shape[k] for k in axes]) for axes in faster)
    return integers_of(count * array.dtype.itemsize for count in counts)


def flags(array: SymArray) -> Any:
    _require_plain_layout(array)
    forward = tuple(range(array.ndim))

    def flag(name: str) -> bool:
        known = {"c_contiguous": forward, "contiguous": forward, "f_contiguous": forward[::-1]}
        if name not in (*known, "writeable"):
            give_up(f"an array's `flags.{name}` is not known while recording")
        return array.type.order == known[name] if name in known else array.type.writable

    found = containers.Instance(SimpleNamespace)
    found.tie("", flag, lambda *_: give_up("an array's flags are set"))
    return found


@primitive(np.lib.stride_tricks.as_strided)
def as_strided(x: Any, shape: Any, strides: Any, writeable: bool = True) -> SymArray:
    """For reading only, and within the array, which NumPy leaves to the caller."""
    if not isinstance(x, SymArray) or not x.type.c_contiguous:
        raise NotImplementedError
    rec, sizes, item = current(), shapes.shape_of(shape), Size(x.dtype.itemsize)
    given = [keys.integer(stride) for stride in iteration.items_of(strides)]
    steps = [integers.floor_divide(rec, stride, item) for stride in given]
    count, last = integers.element_count(rec, x.shape), 0
    for size, step in zip(integers_of(sizes), integers_of(steps), strict=True):
        last += (size - 1) * step
    whole = [rec.equal(step * item.constant, stride) for step, stride in zip(steps, given)]
    forwards = [rec.at_least(step, 0) for step in steps]
    inside = rec.both(*whole, *forwards, rec.at_least(count - 1, keys.integer(last)))
    rec.assume(inside, ValueError, "`as_strided` steps backwards, or outside its array")
    links = [(axis, 0, step) for axis, step in enumerate(steps)]
    flat = rec.one(Reshape(), x.operand, count)  # A write through a read-only reshape gives up.
    return SymArray(views.view(flat, sizes, links, read_only=True))
