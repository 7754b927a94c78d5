"""Ops that combine elements along axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..derivatives import Derivatives, Linear, Shadows, Tangents
from ..ir import Affine, Op, Operand, Spec
from ..loops import Loops
from ..types import INT, Array, DType, Scalar, c_order
from ..values import array_type, constant, dtype_of

_IDENTITIES = {"add": 0, "multiply": 1, "logical_and": 1, "logical_or": 0, "logical_xor": 0}
_IDENTITIES |= {"bitwise_and": -1, "bitwise_or": 0, "bitwise_xor": 0}
_EXTREMES = ("minimum", "maximum", "fmin", "fmax")
REDUCTIONS = frozenset([*_IDENTITIES, *_EXTREMES])
IDEMPOTENT = REDUCTIONS - {"add", "multiply", "logical_xor", "bitwise_xor"}  # f(x, x) is x.


def identity(function: str, dtype: DType) -> Any:
    """The identity element of one of `REDUCTIONS`. A sum starts from +0.0, as NumPy's does."""
    if function in _IDENTITIES:
        return np.array(_IDENTITIES[function]).astype(dtype)[()]
    if dtype.kind == "f":
        low, high = (np.nan, np.nan) if function in ("fmin", "fmax") else (-np.inf, np.inf)
    else:
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (0, 1)
    return dtype.type(high if function in ("minimum", "fmin") else low)


def _without(array: Operand, axes: Sequence[int], dtype: DType) -> Spec:
    """The result of reducing `axes` away, with the other axes in their old order in memory."""
    type_ = array_type(array)
    assert all(0 <= axis < type_.ndim for axis in axes)
    kept = [axis for axis in range(type_.ndim) if axis not in axes]
    if not kept:
        return Spec(Scalar(dtype))
    order = tuple(kept.index(axis) for axis in type_.order if axis in kept)
    result = Array(dtype, order, certain=type_.certain or len(kept) == 1)
    return Spec(result, tuple(array.shape[axis] for axis in kept))


def _laid_out(result: Any, order: Sequence[int]) -> Any:
    """A dense copy whose axes, from the slowest to the fastest, are in that order."""
    inverse = [list(order).index(axis) for axis in range(len(order))]
    return result.transpose(order).copy().transpose(inverse)


