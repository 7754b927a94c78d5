"""Subscripts of arrays. One class normalises a key, for reads, writes and `ufunc.at` alike."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tostatic.program import bounds, integers
from tostatic.program.ir import AXIS_RANGE, Affine, Operand, Shape, Value, as_affine, values_in
from tostatic.program.ops import (
    Gather,
    GetElement,
    IndexPut,
    Iota,
    Map,
    Nonzero,
    Reduce,
    Reshape,
    SetElement,
    SetValue,
    View,
)
from tostatic.program.quick_dataclass import dataclass
from tostatic.program.recipes import error_of, store_in
from tostatic.program.types import BOOL, INT, INT64_RANGE, DType
from tostatic.program.values import dtype_of, is_array
from tostatic.program.views import base_of
from tostatic.transpiler.calltime.numbers import is_huge, kind_of
from tostatic.transpiler.library.versions import since
from tostatic.transpiler.quiet import quietly
from tostatic.transpiler.registry import primitive
from ..core.errors import Declined, Unsupported
from ..core.facts import Fact
from ..core.recorder import current
from ..core.writes import next_serial
from ..values import arithmetic, indices
from ..values.array import SymArray, numeric, only_element, without_subclass
from ..values.casts import convert
from ..values.dispatch import as_index, distribute, is_sequence, items_of, length_of
from ..values.folding import fold
from ..values.lists import SymList
from ..values.numbers import is_number, plain_number
from ..values.ranges import SymRange
from ..values.scalars import SymScalar
from . import arrays, contiguity, exact_layouts, views

_MOST_AXES = 64
_CHECKS_EMPTY_RESULTS = since("2.3.0")  # Before, it only warned.
_BAD_KEY = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)
# Each of these facts was true at a time, given by a serial, and holds until the array is written.
_LIMIT = Fact[tuple[Affine, int]]()  # An index array's elements are below this, and not negative.
_ELEMENT = Fact[tuple[Operand, int]]()  # An element of an integer array has been loaded.
_MASKS = Fact[list[tuple[Operand, tuple[Operand, ...]]]]()  # Recent ones, with their positions.


@dataclass
class _Mask:
    operand: Operand  # A bool array, or a scalar for `x[True]`.


@dataclass
class _Indices:
    operand: Operand


def _classify(item: object) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if type(item) is SymScalar and item.dtype == INT.dtype and not item.others:
        return item.operand
    if is_sequence(item):
        item = _sequence_as_key(item)
    if isinstance(item, int | np.integer) and is_huge(int(item)):
        fold(operator.getitem, np.empty(0), item)  # Its error depends on the size.
    kind = item.dtype if isinstance(item, SymArray) else (kind_of(item) or [None])[0]
    if kind == BOOL.dtype:
        return _Mask(arrays.operand_as(item, kind))
    if isinstance(item, SymArray) and item.ndim and item.dtype.kind in "iu":
        return _Indices(arrays.cast(item.operand, INT.dtype))
    return as_index(item) or current().raises(IndexError, _BAD_KEY)


def _sequence_as_key(items: object) -> Any:
    """An empty list is an integer array here."""
    if isinstance(items, SymList) and items.is_dynamic:
        kind = kind_of(*items.representatives())
        if kind is None:
            raise Unsupported(
                "a list of run-time length that does not hold numbers is used as an index"
            )
        if kind[0].kind in "fc":
            empty = integers.equal(current(), length_of(items), 0)
            current().check_with_message(empty, IndexError, _BAD_KEY)
        return arrays.as_array(items, BOOL.dtype if kind[0].kind == "b" else INT.dtype)
    array = arrays.as_array(items, INT.dtype if isinstance(items, SymRange) else None)
    listed = [] if isinstance(items, SymRange) else items_of(items)
    if listed and all(type(n) is int and 0 <= n <= AXIS_RANGE[1] for n in listed):
        note_below(array.operand, Affine(max(listed) + 1))
    return SymArray(arrays.cast(array.operand, INT.dtype)) if Affine(0) in array.shape else array


def _axes_used(item: object) -> int:
    return (
        len(item.operand.shape)
        if isinstance(item, _Mask)
        else item is not None and item is not Ellipsis
    )


def _out_of_bounds(axis: int) -> str:
    return f"index {{}} is out of bounds for axis {axis} with size {{}}"


class Selection:
    """What a key selects: a view, and index arrays for the view's leading axes."""

    def __init__(self, array: SymArray, key: object, force_advanced: bool = False) -> None:
        rec, given = current(), key if isinstance(key, tuple) else (key,)
        given = tuple(map(without_subclass, given))
        self.array, self.items = array, [_classify(item) for item in given]
        self.copies = any(isinstance(item, SymArray) for item in given)
        used, ellipses = sum(map(_axes_used, self.items)), sum(i is Ellipsis for i in self.items)
        if ellipses > 1:
            rec.raises(IndexError, "an index can only have a single ellipsis ('...')")
        if used > array.ndim:
            text = f"array is {array.ndim}-dimensional, but {used} were indexed"
            rec.raises(IndexError, f"too many indices for array: {text}")
        self.is_element = used == array.ndim and all(isinstance(i, Affine) for i in self.items)
        self.starts = [Affine(0)] * array.ndim
        self.kept: list[tuple[Affine, int | None, Affine]] = []  # Length, base axis and step.
        self.picked: list[tuple[Affine, int | None, Operand]] = []  # Length, base axis and indices.
        self.front = 0  # How many kept axes come before the picked ones in the result.
        self._walk(self.items if ellipses else [*self.items, Ellipsis], array.ndim - used)
        if force_advanced and not self.picked:
            self.picked.append((views.ONE, None, Affine(0)))
        text = "shape mismatch: indexing arrays could not be broadcast together with shapes"
        self.common = views.broadcast_shapes([i.shape for *_, i in self.picked], IndexError, text)
        kept = tuple(length for length, _, _ in self.kept)
        self.shape: Shape = kept[: self.front] + self.common + kept[self.front :]
        if len(self.shape) > _MOST_AXES:
            rec.raises(IndexError, f"number of dimensions must be within [0, {_MOST_AXES}]")

    def _walk(self, items: Sequence[Any], skipped: int) -> None:
        shape, axis, advanced = self.array.shape, 0, list[int]()
        for position, item in enumerate(items):
            if isinstance(item, Affine | _Mask | _Indices):
                self.front = self.front if advanced else len(self.kept)
                advanced.append(position)
            if item is None:
                self.kept.append((views.ONE, None, views.ONE))
            elif item is Ellipsis:
                self.kept += [(shape[k], k, views.ONE) for k in range(axis, axis + skipped)]
                axis += skipped
            elif isinstance(item, slice):
                self.starts[axis], step, length = indices.span(item, shape[axis])
                self.kept.append((length, axis, step))
            elif isinstance(item, Affine):
                self.starts[axis] = indices.position(item, shape[axis], _out_of_bounds(axis))
            elif isinstance(item, _Indices):
                self.picked.append((shape[axis], axis, item.operand))
            else:
                self._add_mask(item.operand, axis)
            axis += _axes_used(item)
        if not self.picked or advanced[-1] - advanced[0] >= len(advanced):
            self.front = 0

    def _add_mask(self, mask: Operand, axis: int) -> None:
        rec = current()
        if not is_array(mask):
            count = as_affine(rec.cast(mask, INT.dtype))
            self.picked.append((views.ONE, None, note_below(rec.one(Iota(), count), views.ONE)))
            return
        lengths = self.array.shape[axis:]
        for k, (length, given) in enumerate(zip(lengths, mask.shape), axis):
            text = (
                f"boolean index did not match indexed array along axis {k}; "
                "size of axis is {} but size of corresponding boolean axis is {}"
            )
            fits = rec.either(rec.equal(length, given), integers.equal(rec, given, 0))
            rec.check_with_message(fits, IndexError, text, length, given)
        for k, found in enumerate(positions(mask, shared=True)):
            self.picked.append((mask.shape[k], axis + k, found))

    def window(self) -> Operand:
        """The view, with the picked axes first."""
        axes = [*((length, axis, views.ONE) for length, axis, _ in self.picked), *self.kept]
        whole = [(length, axis, views.ONE) for axis, length in enumerate(self.array.shape)]
        axes = (
            axes if self.common or not self.picked else [(views.ONE, None, views.ONE), *self.kept]
        )
        if self.picked and axes == whole and not any(start != Affine(0) for start in self.starts):
            return self.array.operand
        links = [(k, axis, step) for k, (_, axis, step) in enumerate(axes) if axis is not None]
        return views.view(self.array.operand, [length for length, _, _ in axes], links, self.starts)

    def checked_indices(self) -> list[Operand]:
        rec = current()
        if not self.common:
            return [rec.one(Iota(), views.ONE)]
        sizes = self.common if _CHECKS_EMPTY_RESULTS else self.shape
        unused = rec.either(*(integers.equal(rec, size, 0) for size in sizes))
        checked = [_inside(i, length, axis or 0, unused) for length, axis, i in self.picked]
        return [views.stretched(indices, self.common) for indices in checked]

    def _gathered_axes(self) -> list[int | None]:
        """The axes of the result, in the order in which a gather has them."""
        picked = range(self.front, self.front + len(self.common))
        rest = [axis for axis in range(len(self.shape)) if axis not in picked]
        return [*(picked or [None]), *rest]

    def to_gathered(self, value: Operand) -> Operand:
        return views.rearranged(value, self._gathered_axes()) if is_array(value) else value

    def from_gathered(self, gathered: Operand) -> Operand:
        axes = self._gathered_axes()
        return views.rearranged(gathered, [axes.index(k) for k in range(len(self.shape))])

    def whole_mask(self) -> Operand | None:
        """The key's mask, if it is nothing but one mask over all axes."""
        (first, *others) = self.items or [None]
        full = isinstance(first, _Mask) and len(first.operand.shape) == self.array.ndim
        return first.operand if full and not others else None


