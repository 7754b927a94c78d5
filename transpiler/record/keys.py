"""Integers and slices in a subscript, as NumPy normalises them."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, as_affine
from tostatic.program.types import INT
from ..library import intrinsics
from . import numbers, views
from .context import current, give_up, primitive
from .symbols import SymArray, Symbolic, SymScalar, SymUnion, as_symbol, describe

_FAR = 2**52  # Further than any axis is long: bounds beyond it act alike.


def as_index(value: Any) -> Affine | None:
    """`operator.index(value)`, or None if it is no integer. Huge constants are clamped."""
    if isinstance(value, SymArray) and not value.ndim and value.dtype.kind in "iu":
        value = SymScalar(views.only_element(value.operand), False)
    if isinstance(value, SymScalar):
        if value.dtype.kind == "u" and value.dtype.itemsize == 8:
            return numbers.to_int(value)
        if value.dtype.kind in "iu" or (value.weak and value.dtype.kind == "b"):
            return as_affine(current().cast(value.operand, INT.dtype))
        if value.possible_types:
            give_up("this index is an int on some paths and a float on others")
    elif isinstance(value, SymUnion) or (
        isinstance(value, Symbolic) and not isinstance(value, SymArray)
    ):
        give_up(f"{describe(value)} is used as an integer")
    elif not isinstance(value, Symbolic) and hasattr(value, "__index__"):
        try:
            return Affine(max(-(2**63), min(operator.index(value), 2**63 - 1)))
        except TypeError:
            return None
    return None


def integer(value: Any) -> Affine:
    size = as_index(value)
    if size is None:
        current().raises(TypeError, f"{describe(value)} cannot be interpreted as an integer")
    return size


def pinned(value: Any, what: str) -> int:
    """An integer that the recording depends on."""
    size = integer(value)
    number = size.known if size.known is not None else current().specialize(size)
    if number is None:
        give_up(f"{what} depends on the data or on a loop", "make it a constant or an argument")
    return int(number)


@primitive(intrinsics.guarded)
def _guarded(condition: Any) -> Any:
    example = current().specialize(as_symbol(condition).operand)
    return condition if example is None else bool(example)


def _by_sign(index: Affine, negative: Affine, other: Affine) -> Affine:
    rec = current()
    if rec.prove_or_guard_nonnegative(index):
        return other
    if rec.prove_or_guard_nonnegative(-index - 1):
        return negative
    return as_affine(rec.select(integers.at_least(rec, index, 0), other, negative))


def position(index: Affine, length: Affine, text: str) -> Affine:
    """An index with negatives wrapped, checked. `text` has `{}` for the index and the length."""
    rec = current()
    if rec.prove_or_guard_nonnegative(index):
        rec.check_with_message(rec.at_least(length - 1, index), IndexError, text, index, length)
        return index
    inside = rec.both(rec.at_least(index, -length), rec.at_least(length - 1, index))
    rec.check_with_message(inside, IndexError, text, index, length)
    from_end = as_affine(
        numbers.size_arithmetic("add", index, length) or rec.scalar("add", INT.dtype, index, length)
    )
    return _by_sign(index, from_end, index)


class Span(NamedTuple):
    start: Affine
    step: Affine
    length: Affine


def least(a: Affine, b: Affine) -> Affine:
    rec = current()
    return (
        a
        if rec.prove_or_guard_nonnegative(b - a)
        else b
        if rec.prove_or_guard_nonnegative(a - b)
        else integers.minimum(rec, a, b)
    )


def greatest(a: Affine, b: Affine) -> Affine:
    rec = current()
    return (
        a
        if rec.prove_or_guard_nonnegative(a - b)
        else b
        if rec.prove_or_guard_nonnegative(b - a)
        else integers.maximum(rec, a, b)
    )


def _bound(value: Any) -> Affine | None:
    if value is None:
        return None
    size = as_index(value)
    if size is None:
        current().raises(TypeError, "slice indices must be integers or None")
    low, high = bounds.limits(size)
    if low < -_FAR or high > _FAR:
        return integers.maximum(
            current(), integers.minimum(current(), size, Affine(_FAR)), Affine(-_FAR)
        )
    return size


def _is_from_data(bound: Affine) -> bool:
    """Whether nothing is known of it but the range of its dtype."""
    low, high = bounds.limits(bound)
    return high - low in (2 * _FAR, 2**32 - 1)


def steps_within(distance: Affine, step: Affine) -> Affine:
    """How many positive steps start within `distance`; not positive if none does."""
    return distance if step.same(1) else integers.floor_divide(current(), distance + step - 1, step)


def span(key: slice, n: Affine) -> Span:
    """The positions that a slice selects. An end is clamped only where that changes the length."""
    rec = current()
    start, stop, step = _bound(key.start), _bound(key.stop), _bound(key.step) or Affine(1)
    rec.check_with_message(numbers.nonzero(step), ValueError, "slice step cannot be zero")
    if start and stop and _is_from_data(start) and _is_from_data(stop):
        # Arrays cut at the same bounds from the data are mostly equally long, as are the cuts.
        rec.prove_or_guard_equal(n, rec.scopes[-1].memo.setdefault(("cut", start, stop), n))

    def end(
        bound: Affine | None, default: Affine, low: Affine | None, high: Affine | None
    ) -> Affine:
        if bound is None:
            return default
        if rec.prove_or_guard_nonnegative(bound):
            return bound if high is None else least(bound, high)
        from_end = bound + n if low is None else greatest(bound + n, low)
        other = bound if high is None else integers.minimum(rec, bound, high)
        return _by_sign(bound, from_end, other)

    def forwards() -> tuple[Affine, Affine]:
        first = end(start, Affine(0), Affine(0), None)
        return first, steps_within(end(stop, n, None, n) - first, step)

    def backwards() -> tuple[Affine, Affine]:
        first = end(start, n - 1, None, n - 1)
        return first, steps_within(first - end(stop, Affine(-1), Affine(-1), None), -step)

    if rec.prove_or_guard_nonnegative(step - 1) or rec.prove_or_guard_nonnegative(-step - 1):
        first, count = forwards() if rec.prove_or_guard_nonnegative(step - 1) else backwards()
    else:
        rising = integers.at_least(rec, step, 1)
        first, count = (
            as_affine(rec.select(rising, a, b)) for a, b in zip(forwards(), backwards())
        )
    length = greatest(count, Affine(0))
    if not bounds.fits(length * 2**8):
        length = integers.minimum(rec, length, n)
    return Span(first, step, length)
