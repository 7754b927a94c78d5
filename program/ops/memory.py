"""Allocation, and the ops that give a view of an array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..derivatives import Linear, Shadows
from ..ir import Affine, Effects, Operand, Spec
from ..types import Array, DType, Packing, c_order
from ..values import array_type

T = TypeVar("T")


def allocate(xp: Any, type_: Array, shape: Sequence[int]) -> Any:
    """An uninitialised array with the axis order of `type_`."""
    array = xp.empty([shape[axis] for axis in type_.order], type_.dtype)
    if type_.c_contiguous:
        return array
    return array.transpose([type_.order.index(axis) for axis in range(type_.ndim)])


class Empty(Linear):
    """A new, uninitialised array. Its operands are its sizes."""

    name = "empty"
    result: Array

    def infer(self, *shape: Affine) -> Sequence[Spec]:
        assert len(shape) == self.result.ndim and self.result.packing == Packing.DENSE
        return [Spec(self.result, shape)]

    def run(self, xp: Any, *shape: int) -> Sequence[Any]:
        return [allocate(xp, self.result, shape)]

    def adjoint(self, d: Shadows, *shape: Affine) -> None:
        """Nothing was read."""


class Window(NamedTuple, Generic[T]):
    """The operands of a `View` after the base."""

    shape: Sequence[T]  # One for each axis of the view.
    steps: Sequence[T]  # One for each link.
    starts: Sequence[T]  # One for each axis of the base.


class View(Linear):
    """An affine window on an array: a basic key, a transpose, a broadcast, a diagonal.

    Each link `(axis, base_axis)` has a step: the position along `base_axis` is its start plus
    `step * position[axis]`, summed over its links. An axis with no link repeats the elements.
    The starts of a view with no elements need not lie inside the base.
    """

    name = "view"
    syntax = "view {0}[{links}]"
    ndim: int
    links: tuple[tuple[int, int], ...]
    read_only: bool = False

    @staticmethod
    def slicing(ndim: int, read_only: bool = False) -> View:
        """The view that takes a slice along every axis."""
        return View(ndim, tuple((axis, axis) for axis in range(ndim)), read_only)

    def window(self, operands: Sequence[T]) -> Window[T]:
        middle = self.ndim + len(self.links)
        return Window(operands[: self.ndim], operands[self.ndim : middle], operands[middle:])

    def infer(self, base: Operand, *operands: Affine) -> Sequence[Spec]:
        """The view's axes keep the order in memory of the base axes that they are linked to.

        It is `plain` if the links pair axes one to one, so neither a diagonal nor a broadcast.
        """
        type_, window = array_type(base), self.window(operands)
        assert len(window.starts) == type_.ndim
        linked = {axis: type_.order.index(base_axis) for axis, base_axis in self.links}
        by_speed = iter(sorted(linked, key=linked.__getitem__))
        order = tuple(next(by_speed) if axis in linked else axis for axis in range(self.ndim))
        plain = len(linked) == len(set(linked.values())) == len(self.links) and all(
            window.shape[axis].same(1) for axis in order if axis not in linked
        )
        packing = self._packing(base, window, order) if plain else Packing.STRIDED
        packing = packing if type_.is_aligned else Packing.UNALIGNED
        writable = type_.writable and not self.read_only
        # A broadcast, which is read-only, has a step of 0 where the base proves to be short.
        may_repeat = self.read_only and any(step.known is None for step in window.steps)
        certain = type_.certain and plain and not may_repeat
        result = Array(type_.dtype, order, packing, writable, certain)
        return [Spec(result, tuple(window.shape))]

    def _packing(self, base: Operand, window: Window[Affine], order: Sequence[int]) -> Packing:
        """A view is dense if it takes the base's fastest axes whole, but for the slowest one."""
        type_ = array_type(base)
        unit = {b: a for (a, b), s in zip(self.links, window.steps, strict=True) if s.same(1)}
        fastest = type_.order[type_.ndim - len(self.links) :]
        if not self.links or (
            type_.packing == Packing.DENSE
            and all(axis in unit for axis in fastest)
            and all(window.shape[unit[axis]].same(base.shape[axis]) for axis in fastest[1:])
        ):
            return Packing.DENSE
        contiguous_rows = type_.packing >= Packing.UNIT and unit.get(type_.order[-1]) == order[-1]
        return Packing.UNIT if contiguous_rows else Packing.STRIDED

    def effects(self, base: Operand, *operands: Affine) -> Effects:
        return Effects(shares=[base])

    def run(self, xp: Any, base: Any, *arguments: int) -> Sequence[Any]:
        shape, steps, starts = self.window(arguments)
        strides = [0] * self.ndim
        for (axis, base_axis), step in zip(self.links, steps, strict=True):
            stride = step * base.strides[base_axis]
            if shape[axis] <= 1:  # It may be huge. Only its sign can matter, to NumPy's rounding.
                stride = -base.itemsize if stride < 0 else base.itemsize
            strides[axis] += stride
        corner = base[(*(slice(start, None) for start in starts), ...)]
        view = xp.lib.stride_tricks.as_strided(corner, shape, strides)
        if self.read_only and hasattr(view, "setflags"):  # CuPy has no read-only arrays.
            view.setflags(write=False)
        return [view]