def _inside(indices: Operand, length: Affine, axis: int, unused: Operand) -> Operand:
    """Index arrays are checked in full before the first element is touched."""
    rec, limit = current(), _known_limit(indices)
    if limit is not None and rec.prove_or_guard_nonnegative(length - limit):
        return indices
    if rec.in_loop():  # `passes/ranges.py` needs this to prove that clipped indices are inside.
        rec.prove_or_guard_nonnegative(length - 1)
    axes = range(len(indices.shape))
    low = as_affine(rec.one(Reduce.of("minimum", indices, axes), indices, Affine(INT64_RANGE[1])))
    high = as_affine(rec.one(Reduce.of("maximum", indices, axes), indices, Affine(INT64_RANGE[0])))
    fits_low, fits_high = (
        integers.at_least(rec, low, -length),
        integers.at_least(rec, length - 1, high),
    )
    holds = rec.either(rec.both(fits_low, fits_high), unused)
    rec.check_with_message(
        holds, IndexError, _out_of_bounds(axis), rec.select(fits_high, low, high), length
    )
    if limit is not None:
        return indices
    negative = arrays.elementwise("less", BOOL.dtype, indices, Affine(0))
    return arrays.elementwise(
        "where", INT.dtype, negative, arrays.elementwise("add", INT.dtype, indices, length), indices
    )


