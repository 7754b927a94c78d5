"""The run-time side of a view cast: Python's array to the program's plain view of it, and back.

A program keeps the identity of plain arrays only. So the array that a plain view stands for is
remembered for as long as both live, and comes back as the same object.
"""

from __future__ import annotations

import weakref
from functools import cache
from typing import Any

import numpy as np

from tostatic.program import host_ops
from tostatic.program.errors import SpeculationFailed
from tostatic.program.types import DTYPES, DType

_ORIGINALS: dict[int, tuple[weakref.ref[Any], weakref.ref[Any]]] = {}  # By the plain view's `id`.


def _remember(plain: Any, original: Any) -> None:
    key, forget = id(plain), _ORIGINALS.pop
    _ORIGINALS[key] = weakref.ref(plain, lambda _: forget(key, None)), weakref.ref(original)


def _original(plain: Any) -> Any:
    found = _ORIGINALS.get(id(plain))
    return None if found is None else found[1]()


def is_date(dtype: DType) -> bool:
    return dtype.kind in "mM" and dtype.isnative


def is_record(dtype: DType) -> bool:
    """Whether it is a structured dtype whose bytes may be copied."""
    return dtype.names is not None and dtype.itemsize > 0 and not dtype.hasobject


def is_same(a: DType, b: DType) -> bool:
    """Equal dtypes may still differ in the class of their elements, and in how they print."""
    return a is b or (a == b and (a.type, a.isalignedstruct) == (b.type, b.isalignedstruct))


def leaves(dtype: DType, offset: int = 0) -> list[tuple[DType, int, int]]:
    """The fields that have no fields of their own: each one's element, offset and size."""
    item = dtype.base
    if item.names is None or item.fields is None or not item.itemsize:
        return [(item, offset, dtype.itemsize)]
    return [
        leaf
        for start in range(offset, offset + dtype.itemsize, item.itemsize)
        for name in item.names
        for leaf in leaves(item.fields[name][0], start + item.fields[name][1])
    ]


@cache
def word_of(dtype: DType) -> DType:
    """The dtype of the plain view. A record is a row of *words*, along one more axis.

    A field of that dtype is an ordinary view of the words, so it is that of a field if it can be.
    """
    if is_date(dtype) or dtype in DTYPES:
        return np.dtype(np.int64) if is_date(dtype) else dtype
    fields = [
        item
        for item, offset, _ in leaves(dtype)
        if item in DTYPES and item.kind in "fiu" and item != np.float16
        if dtype.itemsize % item.itemsize == offset % item.itemsize == 0
    ]
    widest = np.dtype(f"u{min(dtype.itemsize & -dtype.itemsize, 4 if dtype.kind == 'U' else 8)}")
    return max(fields, key=lambda item: (item.kind == "f", item.itemsize), default=widest)


def plain_view(array: Any, word: DType) -> Any:
    """The plain view of an array, or of a record. `word` is the `word_of` its dtype."""
    base = np.asarray(array)
    plain = (base if base.dtype.names is None else base[..., None]).view(word)
    if isinstance(array, np.ndarray):
        _remember(plain, array)
    return plain


def ticks(date: np.datetime64 | np.timedelta64) -> int:
    return int(date.view(np.int64))


def as_dtype(plain: Any, dtype: DType, is_recarray: bool = False) -> Any:
    """The array that `plain` is the plain view of."""
    array = _original(plain)
    if array is None:
        array = plain.view(dtype) if is_date(dtype) else plain.view(dtype)[..., 0]
        array = array.view(np.recarray) if is_recarray else array
        _remember(plain, array)
    return array


def as_element(plain: Any, dtype: DType) -> Any:
    """A record, which is a view of its words; a string; or a date, from its number."""
    return np.int64(plain).view(dtype) if is_date(dtype) else plain.view(dtype)[0]


class _Blank(np.ndarray):
    """An array starts in this class, as the program has run its own `__array_finalize__`."""


def as_subclass(plain: Any, cls: type, attributes: object) -> Any:
    """The array that `plain` is the plain view of. An external one has its own attributes."""
    if isinstance(attributes, np.ndarray):
        return attributes
    array = _original(plain)
    if array is None:
        array = plain.view(_Blank)
        array.__class__ = cls
        _remember(plain, array)
    if attributes is not None:
        array.__dict__ = vars(attributes)
    return array


def is_encoded(dtype: DType) -> bool:
    return is_date(dtype) or is_record(dtype)


def plain_results(returned: Any, dtypes: tuple[DType | None, ...]) -> tuple[Any, ...]:
    """What a call has returned, with the plain views of records and dates."""
    found = [*host_ops.leaves(returned)]
    if [*map(encoded_dtype, found)] != [*dtypes]:
        raise SpeculationFailed(TypeError("a compiled function has met dates of another unit"))
    return tuple(
        leaf if dtype is None else _plain_value(leaf, word_of(dtype))
        for leaf, dtype in zip(found, dtypes, strict=True)
    )


def _plain_value(value: Any, word: DType) -> Any:
    is_date_scalar = isinstance(value, np.datetime64 | np.timedelta64)
    return value.view(word) if is_date_scalar else plain_view(value, word)


def encoded_dtype(value: object) -> DType | None:
    is_numpys = type(value) is np.ndarray or isinstance(value, np.generic)
    dtype: DType | None = getattr(value, "dtype") if is_numpys else None  # noqa: B009
    return dtype if dtype is not None and is_encoded(dtype) else None
