"""NumPy's functions of arrays of records and of dates. They mostly just move elements."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tostatic.program.ir import Affine
from tostatic.program.types import DTYPES, DType
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.library.numpy import rows
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.recorder import current
from ..numpy import contiguity, shapes, views
from ..values.array import SymArray
from ..values.dispatch import call, inline, is_sequence, items_of, set_item
from ..values.folding import fold
from ..values.iterator import mapped
from ..values.numbers import is_number
from ..values.protocol import symbolic
from ..values.scalars import integers_of
from .base import another_view
from .dates import SymDates, ticks_of
from .encoded import Encoded
from .records import SymRecords, as_records, empty_records

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[object, Callable[..., Any]] = {}
"""Each meaning gets its `dtype` as a real one. What it declines is left to NumPy at run time."""


def meaning_of(*targets: object, **fixed: object) -> Callable[[F], F]:
    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(targets, partial(function, **fixed)))
        return function

    return register


def _array(value: object) -> Encoded:
    if not isinstance(value, Encoded) or value.is_element:
        raise Declined
    return value


def _has_unit(dtype: DType) -> bool:
    return not plain_views.is_date(dtype) or np.datetime_data(dtype)[0] != "generic"


def _require_c_order(a: Encoded) -> None:
    """For a function that keeps the order of the axes in memory."""
    axes = contiguity.long_axes(a.plain.operand)
    if a.ndim > 1 and axes != sorted(axes):
        raise Declined


@meaning_of(np.empty)
def empty(shape: object, dtype: DType) -> Encoded:
    if plain_views.is_date(dtype):
        return SymDates(call(np.empty, shape, np.int64), dtype)
    if not plain_views.is_record(dtype):
        raise Declined
    return empty_records(shape, dtype)


@meaning_of(np.zeros)
def zeros(shape: object, dtype: DType) -> Encoded:
    made = empty(shape, dtype)
    set_item(made.plain, ..., 0)
    return made


@meaning_of(np.ones)
def ones(shape: object, dtype: DType) -> Encoded:
    return full(shape, 1, dtype)


@meaning_of(np.full)
def full(shape: object, fill_value: object, dtype: DType | None = None) -> Encoded:
    if dtype is None and isinstance(fill_value, Encoded):
        dtype = fill_value.dtype
    is_single = is_number(fill_value) or isinstance(fill_value, Encoded | str)
    if dtype is None or not is_single or not _has_unit(dtype):
        raise Declined
    made = empty(shape, dtype)
    set_item(made, ..., fill_value)
    return made


@meaning_of(np.empty_like, make=np.empty)
@meaning_of(np.zeros_like, make=np.zeros)
def like(a: object, dtype: DType | None = None, *, shape: object = None, make: object) -> Any:
    if isinstance(a, SymArray) and a.ndim < 2 and dtype is not None:
        return call(make, integers_of(a.shape) if shape is None else shape, dtype)
    _require_c_order(given := _array(a))
    sizes = integers_of(given.shape) if shape is None else shape
    if dtype is not None and given.is_recarray:
        raise Declined
    made = call(make, sizes, given.dtype if dtype is None else dtype)
    return given.holding(made.plain) if dtype is None else made


@meaning_of(np.ndarray.copy)
def copy(a: object) -> Encoded:
    if isinstance(a, Encoded) and a.is_element:
        return a.snapshot()
    return _array(a).holding(call(np.ndarray.copy, _array(a).plain))


@meaning_of(np.array, np.copy, always_copies=True)
@meaning_of(np.asarray, always_copies=False)
def array(value: Any, /, dtype: DType | None = None, *, always_copies: bool) -> Any:
    if not isinstance(value, Encoded):
        return _from_items(value, dtype)
    if value.is_element and (isinstance(value, SymRecords) or dtype is not None):
        raise Declined
    if value.is_element:
        return SymDates(call(np.array, value.plain), value.dtype)
    if value.is_recarray:  # The result is a view of the base class.
        value = SymRecords(another_view(value.plain), value.dtype)
    return astype(value, value.dtype if dtype is None else dtype, copy=always_copies)


def _from_items(value: Any, dtype: DType | None) -> Any:
    items = symbolic(value).representatives() if is_sequence(value) else ()
    if dtype is None and items and all(getattr(item, "is_element", False) for item in items):
        dtype = items[0].dtype if len({item.dtype for item in items}) == 1 else None
    if dtype is not None and plain_views.is_record(dtype):
        return as_records(value, dtype)
    if dtype is None or not plain_views.is_date(dtype) or not _has_unit(dtype):
        raise Declined
    if isinstance(value, SymArray):
        return astype(value, dtype)
    if not is_sequence(value) or any(is_sequence(v) or getattr(v, "ndim", 0) for v in items):
        raise Declined
    return inline(rows.from_rows, value, dtype)


@meaning_of(np.ndarray.astype, np.astype)
def astype(a: Any, dtype: DType, *, copy: object = True) -> Any:
    if not isinstance(copy, bool):
        raise Declined
    if isinstance(a, SymDates) and not _has_unit(dtype) and dtype.kind == a.dtype.kind:
        dtype = a.dtype
    if isinstance(a, Encoded) and a.dtype == dtype and a.dtype.type is dtype.type:
        if not a.is_element:
            _require_c_order(a)
        return a.snapshot() if copy or a.is_element else a
    if isinstance(a, SymDates) and dtype in DTYPES:
        return call(np.ndarray.astype, a.plain, dtype)
    if plain_views.is_date(dtype) and _has_unit(dtype) and not isinstance(a, SymRecords):
        try:
            ticks = ticks_of(a, dtype)
        except Unsupported:
            raise Declined from None
        is_scalar = is_number(a.plain if isinstance(a, SymDates) else a)
        return SymDates.of(ticks if is_scalar else call(np.array, ticks, np.int64), dtype)
    raise Declined


@meaning_of(np.ndarray.view)
def view(a: Any, dtype: DType | None = None, type: object = None) -> Any:
    """Between dates and their ticks, between records and their bytes, and as a `recarray`."""
    if type not in (None, np.ndarray, np.recarray) or not isinstance(a, SymArray | Encoded):
        raise Unsupported("an array of records or dates is viewed as a subclass")
    plain = a.plain if isinstance(a, Encoded) else a
    if is_number(plain) and dtype == np.int64:
        return plain
    shown = fold(np.ndarray.view, _empty_like(a), *filter(None, [type]))
    new, is_recarray = shown.dtype if dtype is None else dtype, isinstance(shown, np.recarray)
    if is_recarray and (dtype is not None or not isinstance(a, SymRecords)):
        raise Unsupported("a `recarray` is viewed as another dtype")
    if isinstance(a, SymRecords) and dtype is None:
        return SymRecords(another_view(plain), new, False, is_recarray)
    if isinstance(a, SymRecords):
        plain = _bytes_of(a, new.itemsize)
    if plain_views.is_record(new):
        return _records_in(plain, new)
    found = call(np.ndarray.view, plain, np.int64 if plain_views.is_date(new) else new)
    return SymDates(found, new) if plain_views.is_date(new) else found


def _empty_like(a: SymArray | Encoded) -> Any:
    return np.empty(0, a.dtype).view(
        _array(a).python_type if isinstance(a, Encoded) else np.ndarray
    )


def _bytes_of(a: SymRecords, itemsize: int) -> Any:
    """The words of the records along the last axis, in one row."""
    if not a.ndim or contiguity.is_contiguous(a.plain.operand, "C") is not True:
        contiguity.refuse_unknown_layout()
    if a.dtype.itemsize % itemsize and itemsize < a.dtype.itemsize:
        current().raises(ValueError, "When changing to a smaller dtype, its size must be a divisor")
    *outer, count, width = a.plain.shape
    return SymArray(shapes.reshaped(a.plain.operand, (*outer, count * width.constant)))


def _records_in(a: SymArray, dtype: DType) -> SymRecords:
    word, count = plain_views.word_of(dtype), shapes.regrouped_length(a, dtype.itemsize)
    width = dtype.itemsize // word.itemsize
    words = a.operand if word == a.dtype else views.bitcast(a.operand, word, count * width)
    shape = (*a.shape[:-1], count, Affine(width))  # To split the last axis never takes a copy.
    return SymRecords(SymArray(shapes.reshaped(words, shape)), dtype)


@meaning_of(np.reshape, np.ndarray.reshape)
def reshape(a: object, first: object, /, *more: object) -> Encoded:
    given, sizes = _array(a), items_of(first) if is_sequence(first) and not more else (first, *more)
    return given.holding(call(np.reshape, given.plain, (*sizes, *given.inner_shape)))


@meaning_of(np.ravel, np.ndarray.ravel)
def ravel(a: object) -> Encoded:
    given = _array(a)
    shape = (given.getattr("size"), *given.inner_shape)
    return given.holding(call(np.reshape, call(np.ravel, given.plain), shape))


@meaning_of(np.ndarray.flatten)
def flatten(a: object) -> Encoded:
    return ravel(copy(_array(a)))


@meaning_of(np.transpose, np.ndarray.transpose)
def transpose(a: object) -> Encoded:
    given = _array(a)
    axes = (*reversed(range(given.ndim)), *range(given.ndim, given.plain.ndim))
    return given.holding(call(np.transpose, given.plain, axes))


@meaning_of(np.shape, name="shape")
@meaning_of(np.size, name="size")
def _size(a: object, *, name: str) -> Any:
    if not isinstance(a, Encoded):
        raise Declined
    return a.getattr(name)


@meaning_of(np.ndarray.fill)
def fill(a: object, value: object) -> None:
    if not (is_number(value) or isinstance(value, tuple) or getattr(value, "is_element", False)):
        raise Declined
    set_item(_array(a), ..., value)


@primitive()
def _plain_of(a: Encoded) -> Any:
    return a.plain


@meaning_of(np.concatenate)
def concatenate(arrays: object, /, axis: object = 0) -> Encoded:
    parts = [*map(_array, symbolic(arrays).representatives())] if is_sequence(arrays) else []
    if len({(part.dtype, part.ndim) for part in parts}) != 1 or axis is None or not parts[0].ndim:
        raise Declined
    first, shown = parts[0], np.concatenate([part.specimen() for part in parts])
    if shown.dtype != first.dtype or type(shown) is not np.ndarray:  # It drops any padding.
        raise Declined
    for part in parts:
        _require_c_order(part)
    plain = inline(rows.joined, arrays, shapes.axis_of(axis, first.ndim), _plain_of)
    return type(first)(plain, shown.dtype)


@meaning_of(np.append)
def append(arr: object, values: object) -> Encoded:
    if isinstance(values, Encoded) and values.is_element:
        values = full(1, values)
    return concatenate((ravel(arr), ravel(values)))


@meaning_of(np.delete)
def delete(arr: object, obj: object, axis: object = None) -> Encoded:
    given = _array(arr)
    if given.ndim != 1 or axis not in (None, 0) or isinstance(obj, Encoded):
        raise Declined
    return given.holding(call(np.ascontiguousarray, call(np.delete, given.plain, obj, 0)))


@meaning_of(np.ndarray.tolist)
def _tolist(a: Encoded) -> Any:
    return call(list, mapped(_tolist, a)) if a.ndim else _python_values(a)


@meaning_of(np.ndarray.item)
def _python_values(a: object) -> Any:
    """A record as a tuple of Python's numbers."""
    if not (isinstance(a, SymRecords) and a.is_element and a.names):
        raise Unsupported("records or dates are converted to Python's own objects")
    items = items_of(a)
    if not all(is_number(item) or getattr(item, "is_element", False) for item in items):
        raise Unsupported("a record that holds arrays is converted to a tuple")
    return tuple(call(np.ndarray.item, item) for item in items)
