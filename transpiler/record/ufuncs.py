"""Calls of NumPy's elementwise functions, with NumPy's promotion, broadcasting and errors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program.ir import Affine, Operand, Shape
from tostatic.program.ops import Map, Reduce, SetValue
from tostatic.program.ops.functions import FUNCTIONS
from tostatic.program.types import BOOL, DTYPES, INT, DType
from tostatic.program.values import FALSE, constant, dtype_of, is_array, known
from ..library.registry import since
from . import arrays, indexing, mixed, numbers, views
from .context import current, give_up, primitive
from .symbols import (
    PYTHON_TYPES,
    ScalarKind,
    SymArray,
    SymScalar,
    as_symbol,
    is_huge,
    numeric,
    scalar,
)

_ALIASES = {"degrees": "rad2deg", "radians": "deg2rad", "float_power": "power"}
_UINT64 = np.dtype(np.uint64)
_WHERE_CHECKS_INTEGERS = since("2.5.0")  # Before, a Python int that did not fit wrapped around.


def apply(
    function: str, dtype: DType, *operands: Operand, like: Sequence[SymArray] = ()
) -> Operand:
    """A `Map` of operands that have their loop's dtypes and one shape already."""
    rec = current()
    shaped = [operand for operand in operands if is_array(operand)]
    if shaped:
        kind = views.result_type(dtype, shaped[0].shape, like or [*map(SymArray, shaped)])
        return rec.one(Map(function, kind), *operands)
    sizes = [operand for operand in operands if isinstance(operand, Affine)]
    result = numbers.size_arithmetic(function, *sizes) if len(sizes) == len(operands) else None
    return result or rec.scalar(function, dtype, *operands)


def any_true(mask: Operand) -> Operand:
    if not is_array(mask):
        return mask
    return current().one(Reduce.of("logical_or", mask, range(len(mask.shape))), mask, FALSE)


def _loop(
    ufunc: np.ufunc, kinds: Sequence[ScalarKind], out: DType | None, **options: Any
) -> list[DType]:
    """The dtypes of the inner loop that NumPy picks."""
    alone = all(weak for _, weak in kinds) and ufunc.__name__ in numbers.COMPARISONS
    given = [
        PYTHON_TYPES[d.kind] if weak and d.kind != "b" and not alone else d for d, weak in kinds
    ]
    return list(ufunc.resolve_dtypes((*given, out), **options))


def resolve(
    ufunc: np.ufunc, values: Sequence[Any], out: DType | None, **options: Any
) -> list[DType]:
    try:
        return _loop(ufunc, [*map(mixed.kind, values)], out, **options)
    except TypeError as error:
        if any(getattr(value, "origins", None) for value in values):
            give_up(mixed.PROBLEM, mixed.HINT)
        current().reraise(error)


def _outcome(ufunc: np.ufunc, *kinds: ScalarKind) -> tuple[DType, ...]:
    try:
        return tuple(_loop(ufunc, kinds, None))
    except TypeError:
        give_up(mixed.PROBLEM, mixed.HINT)


def with_origins(result: Any, ufunc: np.ufunc, values: Sequence[Any], python: bool = True) -> Any:
    """A scalar result, with what it would be in plain Python. An operator may give a Python one."""

    def outcome(*kinds: ScalarKind) -> ScalarKind:
        return _outcome(ufunc, *kinds)[-1], python and all(weak for _, weak in kinds)

    return mixed.propagated(result, outcome, values)


def operand_as(value: Any, dtype: DType) -> Operand:
    """A number or an array in the dtype of a loop. A 0-d array is read as a scalar."""
    if not isinstance(value, SymArray):
        return numbers.convert(value, dtype, checked=False)
    return arrays.cast(value.operand if value.ndim else views.only_element(value.operand), dtype)


def name_of(ufunc: np.ufunc, loop: Sequence[DType]) -> str:
    """The row of `FUNCTIONS` for this loop; declines the call if there is none."""
    name = _ALIASES.get(ufunc.__name__, ufunc.__name__)
    lowered = name in FUNCTIONS and getattr(np, ufunc.__name__, None) is ufunc
    if not lowered or not DTYPES.issuperset(loop) or loop[0].kind not in FUNCTIONS[name].kinds:
        raise NotImplementedError
    return name


