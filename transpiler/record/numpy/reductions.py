"""The methods of ufuncs, and the other primitives that walk along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tostatic.program import integers
from tostatic.program.ir import Operand
from tostatic.program.ops import ArgReduce, Reduce, Scan
from tostatic.program.ops.reductions import REDUCTIONS, identity
from tostatic.program.types import BOOL, DType
from tostatic.program.values import constant, is_array
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined
from ..core.recorder import current
from ..values.array import SymArray, numeric, only_element
from ..values.casts import convert
from ..values.scalars import as_symbol
from . import arrays, exact, indexing, shapes, ufuncs, views


def _loop(ufunc: np.ufunc, given: DType, dtype: object) -> tuple[DType, ...]:
    """The dtypes that NumPy reduces in."""
    signature = (None if dtype is None else arrays.supported(dtype), None, None)
    try:
        loop = ufunc.resolve_dtypes(
            (None, given, None), signature=signature, casting="unsafe", reduction=True
        )
    except TypeError:
        raise Declined from None
    if len(set(loop)) > 1:
        raise Declined
    return loop


def _prepared(ufunc: np.ufunc, array: object, dtype: object) -> tuple[str, Operand]:
    """The function and the array of a reduction, in the dtype that NumPy reduces in."""
    given = arrays.as_array(array)
    if not given.ndim:
        raise Declined
    loop = _loop(ufunc, given.dtype, dtype)
    return ufuncs.name_of(ufunc, loop), arrays.cast(given.operand, loop[0])


@primitive(np.ufunc.reduce)
def reduce(
    ufunc: np.ufunc,
    array: object,
    axis: object = 0,
    dtype: object = None,
    *,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> Any:
    rec, array = current(), arrays.as_numeric(array)
    if not getattr(array, "ndim", 0) and (axis is None or axis == ()) and where is True:
        return _reduce_one(ufunc, array, dtype, initial)
    name, operand = _prepared(ufunc, array, dtype)
    given, keepdims = SymArray(operand), bool(keepdims)
    axes = range(given.ndim) if axis is None else shapes.axes_of(axis, given.ndim)
    if name not in REDUCTIONS or (where is not True and initial is None and ufunc.identity is None):
        raise Declined
    neutral = constant(identity(name, given.dtype), given.dtype)
    if initial is None and ufunc.identity is None:
        text = f"zero-size array to reduction operation {name} which has no identity"
        rec.check_with_message(
            rec.both(*(rec.at_least(given.shape[k], 1) for k in axes)), ValueError, text
        )
    if where is not True:
        mask = indexing.as_mask(arrays.as_numeric(where), given.shape)
        operand = arrays.elementwise("where", given.dtype, mask, operand, neutral, like=[given])
    start = neutral if initial is None else convert(initial, given.dtype)
    op = Reduce.of(name, operand, axes)
    if rec.exact:
        op = exact.reduction(op, arrays.as_array(array), given.dtype, where)
    result = rec.one(op, operand, start)
    return _with_axes(result, axes, given.ndim) if keepdims else numeric(result)


def _reduce_one(ufunc: np.ufunc, number: object, dtype: object, initial: object) -> Any:
    """A scalar or a 0-d array needs no loop."""
    if isinstance(number, SymArray):
        number = numeric(only_element(number.operand))
    dtype = _loop(ufunc, as_symbol(number).dtype, dtype)[0]
    result = numeric(current().cast(as_symbol(number).operand, dtype))
    if initial is None:
        return result
    if exact.may_round_differently(ufunc.__name__, dtype):
        raise Declined
    return ufuncs.call_ufunc(ufunc, numeric(convert(initial, dtype)), result)


def _with_axes(result: Operand, axes: Any, ndim: int) -> SymArray:
    kept = iter(range(ndim))
    base = result if is_array(result) else arrays.boxed(result)
    return SymArray(views.arranged(base, [None if k in axes else next(kept) for k in range(ndim)]))


@primitive(np.ufunc.accumulate)
def accumulate(ufunc: np.ufunc, array: object, axis: object = 0, dtype: object = None) -> Any:
    name, operand = _prepared(ufunc, array, dtype)
    given = SymArray(operand)
    if axis is None or name == "power" or exact.may_round_differently(name, given.dtype):
        raise Declined
    op = Scan(name, shapes.axis_of(axis, given.ndim), given.type.order)
    return SymArray(current().one(op, operand))


def _arg_reduce(name: str, a: object, axis: object, keepdims: object) -> Any:
    rec, given = current(), arrays.as_array(a)
    if given.dtype.kind == "c" or not given.ndim:
        raise Declined
    axes = range(given.ndim) if axis is None else [shapes.axis_of(axis, given.ndim)]
    operand = views.rearranged(
        given.operand, [*(k for k in range(given.ndim) if k not in axes), *axes]
    )
    if len(axes) > 1:
        operand = shapes.reshaped(operand, (integers.element_count(rec, given.shape),))
    length = operand.shape[-1]
    rec.check_with_message(
        rec.at_least(length, 1), ValueError, f"attempt to get {name} of an empty sequence"
    )
    result = rec.one(ArgReduce(name), operand)
    indexing.note_below(result, length)
    return _with_axes(result, axes, given.ndim) if keepdims else numeric(result)


@primitive(np.argmin)
def argmin(a: object, axis: object = None, *, keepdims: object = False) -> Any:
    return _arg_reduce("argmin", a, axis, keepdims)


@primitive(np.argmax)
def argmax(a: object, axis: object = None, *, keepdims: object = False) -> Any:
    return _arg_reduce("argmax", a, axis, keepdims)


@primitive(np.nonzero)
def nonzero(a: object) -> tuple[SymArray, ...]:
    given = arrays.as_array(a)
    if not given.ndim:
        raise Declined
    found = indexing.positions(arrays.cast(given.operand, BOOL.dtype), shared=False)
    return tuple(map(SymArray, found))
