"""Calls of NumPy's elementwise functions, with NumPy's promotion, broadcasting and errors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.ops import SetValue
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import BOOL, DTYPES, INT, DType
from tostatic.program.values import constant, dtype_of, is_array, known
from tostatic.transpiler.calltime.numbers import is_huge
from tostatic.transpiler.library.versions import since
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, PathDependentType
from ..core.recorder import current
from ..values import arithmetic
from ..values.array import SymArray, numeric
from ..values.cases import loop_or_none, promoted_dtype, resolve_loop
from ..values.dispatch import binary
from ..values.scalars import (
    SymScalar,
    as_bool,
    as_symbol,
    depends_on_path,
    element_kind,
    for_each_kind,
    may_be_promoted,
)
from . import arrays, exact, indexing, views
from .arrays import elementwise

_ALIASES = {"degrees": "rad2deg", "radians": "deg2rad", "float_power": "power"}
_UINT64 = np.dtype(np.uint64)
_WHERE_CHECKS_INTEGERS = since("2.5.0")  # Before, a Python int that did not fit wrapped around.


def resolve(
    ufunc: np.ufunc, values: Sequence[Any], out: DType | None, **options: object
) -> list[DType]:
    try:
        return resolve_loop(ufunc, [*map(element_kind, values)], out, **options)
    except TypeError as error:
        if any(map(may_be_promoted, values)):
            raise PathDependentType from None
        current().reraise(error)


def name_of(ufunc: np.ufunc, loop: Sequence[DType]) -> str:
    """The row of `FUNCTIONS` for this loop; declines the call if there is none."""
    name = _ALIASES.get(ufunc.__name__, ufunc.__name__)
    has_row = name in FUNCTIONS and getattr(np, ufunc.__name__, None) is ufunc
    if not has_row or not DTYPES.issuperset(loop) or loop[0].kind not in FUNCTIONS[name].kinds:
        raise Declined
    return name


def call_ufunc(
    ufunc: np.ufunc,
    *args: object,
    out: object = None,
    where: object = True,
    dtype: object = None,
    casting: str = "same_kind",
) -> Any:
    if ufunc.nout != 1 or ufunc.signature or not ufunc.nin <= len(args) <= ufunc.nargs:
        raise Declined
    (out,) = args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    values = [arrays.as_numeric(value) for value in args[: ufunc.nin]]
    if not isinstance(out, SymArray | None) or (out is None and where is not True):
        raise Declined
    if ufunc.nin == 1 and is_huge(values[0]):
        raise Declined  # Alone, a Python int takes the dtype that its value needs.
    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (arrays.supported(dtype),)
    if out is not None:
        indexing.require_writable(out, "output array is read-only")
    out_dtype = None if out is None else out.dtype
    if depends_on_path(outcome := partial(loop_or_none, ufunc, out=out_dtype, **options), values):
        again = partial(call_ufunc, ufunc, out=out, where=where, dtype=dtype, casting=casting)
        return for_each_kind(again, outcome, values)
    loop = resolve(ufunc, values, out_dtype, **options)
    if ufunc.__name__.startswith("logical_"):
        loop = [BOOL.dtype] * len(loop)
    name = name_of(ufunc, loop)
    mask = [] if where is True else [arrays.as_numeric(where)]
    shape = views.broadcast_shapes([getattr(value, "shape", ()) for value in (*values, *mask)])
    if exact.may_round_differently(name, loop[0]):
        name = exact.row_for(ufunc, values, loop, shape, out, where)
    if mask and name == "power" and loop[1].kind == "i":  # Exponents left out may be negative.
        values[1] = _where(mask[0], values[1], False)
    result = _compute(name, values, loop, shape)
    if out is None:
        return numeric(result)
    text = "non-broadcastable output operand: the result has shape {}, the output {}"
    views.require_broadcastable(shape, out.shape, text)
    result = views.stretched(arrays.cast(result, out.dtype), out.shape)
    if out.temporary and is_array(result):
        return SymArray(result)
    masks = [indexing.as_mask(value, out.shape) for value in mask]
    current().emit(SetValue(), out.operand, result, *masks)
    return out


def _compute(name: str, values: Sequence[Any], loop: list[DType], shape: Shape) -> Operand:
    shaped = [value for value in values if isinstance(value, SymArray) and value.ndim]
    if name in arithmetic.COMPARISONS and loop[0].kind in "iu":
        loop = [*map(_comparable, values, loop), loop[-1]]
        if _UINT64 not in loop[:2] or all(dtype.kind == "u" for dtype in loop[:2]):
            loop[:2] = [np.result_type(*loop[:2])] * 2
    operands = [views.stretched(arrays.operand_as(v, d), shape) for v, d in zip(values, loop)]
    if name in arithmetic.COMPARISONS and loop[0] != loop[1]:
        return _compare_mixed_signs(name, *operands)
    if name == "power":
        return _power(operands[0], operands[1], shaped)
    if name == "numpy_scalar_power" and (cheaper := exact.short_cut(operands[1], loop[0])):
        name, operands = cheaper, operands[:1]
    result = elementwise(name, loop[-1], *operands, like=shaped)
    if name == "remainder" and is_array(result) and isinstance(operands[1], Affine):
        indexing.note_remainder(result, operands[1])
    return result


def _comparable(value: Any, dtype: DType) -> DType:
    """NumPy compares a Python int exactly, whatever the range of the other operand."""
    if element_kind(value) != (INT.dtype, True):
        return dtype
    if is_huge(value) and not 0 <= value < 2**64:
        raise Declined
    inside = type(value) is int and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return dtype if inside else _UINT64 if is_huge(value) else INT.dtype


def _compare_mixed_signs(name: str, a: Operand, b: Operand) -> Operand:
    signed = a if dtype_of(a).kind == "i" else b
    negative = elementwise("less", BOOL.dtype, signed, constant(0, dtype_of(signed)))
    unsigned = elementwise(name, BOOL.dtype, arrays.cast(a, _UINT64), arrays.cast(b, _UINT64))
    if getattr(np, name)(*((-1, 0) if signed is a else (0, -1))):
        return elementwise("logical_or", BOOL.dtype, negative, unsigned)
    return elementwise(
        "logical_and", BOOL.dtype, elementwise("logical_not", BOOL.dtype, negative), unsigned
    )


def _power(base: Operand, exponent: Operand, like: Sequence[SymArray]) -> Operand:
    dtype, value = dtype_of(base), known(exponent)
    if dtype.kind == "i":
        negative = arrays.any_true(elementwise("less", BOOL.dtype, exponent, constant(0, dtype)))
        if is_array(base):
            negative = current().both(negative, *map(arithmetic.nonzero, base.shape))
        text = "Integers to negative integer powers are not allowed."
        current().check_with_message(current().negate(negative), ValueError, text)
    if value == 0.5 and is_array(base):
        return elementwise("sqrt", dtype, base, like=like)
    if value in (1, 2, -1):
        name = {1: "positive", 2: "square", -1: "reciprocal"}[int(value.real)]
        return elementwise(name, dtype, base, like=like)
    return elementwise("power", dtype, base, exponent, like=like)


@primitive(np.where)
def _where(condition: object, x: object, y: object, /) -> Any:
    values = [arrays.as_numeric(value) for value in (condition, x, y)]

    dtype = promoted_dtype(element_kind(values[1]), element_kind(values[2]))
    if depends_on_path(promoted_dtype, values[1:]):
        return for_each_kind(partial(_where, values[0]), promoted_dtype, values[1:])
    shape = views.broadcast_shapes([getattr(value, "shape", ()) for value in values])
    given = [
        v
        if isinstance(v, SymArray) or _WHERE_CHECKS_INTEGERS
        else SymScalar(as_symbol(v).operand, False)
        for v in values
    ]
    operands = [
        views.stretched(arrays.operand_as(value, wanted), shape)
        for value, wanted in zip(given, (BOOL.dtype, dtype, dtype), strict=True)
    ]
    shaped = [value for value in values if isinstance(value, SymArray) and value.ndim]
    result = elementwise("where", dtype, *operands, like=shaped)
    return SymArray(result if shape else arrays.boxed(result))


@primitive(np.divmod)
def _divmod(a: object, b: object, /) -> Any:
    return call_ufunc(np.floor_divide, a, b), call_ufunc(np.remainder, a, b)


@primitive(np.ndarray.__contains__)
def _contains(a: SymArray, item: object, /) -> Any:
    return as_bool(arrays.any_true(arrays.as_array(binary("eq", a, item)).operand))