def note_below(indices: Operand, limit: Affine) -> Operand:
    """Remember that the indices, as they are now, lie in `0..limit - 1`."""
    if isinstance(indices, Affine):
        bounds.learn_nonnegative(indices)
        bounds.learn_nonnegative(limit - indices - 1)
    else:
        _LIMIT.note(indices, (limit, next_serial()))
    return indices


def note_remainder(result: Operand, divisor: Affine) -> None:
    rec = current()
    if bounds.nonnegative(divisor - 1) or (
        rec.in_loop() and rec.prove_or_guard_nonnegative(divisor - 1)
    ):
        note_below(result, divisor)


def _known_limit(indices: Operand) -> Affine | None:
    rec = current()
    while isinstance(indices, Value) and indices.node is not None:
        if noted := _LIMIT.recall(indices):
            return noted[0] if rec.writes.unchanged(indices, noted[1]) else None
        if not isinstance(indices.node.op, View | Reshape):
            break
        indices = indices.node.operands[0]
    return None


def positions(mask: Operand, shared: bool) -> tuple[Operand, ...]:
    """Where a mask is true. Subscripts with equal masks share the result, and so its length."""
    rec = current()
    earlier = _MASKS.recall(None) or []
    for other, found in reversed(earlier if shared else []):
        if _same_contents(mask, other, next(values_in(found[0])).serial):
            return found
    results = rec.emit(Nonzero(), mask)
    for axis, result in enumerate(results):
        note_below(result, mask.shape[axis])
    if shared:
        _MASKS.note(None, [*earlier[-7:], (mask, results)])
    return results


def _same_contents(a: Operand, b: Operand, since: int) -> bool:
    """Whether `a` now holds what `b` held when the value with the serial `since` was made."""
    rec = current()
    if not (isinstance(a, Value) and isinstance(b, Value) and is_array(a) and is_array(b)):
        return a == b
    if a is b:
        return rec.writes.unchanged(a, since)
    if a.node is None or b.node is None or a.node.op != b.node.op:
        return False
    if (
        isinstance(a.node.op, Map)
        and rec.writes.unchanged(a, a.serial)
        and rec.writes.unchanged(b, b.serial)
    ):
        since = min(since, a.serial, b.serial)
    elif not isinstance(a.node.op, View):
        return False
    return all(_same_contents(x, y, since) for x, y in zip(a.node.operands, b.node.operands))


def _element(array: Operand, at: Sequence[Affine]) -> Operand:
    """An integer that is read twice is one value, so that slices between such bounds are alike."""
    rec, key = current(), (array, *at)
    found, when = _ELEMENT.recall_here(key) or (None, 0)
    if found is None or not (isinstance(array, Value) and rec.writes.unchanged(array, when)):
        found = rec.one(GetElement(), array, *at)
        if dtype_of(array).kind in "iu":
            _ELEMENT.note(key, (found, next_serial()))
    return found