class Reshape(Linear):
    """The same elements, in C order, under another shape of the same size.

    Like NumPy's, it is a view if the strides allow and a copy if not. With `ravel` it is a view
    only of a C-contiguous array. The result has the writability of the base in its type, since it
    may be a view; Python still gets a copy as a writeable array.
    """

    name = "reshape"
    ravel: bool = False

    def infer(self, base: Operand, *shape: Affine) -> Sequence[Spec]:
        type_ = array_type(base)
        assert type_.is_aligned  # The bytes of any other array are reshaped; see `Bitcast`.
        packing = Packing.DENSE if self.ravel or type_.c_contiguous else Packing.STRIDED
        in_order = self.ravel or len(shape) < 2 or type_.order == c_order(type_.ndim)
        result = replace(type_, order=c_order(len(shape)), packing=packing)
        return [Spec(replace(result, certain=type_.certain and in_order), shape)]

    def effects(self, base: Operand, *shape: Affine) -> Effects:
        return Effects(reads=[] if array_type(base).c_contiguous else [base], shares=[base])

    def run(self, xp: Any, base: Any, *shape: int) -> Sequence[Any]:
        copies = self.ravel and not base.flags.c_contiguous  # CuPy's own `ravel` may not.
        return [(base.copy() if copies else base).reshape(shape)]

    def adjoint(self, d: Shadows, base: Operand, *shape: Affine) -> None:
        """Right for a copy, and for a view too, whose cotangent is taken and then put back."""
        flowing = d.spread(d.take(d.results[0]), d.shape(d.results[0]))
        d.add(base, d.one(Reshape(ravel=True), flowing, *d.shape(base)))


class Reinterpret(Linear):
    """The bytes from `offset` on of each element, seen as `dtype`: `.view`, `.real`, `.imag`."""

    name = "reinterpret"
    syntax = "reinterpret {0} from byte {offset}"
    dtype: DType
    offset: int = 0

    def infer(self, base: Operand) -> Sequence[Spec]:
        type_ = array_type(base)
        whole = self.dtype.itemsize == type_.dtype.itemsize
        assert (whole and not self.offset) or (
            type_.dtype.kind == "c"
            and (self.dtype.kind, 2 * self.dtype.itemsize) == ("f", type_.dtype.itemsize)
            and self.offset in (0, self.dtype.itemsize)
        )
        packing = type_.packing if whole or not type_.ndim else min(type_.packing, Packing.STRIDED)
        return [Spec(replace(type_, dtype=self.dtype, packing=packing), base.shape)]

    def effects(self, base: Operand) -> Effects:
        return Effects(shares=[base])

    def run(self, xp: Any, base: Any) -> Sequence[Any]:
        if self.dtype.itemsize == base.itemsize:
            return [base.view(self.dtype)]
        return [base.imag if self.offset else base.real]


class Bitcast(Linear):
    """The bytes along the last axis, which has no gaps, seen as `length` elements of `dtype`.

    It is `aligned` if the new elements are known to lie at whole multiples of their size.
    """

    name = "bitcast"
    syntax = "bitcast {0} to {1}"
    dtype: DType
    aligned: bool = True

    def infer(self, base: Operand, length: Affine) -> Sequence[Spec]:
        type_, last = array_type(base), len(base.shape) - 1
        order = (*(axis for axis in type_.order if axis != last), last)
        packing = max(type_.packing, Packing.UNIT) if self.aligned else Packing.UNALIGNED
        result = replace(type_, dtype=self.dtype, order=order, packing=packing)
        return [Spec(result, (*base.shape[:-1], length))]

    def effects(self, base: Operand, length: Affine) -> Effects:
        return Effects(shares=[base])

    def run(self, xp: Any, base: Any, length: int) -> Sequence[Any]:
        return [base.view(np.uint8).view(self.dtype)]
