"""The int64 *ticks* of dates and durations, in arrays or as numbers, and their units."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from tostatic.program.types import DType
from ..core.errors import Unsupported
from ..core.recorder import current
from ..values.dispatch import call, truth
from ..values.numbers import is_number
from ..values.scalars import as_symbol, scalar

NAT = np.int64(-(2**63))
DAYS = np.dtype("datetime64[D]")

_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_FRACTIONS = ("ms", "us", "ns", "ps", "fs", "as")
_LENGTHS = _SECONDS | {unit: Fraction(1, 1000**k) for k, unit in enumerate(_FRACTIONS, 1)}
_MONTHS = {"Y": 12, "M": 1}

# The calendar is computed in years that begin in March, so that a leap day comes last.
_CYCLE = 146_097  # The days in 400 years.
_EPOCH = 719_468  # The days from 1 March of the year 0 to 1 January 1970.


def where(test: Any, then: Any, otherwise: Any) -> Any:
    """`np.where`, but a number for numbers."""
    if not all(map(is_number, (test, then, otherwise))):
        return call(np.where, test, then, otherwise)
    pair = as_symbol(then).operand, as_symbol(otherwise).operand
    return scalar(current().select(truth(test), *pair), False)


def _days_before(year: Any) -> Any:
    return year * 365 + year // 4 - year // 100 + year // 400


def _days_of(months: Any) -> Any:
    """The first day of a month. Both count from January 1970."""
    count = months + (1970 * 12 - 2)
    return _days_before(count // 12) + (count % 12 * 153 + 2) // 5 - _EPOCH


def _months_of(days: Any) -> Any:
    cycles, day = (days + _EPOCH) // _CYCLE, (days + _EPOCH) % _CYCLE
    year = day * 400 // _CYCLE  # It may be one too early.
    year = year + (day >= _days_before(year + 1))
    month = ((day - _days_before(year)) * 5 + 2) // 153
    return (cycles * 400 + year) * 12 + month - (1970 * 12 - 2)


def _scaled(ticks: Any, ratio: Fraction) -> Any:
    if max(ratio.numerator, ratio.denominator) >= 2**56:
        raise Unsupported("a date is converted to a unit that is too far from its own")
    ticks = ticks if ratio.numerator == 1 else ticks * ratio.numerator
    return ticks if ratio.denominator == 1 else ticks // ratio.denominator


def converted(ticks: Any, old: DType, new: DType) -> Any:
    """The ticks in another unit, rounded down; the same object if they are the same."""
    (first, m), (second, n) = np.datetime_data(old), np.datetime_data(new)
    if old == new or (first == "generic" and old.kind == new.kind):
        return ticks
    is_calendar = first in _MONTHS, second in _MONTHS
    is_mixed = is_calendar[0] != is_calendar[1]
    if old.kind != new.kind or second == "generic" or (is_mixed and old.kind == "m"):
        raise Unsupported(f"{old} is converted to {new}")
    lengths = _LENGTHS | _MONTHS
    own, wanted = Fraction(lengths[first] * m), Fraction(lengths[second] * n)
    if not is_mixed:
        result = _scaled(ticks, own / wanted)
    elif is_calendar[0]:
        result = _scaled(_days_of(_scaled(ticks, own)), _SECONDS["D"] / wanted)
    else:
        result = _scaled(_months_of(_scaled(ticks, own / _SECONDS["D"])), 1 / wanted)
    return where(ticks == NAT, NAT, result)