def call_ufunc(
    ufunc: np.ufunc,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    if ufunc.nout != 1 or ufunc.signature or not ufunc.nin <= len(args) <= ufunc.nargs:
        raise NotImplementedError
    (out,) = args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    values = [arrays.as_numeric(value) for value in args[: ufunc.nin]]
    if not isinstance(out, SymArray | None) or (out is None and where is not True):
        raise NotImplementedError
    if ufunc.nin == 1 and is_huge(values[0]):
        raise NotImplementedError  # Alone, a Python int takes the dtype that its value needs.
    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (arrays.supported(dtype),)
    if out is not None:
        indexing.require_writable(out, "output array is read-only")
    loop = resolve(ufunc, values, None if out is None else out.dtype, **options)
    if ufunc.__name__.startswith("logical_"):
        loop = [BOOL.dtype] * len(loop)
    name = name_of(ufunc, loop)
    mask = [] if where is True else [arrays.as_numeric(where)]
    shape = views.broadcast_shapes([getattr(value, "shape", ()) for value in (*values, *mask)])
    if shape and dtype is None and mixed.matters(partial(_outcome, ufunc), values):
        again = partial(call_ufunc, ufunc, out=out, where=where, casting=casting)
        return mixed.split(again, partial(_outcome, ufunc), values)
    if mask and name == "power" and loop[1].kind == "i":  # Exponents left out may be negative.
        values[1] = _where(mask[0], values[1], False)
    result = _compute(name, values, loop, shape)
    if out is None:
        return (
            numeric(result) if shape else with_origins(scalar(result, False), ufunc, values, False)
        )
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
    if name in numbers.COMPARISONS and loop[0].kind in "iu":
        loop = [*map(_comparable, values, loop), loop[-1]]
        if _UINT64 not in loop[:2] or all(dtype.kind == "u" for dtype in loop[:2]):
            loop[:2] = [np.result_type(*loop[:2])] * 2
    operands = [views.stretched(operand_as(v, d), shape) for v, d in zip(values, loop)]
    if name in numbers.COMPARISONS and loop[0] != loop[1]:
        return _compare_mixed_signs(name, *operands)
    if name == "power":
        return _power(operands[0], operands[1], shaped)
    result = apply(name, loop[-1], *operands, like=shaped)
    if name == "remainder" and is_array(result) and isinstance(operands[1], Affine):
        indexing.note_remainder(result, operands[1])
    return result


def _comparable(value: Any, dtype: DType) -> DType:
    """NumPy compares a Python int exactly, whatever the range of the other operand."""
    if mixed.kind(value) != (INT.dtype, True):
        return dtype
    if is_huge(value) and not 0 <= value < 2**64:
        raise NotImplementedError
    inside = type(value) is int and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return dtype if inside else _UINT64 if is_huge(value) else INT.dtype


def _compare_mixed_signs(name: str, a: Operand, b: Operand) -> Operand:
    signed = a if dtype_of(a).kind == "i" else b
    negative = apply("less", BOOL.dtype, signed, constant(0, dtype_of(signed)))
    unsigned = apply(name, BOOL.dtype, arrays.cast(a, _UINT64), arrays.cast(b, _UINT64))
    if getattr(np, name)(*((-1, 0) if signed is a else (0, -1))):
        return apply("logical_or", BOOL.dtype, negative, unsigned)
    return apply("logical_and", BOOL.dtype, apply("logical_not", BOOL.dtype, negative), unsigned)


def _power(base: Operand, exponent: Operand, like: Sequence[SymArray]) -> Operand:
    dtype, value = dtype_of(base), known(exponent)
    if dtype.kind == "i":
        negative = any_true(apply("less", BOOL.dtype, exponent, constant(0, dtype)))
        if is_array(base):
            negative = current().both(negative, *map(numbers.nonzero, base.shape))
        text = "Integers to negative integer powers are not allowed."
        current().check_with_message(current().negate(negative), ValueError, text)
    if value == 0.5 and is_array(base):
        return apply("sqrt", dtype, base, like=like)
    if value in (1, 2, -1):
        name = {1: "positive", 2: "square", -1: "reciprocal"}[int(value.real)]
        return apply(name, dtype, base, like=like)
    return apply("power", dtype, base, exponent, like=like)


@primitive(np.where)
def _where(condition: Any, x: Any, y: Any, /) -> Any:
    values = [arrays.as_numeric(value) for value in (condition, x, y)]

    def promoted(*kinds: ScalarKind) -> DType:
        return np.result_type(*(PYTHON_TYPES[d.kind]() if weak else d for d, weak in kinds))

    dtype = promoted(mixed.kind(values[1]), mixed.kind(values[2]))
    if mixed.matters(promoted, values[1:]):
        return mixed.split(partial(_where, values[0]), promoted, values[1:])
    shape = views.broadcast_shapes([getattr(value, "shape", ()) for value in values])
    given = [
        v
        if isinstance(v, SymArray) or _WHERE_CHECKS_INTEGERS
        else SymScalar(as_symbol(v).operand, False)
        for v in values
    ]
    operands = [
        views.stretched(operand_as(value, wanted), shape)
        for value, wanted in zip(given, (BOOL.dtype, dtype, dtype), strict=True)
    ]
    shaped = [value for value in values if isinstance(value, SymArray) and value.ndim]
    result = apply("where", dtype, *operands, like=shaped)
    return SymArray(result if shape else arrays.boxed(result))


@primitive(np.divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return call_ufunc(np.floor_divide, a, b), call_ufunc(np.remainder, a, b)
