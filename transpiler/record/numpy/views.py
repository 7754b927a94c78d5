"""Views of symbolic arrays, and broadcasting."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Affine, Operand, Shape, as_affine
from tostatic.program.ops import Bitcast, View
from tostatic.program.recipes import shape_text
from tostatic.program.types import INT, Array, DType, c_order
from tostatic.program.values import FALSE, array_type, is_array, same_shape
from ..core.recorder import current
from ..values.array import SymArray

ONE = Affine(1)

Link = tuple[int, int, Affine]
"""An axis of a view, the axis of the base that it moves along, and its step."""


def view(
    base: Operand,
    shape: Sequence[Affine],
    links: Sequence[Link],
    starts: Sequence[Affine] | None = None,
    read_only: bool = False,
) -> Operand:
    op = View(len(shape), tuple((axis, base_axis) for axis, base_axis, _ in links), read_only)
    starts = [Affine(0)] * len(base.shape) if starts is None else starts
    return current().one(op, base, *shape, *(step for _, _, step in links), *starts)


def arranged(base: Operand, axes: Sequence[int | None]) -> Operand:
    """The view with these axes of `base`. None adds an axis; one left out has length 1."""
    shape = [ONE if axis is None else base.shape[axis] for axis in axes]
    return view(base, shape, [(k, axis, ONE) for k, axis in enumerate(axes) if axis is not None])


def rearranged(base: Operand, axes: Sequence[int | None]) -> Operand:
    """`arranged`, for internal use: no op if it would change nothing."""
    return base if list(axes) == list(range(len(base.shape))) else arranged(base, axes)


def bitcast(base: Operand, dtype: DType, length: Affine) -> Operand:
    """The view of the bytes along the last axis, which has no gaps, as elements of `dtype`."""
    own = array_type(base)
    unit = own.dtype.itemsize if own.is_aligned else 1  # Every stride is a multiple of it.
    is_pairs = own.dtype.kind == "f" and dtype == np.result_type(own.dtype, 1j)
    if is_pairs and own.is_aligned and (own.ndim == 1 or own.c_contiguous):
        unit = dtype.itemsize  # The rows have an even length, and no gaps between them.
    aligned = unit % dtype.itemsize == 0 and own.dtype.alignment % dtype.alignment == 0
    return current().one(Bitcast(dtype, aligned), base, length)


def _is_one(size: Affine) -> bool:
    return current().prove_or_guard_equal(size, 1)


def _agree(a: Affine, b: Affine) -> bool:
    """Whether two sizes are equal: by proof, by a guard, or by a check that has been made."""
    rec = current()
    return rec.prove_or_guard_equal(a, b) or any(
        rec.decided(integers.equal(rec, *s)) for s in ((a, b), (b, a))
    )


def broadcast_shapes(
    shapes: Sequence[Shape],
    error: type[Exception] = ValueError,
    text: str = "operands could not be broadcast together with shapes",
) -> Shape:
    shaped = [shape for shape in shapes if shape]
    if shaped.count(first := shaped[0] if shaped else ()) == len(shaped):
        return tuple([size.resolved() for size in first])
    rec, tests = current(), []
    ndim = max(map(len, shapes))
    result = [ONE] * ndim
    for shape in shapes:
        for axis, b in enumerate(shape, ndim - len(shape)):
            a = result[axis]
            if b.same(1) or a.same(1) or _agree(a, b):
                result[axis] = a if b.same(1) else b if a.same(1) or b.known is not None else a
            elif _is_one(a) or _is_one(b):
                result[axis] = b if _is_one(a) else a
            else:
                a_is_one, b_is_one = integers.equal(rec, a, 1), integers.equal(rec, b, 1)
                tests.append(rec.either(integers.equal(rec, a, b), a_is_one, b_is_one))
                result[axis] = b if b_is_one == FALSE else as_affine(rec.select(a_is_one, b, a))
    if tests:
        message = " ".join([text, *map(shape_text, shapes), ""])  # NumPy's ends in a space too.
        sizes = [size for shape in shapes for size in shape]
        rec.check_with_message(rec.both(*tests), error, message, *sizes)
    return tuple(size.resolved() for size in result)


def require_broadcastable(shape: Shape, target: Shape, text: str) -> None:
    """`text` has a `{}` for each of the two shapes."""
    if shape == target or not shape:
        return
    rec = current()
    tests = [FALSE if len(shape) > len(target) else rec.both()]
    for a, b in zip(reversed(shape), reversed(target)):
        if not (a.same(1) or _agree(a, b) or _is_one(a)):
            tests.append(rec.either(integers.equal(rec, a, b), integers.equal(rec, a, 1)))
    message = text.format(shape_text(shape), shape_text(target))
    rec.check_with_message(rec.both(*tests), ValueError, message, *shape, *target)


def stretched(operand: Operand, shape: Shape, read_only: bool = False) -> Operand:
    """An array under a shape that it has been checked to broadcast to. Scalars stay scalars."""
    if not is_array(operand) or (same_shape(operand.shape, shape) and not read_only):
        return operand
    rec, links = current(), []
    for axis, size in enumerate(operand.shape):
        at = axis + len(shape) - len(operand.shape)
        if not size.same(1):
            moves = rec.negate(integers.equal(rec, size, 1))
            step = ONE if _agree(size, shape[at]) else as_affine(rec.cast(moves, INT.dtype))
            links.append((at, axis, step))
    return view(operand, shape, links, read_only=read_only)


def result_type(dtype: DType, shape: Shape, operands: Sequence[SymArray]) -> Array:
    """The type of an elementwise result: NumPy keeps the axis order that its operands agree on."""
    ndim = len(shape)
    if all(array.type.certain and array.type.order == c_order(array.ndim) for array in operands):
        return Array(dtype, c_order(ndim))
    speeds = [
        {
            axis + ndim - array.ndim: position
            for position, axis in enumerate(array.type.order)
            if not array.shape[axis].same(1)
        }
        for array in operands
    ]
    order: list[int] = []  # From the fastest axis on, by insertion, as NumPy's iterator sorts.
    for axis in reversed(range(ndim)):
        position = len(order)
        for earlier in reversed(range(len(order))):
            votes = [
                s[axis] > s[order[earlier]] for s in speeds if {axis, order[earlier]} <= s.keys()
            ]
            if votes and not all(votes):
                break
            position = earlier if votes else position
        order.insert(position, axis)
    moving = [axis for axis in reversed(order) if not shape[axis].same(1)]
    certain = all(a.type.certain or len(s) < 2 for a, s in zip(operands, speeds, strict=True))
    certain = certain and _survives_short_axes(moving, shape, operands, speeds)
    return Array(
        dtype, c_order(ndim) if moving == sorted(moving) else tuple(order[::-1]), certain=certain
    )


def _survives_short_axes(
    order: list[int], shape: Shape, operands: Sequence[SymArray], speeds: Sequence[dict[int, int]]
) -> bool:
    """Whether NumPy's order is still `order` if some length proves to be 1, and has no vote."""
    rec, votes = current(), [list(speed) for speed in speeds]
    if all(axes == sorted(axes) for axes in votes):
        return True
    lengths = [(a.shape[k - len(shape)], k) for a, axes in zip(operands, votes) for k in axes]
    agree = order in votes and all(axes == [k for k in order if k in axes] for axes in votes)
    if (agree or len(order) < 3) and all(length.same(shape[k]) for length, k in lengths):
        return True
    return not rec.options.final and all(
        rec.prove_or_guard_nonnegative(length - 2) for length, _ in lengths
    )
