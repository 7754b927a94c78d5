"""Structured arrays and their rows. A field of strings is like one of records with no fields."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from tostatic.program.ir import Affine
from tostatic.program.types import DTYPES, DType
from tostatic.transpiler.calltime import plain_views
from tostatic.transpiler.calltime.markers import UNBOUND
from tostatic.transpiler.calltime.numbers import kind_of
from tostatic.transpiler.library.numpy import rows
from ..core.errors import Unsupported
from ..core.recorder import current
from ..numpy import arrays, indexing, shapes
from ..values.array import SymArray, constant_array, without_subclass
from ..values.constants import Constant
from ..values.dispatch import binary, call, get_item, inline, is_sequence, set_item, specialized
from ..values.folding import fold, is_constant
from ..values.items import Indexed
from ..values.lists import SymList
from ..values.numbers import is_number
from ..values.protocol import adapts, describe, symbolic
from ..values.scalars import integers_of, scalar
from .dates import SymDates, refuse_clock
from .encoded import Encoded
from .record_layout import BYTE, covered_bytes, field_view

_ALL = slice(None)


class SymRecords(Encoded):
    """`plain` has a row of words for each record. Those of a row lie next to each other."""

    what = "structured array"
    inner_axes = 1
    plain: SymArray

    @property
    def names(self) -> tuple[str, ...]:
        return self.dtype.names or ()

    def field(self, name: str) -> Any:
        """The view of a field, which is an array even in a single record."""
        fold(operator.getitem, np.empty(0, self.dtype), name)  # It raises if there is none.
        assert self.dtype.fields is not None
        own, offset = self.dtype.fields[name][:2]
        item, words = own.base, self.plain.operand
        if item in DTYPES:
            return SymArray(field_view(words, item, offset, own.shape))
        if not (plain_views.is_date(item) or plain_views.is_record(item) or _is_text(item)):
            raise Unsupported(f"a field of dtype {item} is used")
        word = plain_views.word_of(item)
        if plain_views.is_date(item):
            return SymDates(SymArray(field_view(words, word, offset, own.shape)), item)
        view = field_view(words, word, offset, (*own.shape, item.itemsize // word.itemsize))
        if self.dtype.type is np.record and item.names:
            item = np.dtype((np.record, item))
        return SymRecords(SymArray(view), item, False, self.is_recarray and bool(item.names))

    def _named(self, key: Any) -> Any:
        """The view that a key of one or more names selects; None for any other key."""
        if self.is_element and self.names and symbolic(key).python_types() & {int, np.int64}:
            key = fold(operator.getitem, self.names, specialized(key, "the number of a field"))
        if isinstance(key, str) and self.names:
            return self.field(key)
        names = symbolic(key).representatives() if isinstance(key, SymList) else ()
        if not (self.names and names and all(isinstance(name, str) for name in names)):
            return None
        dtype = fold(operator.getitem, self.holding(self.plain).specimen(), [*key.items()]).dtype
        word = plain_views.word_of(dtype)
        view = field_view(self.plain.operand, word, 0, [dtype.itemsize // word.itemsize])
        return SymRecords(SymArray(view), dtype, False, self.is_recarray)

    def _positions(self, key: object) -> tuple[tuple[Any, ...], bool]:
        """The key for the words, and whether it selects a single record."""
        if self.is_element:
            self.refuse("an unusual key is used on a row of")
        items = key if isinstance(key, tuple) else (key,)
        if len(items) == self.ndim and all(map(_is_integer, items)):
            return (
                *(scalar(symbolic(each).as_index() or Affine(0), True) for each in items),
                _ALL,
            ), True
        return (*items, _ALL), False

    def getitem(self, key: object) -> Any:
        if (view := self._named(key)) is not None:
            is_scalar = self.is_element and not view.ndim
            return get_item(view, ()) if is_scalar else self.note_window(key, view)
        positions, is_single = self._positions(key)
        words = indexing.read(self.plain, positions)
        if is_single and not self.names:  # A string is a copy, unlike a record.
            words = words.snapshot()
        return SymRecords(words, self.dtype, is_single, self.is_recarray and not is_single)

    def setitem(self, key: object, value: object) -> None:
        if self.is_window(key, value):
            return
        if (view := self._named(key)) is not None:
            return set_item(view, () if self.is_element else ..., value)
        positions, is_single = self._positions(key)
        if is_single and isinstance(value, tuple) and self.names:  # NumPy fills it in place.
            return self.holding(indexing.read(self.plain, positions)).fill_fields(value)
        if is_single and (is_sequence(value) or _has_axes(value)):
            self.refuse(f"{describe(value)} is stored in one element of")
        self._store(positions, as_records(value, self.dtype))

    def _store(self, positions: tuple[Any, ...], given: SymRecords) -> None:
        """Copy the bytes of the fields, and leave those between them alone."""
        runs = covered_bytes(self.dtype)
        if runs == [(0, self.dtype.itemsize)]:
            return indexing.write(self.plain, positions, given.plain)
        if len(runs) > 1:  # The first run may overwrite what the others are to read.
            positions, given = symbolic(positions).snapshot(), given.snapshot()
        word = self.plain.dtype
        for start, stop in runs:
            unit = BYTE if start % word.itemsize or stop % word.itemsize else word
            run = unit, start, [(stop - start) // unit.itemsize]
            target, source = (SymArray(field_view(r.plain.operand, *run)) for r in (self, given))
            indexing.write(target, positions, source)

    def fill_fields(self, values: tuple[Any, ...]) -> None:
        """Store one value in each field of a single record."""
        if len(values) != len(self.names):
            text = f"could not assign tuple of length {len(values)} to structure"
            current().raises(ValueError, f"{text} with {len(self.names)} fields.")
        for name, value in zip(self.names, values, strict=True):
            set_item(self.field(name), (), value)

    def _is_attribute(self, name: str) -> bool:
        """Whether the name is that of a field, and the class lets attributes stand for those."""
        has_fields = self.python_type in (np.recarray, np.record)
        return has_fields and name in (self.dtype.fields or ())

    def getattr(self, name: str) -> Any:
        found = super().getattr(name)
        if found is UNBOUND and self._is_attribute(name):
            return self.getitem(name)
        if self.python_type is np.record and self._is_attribute(name):
            self.refuse(f"`{name}` is both a field and an attribute of")
        return found

    def setattr(self, name: str, value: object) -> None:
        if hasattr(self.python_type, name) or not self._is_attribute(name):
            super().setattr(name, value)
        self.setitem(name, value)

    def iterate(self) -> Indexed:
        if not self.is_element:
            return super().iterate()
        if not self.names:
            self.refuse("a loop goes over a string of")
        return Indexed(Affine(len(self.names)), self.getitem, static=True)

    def binary(self, name: str, other: object, reflected: bool) -> Any:
        if name not in ("eq", "ne"):
            return NotImplemented
        if _is_text(self.dtype):
            same = self._equal_text(other)
        elif isinstance(other, SymRecords) and other.dtype == self.dtype:
            tests = (binary("eq", self.field(n), other.field(n)) for n in self.names)
            ndim = max(self.ndim, other.ndim)
            same = reduce(operator.and_, (_all_after(test, ndim) for test in tests))
        else:
            return NotImplemented
        if same is NotImplemented:
            return same
        same = same if name == "eq" else ~same
        are_strings = not self.names and self.is_element and not getattr(other, "ndim", 0)
        return call(bool, same) if are_strings else same

    def _equal_text(self, other: object) -> Any:
        if type(other) is {"U": str, "S": bytes}[self.dtype.kind]:
            if np.array(other, self.dtype) != other:  # It is too long to equal any of these.
                return get_item(call(np.zeros, integers_of(self.shape), bool), ())
            other = as_records(other, self.dtype)
        if not isinstance(other, SymRecords) or other.dtype != self.dtype:
            return NotImplemented
        return call(np.all, binary("eq", self.plain, other.plain), axis=-1)

    def snapshot(self) -> SymRecords:
        words = SymArray(arrays.copy(self.plain.operand, order="C"))
        return SymRecords(words, self.dtype, self.is_element, self.is_recarray)


def _is_text(dtype: DType) -> bool:
    return dtype.kind in "SU" and dtype.isnative and dtype.itemsize > 0


def _is_integer(value: object) -> bool:
    kind = kind_of(value) or (value if isinstance(value, SymArray) and not value.ndim else None)
    return kind is not None and kind.dtype.kind in "iu"


def _has_axes(value: object) -> bool:
    return bool(getattr(without_subclass(value), "ndim", 0))


def _all_after(tests: Any, ndim: int) -> Any:
    return call(np.all, tests, axis=tuple(range(ndim, tests.ndim)))


def empty_records(shape: object, dtype: DType) -> SymRecords:
    word = plain_views.word_of(dtype)
    sizes = (*shapes.shape_of(shape), Affine(dtype.itemsize // word.itemsize))
    return SymRecords(SymArray(arrays.empty(word, sizes)), dtype)


def as_records(value: Any, dtype: DType) -> SymRecords:
    """`np.asarray(value, dtype)`."""
    if isinstance(value, SymRecords) and value.dtype == dtype:
        return value
    if (literal := _literal(value)) is not None:
        real = fold(np.array, literal, dtype)[..., None].view(plain_views.word_of(dtype))
        return SymRecords(SymArray(constant_array(real.copy())), dtype).snapshot()
    is_text = isinstance(value, SymRecords) and not value.names
    if dtype.names is None or is_text:
        raise Unsupported(f"{describe(value)} is converted to dtype {dtype}")
    if isinstance(value, SymList):
        found: SymRecords = inline(rows.from_rows, value, dtype)
        return found
    if isinstance(value, tuple):
        (made := empty_records((), dtype)).fill_fields(value)
        return made
    if not (is_number(value) or isinstance(value, SymArray | SymRecords)):
        raise Unsupported(f"{describe(value)} is converted to a structured array")
    made = empty_records(integers_of(getattr(value, "shape", ())), dtype)
    if isinstance(value, SymRecords):
        fold(np.copyto, np.zeros(1, dtype), np.zeros(1, value.dtype), "unsafe")  # For its errors.
    for k, name in enumerate(dtype.names):
        target = made.field(name)
        source = value.field(value.names[k]) if isinstance(value, SymRecords) else value
        if source is value and isinstance(value, SymArray):
            source = get_item(value, (..., *[None] * (target.ndim - made.ndim)))
        elif source is not value and dtype[name].shape != value.dtype[k].shape:
            raise Unsupported("a field is stored in one of another shape")
        set_item(target, ..., source)
    return made


def _literal(value: object) -> Any:
    """Real lists and tuples of the constants in `value`; None if it holds anything else."""
    if not isinstance(value, SymList | tuple):
        refuse_clock(value)
        return value if is_constant(value) else None
    if symbolic(value).is_dynamic:
        return None
    items = [_literal(item) for item in symbolic(value).representatives()]
    if any(item is None for item in items):
        return None
    return tuple(items) if isinstance(value, tuple) else items


@adapts(np.dtype)
class _DType(Constant):
    def getitem(self, key: object) -> Any:
        return fold(operator.getitem, self.value, key) if is_constant(key) else super().getitem(key)
