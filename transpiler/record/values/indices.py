"""Integers and slices in a subscript, as NumPy normalises them."""

from __future__ import annotations

from tostatic.program import bounds, integers
from tostatic.program.ir import Affine, as_affine
from tostatic.program.quick_tuple import NamedTuple
from tostatic.program.types import INT
from ..core.facts import Fact
from ..core.recorder import PROVISIONAL, current
from . import arithmetic
from .dispatch import as_index, integer

_FAR = 2**52  # Further than any axis is long: bounds beyond it act alike.
_FIRST_CUT = Fact[Affine]()  # By a pair of bounds: the length of the first axis that they cut.


def _by_sign(index: Affine, negative: Affine, other: Affine) -> Affine:
    rec = current()
    if rec.prove_or_guard_nonnegative(index):
        return other
    if rec.prove_or_guard_nonnegative(-index - 1):
        return negative
    return as_affine(rec.select(integers.at_least(rec, index, 0), other, negative))


def position(index: Affine, length: Affine, text: str) -> Affine:
    """An index with negatives wrapped, checked. `text` may have `{}` for the index and length."""
    rec, details = current(), (index, length) * ("{}" in text)
    if rec.prove_or_guard_nonnegative(index) or rec.is_settled("greater_equal", index, Affine(0)):
        rec.check_with_message(rec.at_least(length - 1, index), IndexError, text, *details)
        return index
    inside = rec.both(rec.at_least(index, -length), rec.at_least(length - 1, index))
    rec.check_with_message(inside, IndexError, text, *details)
    from_end = as_affine(
        arithmetic.affine_arithmetic("add", index, length)
        or rec.scalar("add", INT.dtype, index, length)
    )
    return _by_sign(index, from_end, index)


class Span(NamedTuple):
    start: Affine
    step: Affine
    length: Affine


_SPAN = Fact[Span]()  # Of a slice and a length that are known on entry.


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


def _bound(value: object) -> Affine | None:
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


def slice_indices(key: slice, n: Affine) -> tuple[Affine, Affine, Affine]:
    """`key.indices(n)`: the start, the stop and the step, with both ends clamped."""
    rec, step = current(), Affine(1) if key.step is None else integer(key.step)
    rec.check_with_message(arithmetic.nonzero(step), ValueError, "slice step cannot be zero")
    falls = _by_sign(step, Affine(1), Affine(0))
    low, high = -falls, n - falls

    def end(value: object, if_falling: Affine, if_rising: Affine) -> Affine:
        if value is None:
            return _by_sign(step, if_falling, if_rising)
        bound = integer(value)
        from_end = integers.maximum(rec, integers.minimum(rec, bound, Affine(0)) + n, low)
        return _by_sign(bound, from_end, integers.minimum(rec, bound, high))

    return end(key.start, high, low), end(key.stop, low, high), step


def span(key: slice, n: Affine) -> Span:
    """The positions that a slice selects. A stencil has the same few slices again and again."""
    rec = current()
    ends = _bound(key.start), _bound(key.stop), _bound(key.step) or Affine(1)
    if ends[2].terms or rec.depth(n, *filter(None, ends)):
        return _span(*ends, n)
    question = *ends, n, rec.in_loop() and not rec.recall(PROVISIONAL)  # That decides on guards.
    if found := _SPAN.recall_everywhere(question):
        return Span(*(each.resolved() for each in found))
    found = _span(*ends, n)
    if not rec.depth(*found):
        _SPAN.note(question, found, everywhere=True)
    return found


def _span(start: Affine | None, stop: Affine | None, step: Affine, n: Affine) -> Span:
    """An end is clamped only where that changes the length."""
    rec = current()
    rec.check_with_message(arithmetic.nonzero(step), ValueError, "slice step cannot be zero")
    if start and stop and _is_from_data(start) and _is_from_data(stop):
        # Arrays cut at the same bounds from the data are mostly equally long, as are the cuts.
        if first_cut := _FIRST_CUT.recall_here((start, stop)):
            rec.prove_or_guard_equal(n, first_cut)
        else:
            _FIRST_CUT.note((start, stop), n)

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

    if rec.prove_or_guard_nonnegative(step - 1):
        first, count = forwards()
    elif rec.prove_or_guard_nonnegative(-step - 1):
        first, count = backwards()
    else:
        rising = integers.at_least(rec, step, 1)
        first, count = (
            as_affine(rec.select(rising, a, b)) for a, b in zip(forwards(), backwards())
        )
    length = greatest(count, Affine(0))
    if not bounds.fits(length * 2**8):
        length = integers.minimum(rec, length, n)
    return Span(first, step, length)
