"""Ufuncs and reductions in an exact recording: fused where that gives NumPy's bits, else declined.

NumPy's vector loops fall back to scalar code, which rounds differently, for a negative stride, for
an output that overlaps an input, and in some calls on one element. Its sums depend on the strides
too. Kernels follow only the usual cases, and leave the others to NumPy on the very same strides.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, Operand, Shape, Value, as_affine
from tostatic.program.ops import OrderedSum, Reduce, View
from tostatic.program.ops.exact import LANES, LEAF, is_correctly_rounded, routine_row
from tostatic.program.types import FLOAT, DType, Packing
from tostatic.program.values import array_type, known, same_shape
from tostatic.program.views import base_of, viewing_node
from tostatic.runtime.cpu.routines import InnerLoop
from tostatic.transpiler.calltime.guards.arrays import has_positive_strides, reverses_short_axis
from tostatic.transpiler.calltime.guards.predicates import Equals, Satisfies
from tostatic.transpiler.calltime.guards.sources import Derived
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..values.array import SymArray
from . import alignment, contiguity

_SHORT_CUTS = {2: "square", 0.5: "sqrt", -1: "reciprocal", 1: "positive"}


def may_round_differently(function: str, dtype: DType) -> bool:
    """Whether the recording must be exact, and the usual row of this function is not."""
    return current().exact and not is_correctly_rounded(function, dtype)


def row_for(
    ufunc: np.ufunc,
    values: Sequence[Any],
    loop: Sequence[DType],
    shape: Shape,
    out: Any,
    where: Any,
) -> str:
    """The row that calls NumPy's own loop."""
    name, arrays = ufunc.__name__, [v for v in values if isinstance(v, SymArray) and v.ndim]
    if not _has_several(shape):
        _refuse_lost_strides(arrays)
    has_loop = routine_row(f"numpy_{name}") and InnerLoop(ufunc, tuple(loop)).address()
    if not has_loop or loop[0] == np.float16 or not _has_usual_strides(arrays, out):
        raise Declined
    if name == "power" and not getattr(values[1], "ndim", 0):
        return "numpy_scalar_power"
    if name == "power" and not same_shape(values[1].shape, shape):
        raise Declined  # Whether the loop sees a scalar exponent depends on NumPy's buffering.
    if name in ("power", "multiply", "square"):
        are_vectors = all(len(shape) == 1 and same_shape(a.shape, shape) for a in arrays)
        is_trivial = out is None and bool(arrays) and are_vectors
        if where is not True or not (is_trivial or _has_several(shape)):
            raise Declined
    return f"numpy_{name}"


def _has_several(shape: Shape) -> bool:
    return any(current().prove_or_guard_nonnegative(length - 2) for length in shape)


def _refuse_lost_strides(arrays: Sequence[SymArray]) -> None:
    """A type ignores the stride of an axis of length 1, which a loop over one element does not."""
    rec = current()
    for base in (base_of(array.operand, possible=True) for array in arrays):
        if (
            isinstance(base, Value)
            and (given := rec.inputs.arrays.get(base))
            and not rec.options.final
        ):
            is_lost = reverses_short_axis(given.real)
            rec.guards.require(Derived(reverses_short_axis, (given.source,)), Equals(is_lost))
            if is_lost:
                raise Unsupported("an axis of length 1 is reversed", "pass a copy of the array")


def _has_usual_strides(arrays: Sequence[SymArray], out: SymArray | None) -> bool:
    operands = [array.operand for array in arrays]
    if out is None:
        return all(map(_steps_forwards, operands))
    others = {base_of(each, possible=True) for each in operands if each is not out.operand}
    is_apart = base_of(out.operand, possible=True) not in others
    return is_apart and all(map(_steps_forwards, (*operands, out.operand)))