class Reduce(Op):
    """Combine `initial` and the elements along `axes`, in any order, by one of `REDUCTIONS`.

    With no axis left it gives a scalar. `order` is the axis order of an array result.
    """

    name = "reduce"
    syntax = "reduce {function} {0} over {axes} from {1}"
    function: str
    axes: tuple[int, ...]
    order: tuple[int, ...]

    @staticmethod
    def of(function: str, array: Operand, axes: Sequence[int]) -> Reduce:
        """The reduction whose result keeps the operand's axis order, as NumPy's does."""
        type_ = _without(array, axes, dtype_of(array)).type
        order = type_.order if isinstance(type_, Array) else ()
        return Reduce(function, tuple(sorted(axes)), order)

    def infer(self, array: Operand, initial: Operand) -> Sequence[Spec]:
        assert self.function in REDUCTIONS and initial.type == Scalar(dtype_of(array))
        type_, shape = _without(array, self.axes, dtype_of(array))
        result = replace(type_, order=self.order) if isinstance(type_, Array) else type_
        return [Spec(result, shape)]

    def run(self, xp: Any, array: Any, initial: Any) -> Sequence[Any]:
        result = getattr(xp, self.function).reduce(array, self.axes, array.dtype, initial=initial)
        return [_laid_out(result, self.order) if self.order else result]

    def lower(self, loops: Loops, array: Operand, initial: Operand) -> None:
        at = loops.over(array.shape)
        reduced = [at[axis] for axis in array_type(array).order if axis in self.axes]
        total = loops.reduce(self.function, reduced, loops.load(array, at), loops.load(initial, ()))
        loops.store(loops.results[0], [i for i in at if i not in reduced], total)

    def tangent(self, d: Tangents, array: Operand, initial: Operand) -> Sequence[Operand]:
        """For sums and extremes, as `adjoint` is. A product is spelt out as loops."""
        if self.function == "add":
            return d.mirror()
        hits, initial_hits, count = self._ties(d, array, initial)
        total = d.sum(d.map("where", hits, d.tangent(array), 0), self.axes)
        total = d.map("add", total, d.map("where", initial_hits, d.tangent(initial), 0))
        return [d.map("divide", total, count)]

    def adjoint(self, d: Shadows, array: Operand, initial: Operand) -> None:
        flowing = to_initial = d.cotangent(d.results[0])
        if self.function == "add":
            d.add(array, d.spread(flowing, d.shape(array), self.axes) if flowing.shape else flowing)
        else:
            hits, initial_hits, count = self._ties(d, array, initial)
            share = d.map("divide", flowing, count)
            d.add(array, d.map("where", hits, d.spread(share, hits.shape, self.axes), 0))
            to_initial = d.map("where", initial_hits, share, 0)
        if d.active(initial):
            d.add(initial, d.sum(d.spread(to_initial, d.shape(d.results[0]))))

    def _ties(self, d: Derivatives, array: Operand, initial: Operand) -> tuple[Operand, ...]:
        """Where the elements and `initial` equal the extreme, and how many share it."""
        extreme, dtype = d.value(d.results[0]), dtype_of(array)
        hits = d.map("equal", d.value(array), d.spread(extreme, d.shape(array), self.axes))
        initial_hits = d.map("equal", d.value(initial), extreme)
        ones = [d.map("where", each, constant(1, dtype), 0) for each in (hits, initial_hits)]
        count = d.map("add", d.sum(ones[0], self.axes), ones[1])
        return hits, initial_hits, d.map("maximum", count, 1)


class ArgReduce(Op):
    """The first position of the least or greatest element, or of a NaN, along the last axis.

    That axis is not empty. With no other axis it gives a scalar.
    """

    name = "arg_reduce"
    syntax = "arg_reduce {function} {0}"
    function: str  # "argmin" or "argmax"

    def infer(self, array: Operand) -> Sequence[Spec]:
        assert self.function in ("argmin", "argmax") and dtype_of(array).kind != "c"
        shape = array.shape[:-1]
        return [Spec(Array(INT.dtype, c_order(len(shape))) if shape else INT, shape)]

    def run(self, xp: Any, array: Any) -> Sequence[Any]:
        result = getattr(xp, self.function)(array, axis=-1)
        return [result.copy() if array.ndim > 1 else int(result)]

    def lower(self, loops: Loops, array: Operand) -> None:
        at = loops.over(array.shape)
        element, first = loops.load(array, at), loops.load(Affine(0), ())
        loops.store(loops.results[0], at[:-1], loops.reduce(self.function, at[-1:], element, first))


class Scan(Linear):
    """`function.accumulate` along `axis`, strictly in order."""

    name = "scan"
    syntax = "scan {function} {0} along {axis}"
    function: str
    axis: int
    order: tuple[int, ...]

    def infer(self, array: Operand) -> Sequence[Spec]:
        type_ = array_type(array)
        assert 0 <= self.axis < type_.ndim == len(self.order)
        return [Spec(Array(type_.dtype, self.order, certain=type_.certain), array.shape)]

    def run(self, xp: Any, array: Any) -> Sequence[Any]:
        result = getattr(xp, self.function).accumulate(array, self.axis, array.dtype)
        return [_laid_out(result, self.order)]

    def lower(self, loops: Loops, array: Operand) -> None:
        at = loops.over(array.shape)
        loops.scan(loops.results[0], at, loops.load(array, at), self.function, self.axis)

    def adjoint(self, d: Shadows, array: Operand) -> None:
        """For sums. Other scans are spelt out as loops."""
        flowing = d.flip(d.spread(d.cotangent(d.results[0]), d.shape(array)), self.axis)
        d.add(array, d.flip(d.one(self, flowing), self.axis))
