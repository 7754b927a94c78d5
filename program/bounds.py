"""Symbolic range analysis: a bounded prover for affine inequalities.

To prove `size >= 0` it replaces the newest value in `size` by each of that value's bounds, which
name only older values, and repeats. This is Fourier-Motzkin elimination with a budget.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from . import undo
from .ir import Affine
from .types import INT64_RANGE

_ATTEMPTS = 48  # Bounds multiply with nesting; a missed proof only costs a run-time check.


def limits(size: Affine) -> tuple[int, int]:
    """The least and the greatest number that `size` can be, by interval arithmetic."""
    size = size.resolved()
    low = high = size.constant
    for value, factor in size.terms:
        least, most = value.limits if factor > 0 else value.limits[::-1]
        low += least * factor
        high += most * factor
    return low, high


def fits(size: Affine) -> bool:
    """Whether `size` provably stays within int64."""
    low, high = limits(size)
    return INT64_RANGE[0] <= low and high <= INT64_RANGE[1]


def lower_bounds_of(size: Affine) -> Iterator[Affine]:
    """Numbers that `size` is never below: itself first, then ones in ever older values."""
    pending = deque([size])
    for left in reversed(range(_ATTEMPTS)):
        if not pending:
            return
        size = pending.popleft().resolved()
        yield size
        if size.terms:
            value, factor = size.terms[-1]
            rest = Affine(size.constant, size.terms[:-1])
            bounds = value.lower_bounds if factor > 0 else value.upper_bounds
            limit = Affine(value.limits[factor < 0])
            room = max(left - len(pending), 0)
            for bound in (*bounds, limit)[:room]:
                pending.append(rest + bound * factor)


def nonnegative(size: Affine) -> bool:
    """True if `size >= 0` can be proved."""
    return size.constant >= 0 if not size.terms else sufficient_floors(size) is None


def sufficient_floors(size: Affine) -> list[Affine] | None:
    """None if `size >= 0` can be proved; else numbers of which any would show it, if it were so."""
    low, high = limits(size)
    if high < 0 or low >= 0:
        return [] if high < 0 else None
    floors = []
    for floor in lower_bounds_of(size):
        if limits(floor)[0] >= 0:
            return None
        floors.append(floor)
    return floors


def learn_nonnegative(size: Affine) -> None:
    """Keep the fact `size >= 0`, which must hold wherever the newest value in it is defined."""
    size = size.resolved()
    if not size.terms or abs(size.terms[-1][1]) != 1:
        return
    (value, factor), rest = size.terms[-1], Affine(size.constant, size.terms[:-1])
    low, high = value.limits
    if factor > 0:
        undo.assign(value, limits=(max(low, limits(-rest)[0]), high))
        if rest.terms and -rest not in value.lower_bounds:
            undo.assign(value, lower_bounds=(*value.lower_bounds, -rest))
    else:
        undo.assign(value, limits=(low, min(high, limits(rest)[1])))
        if rest.terms and rest not in value.upper_bounds:
            undo.assign(value, upper_bounds=(*value.upper_bounds, rest))


def learn_between(size: Affine, low: Affine | int, high: Affine | int) -> Affine:
    """Keep the fact `low <= size <= high`, and give `size` back."""
    learn_nonnegative(size - low)
    learn_nonnegative(-size + high)
    return size


def learn_zero(size: Affine) -> None:
    """Keep the fact `size == 0`, which an entry guard has established."""
    size = size.resolved()
    if size.terms and abs(size.terms[-1][1]) == 1:
        value, factor = size.terms[-1]
        equal = Affine(size.constant, size.terms[:-1]) * -factor
        undo.assign(value, equal=equal)
        learn_between(equal, *value.limits)