def _steps_forwards(array: Operand) -> bool:
    rec, type_, node = current(), array_type(array), viewing_node(array)
    if type_.packing == Packing.DENSE or (type_.packing == Packing.UNIT and type_.ndim == 1):
        return True
    if node and isinstance(node.op, View):
        window, linked = node.op.window(node.operands[1:]), dict(node.op.links)
        repeats = any(k not in linked and not n.same(1) for k, n in enumerate(array.shape))
        if repeats or not all(bounds.nonnegative(as_affine(step) - 1) for step in window.steps):
            return False
    if node:
        return _steps_forwards(node.operands[0])
    given = rec.inputs.arrays.get(array) if isinstance(array, Value) else None
    if given is None or rec.options.final or not has_positive_strides(given.real):
        return False
    rec.guards.require(given.source, Satisfies(has_positive_strides))
    return True


def short_cut(exponent: Operand, dtype: DType) -> str | None:
    """The correctly rounded function that NumPy's loop computes for a constant exponent, if any."""
    name = _SHORT_CUTS.get(known(exponent)) if dtype.kind == "f" else None
    return name if name and _is_short_cut(name, known(exponent), dtype) else None


def _sample(count: int, dtype: DType) -> Any:
    return np.random.default_rng(0).standard_normal(count).astype(dtype)


@cache
def _is_short_cut(name: str, exponent: float, dtype: DType) -> bool:
    """The special values and the negative bases tell `pow` apart even where it rounds alike."""
    bases = np.append(_sample(20_000, dtype), np.array([-0.0, -np.inf], dtype))
    return bool(np.power(bases, exponent).tobytes() == getattr(np, name)(bases).tobytes())


def reduction(usual: Reduce, given: SymArray, dtype: DType, where: object) -> Reduce:
    """The op for a reduction of `given` in `dtype`, which is `usual` if that is exact."""
    name, axes = usual.function, usual.axes
    if dtype.kind not in "fc" or name not in ("add", "multiply"):
        return usual
    if where is not True:
        raise Declined
    if name == "add" and dtype == FLOAT.dtype and given.dtype.char in "?bBhH":
        return usual  # No partial sum is rounded.
    if given.dtype != dtype or dtype == np.float16 or not is_correctly_rounded(name, dtype):
        raise Declined
    order = contiguity.long_axes(given.operand)
    reduced = [axis for axis in order if axis in axes]
    first = order.index(reduced[0]) if reduced else len(order)
    inner = order[first + len(reduced) :]  # The axes that are faster than the reduced ones.
    alignment.require_original(given.operand)
    is_known = len(order) < 2 or (given.type.certain and _steps_forwards(given.operand))
    are_one_axis = len(reduced) < 2 or (given.type.packing == Packing.DENSE and name == "add")
    if not (is_known and are_one_axis) or not set(inner).isdisjoint(axes):
        raise Declined
    if inner and not _has_several(tuple(given.shape[axis] for axis in inner)):
        raise Declined  # Without them, the reduced axis would be the fastest.
    count = integers.element_count(current(), [given.shape[axis] for axis in reduced])
    if name == "add" and not inner and not _is_pairwise(count):
        raise Declined
    return OrderedSum(name, usual.axes, usual.order, not inner) if name == "add" else usual


def _is_pairwise(count: Affine) -> bool:
    """Before NumPy 2.3, a sum is pairwise only within each buffer."""
    size = current().guards.assumptions.ask(np.getbufsize)
    if _sums_pairwise(2 * size + 3):
        return True
    return _sums_pairwise(size) and current().prove_or_guard_nonnegative(Affine(size) - count)


@cache
def _sums_pairwise(count: int) -> bool:
    rows = _sample(8 * count, np.dtype(np.float32)).reshape(8, count)
    return all(row.sum() == total for row, total in zip(rows, _pairwise_sums(rows), strict=True))


def _pairwise_sums(rows: Any) -> Any:
    """What `pairwise.h` computes, for rows of at least 8 terms."""
    count = rows.shape[1]
    if count > LEAF:
        half = count // 2 // LANES * LANES
        return _pairwise_sums(rows[:, :half]) + _pairwise_sums(rows[:, half:])
    whole = count - count % LANES
    totals = rows[:, :whole].reshape(len(rows), -1, LANES).cumsum(1)[:, -1]
    while totals.shape[1] > 1:
        totals = totals[:, ::2] + totals[:, 1::2]
    return np.hstack([totals, rows[:, whole:]]).cumsum(1)[:, -1]