@primitive(np.ndarray.__getitem__)
def read(owner: object, key: object, /) -> Any:
    rec, array = current(), arrays.as_array(owner)
    selection = Selection(array, key)
    if selection.is_element:
        return numeric(_element(array.operand, selection.starts))
    if not selection.picked:
        window = selection.window()
        return SymArray(arrays.copy(window) if selection.copies else window)
    window = selection.window()
    gathered = exact_layouts.settled(rec.one(Gather(), window, *selection.checked_indices()))
    limit = _known_limit(window)
    if limit is not None:
        note_below(gathered, limit)
    return SymArray(selection.from_gathered(gathered))


def require_writable(array: SymArray, text: str = "assignment destination is read-only") -> None:
    if not contiguity.is_writeable(array.operand):
        current().raises(ValueError, text)


def as_mask(value: Any, shape: Shape) -> Operand:
    """The `where=` of a ufunc."""
    if (kind_of(value) or [value.dtype])[0] != BOOL.dtype:
        raise Declined
    mask = value.operand if isinstance(value, SymArray) else arrays.as_array(value).operand
    views.require_broadcastable(mask.shape, shape, "`where` has shape {}, the operands {}")
    return views.stretched(mask, shape)


def _as_element(value: object, dtype: DType) -> Operand:
    """A sequence that is stored in one element. What NumPy accepts varies, so it is asked."""
    rec = current()
    if not isinstance(value, SymArray):
        fold(store_in, dtype.name, [1])
        return arithmetic.nonzero(length_of(value))
    with quietly():
        fold(store_in, dtype.name, np.ones([1] * value.ndim))
        error = error_of(store_in, dtype.name, np.ones(2))
    single = rec.both(*(rec.equal(length, 1) for length in value.shape))
    rec.check_with_message(single, type(error), "setting an array element with a sequence.")
    return rec.cast(only_element(value.operand), dtype)


def _assigned(value: object, given: Any, selection: Selection) -> Operand:
    """The value of an assignment, `given` as an array, broadcast unless it is a scalar."""
    rec, dtype, shape = current(), selection.array.dtype, selection.shape
    if is_number(value):
        return convert(value, dtype, checked=not selection.picked)
    if selection.is_element and (is_sequence(value) or getattr(value, "ndim", 0) > 0):
        return _as_element(value, dtype)
    if not given.ndim:
        return arrays.operand_as(given, dtype)
    if given.ndim > 1 and selection.whole_mask() is not None:
        text = "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input"
        listed = not selection.copies and selection.array.ndim == 1  # An empty list is no mask.
        spared = integers.equal(rec, selection.picked[0][0], 0) if listed else rec.either()
        rec.check_with_message(spared, TypeError, f"{text}, input has {given.ndim} dimensions")
    extra = max(given.ndim - len(shape), 0)
    if extra and given is not value and not selection.picked:
        rec.raises(ValueError, "setting an array element with a sequence: too many dimensions")
    text = "could not broadcast input array from shape {} into shape {}"
    leading = (views.ONE,) * extra
    if extra and selection.picked:  # NumPy reshapes the value, which an empty one always allows.
        empty = rec.either(*(integers.equal(rec, size, 0) for size in given.shape[extra:]))
        leading = tuple(
            views.ONE
            if rec.prove_or_guard_equal(size, 1)
            else as_affine(rec.select(empty, size, views.ONE))
            for size in given.shape[:extra]
        )
    views.require_broadcastable(given.shape, leading + shape, text)
    operand = views.rearranged(given.operand, range(extra, given.ndim))
    return views.stretched(arrays.cast(operand, dtype), shape)


@primitive(np.ndarray.__setitem__)
def write(array: SymArray, key: object, value: object, /) -> None:
    require_writable(array)
    selection, value = Selection(array, key), plain_number(without_subclass(value))
    as_it_is = is_number(value) or isinstance(value, SymArray)
    as_it_is |= selection.is_element and is_sequence(value)
    given = value if as_it_is else arrays.as_array(value, array.dtype)
    distribute(partial(_store, selection, value), given)


def _store(selection: Selection, value: object, given: object) -> None:
    rec, array = current(), selection.array
    operand, mask = _assigned(value, given, selection), selection.whole_mask()
    if selection.is_element:
        rec.emit(SetElement(), array.operand, operand, *selection.starts)
    elif not selection.picked:
        rec.emit(SetValue(), selection.window(), operand)
    elif mask is not None and is_array(mask) and not is_array(operand):
        rec.emit(SetValue(), selection.window(), operand, mask)
    else:
        window, operand = selection.window(), selection.to_gathered(operand)
        rec.emit(IndexPut(), window, operand, *selection.checked_indices())


def is_gathered(item: SymArray, owner: SymArray) -> bool:
    """Whether a subscript of `owner` has given a new array rather than a view."""
    assert isinstance(item.operand, Value) and isinstance(owner.operand, Value)
    return base_of(item.operand, possible=True) is not base_of(owner.operand, possible=True)
