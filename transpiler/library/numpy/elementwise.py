"""Elementwise functions that are not ufuncs, and comparisons of whole arrays."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, as_operand, as_values, is_weak, items, pick
from ..axes import in_c_order
from ..intrinsics import guarded, known, surely
from ..versions import if_present, since

_ARRAY_API_CLIP = since("2.1.0")
_ROUNDING_COPIES_INTEGERS = since("2.4.0")


@decomposition(np.ufunc.outer)
def outer(ufunc: np.ufunc, A: Any, B: Any, /, *, dtype: Any = None) -> Any:
    a, b = np.asarray(A), np.asarray(B)
    return ufunc(a[(..., *[None] * b.ndim)], b, dtype=dtype)


@decomposition(np.clip)
def clip(
    a: Any,
    a_min: Any = ABSENT,
    a_max: Any = ABSENT,
    out: Any = None,
    *,
    min: Any = ABSENT,
    max: Any = ABSENT,
) -> Any:
    if a_min is ABSENT and a_max is ABSENT and _ARRAY_API_CLIP:
        a_min, a_max = None if min is ABSENT else min, None if max is ABSENT else max
    elif a_min is ABSENT or a_max is ABSENT or min is not ABSENT or max is not ABSENT:
        raise NotImplementedError
    return clip_method(as_values(a), a_min, a_max, out)


@decomposition(np.ndarray.clip)
def clip_method(a: Array, min: Any = None, max: Any = None, out: Any = None) -> Any:
    if a.dtype.kind in "iu" and _ARRAY_API_CLIP:
        min, max = _within_dtype(min, max, a.dtype)
    elif min is None and max is None and not _ARRAY_API_CLIP:
        raise ValueError("One of max or min must be given")
    if min is None:
        return np.positive(a, out=out) if max is None else np.minimum(a, max, out=out)
    if max is None:
        return np.maximum(a, min, out=out)
    dtype = np.result_type(a, as_operand(min), as_operand(max))
    return np.minimum(np.maximum(a.astype(dtype, copy=False), min), max, out=out)


def _is_int(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _within_dtype(low: Any, high: Any, dtype: Any) -> tuple[Any, Any]:
    """A Python integer beyond the range of `dtype` clips nothing, and is no overflow."""
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    if _is_int(low) and (dtype != np.int64 or known(low) is not None):
        low = None if surely(low <= least) else max(low, least)
    if _is_int(high) and (dtype.itemsize < 8 or known(high) is not None):
        high = None if surely(high >= most) else min(high, most)
    return low, high


@decomposition(np.round, np.around, np.ndarray.round)
def round_to(a: Any, decimals: Any = 0) -> Any:
    a, decimals = as_values(a), operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return a[()] if a.ndim == 0 else a.copy(order="K") if _ROUNDING_COPIES_INTEGERS else a
    if a.dtype.kind != "f" or abs(decimals) > 22:
        raise NotImplementedError
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return np.rint(a)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@decomposition(if_present("fix"))
def fix(x: Any) -> Any:
    return np.trunc(x)


@decomposition(np.ndarray.conj, np.ndarray.conjugate)
def conjugate(a: Array) -> Array:
    return np.conjugate(a) if a.dtype.kind == "c" else a


@decomposition(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = as_values(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@decomposition(np.sinc)
def sinc(x: Any) -> Any:
    x = np.pi * as_values(x)
    safe = pick(x != 0, x, np.finfo(x.dtype).eps if x.dtype.kind == "f" else 1e-20)
    return np.sin(safe) / safe


@decomposition(np.modf)
def modf(x: Any, /) -> tuple[Any, Any]:
    x = as_values(x)
    if x.dtype.kind != "f":
        raise NotImplementedError
    whole = np.trunc(x)
    return np.copysign(pick(np.isinf(x), 0, x - whole), x), whole


@decomposition(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Array:
    if np.iscomplexobj(a):
        raise NotImplementedError  # The values decide the dtype.
    return np.asarray(a)


@decomposition(np.isreal)
def isreal(x: Any) -> Any:
    return np.imag(x) == 0


@decomposition(np.iscomplex)
def iscomplex(x: Any) -> Any:
    return as_values(x).imag != 0


@decomposition(np.isposinf, infinity=np.inf)
@decomposition(np.isneginf, infinity=-np.inf)
def is_infinity(x: Any, *, infinity: float) -> Any:
    if np.iscomplexobj(x):
        raise TypeError("This operation is ambiguous for complex values.")
    return np.equal(x, infinity)


@decomposition(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    x = np.array(x, copy=copy)
    if x.dtype.kind in "fc":
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            limit = np.finfo(part.dtype).max
            high, low = limit if posinf is None else posinf, -limit if neginf is None else neginf
            finite = np.where(part == np.inf, high, np.where(part == -np.inf, low, part))
            part[...] = np.where(np.isnan(part), nan, finite)
    return x[()] if x.ndim == 0 else x


@decomposition(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = as_operand(a), as_operand(b)
    b = b * 1.0 if is_weak(b) else b.astype(np.result_type(b, 1.0), copy=False)
    within = np.less_equal(abs(a - b), as_operand(atol) + as_operand(rtol) * abs(b))
    close = within & np.isfinite(b) | np.equal(a, b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@decomposition(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@decomposition(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = np.asarray(a1), np.asarray(a2)
    if a.ndim != b.ndim or a.shape != b.shape:
        return False
    return bool(np.all((a == b) | np.isnan(a) & np.isnan(b) if equal_nan else a == b))


@decomposition(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    a, b = np.asarray(a1), np.asarray(a2)
    for n, m in zip(a.shape[::-1], b.shape[::-1]):
        if guarded(n != m) and n != 1 and m != 1:
            return False
    return bool(np.all(a == b))


@decomposition(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Array:
    if np.isscalar(condlist) or np.isscalar(choicelist):
        raise NotImplementedError
    conditions = [np.asarray(condition) for condition in items(condlist)]
    choices = [as_operand(choice) for choice in (*items(choicelist), default)]
    if not conditions or len(conditions) != len(choices) - 1:
        raise ValueError("select needs one choice for each condition, and at least one")
    dtype = np.result_type(*choices)
    if not all(np.can_cast(np.asarray(each).dtype, dtype, "same_kind") for each in choices[:-1]):
        raise NotImplementedError
    result = np.asarray(default).astype(dtype)
    for i in range(len(conditions) - 1, -1, -1):
        if conditions[i].dtype != bool:
            raise TypeError(f"invalid entry {i} in condlist: should be boolean ndarray")
        result = np.where(conditions[i], as_values(choices[i]).astype(dtype, copy=False), result)
    return in_c_order(result)
